"""Dates that are stored as numbers: 20200324, period codes, Unix times and serial days."""

import re

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.components import MAX_COMPONENT_VALUES, compute_start_dates
from grnn_cli.data.time_columns.names import (
    DATE_NAME_PATTERN,
    TIME_NAME_PATTERN,
    get_component_from_name,
)
from grnn_cli.errors import InputError
from grnn_cli.io import dates
from grnn_cli.io.table import Table
from grnn_cli.io.year_ranges import (
    COMPACT_DATE_YEAR_RANGE,
    PERIOD_CODE_YEAR_RANGE,
    YEAR_COLUMN_RANGE,
)

# The serial day number of 1970-01-01.
EXCEL_EPOCH = 25_569
MATLAB_EPOCH = 719_529
# Plausible offsets from 1970-01-01, exclusive.
UNIX_SECONDS_RANGE = (6.3e8, 2.6e9)  # 1990 to 2052
SERIAL_DAYS_RANGE = (-18_000, 30_000)  # 1920 to 2052
RECENT_DAYS_RANGE = (7_305, 30_000)  # 1990 to 2052, for a name that may also mean a duration
UNIX_UNITS_PER_SECOND = (1, 1e3, 1e6, 1e9)
AMBIGUOUS_FORMATS_BY_LENGTH = {6: ("%y%m%d", "%d%m%y", "%m%d%y"), 8: ("%d%m%Y", "%m%d%Y")}
MAX_INVALID_FRACTION = 0.02  # of the distinct compact dates
MIN_DISTINCT_WITHOUT_NAME = 5  # timestamps, if the column name does not indicate a time


def is_numeric_timestamp(table: Table, name: str) -> bool:
    if not table.is_numeric(name):
        return False
    try:
        table.coerce_numbers(name)
    except InputError:  # it is raised again where the numbers are used
        return False
    try:
        timestamps = read_numeric_timestamps(table, name)
    except InputError:  # dates in an ambiguous order, which `read_times` reports
        return True
    if timestamps is None:
        return False
    min_distinct = 2 if TIME_NAME_PATTERN.search(name) else MIN_DISTINCT_WITHOUT_NAME
    return len(pd.unique(timestamps[~np.isnat(timestamps)])) >= min_distinct


def read_numeric_timestamps(table: Table, name: str) -> np.ndarray | None:
    """Return a numeric column as timestamps, or None if no encoding of dates fits it."""
    values = table.coerce_numbers(name)
    if not np.fmin.reduce(values) > YEAR_COLUMN_RANGE.first:
        return None
    codes, numbers = pd.factorize(values)
    timestamps = _parse_period_codes(numbers, name)
    if timestamps is None:
        timestamps = _parse_compact_dates(numbers)
    if timestamps is None and (seconds := _to_unix_seconds(numbers, name)) is not None:
        timestamps = np.datetime64(0, "us") + dates.to_timedelta(seconds)
    if timestamps is None and DATE_NAME_PATTERN.search(name):
        timestamps = _parse_ambiguous_compact_dates(numbers, name, table.source)
    if timestamps is None:
        return None
    return np.append(timestamps, np.full(1, "NaT", dates.TIMESTAMP_DTYPE))[codes]  # -1 is missing


def _parse_period_codes(numbers: np.ndarray, name: str) -> np.ndarray | None:
    """Parse 20203 as a quarter, 202013 as a week or 2020.03 as a month, if `name` agrees."""
    if re.search(r"quarter|qtr|yyyyq", name, re.IGNORECASE):
        component = "quarter"
        years, periods = np.divmod(numbers, 10)
    elif re.search(r"week|wk|yyyyww", name, re.IGNORECASE):
        component = "week"
        years, periods = np.divmod(numbers, 100)
    elif re.search(r"month|period|月", name, re.IGNORECASE) or DATE_NAME_PATTERN.search(name):
        component = "month"
        years, periods = np.divmod((100 * numbers).round(6), 100)
    else:
        return None
    are_valid_periods = np.isin(periods, range(1, MAX_COMPONENT_VALUES[component] + 1)).all()
    if not (are_valid_periods and PERIOD_CODE_YEAR_RANGE.contains_all(years)):
        return None
    return compute_start_dates(years, component, periods).astype(dates.TIMESTAMP_DTYPE)


def _parse_compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Parse numbers that start with the year, such as 202003 or 20200324."""
    length = len(f"{numbers[0]:.0f}")
    if length < 6 or length not in dates.COMPACT_FORMATS_BY_LENGTH or (numbers % 1).any():
        return None
    if not COMPACT_DATE_YEAR_RANGE.contains_all(numbers // 10 ** (length - 4)):
        return None
    cells = numbers.astype(np.int64).astype(str).astype(object)
    timestamps = dates.parse_with_format(cells, dates.COMPACT_FORMATS_BY_LENGTH[length])
    return timestamps if np.isnat(timestamps).mean() <= MAX_INVALID_FRACTION else None


def _parse_ambiguous_compact_dates(
    numbers: np.ndarray, name: str, source: str
) -> np.ndarray | None:
    """Parse 210324 or 24032021 with the only format that fits, or the only one that sorts them."""
    if (numbers % 1).any() or not 1e5 <= numbers.max() < 1e8:
        return None
    length = 8 if numbers.max() >= 1e6 else 6
    cells = np.array([f"{number:0{length}.0f}" for number in numbers], object)
    candidates = {}
    for date_format in AMBIGUOUS_FORMATS_BY_LENGTH[length]:
        timestamps = dates.parse_with_format(cells, date_format)
        if not np.isnat(timestamps).any():
            candidates[date_format] = timestamps
    formats = [key for key in candidates if dates.is_monotonic(candidates[key])] or list(candidates)
    if len(formats) > 1:
        raise InputError(
            f"{source}, column {name!r}: dates such as {cells[0]} are ambiguous. "
            f"Give --date-format, such as {' or '.join(formats)}."
        )
    return candidates[formats[0]] if formats else None


def _is_within(values: np.ndarray, bounds: tuple[float, float]) -> bool:
    return bool(bounds[0] < values.min() and values.max() < bounds[1])


def _to_unix_seconds(numbers: np.ndarray, name: str) -> np.ndarray | None:
    """Convert Unix times in any unit, or the serial days of Excel or MATLAB."""
    has_time_name = TIME_NAME_PATTERN.search(name)
    for units_per_second in UNIX_UNITS_PER_SECOND:
        seconds = numbers / units_per_second
        if _is_within(seconds, UNIX_SECONDS_RANGE):
            steps = np.diff(np.sort(seconds))
            is_regular = (
                len(steps) > 1 and np.mean(steps == np.median(steps)) > 0.8 and steps[0] % 60 == 0
            )
            return seconds if is_regular or has_time_name else None
    has_period_name = get_component_from_name(name) in ("day", "week", "month")
    for epoch in EXCEL_EPOCH, MATLAB_EPOCH:
        # Under the name "time", numbers in Excel's range are equally likely to be seconds.
        if DATE_NAME_PATTERN.search(name):
            bounds = SERIAL_DAYS_RANGE
        elif has_period_name or (epoch == MATLAB_EPOCH and has_time_name):
            bounds = RECENT_DAYS_RANGE
        else:
            continue
        if _is_within(numbers - epoch, bounds):
            return ((numbers - epoch) * dates.SECONDS_PER_DAY).round()
    return None
