"""File formats, size limits and reader options."""

import gzip
import hashlib
import io
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from grnn_cli import limits
from grnn_cli.errors import InputError
from grnn_cli.io.loading import read_chunks, read_table
from grnn_cli.options.reader import ReaderOptions

PUBLISHED = Path(__file__).parents[3] / "shared/data/as-published"


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the public data is absent")
@pytest.mark.parametrize(
    ("file", "flags", "rows", "name", "mean"),
    [
        ("air_quality_uci.csv", {}, 9357, "C6H6(GT)", 1.865683),
        ("air_quality_uci.csv", {"missing": ("-200",)}, 9357, "C6H6(GT)", 10.083105),
        ("winequality-red.csv", {}, 1599, "quality", 5.636023),
        ("auto-mpg.data", {}, 398, "mpg", 23.514573),
        ("airfoil_self_noise.dat", {}, 1503, "spl", 124.835943),
        ("concrete_data.txt", {}, 1030, "9", 35.817961),
        ("horse-colic.data", {}, 300, "23", 1.551839),
        ("international-airline-passengers.csv", {}, 144, "2", 280.298611),
        ("600519_gbk.csv", {}, 4581, "收盘价", 254.376752),
        ("Gold Futures Historical Data.csv", {}, 2543, "Price", 1403.517184),
        ("SeoulBikeData.csv", {}, 8760, "Rented Bike Count", 704.602055),
        ("数据集.xlsx", {}, 103, "输出", 36.039417),
        ("gabp_Data.mat", {"sheet": "F"}, 8, "8", 926.375),
    ],
)
def test_read_table_parses_published_files(file, flags, rows, name, mean):
    source, options = str(PUBLISHED / file), ReaderOptions(**flags)
    table = read_table(source, options)
    assert table.row_count == rows
    assert np.nanmean(table.get_numbers(name)) == pytest.approx(mean, abs=1e-6)
    chunks = [chunk.get_numbers(name) for chunk in read_chunks(source, options, 1000)]
    assert_array_equal(np.concatenate(chunks), table.get_numbers(name))


def test_read_table_rejects_path_that_is_not_a_file(tmp_path):
    for path, message in ((tmp_path, "directory"), (tmp_path / "absent", "no such file")):
        with pytest.raises(InputError, match=message):
            read_table(str(path))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_FILE_BYTES"])
def test_read_table_enforces_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read("1,2,4\n" * 3)


@pytest.mark.parametrize("filling", [b"1", b"1,2\n"])
def test_read_table_rejects_gzip_bomb(read, filling):
    with pytest.raises(InputError, match="limit"):
        read(gzip.compress(filling * 2**20) * 500)


def test_read_table_decompresses_standard_input(monkeypatch, warnings):
    compressed = gzip.compress('Title\n温度,y\n1,"a\nb"\n\n2,c\n3,d\nThe end of it\n'.encode("gbk"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(compressed)))
    table = read_table("-")
    assert (
        table.format_location(1, table.column_names[0]) == "standard input, line 6, column '温度'"
    )
    assert table.sha256 == hashlib.sha256(compressed).hexdigest()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(compressed)))
    chunks = list(read_chunks("-", chunk_size=1))
    assert [(chunk.row_offset, chunk.get_line_number(0)) for chunk in chunks] == [
        (0, 3),
        (1, 6),
        (2, 7),
    ]
    assert "footer" in warnings[-1]


def test_read_table_selects_sheet_with_table(read, warnings):
    from openpyxl import Workbook

    workbook, saved = Workbook(), io.BytesIO()
    workbook.active.append(["Notes on the data"])
    sheet = workbook.create_sheet("Data")
    for row in (["Title"], [], ["day", "y"], [date(2020, 1, 2), 1.234], [date(2020, 1, 3), 7]):
        sheet.append(row)
    workbook.save(saved)
    table = read(saved.getvalue())
    assert (table.get_line_number(0), table.infer_type("day"), list(table.get_text("y"))) == (
        4,
        "date",
        ["1.234", "7"],
    )
    assert "--sheet" in warnings[0]
    with pytest.raises(InputError, match="Sheet, Data"):
        read(saved.getvalue(), sheet="other")


def test_read_table_needs_sheet_for_several_matrices(read):
    from scipy.io import savemat

    saved = io.BytesIO()
    savemat(saved, {"A": np.eye(2), "row": np.arange(3.0), "note": "text"})
    with pytest.raises(InputError, match=r"A \(2 x 2\), row \(1 x 3\)\. Select one with --sheet"):
        read(saved.getvalue())
    assert list(read(saved.getvalue(), sheet="row").get_numbers("1")) == [0, 1, 2]


@pytest.mark.parametrize(
    "flags",
    [{"delimiter": "ab"}, {"decimal": ";"}, {"encoding": "hex"}, {"date_format": "DD/MM"}],
)
def test_reader_options_reject_invalid_values(flags):
    with pytest.raises(InputError, match="--"):
        ReaderOptions(**flags)
