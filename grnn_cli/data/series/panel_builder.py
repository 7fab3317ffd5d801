"""Building a `Panel`: placing the points of the history, test and future files on one grid.

In addition to the columns that `points.py` describes, the points get `series_index`, `ordinal`
(the time ordinal) and `step` (the number of steps since the start of their series).
"""

import numpy as np
import pandas as pd

from grnn_cli.data.series.business_hours import (
    MAX_CLOSED_OCCUPANCY,
    MAX_STEP_JITTER,
    SECONDS_PER_WEEK,
    find_closed_steps,
)
from grnn_cli.data.series.frequency import Frequency
from grnn_cli.data.series.panel import Panel
from grnn_cli.data.series.points import format_row_lines, read_points
from grnn_cli.data.series.resampling import EXOGENOUS_PREFIX, aggregate_points, pad_to_common_end
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.data.time_columns.series_inference import MAX_DUPLICATE_TIME_FRACTION
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count, format_list
from grnn_cli.io.table import Table
from grnn_cli.limits import MAX_ROWS

MAX_MISSING_FRACTION = 0.5
MAX_LISTED_GAPS = 3
_IRREGULAR_HINT = "Resample the rows with --every, or --drop the time column to use the row order."


def read_panel(
    schema: SeriesSchema,
    table: Table,
    horizon: int,
    test: Table | None = None,
    future: Table | None = None,
    frequency: Frequency | None = None,
) -> Panel:
    """Read the histories in `table`, each followed by at least `horizon` further steps.

    Args:
        test: The actual values after each series' end.
        future: The exogenous values after each series' end.
        frequency: That of a saved model. By default, it is inferred.
    """
    keep_numeric = frequency is not None and not frequency.has_dates
    required = [schema.target, *schema.time_columns, *schema.exogenous_types]
    points = read_points(schema, table, required, keep_numeric)
    point_count = len(points)
    points = _drop_leading_blanks(points, schema, table)
    leading_blank_count = point_count - len(points)
    frequency = _resolve_frequency(schema, points, table, saved=frequency)
    points = _drop_closed_times(points, frequency, table)
    has_common_end = schema.is_summed and schema.has_common_end
    if has_common_end:
        points = pad_to_common_end(points)
    codes, distinct_ids = pd.factorize(points.id)
    names = pd.Index(np.asarray(distinct_ids, object))
    points = _assign_steps(points.assign(series_index=codes), frequency, table)

    is_history = points.y.notna()
    if has_common_end:
        is_history = points.time <= points.time[is_history].max()
    history = points.loc[is_history, ["series_index", "step", "ordinal"]]
    last_points = history.groupby("series_index").last()
    history_lengths = last_points.step.to_numpy() + 1
    trailing_blank_count = int((points.step >= history_lengths[points.series_index]).sum())
    blank_count = leading_blank_count + trailing_blank_count
    if blank_count and not schema.future_exogenous:
        blanks = format_count(blank_count, "blank cell" if schema.wide_layout else "blank row")
        warn(f"Dropped {blanks} at the start or end of a series.")

    def align_later_points(later: pd.DataFrame, source: Table) -> pd.DataFrame:
        later = _drop_closed_times(later, frequency, source)
        return _assign_later_steps(later, source, names, last_points, frequency)

    layers = [points]
    future_lengths = np.full(len(names), horizon)
    summed_lengths = history_lengths  # the steps in which the absence of rows means a sum of 0
    if test:
        test_points = read_points(schema, test, [schema.target], keep_numeric)
        test_points = align_later_points(test_points, test)
        layers.append(test_points)
        steps_ahead = test_points.step + 1 - history_lengths[test_points.series_index]
        # Origins within the test file need the exogenous values of their steps.
        has_exogenous = all(
            EXOGENOUS_PREFIX + name in test_points for name in schema.exogenous_types
        )
        if not horizon or has_exogenous:
            np.maximum.at(future_lengths, test_points.series_index, steps_ahead)
        if has_common_end:
            summed_lengths = history_lengths + steps_ahead.max()
    if future:
        future_points = read_points(schema, future, list(schema.future_exogenous), keep_numeric)
        if schema.wide_layout:  # each row applies to every series
            all_ids = pd.DataFrame({"id": names})
            future_points = future_points.drop(columns="id").merge(all_ids, how="cross")
        layers.append(align_later_points(future_points, future).drop(columns="y"))
    sizes = history_lengths + np.maximum(future_lengths, 1)
    if not schema.is_summed:
        _check_missing_fraction(points.y.count(), history_lengths.sum(), frequency, table)
    if sizes.sum() > MAX_ROWS:
        raise InputError(
            f"The series and their forecasts have {sizes.sum():,} points; the limit is "
            f"{MAX_ROWS:,}. Give a longer --every or a shorter --horizon."
        )

    starts = sizes.cumsum() - sizes
    series_index = np.repeat(np.arange(len(names)), sizes)
    grid = _merge_layers(layers, starts, sizes)
    actual = grid.y.to_numpy(float, copy=True)
    row_numbers = grid.row.fillna(0).to_numpy(int)
    if schema.is_summed:
        is_summed = np.arange(len(grid)) < (starts + summed_lengths)[series_index]
        is_empty = is_summed & (row_numbers == 0)
        if empty_count := int(is_empty.sum()):
            actual[is_empty] = 0.0
            warn(f"No row falls in {format_count(empty_count, frequency.name)}; their sum is 0.")
    panel = Panel(
        names=np.array(names),
        starts=starts,
        ends=starts + history_lengths,
        series_index=series_index,
        time_ordinals=_fill_ordinals(grid.ordinal, frequency),
        actual=actual,
        row_numbers=row_numbers,
        exogenous=_extract_exogenous(grid, schema),
        frequency=frequency,
    )
    _check_future_exogenous(panel, grid, schema, horizon, table, future)
    _warn_about_gaps(panel, table)
    return panel


