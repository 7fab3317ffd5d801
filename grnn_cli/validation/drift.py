"""Distinguishing rows that drift, as in a log, from rows that are only sorted or form a grid.

All of these are autocorrelated. But a sorted column is a trend plus independent noise, and the
columns of a grid are constant, monotonic or periodic. Only in a log does a column behave like a
random walk: its linear interpolation error keeps growing with the lag.
"""

import numpy as np
import pandas as pd

from grnn_cli.validation.similarity import (
    StandardizedSamples,
    compute_autocorrelations,
    find_nearest_neighbors,
    standardize,
)

MIN_DRIFT_ROWS = 24
SHORT_TABLE_ROWS = 120  # with fewer, the error growth of one column is unreliable
MAX_WINDOW_ROWS = 2000  # a longer table is tested on its first rows, and on every nth row
MAX_INTERLEAVED_SERIES = 100
# Thresholds on the lag-1 autocorrelation.
MIN_AUTOCORRELATION = 0.5
MIN_WALK_AUTOCORRELATION = 0.75  # even a short random walk reaches it
HIGH_AUTOCORRELATION = 0.88
MIN_CHANGE_FRACTION = 0.25  # of the steps, for a column to count as changing
# The fraction of a column's changes that have the same sign.
SWEEP_FRACTION = 0.8
MONOTONIC_FRACTION = 0.96
MIN_PERIODIC_AUTOCORRELATION = 0.9
MIN_TREND_CORRELATION = 0.85  # with the row number
MIN_ERROR_GROWTH = 1.2  # see _compute_error_growth
MIN_SMOOTH_GROWTH = 3.7  # see _is_random_walk
MIN_ADJACENT_FRACTION = 0.25  # of the rows, whose nearest neighbor is next to them in the file


