"""The sampling frequency of a series: its step, its seasonal periods and its future dates."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.series import business_hours
from grnn_cli.data.time_columns.components import are_years
from grnn_cli.errors import require_consistent
from grnn_cli.formatting import format_count
from grnn_cli.io.dates import SECONDS_PER_DAY, TIMESTAMP_DTYPE
from grnn_cli.limits import MAX_LAG
from grnn_cli.serializable import serializable

EPOCH = np.datetime64("1970-01-01")
END_OF_MONTH = 31
PERIOD_SECONDS = {
    "week": business_hours.SECONDS_PER_WEEK,
    "day": SECONDS_PER_DAY,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
PERIOD_MONTHS = {"year": 12, "quarter": 3, "month": 1}
# The lengths of the calendar's cycles in each unit.
CALENDAR_CYCLES = {
    "second": (SECONDS_PER_DAY, PERIOD_SECONDS["week"]),
    "business day": (5,),
    "month": (12,),
    "year": (),
    "step": (),
}
# Frequencies whose seasons include an approximate year.
SEASONS_BY_FREQUENCY_NAME = {"day": (7, 365), "week": (52,), "2 weeks": (26,), "4 weeks": (13,)}


@serializable("Clock", keys={"step_size": "size", "day_of_month": "day", "open_slots": "opening"})
class Frequency:
    """Maps times to ordinals: floats, in `unit`, on which the steps are evenly spaced.

    Attributes:
        unit: A key of CALENDAR_CYCLES. With "year" and "step", the times are numbers.
        step_size: The length of a step, in `unit`.
        day_of_month: For the unit "month"; END_OF_MONTH means the last day.
        open_slots: If not empty, the only steps of a week, in seconds from Monday 00:00.
    """

    unit: str = "step"
    step_size: float = 1.0
    day_of_month: int = 1
    open_slots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_consistent(self.unit in CALENDAR_CYCLES and self.step_size > 0)
        require_consistent(not self.open_slots or self.unit == "second")

    @classmethod
    def from_period(cls, period: str) -> Self:
        """`period` is a value of --every."""
        if period in PERIOD_MONTHS:
            return cls("month", PERIOD_MONTHS[period])
        return cls("second", PERIOD_SECONDS[period])

    @classmethod
    def infer(cls, times: np.ndarray, is_same_series: np.ndarray) -> Self:
        """`times` are sorted within each series. `is_same_series` marks each adjacent pair."""

        def compute_steps(unit: str) -> np.ndarray:
            frequency = cls(unit)
            steps = np.diff(frequency.to_ordinals(times))[is_same_series].round(6)
            if steps.any():
                return steps[steps > 0]
            return np.full(1, SECONDS_PER_DAY if frequency.has_dates else 1)

        if times.dtype.kind != "M":
            unit = "year" if are_years(times) else "step"
            return cls(unit, _find_typical_step(compute_steps("step")))
        dates = pd.DatetimeIndex(times)
        step_seconds = compute_steps("second")
        # A constant step, such as 28 days, is monthly only if the day of the month is constant.
        is_monthly = np.median(step_seconds) >= 28 * SECONDS_PER_DAY and (
            dates.is_month_end.all() or np.ptp(step_seconds) or not np.ptp(dates.day.to_numpy())
        )
        if is_monthly:
            step_months = _find_typical_step(compute_steps("month"))
            return cls("month", step_months, day_of_month=_infer_day_of_month(dates))
        step_size = _find_typical_step(step_seconds)
        week = PERIOD_SECONDS["week"]
        has_only_weekdays = dates.day_of_week.max() < 5 and step_seconds.sum() >= week
        if step_size == SECONDS_PER_DAY and has_only_weekdays:
            return cls("business day")
        if SECONDS_PER_DAY < step_size < week:  # such as Monday, Wednesday and Friday
            daily = cls("second", SECONDS_PER_DAY).fit_business_hours(times)
            if daily.open_slots:
                return daily
        return cls("second", step_size).fit_business_hours(times)

    def fit_business_hours(self, times: np.ndarray) -> Self:
        """Return a copy that skips the slots of the week that `times` regularly omits."""
        if self.unit != "second":
            return self
        open_slots = business_hours.find_open_slots(_to_seconds(times), self.step_size)
        return replace(self, open_slots=open_slots)

    @property
    def has_dates(self) -> bool:
        return self.unit not in ("step", "year")

    @property
    def name(self) -> str:
        """The step in its largest exact period, such as "month" or "15 minutes"."""
        lengths = {"second": PERIOD_SECONDS, "month": PERIOD_MONTHS}.get(self.unit, {})
        period = next((name for name in lengths if self.step_size % lengths[name] == 0), self.unit)
        count = self.step_size / lengths.get(period, 1)
        if count == 1 or period == "step":
            return period
        return f"{count:g} {period}s" if count % 1 else format_count(int(count), period)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's seasonal periods in steps, shortest first."""
        cycles = [length / self.step_size for length in CALENDAR_CYCLES[self.unit]]
        periods = SEASONS_BY_FREQUENCY_NAME.get(self.name) or cycles
        if self.open_slots:
            periods = business_hours.get_business_seasons(self.open_slots)
        return tuple(int(period) for period in periods if 1 < period <= MAX_LAG and not period % 1)

    def to_ordinals(self, times: np.ndarray) -> np.ndarray:
        """The ordinal of a closed time is NaN."""
        if self.open_slots:
            seconds = _to_seconds(times)
            steps = business_hours.count_open_steps(seconds, self.open_slots, self.step_size)
            return steps * self.step_size
        if self.unit == "month":
            return times.astype("datetime64[M]").astype(float)
        if self.unit == "business day":
            return np.busday_count(EPOCH, times.astype("datetime64[D]")).astype(float)
        return _to_seconds(times) if self.has_dates else times

    def to_times(self, ordinals: np.ndarray) -> np.ndarray:
        if self.open_slots:
            steps = ordinals / self.step_size
            ordinals = business_hours.convert_open_steps_to_seconds(steps, self.open_slots)
        integers = ordinals.round().astype(int)
        if self.unit == "month":
            one_day = np.timedelta64(1, "D")
            first_days = integers.astype("M8[M]").astype("M8[D]")
            last_days = (integers + 1).astype("M8[M]").astype("M8[D]") - one_day
            days = np.minimum(first_days + (self.day_of_month - 1) * one_day, last_days)
            return days.astype(TIMESTAMP_DTYPE)
        if self.unit == "business day":
            return np.busday_offset(EPOCH, integers).astype(TIMESTAMP_DTYPE)
        if self.has_dates:
            return (ordinals * 1e6).round().astype(int).astype(TIMESTAMP_DTYPE)
        is_integer = (integers == ordinals).all() and not self.step_size % 1
        return integers if is_integer else ordinals.round(6)

    def format_times(self, ordinals: np.ndarray) -> np.ndarray:
        """Return numbers, or ISO 8601 text at the precision of the step, for outputs."""
        times = self.to_times(ordinals)
        if not self.has_dates:
            return times
        has_time_of_day = self.unit == "second" and bool(
            self.step_size % SECONDS_PER_DAY or (_to_seconds(times) % SECONDS_PER_DAY).any()
        )
        length = None if has_time_of_day else len("YYYY-MM-DD")
        texts = np.datetime_as_string(times, "us" if self.step_size % 1 else "s")
        return np.array([text.replace("T", " ")[:length] for text in texts], object)


def _to_seconds(times: np.ndarray) -> np.ndarray:
    return (times - EPOCH) / np.timedelta64(1, "s")


def _find_typical_step(steps: np.ndarray) -> float:
    """Return the mode, or the median if the mode is under a third of `steps`."""
    sizes, counts = np.unique(steps, return_counts=True)
    return float(sizes[counts.argmax()] if 3 * counts.max() >= len(steps) else np.median(steps))


def _infer_day_of_month(dates: pd.DatetimeIndex) -> int:
    if dates.is_month_end.all():
        return END_OF_MONTH
    days = dates.day.to_numpy()
    if np.ptp(days) and days.min() >= 25:  # a late day clipped to the month, or last working days
        is_clipped = (days == np.minimum(days.max(), dates.days_in_month)).all()
        return int(days.max()) if is_clipped else END_OF_MONTH
    return int(np.bincount(days).argmax())
