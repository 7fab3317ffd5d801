"""The tables and sentences of `optimize`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from grnn_cli.formatting import format_count, format_list
from grnn_cli.optimization.objectives import OptimizationObjective
from grnn_cli.optimization.points import get_output_names
from grnn_cli.optimization.solve import OptimizationOutcome
from grnn_cli.report.content.optimization_records import NEAREST_ROW_COUNT, get_feature_columns
from grnn_cli.report.elements import truncate_name
from grnn_cli.report.formatting import SCREEN_WIDTH, measure_table_width
from grnn_cli.section import (
    MAX_DISPLAYED_ROWS,
    Section,
    build_table,
    escape_control_characters,
    format_value,
)

JsonObject = dict[str, Any]

MIN_HEADER_LENGTH = 5
MAX_HEADER_LENGTH = 24
MAX_OBJECTIVE_LENGTH = 40
MAX_TRANSPOSED_SOLUTIONS = 6
MAX_DISPLAYED_CLASSES = 4  # with more, only those in an objective or constraint are shown
BOUNDARY_OOD_SCORE = 0.99  # the trust region ends at 1


class _NamedValues(NamedTuple):
    """One quantity, with a value for each solution."""

    name: str
    values: list[Any]


def build_optimization_page(outcome: OptimizationOutcome, document: JsonObject) -> list[Section]:
    """Return the sections to print. The solutions are last, so that they stay on the screen."""
    if len(outcome.solutions) == 1:
        return [_build_single_solution_table(outcome, document)]
    return [
        _build_best_observation_table(outcome, document),
        _build_nearest_observation_table(outcome, document),
        *_build_solution_tables(outcome),
    ]


def format_headline(outcome: OptimizationOutcome) -> str:
    spec = outcome.spec
    count = len(outcome.solutions)
    if spec.is_exploring:
        subject = "The next experiment" if count == 1 else f"The next {count} experiments"
    elif len(spec.objectives) > 1:
        subject = format_count(count, "Pareto-optimal solution")
    else:
        subject = "The best solution" if count == 1 else f"{count} distinct solutions"
    return f"{subject} for {' and '.join(map(_describe_objective, spec.objectives))}"


def _describe_objective(objective: OptimizationObjective) -> str:
    name = truncate_name(objective.name, MAX_OBJECTIVE_LENGTH)
    if objective.kind == "match":
        return f"{name} = {objective.reference_value:g}"
    return f"high {name}" if objective.kind == "maximize" else f"low {name}"


def describe_limitations(outcome: OptimizationOutcome) -> Iterator[str]:
    """Yield notes on the uncertainty of the solutions."""
    spec = outcome.spec
    if outcome.prediction.lower is not None:
        yield f"lower and upper are a {100 * outcome.confidence_level:g}% prediction interval."
    if spec.is_exploring:
        yield "Ranked by expected improvement, which also rewards uncertainty."
        return
    yield from _describe_extrapolation(outcome)
    yield from _describe_interval_violations(outcome)
    if (index := outcome.better_observation_index) is not None:
        row_number = spec.observations.points.row_indices[index] + 1
        yield f"The measured row {row_number} is better than this prediction."
    yield "These are predictions. Measure a solution before you rely on it."


def _describe_extrapolation(outcome: OptimizationOutcome) -> Iterator[str]:
    prediction = outcome.prediction
    numbers = (np.flatnonzero(prediction.is_out_of_distribution) + 1).tolist()
    if numbers:
        subject = "The solution is"
        if len(outcome.solutions) > 1:
            subject = f"Solutions {format_list(numbers)} are"
        yield f"{subject} far from the measured rows, where predictions are less reliable."
    elif (
        outcome.spec.uses_trust_region
        and not _is_from_candidates(outcome)
        and prediction.ood_score.max() > BOUNDARY_OOD_SCORE
    ):
        yield "The search stopped at the edge of the measured data; --anywhere removes this limit."


def _describe_interval_violations(outcome: OptimizationOutcome) -> Iterator[str]:
    """Name the inequalities that one end of the prediction interval violates."""
    spec = outcome.spec
    lower = outcome.prediction.lower
    upper = outcome.prediction.upper
    if lower is None or upper is None or spec.cautious_level:
        return
    ends = [spec.get_values(outcome.solutions, end) for end in (lower, upper)]
    remedy = " --cautious prevents this." if outcome.is_calibrated else ""
    for constraint in spec.constraints:
        if constraint.operator == "==":
            continue
        if any(constraint.compute_violation(values, 0).any() for values in ends):
            yield f"Part of the interval violates {constraint.text}.{remedy}"


def _is_from_candidates(outcome: OptimizationOutcome) -> bool:
    return bool(outcome.solutions.row_indices[0] >= 0)


def _get_predicted_values(outcome: OptimizationOutcome) -> list[_NamedValues]:
    """Return the model's outputs with their intervals, then the objectives that are expressions."""
    spec = outcome.spec
    prediction = outcome.prediction
    names = get_output_names(spec.pipeline)
    shows_all_outputs = not spec.pipeline.labels or len(names) <= MAX_DISPLAYED_CLASSES
    quantities = []
    for index, name in enumerate(names):
        if shows_all_outputs or name in spec.outputs:
            quantities.append(_NamedValues(name, prediction.mean[:, index].tolist()))
        if prediction.lower is not None and prediction.upper is not None:
            quantities.append(_NamedValues("lower", prediction.lower[:, index].tolist()))
            quantities.append(_NamedValues("upper", prediction.upper[:, index].tolist()))
    for objective in spec.objectives:
        if objective.name not in outcome.values:
            values = objective.expression.evaluate(outcome.values)
            quantities.append(_NamedValues(objective.name, values.tolist()))
    return quantities


