"""Merging variants of category labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from grnn_cli.data.labels import encode_categories, find_categories

LINEAR = "compare", "--models", "linear"


@pytest.mark.parametrize(
    ("counts", "categories"),
    [
        ({"CO": 4, "Co": 3, "Ni": 4}, ("CO", "Co", "Ni")),
        ({"AA": 81, "Aa": 8, "aa": 1}, ("AA", "Aa", "aa")),
        ({"AABB": 4, "aabb": 4, "x": 4}, ("AABB", "aabb", "x")),
        ({"MPa": 5, "mPa": 5}, ("MPa", "mPa")),
        ({"Yes": 5, "yes": 4, "No": 5, "no": 4}, ("No", "Yes")),
        ({"No": 20, "no": 1, "Yes": 20, "Yes.": 1}, ("No", "Yes")),
        ({"New York": 2, "new  york": 1, "Rome": 1}, ("New York", "Rome")),
    ],
)
def test_find_categories_merges_only_typos(counts, categories):
    cells = pd.Series(np.repeat(list(counts), list(counts.values())), dtype="category")
    assert find_categories(cells) == categories
    assert (encode_categories(cells, categories) >= 0).all()


def test_encode_categories_ignores_case_unless_ambiguous():
    cells = pd.Series(["Co", "co", "NI", "1.0"], dtype="category")
    assert list(encode_categories(cells, ("1", "CO", "Co", "Ni"))) == [2, -1, 3, 0]


def test_labels_that_differ_in_case_get_separate_predictions(cli, write):
    data = write("gene,y\n" + "CO,10\nCo,0\nNi,5\n" * 4)
    run = cli(*LINEAR, data, "--at", "CO", "--at", "Co", "--at", "NI", "-o", "-")
    assert_allclose(run.csv.prediction, [10, 0, 5], atol=0.1)
    assert "'NI' as 'Ni'" in run.err
