"""Detecting a wide file from its column names."""

import pandas as pd

from grnn_cli.data.series.wide import WideLayout, read_subperiod_column
from grnn_cli.data.time_columns.detection import find_time_columns, read_times
from grnn_cli.data.time_columns.headers import (
    PeriodColumns,
    SubperiodColumns,
    parse_period_headers,
    parse_subperiod_headers,
)
from grnn_cli.data.time_columns.names import get_component_from_name
from grnn_cli.data.time_columns.series_inference import (
    OLDEST_FIRST_HINT,
    disambiguate_duplicate_times,
    has_descending_labels,
)
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.numeric_header import MIN_PERIOD_COLUMNS
from grnn_cli.io.table import Table

type TimeAndIdColumns = tuple[tuple[str, ...], tuple[str, ...]]


def detect_wide_layout(
    table: Table,
    candidates: list[str],
    explicit_time: tuple[str, ...],
    explicit_id: str | None,
    dropped: list[str],
) -> WideLayout | None:
    """Return a layout if the names of the `candidates` are periods or subperiods."""
    if not table.has_header:
        return None
    periods = parse_period_headers(table, candidates)
    subperiods = parse_subperiod_headers(candidates)
    has_periods = len(periods.names) >= len(subperiods.names)
    value_columns = periods.names if has_periods else subperiods.names
    if len(value_columns) < MIN_PERIOD_COLUMNS or not all(map(table.is_numeric, value_columns)):
        return None
    other_columns = [name for name in candidates if name not in value_columns]
    first_value_index = table.column_names.index(value_columns[0])
    label_columns = [
        name
        for name in other_columns
        if (table.column_names.index(name) < first_value_index or not table.is_numeric(name))
        and any(table.get_text(name))
    ]
    roles: TimeAndIdColumns | None
    if has_periods:
        roles = _assign_period_labels(table, periods, label_columns, explicit_time, explicit_id)
    elif label_columns != other_columns and not subperiods.is_complete:
        return None  # features such as q1, q2 and q3, followed by a score
    else:
        roles = _assign_subperiod_labels(
            table, subperiods, label_columns, explicit_time, explicit_id
        )
    if roles is None:
        return None
    time_columns, id_columns = roles
    layout = WideLayout(
        column_axis="periods" if has_periods else "parts",
        time_columns=time_columns,
        id_columns=id_columns,
        ignored_columns=tuple(dropped),
    )
    unused = [name for name in other_columns if name not in (*time_columns, *id_columns)]
    _warn_about_layout(layout, value_columns, unused)
    return layout


def _warn_about_layout(layout: WideLayout, value_columns: list[str], unused: list[str]) -> None:
    role = "times"
    if layout.column_axis == "parts" and layout.time_columns:
        role = f"subperiods of each row's {layout.time_columns[0]!r}"
    message = f"The columns {value_columns[0]!r} to {value_columns[-1]!r} are read as {role}"
    if layout.id_columns:
        message += f", and {format_list(layout.id_columns)} as the series ID"
    if unused:
        message += f". Not used: {format_list(unused, 5)}"
    warn(f"{message}. Give --target to read one column as the series instead.")


def _assign_period_labels(
    table: Table,
    periods: PeriodColumns,
    label_columns: list[str],
    explicit_time: tuple[str, ...],
    explicit_id: str | None,
) -> TimeAndIdColumns:
    _reject_duplicate_periods(table, periods)
    time_columns = _find_subperiod_column(table, periods, explicit_time, label_columns)
    if explicit_id:
        return time_columns, (explicit_id,)
    candidates = [name for name in label_columns if name not in time_columns]
    return time_columns, _select_id_columns(table, candidates, time_columns)


def _assign_subperiod_labels(
    table: Table,
    subperiods: SubperiodColumns,
    label_columns: list[str],
    explicit_time: tuple[str, ...],
    explicit_id: str | None,
) -> TimeAndIdColumns | None:
    """The rows are dated periods, undated consecutive periods, or separate series."""
    if time_columns := explicit_time or find_time_columns(table, label_columns):
        if not subperiods.can_subdivide(read_times(table, time_columns)):
            return None
        time_columns, id_column = disambiguate_duplicate_times(
            table, time_columns, explicit_id, label_columns
        )
        return time_columns, (id_column,) if id_column else ()
    if subperiods.is_complete and not explicit_id and all(map(_is_period_name, label_columns)):
        if label_columns and has_descending_labels(table, label_columns[0]):
            raise InputError(
                f"{table.source}: {label_columns[0]!r} is sorted newest first. {OLDEST_FIRST_HINT}"
            )
        return (), ()
    text_columns = [name for name in label_columns if not table.is_numeric(name)]
    if not (candidates := [explicit_id] if explicit_id else text_columns):
        return None
    id_columns = _select_id_columns(table, candidates, ())
    ids = pd.DataFrame({name: table.get_text(name) for name in id_columns})
    return None if ids.duplicated().any() else ((), id_columns)


def _is_period_name(name: str) -> bool:
    return get_component_from_name(name) in ("year", "week", "day", "period")


def _reject_duplicate_periods(table: Table, periods: PeriodColumns) -> None:
    is_duplicate = pd.Index(periods.times).duplicated(keep=False)
    if is_duplicate.any():
        names = [periods.names[index] for index in is_duplicate.nonzero()[0]]
        raise InputError(
            f"{table.source} has several columns for one period: {format_list(names, 4)}. Exclude "
            "the duplicates with --drop, or give --target to read one column as the series."
        )


def _find_subperiod_column(
    table: Table, periods: PeriodColumns, explicit_time: tuple[str, ...], label_columns: list[str]
) -> tuple[str, ...]:
    """Find a column of months if `periods` are years, or of hours if they are days."""
    for name in explicit_time or label_columns:
        if not table.is_numeric(name) or get_component_from_name(name) or explicit_time:
            codes, subperiods = read_subperiod_column(table, name)
            is_mostly_parsed = (codes >= 0).mean() > 0.5 and len(subperiods.names) > 1
            if is_mostly_parsed and subperiods.can_subdivide(periods.times):
                return (name,)
    time_columns = explicit_time or find_time_columns(table, label_columns)
    if not time_columns or table.infer_type(time_columns[0]) == "constant":
        return ()
    if explicit_time or time_columns[0] == label_columns[0]:
        raise InputError(
            f"{table.source} has times both in its rows ({time_columns[0]!r}) and in its header "
            f"({format_list(periods.names, 3)}). Give --wide if each column is a series, or --drop "
            f"{time_columns[0]!r} if each row is."
        )
    return ()


def _select_id_columns(
    table: Table, candidates: list[str], time_columns: tuple[str, ...]
) -> tuple[str, ...]:
    """Select one text column that makes the rows unique, or else the shortest prefix that does."""
    if time_columns and pd.Index(table.get_text(time_columns[0])).is_unique:
        return ()
    varying = [name for name in candidates if table.infer_type(name) != "constant"] or candidates
    varying = sorted(varying, key=table.is_numeric)
    cells = pd.DataFrame({name: table.get_text(name) for name in (*time_columns, *varying)})
    single_columns = [[name] for name in varying if not table.is_numeric(name)]
    prefixes = [varying[: index + 1] for index in range(len(varying))]
    for names in single_columns + prefixes:
        if not cells.duplicated([*time_columns, *names]).any():
            return tuple(names)
    return tuple(varying)
