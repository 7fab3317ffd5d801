"""Time series concatenated on a regular grid, each followed by its forecast steps.

An origin is the index of the first point to forecast. Everything that is computed for an origin
uses only the values before it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from grnn_cli.data.series.frequency import Frequency

NEAR_ZERO_FRACTION = 0.25  # of a series' first value
RECENT_STEP_COUNT = 12


@dataclass(frozen=True, eq=False)
class Panel:
    """The first three arrays have one entry for each series, the others for each position.

    Attributes:
        starts: The index of each series' first point.
        ends: The index after each series' history, which is the origin of its future.
        series_index: The series of each position.
        time_ordinals: The times, as `Frequency.to_ordinals` gives them.
        actual: The observations, with NaN for missing and unknown future values.
        row_numbers: The 1-based data row in the source file, or 0 if there is none.
        seasons: The seasonal periods in steps, shortest first.
        limits: The floor and the cap of the forecasts.
        may_cross_zero: Whether a positive series that falls steadily may be forecast below 0.
    """

    names: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    series_index: np.ndarray
    time_ordinals: np.ndarray
    actual: np.ndarray
    row_numbers: np.ndarray
    exogenous: pd.DataFrame
    frequency: Frequency
    seasons: tuple[int, ...] = ()
    limits: tuple[float | None, float | None] = (None, None)
    may_cross_zero: bool = True

    @property
    def season(self) -> int:
        """The shortest seasonal period, or 1 if there is none."""
        return self.seasons[0] if self.seasons else 1

    @cached_property
    def is_history(self) -> np.ndarray:
        return self.is_before(self.ends)

    @cached_property
    def stops(self) -> np.ndarray:
        """The index after each series' last forecast step."""
        return np.append(self.starts[1:], len(self.series_index))

    def is_before(self, cutoffs: np.ndarray) -> np.ndarray:
        """Mark the positions before their series' entry of `cutoffs`."""
        return np.arange(len(self.series_index)) < cutoffs[self.series_index]

    @cached_property
    def step_numbers(self) -> np.ndarray:
        """The time ordinals in integer steps, which give all series the same seasonal phase."""
        return np.floor(self.time_ordinals / self.frequency.step_size + 1e-6).astype(int)

    @cached_property
    def step_seconds(self) -> float:
        """The approximate duration of a step, or 0 if the times are not dates."""
        if not self.frequency.has_dates:
            return 0.0
        ordinals = self.time_ordinals[0] + self.frequency.step_size * np.arange(4)
        return float(np.diff(self.frequency.to_times(ordinals)).min() / np.timedelta64(1, "s"))

    @cached_property
    def values(self) -> np.ndarray:
        """`actual` with each gap imputed from earlier points.

        After two full seasons, a gap takes the value of one season earlier plus the change in the
        seasonal mean. Otherwise the last value is carried forward.
        """
        values = self._fill_forward()
        season = self.season
        if season == 1 or self.frequency.unit == "business day":  # a closed market does not move
            return values
        gaps = np.flatnonzero(np.isnan(self.actual) & self.is_history)
        for index, history_length in zip(gaps, self.get_history_lengths(gaps), strict=True):
            values[index] = values[index - min(history_length, 1)]
            if history_length >= 2 * season:
                window = values[index - 2 * season : index]
                change = window[season:].mean() - window[:season].mean()
                values[index] = np.clip(window[season] + change, window.min(), window.max())
        return values

    def _fill_forward(self) -> np.ndarray:
        """Leading gaps, which masked sentinels can leave, take the series' first value."""
        filled = pd.Series(self.actual).groupby(self.series_index).ffill()
        return filled.groupby(self.series_index).bfill().fillna(0.0).to_numpy(copy=True)

    def format_position(self, index: int) -> str:
        """Format the time at `index`, and its series if there are several."""
        time = str(self.frequency.format_times(self.time_ordinals[[index]])[0])
        if len(self.names) == 1:
            return time
        return f"{time} in {self.names[self.series_index[index]]!r}"

    def find_indices_at_step(self, step_number: int) -> np.ndarray:
        """Return each series' first index at or after `step_number`."""
        earlier = self.series_index[self.step_numbers < step_number]
        return self.starts + np.bincount(earlier, minlength=len(self.starts))

    def _get_series_starts(self, origins: np.ndarray) -> np.ndarray:
        return self.starts[self.series_index[origins]]

    def get_history_lengths(self, origins: np.ndarray) -> np.ndarray:
        return origins - self._get_series_starts(origins)

    def get_histories(self, origins: np.ndarray) -> list[np.ndarray]:
        spans = zip(self._get_series_starts(origins), origins, strict=True)
        return [self.values[start:origin] for start, origin in spans]

    def get_forecast_indices(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Return indices of shape (origins, horizon)."""
        return origins[:, None] + np.arange(horizon)

    def is_nonnegative(self, origins: np.ndarray) -> np.ndarray:
        """Mark histories that were never negative and will not cross zero. Shape (origins, 1)."""
        minima = self._running_minimum[origins - 1]
        is_nonnegative = minima >= 0
        if self.may_cross_zero:
            first_values = self.values[self._get_series_starts(origins)]
            last_values = self.values[origins - 1]
            near_zero = np.flatnonzero(
                (minima > 0) & (last_values < NEAR_ZERO_FRACTION * first_values)
            )
            histories = self.get_histories(origins[near_zero])
            is_nonnegative[near_zero] = [not _is_crossing_zero(history) for history in histories]
        return is_nonnegative[:, None]

    def clip_forecasts(self, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """Clip to `limits`. The default floor is 0 for a nonnegative history."""
        floor, cap = self.limits
        default_floor = np.where(self.is_nonnegative(origins), 0.0, -np.inf)
        return np.clip(forecasts, default_floor if floor is None else floor, cap)

    def has_variation(self, origins: np.ndarray) -> np.ndarray:
        """Mark the histories that are not constant."""
        change_counts = np.cumsum(np.diff(self.values, prepend=self.values[0]) != 0)
        return change_counts[origins - 1] > change_counts[self._get_series_starts(origins)]

    def compute_history_mean(self, origins: np.ndarray) -> np.ndarray:
        return self._sum_cumulatively(self.values)[origins - 1] / self.get_history_lengths(origins)

    def compute_mean_magnitude(self, origins: np.ndarray) -> np.ndarray:
        """Return the mean absolute value of each history."""
        return self._cumulative_magnitude[origins - 1] / self.get_history_lengths(origins)

    def compute_naive_error(self, origins: np.ndarray) -> np.ndarray:
        """Return each history's seasonal naive MAE, or its naive MAE in the first season."""
        changes = self._mean_absolute_changes[origins - 1]
        one_step = changes[:, 0]
        seasonal = changes[:, 1]
        return np.where(np.isnan(seasonal), one_step, seasonal)

    @cached_property
    def absolute_changes(self) -> pd.DataFrame:
        """Each value's absolute change over one step (column 0) and one season (column 1)."""
        groups = pd.Series(self.values).groupby(self.series_index)
        return pd.concat([groups.diff(lag).abs() for lag in (1, self.season)], axis=1, keys=[0, 1])

    @cached_property
    def _mean_absolute_changes(self) -> np.ndarray:
        counts = self.absolute_changes.notna().groupby(self.series_index).cumsum()
        return (self.absolute_changes.groupby(self.series_index).cumsum() / counts).to_numpy()

    @cached_property
    def _cumulative_magnitude(self) -> np.ndarray:
        return self._sum_cumulatively(np.abs(self.values))

    @cached_property
    def _running_minimum(self) -> np.ndarray:
        return pd.Series(self.values).groupby(self.series_index).cummin().to_numpy()

    def _sum_cumulatively(self, terms: np.ndarray) -> np.ndarray:
        return pd.Series(terms).groupby(self.series_index).cumsum().to_numpy()


def _is_crossing_zero(history: np.ndarray) -> bool:
    """A quantity that cannot be negative is a count, or its fall and noise shrink near zero."""
    if len(history) < 3 * RECENT_STEP_COUNT or not (history % 1).any():
        return False
    decreases = -np.diff(history)
    is_steady = decreases.mean() > decreases.std() > 1e-3 * decreases.mean()
    recent = decreases[-RECENT_STEP_COUNT:]
    is_undamped = recent.mean() > 0.7 * decreases.mean() and recent.std() > 0.4 * decreases.std()
    return bool(is_steady and is_undamped)
