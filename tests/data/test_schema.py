"""Column selectors and the rows of --at."""

import pytest
from numpy.testing import assert_allclose

from grnn_cli.data.schema import resolve_columns
from grnn_cli.errors import InputError
from tests.io.helpers import generate_lines

LINEAR = "compare", "--models", "linear"


def test_resolve_columns_expands_ranges_and_lists(read):
    table = read("a,b,c,2-3,e\n1,2,3,4,5\n")
    assert resolve_columns(table, "1-2,e") == ["a", "b", "e"]
    assert resolve_columns(table, ("2-3", "a,1")) == ["2-3", "a"]
    with pytest.raises(InputError, match="within 1-5"):
        resolve_columns(table, "4-9")


def test_inline_rows_default_to_median_or_mode(cli, write, train_model):
    data = "a,b,k,y\n" + generate_lines(
        lambda i: f"{i},{i * 7 % 5},{'uuv'[i % 3]},{i + i * 7 % 5}", 30
    )
    model = train_model(data)
    for command in (("predict", model), (*LINEAR, write(data))):
        result = cli(*command, "--at", "A=1:2:5", "-o", "-").csv
        assert result[["a", "b", "k"]].to_numpy().tolist() == [[a, 2, "u"] for a in (1, 3, 5)]
        assert_allclose(result.prediction, [3, 5, 7], atol=0.1)
    assert len(cli("predict", model, "--at", "b=0:1:2,a=1:1:4,k=v", "-o", "-").csv) == 12
    errors = {"c=1": "no feature 'c'", "a=1,a=2": "twice", "1,b=2": "name every"}
    for text, message in (errors | {"k=w": "no category 'w'", "a=1:7": "range"}).items():
        assert message in cli("predict", model, "--at", text).err
