"""Metrics against their definitions and scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from grnn_cli.evaluation import metrics
from grnn_cli.evaluation.data import EvaluationData

GRNN = ("grnn", "fit-predict")


def compute_single_target_scores(y_true, y_pred, task="regression"):
    columns = (y_true[:, None], y_pred[:, None], np.ones((len(y_true), 1)))
    return metrics.compute_scores(EvaluationData(task, ("y",), *columns))


def test_secondary_metrics_match_their_definitions():
    y_true = np.array([1.0, 2, 3, 6])
    y_pred = np.array([2.0, 2, 5, 5])
    table = compute_single_target_scores(y_true, y_pred)
    series = compute_single_target_scores(y_true, y_pred, "forecast")
    assert table["r"] == pytest.approx(np.corrcoef(y_true, y_pred)[0, 1])
    assert table["rpd"] == pytest.approx(y_true.std(ddof=1) / 1.5**0.5)
    assert (table["mbe"], series["wape"], series["bias"]) == pytest.approx((0.5, 100 / 3, 50 / 3))


def test_zero_actual_value_makes_only_mape_undefined():
    y_true = np.array([0.0, 2, 4])
    y_pred = np.array([1.0, 1, 5])
    scores = compute_single_target_scores(y_true, y_pred)
    assert scores["mae"] == 1
    assert np.isnan(scores["mape"])
    assert metrics.compute_smape(y_true, y_pred) == pytest.approx(96.30, abs=0.005)


def test_undefined_mape_is_null_with_warning(cli, write):
    data = write("x,y\n1,0\n2,2\n3,4\n")
    result = cli(*GRNN, data, "--test", data, "--json").json
    assert result["models"]["grnn"]["test"]["mape"] is None
    assert any("actual value is 0" in warning for warning in result["notices"])


def test_r2_is_not_squared_correlation():
    assert compute_single_target_scores(np.arange(1.0, 4), np.arange(11.0, 14))[
        "r2"
    ] == pytest.approx(-149)


def test_classification_metrics_match_scikit_learn():

    rng = np.random.default_rng(0)
    labels = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    probabilities = rng.dirichlet([1, 1, 1], 200)
    assert metrics.compute_scores(
        EvaluationData(
            "classification", ("a", "b", "c"), np.eye(3)[labels], probabilities, probabilities
        )
    ) == pytest.approx(
        {
            "accuracy": sklearn_metrics.accuracy_score(labels, probabilities.argmax(axis=1)),
            "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(
                labels, probabilities.argmax(axis=1)
            ),
            "f1_macro": sklearn_metrics.f1_score(
                labels, probabilities.argmax(axis=1), average="macro"
            ),
            "log_loss": sklearn_metrics.log_loss(labels, probabilities),
            "auc": sklearn_metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
        }
    )
