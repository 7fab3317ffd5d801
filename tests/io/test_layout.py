"""Delimiters, headers and malformed text files."""

import gzip

import pytest

from grnn_cli.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n3,4",
        "x;y\r1,5;2\r3;4\r",
        " x | y \r\n1.5 | 2\r\n3 | 4\r\n\x1a",
        "x   y\n 1.5\t2\n 3 4\n",
        "x y\n1,5 2\n3,0 4\n",
        "\ufeffsep=;\nx;y\n1,5;2\n3;4\n",
        "Results, 2020\nBy: me\n\nx,y\n1.5,2\n\n3,4\n\nSource: the lab\n",
        "Results,,\n,,\n,x,y\n,1.5,2\n,3,4\nSource: the lab,,\n",
        "# made by hand\nx,y\n[m],[s]\n1.5,2\n# 9,9\nx,y\n3,4\nTotal,6\n",
        "# x y\n1.5 2\n3 4\n",
        "# x,y\n1.5,2\n3,4\n",
        "Both,Both\nx,y\n1.5,2\n3,4\n",
        "x,y\nkg,m\n1.5,2\n3,4\n",
        "x,y\n-,-\n1.5,2\n3,4\n",
        "x,y,\n1.5,2,\n3,4\n",
        '"x\n",y\nkg,m\n1.5,2\n3,4\n',
        'x,"\ny"\n1.5,2\n3,4\n',
        "```csv\nx,y\n1.5,2\n3,4\n```\n",
    ],
)
def test_layout_skips_non_data_lines(read, text):
    table = read(text)
    assert table.column_names == ["x", "y"]
    assert [list(table.get_numbers(name)) for name in "xy"] == [[1.5, 3], [2, 4]]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("3,4,5,6,7,8", list("123456"), 1),
        ("red,1.5\nblue,2\n", ["1", "2"], 2),
        ("a,b\nred,big\nblue,small\n", ["a", "b"], 2),
        ("x,y\n1,\n2,\n", ["x", "y"], 2),
        ("x,y\n?,?\n1,2\n", ["x", "y"], 2),
        ("city,y\nNew York,abc\nRome,1\nOslo,2\n", ["city", "y"], 3),
        ("x,x, X ,\n1,2,3,4\n", ["x", "x_2", "X", "4"], 1),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n.5,.25,.1\n.1,.2,.3\n", ["0", "1", "2"], 2),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', ["1", "x", "y"], 2),
        ("#,y\n1,5\n2,7\n", ["#", "y"], 2),
        ("hue,y\n#f00,5\n#0f0,7\n#00f,8\n", ["hue", "y"], 3),
        ("day, y\n2020-01-01, 10\n2020-01-02, 11\n", ["day", "y"], 2),
        ("2020-01-01 10\n2020-01-02 11\n", ["1", "2"], 2),
        ("when\n2020-01-01 10:00\n2020-01-02 11:00\n", ["when"], 2),
        ("Sales by month\nsales\n1\n2\n", ["sales"], 2),
        ("1 112\n2 118\n", ["1", "2"], 2),
    ],
)
def test_header_is_detected(read, text, names, rows):
    table = read(text)
    assert (table.column_names, table.row_count) == (names, rows)


def test_header_option_overrides_detection(read):
    assert read("10,20\n1,2\n", header=True).column_names == ["10", "20"]
    assert read("a,b\nc,d\n", header=False).row_count == 2


@pytest.mark.parametrize("text", ["y\n1,5\n2,25\n", "1,5\n2,25\n3\n", "1.5\n\n2.25\n"])
def test_delimiter_detection_finds_single_column(read, text, warnings):
    table = read(text)
    assert list(table.get_numbers(table.column_names[-1]))[:2] == [1.5, 2.25]
    assert any("line 2 (empty)" in warning for warning in warnings) == ("\n\n" in text)


def test_integer_pairs_warn_about_decimal_comma(read, warnings):
    read("1,5\n2,7\n")
    assert "--decimal" in warnings[0]
    assert list(read("1,5\n2,7\n", decimal=",").get_numbers("1")) == [1.5, 2.7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no data rows"),
        ("x,y\n1,2\n3\n4,5\n", "line 3: 1 cell where the table has 2"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4: 2 cells"),
        ("x,y\n1,2\n3,4,5\n4,5\n", "line 3: 3 cells"),
        ("x,y\n1,5,2\n3,5,4\n", "line 2: 3 cells"),
        ("1,2\n1,2,3\n4,5,6\n", "line 1: 2 cells"),
        ("x,y\n" + "1,2\n" * 9000 + "3\n4,5\n", "line 9002: 1 cell"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3: a quote"),
        ('{"x": [1, 2]}', "JSON"),
        (bytes(range(256)), "not a text table"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0)[:-9], "corrupt gzip"),
        (b"PK\x03\x04 cut short", "workbook"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_malformed_file_is_rejected(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
