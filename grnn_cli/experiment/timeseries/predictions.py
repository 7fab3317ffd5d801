"""Forecasts as output rows and chart data, their explanation, and forecasts of a saved model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.data.series.business_hours import find_closed_steps
from grnn_cli.data.series.panel import Panel
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.experiment.chart_data import SeriesForecast
from grnn_cli.forecasting.base import ForecastModel
from grnn_cli.forecasting.intervals import ForecastIntervals
from grnn_cli.formatting import format_count, format_list
from grnn_cli.io.loading import read_table
from grnn_cli.options import compatibility
from grnn_cli.options.prediction import PredictCommandOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serialization.forecaster import Forecaster

MAX_PLOTTED_SERIES = 4
MAX_EXPLAINED_SERIES = 100
MAX_LISTED_SERIES = 5  # in a warning
MAX_LISTED_OUTLIERS = 3

# Arrays of shape (origins, horizon), by column name.
ForecastColumns = dict[str, np.ndarray]


def build_forecast_columns(
    panel: Panel,
    origins: np.ndarray,
    forecasts: np.ndarray,
    intervals: ForecastIntervals,
    levels: tuple[float, ...],
) -> ForecastColumns:
    """Return `prediction`, `lower` and `upper`. Several `levels` add suffixes, as in `lower_95`."""
    columns = {"prediction": forecasts}
    for level in levels:
        suffix = f"_{100 * level:.10g}" if len(levels) > 1 else ""
        lower, upper = intervals.predict_interval(panel, origins, forecasts, level)
        columns[f"lower{suffix}"] = lower
        columns[f"upper{suffix}"] = upper
    return columns


def build_forecast_frame(
    schema: SeriesSchema,
    panel: Panel,
    origins: np.ndarray,
    value_columns: ForecastColumns,
    is_future: bool = True,
) -> pd.DataFrame:
    """Return one output row per origin and step: its series and time, then `value_columns`.

    Future rows omit the times outside business hours. Past rows start with their row number.
    """
    horizon = value_columns["prediction"].shape[1]
    indices = panel.get_forecast_indices(origins, horizon).ravel()
    key_columns: dict[str, np.ndarray] = {}
    if schema.id_column:
        id_header = schema.id_column if schema.has_header else "series"
        key_columns[id_header] = panel.names[panel.series_index[indices]]
    if schema.time_columns:
        key_columns[schema.time_name] = panel.frequency.format_times(panel.time_ordinals[indices])
    elif is_future:
        key_columns["step"] = np.tile(np.arange(1, horizon + 1), len(origins))
    reserved_names = {*value_columns, "row", "run"}
    columns = {} if is_future else {"row": panel.row_numbers[indices]}
    for name, values in key_columns.items():
        columns[f"{name}_input" if name in reserved_names else name] = values
    frame = pd.DataFrame(columns | {name: values.ravel() for name, values in value_columns.items()})
    if is_future:
        return frame[~find_closed_steps(panel)[indices]].reset_index(drop=True)
    return frame


def build_forecast_chart_data(panel: Panel, columns: ForecastColumns) -> list[SeriesForecast]:
    """Return the first few series. `columns` has forecasts from their ends, at up to one level."""
    horizon = columns["prediction"].shape[1]
    forecast_indices = panel.get_forecast_indices(panel.ends[:MAX_PLOTTED_SERIES], horizon)
    has_actual = not np.isnan(panel.actual[forecast_indices]).all()
    forecasts = []
    for series, future in enumerate(forecast_indices):
        past = np.arange(panel.starts[series], panel.ends[series])
        interval = None
        if "lower" in columns:
            interval = np.column_stack([columns["lower"][series], columns["upper"][series]])
        forecasts.append(
            SeriesForecast(
                name=panel.names[series],
                history_times=panel.frequency.to_times(panel.time_ordinals[past]),
                history=panel.actual[past],
                forecast_times=panel.frequency.to_times(panel.time_ordinals[future]),
                forecast=columns["prediction"][series],
                interval=interval,
                actual=panel.actual[future] if has_actual else None,
            )
        )
    return forecasts


def explain_forecasts(panel: Panel, model: ForecastModel, count: int) -> list[dict[str, Any]]:
    """Return, for each series, the `count` past windows with most weight in the GRNN's forecast."""
    ends = panel.ends[:MAX_EXPLAINED_SERIES]
    explanations = []
    for end in ends[model.has_enough_history(panel, ends)]:
        origins, weights = model.get_window_contributions(panel, end)
        top = np.argsort(-np.abs(weights), kind="stable")[:count]
        origins = origins[top]
        windows = pd.DataFrame(
            {
                "series": panel.names[panel.series_index[origins]],
                "ends": panel.frequency.format_times(panel.time_ordinals[origins - 1]),
                "weight": weights[top],
                "last": panel.values[origins - 1],
                "next": panel.values[origins],
            }
        )
        name = panel.names[panel.series_index[end]]
        explanations.append({"series": name, "windows": windows.to_dict("records")})
    return explanations


def warn_about_history(panel: Panel, model: ForecastModel) -> None:
    """Warn about series that get a naive forecast, and about the most recent outliers."""
    naive_series = panel.names[~model.has_enough_history(panel, panel.ends)]
    if len(naive_series):
        warn(
            "These series are too short or constant, so their forecast is the last value: "
            f"{format_list(list(naive_series), MAX_LISTED_SERIES)}."
        )
    outliers = model.find_outliers(panel)
    if len(outliers):
        ages = panel.ends[panel.series_index[outliers]] - outliers
        latest = outliers[np.argsort(ages, kind="stable")[:MAX_LISTED_OUTLIERS]]
        points = ", ".join(
            f"{panel.actual[index]:g} at {panel.format_position(index)}" for index in latest
        )
        if len(outliers) > len(latest):
            points += f" and {len(outliers) - len(latest):,} more"
        warn(f"Reduced the influence of {format_count(len(outliers), 'outlier')}: {points}.")


def forecast_with_saved_model(
    forecaster: Forecaster,
    path: str | None,
    options: PredictCommandOptions,
    reader_options: ReaderOptions,
) -> Iterator[pd.DataFrame]:
    """Yield one frame: the forecast that follows the history in the file `path`."""
    compatibility.SAVED_FORECASTER.reject(options)
    if not path:
        raise InputError("This model forecasts series. Give their history as DATA.")
    panel = forecaster.read_panel(read_table(path, reader_options))
    forecasts = forecaster.model.forecast(panel, panel.ends, forecaster.horizon)[forecaster.name]
    warn_about_history(panel, forecaster.model)
    columns = build_forecast_columns(
        panel, panel.ends, forecasts, forecaster.intervals, options.confidence_levels
    )
    yield build_forecast_frame(forecaster.schema, panel, panel.ends, columns)
