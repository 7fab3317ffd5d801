"""Times that are split over columns: a year, its month, quarter, week or day, and the hour."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.cells import (
    is_fiscal_year,
    parse_date_component,
    parse_fiscal_years,
)
from grnn_cli.data.time_columns.names import get_component_from_name
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.io import dates
from grnn_cli.io.column import is_error_count_tolerable
from grnn_cli.io.numbers import is_missing
from grnn_cli.io.table import Table
from grnn_cli.io.year_ranges import TEXT_YEAR_PATTERN, YEAR_COLUMN_RANGE

EPOCH_YEAR = 1970
MAX_DAY_OF_MONTH = 31
MAX_COMPONENT_VALUES = {"quarter": 4, "month": 12, "week": 53, "day": 366}
TIME_COMPONENT_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
# The value that a column must reach to subdivide the year alone, in order of preference. Days up
# to 31 and weeks up to 5 may count within a month, or be durations.
_MIN_PEAK_VALUES = {"day": 32, "week": 6, "month": 1, "quarter": 1}
_COMPONENTS_BY_PEAK = {4: "quarter", 12: "month", 52: "week", 53: "week", 365: "day", 366: "day"}


def find_component_columns(table: Table, candidates: Sequence[str]) -> dict[str, str]:
    """Map "year" and its components to their columns, coarsest first. Empty without a year."""
    year_column = next((name for name in candidates if _is_year_column(table, name)), None)
    if year_column is None:
        return {}
    available: dict[str, str] = {}
    peaks: dict[str, float] = {}
    for name in candidates:
        if get_component_from_name(name) not in (*MAX_COMPONENT_VALUES, "period"):
            continue
        component, values = _read_component(table, name)
        if (
            component
            and component not in available
            and _is_in_range(table, name, component, values)
        ):
            available[component] = name
            peaks[component] = np.nanmax(values)
    if "month" in available and peaks.get("day", np.inf) <= MAX_DAY_OF_MONTH:
        components = ["month", "day"]
    else:
        components = [key for key, peak in _MIN_PEAK_VALUES.items() if peaks.get(key, 0) >= peak][
            :1
        ]
    columns = {"year": year_column} | {component: available[component] for component in components}
    if "day" in columns:
        columns |= find_time_of_day_columns(table, candidates)
    has_variation = any(table.infer_type(name) != "constant" for name in columns.values())
    return columns if has_variation else {}


def find_time_of_day_columns(table: Table, candidates: Sequence[str]) -> dict[str, str]:
    """Map "hour", "minute" and "second" to their columns, up to the first that is absent."""
    columns: dict[str, str] = {}
    for component in TIME_COMPONENT_SECONDS:
        named = (name for name in candidates if get_component_from_name(name) == component)
        column = next((name for name in named if _is_time_component(table, name, component)), None)
        if not column:
            break
        columns[component] = column
    return columns


def are_years(values: np.ndarray) -> bool:
    """Return whether `values` are one or more integers in YEAR_COLUMN_RANGE."""
    return bool(len(values)) and YEAR_COLUMN_RANGE.contains_all(values) and not (values % 1).any()


def read_years(table: Table, name: str) -> np.ndarray | None:
    """Return a column as years, or None if it has other values. 2019/20 is read as 2019."""
    if get_component_from_name(name) == "year":
        years = _parse_provisional_years(table.get_text(name))
        if years is not None:
            return years
    if table.is_numeric(name):
        years = table.get_numbers(name)
        return years if are_years(years[~np.isnan(years)]) else None
    text = table.get_text(name)
    if not all(is_fiscal_year(cell) or is_missing(cell) for cell in text[:20]):
        return None
    codes, cells = pd.factorize(text)
    years = parse_fiscal_years(cells)
    return None if years is None else years[codes]


def _parse_provisional_years(text: np.ndarray) -> np.ndarray | None:
    """Parse a column of years in which at least one has a mark, as in 2023*."""
    codes, cells = pd.factorize(text)
    years = [dates.strip_provisional_mark(cell) or "nan" for cell in cells]
    is_valid = all(re.fullmatch(rf"{TEXT_YEAR_PATTERN}|nan", year) for year in years)
    has_mark = any(cell != dates.strip_provisional_mark(cell) for cell in cells)
    return np.array(years, float)[codes] if is_valid and has_mark else None


def is_named_by_end_year(table: Table, name: str, start_month: int) -> bool:
    """Return whether column `name` labels July 2020 to June 2021 as FY2021.

    A fiscal year that starts before July lies mostly in its first year, and is named by that.
    """
    first_cell = next(filter(None, table.get_text(name)), "")
    is_fiscal = re.search(r"fy|fiscal|financial", f"{name} {first_cell}", re.IGNORECASE)
    return bool(is_fiscal) and start_month >= 7 and not re.search(r"\d ?[-/–] ?\d", first_cell)


def assemble_timestamps(table: Table, years: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Combine `years`, the values of `columns[0]`, with the finer components in the others."""
    year_column, component_column, *finer_columns = columns
    if np.isnan(years).mean() > 0.5:  # each year is written only in its first row
        years = pd.Series(years).ffill().to_numpy()
    component, values = _read_component(table, component_column)
    if component is None:
        raise InputError(
            f"{table.source}: column {component_column!r} may count months, quarters, weeks or "
            "days. Rename it to month, quarter, week or day."
        )
    _mask_invalid(table, component_column, values, (1, MAX_COMPONENT_VALUES[component]), component)
    if component == "month":
        years = _convert_fiscal_years(table, year_column, years, values)
    is_valid = ~np.isnan(years + values)
    days = compute_start_dates(
        np.where(is_valid, years, EPOCH_YEAR), component, np.where(is_valid, values, 1)
    )
    if (
        component == "month"
        and finer_columns
        and get_component_from_name(finer_columns[0]) not in TIME_COMPONENT_SECONDS
    ):
        day_column, *finer_columns = finer_columns
        _, day_numbers = _read_component(table, day_column)
        _mask_invalid(table, day_column, day_numbers, (1, MAX_DAY_OF_MONTH), "day")
        months = days.astype("M8[M]")
        days = days + (np.nan_to_num(day_numbers, nan=1).astype(int) - 1).astype("m8[D]")
        is_valid &= ~np.isnan(day_numbers) & (days.astype("M8[M]") == months)
    timestamps = np.where(is_valid, days, np.datetime64("NaT", "D")).astype(dates.TIMESTAMP_DTYPE)
    return timestamps + read_time_of_day(table, finer_columns) if finer_columns else timestamps


