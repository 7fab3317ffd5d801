"""Detection of large changes that no season explains.

A change that the next point reverses is an outlier. Any other is a level shift.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories


@dataclass(frozen=True)
class Anomalies:
    """Both fields have the shape of the histories."""

    outliers: np.ndarray  # an outlier's deviation from its expected value; 0 for other points
    level_shifts: np.ndarray  # the sum of the level shifts after each point

    @classmethod
    def detect(
        cls,
        histories: Histories,
        seasons: tuple[int, ...],
        is_eligible: np.ndarray,
        config: AutoForecastConfig,
    ) -> Self:
        """Find anomalies in the series where the column `is_eligible` is True."""
        values = histories.values
        positions = histories.positions
        if not config.anomaly_threshold or histories.bucket_length < config.min_anomaly_history:
            return cls(np.zeros(values.shape), np.zeros(values.shape))
        changes = np.where(positions > 0, np.diff(values, prepend=values[:, :1]), np.nan)
        for season in seasons:
            changes -= _compute_seasonal_medians(changes, season)
        changes = np.nan_to_num(changes) * is_eligible
        typical_change = histories.compute_quantile(np.abs(changes), config.anomaly_quantile)
        threshold = config.anomaly_threshold * typical_change + EPSILON

        reversals = -np.roll(changes, -1, axis=1)
        spikes = np.minimum(np.abs(changes), np.abs(reversals))
        is_reversed = (changes * reversals > 0) & (spikes > np.abs(changes - reversals))
        is_outlier = is_reversed & (spikes > threshold)
        outliers = np.where(is_outlier, (changes + reversals) / 2, 0.0)

        # No reversal confirms a level shift, so it must also be much larger than the third largest.
        persistent = np.where(is_outlier | np.roll(is_outlier, 1, axis=1), 0.0, changes)
        third_largest = np.partition(np.abs(persistent), -3, axis=1)[:, -3:-2]
        shift_threshold = np.maximum(threshold, config.level_shift_ratio * third_largest)
        shifts = persistent * (np.abs(persistent) > shift_threshold)

        # One point is not a level: at either end it is an outlier, unless it undoes a recent shift.
        is_new_shift = (shifts[:, -3:-1] * shifts[:, -1:] >= 0).all(axis=1)
        outliers[:, -1] = shifts[:, -1] * is_new_shift
        shifts[:, -1] -= outliers[:, -1]
        outliers -= np.roll(shifts * (positions == 1), -1, axis=1)
        return cls(outliers, shifts.sum(axis=1, keepdims=True) - shifts.cumsum(axis=1))


def _compute_seasonal_medians(changes: np.ndarray, season: int) -> np.ndarray:
    """Return the median of `changes` at each point's phase, or 0 with fewer than two values.

    For an even count, the median is the value nearest to zero between the two middle values.
    """
    series_count, width = changes.shape
    padded = np.hstack([np.full((series_count, -width % season), np.nan), changes])
    cycles = np.sort(padded.reshape(series_count, -1, season), axis=1)
    counts = np.isfinite(cycles).sum(axis=1, keepdims=True)
    lower_middle = np.take_along_axis(cycles, (counts - 1) // 2, 1)
    upper_middle = np.take_along_axis(cycles, counts // 2, 1)
    medians = np.where(counts > 1, np.clip(0.0, lower_middle, upper_middle), 0.0)[:, 0]
    return medians[:, np.arange(-width, 0) % season]
