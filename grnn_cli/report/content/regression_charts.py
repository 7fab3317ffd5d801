"""The charts of one numeric target: fitted curve, predictions, parity plots and errors."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from grnn_cli.evaluation.parity import ParityData, ParityFit
from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.report.content.timeseries import format_time_label
from grnn_cli.report.elements import (
    FOREGROUND_COLOR,
    Chart,
    DisplayNames,
    Trace,
    TraceStyle,
    build_trace,
    get_model_color,
    truncate_name,
)
from grnn_cli.report.formatting import SPLIT_LABELS
from grnn_cli.section import format_value

MAX_JOINED_SAMPLES = 250  # lines between more samples would hide the points
MAX_PLOTTED_SERIES = 4


def build_regression_charts(result: ExperimentResult, target: str) -> Iterator[Chart]:
    yield from _build_fitted_curve_charts(result, target)
    all_splits = [parity for parity in result.chart_data.parity if parity.target == target]
    holdout_splits = [parity for parity in all_splits if parity.split != "train"]
    for parity in holdout_splits:
        if result.series:
            yield from _build_time_charts(result, parity)
        else:
            yield from _build_sample_charts(result, parity)
    if result.chart_data.forecasts:  # a forecast has its error by horizon instead
        return
    for model in result.featured_models:
        for parity in all_splits:
            yield _build_parity_chart(result, parity, model)
    for parity in holdout_splits:
        yield _build_error_histogram(result, parity)


def _build_fitted_curve_charts(result: ExperimentResult, target: str) -> Iterator[Chart]:
    curve = result.chart_data.fitted_curves.get(target)
    if curve is None:
        return
    labels = DisplayNames(result.labels)
    traces = [build_trace("training rows", curve.x_train, curve.y_train, FOREGROUND_COLOR, "dots")]
    for name, y_pred in curve.predictions.items():
        traces.append(build_trace(labels[name], curve.x_grid, y_pred, get_model_color(name)))
    yield Chart(
        title="Fitted curve",
        x_label=labels[result.data.features[0]],
        y_label=labels[target],
        traces=traces,
        is_wide=True,
    )


def _build_sample_charts(result: ExperimentResult, parity: ParityData) -> Iterator[Chart]:
    """Yield the predictions, then the errors, against the sample number."""
    labels = DisplayNames(result.labels)
    rows = parity.rows
    sample_numbers = np.arange(1, len(rows) + 1)
    style: TraceStyle = "joined" if len(rows) <= MAX_JOINED_SAMPLES else "dots"
    x_label = f"{_get_split_label(parity).capitalize()} sample"
    key_columns = pd.DataFrame({"sample": sample_numbers, "row": rows["row"]})

    values = rows[["actual", *result.featured_models]]
    yield Chart(
        title=f"Predictions on {_describe_rows(result, parity)}",
        x_label=x_label,
        y_label=labels[parity.target],
        traces=_build_column_traces(sample_numbers, values, labels, style),
        is_wide=True,
        name=f"predictions {parity.split}",
        data=key_columns.join(values),
    )

    errors = rows[result.featured_models].sub(rows["actual"], axis=0)
    zero_line = build_trace("", sample_numbers[[0, -1]], [0, 0], style="guide")
    yield Chart(
        title=f"Errors on {_describe_rows(result, parity)}",
        x_label=x_label,
        y_label=_format_error_label(result, parity),
        traces=[zero_line, *_build_column_traces(sample_numbers, errors, labels, style)],
        name=f"errors {parity.split}",
        data=key_columns.join(errors),
    )


def _build_time_charts(result: ExperimentResult, parity: ParityData) -> Iterator[Chart]:
    """Yield the backtest's predictions against time, for the first few series."""
    labels = DisplayNames(result.labels)
    by_series = parity.rows.groupby("series", sort=False)
    for name, rows in islice(by_series, MAX_PLOTTED_SERIES):
        rows = rows.sort_values("time")
        times = rows["time"].to_numpy()
        values = rows[["actual", *result.featured_models]]
        suffix = f" of {truncate_name(name)}" if len(by_series) > 1 else ""
        yield Chart(
            title=f"Predictions{suffix} on {_describe_rows(result, parity)}",
            x_label=format_time_label(times),
            y_label=labels[parity.target],
            traces=_build_column_traces(times, values, labels, "line" if len(rows) > 1 else "dots"),
            is_wide=len(by_series) == 1,
            name=f"predictions {parity.split}{suffix}",
        )


def _build_column_traces(
    x: np.ndarray, frame: pd.DataFrame, labels: DisplayNames, style: TraceStyle
) -> list[Trace]:
    """Return one trace per column of `frame`, each of which is a model or "actual"."""
    return [
        build_trace(labels[name], x, frame[name], get_model_color(name), style)
        for name in frame.columns
    ]


def _build_parity_chart(result: ExperimentResult, parity: ParityData, model: str) -> Chart:
    labels = DisplayNames(result.labels)
    rows = parity.rows
    fit = parity.fits[model]
    actual_range = np.array([rows["actual"].min(), rows["actual"].max()])
    diagonal = [min(actual_range[0], rows[model].min()), max(actual_range[1], rows[model].max())]
    traces = [
        build_trace(labels[model], rows["actual"], rows[model], get_model_color(model), "dots"),
        build_trace("y = x", diagonal, diagonal, style="guide"),
    ]
    if math.isfinite(fit.slope):
        line = fit.intercept + fit.slope * actual_range
        traces.append(build_trace(_format_equation(fit), actual_range, line, FOREGROUND_COLOR))
    note_lines = [
        f"{_get_split_label(parity).capitalize()}, n = {len(rows):,}",
        f"R² = {format_value(fit.r2)}",
        f"RMSE = {format_value(fit.rmse)}",
    ]
    return Chart(
        title=f"Predicted against actual: {_describe_rows(result, parity)}",
        x_label=f"Actual {labels[parity.target]}",
        y_label=f"Predicted {labels[parity.target]}",
        traces=traces,
        note="\n".join(note_lines),
        is_square=True,
        name=f"regression {model} {parity.split}",
        data=rows[["row", "actual", model]].set_axis(["row", "actual", "prediction"], axis=1),
    )


def _format_equation(fit: ParityFit) -> str:
    sign = "−" if fit.intercept < 0 else "+"
    return f"y = {fit.slope:.3f}x {sign} {format_value(abs(fit.intercept), 3)}"


def _build_error_histogram(result: ExperimentResult, parity: ParityData) -> Chart:
    labels = DisplayNames(result.labels)
    return Chart(
        title=f"Error histogram: {_describe_rows(result, parity)}",
        x_label=_format_error_label(result, parity),
        y_label=f"{_get_split_label(parity).capitalize()} samples",
        traces=[
            build_trace(labels[name], parity.bins, counts, get_model_color(name), "histogram")
            for name, counts in parity.counts.items()
        ],
        name=f"error histogram {parity.split}",
        data=pd.DataFrame(parity.bins, columns=["from", "to"]).assign(**parity.counts),
    )


def _get_split_label(parity: ParityData) -> str:
    return "out-of-fold" if parity.is_pooled else SPLIT_LABELS[parity.split]


def _describe_rows(result: ExperimentResult, parity: ParityData) -> str:
    description = f"{_get_split_label(parity)} rows"
    if parity.is_pooled:
        return f"{description}, repeat 1" if result.config.evaluation.repeats > 1 else description
    return f"{description}, run 1" if result.run_count > 1 else description


def _format_error_label(result: ExperimentResult, parity: ParityData) -> str:
    return f"Predicted − actual {DisplayNames(result.labels)[parity.target]}"
