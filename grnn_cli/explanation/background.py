"""The background sample for Shapley values: all reference rows, or a weighted subset of them."""

from typing import NamedTuple

import numpy as np

FOURIER_FEATURE_COUNT = 256
MIN_ROWS_PER_CONSTRAINT = 1.5  # with fewer rows, matching the means needs extreme weights


class PredictedRows(NamedTuple):
    """Encoded rows and the model's predictions for them."""

    x: np.ndarray  # (rows, encoded columns)
    y: np.ndarray  # (rows, outputs)

    def take(self, indices: np.ndarray | slice) -> PredictedRows:
        return PredictedRows(self.x[indices], self.y[indices])


class BackgroundSample(NamedTuple):
    """The rows that supply the values of the features outside a coalition."""

    rows: PredictedRows
    weights: np.ndarray  # (rows,); they sum to 1

    @property
    def base_value(self) -> np.ndarray:
        """The weighted mean prediction of each output."""
        return self.weights @ self.rows.y


def select_background(rows: PredictedRows, count: int, seed: int) -> BackgroundSample:
    """Select `count` weighted rows, which give a smaller error than as many random rows.

    Kernel herding selects rows that preserve the means of the features, of the predictions, and
    of random Fourier features. The weights then match the means of the features and predictions
    exactly, or those of the predictions alone, if `count` is large enough.
    """
    row_count, column_count = rows.x.shape
    if count >= row_count:
        return BackgroundSample(rows, np.full(row_count, 1 / row_count))
    rng = np.random.default_rng(seed)
    scaled_x = standardize(rows.x)
    scaled_y = standardize(rows.y)
    frequencies = rng.normal(0, column_count**-0.5, (column_count, FOURIER_FEATURE_COUNT))
    phases = rng.uniform(0, 2 * np.pi, FOURIER_FEATURE_COUNT)
    cosines = np.cos(scaled_x @ frequencies + phases, dtype=np.float32)
    fourier_features = 2 * (column_count / FOURIER_FEATURE_COUNT) ** 0.5 * standardize(cosines)
    embedding = np.hstack([scaled_x, 2 * scaled_y, fourier_features], dtype=np.float32)
    indices = _select_by_herding(embedding, count)

    # The minimum-norm correction that makes the weighted means 0 and preserves the weights' sum.
    weights = np.full(count, 1 / count)
    for matched_columns in (np.hstack([scaled_x, scaled_y])[indices], scaled_y[indices]):
        if MIN_ROWS_PER_CONSTRAINT * matched_columns.shape[1] <= count:
            constraints = np.hstack([matched_columns, np.ones((count, 1))]).T
            residuals = np.append(-weights @ matched_columns, 0)
            weights += np.linalg.lstsq(constraints, residuals, rcond=1e-8)[0]
            break
    return BackgroundSample(rows.take(indices), weights / weights.sum())


def _select_by_herding(embedding: np.ndarray, count: int) -> np.ndarray:
    """Return `count` distinct row indices, selected greedily to minimize the norm of their sum."""
    costs = (embedding**2).sum(axis=1) / 2  # half the increase in the squared norm of the sum
    indices = np.zeros(count, int)
    for iteration in range(count):
        best_index = costs.argmin()
        indices[iteration] = best_index
        costs += embedding @ embedding[best_index]
        costs[best_index] = np.inf
    return indices


def standardize(values: np.ndarray) -> np.ndarray:
    """Scale each column to zero mean and unit variance. A constant column becomes zeros."""
    ranges = np.ptp(values, axis=0)
    # Min-max scaling comes first, so that the squares in the variance cannot overflow.
    scaled = (values - values.min(axis=0)) / np.where(ranges, ranges, 1)
    return (scaled - scaled.mean(axis=0)) / np.where(ranges, scaled.std(axis=0), 1)
