"""Resampling points to calendar periods, for --every. `points.py` describes the data frames."""

import numpy as np
import pandas as pd

from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.diagnostics import warn
from grnn_cli.formatting import format_list

EXOGENOUS_PREFIX = "exogenous "  # of a variable's column in the points
PANDAS_PERIOD_CODES = {
    "minute": "min",
    "hour": "h",
    "day": "D",
    "week": "W",
    "month": "M",
    "quarter": "Q",
    "year": "Y",
}
MIN_PERIODS_TO_TRIM = 4  # with fewer, incomplete periods are kept
MIN_ROWS_PER_PERIOD = 3  # in a sparser series, an early last row shows nothing
LONG_INTERVAL_QUANTILE = 0.99


def resample_points(points: pd.DataFrame, schema: SeriesSchema) -> pd.DataFrame:
    """`points` must be sorted by series and time."""
    period_code = PANDAS_PERIOD_CODES[schema.resample_period or ""]
    points = points.assign(period=points.time.dt.to_period(period_code))
    if schema.is_summed and points.period.nunique() >= MIN_PERIODS_TO_TRIM:
        points = _drop_incomplete_periods(points, schema)
    points = points.assign(time=points.period.dt.start_time).drop(columns="period")
    return aggregate_points(points, ["id", "time"], schema.aggregate)


def aggregate_points(points: pd.DataFrame, keys: list[str], aggregate: str) -> pd.DataFrame:
    """Take the "sum" or "mean" of y, the mean of numeric variables, and the first of the rest."""
    groups = points.groupby(keys, sort=False, observed=True)
    numeric_columns = [
        name for name in points if name.startswith(EXOGENOUS_PREFIX) and points[name].dtype == float
    ]
    result = groups.first()
    result[numeric_columns] = groups[numeric_columns].mean()
    result["y"] = groups.y.sum(min_count=1) if aggregate == "sum" else groups.y.mean()
    return result.reset_index()


def pad_to_common_end(points: pd.DataFrame) -> pd.DataFrame:
    """Add a sum of 0 for each series that has no row in the file's last period."""
    end = points.time[points.y.notna()].max()
    ended_ids = points.id[~points.id.isin(points.id[points.time == end])].drop_duplicates()
    if ended_ids.empty:
        return points
    zeros = pd.DataFrame({"id": ended_ids, "time": end, "y": 0.0, "row": 0})
    zeros["time"] = zeros.time.astype(points.time.dtype)
    return pd.concat([points, zeros]).sort_values(["id", "time"], kind="stable", ignore_index=True)


def _drop_incomplete_periods(points: pd.DataFrame, schema: SeriesSchema) -> pd.DataFrame:
    """Drop the first or last period if its uncovered part exceeds a long interval between rows."""
    observed = points[points.y.notna()] if schema.has_common_end else points
    times = observed.time.drop_duplicates()
    if observed.period.nunique() == len(times):
        return points
    long_interval = times.sort_values().diff().quantile(LONG_INTERVAL_QUANTILE)
    first_period = observed.period.min()
    last_period = observed.period.max()
    uncovered = {
        first_period: times.min() - first_period.start_time,
        last_period: last_period.end_time - times.max(),
    }
    incomplete = [period for period, duration in uncovered.items() if duration > long_interval]
    for period in incomplete:
        warn(f"Dropped {period}: the rows cover only part of it.")
    if schema.has_common_end and schema.id_column:
        points = _mask_incomplete_series_periods(points, observed, incomplete)
    return points[~points.period.isin(incomplete)]


def _mask_incomplete_series_periods(
    points: pd.DataFrame, observed: pd.DataFrame, dropped_periods: list[pd.Period]
) -> pd.DataFrame:
    """Mask the period in which a series starts late, and the file's last if it stops early.

    A series that stops before the last period has had no transactions since, so its sums are
    complete.
    """
    codes = observed.id.cat.codes.to_numpy()
    series_names = observed.id.cat.categories
    intervals = observed.time.diff().where(np.diff(codes, prepend=-1) == 0)
    intervals = intervals.where(intervals > pd.Timedelta(0)).groupby(codes)
    # For regular rows this is one interval. Irregular rows may pause longer than they ever have.
    max_interval = 2 * intervals.quantile(LONG_INTERVAL_QUANTILE) - intervals.median()
    times = observed.time.groupby(codes)
    periods = observed.period.groupby(codes)
    first_periods = periods.first()
    last_periods = periods.last()
    period_counts = last_periods.astype("int64") - first_periods.astype("int64") + 1
    is_dense = (intervals.count() >= MIN_ROWS_PER_PERIOD * period_counts) & (period_counts > 1)
    final_period = observed.period[~observed.period.isin(dropped_periods)].max()
    starts_late = times.first() - first_periods.dt.start_time > max_interval
    stops_early = last_periods.dt.end_time - times.last() > max_interval
    stops_early &= last_periods >= final_period

    is_masked = np.zeros(len(points), bool)
    descriptions = []
    for edge_periods, is_incomplete in (first_periods, starts_late), (last_periods, stops_early):
        masked = edge_periods[is_incomplete & is_dense & ~edge_periods.isin(dropped_periods)]
        is_masked |= points.period.array == masked.reindex(points.id.cat.codes).array
        descriptions += [f"{period} of {series_names[code]!r}" for code, period in masked.items()]
    if descriptions:
        warn(f"Dropped incomplete periods: {format_list(descriptions, 5, quoted=False)}.")
    return points.assign(y=points.y.mask(is_masked))
