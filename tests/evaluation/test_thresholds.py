"""Metrics of the positive class at decision thresholds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from grnn_cli.models.decisions import PrecisionRecallCurve

LINEAR = "compare", "--models", "linear"


def test_positive_class_metrics_match_scikit_learn(cli, churn):
    arguments = *LINEAR, churn, "--threshold", 0.1
    result = cli(*arguments, "--json").json
    rows = cli(*arguments, "-o", "-").csv
    is_actual = rows.actual == "leaves"
    is_predicted = rows.prediction == "leaves"
    expected = {
        "precision": metrics.precision_score(is_actual, is_predicted),
        "recall": metrics.recall_score(is_actual, is_predicted),
        "f1": metrics.f1_score(is_actual, is_predicted),
        "average_precision": metrics.average_precision_score(is_actual, rows.p_leaves),
        "accuracy": (is_actual == is_predicted).mean(),
    }
    assert {key: result["models"]["linear"]["test"][key] for key in expected} == pytest.approx(
        expected
    )
    assert result["positive"]["label"] == "leaves"
    assert is_predicted.equals(rows.p_leaves >= 0.1)
    assert list(rows.sort_values("p_leaves", ascending=False)["rank"]) == list(range(1, 401))


def test_imbalanced_classes_get_threshold_table_and_charts(cli, churn, tmp_path):
    files = "--result", tmp_path / "r.json", "--plot", tmp_path / "p.svg"
    page = cli("compare", churn, "--models", "mean", *files).out
    assert "has a recall of 0" in page
    assert "Decision thresholds" in page
    assert all(
        title in (tmp_path / "p.svg").read_text() for title in ("ROC", "Lift", "Calibration")
    )
    assert cli("check", tmp_path / "r.json", "--min", "recall=0.5").code == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=1), st.floats(0.05, 1))
def test_find_threshold_is_optimal_for_its_metric(rows, target_value):
    is_positive, probabilities = np.array([(True, 5), *rows], float).T * [[1], [0.1]]

    def compute_metrics(threshold):
        true_positives = is_positive[probabilities >= threshold].sum()
        predicted_positives = (probabilities >= threshold).sum()
        return (
            true_positives / is_positive.sum(),
            true_positives / predicted_positives,
            2 * true_positives / (predicted_positives + is_positive.sum()),
        )

    all_metrics = [compute_metrics(threshold) for threshold in np.unique(probabilities)]
    curve = PrecisionRecallCurve.from_probabilities(is_positive, probabilities)
    results = {
        metric: compute_metrics(curve.find_threshold(metric, target_value))
        for metric in ("f1", "recall", "precision")
    }
    assert results["f1"][2] == pytest.approx(max(f1 for *_, f1 in all_metrics))
    assert results["recall"][0] == min(
        recall for recall, *_ in all_metrics if recall >= target_value
    )
    attainable_precision = min(target_value, max(precision for _, precision, _ in all_metrics))
    assert results["precision"][0] == max(
        recall for recall, precision, _ in all_metrics if precision >= attainable_precision
    )
