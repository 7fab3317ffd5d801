"""Sections and charts of a forecasting result."""

from collections.abc import Iterator

import numpy as np

from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.experiment.result import ExperimentResult, SeriesMetadata
from grnn_cli.formatting import format_count, format_list
from grnn_cli.report.elements import (
    FOREGROUND_COLOR,
    Chart,
    DisplayNames,
    TraceStyle,
    build_trace,
    get_model_color,
    truncate_name,
)
from grnn_cli.report.formatting import format_change
from grnn_cli.section import Section, build_table

MAX_LISTED_LAGS = 12
MAX_HORIZON_COLUMNS = 6
MAX_EXPLAINED_SERIES = 5
# A forecast chart shows the longer of these two spans of history.
PLOTTED_HISTORY_POINTS = 60
PLOTTED_HISTORY_HORIZONS = 5


def describe_series(series: SeriesMetadata, point_count: int) -> str:
    size = format_count(point_count, "point")
    if series.count > 1:
        size += f" in {series.count:,} series"
    seasons = " and ".join(map(str, series.seasons))
    return f"{size} by {series.frequency}, {f'season {seasons}' if seasons else 'no season'}"


def describe_lag_features(series: SeriesMetadata | None) -> list[str]:
    if not series or not (lags := series.lags):
        return []
    is_range = len(lags) > 2 and lags[-1] == len(lags)
    lag_text = f"1 to {lags[-1]}" if is_range else format_list(lags, MAX_LISTED_LAGS)
    return [f"Lags {lag_text}; transform {series.transform}; strategy {series.strategy}."]


def format_time_label(times: np.ndarray) -> str:
    return "Date" if times.dtype.kind == "M" else "Time"


def build_backtest_sections(result: ExperimentResult) -> list[Section]:
    return _build_ablation_sections(result) + _build_horizon_sections(result)


def _build_ablation_sections(result: ExperimentResult) -> list[Section]:
    if not result.series or not result.series.input_gains:
        return []
    rows = [
        [
            ablation["input"],
            ablation["mae_without"],
            ablation["mae"],
            format_change(ablation["mae_without"], ablation["mae"], is_relative=True),
        ]
        for ablation in result.series.input_gains
    ]
    title = f"Effect of each exogenous variable on the error of {result.selected_model}"
    return [build_table(title, ["Variable", "MAE without it", "MAE with it", "Change"], rows)]


def _build_horizon_sections(result: ExperimentResult) -> list[Section]:
    """Return a table of the ranking metric at evenly spaced forecast steps."""
    by_model = {name: model.by_horizon for name, model in result.models.items() if model.by_horizon}
    steps = [scores["step"] for scores in next(iter(by_model.values()), [])]
    if len(steps) < 2:
        return []
    last_index = len(steps) - 1
    indices = sorted(
        {column * last_index // (MAX_HORIZON_COLUMNS - 1) for column in range(MAX_HORIZON_COLUMNS)}
    )
    rows = [
        [name, *(by_step[index][result.metric] for index in indices)]
        for name, by_step in by_model.items()
    ]
    title = f"{METRICS[result.metric].title} by steps ahead"
    return [build_table(title, ["Model", *(str(steps[index]) for index in indices)], rows)]


def build_window_sections(result: ExperimentResult) -> list[Section]:
    """Return the table of --explain for series."""
    rows = [
        [forecast["series"] if rank == 0 else "", *window.values()]
        for forecast in (result.similar_windows or [])[:MAX_EXPLAINED_SERIES]
        for rank, window in enumerate(forecast["windows"])
    ]
    if not rows:
        return []
    columns = ["Forecast", "Series", "Window ends", "Weight", "Last value", "Next value"]
    title = "Past windows with most weight in the GRNN's forecast"
    return [build_table(title, columns, rows, text_column_count=3)]


def build_forecast_charts(result: ExperimentResult) -> Iterator[Chart]:
    """Yield one chart per series: its recent history, then the forecast."""
    forecasts = result.chart_data.forecasts
    labels = DisplayNames(result.labels)
    model = result.selected_model
    color = get_model_color(model)
    for series in forecasts:
        horizon = len(series.forecast)
        recent = slice(-max(PLOTTED_HISTORY_POINTS, PLOTTED_HISTORY_HORIZONS * horizon), None)
        times = series.forecast_times
        style: TraceStyle = "line" if horizon > 1 else "dots"
        traces = [
            build_trace(
                "history", series.history_times[recent], series.history[recent], FOREGROUND_COLOR
            ),
            build_trace(labels[model], times, series.forecast, color, style),
        ]
        if result.interval and series.interval is not None:
            label = f"{result.interval.level * 100:g}% interval"
            traces.append(build_trace(label, times, series.interval, color, "band"))
        if series.actual is not None:
            traces.append(build_trace("actual", times, series.actual, FOREGROUND_COLOR, "dots"))
        yield Chart(
            title=f"Forecast of {truncate_name(series.name)}" if len(forecasts) > 1 else "Forecast",
            x_label=format_time_label(times),
            y_label=labels[result.data.targets[0]],
            traces=traces,
            is_wide=len(forecasts) == 1,
        )


def build_horizon_charts(result: ExperimentResult) -> Iterator[Chart]:
    labels = DisplayNames(result.labels)
    traces = []
    for name, model in result.models.items():
        if model.by_horizon and len(model.by_horizon) > 1:
            steps = [scores["step"] for scores in model.by_horizon]
            errors = [scores[result.metric] for scores in model.by_horizon]
            traces.append(build_trace(labels[name], steps, errors, get_model_color(name), "joined"))
    if traces:
        yield Chart(
            title="Error by horizon",
            x_label="Steps ahead",
            y_label=METRICS[result.metric].title,
            traces=traces,
        )
