"""Reading a table as points: a data frame in long format, sorted by series and time.

Its columns are:

- `id`: the series name, categorical;
- `y`: the target;
- `row`: the 1-based data row of the table, or 0 for a generated point;
- `time`, if the table has one; or `order`, counting from 1 in each series, if the schema has none;
- EXOGENOUS_PREFIX + name, for each exogenous variable.
"""

import numpy as np
import pandas as pd

from grnn_cli.data.schema import read_column
from grnn_cli.data.series.resampling import EXOGENOUS_PREFIX, resample_points
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.data.series.timestamp_outliers import reject_timestamp_outliers
from grnn_cli.data.time_columns.detection import read_times
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.table import Table


def read_points(
    schema: SeriesSchema, table: Table, required: list[str], keep_numeric: bool = False
) -> pd.DataFrame:
    """Read the points of `table`, which must have the `required` columns of `schema`.

    `y` is NaN unless the target is required. With `keep_numeric`, numeric times are not dates.
    """
    mapping = schema.match_columns(table)
    _check_required_columns(schema, table, required, mapping)
    has_target = schema.target in required
    if schema.wide_layout and has_target:
        points = schema.wide_layout.melt(table, mapping, keep_numeric)
    else:
        points = _read_long_format(schema, table, mapping, has_target, keep_numeric)
    for name, variable_type in schema.exogenous_types.items():
        if name in mapping:
            cells = np.asarray(read_column(table, mapping[name], variable_type))
            points[EXOGENOUS_PREFIX + name] = cells[points.row.to_numpy() - 1]

    if schema.time_columns and "time" not in points:  # a later file, matched by its row order
        return points.sort_values("id", kind="stable")
    if schema.resample_period and not (schema.time_columns and points.time.dtype.kind == "M"):
        raise InputError(f"--every needs dates, and {table.source} has none. Give --time.")
    if "time" not in points:
        points = points.sort_values("id", kind="stable")
        return points.assign(order=points.groupby("id", observed=True).cumcount() + 1.0)
    points = _drop_missing_times(points, schema, table)
    if has_target:
        reject_timestamp_outliers(points[points.y.notna()], table)
    points = points.sort_values(["id", "time"], kind="stable")
    return resample_points(points, schema) if schema.resample_period else points


def format_row_lines(table: Table, row_numbers: list[int]) -> str:
    """List the line numbers of the 1-based `row_numbers`."""
    return format_list([table.get_line_number(number - 1) for number in row_numbers], 5)


def _check_required_columns(
    schema: SeriesSchema, table: Table, required: list[str], mapping: dict[str, str]
) -> None:
    names = [*required, schema.id_column]
    if layout := schema.wide_layout:
        names = [
            name for name in required if name in (*schema.exogenous_types, *layout.time_columns)
        ]
        if schema.target in required:
            names += [*layout.id_columns, *layout.time_columns]
    if absent := [name for name in dict.fromkeys(names) if name and name not in mapping]:
        raise InputError(
            f"{table.source} lacks the column {format_list(absent)}. "
            f"It has {table.format_column_names()}."
        )


def _read_long_format(
    schema: SeriesSchema,
    table: Table,
    mapping: dict[str, str],
    has_target: bool,
    keep_numeric: bool,
) -> pd.DataFrame:
    points = pd.DataFrame({"row": np.arange(table.row_count) + 1})
    if schema.id_column and not schema.wide_layout:
        points["id"] = pd.Categorical(table.get_text(mapping[schema.id_column]))
    else:
        points["id"] = pd.Categorical([schema.target]).repeat(table.row_count)
    points["y"] = table.get_numbers(mapping[schema.target]) if has_target else np.nan
    if schema.time_columns and all(name in mapping for name in schema.time_columns):
        time_columns = [mapping[name] for name in schema.time_columns]
        points["time"] = read_times(table, time_columns, keep_numeric)
    return points


def _drop_missing_times(points: pd.DataFrame, schema: SeriesSchema, table: Table) -> pd.DataFrame:
    is_missing = points.time.isna()
    if is_missing.all():
        raise InputError(
            f"{table.source}: column {schema.time_columns[0]!r} contains no time. "
            "Give another --time."
        )
    if not is_missing.any():
        return points
    lines = format_row_lines(table, points.row[is_missing].unique().tolist())
    warn(f"{table.source}: dropped the rows with no time (line {lines}).")
    return points[~is_missing]
