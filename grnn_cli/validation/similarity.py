"""Samples as standardized matrices, and measures of similarity between their rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.schema import Samples

MAX_CLASSES = 20  # only the most frequent classes get a column
DISTANCE_BATCH_SIZE = 4_000_000  # pairs of rows


@dataclass(frozen=True)
class StandardizedSamples:
    """Every column of `x` and `y` has mean 0 and variance 1, or is constant.

    A categorical feature is its code, and a class target is one-hot encoded.

    Attributes:
        is_missing: The shape of `x`. Missing cells contain the mean.
        is_categorical: For each column of `x`.
    """

    x: np.ndarray
    y: np.ndarray
    is_missing: np.ndarray
    feature_names: tuple[str, ...]
    is_categorical: np.ndarray
    is_classification: bool

    @classmethod
    def from_samples(cls, samples: Samples, is_classification: bool) -> Self:
        features = samples.features
        targets = samples.targets
        if is_classification:
            labels = targets.iloc[:, 0]
            frequent_labels = labels.value_counts().index[:MAX_CLASSES]
            targets = pd.DataFrame({label: labels == label for label in frequent_labels})
        return cls(
            x=_to_standardized_matrix(features),
            y=_to_standardized_matrix(targets),
            is_missing=features.isna().to_numpy(bool),
            feature_names=tuple(features),
            is_categorical=np.array([dtype == "category" for dtype in features.dtypes], bool),
            is_classification=is_classification,
        )

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: np.ndarray) -> StandardizedSamples:
        return replace(self, x=self.x[rows], y=self.y[rows], is_missing=self.is_missing[rows])


def _to_standardized_matrix(frame: pd.DataFrame) -> np.ndarray:
    matrix = np.zeros(frame.shape, order="F")
    for index, (_, cells) in enumerate(frame.items()):
        values = (cells.cat.codes if cells.dtype == "category" else cells).to_numpy(float)
        is_observed = ~np.isnan(values)
        if is_observed.any():
            values = values[is_observed]
            matrix[is_observed, index] = standardize(values / (np.abs(values).max() or 1.0))
    return matrix


def standardize(values: np.ndarray) -> np.ndarray:
    """Scale each column to mean 0 and variance 1. A constant column becomes 0."""
    centered = values - values.mean(axis=0)
    std = np.sqrt((centered**2).mean(axis=0))
    return centered / np.where(std > 1e-14, std, np.inf)


def compute_autocorrelations(values: np.ndarray) -> np.ndarray:
    """Return shape (lags, columns), for the lags from 0 to half of the rows."""
    row_count = len(values)
    power = np.abs(np.fft.rfft(standardize(values), 2 * row_count, axis=0)) ** 2
    lags = np.arange(row_count // 2 + 1)
    return np.fft.irfft(power, axis=0)[lags] / (row_count - lags)[:, None]


def find_nearest_neighbors(
    x: np.ndarray, query_rows: np.ndarray, neighbor_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of the other rows nearest to each of `query_rows`.

    Both have shape (queries, neighbor_count), nearest first.
    """
    squared_norms = np.einsum("ij,ij->i", x, x)
    batch_count = min(len(query_rows), 1 + len(query_rows) * len(x) // DISTANCE_BATCH_SIZE)
    batches = []
    for rows in np.array_split(query_rows, batch_count):
        scores = (-2 * x[rows]) @ x.T  # squared distances, less the query's constant norm
        scores += squared_norms
        scores[np.arange(len(rows)), rows] = np.inf
        batches.append(np.argpartition(scores, neighbor_count - 1)[:, :neighbor_count].copy())
    neighbors = np.concatenate(batches)
    distances = np.column_stack(
        [np.linalg.norm(x[indices] - x[query_rows], axis=1) for indices in neighbors.T]
    )
    order = distances.argsort(axis=1)
    return np.take_along_axis(neighbors, order, 1), np.take_along_axis(distances, order, 1)