def _convert_fiscal_years(
    table: Table, year_column: str, years: np.ndarray, months: np.ndarray
) -> np.ndarray:
    """Return calendar years, which equal `years` unless those change in a month after January."""
    start_month = _infer_start_month(years, months)
    if start_month <= 1:
        return years
    is_end_year = is_named_by_end_year(table, year_column, start_month)
    warn(
        f"{table.source}: the years are read as fiscal years that start in month {start_month} "
        f"of the {'previous' if is_end_year else 'same'} calendar year."
    )
    return years + (months < start_month) - is_end_year


def _infer_start_month(years: np.ndarray, months: np.ndarray) -> int:
    """Return the month at which the year number consistently changes, or else 1."""
    changes = np.flatnonzero(np.abs(np.diff(years)) == 1)
    is_ascending = years[changes + 1] > years[changes]
    last_months = months[changes + ~is_ascending]
    first_months = months[changes + is_ascending]
    start_months = first_months[first_months == last_months % 12 + 1]
    is_consistent = len(set(start_months)) == 1 and 2 * len(start_months) > len(changes)
    return int(start_months[0]) if is_consistent else 1


def compute_start_dates(years: np.ndarray, component: str, numbers: np.ndarray) -> np.ndarray:
    """Return the first day of each 1-based quarter, month, week or day in `numbers`."""
    year_starts = (years.astype(int) - EPOCH_YEAR).astype("M8[Y]")
    offsets = numbers.astype(int) - 1
    if component == "week":  # the first ISO week contains 4 January
        january_4 = year_starts.astype("M8[D]") + np.timedelta64(3, "D")
        return np.busday_offset(january_4, 0, "backward", "Mon") + offsets * np.timedelta64(7, "D")
    if component == "day":
        return year_starts.astype("M8[D]") + offsets.astype("m8[D]")
    step = np.timedelta64(3 if component == "quarter" else 1, "M")
    return (year_starts + offsets * step).astype("M8[D]")


