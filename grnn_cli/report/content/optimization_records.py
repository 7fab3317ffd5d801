"""The solutions of `optimize` as rows for -o and as JSON."""

from typing import Any

import numpy as np
import pandas as pd

from grnn_cli import __version__
from grnn_cli.data.schema import Samples, Schema
from grnn_cli.experiment.common import make_unique_name
from grnn_cli.experiment.tabular.predictions import build_prediction_frame, get_passthrough_columns
from grnn_cli.io.numbers import format_cell_value
from grnn_cli.io.table import Table
from grnn_cli.optimization.points import DesignPoints
from grnn_cli.optimization.solve import OptimizationOutcome
from grnn_cli.serialization.json_values import RESULT_FORMAT_VERSION, to_json_records, to_jsonable

NEAREST_ROW_COUNT = 3
MAX_EXACT_INTEGER = 2**53  # of a float


def get_feature_columns(outcome: OptimizationOutcome, points: DesignPoints) -> dict[str, Any]:
    """Return the features of `points`, with dates as text and integer values as integers."""
    feature_types = outcome.spec.pipeline.schema.feature_types
    columns = {}
    for name, values in points.values.items():
        if feature_types[name] == "date":
            times = pd.to_datetime(values, unit="D").round("s")
            columns[name] = np.array(times.astype(str), object)
        elif values.dtype != object and _are_integers(values):
            columns[name] = values.astype(int)
        else:
            columns[name] = values
    return columns


def _are_integers(values: np.ndarray) -> bool:
    return bool(((values == values.round()) & (np.abs(values) < MAX_EXACT_INTEGER)).all())


def build_solution_frame(
    outcome: OptimizationOutcome, data: Table, candidates: Table | None
) -> pd.DataFrame:
    """Return one row per solution: a candidate's identifiers, features, predictions, objectives."""
    pipeline = outcome.spec.pipeline
    solutions = outcome.solutions
    samples = Samples(pd.DataFrame(), pd.DataFrame(), solutions.row_indices)
    passthrough = get_passthrough_columns(candidates, pipeline, None) if candidates else []
    frame = build_prediction_frame(
        pipeline, candidates or data, samples, passthrough, outcome.prediction
    ).drop(columns="rank", errors="ignore")
    key_count = 1 + len(passthrough)  # with the row number
    prediction_columns = dict(frame.iloc[:, key_count:].items())
    columns = dict(frame.iloc[:, :key_count].items()) if candidates else {}
    for name, values in get_feature_columns(outcome, solutions).items():
        columns[make_unique_name(name, columns | prediction_columns, "_input")] = values
    columns |= prediction_columns
    for objective in outcome.spec.objectives:
        is_feature = objective.name in solutions.values
        is_probability = pipeline.labels and objective.name in outcome.values
        if not is_feature and not is_probability:  # those already have a column of this name
            name = make_unique_name(objective.name, columns, "_goal")
            columns[name] = objective.expression.evaluate(outcome.values)
    return pd.DataFrame(columns)


def add_percent_signs(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Write 5 as 5% where the training file had percentages, so that `predict` can read it."""
    frame = frame.copy()
    for name in schema.feature_types:
        column = schema.find_renamed_feature(name, frame.columns) or name
        is_percent = schema.dialect.units.get(name) == "%"
        if is_percent and column in frame and frame[column].dtype.kind in "if":
            frame[column] = frame[column].map(
                lambda value: f"{format_cell_value(value)}%", na_action="ignore"
            )
    return frame


def build_optimization_json(outcome: OptimizationOutcome, frame: pd.DataFrame) -> dict[str, Any]:
    """Return the JSON output. `frame` is from `build_solution_frame`."""
    spec = outcome.spec
    objectives = [
        {
            "name": objective.name,
            "kind": objective.kind,
            "value": objective.reference_value if objective.kind == "match" else None,
        }
        for objective in spec.objectives
    ]
    best_observations = [
        {"goal": objective.name, "meets_limits": is_feasible}
        | _describe_observation(outcome, index)
        for objective, (index, is_feasible) in zip(
            spec.objectives, outcome.best_observations, strict=True
        )
    ]
    return to_jsonable(
        {
            "format_version": RESULT_FORMAT_VERSION,
            "version": __version__,
            "command": "optimize",
            "model": spec.pipeline.name,
            "goals": objectives,
            "constraints": list(dict.fromkeys(constraint.text for constraint in spec.constraints)),
            "interval": None if outcome.prediction.lower is None else outcome.confidence_level,
            "answers": to_json_records(frame),
            "nearest": [_describe_nearest_observations(outcome, x) for x in outcome.solutions.x],
            "best_measured": best_observations,
            "evaluations": outcome.evaluation_count,
            "notices": outcome.warnings,
        }
    )


def _describe_nearest_observations(
    outcome: OptimizationOutcome, x: np.ndarray
) -> list[dict[str, Any]]:
    indices, distances = outcome.spec.observations.trust_region.find_nearest(x, NEAREST_ROW_COUNT)
    return [
        _describe_observation(outcome, index) | {"distance": distance}
        for index, distance in zip(indices, distances, strict=True)
    ]


def _describe_observation(outcome: OptimizationOutcome, index: int) -> dict[str, Any]:
    observations = outcome.spec.observations
    indices = np.array([index])
    values = {name: column[indices] for name, column in observations.values.items()}
    features = get_feature_columns(outcome, observations.points.take(indices))
    return {
        "row": observations.points.row_indices[index] + 1,
        "inputs": {name: column[0] for name, column in features.items()},
        "measured": {name: values[name][0] for name in observations.targets},
        "goals": {
            objective.name: objective.expression.evaluate(values)[0]
            for objective in outcome.spec.objectives
        },
    }
