"""Ambiguous numbers and labels."""

import pytest

from grnn_cli.errors import InputError


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_decimal_mark_ignores_integer_lists(read, delimiter):
    text = 'opts|y\n"1,2"|1.125\n3|1.250\n"2,3"|1.375\n'.replace("|", delimiter)
    assert list(read(text).get_numbers("y")) == [1.125, 1.25, 1.375]


@pytest.mark.parametrize(
    "text", ["k;y\n1,2;1.125\n3;1.250\n", "k;y\n1,2;1.125\n2,3;1.250\n", 'k,y\n"2,1",1.125\n']
)
def test_decimal_mark_is_not_taken_from_another_column_alone(read, text):
    with pytest.raises(InputError, match="--decimal"):
        read(text).get_numbers("y")


@pytest.mark.parametrize("cells", [("5%", "0.10", "15%"), ("280K", "281", "282K")])
def test_error_names_both_scales(read, cells):
    with pytest.raises(InputError, match=f"'{cells[0]}' and '{cells[1]}'"):
        read("x,y\n" + "".join(f"{cell},1\n" for cell in cells)).get_numbers("x")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("well", ["1D2", "2E1", "3D1", "1E3"], "category"),
        ("income", ["<=50K", ">50K"] * 3, "category"),
        ("children", ["1", "2", "3", ">3"] * 3, "category"),
        ("lead", ["<1", "2", "3", "7"] * 3, "number"),
        ("cetane index", range(40, 60), "number"),
        ("run index", range(1, 21), "id"),
        ("mass", ["1.5kg", "2kg", "3.5kg"], "number"),
        ("heat", ["20°C", "40°C", "60°C"], "number"),
        ("view", ["2D", "3D", "4D"], "category"),
        ("ratio", ["1.5", "2.5", *["#DIV/0!"] * 4], "number"),
        ("typed", [*(f"{n}.25" for n in range(20)), '"3,5"'], "number"),
    ],
)
def test_infer_type_uses_all_cells(read, name, cells, kind):
    assert read(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells)).infer_type(name) == kind


def test_censored_values_are_read_at_limit(read, warnings):
    table = read("site,pb,cd\nA,<0.5,<0.1\nB,1,1\nC,2,>100\n")
    assert [list(table.get_numbers(name)) for name in ("pb", "cd")] == [[0.5, 1, 2], [0.1, 1, 100]]
    assert "line 2, column 'pb'" in warnings[0]


def test_missing_token_among_classes_warns(read, warnings):
    table = read("x,sex\n0,NA\n1,M\n2,F\n")
    assert list(table.get_class_labels("sex")) == ["NA", "M", "F"]
    assert "--missing" in warnings[0]


def test_number_has_one_thousands_separator(read):
    assert list(read("x;y\n11,054;1\n3 740,632;2\n").get_numbers("x")) == [11.054, 3740.632]
