"""Finding and reading the columns that give each row's time, in any table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.components import (
    assemble_timestamps,
    find_component_columns,
    find_time_of_day_columns,
    read_time_of_day,
    read_years,
)
from grnn_cli.data.time_columns.numeric_timestamps import (
    is_numeric_timestamp,
    read_numeric_timestamps,
)
from grnn_cli.errors import InputError
from grnn_cli.io.table import Table


def find_time_columns(table: Table, candidates: Sequence[str]) -> tuple[str, ...]:
    """Return the `candidates` that clearly give the time. A duration or a month alone does not."""
    date_columns = [name for name in candidates if table.infer_type(name) == "date"]
    components = find_component_columns(table, candidates)
    date_column = next((name for name in date_columns if _has_variation(table, name)), None)
    if date_column is None and date_columns and not components:
        date_column = date_columns[0]
    if date_column is None and "day" not in components:
        date_column = next((name for name in candidates if is_numeric_timestamp(table, name)), None)
    # The fiscal years 2010-11 and 2011-12 also parse as months.
    if date_column is None or date_column == components.get("year"):
        return tuple(components.values())
    other_columns = [name for name in candidates if name != date_column]
    time_of_day = find_time_of_day_columns(table, other_columns)
    if time_of_day and _needs_time_of_day(table, date_column):
        return (date_column, *time_of_day.values())
    return (date_column,)


def read_times(table: Table, columns: Sequence[str], keep_numeric: bool = False) -> np.ndarray:
    """Return each row's time as datetime64, or as a float for years and step numbers.

    Missing times are NaT or NaN. With `keep_numeric`, numbers are never converted to dates.
    """
    first_column, *finer_columns = columns
    if keep_numeric and not finer_columns and table.is_numeric(first_column):
        return table.get_numbers(first_column)
    if (years := read_years(table, first_column)) is not None:
        return assemble_timestamps(table, years, columns) if finer_columns else years
    if table.is_numeric(first_column):
        timestamps = read_numeric_timestamps(table, first_column)
    else:
        timestamps = table.get_dates(first_column)
    if timestamps is None and finer_columns:
        raise InputError(
            f"{table.source}: column {first_column!r} contains neither dates nor years. --time "
            "takes one column, DATE,HOUR, or a year and its components, as in YEAR,MONTH."
        )
    if timestamps is None:
        return table.get_numbers(first_column)
    return timestamps + read_time_of_day(table, finer_columns) if finer_columns else timestamps


def has_dates(table: Table, columns: Sequence[str]) -> bool:
    """Return whether `read_times` gives datetime64 values for `columns`."""
    if len(columns) > 1:
        return True
    if table.is_numeric(columns[0]):
        return read_numeric_timestamps(table, columns[0]) is not None
    return read_years(table, columns[0]) is None


def _has_variation(table: Table, name: str) -> bool:
    cells = table.get_text(name)
    return bool((cells != cells[0]).any())


def _needs_time_of_day(table: Table, name: str) -> bool:
    """Return whether the dates in column `name` repeat and have no varying time of day."""
    cells = pd.Series(table.get_text(name))
    cells = cells[cells != ""]
    distinct_cells = cells.drop_duplicates()
    times_of_day = distinct_cells.str.extract(r"(\d+:\d+)", expand=False)
    return len(distinct_cells) < len(cells) and times_of_day.nunique() < 2
