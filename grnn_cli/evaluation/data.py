"""Actual and predicted values, from which every metric is computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # `check` needs the metrics, but must not import the models
    from grnn_cli.models.decisions import PrecisionRecallCurve


@dataclass(frozen=True)
class EvaluationData:
    """One model's predictions for a set of samples, with the actual values.

    Attributes:
        task: "regression", "classification" or "forecast".
        names: The target or class of each column.
        y_true: Shape (samples, columns). Classes are one-hot, and a class that was not in the
            training rows is all zeros.
        y_pred: Predictions or class probabilities, shaped like `y_true`.
        error_scale: The divisor of scaled errors, shaped like `y_true`: the standard deviation of
            the training targets, or the MAE of a naive forecast.
        periods: Each sample's fold index, if the folds are consecutive periods of time.
        sample_weight: Used by the weighted metrics only.
        predicted_class: Each sample's class index. Default: the most probable class.
        positive: The label of the positive class, if there is one.
    """

    task: str
    names: tuple[str, ...]
    y_true: np.ndarray
    y_pred: np.ndarray
    error_scale: np.ndarray
    periods: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    predicted_class: np.ndarray | None = None
    positive: str | None = None

    def __len__(self) -> int:
        return len(self.y_true)

    @property
    def positive_index(self) -> int:
        return self.names.index(self.positive)

    @cached_property
    def errors(self) -> np.ndarray:
        """Predicted minus actual values."""
        return self.y_pred - self.y_true

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        """Counts by actual class (rows) and predicted class (columns).

        An extra last row and column stand for the classes that were not in the training rows.
        """
        size = len(self.names) + 1
        actual_class = np.where(self.y_true.any(axis=1), self.y_true.argmax(axis=1), size - 1)
        predicted_class = self.predicted_class
        if predicted_class is None:
            predicted_class = self.y_pred.argmax(axis=1)
        cell_indices = actual_class * size + predicted_class
        return np.bincount(cell_indices, minlength=size * size).reshape(size, size)

    @cached_property
    def precision_recall(self) -> PrecisionRecallCurve:
        """The precision-recall curve of the positive class."""
        from grnn_cli.models.decisions import PrecisionRecallCurve

        index = self.positive_index
        return PrecisionRecallCurve.from_probabilities(self.y_true[:, index], self.y_pred[:, index])

    def center(self, values: np.ndarray) -> np.ndarray:
        """Subtract the mean from `values`, of shape (samples, 1).

        With `periods`, each period has its own mean, so that a drift does not inflate R².
        """
        if self.periods is None:
            return values - values.mean()
        means = np.bincount(self.periods, values[:, 0]) / np.bincount(self.periods).clip(1)
        return values - means[self.periods, None]

    def select_columns(self, names: tuple[str, ...]) -> EvaluationData:
        """Return the columns `names`, in that order. An absent class gets a column of zeros."""
        if names == self.names:
            return self
        index_by_name = {name: index for index, name in enumerate(self.names)}
        indices = np.array([index_by_name.get(name, -1) for name in names])

        def select(values: np.ndarray) -> np.ndarray:
            return np.where(indices >= 0, values[:, indices], 0.0)

        predicted_class = self.predicted_class
        if predicted_class is not None:
            predicted_class = np.array([names.index(name) for name in self.names])[predicted_class]
        return replace(
            self,
            names=names,
            y_true=select(self.y_true),
            y_pred=select(self.y_pred),
            error_scale=select(self.error_scale),
            predicted_class=predicted_class,
        )


def pool_folds(folds: list[EvaluationData], is_time_ordered: bool = False) -> EvaluationData:
    """Concatenate the samples of `folds`, each of which may lack a rare class."""
    names = tuple(dict.fromkeys(name for fold in folds for name in fold.names))
    folds = [fold.select_columns(names) for fold in folds]
    periods = folds[0].periods
    if is_time_ordered:
        periods = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    return EvaluationData(
        task=folds[0].task,
        names=names,
        y_true=np.concatenate([fold.y_true for fold in folds]),
        y_pred=np.concatenate([fold.y_pred for fold in folds]),
        error_scale=np.concatenate([fold.error_scale for fold in folds]),
        periods=periods,
        sample_weight=_concatenate_optional([fold.sample_weight for fold in folds]),
        predicted_class=_concatenate_optional([fold.predicted_class for fold in folds]),
        positive=next((fold.positive for fold in folds if fold.positive), None),
    )


def _concatenate_optional(arrays: list[np.ndarray | None]) -> np.ndarray | None:
    present = [array for array in arrays if array is not None]
    return np.concatenate(present) if present else None
