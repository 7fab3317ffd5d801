"""The registry of metrics, and their computation. An undefined metric is NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from grnn_cli.evaluation.data import EvaluationData
from grnn_cli.options.registry import CLASSIFICATION, REGRESSION

FORECAST = "forecast"
SPLIT_NAMES = ("train", "validation", "test")
MIN_PROBABILITY = 1e-15  # keeps the log loss finite
CONSTANT_TOLERANCE = 1e-14  # a smaller range, relative to the values, is rounding error

# Values by metric name. With several targets, "by_target" holds the Scores of each.
Scores = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    title: str
    compute: Callable[[EvaluationData], Any]  # takes one target, or all classes
    tasks: tuple[str, ...] = (REGRESSION, FORECAST)
    optimum: Literal["low", "high", "zero"] = "low"
    is_secondary: bool = False  # omitted from tables unless they select it
    undefined_when: str | None = None  # completes "... is undefined, because"
    requires: Literal["positive", "weights"] | None = None

    def is_applicable(self, data: EvaluationData) -> bool:
        if self.requires == "positive" and data.positive is None:
            return False
        if self.requires == "weights" and data.sample_weight is None:
            return False
        return data.task in self.tasks


def _compute_rmse(data: EvaluationData) -> float:
    scale = np.abs(data.errors).max() or 1.0  # prevents overflow and underflow of the squares
    return scale * np.sqrt(np.mean((data.errors / scale) ** 2))


def _compute_weighted_rmse(data: EvaluationData) -> float:
    scale = data.error_scale.mean()
    return scale * np.average((data.errors[:, 0] / scale) ** 2, weights=data.sample_weight) ** 0.5


def _compute_std(data: EvaluationData, values: np.ndarray) -> float:
    """Return the population standard deviation of `values`, or NaN if they are constant."""
    centered = data.center(values)
    span = np.ptp(centered)
    if span > CONSTANT_TOLERANCE * np.abs(values).max():
        return span * (centered / span).std()
    return np.nan


def _compute_r2(data: EvaluationData) -> float:
    return 1 - (_compute_rmse(data) / _compute_std(data, data.y_true)) ** 2


def _compute_correlation(data: EvaluationData) -> float:
    true_z_scores = data.center(data.y_true) / _compute_std(data, data.y_true)
    predicted_z_scores = data.center(data.y_pred) / _compute_std(data, data.y_pred)
    return np.mean(true_z_scores * predicted_z_scores)


def _compute_rpd(data: EvaluationData) -> float:
    """Return the ratio of performance to deviation: the sample standard deviation over the RMSE."""
    sample_std = _compute_std(data, data.y_true) / np.sqrt(1 - 1 / len(data))
    return sample_std / _compute_rmse(data)


def _compute_mape(data: EvaluationData) -> float:
    return 100 * np.abs(data.errors / data.y_true).mean() if data.y_true.all() else np.nan


def compute_smape(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Return the symmetric MAPE, from 0 to 200. A zero that is forecast as zero has no error."""
    denominators = np.abs(y_true) + np.abs(y_pred)
    denominators = np.where(denominators > 0, denominators, 1.0)
    return float(np.mean(200 * np.abs(y_pred - y_true) / denominators))


def _compute_mase(data: EvaluationData) -> float:
    """Return the mean absolute scaled error (Hyndman and Koehler, 2006)."""
    has_scale = data.error_scale > 0
    if not has_scale.any():
        return np.nan
    return np.abs(data.errors[has_scale] / data.error_scale[has_scale]).mean()


def _compute_percent_of_total(errors: np.ndarray, data: EvaluationData) -> float:
    return 100 * errors.sum() / (np.abs(data.y_true).sum() or np.nan)


def _compute_balanced_accuracy(data: EvaluationData) -> float:
    support = data.confusion_matrix.sum(axis=1)
    is_present = support > 0
    return (data.confusion_matrix.diagonal()[is_present] / support[is_present]).mean()