def _get_measured_values(outcome: OptimizationOutcome, observation: JsonObject) -> dict[str, Any]:
    """Return an observation's targets and objectives, without the 0 or 1 of a class probability."""
    objectives = observation["goals"]
    return observation["measured"] | {
        name: objectives[name] for name in objectives if name not in outcome.spec.outputs
    }


def _describe_feasibility(best_observation: JsonObject) -> str:
    return "" if best_observation["meets_limits"] else " (none meets the constraints)"


def _build_single_solution_table(outcome: OptimizationOutcome, document: JsonObject) -> Section:
    """Show the solution beside as many of its nearest observations as fit the screen."""
    for count in range(NEAREST_ROW_COUNT, 0, -1):
        section = _build_solution_comparison(outcome, document, document["nearest"][0][:count])
        if measure_table_width(section) <= SCREEN_WIDTH:
            break
    return section


def _build_solution_comparison(
    outcome: OptimizationOutcome, document: JsonObject, nearest: list[JsonObject]
) -> Section:
    """Return columns for the only solution, the `nearest` observations and the best one."""
    spec = outcome.spec
    best = document["best_measured"][0]
    observations = [*nearest, best]
    rows = [
        [name, values.tolist()[0], *(item["inputs"][name] for item in observations)]
        for name, values in get_feature_columns(outcome, outcome.solutions).items()
    ]
    if spec.pipeline.labels:
        target = spec.pipeline.schema.targets[0]
        predicted_class = document["answers"][0]["prediction"]
        rows.append([target, predicted_class, *(item["measured"][target] for item in observations)])
    measured = [_get_measured_values(outcome, item) for item in observations]
    for name, values in _get_predicted_values(outcome):
        rows.append([name, values[0], *(item.get(name, "") for item in measured)])
    header = "Solution"
    if _is_from_candidates(outcome):
        header = f"Candidate {outcome.solutions.row_indices[0] + 1}"
    note = (
        f"Nearest measured: row {format_list([item['row'] for item in nearest])}. "
        f"Best measured{_describe_feasibility(best)}: row {best['row']}."
    )
    return Section(
        title=format_headline(outcome),
        columns=["", header, *(f"Row {item['row']}" for item in observations)],
        rows=[_format_named_row(name, values) for name, *values in rows],
        notes=[note, *describe_limitations(outcome)],
        highlighted_row=[name for name, *_ in rows].index(spec.objectives[0].name),
    )


def _build_best_observation_table(outcome: OptimizationOutcome, document: JsonObject) -> Section:
    by_objective = document["best_measured"]
    notes = []
    if len(by_objective) > 1:
        notes = [
            escape_control_characters(f"Row {item['row']} is best for {item['goal']}.")
            for item in by_objective
        ]
    by_row_number = {
        item["row"]: item["inputs"] | _get_measured_values(outcome, item) for item in by_objective
    }
    columns = list(by_row_number.values())
    return Section(
        title=f"Best measured rows{_describe_feasibility(by_objective[0])}",
        columns=["", *(f"Row {row_number}" for row_number in by_row_number)],
        rows=[_format_named_row(name, [item[name] for item in columns]) for name in columns[0]],
        notes=notes,
    )


