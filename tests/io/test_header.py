"""Distinguishing data rows from the lines around them."""

import pytest

from grnn_cli.errors import InputError
from grnn_cli.io.loading import read_chunks, read_secondary_table
from grnn_cli.options.reader import ReaderOptions
from tests.io.helpers import generate_lines

LINEAR = "compare", "--models", "linear"
NIST = "A gauge\n\nKind:  Rising curve\n   2 unknowns\n\n a = 1.0 2.0\n\nData:  y   x\n"
STATION = "TOA5,shed\nTIME,T,RH\nTS,C,%\n,Avg,Smp\n"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("hue,size\n" + "#ff0000,S\nblue,M\n" * 2, ["hue", "size"], 4),
        ("sex,age,bmi\nM,refused,refused\nF,21,21\nM,22,23\n", ["sex", "age", "bmi"], 3),
        ("id,w,h\nP0,n.d.,n.d.\nP1,1,2\nP2,3,5\n", ["id", "w", "h"], 3),
        ("k,w,h\n,-,$\na,1,2\nb,3,5\n", ["k", "w", "h"], 2),
        ("region,<18,18-65,>65\nA,1,2,3\nB,4,5,7\n", ["region", "<18", "18-65", ">65"], 2),
        ("month,sales\nJan-20,1500\nFeb-20,1501\n", ["month", "sales"], 2),
        ("Jan-20,1500\nFeb-20,1501\n", ["1", "2"], 2),
        ("month sales\nJan-20 1500\nFeb-20 1501\n", ["month", "sales"], 2),
        (
            "Title\n#,T,A,B\n" + generate_lines(lambda i: f"{i},5,,", 220) + "1,,x,x\n",
            list("#TAB"),
            221,
        ),
        ("1,5,\n" * 220 + "2,6,7\n", list("123"), 221),
        ("1,5,\n2,6,\n3,7\n", list("12"), 3),
        ("# Log\n# From March 2020 to May\n#  a\n2020 1 9.5\n2020 2 8.5\n", list("123"), 2),
        ("Price,A,B\nTicker,Z,Z\nDate,,\n2024-01-02,1,2\n2024-01-03,3,4\n", ["Date", "A", "B"], 2),
        (STATION + "2024-01-02,1,2\n2024-01-03,3,4\n", ["TIME", "T", "RH"], 2),
        (NIST + generate_lines(lambda i: f"  {2 * i}.0E0  {i}.0E0", 8), ["y", "x"], 8),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_header_detection_keeps_data_rows(read, text, names, rows):
    table = read(text)
    assert (table.column_names, table.row_count) == (names, rows)


def test_description_with_numbers_suggests_skip_rows(read):
    text = "Fit\n1 2\nwas the start, by hand\nmore 5 words\n" + generate_lines(
        lambda i: f"{i} 7", 9
    )
    with pytest.raises(InputError, match="--skip-rows 4"):
        read(text)
    assert (read(text, skip_rows=4).row_count, read(text, skip_rows=4).get_line_number(0)) == (9, 5)


def test_skip_rows_skips_any_content(read, tmp_path):
    table = read('say "hello\n' + "1;2;3\n" * 300 + "x,y\n1,2\n3,5\n", skip_rows=301)
    assert (table.column_names, table.row_count, table.get_line_number(0)) == (["x", "y"], 2, 303)
    chunks = read_chunks(str(tmp_path / "t.csv"), ReaderOptions(skip_rows=301), chunk_size=1)
    assert [chunk.get_line_number(0) for chunk in chunks] == [303, 304]
    with pytest.raises(InputError, match="--skip-rows"):
        read("x,y\n1,2\n", skip_rows=5)


def test_transpose_reads_text_columns_as_samples(read):
    table = read("x;1;2;3\ny;2,5;4;6\n", transpose=True)
    assert (table.column_names, list(table.get_numbers("y"))) == (["x", "y"], [2.5, 4, 6])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ("男", "女")),
        ("big5", ("台北市", "高雄市")),
        ("cp1251", ("да", "нет")),
        ("cp1252", ("Größe", "klein")),
        ("cp1252", ("20 °C", "µm")),
        ("cp949", ("온도", "습도")),
    ],
)
def test_encoding_is_detected(read, encoding, words, warnings):
    table = read(
        ("k,x\n" + generate_lines(lambda i: f"{words[i % 2]},0.{i}17", 40)).encode(encoding)
    )
    assert tuple(table.get_text("k")[:2]) == words
    assert "--encoding" in warnings[0]


@pytest.mark.parametrize(
    ("first", "row", "is_header"),
    [
        ("400,410,420,protein", "0.1{0},0.3{0},0.2{0},1{0}.5", True),
        ("1100,1102,1104", "0.1{0},0.3{0},0.2{0}", True),
        ("mix,7,14,28", "M{0},1{0}.5,2{0}.5,3{0}.5", True),
        ("1,2,5", "1.{0}1,2.{0}1,5.{0}1", False),
        ("M,7,14,28", "M,1{0}.5,2{0}.5,3{0}.5", False),
        ("M9,7,14,28", "M{0},1{0}.5,2{0}.5,3{0}.5", False),
    ],
)
def test_numeric_header_is_detected(read, first, row, is_header):
    assert read(f"{first}\n" + generate_lines(row.format, 8)).has_header == is_header


@pytest.mark.parametrize(
    "text",
    [
        "Serial,12345\nRate,10\nx,y\n1,2\n3,4\n5,6\n",
        "x,y,z\nK,1,m/s\n1,2,3\n3,4,5\n5,6,7\n",
        "x,y,z,z\nx,,7,28\n1,2,3,4\n3,4,5,6\n5,6,7,8\n",
        "x，y\n1，2\n3，4\n5，6\n",
        "x\ty\n" + generate_lines("{0} ± 1\t2".format, 3),
    ],
)
def test_layout_skips_settings_and_units(read, text):
    table = read(text)
    assert (table.column_names[:2], table.row_count) == (["x", "y"], 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,4\n\nc,d\n5,6\n", "line 5: another table"),
        (
            generate_lines(lambda i: " ".join(str((i + 2) * j % 7) for j in range(20)), 3),
            "--transpose",
        ),
        ("   1.0e+03 *\n\n    0.0010    1.2000\n    0.0020    1.3000\n", "writematrix"),
        ("x,y,remarks\n1,2,redo\n" + generate_lines("{0},3,".format, 20), "only 1 of 21 rows"),
    ],
)
def test_layout_error_names_cause(cli, write, text, cause):
    assert cause in " ".join(cli(*LINEAR, write(text)).err.split())


@pytest.mark.parametrize("text", ["x,y\n1,2\n3,4\n", "1,2\n3,4\n", "Run 7,1\nx,y\n1,2\n3,4\n"])
def test_secondary_table_skips_rows_only_if_needed(read, write, text):
    training = read("Run 6,1\nx,y\n5,6\n7,8\n", skip_rows=1)
    table = read_secondary_table(str(write(text)), ReaderOptions(skip_rows=1), training)
    assert list(table.get_numbers("1")) == [1, 3]


def test_notes_next_to_table_are_skipped(read):
    assert read(
        "x,y,,mean,3.3\n1,2,,sd,1.2\n" + generate_lines("{0},3,,,".format, 9)
    ).column_names == ["x", "y"]
    assert read("x,,y\n" + generate_lines("{0},,3".format, 9)).column_names == ["x", "y"]
