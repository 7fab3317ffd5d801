"""The charts and the report of `optimize`."""

from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.optimization.objectives import OptimizationObjective
from grnn_cli.optimization.solve import OptimizationOutcome
from grnn_cli.optimization.spec import INFEASIBLE_COST
from grnn_cli.report.content.optimization import (
    build_optimization_page,
    describe_limitations,
    format_headline,
)
from grnn_cli.report.elements import (
    FOREGROUND_COLOR,
    Chart,
    DisplayNames,
    Report,
    TraceStyle,
    build_trace,
)

SOLUTION_COLOR = "#d55e00"
INFEASIBLE_COLOR = "#c8c8c8"
MAX_OBJECTIVE_PAIRS = 6
MAX_PLOTTED_FEATURES = 16
MIN_SPACING_DIVISOR = 15  # solutions are at most 1/15 of the observations' span apart


def build_optimization_report(
    outcome: OptimizationOutcome,
    document: dict[str, Any],
    frame: pd.DataFrame,
    data_path: str,
    display_names: dict[str, str],
) -> Report:
    """`document` and `frame` are the JSON output and the solutions' rows."""
    labels = DisplayNames(display_names)
    objectives = outcome.spec.objectives
    if len(objectives) == 1:
        charts = [_build_ranking_chart(outcome, objectives[0], labels)]
    else:
        pairs = islice(combinations(objectives, 2), MAX_OBJECTIVE_PAIRS)
        charts = [_build_pareto_chart(outcome, first, second, labels) for first, second in pairs]
    *other_sections, solution_section = build_optimization_page(outcome, document)
    return Report(
        title=PurePath(data_path).name,
        summary=[
            f"{format_headline(outcome)}, by the {outcome.spec.pipeline.name} model.",
            *describe_limitations(outcome),
        ],
        sections={"Solutions": [solution_section, *other_sections]},
        charts=[*charts, *_build_feature_range_charts(outcome, labels)],
        rows=frame,
        rows_heading="All solutions",
    )


def _compute_objective_interval(
    outcome: OptimizationOutcome, objective: OptimizationObjective
) -> np.ndarray | None:
    """Return the objective at both ends of the prediction interval, with shape (solutions, 2).

    Returns None unless there is an interval and the objective depends on exactly one target.
    """
    spec = outcome.spec
    lower = outcome.prediction.lower
    upper = outcome.prediction.upper
    if lower is None or upper is None or len(objective.expression.names & spec.outputs.keys()) != 1:
        return None
    values = spec.get_values(outcome.solutions, np.array([lower, upper]))
    return np.sort(objective.expression.evaluate(values).T, axis=1)


def _format_interval_label(outcome: OptimizationOutcome) -> str:
    return f"{outcome.confidence_level:.0%} interval"


def _build_pareto_chart(
    outcome: OptimizationOutcome,
    x_objective: OptimizationObjective,
    y_objective: OptimizationObjective,
    labels: DisplayNames,
) -> Chart:
    """Plot the observations and the solutions in the plane of two objectives."""
    spec = outcome.spec
    if _compute_objective_interval(outcome, x_objective) is not None:  # a band must be vertical
        x_objective, y_objective = y_objective, x_objective
    x = x_objective.expression.evaluate(spec.observations.values)
    y = y_objective.expression.evaluate(spec.observations.values)
    is_feasible = outcome.observed_costs[:, 0] < INFEASIBLE_COST
    traces = [
        build_trace("infeasible", x[~is_feasible], y[~is_feasible], INFEASIBLE_COLOR, "dots"),
        build_trace("measured", x[is_feasible], y[is_feasible], FOREGROUND_COLOR, "dots"),
    ]
    x = x_objective.expression.evaluate(outcome.values)
    y = y_objective.expression.evaluate(outcome.values)
    order = np.argsort(x)
    is_curve = len(spec.objectives) == 2 and not spec.is_exploring
    if is_curve and (interval := _compute_objective_interval(outcome, y_objective)) is not None:
        label = _format_interval_label(outcome)
        traces.append(build_trace(label, x[order], interval[order], SOLUTION_COLOR, "band"))
    style: TraceStyle = "joined" if is_curve else "dots"
    traces.append(build_trace("solutions", x[order], y[order], SOLUTION_COLOR, style))
    title = "Proposed experiments" if spec.is_exploring else "The Pareto front"
    if len(spec.objectives) > 2:
        title += f": {labels[y_objective.name]} and {labels[x_objective.name]}"
    return Chart(
        title=title,
        x_label=labels[x_objective.name],
        y_label=labels[y_objective.name],
        traces=[trace for trace in traces if len(trace.x)],
    )