def has_drift(samples: StandardizedSamples, row_order: np.ndarray) -> bool:
    """Return whether the rows at the indices `row_order` drift in that order."""
    row_count = len(row_order)
    if row_count < MIN_DRIFT_ROWS:
        return False
    if samples.is_classification and _is_grouped(samples.y[row_order]).all():
        return False
    # Interleaved series are autocorrelated at the lag that equals their number.
    target_ranks = _standardize_ranks(samples.y[row_order[:MAX_WINDOW_ROWS]])
    max_lag = min(MAX_INTERLEAVED_SERIES, row_count // MIN_DRIFT_ROWS)
    correlations = compute_autocorrelations(target_ranks).mean(axis=1)[1 : max_lag + 1]
    period = 1 + int(np.argmax(correlations >= correlations.max() - 0.05))
    strides = {1, period, period * max(1, 2 * row_count // (period * MAX_WINDOW_ROWS))}
    return any(
        _has_drift_in_window(samples.take(row_order[::stride][:MAX_WINDOW_ROWS]))
        for stride in strides
    )


def _has_drift_in_window(samples: StandardizedSamples) -> bool:
    row_count = len(samples)
    target_lag_1 = compute_autocorrelations(_standardize_ranks(samples.y))[1]
    if target_lag_1.max() < max(MIN_AUTOCORRELATION, 3 / np.sqrt(row_count)):
        return False
    imputed = pd.DataFrame(samples.x).mask(samples.is_missing).ffill().bfill().fillna(0)
    values = imputed.to_numpy(float)[:, ~samples.is_categorical]
    ranks = _standardize_ranks(values)
    autocorrelations = compute_autocorrelations(ranks)
    lag_1 = autocorrelations[1]
    steps = np.diff(ranks, axis=0)
    up_fraction = (steps > 0).mean(axis=0)
    down_fraction = (steps < 0).mean(axis=0)
    change_fraction = up_fraction + down_fraction
    dominant_fraction = np.maximum(up_fraction, down_fraction)
    is_changing = (lag_1 >= MIN_AUTOCORRELATION) & (change_fraction >= MIN_CHANGE_FRACTION)
    is_sweep = is_changing & (dominant_fraction >= SWEEP_FRACTION * change_fraction)
    is_stochastic = (
        is_changing & ~is_sweep & ~_is_periodic(autocorrelations) & ~_is_designed(values, ranks)
    )
    block_ids = _label_blocks(samples.x)
    growth, noise_margin = _compute_error_growth(ranks, block_ids)

    # No single column of a short log is conclusive, but they agree, and none is a sort key.
    is_mostly_stochastic = 2 * is_stochastic.sum() >= max(3, len(is_stochastic))
    if (
        row_count < SHORT_TABLE_ROWS
        and is_mostly_stochastic
        and growth[is_stochastic].mean() > MIN_ERROR_GROWTH
        and not _has_sort_key(samples)
    ):
        return True
    is_walk = is_stochastic & (growth > MIN_ERROR_GROWTH + noise_margin)
    if is_walk.sum() >= max(1, is_stochastic.sum() / 4):
        if min(target_lag_1.max(), lag_1[is_walk].max()) >= HIGH_AUTOCORRELATION:
            return True
        if _has_adjacent_neighbors(ranks[:, is_changing]):
            return True
    # Along a counter or a sweep, only the target can distinguish a random walk from a curve.
    is_monotonic = dominant_fraction >= MONOTONIC_FRACTION * change_fraction
    axes = values[:, is_changing & is_monotonic & (lag_1 >= MIN_WALK_AUTOCORRELATION)]
    targets = samples.y[:, target_lag_1 >= MIN_WALK_AUTOCORRELATION]
    return bool(axes.size) and any(
        all(_is_random_walk(target, axis, block_ids) for axis in axes.T) for target in targets.T
    )


def _has_adjacent_neighbors(x: np.ndarray) -> bool:
    """Return whether nearest neighbors are often within two rows, yet differ in every column."""
    rows = np.arange(0, len(x), 1 + len(x) // 400)
    neighbors = find_nearest_neighbors(x, rows, 1)[0][:, 0]
    is_adjacent = (np.abs(neighbors - rows) <= 2) & (x[neighbors] != x[rows]).all(axis=1)
    return bool(is_adjacent.mean() >= MIN_ADJACENT_FRACTION)


def _has_sort_key(samples: StandardizedSamples) -> bool:
    steps = np.diff(np.column_stack([samples.x, samples.y]), axis=0)
    is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
    is_grouped_category = _is_grouped(samples.x) & samples.is_categorical
    return bool(is_sorted.any() or is_grouped_category.any())


def _standardize_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks make the trend of a sorted column linear, and are robust to outliers."""
    return standardize(pd.DataFrame(values).rank().to_numpy(float))


def _is_grouped(values: np.ndarray) -> np.ndarray:
    """Mark the columns whose equal values are contiguous, in runs of over four rows on average."""
    change_counts = (np.diff(values, axis=0) != 0).sum(axis=0)
    sorted_change_counts = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0)
    # An indicator column returns to its first value after its one run.
    max_changes = np.where(sorted_change_counts == 1, 2, sorted_change_counts)
    return (change_counts <= max_changes) & (change_counts < len(values) / 4)


def _label_blocks(x: np.ndarray) -> np.ndarray:
    """Number the runs of the grouped columns. A jump between two blocks is not drift."""
    is_boundary = (np.diff(x[:, _is_grouped(x)], axis=0) != 0).any(axis=1)
    return np.r_[0, is_boundary.cumsum()]


def _is_periodic(autocorrelations: np.ndarray) -> np.ndarray:
    """Mark the columns whose autocorrelation is high again after being negative."""
    was_negative = np.minimum.accumulate(autocorrelations, axis=0) < 0
    return np.where(was_negative, autocorrelations, 0).max(axis=0) > MIN_PERIODIC_AUTOCORRELATION


def _is_designed(values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Mark the columns that are smooth functions, rarely change direction, or form a staircase."""
    indices = np.arange(len(values))
    lag_1_error = _compute_interpolation_error(values, 1, indices[2:-2], indices)
    lag_2_error = _compute_interpolation_error(values, 2, indices[2:-2], indices)
    is_smooth = lag_2_error > MIN_SMOOTH_GROWTH * lag_1_error
    steps = np.diff(values, axis=0)
    reversal_counts = (np.diff(np.sign(steps), axis=0) != 0).sum(axis=0)
    step_sizes = np.abs(steps).clip(max=np.quantile(np.abs(steps), 0.99, axis=0))
    has_trend = np.abs(standardize(indices) @ ranks) > MIN_TREND_CORRELATION * len(indices)
    is_staircase = has_trend & (np.median(step_sizes, axis=0) < step_sizes.mean(axis=0) / 2)
    return is_smooth | (reversal_counts < 3) | is_staircase


def _compute_interpolation_error(
    values: np.ndarray, lag: int, rows: np.ndarray, axis: np.ndarray, floor: float = 1e-9
) -> np.ndarray:
    """Return each column's typical error when `rows` are interpolated from `rows` ± `lag`.

    `axis` is the coordinate of every row. The errors are combined by a power mean of order 1/2.
    """
    before = rows - lag
    after = rows + lag
    span = axis[after] - axis[before]
    fraction = np.divide(axis[rows] - axis[before], span, np.full(len(rows), 0.5), where=span != 0)
    interpolated = values[before] + fraction.clip(0, 1)[:, None] * (values[after] - values[before])
    return np.sqrt(np.abs(values[rows] - interpolated) + floor).mean(axis=0) ** 2


def _find_interior_rows(block_ids: np.ndarray, lag: int) -> np.ndarray:
    """Return the rows that are at least `lag` from both ends of their block."""
    return lag + np.flatnonzero(block_ids[: -2 * lag] == block_ids[2 * lag :])


def _compute_error_growth(ranks: np.ndarray, block_ids: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each column's interpolation error at a long lag over that at lag 1, and its noise."""
    lag = int(np.clip(np.median(np.bincount(block_ids)[block_ids]) // 20, 4, 12))
    rows = _find_interior_rows(block_ids, lag)
    if len(rows) < MIN_DRIFT_ROWS / 2:
        return np.ones(ranks.shape[1]), 0.0
    axis = np.arange(len(ranks))
    rank_spacing = np.sqrt(12) / len(ranks)
    long_error = _compute_interpolation_error(ranks, lag, rows, axis, floor=rank_spacing)
    short_error = _compute_interpolation_error(ranks, 1, rows, axis, floor=rank_spacing)
    return long_error / short_error, 2 / np.sqrt(len(rows))


def _is_random_walk(target: np.ndarray, axis: np.ndarray, block_ids: np.ndarray) -> bool:
    """Doubling the lag multiplies the error by 1.4 for a walk, 1 for noise and 4 for a curve."""
    lags = (1, 2, 4, 8)
    rows = _find_interior_rows(block_ids, max(lags))
    is_evenly_spaced = np.ptp(np.diff(axis)) < 1e-6  # uneven steps make a short curve look rough
    if len(rows) < (MIN_DRIFT_ROWS if is_evenly_spaced else 3 * MIN_DRIFT_ROWS):
        return False
    errors = np.concatenate(
        [_compute_interpolation_error(target[:, None], lag, rows, axis) for lag in lags]
    )
    growth = errors[1:] / errors[:-1]
    margin = 3 / np.sqrt(len(rows))
    is_steady = growth.min() > 1.15 - margin and growth.max() < 1.7 + margin
    return bool(is_steady and errors[2] > 1.45 * errors[0])
