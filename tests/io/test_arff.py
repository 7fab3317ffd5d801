"""ARFF date formats and whitespace."""

import numpy as np
import pytest

from grnn_cli.errors import InputError


def build_arff(declaration, *values):
    rows = "".join(f"{value},{index}\n" for index, value in enumerate(values))
    return f"@relation r\n@attribute day date {declaration}\n@attribute y real\n@data\n{rows}"


@pytest.mark.parametrize(
    ("declaration", "value", "expected"),
    [
        ('"dd/MM/yyyy"', "01/02/2020", "2020-02-01"),
        ("MM/dd/yyyy % a comment", "01/02/2020", "2020-01-02"),
        ("'yy-M-d'", "03-2-1", "2003-02-01"),
        ("ddMMyyyy", "01022020", "2020-02-01"),
        ("yyyy-DDD", "2020-032", "2020-02-01"),
        ("\"yyyy-dd-MM'T'HH:mm:ss.SSS\"", "2020-01-02T03:04:05.250", "2020-02-01T03:04:05.25"),
        (r"'yyyy-dd-MM\'T\'HH'", "2020-01-02T03", "2020-02-01T03"),
        ('"EEE, d MMM yyyy h:mm a"', "'Saturday, 1 February 2020 1:30 PM'", "2020-02-01T13:30"),
        ('"dd.MM.yyyy HH:mm Z"', "'01.02.2020 10:00 +0100'", "2020-02-01T10:00"),
        ("", "2020-02-01T03:04:05", "2020-02-01T03:04:05"),
    ],
)
def test_arff_applies_declared_date_format(read, declaration, value, expected, warnings):
    table = read(build_arff(declaration, value, "?"))
    timestamps = table.get_dates("day")
    assert timestamps[0] == np.datetime64(expected)
    assert np.isnat(timestamps[1])
    assert not warnings


def test_arff_date_format_option_overrides_declaration(read):
    table = read(build_arff("dd/MM/yyyy", "01/02/2020"), date_format="%m/%d/%Y")
    assert table.get_dates("day")[0] == np.datetime64("2020-01-02")


def test_arff_time_of_day_is_not_given_a_date(read):
    assert read(build_arff("HH:mm", "06:30")).get_text("day")[0] == "06:30"


def test_arff_error_names_value_that_violates_date_format(read):
    with pytest.raises(InputError, match=r"'day', row 3: '01/13/2020' does not match"):
        read(build_arff("dd/MM/yyyy", "?", "01/02/2020", "01/13/2020"))


@pytest.mark.parametrize("declaration", ["yyyy-ww", "dd/MM/yyyy"])
def test_arff_warns_about_inapplicable_date_format(read, declaration, warnings):
    table = read(build_arff(declaration, "2020-02-01"))
    assert table.get_dates("day")[0] == np.datetime64("2020-02-01")
    assert declaration in warnings[0]


@pytest.mark.parametrize("space", ["\t", " \t ", "  "])
def test_arff_accepts_any_whitespace(read, space):
    generate_lines = [
        "~% a comment",
        "~@RELATION~two words~% a comment",
        "~@attribute~'a b'~{~'x, 5%',~z~}~",
        "@attribute~y~numeric~",
        "~@data~",
        "~'x, 5%'~1~% it's a comment",
        "z,~2",
    ]
    table = read("\n".join(generate_lines).replace("~", space))
    assert list(table.get_text("a b")) == ["x, 5%", "z"]
    assert list(table.get_numbers("y")) == [1, 2]


def test_arff_error_counts_leading_blank_lines(read):
    with pytest.raises(InputError, match="line 7"):
        read("\n\n" + build_arff("", "1,2"))
