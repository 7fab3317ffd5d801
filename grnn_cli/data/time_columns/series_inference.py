"""Inferring the time from weaker evidence, which suffices in a file of time series."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.components import read_years
from grnn_cli.data.time_columns.detection import find_time_columns, has_dates
from grnn_cli.data.time_columns.names import (
    HOUR_NAME_PATTERN,
    STEP_NAME_PATTERN,
    get_component_from_name,
)
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.io.table import Table

MAX_DUPLICATE_TIME_FRACTION = 0.01  # of the rows; a daylight saving change repeats an hour
CYCLIC_COMPONENTS = ("quarter", "month", "week", "day", "period", "hour")
OLDEST_FIRST_HINT = "Rows without a time must be oldest first. If they are, --drop that column."
_SERIES_ID_NAME = re.compile(r"(.*[\W_])?id", re.IGNORECASE)


def infer_time_columns(table: Table, candidates: list[str], has_target: bool) -> tuple[str, ...]:
    """Try `find_time_columns`, then numbers with a time-like name, a leading counter, or years.

    `has_target` is whether --target was given. If not, the last numeric column is the target.
    """
    numeric_columns = [name for name in candidates if table.is_numeric(name)]
    if len(numeric_columns) == 1 and not has_target:
        candidates = [name for name in candidates if name not in numeric_columns]
        numeric_columns = []
    if time_columns := find_time_columns(table, candidates):
        return time_columns
    for name in numeric_columns:
        if _is_step_column(table, name):
            return (name,)
        if (has_target or name != numeric_columns[-1]) and _has_regular_years(table, name):
            return (name,)
    first_column = table.column_names[0]
    is_label = first_column in candidates and not table.is_numeric(first_column)
    if is_label and has_descending_labels(table, first_column):
        raise InputError(
            f"{table.source} appears to be sorted newest first, but {first_column!r} cannot be "
            f"parsed as a time. {OLDEST_FIRST_HINT}"
        )
    return ()


def disambiguate_duplicate_times(
    table: Table, time_columns: tuple[str, ...], id_column: str | None, candidates: list[str]
) -> tuple[tuple[str, ...], str | None]:
    """If times repeat, add an hour column or a series ID that makes them unique."""
    if not has_duplicate_times(table, time_columns, id_column):
        return time_columns, id_column
    is_dated = has_dates(table, time_columns)
    candidates = [name for name in candidates if name not in time_columns]
    for name in candidates:
        is_hour = is_dated and len(time_columns) == 1 and HOUR_NAME_PATTERN.fullmatch(name)
        if is_hour and not has_duplicate_times(table, (*time_columns, name), id_column):
            return (*time_columns, name), id_column
    for name in candidates:
        is_subperiod = not is_dated and _is_step_name(name)  # such as the months of the years
        is_label = table.infer_type(name) == "category" or _SERIES_ID_NAME.fullmatch(name)
        if id_column or not is_label or is_subperiod:
            continue
        if not has_duplicate_times(table, time_columns, name):
            warn(f"Times repeat, so {name!r} is used as the series ID (--id).")
            return time_columns, name
    return time_columns, id_column


def has_duplicate_times(table: Table, time_columns: tuple[str, ...], id_column: str | None) -> bool:
    """Return whether more than a few rows repeat the time and series ID of another."""
    has_time = table.get_text(time_columns[0]) != ""
    keys = np.zeros(table.row_count, int)
    for name in (*time_columns, id_column) if id_column else time_columns:
        codes, cells = pd.factorize(table.get_text(name))
        keys = pd.factorize(keys * len(cells) + codes)[0]
    duplicate_count = has_time.sum() - len(pd.unique(keys[has_time]))
    return bool(duplicate_count > max(1, MAX_DUPLICATE_TIME_FRACTION * table.row_count))


def is_wrapping_counter(table: Table, name: str) -> bool:
    """Return whether a cyclic counter restarts once, like weeks 40 to 52 and then 1 to 20."""
    if get_component_from_name(name) not in CYCLIC_COMPONENTS or not table.is_numeric(name):
        return False
    values = table.get_numbers(name)
    steps = np.diff(values)
    jumps = steps[np.abs(steps) != 1]
    return len(jumps) == 1 and abs(jumps[0]) == np.ptp(values)


def has_descending_labels(table: Table, name: str) -> bool:
    """Return whether the numbers in labels such as Week 12, 2023H1 or 31-Jan mostly decrease."""
    if table.row_count < 4:
        return False
    keys = [_build_sort_key(cell) for cell in table.get_text(name)[:100]]
    is_decrease = [key > next_key for key, next_key in pairwise(keys) if key != next_key]
    return all(keys) and sum(is_decrease) > 0.85 * len(is_decrease)


def _build_sort_key(label: str) -> list[int]:
    """Return the numbers in `label`, with four-digit years first."""
    numbers = sorted(re.findall(r"\d{1,9}", label), key=lambda digits: len(digits) != 4)
    return [int(digits) for digits in numbers]


def _is_step_name(name: str) -> bool:
    if STEP_NAME_PATTERN.fullmatch(name):
        return True
    return get_component_from_name(name) in ("year", *CYCLIC_COMPONENTS)


def _is_step_column(table: Table, name: str) -> bool:
    has_step_name = _is_step_name(name)
    is_first_column = name == table.column_names[0]
    if not (has_step_name or is_first_column):
        return False
    values = table.get_numbers(name)
    steps = np.diff(values)
    is_integer = not (values % 1 > 0).any()
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    if has_step_name and (is_integer or (is_first_column and is_monotonic)):
        return True
    return set(steps) in ({1}, {-1})


def _has_regular_years(table: Table, name: str) -> bool:
    if (years := read_years(table, name)) is None:
        return False
    steps = np.diff(years)
    steps = steps[steps != 0]
    min_step_count = 1 if name == table.column_names[0] else 3
    return len(steps) >= min_step_count and bool(np.mean(steps == np.median(steps)) > 0.7)