def _build_ranking_chart(
    outcome: OptimizationOutcome, objective: OptimizationObjective, labels: DisplayNames
) -> Chart:
    """Plot the feasible observations from worst to best, followed by the solutions."""
    costs = outcome.observed_costs[:, 0]
    is_feasible = costs < INFEASIBLE_COST
    observed = objective.expression.evaluate(outcome.spec.observations.values)
    if is_feasible.any():
        observed = observed[is_feasible][np.argsort(-costs[is_feasible])]
        label = "measured"
    else:
        observed = np.sort(observed)
        label = "measured, infeasible"
    ranks = np.arange(1, len(observed) + 1)
    traces = [build_trace(label, ranks, observed, FOREGROUND_COLOR, "dots")]

    count = len(outcome.solutions)
    spacing = max(1, len(observed) // max(MIN_SPACING_DIVISOR, 2 * count))
    x = len(observed) + np.arange(1, count + 1) * spacing
    if (interval := _compute_objective_interval(outcome, objective)) is not None:
        # One vertical line per solution: a NaN separates it from the next.
        error_bars = np.column_stack([interval, np.full(count, np.nan)]).ravel()
        label = _format_interval_label(outcome)
        traces.append(build_trace(label, x.repeat(3), error_bars, SOLUTION_COLOR))
    predicted = objective.expression.evaluate(outcome.values)
    traces.append(build_trace("predicted", x, predicted, SOLUTION_COLOR, "dots"))
    return Chart(
        title="Solutions and measured rows",
        x_label="Measured rows from worst to best, then the answers",
        y_label=labels[objective.name],
        traces=traces,
        name="against-what-was-measured",
    )


def _build_feature_range_charts(
    outcome: OptimizationOutcome, labels: DisplayNames
) -> Iterator[Chart]:
    """Plot the position of the solutions within each numeric feature's observed range."""
    observed = outcome.spec.observations.points.values
    finite_values = {
        name: finite
        for name, column in observed.items()
        if column.dtype != object and len(finite := column[np.isfinite(column)]) and np.ptp(finite)
    }
    features = list(finite_values)[:MAX_PLOTTED_FEATURES]
    if not features:
        return

    def to_percent_of_range(values: dict[str, np.ndarray]) -> np.ndarray:
        """Return shape (features, points)."""
        return np.array(
            [
                100 * (values[name] - finite_values[name].min()) / np.ptp(finite_values[name])
                for name in features
            ]
        )

    objectives = outcome.spec.objectives
    count = len(outcome.solutions)
    feature_rows = np.arange(len(features))
    x = to_percent_of_range(outcome.solutions.values).ravel()
    y = feature_rows.repeat(count)
    traces = [
        build_trace("", [limit, limit], [-0.5, len(features) - 0.5], style="guide")
        for limit in (0, 100)
    ]
    is_front = len(objectives) > 1 and count > 1
    if is_front:
        color_values = np.tile(objectives[0].expression.evaluate(outcome.values), len(features))
        traces.append(build_trace("", x, y, style="dots", color_values=color_values))
    else:
        best_index, _ = outcome.best_observations[0]
        best = to_percent_of_range(observed)[:, best_index]
        traces.append(build_trace("best measured", best, feature_rows, FOREGROUND_COLOR, "ticks"))
        traces.append(build_trace("solutions", x, y, SOLUTION_COLOR, "dots"))
    is_truncated = len(features) < len(finite_values)
    yield Chart(
        title=f"Values of the first {len(features)} features" if is_truncated else "Feature values",
        x_label="Place in the measured range (%)",
        y_label="",
        traces=traces,
        y_names=[labels[name] for name in features],
        color_label=labels[objectives[0].name] if is_front else "",
        name="inputs",
    )
