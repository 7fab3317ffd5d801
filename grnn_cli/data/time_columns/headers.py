"""Column names that are periods, such as 2019 or 2021-03, or subperiods, such as Mar or h7."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.cells import is_fiscal_year, parse_date_component
from grnn_cli.data.time_columns.components import EPOCH_YEAR
from grnn_cli.data.time_columns.detection import read_times
from grnn_cli.io import dates
from grnn_cli.io.dates import SECONDS_PER_DAY
from grnn_cli.io.numeric_header import COMPACT_MONTH_DAY_PATTERN
from grnn_cli.io.table import Table
from grnn_cli.io.year_ranges import HEADER_YEAR_PATTERN, YEAR_COLUMN_RANGE

# This many columns without meaningful names are more likely time steps than variables.
MIN_UNNAMED_STEP_COLUMNS = 8

_YEAR_NAME = re.compile(
    rf"(?:[^\W\d]+[ _.]?)*({HEADER_YEAR_PATTERN})(?:\.0|年| \[yr\d{{4}}\]|[ _(*]\D*)?",
    re.IGNORECASE,
)
_COMPACT_DATE_NAME = re.compile(HEADER_YEAR_PATTERN + COMPACT_MONTH_DAY_PATTERN)
_NUMBERED_NAME = re.compile(r"([a-z]*)[ _]?(\d{1,4})(?:h|时|点)?")
_TIME_OF_DAY_NAME = re.compile(
    r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|\d\d? ?[ap]m|t\d{4}", re.IGNORECASE
)
# The unit and step size of this many numbered columns, which subdivide a year, month or day.
_STEPS_BY_COLUMN_COUNT = {
    4: ("M", 3),
    12: ("M", 1),
    31: ("D", 1),
    **{count: ("s", SECONDS_PER_DAY // count) for count in (24, 48, 96)},
}
# The prefixes of numbered columns, and the units that each allows.
_UNITS_BY_PREFIX: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("", "period"), ("M", "D", "s")),
    **dict.fromkeys(("h", "hr", "he", "hour"), ("s",)),
    **dict.fromkeys(("d", "day"), ("D",)),
    **dict.fromkeys(("w", "wk", "week", "year"), ()),
    "month": ("M",),
}
_WEEKDAY_PATTERNS = (
    "mon(day)?|周一|星期一",
    "tue(s|sday)?|周二|星期二",
    "wed(nesday)?|周三|星期三",
    "thu(rs?|rsday)?|周四|星期四",
    "fri(day)?|周五|星期五",
    "sat(urday)?|周六|星期六",
    "sun(day)?|周日|星期[日天]",
)


class PeriodColumns(NamedTuple):
    names: list[str]
    times: np.ndarray  # timestamps, or years as floats


class SubperiodColumns(NamedTuple):
    """Columns at `offsets` from the start of a period.

    `unit` is "M", "D" or "s" as in NumPy, "weekday" for days from Monday, or None for steps.
    """

    names: list[str]
    unit: str | None
    offsets: np.ndarray

    @property
    def is_complete(self) -> bool:
        return len(self.names) in (4, 12) if self.unit == "M" else self.unit is not None

    def can_subdivide(self, periods: np.ndarray) -> bool:
        """Return whether the unit suits `periods`: months of years, or hours of days."""
        periods = periods[~pd.isna(periods)]
        if self.unit == "M":
            return periods.dtype.kind == "f" and bool((periods >= YEAR_COLUMN_RANGE.first).all())
        if not self.unit or periods.dtype.kind != "M":
            return False
        period_dtype = "M8[M]" if self.unit == "D" else "M8[D]"
        return bool((periods.astype(period_dtype) == periods).all())

    def compute_times(self, periods: np.ndarray) -> np.ndarray:
        """Return timestamps of shape (periods, columns), with NaT for a day beyond its month."""
        starts = periods[:, None]
        if self.unit == "M":
            months = (starts - EPOCH_YEAR) * 12 + self.offsets
            times = np.nan_to_num(months).astype(int).astype("M8[M]").astype(dates.TIMESTAMP_DTYPE)
            return np.where(np.isnan(months), np.datetime64("NaT", "us"), times)
        if self.unit == "weekday":  # a week may be dated by any of its days
            weekdays = pd.DatetimeIndex(periods).day_of_week.to_numpy()[:, None]
            days_since_start = (weekdays - self.offsets[0]) % 7
            day_offsets = self.offsets - self.offsets[0] - days_since_start
            return starts + dates.to_timedelta(SECONDS_PER_DAY * day_offsets)
        times = starts + self.offsets.astype(int).astype(f"m8[{self.unit}]")
        if self.unit == "D":
            times[times.astype("M8[M]") != starts] = np.datetime64("NaT", "us")
        return times


def parse_period_headers(table: Table, names: Sequence[str]) -> PeriodColumns:
    """Parse the `names` that are dates, or those that contain years if there are more of them."""
    options = table.reader_options
    matches_format = np.zeros(len(names), bool)
    if options.date_format:
        parsed = dates.parse_with_format(np.array(names, object), options.date_format)
        matches_format = ~np.isnat(parsed)
    date_cells = {}
    for name, is_match in zip(names, matches_format, strict=True):
        cell = re.sub(r"^X(?=\d)", "", name)  # R prefixes X to a name that starts with a digit
        if (
            is_match
            or dates.is_date(cell)
            or _COMPACT_DATE_NAME.fullmatch(cell)
            or is_fiscal_year(cell)
        ):
            date_cells[name] = cell
    year_cells = {name: match[1] for name in names if (match := _YEAR_NAME.fullmatch(name))}
    cells = max(date_cells, year_cells, key=len)
    if not cells:
        return PeriodColumns([], np.empty(0))
    frame = pd.DataFrame({"names": list(cells.values())})
    header = Table.from_frame(frame, f"The header of {table.source}", options=options)
    return PeriodColumns(list(cells), read_times(header, ["names"]))


def parse_subperiod_headers(names: Sequence[str]) -> SubperiodColumns:
    """Parse the largest set of `names` that are months, quarters, weekdays, times or counters."""
    parsers = _parse_months, _parse_weekdays, _parse_times_of_day, _parse_numbered, _parse_r_names
    return max((parse(names) for parse in parsers), key=lambda columns: len(columns.names))


def _parse_months(names: Sequence[str]) -> SubperiodColumns:
    months = {}
    quarters = {}
    for name in names:
        component, number = parse_date_component(name)
        if component == "month":
            months[name] = number - 1
        elif component == "quarter":
            quarters[name] = 3 * (number - 1)
    # Other languages share a few month names with English, and those locate the rest.
    january_indices = {names.index(name) - int(offset) for name, offset in months.items()}
    if len(months) > 2 and len(january_indices) == 1:
        start = january_indices.pop()
        if 0 <= start <= len(names) - 12:
            months = {name: offset for offset, name in enumerate(names[start : start + 12])}
    offsets_by_name = months or quarters
    offsets = np.array(list(offsets_by_name.values()), float)
    if (offsets > 11).any():
        return SubperiodColumns([], "M", np.empty(0))
    is_wraparound = np.diff(offsets, prepend=-1) < 0
    if is_wraparound.sum() == 1:  # a fiscal year, which continues into the next calendar year
        offsets += 12 * is_wraparound.cumsum()
    return SubperiodColumns(list(offsets_by_name), "M", offsets)


def _parse_weekdays(names: Sequence[str]) -> SubperiodColumns:
    weekdays = {
        name: weekday
        for name in names
        for weekday, pattern in enumerate(_WEEKDAY_PATTERNS)
        if re.fullmatch(pattern, name.lower().removesuffix("."))
    }
    days = np.array(list(weekdays.values()), float)
    return SubperiodColumns(list(weekdays), "weekday", days[:1] + (days - days[:1]) % 7)


def _parse_times_of_day(names: Sequence[str]) -> SubperiodColumns:
    names = [name for name in names if _TIME_OF_DAY_NAME.fullmatch(name)]
    seconds = np.array([dates.parse_time_of_day(name.lstrip("Tt")) for name in names], float)
    ends_at_midnight = len(names) > 1 and (
        seconds[-1] == SECONDS_PER_DAY or seconds[-1] == 0 < seconds[0] < seconds[1]
    )
    if ends_at_midnight:  # each interval is named by its end, and starts one step earlier
        seconds[-1] = SECONDS_PER_DAY
        seconds -= seconds[0]
    return SubperiodColumns(names, "s", seconds)


def _parse_numbered(names: Sequence[str]) -> SubperiodColumns:
    """Parse names with one prefix and consecutive numbers from 0 or 1, such as h1 to h24."""
    matches = {
        name: match
        for name in names
        if (match := _NUMBERED_NAME.fullmatch(name.lower())) and match[1] in _UNITS_BY_PREFIX
    }
    prefixes = {match[1] for match in matches.values()}
    numbers = np.array([match[2] for match in matches.values()], float)
    if len(prefixes) != 1 or numbers.min() > 1 or (np.diff(np.sort(numbers)) != 1).any():
        return SubperiodColumns([], None, np.empty(0))
    prefix = prefixes.pop()
    offsets = numbers - numbers.min()
    unit, step_size = _STEPS_BY_COLUMN_COUNT.get(len(matches), (None, 1))
    if unit not in _UNITS_BY_PREFIX[prefix] or (prefix == "month" and step_size > 1):
        return SubperiodColumns(list(matches), None, offsets)
    return SubperiodColumns(list(matches), unit, offsets * step_size)


def _parse_r_names(names: Sequence[str]) -> SubperiodColumns:
    """Parse V2, V3 and so on: R's default names for a series in each row, labeled in V1."""
    names = [name for name in names if name != "V1"]
    expected = [f"V{index + 2}" for index in range(len(names))]
    if len(names) < MIN_UNNAMED_STEP_COLUMNS or names != expected:
        names = []
    return SubperiodColumns(names, None, np.arange(len(names), dtype=float))