def _compute_macro_f1(data: EvaluationData) -> float:
    matrix = data.confusion_matrix
    denominators = matrix.sum(axis=0) + matrix.sum(axis=1)
    is_present = denominators > 0
    return (2 * matrix.diagonal()[is_present] / denominators[is_present]).mean()


def _compute_log_losses(data: EvaluationData) -> np.ndarray:
    true_class_probabilities = (data.y_true * data.y_pred).sum(axis=1)
    return -np.log(np.maximum(true_class_probabilities, MIN_PROBABILITY))


def _compute_f_measure(data: EvaluationData, alpha: float) -> float:
    """Return the positive class's F-measure: precision at `alpha` 1, recall at 0, F1 at 0.5."""
    matrix = data.confusion_matrix
    index = data.positive_index
    predicted_positives = matrix[:, index].sum()
    actual_positives = matrix[index].sum()
    return matrix[index, index] / (alpha * predicted_positives + (1 - alpha) * actual_positives)


def _compute_average_precision(data: EvaluationData) -> float:
    curve = data.precision_recall
    return np.diff(curve.recall, prepend=0) @ curve.precision


def _compute_auc(data: EvaluationData) -> float:
    """Return the macro-averaged one-vs-rest ROC AUC, from the Mann-Whitney U statistic."""
    areas = []
    for is_member, probabilities in zip(data.y_true.T > 0, data.y_pred.T, strict=True):
        if is_member.any() and not is_member.all():
            negatives = np.sort(probabilities[~is_member])
            positives = probabilities[is_member]
            lower_counts = negatives.searchsorted(positives, "left")
            lower_or_tied_counts = negatives.searchsorted(positives, "right")
            areas.append((lower_counts + lower_or_tied_counts).mean() / 2 / len(negatives))
    return float(np.mean(areas)) if areas else np.nan


def _build_positive_class_metric(
    title: str, compute: Callable[[EvaluationData], Any], undefined_when: str | None = None
) -> Metric:
    return Metric(
        title,
        compute,
        tasks=(CLASSIFICATION,),
        optimum="high",
        is_secondary=True,
        undefined_when=undefined_when,
        requires="positive",
    )


# In the order of table columns and JSON keys.
METRICS = {
    "smape": Metric(
        "sMAPE %", lambda data: compute_smape(data.y_true, data.y_pred), tasks=(FORECAST,)
    ),
    "mase": Metric(
        "MASE", _compute_mase, tasks=(FORECAST,), undefined_when="the history does not vary"
    ),
    "mae": Metric("MAE", lambda data: np.abs(data.errors).mean()),
    "mse": Metric("MSE", lambda data: _compute_rmse(data) ** 2),
    "rmse": Metric("RMSE", _compute_rmse),
    "mape": Metric("MAPE %", _compute_mape, undefined_when="an actual value is 0"),
    "r2": Metric("R²", _compute_r2, optimum="high", undefined_when="the actual values do not vary"),
    "r": Metric("r", _compute_correlation, tasks=(REGRESSION,), optimum="high", is_secondary=True),
    "mbe": Metric(
        "MBE",
        lambda data: data.errors.mean(),
        tasks=(REGRESSION,),
        optimum="zero",
        is_secondary=True,
    ),
    "rpd": Metric("RPD", _compute_rpd, tasks=(REGRESSION,), optimum="high", is_secondary=True),
    "scaled_rmse": Metric(
        "Scaled RMSE",
        lambda data: _compute_rmse(data) / data.error_scale.mean(),
        tasks=(REGRESSION,),
        is_secondary=True,
    ),
    "wape": Metric(
        "WAPE %",
        lambda data: _compute_percent_of_total(np.abs(data.errors), data),
        tasks=(FORECAST,),
        is_secondary=True,
    ),
    "bias": Metric(
        "Bias %",
        lambda data: _compute_percent_of_total(data.errors, data),
        tasks=(FORECAST,),
        optimum="zero",
        is_secondary=True,
    ),
    "accuracy": Metric(
        "Accuracy",
        lambda data: data.confusion_matrix.trace() / len(data),
        tasks=(CLASSIFICATION,),
        optimum="high",
    ),
    "balanced_accuracy": Metric(
        "Balanced acc.", _compute_balanced_accuracy, tasks=(CLASSIFICATION,), optimum="high"
    ),
    "f1_macro": Metric("Macro-F1", _compute_macro_f1, tasks=(CLASSIFICATION,), optimum="high"),
    "log_loss": Metric(
        "Log loss", lambda data: _compute_log_losses(data).mean(), tasks=(CLASSIFICATION,)
    ),
    "auc": Metric(
        "AUC",
        _compute_auc,
        tasks=(CLASSIFICATION,),
        optimum="high",
        undefined_when="only one class occurs",
    ),
    "precision": _build_positive_class_metric(
        "Precision",
        lambda data: _compute_f_measure(data, alpha=1),
        undefined_when="no row is predicted positive",
    ),
    "recall": _build_positive_class_metric(
        "Recall", lambda data: _compute_f_measure(data, alpha=0)
    ),
    "f1": _build_positive_class_metric("F1", lambda data: _compute_f_measure(data, alpha=0.5)),
    "average_precision": _build_positive_class_metric(
        "Average precision", _compute_average_precision
    ),
    "weighted_rmse": Metric(
        "Weighted RMSE", _compute_weighted_rmse, tasks=(REGRESSION,), requires="weights"
    ),
    "weighted_log_loss": Metric(
        "Weighted loss",
        lambda data: np.average(_compute_log_losses(data), weights=data.sample_weight),
        tasks=(CLASSIFICATION,),
        requires="weights",
    ),
}


