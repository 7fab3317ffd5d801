"""Detecting a header that looks like data: years, dates, hours or wavelengths."""

import re

import numpy as np

from grnn_cli.io.dates import is_date, strip_provisional_mark
from grnn_cli.io.layout import get_label_stem, is_value
from grnn_cli.io.numbers import is_missing, parse_isolated_number
from grnn_cli.io.year_ranges import HEADER_YEAR_PATTERN

MIN_PERIOD_COLUMNS = 3
SAMPLE_ROW_COUNT = 20
CYCLE_LENGTHS = (4, 12, 24, 31, 48, 96)  # quarters, months, hours, days, and fractions of hours
COMPACT_MONTH_DAY_PATTERN = r"(?:0[1-9]|1[0-2])(?:[0-3]\d)?"  # MM or MMDD
_YEAR_OR_COMPACT_DATE = re.compile(rf"{HEADER_YEAR_PATTERN}(?:{COMPACT_MONTH_DAY_PATTERN})?")


@np.errstate(all="ignore")
def is_numeric_header(first_row: list[str], rows: list[list[str]]) -> bool:
    """Return whether `first_row` is a monotonic axis that differs from the following `rows`."""
    first_row = [strip_provisional_mark(cell.strip()) for cell in first_row]
    rows = [
        [cell.strip() for cell in row]
        for row in rows[:SAMPLE_ROW_COUNT]
        if len(row) == len(first_row)
    ]
    if not rows:
        return False
    if _is_date_row(first_row):
        return not any(map(_is_date_row, rows))

    numbers = _parse_row(first_row)
    numeric_columns = np.flatnonzero(np.isfinite(numbers))
    axis = numbers[numeric_columns]
    steps = np.diff(axis)
    if len(axis) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    matrix = np.array([_parse_row([row[index] for index in numeric_columns]) for row in rows])
    values = matrix[np.isfinite(matrix)]
    if not len(values) or (matrix == axis).all(axis=1).any():
        return False

    word_columns = [
        index for index, cell in enumerate(first_row) if not is_value(cell) and not is_missing(cell)
    ]
    if any(all(is_value(row[index]) for row in rows) for index in word_columns):
        return True  # a word above numbers, such as "protein" after the wavelengths
    has_title = any(all(row[index] != first_row[index] for row in rows) for index in word_columns)
    is_consecutive = bool((steps == 1).all())
    if _are_regular_periods(axis) and (has_title or is_consecutive):
        has_year_values = np.mean([_is_period(value) for value in values]) >= 0.25
        has_parallel_row = (np.diff(matrix) == steps).all(axis=1).any()
        return not has_year_values or (
            has_title and len(axis) >= MIN_PERIOD_COLUMNS and not has_parallel_row
        )
    if len(axis) < MIN_PERIOD_COLUMNS:
        return False

    is_counter = is_consecutive and axis[0] in (0, 1)
    if is_counter and has_title and len(axis) in CYCLE_LENGTHS:
        return True
    distances = np.maximum(values.min() - axis, axis - values.max())
    is_out_of_range = len(rows) >= 5 and distances.min() > 3 * np.ptp(values)
    is_only_integer_row = not (axis % 1).any() and np.mean(values % 1 > 0) > 0.75
    has_unnumbered_title = has_title and any(  # "mix", but not "M1"
        first_row[index] == get_label_stem(first_row[index]) for index in word_columns
    )
    is_zero_based = is_counter and axis[0] == 0
    return bool(
        is_out_of_range or (is_only_integer_row and (has_unnumbered_title or is_zero_based))
    )


def _parse_row(cells: list[str]) -> np.ndarray:
    return np.array([parse_isolated_number(cell) for cell in cells], float)


def _is_date_row(cells: list[str]) -> bool:
    distinct_dates = set(filter(is_date, cells))
    return len(distinct_dates) >= max(MIN_PERIOD_COLUMNS, sum(map(bool, cells)) / 2)


def _is_period(number: float) -> bool:
    return bool(_YEAR_OR_COMPACT_DATE.fullmatch(f"{number:.10g}"))


def _are_regular_periods(axis: np.ndarray) -> bool:
    steps = np.diff(axis)
    return all(map(_is_period, axis)) and bool(np.mean(steps == np.median(steps)) > 0.6)