def read_time_of_day(table: Table, columns: Sequence[str]) -> np.ndarray:
    """Return timedeltas from a column of hours or times, then optional minutes and seconds."""
    max_count = len(TIME_COMPONENT_SECONDS)
    if len(columns) > max_count:
        raise InputError(f"--time has an extra column after the seconds: {columns[max_count]!r}.")
    codes, cells = pd.factorize(table.get_text(columns[0]))
    seconds = np.array([dates.parse_time_of_day(cell) for cell in cells])[codes]
    _mask_invalid(table, columns[0], seconds, (0, np.inf), "time of day")
    for name, unit_seconds in zip(columns[1:], (60, 1), strict=False):
        seconds = seconds + unit_seconds * table.get_numbers(name)
    return dates.to_timedelta(seconds)


def _is_year_column(table: Table, name: str) -> bool:
    if table.is_numeric(name) and get_component_from_name(name) != "year":
        return False
    return read_years(table, name) is not None


def _read_component(table: Table, name: str) -> tuple[str | None, np.ndarray]:
    """Return a column's component, inferred from its cells, name or maximum, and its values."""
    codes, cells = pd.factorize(table.get_text(name))
    parsed = [parse_date_component(cell) for cell in cells]
    values = np.array([number for _, number in parsed], float)
    cell_components = {component for component, _ in parsed if component}
    if len(cell_components) == 1:
        return cell_components.pop(), values[codes]
    if (component := get_component_from_name(name)) in MAX_COMPONENT_VALUES:
        return component, values[codes]
    return _COMPONENTS_BY_PEAK.get(np.fmax.reduce(values)), values[codes]


def _is_time_component(table: Table, name: str, component: str) -> bool:
    cells = [cell for cell in pd.unique(table.get_text(name)) if not is_missing(cell)]
    if table.is_numeric(name):
        values = table.get_numbers(name)
        if component != "hour":
            return bool(np.isin(values[~np.isnan(values)], range(60)).all())
        if name.lower() == "time" or (values % 1 > 0).any():  # equally likely a duration
            return False
    if component != "hour" or len(cells) <= 1:
        return False
    invalid_count = sum(np.isnan(dates.parse_time_of_day(cell)) for cell in cells)
    return is_error_count_tolerable(invalid_count, len(cells) - invalid_count)


def _find_invalid_rows(
    table: Table, name: str, values: np.ndarray, bounds: tuple[float, float]
) -> np.ndarray:
    """Return the indices of the rows that are neither missing nor within inclusive `bounds`."""
    low, high = bounds
    rows = np.flatnonzero(~((values >= low) & (values <= high)))
    codes, cells = pd.factorize(table.get_text(name)[rows])
    return rows[~np.array([is_missing(cell) for cell in cells], bool)[codes]]


def _is_in_range(table: Table, name: str, component: str, values: np.ndarray) -> bool:
    invalid_count = len(
        _find_invalid_rows(table, name, values, (1, MAX_COMPONENT_VALUES[component]))
    )
    has_values = not np.isnan(values).all()
    return has_values and is_error_count_tolerable(invalid_count, table.row_count - invalid_count)


def _mask_invalid(
    table: Table, name: str, values: np.ndarray, bounds: tuple[float, float], description: str
) -> None:
    """Set a few `values` outside `bounds` to NaN, in place. Raise if there are more."""
    rows = _find_invalid_rows(table, name, values, bounds)
    if not is_error_count_tolerable(len(rows), table.row_count - len(rows)):
        raise InputError(
            f"{table.format_location(rows[0], name)}: {table.get_text(name)[rows[0]]!r} is not a "
            f"{description}. Correct the value, or give another --time."
        )
    values[rows] = np.nan
