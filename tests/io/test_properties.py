"""Property-based tests of the text reader."""

import csv
import io
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grnn_cli.errors import InputError
from grnn_cli.io import reader
from grnn_cli.io.loading import read_chunks, read_table
from grnn_cli.options.reader import ReaderOptions

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
CELLS = [
    *("1", "-2.5", "1,5", "1.234", "007", "1e999", "1e308", "-1e308", "9" * 25, "5%", "1_0", "²"),
    *("", " ", "NA", "?", "-", "x", "id", "a b c", "True", "Total", "#", "# a", "[m]", '"', '"q"'),
    *("<1", "2K", "3M", "1D2", "3 kg", "1,2", "0", "2", "3", "%"),
    *("2020-01-31", "1/2/2020", "31/02/2020", "Jan 49", "0001-01-01", "2020-01-01T00:00Z", "18:00"),
]
cells = st.sampled_from(CELLS)
grids = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), max_size=8)
)
tables = st.builds(
    lambda grid, delimiter, end: "".join(delimiter.join(row) + end for row in grid),
    grids,
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
fragments = st.lists(cells | st.sampled_from(",;\t\n\n\r\0"), max_size=30).map("".join)
starts = st.sampled_from([b"", b"", b"\x1f\x8b", b"\xff\xfe", b"PK\x03\x04", b"sep="])
contents = (tables | fragments | st.text()).map(str.encode) | st.builds(
    bytes.__add__, starts, st.binary()
)
reader_options = st.just(ReaderOptions()) | st.builds(
    ReaderOptions,
    delimiter=st.sampled_from([None, ",", "space"]),
    decimal=st.sampled_from([None, ".", ","]),
    header=st.sampled_from([None, True, False]),
    missing=st.sampled_from([(), ("1",), ("x",)]),
    skip_rows=st.sampled_from([0, 0, 1]),
    transpose=st.sampled_from([None, None, True]),
    date_format=st.sampled_from([None, "%d/%m/%Y"]),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reading") / "t.csv"


def try_conversion(action, *arguments):
    try:
        return [str(value) for value in action(*arguments)]
    except InputError as error:
        return str(error)


def iterate_conversions(path, options):
    table = read_table(str(path), options)
    yield [table.get_line_number(row) for row in range(table.row_count)]
    for name in table.column_names:
        assert len(table.get_text(name)) == table.row_count
        yield name, table.infer_type(name), table.is_numeric(name), list(table.get_text(name))
        yield try_conversion(table.get_numbers, name), try_conversion(table.get_dates, name)


@seeded
@given(contents, reader_options)
def test_reader_returns_table_or_input_error(path, content, options):
    path.write_bytes(content)
    try_conversion(iterate_conversions, path, options)
    with suppress(InputError):
        list(read_chunks(str(path), options, chunk_size=2))


@seeded
@given(tables, reader_options)
def test_fast_path_agrees_with_general_parser(path, text, options):
    path.write_bytes(text.encode())
    expected = try_conversion(iterate_conversions, path, options)
    with patch.object(reader, "FAST_PATH_MIN_BYTES", 0):
        assert try_conversion(iterate_conversions, path, options) == expected


@seeded
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6),
    st.sampled_from(",;\t| "),
    st.sampled_from(".,"),
    st.sampled_from(
        [("utf-8", "温度"), ("utf-16", "é"), ("gbk", "收盘价"), ("cp1252", "Température")]
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_reader_round_trips_floats(path, values, delimiter, decimal, language, end):
    (encoding, name), values, text = language, [0.5, *values], io.StringIO()
    rows = [[name, "y"], *([repr(value).replace(".", decimal), 1] for value in values)]
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    assert list(read_table(str(path)).get_numbers(name)) == values
    assert [
        x for chunk in read_chunks(str(path), chunk_size=2) for x in chunk.get_numbers(name)
    ] == values
