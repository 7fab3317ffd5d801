"""Column roles, class labels, splits and invalid options of training commands."""

import io

import numpy as np
import pandas as pd
import pytest

PNN = ("pnn", "fit-predict")
LINEAR = ("compare", "--models", "linear")
GRNN = ("grnn", "fit-predict")


@pytest.mark.parametrize("labels", [["7", "-1", "cat", "007"], ["7", "-1", "7.0", "007"]])
def test_class_labels_keep_their_text(cli, write, labels):
    data = write(
        {"x": np.repeat([0, 10, 20, 30], 5) + np.tile(range(5), 4) / 10, "c": np.repeat(labels, 5)}
    )
    lines = cli(*PNN, data, "--at=0:10:30", "-o", "-").out.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == labels


@pytest.mark.parametrize(
    ("options", "count"), [([], 24), (["--test-size", 0.5], 60), (["--test-size", 7], 7)]
)
def test_test_size_sets_number_of_test_rows(cli, write, smooth, options, count):
    rows = cli(*LINEAR, write(smooth), *options, "-o", "-").csv
    assert len(rows) == count
    assert rows.row.is_monotonic_increasing
    np.testing.assert_allclose(rows.actual, smooth.y[rows.row - 1], rtol=1e-15)


def test_ordered_tables_hold_out_latest_rows(cli, write, smooth):
    assert cli(*LINEAR, write(smooth), "--no-shuffle", "-o", "-").csv.row.tolist() == list(
        range(97, 121)
    )
    dated = write(smooth.assign(day=pd.bdate_range("2020", periods=120)[::-1])[["day", *smooth]])
    run = cli(*LINEAR, dated, "-o", "-")
    assert run.csv.row.tolist() == list(range(1, 25))
    assert "day" in run.csv
    assert "latest" in run.err
    assert cli(*LINEAR, dated, "--shuffle", "-o", "-").csv.row.max() > 24


def test_column_options_accept_names_and_positions(cli, write, smooth):
    data = cli(*LINEAR, write(smooth), "-t", "A", "--drop", 3, "--json").json["data"]
    assert (data["targets"], data["features"]) == (["a"], ["b", "y"])


def test_data_is_read_from_standard_input(cli, write, smooth, monkeypatch):
    data = write(smooth.to_csv(index=False, header=False))
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data.read_bytes())))
    )
    assert cli(*LINEAR, "-", "-o", "-").csv.equals(cli(*LINEAR, write(smooth), "-o", "-").csv)


