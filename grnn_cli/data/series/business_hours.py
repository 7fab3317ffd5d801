"""Detecting the times of the week at which a series is regularly closed.

A "slot" is one step of the week. Open slots are given in seconds from Monday 00:00, and other
times in seconds since 1970-01-01.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grnn_cli.io.dates import SECONDS_PER_DAY, TIMESTAMP_DTYPE

if TYPE_CHECKING:
    from grnn_cli.data.series.panel import Panel

SECONDS_PER_WEEK = 7 * SECONDS_PER_DAY
FIRST_MONDAY = 4 * SECONDS_PER_DAY  # 1970-01-05
WEEKEND = slice(5, None)
MAX_STEP_JITTER = 0.3  # in steps; a time further from the grid is off the grid
MAX_OFF_GRID_FRACTION = 0.01
MAX_CLOSED_OCCUPANCY = 0.1  # the fraction of a closed slot's occurrences that may have a row
MIN_CLOSED_OCCURRENCES = 3
MIN_CLOSED_FRACTION = 0.03  # of one series' steps; one hour of each day exceeds it
MAX_FALSE_DISCOVERY_RATE = 0.05  # of closed slots that rows missing at random would explain


def find_open_slots(seconds: np.ndarray, step_size: float) -> tuple[float, ...]:
    """Return the slots in which the times `seconds` occur, or () if none is regularly closed."""
    seconds = pd.unique(seconds) - FIRST_MONDAY
    if step_size < 60 or SECONDS_PER_DAY % step_size or len(seconds) > np.ptp(seconds) / step_size:
        return ()
    phase = float(pd.Series(seconds % step_size).mode()[0])
    steps = (seconds - phase) / step_size
    if (np.abs(steps - steps.round()) > MAX_STEP_JITTER).mean() > MAX_OFF_GRID_FRACTION:
        return ()
    steps = pd.unique(steps.round().astype(int))
    slot_count = 7 * int(SECONDS_PER_DAY // step_size)
    slots = np.arange(slot_count)
    # Both have shape (weekdays, steps of a day).
    row_counts = np.bincount(steps % slot_count, minlength=slot_count).reshape(7, -1)
    occurrences = (steps.max() - slots) // slot_count - (steps.min() - 1 - slots) // slot_count
    occurrences = occurrences.reshape(7, -1)

    is_open_day = ~(row_counts <= MAX_CLOSED_OCCUPANCY * occurrences).all(axis=1)
    is_closed_daily = _find_regularly_empty(
        row_counts[is_open_day].sum(axis=0), occurrences[is_open_day].sum(axis=0)
    )
    is_closed = np.tile(is_closed_daily, (7, 1))
    is_closed[~is_closed] = _find_regularly_empty(row_counts[~is_closed], occurrences[~is_closed])
    if not row_counts[WEEKEND].any() and occurrences[WEEKEND].all():  # one weekend is enough
        is_closed[WEEKEND] = True
    if not is_closed.any() or is_closed.all():
        return ()
    return tuple((slots[~is_closed.ravel()] * step_size + phase).tolist())


def _find_regularly_empty(row_counts: np.ndarray, occurrences: np.ndarray) -> np.ndarray:
    """Mark the slots that lack rows more often than random missingness explains."""
    is_testable = occurrences >= 2
    is_empty = (row_counts <= MAX_CLOSED_OCCUPANCY * occurrences) & is_testable
    missing_rate = 1 - row_counts[~is_empty].sum() / max(occurrences[~is_empty].sum(), 1)
    expected_empty_count = (missing_rate ** occurrences[is_testable]).sum()
    has_enough_data = occurrences[is_empty].sum() >= MIN_CLOSED_OCCURRENCES
    is_significant = expected_empty_count <= MAX_FALSE_DISCOVERY_RATE * is_empty.sum()
    return is_empty & has_enough_data & is_significant


def find_closed_steps(panel: Panel) -> np.ndarray:
    """Mark the positions at which one series is regularly closed while others are open."""
    frequency = panel.frequency
    is_closed = np.zeros(len(panel.series_index), bool)
    if frequency.unit not in ("second", "business day") or len(panel.names) == 1:
        return is_closed
    step_size = SECONDS_PER_DAY if frequency.unit == "business day" else frequency.step_size
    gap_counts = np.bincount(panel.series_index, np.isnan(panel.actual) & panel.is_history)
    min_gaps = np.maximum(MIN_CLOSED_OCCURRENCES, MIN_CLOSED_FRACTION * (panel.ends - panel.starts))
    for series in np.flatnonzero(gap_counts >= min_gaps):
        indices = np.arange(panel.starts[series], panel.stops[series])
        times = frequency.to_times(panel.time_ordinals[indices])
        seconds = times.astype(TIMESTAMP_DTYPE).astype(float) / 1e6
        is_observed = ~np.isnan(panel.actual[indices]) & panel.is_history[indices]
        if open_slots := find_open_slots(seconds[is_observed], step_size):
            is_closed[indices] = np.isnan(count_open_steps(seconds, open_slots, step_size))
    return is_closed


def count_open_steps(
    seconds: np.ndarray, open_slots: tuple[float, ...], step_size: float
) -> np.ndarray:
    """Return the number of open steps before each time, or NaN if the time is closed."""
    shifted = seconds - FIRST_MONDAY - open_slots[0] + step_size / 2
    weeks, seconds_in_week = np.divmod(shifted, SECONDS_PER_WEEK)
    slot_starts = np.array(open_slots) - open_slots[0]
    slot_indices = np.searchsorted(slot_starts, seconds_in_week, "right") - 1
    fraction = (seconds_in_week - slot_starts[slot_indices]) / step_size
    return np.where(fraction < 1, weeks * len(open_slots) + slot_indices + fraction - 0.5, np.nan)


def convert_open_steps_to_seconds(
    step_counts: np.ndarray, open_slots: tuple[float, ...]
) -> np.ndarray:
    """Invert `count_open_steps`."""
    weeks, slot_indices = np.divmod(step_counts.round().astype(int), len(open_slots))
    return FIRST_MONDAY + weeks * SECONDS_PER_WEEK + np.array(open_slots)[slot_indices]


def get_business_seasons(open_slots: tuple[float, ...]) -> tuple[int, ...]:
    """Return the open steps of a day, if all open days are equally long, and of a week."""
    _, day_lengths = np.unique(np.array(open_slots) // SECONDS_PER_DAY, return_counts=True)
    seasons = {len(open_slots)}
    if len(set(day_lengths)) == 1:
        seasons.add(int(day_lengths[0]))
    return tuple(sorted(seasons))
