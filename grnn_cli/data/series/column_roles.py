"""Deciding which columns are a series' target, time, ID and exogenous variables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from grnn_cli.data.schema import infer_feature_type, resolve_columns
from grnn_cli.data.series.exogenous import select_future_exogenous
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.data.series.wide import DEFAULT_SERIES_NAME, WideLayout
from grnn_cli.data.series.wide_detection import detect_wide_layout
from grnn_cli.data.time_columns.detection import has_dates, read_times
from grnn_cli.data.time_columns.headers import MIN_UNNAMED_STEP_COLUMNS, parse_period_headers
from grnn_cli.data.time_columns.series_inference import (
    OLDEST_FIRST_HINT,
    disambiguate_duplicate_times,
    has_duplicate_times,
    infer_time_columns,
    is_wrapping_counter,
)
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.table import Table
from grnn_cli.options.data import ColumnOptions, SeriesOptions


def infer_series_schema(
    table: Table,
    column_options: ColumnOptions,
    options: SeriesOptions,
    future: Table | None,
    test: Table | None = None,
) -> SeriesSchema:
    """Assign the column roles that the options leave open. `future` is the --predict file."""
    targets = resolve_columns(table, column_options.target)
    features = resolve_columns(table, column_options.features)
    dropped = resolve_columns(table, column_options.drop)
    time_columns = tuple(resolve_columns(table, options.time))
    id_column = table.resolve_column(options.id) if options.id else None
    if len(targets) > 1 and not options.wide:
        raise InputError("A series has one --target. Give --wide if each of these is a series.")
    assigned = [*targets, *features, *dropped, *time_columns, *filter(None, [id_column])]
    if conflicts := [name for name in assigned if assigned.count(name) > 1]:
        raise InputError(f"Column {conflicts[0]!r} is assigned two roles. Remove one of them.")
    unassigned = [name for name in table.column_names if name not in assigned]
    schema = SeriesSchema(
        columns=tuple(table.column_names),
        has_header=table.has_header,
        target=DEFAULT_SERIES_NAME,
        time_columns=(),
        id_column=None,
        exogenous_types={},
        future_exogenous=(),
        resample_period=options.every,
        aggregate=options.aggregate or "sum",
    )
    detects_wide = not (targets or features or options.wide)
    if detects_wide:
        layout = detect_wide_layout(table, unassigned, time_columns, id_column, dropped)
        if layout and future:
            raise InputError(
                f"--predict is not supported here: {table.source} has no exogenous variables."
            )
        if layout:
            return _apply_wide_layout(schema, table, layout)

    time_columns = time_columns or infer_time_columns(table, unassigned, has_target=bool(targets))
    if time_columns and not options.every and not options.wide:
        time_columns, id_column = disambiguate_duplicate_times(
            table, time_columns, id_column, unassigned
        )
        if not options.time and _is_restarting_counter(table, time_columns, id_column):
            _check_file_order(table, time_columns)
            time_columns = ()
    unassigned = [name for name in unassigned if name not in (*time_columns, id_column)]
    numeric = [name for name in unassigned if table.is_numeric(name)]
    if detects_wide and not time_columns and not id_column:
        _reject_ambiguous_orientation(table, numeric)
    if options.wide:
        if future and not features:
            features = [name for name in unassigned if future.find_column(name)]
        series_columns = [
            name for name in numeric if name not in features and table.infer_type(name) != "id"
        ]
        targets = targets or series_columns
    else:
        targets = targets or numeric[-1:] or unassigned[-1:]
    if not targets:
        raise InputError(f"{table.source} has no column left to forecast. Give --target.")

    if options.wide:
        ignored = tuple(
            name for name in table.column_names if name not in (*targets, *time_columns)
        )
        layout = WideLayout(
            column_axis="series", time_columns=time_columns, id_columns=(), ignored_columns=ignored
        )
        schema = replace(schema, id_column="series", wide_layout=layout)
    else:
        schema = replace(schema, target=targets[0], id_column=id_column)
    unassigned = [name for name in unassigned if name not in targets]
    exogenous_types = {name: infer_feature_type(table, name) for name in features}
    schema = replace(schema, time_columns=time_columns, exogenous_types=exogenous_types)
    schema = select_future_exogenous(schema, unassigned, table, test, future, options.horizon)
    if unused := [name for name in unassigned if name not in schema.exogenous_types]:
        _warn_about_unused_columns(table, schema, unused)
    dialect = table.build_saved_dialect([*targets, *time_columns, *schema.exogenous_types])
    return replace(schema, dialect=dialect)


def _apply_wide_layout(schema: SeriesSchema, table: Table, layout: WideLayout) -> SeriesSchema:
    id_name = "series" if layout.has_numbered_series(table) else " / ".join(layout.id_columns)
    return replace(
        schema,
        time_columns=_choose_output_time_name(table, layout),
        id_column=id_name or None,
        wide_layout=layout,
        dialect=table.build_saved_dialect(layout.time_columns),
    )


def _choose_output_time_name(table: Table, layout: WideLayout) -> tuple[str, ...]:
    if layout.time_columns:
        return ("date",)
    if layout.column_axis == "parts":
        return ()
    excluded = (*layout.id_columns, *layout.ignored_columns)
    names = [name for name in table.column_names if name not in excluded]
    return ("date" if parse_period_headers(table, names).times.dtype.kind == "M" else "year",)


def _reject_ambiguous_orientation(table: Table, numeric: list[str]) -> None:
    """Reject many numeric columns with no time, if the rows have names or are fewer."""
    first_column = table.column_names[0]
    has_row_names = (
        first_column not in numeric
        and pd.Index(table.get_text(first_column)).is_unique
        and not table.has_header
    )
    is_wide = len(numeric) >= table.row_count
    if len(numeric) >= MIN_UNNAMED_STEP_COLUMNS and (has_row_names or is_wide):
        raise InputError(
            f"{table.source} has no time, so its series may be the {table.row_count:,} rows or "
            f"the {len(numeric):,} columns. Give --transpose --wide for a series in each row, "
            "--wide for one in each column, or --target for one column."
        )


def _is_restarting_counter(
    table: Table, time_columns: tuple[str, ...], id_column: str | None
) -> bool:
    if has_dates(table, time_columns):
        return False
    return is_wrapping_counter(table, time_columns[0]) or has_duplicate_times(
        table, time_columns, id_column
    )


def _check_file_order(table: Table, counter_columns: tuple[str, ...]) -> None:
    """Warn that the row order replaces a restarting counter. Raise if the counter descends."""
    name = counter_columns[0]
    steps = np.diff(read_times(table, counter_columns))
    if (steps < 0).sum() > 2 * (steps > 0).sum():
        raise InputError(
            f"{table.source}: {name!r} is sorted newest first, but restarts. Give all its "
            f"components, as in --time YEAR,MONTH, or the series' --id. {OLDEST_FIRST_HINT}"
        )
    warn(f"{name!r} restarts, so the rows are read as consecutive steps in the file's order.")


def _warn_about_unused_columns(table: Table, schema: SeriesSchema, unused: list[str]) -> None:
    if schema.wide_layout:
        warn(f"Not used: {format_list(unused, 5)}.")
        return
    message = (
        f"The series is {schema.target!r}. Not used: {format_list(unused, 5)}; "
        "--features makes them exogenous variables, and --target selects another series."
    )
    if not schema.id_column and any(map(table.is_numeric, unused)):
        message += " --wide forecasts each column."
    warn(message)
