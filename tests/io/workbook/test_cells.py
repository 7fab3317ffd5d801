"""Merged cells, durations, formulas and outlying cells in workbooks."""

import zipfile
from datetime import date, time, timedelta

import numpy as np
import pytest
import xlsxwriter

from grnn_cli.errors import InputError
from tests.io.helpers import get_matrix, read_path

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
X = np.random.default_rng(0).uniform(size=(30, 3))


def test_merged_cell_fills_range_except_for_title(save_workbook):
    rows = [["Trial"], ["site", "x", "y"], ["A", 1, 2], [None, 3, 4], ["B", 5], [None, 7, 8]]
    table = read_path(save_workbook(["A1:C1", "A3:A4", "A5:A9", "B5:C5"], S=rows))
    assert table.column_names == ["site", "x", "y"] and list(table.get_text("site")) == list("AABB")
    assert list(table.get_numbers("y")) == [2, 4, 5, 8]


def test_merged_cell_fills_range_in_ods(tmp_path):
    def format_cell(value, more=""):
        return f'<table:table-cell office:value-type="float" office:value="{value}" {more}/>'

    rows = (
        format_cell(1.5, 'table:number-columns-repeated="2"')
        + format_cell(7, 'table:number-rows-spanned="2"'),
        format_cell(2.5) + format_cell(4) + "<table:covered-table-cell/>",
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    space = "urn:oasis:names:tc:opendocument:xmlns"
    with zipfile.ZipFile(path := tmp_path / "data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{space}:office:1.0" '
            f'xmlns:table="{space}:table:1.0"><table:table table:name="S">{body}</table:table>'
            "</office:document-content>",
        )
    assert get_matrix(read_path(path)).tolist() == [[1.5, 1.5, 7], [2.5, 4, 7]]


def test_durations_are_seconds_unless_dates_repeat(save_workbook):
    laps = [[timedelta(hours=25), time(0, 1, 30)], [timedelta(seconds=5), time(2, 0)]]
    assert get_matrix(read_path(save_workbook(S=[["a", "b"], *laps]))).tolist() == [
        [90_000, 90],
        [5, 7200],
    ]
    table = read_path(
        save_workbook(S=[["day", "at"], *([date(2020, 1, 2), time(h, 30)] for h in (6, 7))])
    )
    assert table.get_text("at")[0] == "06:30:00"


def test_error_names_uncalculated_formulas(save_workbook, tmp_path):
    with pytest.raises(InputError, match="formula in B2, B3 has no stored value"):
        read_path(save_workbook(S=[["x", "y"], [1, "=A2*2"], [2, "=A3*2"]]))
    assert read_path(save_workbook(S=[["x", "y"], [1, 2], [2, 5], ["=SUM(A2:A3)"]])).row_count == 2

    def write_and_read(values):
        with xlsxwriter.Workbook(tmp_path / "w.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            for row, value in enumerate(values):
                sheet.write_number(row, 0, row + 1.5)
                sheet.write_formula(row, 1, f"=A{row + 1}*2", None, value)
        return read_path(tmp_path / "w.xlsx")

    assert list(write_and_read([3, 5]).get_numbers("2")) == [3, 5]
    with pytest.raises(InputError, match="no stored value"):
        write_and_read([0, 0])


@pytest.mark.parametrize("address", ["XFD1048576", "A900000", "XFD2", "Z500"])
def test_outlying_cell_is_skipped(save_workbook, address, warnings):
    table = read_path(save_workbook(cells=[address], S=X))
    assert get_matrix(table) == pytest.approx(X) and address in warnings[0]


def test_scattered_cells_are_rejected_before_loading(save_workbook):
    outliers = [f"XF{column}{row}" for column in "ABC" for row in (1048574, 1048575, 1048576)]
    with pytest.raises(InputError, match="scattered up to XFC1048576"):
        read_path(save_workbook(cells=outliers, S=X))
