"""Backtest windows, and the rolling forecast origins within them.

All positions are indices into the arrays of a `Panel`. An origin is the index of the first point
that a forecast predicts.
"""

from typing import NamedTuple, Self

import numpy as np

from grnn_cli.data.series.panel import Panel
from grnn_cli.options.data import EvaluationOptions
from grnn_cli.validation.splits import DEFAULT_TEST_FRACTION, compute_test_count

TARGET_ORIGIN_COUNT = 100  # over all series; enough for stable backtest scores
MIN_DISJOINT_HORIZONS = 20  # in a window of this many horizons, overlapping forecasts add little
MAX_TEST_ORIGINS = 400  # per series


class BacktestWindow(NamedTuple):
    """Models train on points before `train_stops`, and are scored from `cutoffs` to `stops`.

    Each array has one index per series. `stops` is exclusive.
    """

    train_stops: np.ndarray
    cutoffs: np.ndarray
    stops: np.ndarray

    @classmethod
    def from_cutoffs(cls, panel: Panel, cutoffs: np.ndarray, stops: np.ndarray) -> Self:
        """For dated series, end training at one common date, to prevent leakage between series.

        That date is the median cutoff, so a series that ended long ago does not shorten the
        training data of the others.
        """
        has_test_points = cutoffs < stops
        if panel.frequency.unit == "step" or not has_test_points.any():
            return cls(train_stops=cutoffs, cutoffs=cutoffs, stops=stops)
        cutoff_steps = panel.step_numbers[cutoffs[has_test_points]]
        common = panel.find_indices_at_step(np.quantile(cutoff_steps, 0.5, method="lower"))
        return cls(
            train_stops=np.minimum(common, stops),
            cutoffs=np.clip(common, cutoffs, stops),
            stops=stops,
        )

    @classmethod
    def from_test_period(cls, panel: Panel) -> Self:
        """Score every point of the test file. For dated series, training ends before the first."""
        train_stops = panel.ends
        if panel.frequency.unit != "step":
            is_test_point = ~panel.is_history & np.isfinite(panel.actual)
            first_test_step = panel.step_numbers[is_test_point].min()
            reaches_test_period = panel.step_numbers[panel.stops - 1] >= first_test_step
            first_origin_step = panel.step_numbers[panel.ends][reaches_test_period].min()
            train_stops = np.minimum(panel.find_indices_at_step(first_origin_step), panel.ends)
        return cls(train_stops=train_stops, cutoffs=panel.ends, stops=panel.stops)

    @property
    def size(self) -> int:
        """The number of points in the scored ranges of all series."""
        return int((self.stops - self.cutoffs).sum())

    def select_origins(
        self, horizon: int, max_count: int, includes_partial: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced origins, and a mask of those that are scored.

        Args:
            horizon: The number of steps in a forecast.
            max_count: The limit per series, if its window is long enough for disjoint forecasts.
            includes_partial: Add unscored origins whose forecast passes the end of the window.
                They give more errors for the calibration of intervals.
        """
        count_per_series = divide_rounding_up(TARGET_ORIGIN_COUNT, len(self.cutoffs))
        origins = []
        is_scored = []
        for cutoff, stop in zip(self.cutoffs.tolist(), self.stops.tolist(), strict=True):
            if stop <= cutoff:
                continue
            last_complete = max(cutoff, stop - horizon)
            disjoint_count = divide_rounding_up(stop - cutoff, horizon)
            if disjoint_count >= MIN_DISJOINT_HORIZONS:
                count = min(disjoint_count, max_count)
            else:
                count = max(count_per_series, disjoint_count)
            complete = _space_evenly(cutoff, last_complete, count)
            partial_count = count_per_series - len(complete) if includes_partial else 0
            partial = _space_evenly(last_complete + 1, stop - 1, partial_count)
            origins += complete + partial
            is_scored += [True] * len(complete) + [False] * len(partial)
        return np.array(origins, int), np.array(is_scored, bool)


def divide_rounding_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _space_evenly(first: int, last: int, max_count: int) -> list[int]:
    """Return up to `max_count` distinct integers from `first` to `last`, inclusive."""
    count = min(max_count, last - first + 1)
    return [first + index * (last - first) // max(count - 1, 1) for index in range(count)]


def count_held_out_points(
    panel: Panel, horizon: int | None, options: EvaluationOptions
) -> np.ndarray:
    """Return the length of one backtest window in each series."""
    lengths = panel.ends - panel.starts
    if options.cv:
        return np.full_like(lengths, horizon) if horizon else lengths // (options.cv + 1)
    test_size = options.test_size
    if test_size and test_size >= 1:
        return np.full_like(lengths, compute_test_count(lengths.max(), test_size))
    counts = np.maximum((lengths * (test_size or DEFAULT_TEST_FRACTION)).round().astype(int), 1)
    if test_size or not horizon:
        return counts
    if len(lengths) >= TARGET_ORIGIN_COUNT:  # one origin per series is enough
        return np.minimum(horizon, lengths // 2)
    return np.minimum(np.maximum(counts, horizon), lengths // 2)
