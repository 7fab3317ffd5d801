"""ARFF attributes and rows."""

import pytest

from grnn_cli.errors import InputError
from tests.io.helpers import get_matrix, read_path

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
ARFF = """% A remark
@RELATION demo
@attribute 'the plan' {'no plan', 'a, b'}
@attribute größe integer [1,9]
@attribute day date "yyyy-MM-dd"
@attribute grade{1,2} % a remark
@data
'no plan',1.5,2020-01-02,1
% another
'a, b',?,2020-01-03,2
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_arff_reads_names_and_types(tmp_path, line_end):
    (path := tmp_path / "data.txt").write_bytes(ARFF.replace("\n", line_end).encode())
    table = read_path(path)
    assert table.column_names == ["the plan", "größe", "day", "grade"] and table.has_class_target
    assert (
        list(table.get_text("the plan")) == ["no plan", "a, b"]
        and table.infer_type("day") == "date"
    )
    assert list(table.get_text("größe")) == ["1.5", ""]


def test_arff_accepts_spaced_and_sparse_rows(write):
    rows = "1\t2 % a remark\n3, 4\n{1 5}\n"
    table = read_path(write(f"@relation r\n@attribute a real\n@attribute b real\n@data\n{rows}"))
    assert get_matrix(table).tolist() == [[1, 2], [3, 4], [0, 5]]


def test_arff_error_names_invalid_line(write):
    with pytest.raises(InputError, match="line 11"):
        read_path(write(ARFF + "1,2\n"))