def _drop_leading_blanks(points: pd.DataFrame, schema: SeriesSchema, table: Table) -> pd.DataFrame:
    has_started = points.y.notna().groupby(points.id, observed=True).cummax()
    if not has_started.any():
        raise InputError(f"{table.source} has no value in {schema.target!r}.")
    if empty_ids := sorted(set(points.id.unique()) - set(points.id[has_started].unique())):
        warn(f"Dropped the series that have no value: {format_list(empty_ids)}.")
    return points[has_started]


def _resolve_frequency(
    schema: SeriesSchema, points: pd.DataFrame, table: Table, saved: Frequency | None
) -> Frequency:
    """Return the frequency of `points`, or `saved` after checking that they agree."""
    codes = pd.factorize(points.id)[0]
    if schema.resample_period:
        frequency = Frequency.from_period(schema.resample_period)
        if not schema.is_summed:
            frequency = frequency.fit_business_hours(points.time.to_numpy())
    elif schema.time_columns:
        frequency = Frequency.infer(points.time.to_numpy(), np.diff(codes) == 0)
    else:
        frequency = Frequency()
    if saved is None:
        if frequency.open_slots:
            warn(
                f"The rows occur in only {len(frequency.open_slots):,} of the "
                f"{SECONDS_PER_WEEK / frequency.step_size:,.0f} steps of a week. The other times "
                "are treated as closed, and are skipped."
            )
        return frequency
    has_enough_points = len(points) > 10 * (codes.max() + 1)
    is_comparable = frequency.has_dates and has_enough_points and not saved.open_slots
    if frequency.has_dates != saved.has_dates or (is_comparable and frequency.name != saved.name):
        raise InputError(
            f"The frequency of {table.source} is {frequency.name}, but the model's is {saved.name}."
        )
    return saved


