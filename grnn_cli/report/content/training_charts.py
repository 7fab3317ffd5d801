"""The charts of a training result. Each builder yields the charts of one kind, if any apply."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.options.registry import CLASSIFICATION
from grnn_cli.report.content.importance import build_importance_charts
from grnn_cli.report.content.regression_charts import build_regression_charts
from grnn_cli.report.content.summary import get_headline_metric
from grnn_cli.report.content.thresholds import build_threshold_charts
from grnn_cli.report.content.timeseries import build_forecast_charts, build_horizon_charts
from grnn_cli.report.elements import (
    FOREGROUND_COLOR,
    Bar,
    Chart,
    DisplayNames,
    Trace,
    TraceStyle,
    build_bar_chart,
    build_trace,
    get_model_color,
    truncate_name,
)
from grnn_cli.report.formatting import SPLIT_LABELS

MAX_CONFUSION_CLASSES = 15
MIN_LOG_SCALE_RATIO = 10  # of the largest to the smallest value
RUN_JITTER = 0.15  # keeps equal scores of different runs apart


def build_result_charts(result: ExperimentResult) -> list[Chart]:
    """Return the charts of --plot and --report; always at least one."""
    charts = [
        *build_forecast_charts(result),
        *build_horizon_charts(result),
        *_build_fitness_charts(result),
        *_build_learning_curve_charts(result),
        *_build_confusion_charts(result),
        *build_threshold_charts(result),
        *_build_model_comparison_charts(result),
        *_build_run_score_charts(result),
        *_build_per_target_charts(result),
        *_build_bandwidth_charts(result),
    ]
    return charts or [_build_split_score_chart(result)]


def build_terminal_charts(result: ExperimentResult) -> list[Chart]:
    """Return the charts that are drawn above the tables in a terminal."""
    charts: list[Chart] = []
    if result.is_single_model_command:
        charts += [*_build_fitness_charts(result), *_build_learning_curve_charts(result)]
    return [*charts, *build_forecast_charts(result)]


def _build_per_target_charts(result: ExperimentResult) -> Iterator[Chart]:
    """With several targets, titles and file names start with the target's name."""
    labels = DisplayNames(result.labels)
    for target in result.data.targets:
        charts = [
            *build_regression_charts(result, target),
            *build_importance_charts(result, target),
        ]
        if len(result.data.targets) == 1:
            yield from charts
            continue
        for chart in charts:
            yield replace(
                chart,
                title=f"{labels[target]}. {chart.title}",
                name=f"{truncate_name(target)} {chart.file_stem}",
            )


def _build_fitness_charts(result: ExperimentResult) -> Iterator[Chart]:
    model = result.selected_model
    details = result.models[model].details
    if "best_fitness" not in details:
        return
    traces = [
        _build_history_trace("best", details["best_fitness"], model, "line"),
        _build_history_trace("population mean", details["mean_fitness"], model, "dashed"),
    ]
    yield Chart(
        title="Fitness by generation" + _format_run_suffix(result),
        x_label="Generation",
        y_label="Fitness (lower is better)",
        traces=traces,
        log_y=_needs_log_scale(traces),
        name="fitness",
    )


def _build_learning_curve_charts(result: ExperimentResult) -> Iterator[Chart]:
    labels = DisplayNames(result.labels)
    styles: dict[str, TraceStyle] = {"training": "line", "validation": "dashed"}
    traces = [
        _build_history_trace(f"{labels[name]} {split}", errors, name, style)
        for name in result.featured_models
        for split, style in styles.items()
        if (errors := result.models[name].details.get(f"{split}_curve"))
    ]
    if traces:
        yield Chart(
            title="Error by epoch" + _format_run_suffix(result),
            x_label="Epoch",
            y_label="Log loss" if result.task == CLASSIFICATION else "MSE",
            traces=traces,
            log_y=_needs_log_scale(traces),
            name="epochs",
        )


def _build_confusion_charts(result: ExperimentResult) -> Iterator[Chart]:
    matrix = result.models[result.selected_model].confusion
    if not matrix:
        return
    labels = DisplayNames(result.labels)
    title = f"Confusion of {labels[result.selected_model]}"
    counts = matrix.counts
    class_names = [truncate_name(label) for label in matrix.labels]
    if len(class_names) > MAX_CONFUSION_CLASSES:
        title += f": worst {MAX_CONFUSION_CLASSES - 1} of {len(class_names):,} classes"
        counts, class_names = _merge_best_classes(counts, class_names)
    data = pd.DataFrame(matrix.counts, index=matrix.labels, columns=matrix.labels)
    target = labels[result.data.targets[0]]
    yield Chart(
        title=title,
        x_label=f"Predicted {target}",
        y_label=f"Actual {target}",
        y_names=class_names,
        counts=counts,
        name="confusion",
        data=data.reset_index(names="actual \\ predicted", allow_duplicates=True),
    )


