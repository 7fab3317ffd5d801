"""The positive class, thresholds, priors and sample weights."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.estimators import GPClassifier, GRNNRegressor

LINEAR = "compare", "--models", "linear"


def test_threshold_is_independent_of_test_rows_and_saved(cli, churn, write, tmp_path, monkeypatch):
    flipped = write(pd.read_csv(churn).assign(x=lambda rows: -rows.x), "flipped.csv")
    options = "--threshold", "recall=0.8", "--save", tmp_path / "m", "--json"
    first, second = (
        cli(*LINEAR, churn, "--test", test, *options).json["models"]["linear"]
        for test in (churn, flipped)
    )
    assert first["threshold"] == second["threshold"]
    assert first["validation"]["recall"] >= 0.8
    monkeypatch.setattr("grnn_cli.experiment.tabular.predictions.CELLS_PER_CHUNK", 1)
    rows = cli("predict", tmp_path / "m", churn, "-o", "-").csv
    assert (rows.prediction == "leaves").equals(rows.p_leaves >= first["threshold"])
    assert sorted(rows["rank"]) == list(range(1, 2001))
    rows = cli("predict", tmp_path / "m", churn, "--threshold", 0.3, "-o", "-").csv
    assert (rows.prediction == "leaves").equals(rows.p_leaves >= 0.3)


def test_positive_option_selects_one_of_three_classes(cli, samples):
    arguments = *LINEAR, samples / "iris.csv", "--threshold", 0.01, "--cv", 3
    assert "needs --positive" in cli(*arguments).err
    assert "not one of the classes" in cli(*arguments, "--positive", "rose").err
    label = pd.read_csv(samples / "iris.csv").iloc[-1, -1]
    assert (
        cli(*arguments, "--positive", label, "--json").json["models"]["linear"]["test"]["recall"]
        == 1
    )


def test_equal_priors_follow_bayes_rule_and_affect_selection(cli, churn):
    arguments = "compare", churn, "--models", "mean,linear", "--priors", "equal"
    assert cli("compare", churn, "--models", "mean", "--priors", "equal", "-o", "-").csv.p_leaves[
        0
    ] == pytest.approx(0.5)
    result = cli(*arguments, "--json").json
    assert result["metric"] == "weighted_log_loss"
    assert result["best"] == "linear"
    assert result["models"]["linear"]["test"]["recall"] > 0.6


@pytest.mark.parametrize(
    "model", ["mean", "linear", "grnn", "rbf", "gp", "bp", "ga-bp", "committee"]
)
def test_sample_weights_shift_predictions_of_every_model(cli, write, model):
    rng = np.random.default_rng(0)
    y = np.tile([0.0, 10.0], 20) + rng.normal(0, 0.1, 40)
    data = write({"x": rng.random(40), "y": y, "w": np.where(y > 5, 9, 1)})
    options = "--models", model, "--weights", "w", "--at=0.1:0.1:0.9", "-o", "-"
    assert cli("compare", data, *options).csv.prediction.mean() == pytest.approx(9, abs=1.2)


def test_negative_weight_error_names_line_and_column(cli, write, smooth):
    data = write(smooth.assign(c=np.arange(120) - 1))
    assert "line 2, column 'c'" in cli(*LINEAR, data, "--weights", "c").err


def test_estimators_apply_sample_and_class_weights(smooth):
    x = smooth[["c"]]
    is_high = smooth.y > smooth.y.quantile(0.8)
    weighted = GRNNRegressor(sigma=100.0).fit(
        x, is_high * 1.0, sample_weight=np.where(is_high, 4, 1)
    )
    assert weighted.predict(x[:1]) == pytest.approx(0.5, abs=0.01)
    balanced = GPClassifier(class_weight="balanced").fit(x, is_high)
    assert balanced.predict_proba(x)[:, 1].mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("0", "1"), ("0.0", "1.0"), ("-1", "1"), ("FALSE", "TRUE"), ("No", "Yes"), ("n", "Y")],
)
def test_affirmative_label_is_positive_even_if_majority(cli, write, tmp_path, negative, positive):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200).round(3)
    approved = np.where(x + rng.normal(0, 0.4, 200) > -0.7, positive, negative)
    model = tmp_path / "approval.model"
    options = ("--models", "linear", "--task", "classification", "--save", model, "--json")
    result = cli("compare", write({"x": x, "approved": approved}), *options).json
    assert result["positive"]["label"] == positive
    outcome = cli("predict", model, "--at=-0.8", "--at=2", "--threshold", "0.9", "--json")
    assert [row["prediction"] for row in outcome.json["predictions"]] == [negative, positive]
    assert (outcome.json["positive"], outcome.json["threshold"]) == (positive, 0.9)
    assert f"The positive class is {positive!r}" in outcome.err