def get_primary_metric(task: str, target_count: int, is_weighted: bool = False) -> str:
    """Return the name of the metric that ranks models on a table.

    Several targets can have different units, so their metric is scaled.
    """
    if task == CLASSIFICATION:
        return "weighted_log_loss" if is_weighted else "log_loss"
    if is_weighted:
        return "weighted_rmse"
    return "scaled_rmse" if target_count > 1 else "rmse"


def compute_scores(data: EvaluationData | None) -> Scores | None:
    """Return every applicable metric, or None if there are no samples."""
    if not data:
        return None
    if data.task != CLASSIFICATION and len(data.names) > 1:
        return _compute_multi_target_scores(data)
    with np.errstate(all="ignore"):
        return {
            name: metric.compute(data)
            for name, metric in METRICS.items()
            if metric.is_applicable(data)
        }


def _compute_multi_target_scores(data: EvaluationData) -> Scores:
    """Average the targets' metrics. For RMSEs, the average is the root mean square."""
    by_target: dict[str, Any] = {
        name: compute_scores(data.select_columns((name,))) for name in data.names
    }
    target_scores = list(by_target.values())
    scores = aggregate_scores(target_scores)
    scores["rmse"] = np.sqrt(scores["mse"])
    scores["scaled_rmse"] = np.mean([item["scaled_rmse"] ** 2 for item in target_scores]) ** 0.5
    if data.sample_weight is not None:  # this metric ranks the models, so it is scaled too
        scaled = [item["weighted_rmse"] for item in target_scores] / data.error_scale.mean(axis=0)
        scores["weighted_rmse"] = np.mean(scaled**2) ** 0.5
    return scores | {"by_target": by_target}


def aggregate_scores(runs: list[Any], statistic: Callable[[list[Any]], Any] = np.mean) -> Any:
    """Apply `statistic` across `runs`, to each leaf of their identically nested dicts.

    A leaf or subtree that is None in any run is None in the result.
    """
    if any(run is None for run in runs):
        return None
    if isinstance(runs[0], dict):
        return {key: aggregate_scores([run[key] for run in runs], statistic) for key in runs[0]}
    with np.errstate(over="ignore", invalid="ignore"):
        return statistic(runs)