def _merge_best_classes(counts: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Keep the classes with most errors, and merge the rest into one last row and column."""
    error_counts = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    order = np.argsort(-error_counts, kind="stable")
    group_starts = np.arange(MAX_CONFUSION_CLASSES)
    merged_rows = np.add.reduceat(counts[order], group_starts)
    merged = np.add.reduceat(merged_rows[:, order], group_starts, axis=1)
    merged[-1, -1] = 0  # it would mix correct and wrong predictions, and dominate the color scale
    return merged, [*(names[index] for index in order[: MAX_CONFUSION_CLASSES - 1]), "(others)"]


def _build_model_comparison_charts(result: ExperimentResult) -> Iterator[Chart]:
    models = [name for name in result.models if result.get_scores(name)]
    if len(models) < 2 or len(result.featured_models) > 1:
        return
    metric = get_headline_metric(result)
    labels = DisplayNames(result.labels)
    bars = [Bar(labels[name], result.get_scores(name)[metric]) for name in models]
    colors = [get_model_color(name) for name in models]
    yield build_bar_chart(
        "Model comparison", _format_score_label(result), bars, colors, name="models"
    )


def _build_run_score_charts(result: ExperimentResult) -> Iterator[Chart]:
    run_count = result.run_count
    if run_count == 1 or result.reported_split != "test":
        return
    metric = get_headline_metric(result)
    run_scores = {
        name: [(run["test"] or {}).get(metric) for run in model.runs or []]
        for name, model in result.models.items()
    }
    jitter = np.linspace(-RUN_JITTER, RUN_JITTER, run_count)
    traces = [
        build_trace("", scores, index + jitter, get_model_color(name), "dots")
        for index, (name, scores) in enumerate(run_scores.items())
    ]
    overall = [result.get_scores(name)[metric] for name in run_scores]
    traces.append(build_trace("all runs", overall, range(len(overall)), FOREGROUND_COLOR, "ticks"))
    labels = DisplayNames(result.labels)
    yield Chart(
        title=f"Scores of {run_count:,} runs",
        x_label=_format_score_label(result),
        y_label="",
        traces=traces,
        y_names=[labels[name] for name in run_scores],
        name="runs",
        data=pd.DataFrame({"run": range(1, run_count + 1), **run_scores}),
    )


def _build_bandwidth_charts(result: ExperimentResult) -> Iterator[Chart]:
    curve = result.chart_data.bandwidth_curve
    if curve is None:
        return
    model = "pnn" if "pnn" in result.models else "grnn"
    label = DisplayNames(result.labels)[model]
    if result.task == CLASSIFICATION:
        loss_name = "log loss"
    else:
        loss_name = "scaled RMSE" if len(result.data.targets) > 1 else "RMSE"
    is_used = curve.factors == 1
    yield Chart(
        title="Error against bandwidth",
        x_label="Multiple of the bandwidth used",
        y_label=f"Leave-one-out {loss_name}",
        traces=[
            build_trace(label, curve.factors, curve.errors, get_model_color(model)),
            build_trace(
                "bandwidth used",
                curve.factors[is_used],
                curve.errors[is_used],
                FOREGROUND_COLOR,
                "dots",
            ),
        ],
        log_x=True,
        name="widths",
        data=pd.DataFrame({"factor": curve.factors, "error": curve.errors}),
    )


def _build_split_score_chart(result: ExperimentResult) -> Chart:
    model = result.selected_model
    metric = get_headline_metric(result)
    by_split = result.models[model].scores
    bars = [Bar(split, scores.get(metric)) for split, scores in by_split.items() if scores]
    return build_bar_chart(
        f"Scores of {model}", METRICS[metric].title, bars, get_model_color(model), name="scores"
    )


def _build_history_trace(label: str, errors: list[float], model: str, style: TraceStyle) -> Trace:
    """Plot `errors` against the iteration. A single value is a dot."""
    style = style if len(errors) > 1 else "dots"
    return build_trace(label, range(len(errors)), errors, get_model_color(model), style)


def _needs_log_scale(traces: list[Trace]) -> bool:
    values = np.concatenate([trace.y[~np.isnan(trace.y)] for trace in traces])
    return bool(len(values) and 0 < values.min() < values.max() / MIN_LOG_SCALE_RATIO)


def _format_run_suffix(result: ExperimentResult) -> str:
    return ", run 1" if result.run_count > 1 else ""


def _format_score_label(result: ExperimentResult) -> str:
    title = METRICS[get_headline_metric(result)].title
    return f"{title} on {SPLIT_LABELS[result.reported_split]} rows"