def _drop_closed_times(points: pd.DataFrame, frequency: Frequency, table: Table) -> pd.DataFrame:
    if not frequency.open_slots or "time" not in points:
        return points
    is_closed = np.isnan(frequency.to_ordinals(points.time.to_numpy()))
    if not is_closed.any():
        return points
    row_numbers = np.unique(points.row[is_closed & points.y.notna()]).tolist()
    lines = format_row_lines(table, row_numbers)
    if len(row_numbers) > MAX_CLOSED_OCCUPANCY * points.row.nunique():
        raise InputError(
            f"{table.source} has values at times when the history was closed (line {lines}). "
            "Train on a history that includes such times."
        )
    if row_numbers:
        warn(f"{table.source}: dropped the rows at times that are usually closed (line {lines}).")
    return points[~is_closed]


def _assign_steps(points: pd.DataFrame, frequency: Frequency, table: Table) -> pd.DataFrame:
    """Add the columns `ordinal` and `step`, and average a few duplicate times."""
    if "time" in points:
        ordinals = frequency.to_ordinals(points.time.to_numpy())
    else:
        ordinals = points.order.to_numpy()
    series_index = points.series_index.to_numpy()
    intervals = pd.Series(ordinals).groupby(series_index).diff().to_numpy() / frequency.step_size
    steps = pd.Series(intervals.round()).fillna(0).groupby(series_index).cumsum()
    points = points.assign(ordinal=ordinals, step=steps.to_numpy(int))

    def format_first_location(mask: np.ndarray) -> str:
        index = int(mask.argmax())
        lines = [table.get_line_number(row - 1) for row in points.row.iloc[index - 1 : index + 1]]
        time = frequency.format_times(ordinals[[index]])[0]
        return f"{table.source}, lines {lines[0]} and {lines[1]} ({time})"

    max_irregular = MAX_DUPLICATE_TIME_FRACTION * len(points)
    is_off_grid = np.abs(intervals - intervals.round()) > MAX_STEP_JITTER
    if is_off_grid.sum() > max_irregular:
        raise InputError(
            f"{format_first_location(is_off_grid)}: the times are not evenly spaced. "
            f"{_IRREGULAR_HINT}"
        )
    is_duplicate = intervals.round() == 0
    if not is_duplicate.any():
        return points
    problem = (
        f"{format_first_location(is_duplicate)}: duplicate times ({is_duplicate.sum():,} in all)"
    )
    if is_duplicate.sum() > max_irregular:
        raise InputError(
            f"{problem}. Give --id for several series, --time DATE,HOUR for hours, or --every to "
            "resample the rows."
        )
    warn(f"{problem} are averaged.")
    return aggregate_points(points, ["series_index", "step"], "mean")


def _assign_later_steps(
    points: pd.DataFrame,
    table: Table,
    names: pd.Index,
    last_points: pd.DataFrame,
    frequency: Frequency,
) -> pd.DataFrame:
    """Add `series_index` and `step` after each history's end, by time or else in row order."""
    series_index = names.get_indexer(points.id.to_numpy(object))
    if (series_index < 0).any():
        unknown_ids = list(points.id[series_index < 0].unique())
        raise InputError(
            f"{table.source} has series with no history: {format_list(unknown_ids, 5)}."
        )
    steps_ahead = points.groupby("id", observed=True).cumcount().to_numpy() + 1
    if "time" in points:
        if (points.time.dtype.kind == "M") != frequency.has_dates:
            raise InputError(
                f"The times of {table.source} have a different format from the history."
            )
        ordinals = frequency.to_ordinals(points.time.to_numpy())
        elapsed = ordinals - last_points.ordinal.to_numpy()[series_index]
        steps_ahead = (elapsed / frequency.step_size).round().astype(int)
    steps = last_points.step.to_numpy()[series_index] + steps_ahead
    points = points.assign(series_index=series_index, step=steps)
    is_invalid = (steps_ahead < 1) | points.duplicated(["series_index", "step"]).to_numpy()
    if is_invalid.any():
        line = table.get_line_number(points.row.iloc[is_invalid.argmax()] - 1)
        raise InputError(
            f"{table.source}, line {line}: this time is a duplicate, or is not after the end of "
            "the history. Each later step may occur only once."
        )
    return points


