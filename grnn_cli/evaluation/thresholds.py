"""Metrics of the positive class as a function of the decision threshold, and its calibration."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grnn_cli.evaluation.data import EvaluationData

CANDIDATE_THRESHOLDS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005)
DEFAULT_THRESHOLD = 0.5
# No lower threshold is listed after one that reaches either of these.
SUFFICIENT_RECALL = 0.9
MAX_PREDICTED_POSITIVE_RATE = 0.5

MAX_CALIBRATION_BINS = 10
MIN_ROWS_PER_BIN = 15


@dataclass(frozen=True)
class ThresholdMetrics:
    """The metrics at one threshold. The field names are JSON keys."""

    threshold: float
    flagged: float  # fraction of the rows that are predicted positive
    recall: float
    precision: float


@dataclass(frozen=True)
class ThresholdCurve:
    """The metrics at every distinct threshold, for ROC, precision-recall and lift charts."""

    thresholds: np.ndarray  # descending
    predicted_positive_rate: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    false_positive_rate: np.ndarray
    lift: np.ndarray

    @classmethod
    def from_data(cls, data: EvaluationData) -> Self:
        """`data` must have both positive and negative samples."""
        curve = data.precision_recall
        positive_count = count_positives(data)
        false_positives = curve.predicted_positives - curve.true_positives
        return cls(
            thresholds=curve.thresholds,
            predicted_positive_rate=curve.predicted_positives / len(data),
            recall=curve.recall,
            precision=curve.precision,
            false_positive_rate=false_positives / (len(data) - positive_count),
            lift=curve.precision * len(data) / positive_count,
        )


@dataclass(frozen=True)
class CalibrationCurve:
    """A reliability diagram over quantile bins of the predicted probability."""

    mean_probability: np.ndarray
    positive_fraction: np.ndarray
    row_count: np.ndarray

    @classmethod
    def from_data(cls, data: EvaluationData) -> Self:
        probabilities = data.y_pred[:, data.positive_index]
        is_positive = data.y_true[:, data.positive_index]
        bin_count = np.clip(len(data) // MIN_ROWS_PER_BIN, 1, MAX_CALIBRATION_BINS)
        bins = np.array_split(probabilities.argsort(kind="stable"), bin_count)
        return cls(
            mean_probability=np.array([probabilities[indices].mean() for indices in bins]),
            positive_fraction=np.array([is_positive[indices].mean() for indices in bins]),
            row_count=np.array([len(indices) for indices in bins]),
        )


def count_positives(data: EvaluationData) -> int:
    return int(data.precision_recall.true_positives[-1])


def evaluate_thresholds(data: EvaluationData, selected: float | None) -> list[ThresholdMetrics]:
    """Return the metrics at descending candidate thresholds, always including `selected`."""
    results: list[ThresholdMetrics] = []
    for threshold in sorted({*CANDIDATE_THRESHOLDS, selected or DEFAULT_THRESHOLD}, reverse=True):
        needs_lower_threshold = not results or (
            results[-1].recall < SUFFICIENT_RECALL
            and results[-1].flagged < MAX_PREDICTED_POSITIVE_RATE
        )
        if needs_lower_threshold or threshold == selected:
            results.append(_evaluate_threshold(data, threshold))
    return results


def _evaluate_threshold(data: EvaluationData, threshold: float) -> ThresholdMetrics:
    curve = data.precision_recall
    index = int((curve.thresholds >= threshold).sum()) - 1
    if index < 0:
        return ThresholdMetrics(threshold=threshold, flagged=0.0, recall=0.0, precision=np.nan)
    return ThresholdMetrics(
        threshold=threshold,
        flagged=curve.predicted_positives[index] / len(data),
        recall=curve.recall[index],
        precision=curve.precision[index],
    )
