"""Selecting, orienting and joining sheets and variables."""

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from grnn_cli.errors import InputError
from tests.io.helpers import get_matrix, read_path

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
LINEAR = "--models", "linear", "--json"
X = np.random.default_rng(0).uniform(size=(30, 3))
Y = X @ [[1.0, 0], [2, 1], [3, -1]]


@pytest.fixture
def save_mat(tmp_path):
    def save(**variables):
        savemat(tmp_path / "data.mat", variables)
        return tmp_path / "data.mat"

    return save


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("transpose_features", [False, True])
@pytest.mark.parametrize("transpose_targets", [False, True])
def test_join_uses_common_dimension(
    save_mat, save_workbook, outputs, transpose_features, transpose_targets
):
    y = Y[:, :outputs]
    pair = {"P": X.T if transpose_features else X, "T": y.T if transpose_targets else y}
    for path in save_mat(**pair), save_workbook(**pair):
        table = read_path(path, sheet="P,T")
        assert get_matrix(table) == pytest.approx(np.hstack([X, y]))
        assert table.default_targets == table.column_names[3:]


@pytest.mark.parametrize(
    ("inputs", "targets", "samples"),
    [
        ((401, 50), (1, 50), 50),
        ((1, 20), (1, 20), 20),
        ((2, 99), (2, 99), 99),
        ((8, 8), (1, 8), 8),
        ((10, 5), (10, 96), 10),
    ],
)
def test_join_infers_sample_count(save_mat, inputs, targets, samples):
    assert (
        read_path(save_mat(P=np.ones(inputs), T=np.ones(targets)), sheet="P,T").row_count == samples
    )


@pytest.mark.parametrize(
    ("variables", "sheet", "message"),
    [
        ({"P": X.T}, None, "--transpose for columns, or --no-transpose"),
        ({"P": np.ones((8, 8)), "T": np.ones((8, 8))}, "P,T", "--transpose"),
        ({"P": X, "T": Y[1:]}, "P,T", "same number of samples"),
        ({"P": X[:, :1], "T": Y[1:, :1]}, "P,T", "same number of samples"),
        ({"P": X}, "P,P", "twice"),
        ({"P": X}, "P,T", r"no 'T'. It has: P \(30 x 3\)"),
        ({"P": np.ones((2, 3, 4))}, None, "3 dimensions"),
        ({"output": Y, "input": X, "w": np.ones((30, 9))}, None, "--sheet input,output,"),
        ({"irisTargets": X.T, "irisInputs": Y.T}, None, "--sheet irisInputs,irisTargets,"),
    ],
)
def test_join_error_suggests_flags(save_mat, variables, sheet, message):
    with pytest.raises(InputError, match=message):
        read_path(save_mat(**variables), sheet=sheet)


def test_transpose_orients_single_source(save_mat, save_workbook):
    path = save_mat(P=X.T, epochs=100, note="text")
    assert (get_matrix(read_path(path, transpose=True)) == X).all()
    assert read_path(path, transpose=False).row_count == 3
    table = read_path(save_workbook(S=[["x", 1, 2, 4], ["y", 5, 7, 6]]), transpose=True)
    assert table.column_names == ["x", "y"] and list(table.get_numbers("y")) == [5, 7, 6]


def test_suggested_flags_train_and_score_workspace(cli, save_mat):
    pairs = {"P_train": X[3:].T, "T_train": Y[3:].T, "P_test": X[:3].T, "T_test": Y[:3].T + 1}
    path = save_mat(**pairs, res=np.hstack([X, Y]), i=3, net={"name": "bp"})
    flags = "--sheet P_train,T_train --test-sheet P_test,T_test"
    assert flags in cli("compare", path).err
    result = cli("compare", path, *flags.split(), *LINEAR).json
    assert (result["data"]["rows"], len(result["data"]["targets"])) == (27, 2)
    assert result["models"]["linear"]["test"]["rmse"] == pytest.approx(1, abs=0.01)
    one_output = cli("compare", path, *flags.split(), "-t", 4, *LINEAR).json
    assert one_output["data"]["features"] == ["1", "2", "3"]
    for conflict in ["--cv", 3], ["--horizon", 2], ["--test-sheet", "P_train,T_train"]:
        assert cli("compare", path, *flags.split(), *conflict).code == 2


@pytest.mark.parametrize("store", [np.array, sparse.csc_array])
def test_one_hot_targets_become_classes(cli, save_mat, store):
    labels = X.argmax(axis=1)
    path = save_mat(x=X.T, t=store(np.eye(3)[labels].T))
    rows = cli("compare", path, "--sheet", "x,t", "--models", "linear", "-o", "-").csv
    assert list(rows.actual) == list(labels[rows.row - 1] + 1) and "p_3" in rows
    assert cli("compare", path, "--sheet", "x,t", "--task", "regression").code == 2


def test_new_samples_are_oriented_to_match_model(cli, save_mat, tmp_path):
    model = tmp_path / "m"
    cli("compare", save_mat(P=X.T, T=Y[:, :1].T), "--sheet", "P,T", *LINEAR, "--save", model)
    for count in 1, 2, 9:
        for new in X[:count], X[:count].T:
            rows = cli("predict", model, save_mat(new=new), "-o", "-").csv
            assert list(rows.prediction) == pytest.approx(Y[:count, 0], abs=0.01)
    assert "--transpose" in cli("predict", model, save_mat(new=X[:3])).err
    assert "no 'P'" in cli("predict", model, save_mat(new=X), "--sheet", "P").err


def test_prediction_file_needs_no_targets(cli, save_mat, save_workbook):
    flags = "--sheet", "P,T", "--models", "linear", "-o", "-", "--predict"
    for sheets in {"Sheet1": X[:5]}, {"notes": X, "P": X[:5]}:
        rows = cli("compare", save_mat(P=X.T, T=Y[:, :1].T), *flags, save_workbook(**sheets)).csv
        assert list(rows.prediction) == pytest.approx(Y[:5, 0], abs=0.01)


def test_join_accepts_cell_array_and_struct_field(save_mat):
    species = np.array([["setosa"], ["virginica"]] * 15, object)
    table = read_path(save_mat(data={"meas": X}, species=species), sheet="data.meas,species")
    assert table.row_count == 30 and list(table.get_text("4")[:2]) == ["setosa", "virginica"]


def test_join_keeps_sheet_headers(save_workbook):
    path = save_workbook(inputs=[["Trial 4"], ["a", "b", "c"], *X], outputs=[["u", "v"], *Y])
    table = read_path(path, sheet="inputs,outputs")
    assert (table.column_names, table.default_targets, table.row_count) == (
        list("abcuv"),
        ["u", "v"],
        30,
    )


def test_test_sheet_selects_variables_of_test_file(cli, save_mat, save_workbook, tmp_path):
    savemat(other := tmp_path / "other.mat", {"Pt": X[:5], "Tt": Y[:5, :1]})
    command = "compare", save_mat(P=X, T=Y[:, :1]), "--sheet", "P,T", *LINEAR, "--test"
    assert "--test-sheet" in cli(*command, other).err
    for test in (
        [other, "--test-sheet", "Pt,Tt"],
        [save_workbook(S=np.hstack([X, Y])[:5, :4].tolist())],
    ):
        assert cli(*command, *test).json["models"]["linear"]["test"]["rmse"] < 1e-9
