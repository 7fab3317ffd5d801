"""Histories of similar length as the rows of one matrix, so that operations are vectorized."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

EPSILON = 1e-9
CELL_BATCH_SIZE = 2**15  # stays in the CPU cache
MAX_EXACT_BUCKET_LENGTH = 24  # each shorter length is a bucket; longer buckets grow geometrically
BUCKET_LENGTHS = np.r_[
    np.arange(MAX_EXACT_BUCKET_LENGTH),
    (MAX_EXACT_BUCKET_LENGTH * 1.25 ** np.arange(70)).astype(int),
]


@dataclass(frozen=True)
class Histories:
    """Right-aligned histories. Each is padded on the left with its first value."""

    values: np.ndarray  # (series, width)
    lengths: np.ndarray  # (series,), without the padding

    @classmethod
    def from_series(cls, values: np.ndarray) -> Self:
        """Wrap the one-dimensional `values` of a single series."""
        return cls(values[None], np.array([len(values)]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def bucket_length(self) -> int:
        """A lower bound on `lengths`. Unlike `width`, it does not depend on the other rows."""
        return int(round_to_bucket(self.lengths[0]))

    @cached_property
    def positions(self) -> np.ndarray:
        """Each point's index in its series; negative in the padding."""
        return np.arange(self.width) - (self.width - self.lengths)[:, None]

    @cached_property
    def is_valid(self) -> np.ndarray:
        """False in the padding."""
        return self.positions >= 0

    def with_values(self, values: np.ndarray) -> Histories:
        """Return histories of the same lengths with other `values`, whose padding is reset."""
        first_values = values[np.arange(len(values)), self.width - self.lengths]
        return Histories(np.where(self.is_valid, values, first_values[:, None]), self.lengths)

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of each row of `values` without the padding, as a column."""
        return ((values * self.is_valid).sum(axis=1) / self.lengths)[:, None]

    def compute_quantile(self, values: np.ndarray, quantile: float) -> np.ndarray:
        """Return a `quantile` of each row without the padding, as a column; method "lower"."""
        sorted_values = np.sort(np.where(self.is_valid, values, np.inf), axis=1)
        ranks = (quantile * (self.lengths[:, None] - 1)).astype(int)
        return np.take_along_axis(sorted_values, ranks, 1)


def get_past_windows(values: np.ndarray, count: int) -> np.ndarray:
    """Return a (series, width, `count`) view of the windows that end at each point.

    They are padded with the first value.
    """
    padded = np.hstack([np.repeat(values[:, :1], count - 1, axis=1), values])
    return sliding_window_view(padded, count, axis=1)


def get_future_windows(values: np.ndarray, count: int, fill_value: float = np.nan) -> np.ndarray:
    """Return a (series, width, `count`) view of the windows that start after each point."""
    padded = np.hstack([values[:, 1:], np.full((len(values), count), fill_value)])
    return sliding_window_view(padded, count, axis=1)


def extend_horizon(forecasts: np.ndarray, horizon: int) -> np.ndarray:
    """Return `horizon` columns of `forecasts`, repeating the last one as needed."""
    return forecasts.take(np.arange(horizon), axis=1, mode="clip")


def round_to_bucket(lengths: np.ndarray) -> np.ndarray:
    """Round `lengths` down to BUCKET_LENGTHS."""
    return BUCKET_LENGTHS[np.searchsorted(BUCKET_LENGTHS, lengths, "right") - 1]


def group_by_length(lengths: np.ndarray, horizon: int) -> list[np.ndarray]:
    """Return batches of indices with one bucket each, so no forecast depends on its batch."""
    buckets = round_to_bucket(lengths)
    batches = []
    for bucket in np.unique(buckets):
        indices = np.flatnonzero(buckets == bucket)
        batch_count = -(-len(indices) * (bucket + horizon) // CELL_BATCH_SIZE)  # rounded up
        batches += np.array_split(indices, min(len(indices), batch_count))
    return batches