def _build_nearest_observation_table(outcome: OptimizationOutcome, document: JsonObject) -> Section:
    """Consecutive solutions with the same nearest observation share one table row."""
    nearest = [observations[0] for observations in document["nearest"][:MAX_DISPLAYED_ROWS]]
    rows = []
    first_number = 1
    for row_number, group in groupby(nearest, lambda observation: observation["row"]):
        observations = list(group)
        last_number = first_number + len(observations) - 1
        numbers = f"{first_number}-{last_number}" if len(observations) > 1 else first_number
        distance = max(observation["distance"] for observation in observations)
        values = _get_measured_values(outcome, observations[0]).values()
        rows.append([numbers, row_number, f"{distance:.2f}", *values])
        first_number = last_number + 1
    value_names = map(truncate_name, _get_measured_values(outcome, nearest[0]))
    return build_table(
        "The measured row nearest to each solution",
        ["Solution", "Row", "Distance", *value_names],
        rows,
        "Distances are in standard deviations of the features.",
        text_column_count=0,
    )


def _build_solution_tables(outcome: OptimizationOutcome) -> list[Section]:
    """Return one row per solution. A table that is too wide is transposed, shortened or split."""
    solutions = outcome.solutions
    count = len(solutions)
    quantities = [_NamedValues("#", list(range(1, count + 1)))]
    if _is_from_candidates(outcome):
        quantities.append(_NamedValues("row", (solutions.row_indices + 1).tolist()))
    constants = []
    for name, column in get_feature_columns(outcome, solutions).items():
        values = column.tolist()
        if len(set(values)) == 1:
            constants.append(f"{name} = {format_value(values[0])}")
        else:
            quantities.append(_NamedValues(name, values))
    predicted = _get_predicted_values(outcome)
    quantities += predicted

    notes = [f"In every solution: {', '.join(constants)}."] if constants else []
    if count > MAX_DISPLAYED_ROWS:
        notes.append(f"The first {MAX_DISPLAYED_ROWS} of {count}; -o FILE writes them all.")
    notes += describe_limitations(outcome)
    headers = [quantity.name for quantity in quantities]
    columns = [_format_aligned(quantity.values) for quantity in quantities]
    rows = [list(row) for row in zip(*columns, strict=True)][:MAX_DISPLAYED_ROWS]
    section = Section(format_headline(outcome), headers, rows, notes, text_column_count=0)

    if measure_table_width(section) > SCREEN_WIDTH and count <= MAX_TRANSPOSED_SOLUTIONS:
        rows = [_format_named_row(name, values) for name, values in quantities[1:]]
        return [Section(section.title, ["", *columns[0]], rows, notes)]
    shortened = _shorten_headers(section)
    if measure_table_width(shortened) <= SCREEN_WIDTH:
        return [shortened]
    objective_names = [objective.name for objective in outcome.spec.objectives]
    return _split_off_predictions(section, headers.index(predicted[0].name), objective_names)


def _split_off_predictions(
    section: Section, first_prediction: int, objective_names: list[str]
) -> list[Section]:
    """Return a table of the columns from `first_prediction` on, then features and objectives."""
    predictions = _select_columns(section, [0, *range(first_prediction, len(section.columns))])
    feature_indices = [
        index
        for index, header in enumerate(section.columns)
        if index < first_prediction or header in objective_names
    ]
    return [
        _shorten_headers(replace(predictions, title="Predictions", notes=[])),
        _shorten_headers(_select_columns(section, feature_indices)),
    ]


def _select_columns(section: Section, indices: list[int]) -> Section:
    return replace(
        section,
        columns=[section.columns[index] for index in indices],
        rows=[[row[index] for index in indices] for row in section.rows],
    )


def _shorten_headers(section: Section) -> Section:
    """Truncate the headers as little as fits the screen, if they stay distinct; else not at all."""
    for max_length in range(MAX_HEADER_LENGTH, MIN_HEADER_LENGTH - 1, -1):
        end_truncated = [
            header if len(header) <= max_length else header[: max_length - 1] + "…"
            for header in section.columns
        ]
        middle_truncated = [truncate_name(header, max_length) for header in section.columns]
        for headers in end_truncated, middle_truncated:
            shortened = replace(section, columns=headers)
            are_distinct = len(set(headers)) == len(set(section.columns))
            if are_distinct and measure_table_width(shortened) <= SCREEN_WIDTH:
                return shortened
    return section


def _format_named_row(name: str, values: list[Any]) -> list[str]:
    return [truncate_name(name, MAX_HEADER_LENGTH), *_format_aligned(values)]


def _format_aligned(values: list[Any]) -> list[str]:
    """Format all numbers with the decimals that give the largest one four significant digits."""
    numbers = [value for value in values if isinstance(value, int | float) and np.isfinite(value)]
    magnitude = max(map(abs, numbers), default=0)
    if all(isinstance(value, int) for value in numbers) or not 0.01 <= magnitude < 1e9:
        return [format_value(value) for value in values]
    decimals = max(0, 3 - int(np.floor(np.log10(magnitude))))
    return [
        f"{value:z.{decimals}f}" if value in numbers else format_value(value) for value in values
    ]