def test_mixed_table_handles_identifiers_categories_and_missing_values(cli, write):
    rng = np.random.default_rng(0)
    color = rng.choice(["red", "green", "None"], 100)
    size = rng.normal(size=100)
    y = size + 5 * (color == "None")
    rows = pd.DataFrame(
        {"id": range(100), "name": [f"item {i}x" for i in range(100)], "step": range(100)}
    )
    rows = rows.assign(
        color=color, size=np.where(rows.id == 3, np.nan, size), y=np.where(rows.id < 2, np.nan, y)
    )
    new = write("id,color,size,step\n007,NONE,0,1\n8,blue,,1\n", "new.csv")
    run = cli(*GRNN, write(rows), "--predict", new, "--json")
    assert run.json["data"]["features"] == ["step", "color", "size"]
    assert run.json["data"]["rows_dropped"] == 2
    seen_category, unseen_category = run.json["predictions"]
    assert seen_category["id"] == "007"
    assert seen_category["prediction"] == pytest.approx(5, abs=0.2)
    assert -0.5 < unseen_category["prediction"] < 5
    for expected in (
        "'id', 'name'",
        "2 rows with no target",
        "training median: 'size'",
        "Unseen categories",
    ):
        assert expected in run.err


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (None, [], "missing.csv"),
        ("", [], "data.csv"),
        ("x,y\n", [], "no data rows"),
        ("y\n1\n2\n3\n", [], "--horizon"),
        ("x,y\n1,2\n", [], "Too few rows"),
        ("x,y\n1,2\ninf,3\n3,4\n", [], "line 3, column 'x'"),
        ("x,y\n1,2\n1,3\n1,4\n", [], "All features are constant"),
        ("x,y\n1,a\n2,b\n3,a\n", [], "pnn fit-predict"),
        ("", ["--sigma", 0], "--sigma must be above 0"),
        ("", ["--sigma", "nan"], "finite"),
        ("", ["--sigma", 1, "--beta", 1], "one bandwidth"),
        ("", ["--sigma", 1, "--widths", "full"], "--widths is not supported"),
        ("", ["--cv", 3, "--test-size", 0.1], "--test-size is not supported"),
        ("", ["--season", 12], "--season is not supported"),
        ("", ["-o", "-", "--json"], "--json is not supported"),
        ("", ["--plot", "a.gif"], ".png"),
        ("x,y\n1,2\n2,3\n3,5\n", ["-t", "yy"], "Did you mean 'y'"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--cv", 9], "9 folds"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--test-size", 3], "none of the 3 rows"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--at", "1,2,3"], "3 values"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--at", "one"], "not a number"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--at=0:0:1"], "grid"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--priors", "equal"], "--priors is not supported"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--interval", 0.9], "--interval"),
    ],
)
def test_invalid_input_gives_one_line_error(cli, write, content, options, expected):
    run = cli(*GRNN, "missing.csv" if content is None else write(content), *options)
    assert (run.code, run.out) == (2, "")
    assert expected in run.err
    assert run.err.startswith("Error: ")
    assert run.err.count("\n") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["bp", "train", "--trainer", "lm", "--learning-rate", 0.1],
        ["bp", "train", "--trainer", "bayes", "--patience", 3],
        ["ga-bp", "train", "--hidden", 5, "--evolve", "hidden"],
        ["compare", "--models", "mean,linear", "--sigma", 1],
        ["compare", "--models", "bp", "--population", 5],
    ],
)
def test_unsupported_option_is_rejected(cli, write, smooth, arguments):
    run = cli(*arguments, write(smooth))
    assert run.code == 2
    assert "is not supported" in run.err


@pytest.mark.parametrize("word_count", [2, 5, 15])
def test_text_labels_above_numeric_labels_are_not_a_header(cli, write, word_count):
    data = write({"x": np.arange(30) / 2, "c": (["cat"] * word_count + ["7", "-1"] * 15)[:30]})
    result = cli("pnn", "fit-predict", data, "--test", data, "--json").json
    assert result["data"]["rows"] == 30
    assert result["models"]["pnn"]["confusion"]["labels"] == ["-1", "7", "cat"]


def test_labels_match_regardless_of_case_and_final_period(cli, write):
    rows = {"x": np.arange(30) / 2, "c": ["low"] * 15 + ["high"] * 15}
    new = write({"x": [1, 2, 13], "c": ["low.", "LOW", "High."]}, "new.csv")
    item = cli("pnn", "fit-predict", write(rows), "--test", new, "--json").json["models"]["pnn"]
    assert item["confusion"] == {"labels": ["high", "low"], "counts": [[1, 0], [0, 2]]}


def test_numeric_labels_may_be_missing_or_floats(cli, write):
    data = write({"x": np.arange(32) / 2, "c": ["1"] * 15 + ["?", "NA"] + ["2"] * 15})
    new = write({"x": [1, 2, 13], "c": [1.0, 1.0, 2.0]}, "new.csv")
    result = cli("pnn", "fit-predict", data, "--test", new, "--json").json
    assert result["data"]["rows_dropped"] == 2
    assert result["models"]["pnn"]["confusion"] == {
        "labels": ["1", "2"],
        "counts": [[2, 0], [0, 1]],
    }


def test_column_with_unit_suffix_is_numeric(cli, write, smooth):
    run = cli(*LINEAR, write(smooth.assign(a=smooth.a.astype(str) + " kg")), "-o", "-")
    assert run.out == cli(*LINEAR, write(smooth), "-o", "-").out
    assert "numbers in 'kg'" in run.err
