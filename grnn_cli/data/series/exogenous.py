"""Finding the exogenous variables with known future values: in --predict, --test or final rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from grnn_cli.data.schema import infer_feature_type
from grnn_cli.data.series.points import read_points
from grnn_cli.data.series.resampling import EXOGENOUS_PREFIX
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count, format_list
from grnn_cli.io.table import Table


def select_future_exogenous(
    schema: SeriesSchema,
    unassigned: list[str],
    table: Table,
    test: Table | None,
    future: Table | None,
    horizon: int | None,
) -> SeriesSchema:
    """Return `schema` with `future_exogenous` set.

    Its `exogenous_types` are the columns of --features. If there are none, the `unassigned` columns
    that have future values become the exogenous variables.
    """
    explicit = list(schema.exogenous_types)
    candidates = explicit or unassigned
    future_names = []
    if future:
        future_names = [name for name in candidates if future.find_column(name)]
        if not future_names:
            raise InputError(
                f"--predict gives the future values of exogenous variables, but {future.source} "
                f"has none of those in {table.source}. It has {format_list(future.column_names)}."
            )
    elif horizon:
        future_names = _find_in_trailing_rows(schema, candidates, table, horizon)
        if future_names and not explicit:
            warn(
                f"The last rows have {format_list(future_names, 5)} but no target, so these are "
                "used as exogenous variables with known future values; --drop excludes one."
            )
        if test and (
            test_names := [name for name in explicit if name in schema.match_columns(test)]
        ):
            test_points = read_points(schema, test, required=[])
            future_names += _select_complete(test_points, test_names, test.source, horizon)
    types = {name: infer_feature_type(table, name) for name in explicit or future_names}
    future_exogenous = tuple(name for name in types if name in future_names)
    return replace(schema, exogenous_types=types, future_exogenous=future_exogenous)


def _find_in_trailing_rows(
    schema: SeriesSchema, names: list[str], table: Table, horizon: int
) -> list[str]:
    """Select the `names` that are complete in the rows after each series' last target."""
    if not names or not (schema.wide_layout or np.isnan(table.get_numbers(schema.target)).any()):
        return []
    if not schema.exogenous_types:
        names = [name for name in names if table.infer_type(name) in ("number", "category")]
    # The columns are not variables yet, so their cells are only tested for being blank.
    points = read_points(replace(schema, exogenous_types={}), table, required=[schema.target])
    is_history = points.y.notna()[::-1].groupby(points.id, observed=True).cummax()[::-1]
    observed_ids = points.id[is_history].unique()
    trailing = points[~is_history & points.id.isin(observed_ids)]
    row_indices = trailing.row.to_numpy() - 1
    columns = {}
    for name in names:
        text = pd.Series(table.get_text(name)[row_indices], trailing.index)
        columns[EXOGENOUS_PREFIX + name] = text.mask(text == "")
    trailing = trailing.assign(**columns)
    return _select_complete(trailing, names, table.source, horizon, len(observed_ids))


def _select_complete(
    future_points: pd.DataFrame,
    names: list[str],
    source: str,
    horizon: int,
    series_count: int | None = None,
) -> list[str]:
    """Select the `names` that have a value for every step of `horizon` in every series."""
    steps = future_points.groupby("id", observed=True).head(horizon)
    required_count = horizon * (series_count or future_points.id.nunique())
    counts = {name: steps[EXOGENOUS_PREFIX + name].count() for name in names}
    if incomplete := [name for name in names if 0 < counts[name] < required_count]:
        warn(
            f"{source} has {format_list(incomplete, 5)} for only {counts[incomplete[0]]:,} of the "
            f"{format_count(required_count, 'step')} to forecast. Future values are used only if "
            "they are complete."
        )
    return [name for name in names if counts[name] == required_count > 0]
