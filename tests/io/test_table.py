"""Converting and finding a table's columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from grnn_cli.errors import InputError
from grnn_cli.io.table import Table

NAN = np.nan


@pytest.fixture
def read_column(read):
    def read_column(cells, name="x", **flags):
        return read(f"{name}\tk\n" + "".join(f"{cell}\t1\n" for cell in cells), **flags)

    return read_column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,901.60", "$5", "-£2.5", "(3)", "−4"], [1901.6, 5, -2.5, -3, -4]),
        (["1.901,60", "1 234,5", "2,5 €", "1.234"], [1901.6, 1234.5, 2.5, 1234]),
        (["130.63K", "-", "1.2M", "0.65", "None"], [130630, NAN, 1.2e6, 0.65, NAN]),
        (["0.65%", "0", "-2 %"], [0.65, 0, -2]),
        (["950", "1.2K"], [950, 1200]),
        (["$50K", "$65K"], [50_000, 65_000]),
        (["280K", "281.5K"], [280, 281.5]),
        (["0.1M", "0", "0.5M"], [0.1, 0, 0.5]),
        (["<0.5", "2", "> 100", "≤1"], [0.5, 2, 100, 1]),
        (["<0.5 mg", "2 mg"], [0.5, 2]),
        (["1e-3", "1.5D2", "１２", "?", ""], [0.001, 150, 12, NAN, NAN]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["", ""], [NAN, NAN]),
    ],
)
def test_get_numbers_parses_formats(read_column, cells, values):
    assert_array_equal(read_column(cells).get_numbers("x", strict=True), values)


def test_get_numbers_resolves_ambiguous_separators(read, warnings):
    for text in ("x;y\n1.234;1\n", "x\ty\n1,234\t1\n"):
        with pytest.raises(InputError, match=r"line 2.*--decimal"):
            read(text).get_numbers("x")
    assert read("x;y\n1.234;1\n", decimal=",").get_numbers("x") == 1234
    assert read("x;y\n1.234;1,5\n").get_numbers("x") == 1234
    assert read("x;y\n1,234;1,5\n").get_numbers("x") == 1.234
    table = read('x,y\n"1,234",1\n')
    assert table.get_numbers("x") == 1234
    assert "--decimal" in warnings[0]


def test_get_numbers_reports_invalid_cells_once(read_column, warnings):
    table = read_column(["1.5", "2.7", "abc", "4.1", "5.3"])
    assert table.infer_type("x") == "number"
    for _ in range(2):
        assert_array_equal(table.get_numbers("x"), [1.5, 2.7, NAN, 4.1, 5.3])
    assert len(warnings) == 1
    assert "line 4" in warnings[0]
    with pytest.raises(InputError, match="line 4, column 'x': 'abc'"):
        table.get_numbers("x", strict=True)


@pytest.mark.parametrize("cells", [[1.5, "inf", 2], [0.5, *["low"] * 30, *range(30)]])
def test_get_numbers_rejects_unusable_column(read_column, cells):
    table = read_column(cells)
    assert table.infer_type("x") == "number"
    with pytest.raises(InputError, match="line 3, column 'x'"):
        table.get_numbers("x")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["7", "-1", "cat", "007"], "category"),
        ("x", ["1", "2", "3+"] * 4, "category"),
        ("x", ["None", "Some", "NA"], "category"),
        ("x", ["0.3", "0.30000000000000004"], "constant"),
        ("x", ["", "NA"], "constant"),
        ("x", ["1e-12", "2e-12"], "number"),
        ("x", range(20), "number"),
        ("humid", range(20), "number"),
        ("year", range(1990, 2000), "number"),
        ("", range(5), "id"),
        ("PassengerId", range(1, 6), "id"),
        ("Unnamed: 0", range(0, 40, 2), "id"),
        ("x", [f"c{i}" for i in range(20)], "id"),
        ("x", ["1/2/2020", "3/4/2020"], "date"),
    ],
)
def test_infer_type_uses_cells_and_name(read_column, name, cells, kind):
    assert read_column(cells, name).infer_type("1") == kind


@pytest.mark.parametrize("copies", [1, 3000])
def test_get_text_preserves_cells(read, copies):
    table = read("a,b,c\n" + "007,TRUE, None \n7,True,-9\n,False,NA\n" * copies, missing=("-9",))
    cells = [list(table.get_text(name)[:3]) for name in "abc"]
    assert cells == [["007", "7", ""], ["TRUE", "True", "False"], ["None", "", "NA"]]


def test_get_numbers_is_exact(read):
    values = np.random.default_rng(0).normal(size=(2000, 2)) * [1e-3, 1e200]
    table = read(pd.DataFrame(values, columns=["a", "b"]).to_csv(index=False))
    assert_array_equal(np.column_stack([table.get_numbers("a"), table.get_numbers("b")]), values)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1949-01", "1949-02"], "1949-01-01"),
        (["Feb 1949", "Sept 1949"], "1949-02-01"),
        (["Feb-49", "Mar-49"], "1949-02-01"),
        (["1949Q2", "Q3 1949"], "1949-04-01"),
        (["2020-W02", "2020-W03"], "2020-01-06"),
        (["2020年1月5日", "2020/7/15"], "2020-01-05"),
        (["Monday, March 2nd, 2020", "3 Mar 2020"], "2020-03-02"),
        (["1/2/2020 6:30 PM", "13/2/2020"], "2020-02-01T18:30"),
        (["1/2/20", "1/13/20"], "2020-01-02"),
        (["11/1/2020", "12/1/2020", "1/1/2021"], "2020-11-01"),
        (["2020-01-01T00:00:00+02:00", "2020-01-02T00:00:00+02:00"], "2020-01-01"),
        (["2020-03-29T01:00+01:00", "2020-03-29T03:00+02:00"], "2020-03-29T00:00"),
        (["20200131", "20200201"], "2020-01-31"),
    ],
)
def test_get_dates_parses_formats(read_column, cells, first):
    table = read_column([*cells, ""])
    result = table.get_dates("x")
    assert result[0] == np.datetime64(first)
    assert list(np.isnat(result)) == [False] * len(cells) + [True]
    assert table.infer_type("x") == ("number" if cells[0].isdigit() else "date")


def test_get_dates_needs_format_if_ambiguous(read_column):
    cells = ["01/01/2020", "01/02/2020", "01/03/2020"]
    with pytest.raises(InputError, match=r"line 3.*--date-format"):
        read_column(cells).get_dates("x")
    assert read_column(cells, date_format="%d/%m/%Y").get_dates("x")[1] == np.datetime64(
        "2020-02-01"
    )
    timed = read_column([f"{cell} 10:00" for cell in cells], date_format="%m/%d/%Y")
    assert timed.get_dates("x")[1] == np.datetime64("2020-01-02T10")


def test_resolve_column_accepts_name_or_position(read):
    table = read("Price,1\n5,6\n", header=True)
    assert [table.resolve_column(name) for name in (" price", "1", "2")] == ["Price", "1", "1"]
    assert table.find_column("2") is None
    with pytest.raises(InputError, match="Did you mean 'Price'"):
        table.resolve_column("prize")


def test_from_frame_preserves_types():
    days = pd.to_datetime(["2020-01-01", None])
    frame = pd.DataFrame({"a": ["1.5", None], "b": [7.0, NAN], "c": days, "d": [True, False]})
    table = Table.from_frame(frame, "memory")
    assert_array_equal(table.get_numbers("a"), [1.5, NAN])
    assert list(table.get_text("b")) == ["7", ""]
    assert [table.infer_type("c"), table.infer_type("d")] == ["date", "category"]