def _check_missing_fraction(
    observed_count: int, step_count: int, frequency: Frequency, table: Table
) -> None:
    missing_count = step_count - observed_count
    if missing_count > MAX_MISSING_FRACTION * step_count:
        raise InputError(
            f"{table.source}: at one row per {frequency.name}, {missing_count:,} of {step_count:,} "
            f"points are missing. {_IRREGULAR_HINT}"
        )


def _merge_layers(
    layers: list[pd.DataFrame], starts: np.ndarray, sizes: np.ndarray
) -> pd.DataFrame:
    """Return one row for each position of the panel. Later layers override earlier ones."""
    grid = pd.DataFrame(index=pd.RangeIndex(sizes.sum()))
    for points in layers:
        points = points[points.step < sizes[points.series_index]]
        columns = [
            name
            for name in points
            if name in ("y", "row", "ordinal") or name.startswith(EXOGENOUS_PREFIX)
        ]
        positions = starts[points.series_index] + points.step.to_numpy()
        layer = points[columns].set_axis(positions).reindex(grid.index)
        for name in columns:
            grid[name] = layer[name].fillna(grid[name]) if name in grid else layer[name]
    return grid


def _fill_ordinals(ordinals: pd.Series, frequency: Frequency) -> np.ndarray:
    """Extrapolate each missing ordinal from the last observed one."""
    indices = np.arange(len(ordinals))
    last_observed = np.maximum.accumulate(np.where(ordinals.notna(), indices, 0))
    return ordinals.to_numpy()[last_observed] + (indices - last_observed) * frequency.step_size


def _extract_exogenous(grid: pd.DataFrame, schema: SeriesSchema) -> pd.DataFrame:
    exogenous = pd.DataFrame(index=grid.index)
    for name, variable_type in schema.exogenous_types.items():
        cells = grid[EXOGENOUS_PREFIX + name]
        exogenous[name] = (
            cells.fillna("").astype("category") if variable_type == "category" else cells
        )
    return exogenous


def _check_future_exogenous(
    panel: Panel,
    grid: pd.DataFrame,
    schema: SeriesSchema,
    horizon: int,
    table: Table,
    future: Table | None,
) -> None:
    for name in schema.future_exogenous:
        indices = panel.get_forecast_indices(panel.ends, horizon)
        is_missing = grid[EXOGENOUS_PREFIX + name].isna().to_numpy()[indices]
        if is_missing.any():
            time = panel.frequency.format_times(panel.time_ordinals[indices[is_missing][:1]])[0]
            detail = "" if future else f", in rows with a blank {schema.target!r}"
            raise InputError(
                f"{(future or table).source} must give {name!r} for each step to forecast{detail}. "
                f"It has none for {time}."
            )


def _warn_about_gaps(panel: Panel, table: Table) -> None:
    """Report the series that are regularly closed, and the other missing points."""
    is_closed = find_closed_steps(panel)
    if is_closed.any():
        names = list(panel.names[np.unique(panel.series_index[is_closed])])
        warn(
            "These series are closed at regular times, which get no forecast: "
            f"{format_list(names, 5)}."
        )
    is_missing = np.isnan(panel.actual) & panel.is_history & ~is_closed
    # The first and last index of each gap.
    gaps = np.flatnonzero(np.diff(is_missing, prepend=False)).reshape(-1, 2) - [0, 1]
    if not len(gaps):
        return
    longest_first = np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")
    descriptions = []
    for gap in gaps[longest_first[:MAX_LISTED_GAPS]]:
        times = panel.frequency.format_times(panel.time_ordinals[np.unique(gap)])
        description = " to ".join(map(str, times))
        if len(panel.names) > 1:
            description += f" in {panel.names[panel.series_index[gap[0]]]!r}"
        descriptions.append(description)
    more = f" and {len(gaps) - MAX_LISTED_GAPS:,} more" if len(gaps) > MAX_LISTED_GAPS else ""
    warn(
        f"{table.source} has {format_count(len(gaps), 'gap')}: {', '.join(descriptions)}{more}. "
        f"Imputed {format_count(int(is_missing.sum()), 'missing point')} from earlier values; "
        "none is scored."
    )
