"""Conversion of an `Explanation` to the JSON result, and to the table that -o writes."""

from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.explanation.direction import (
    classify_curve_shape,
    classify_rank_correlation,
    is_interaction_dominated,
)
from grnn_cli.explanation.explain import Explanation
from grnn_cli.io.dates import SECONDS_PER_DAY
from grnn_cli.serialization.pipeline import Pipeline

ROUNDING_TOLERANCE = 1e-12  # relative to the largest absolute prediction
FLAT_EFFECT_FRACTION = 0.001  # of the largest importance; a curve with a smaller range is flat
MAX_EXACT_INTEGER = 1e15  # float64 represents every smaller integer exactly


def summarize_explanation(explanation: Explanation) -> dict[str, Any]:
    """Return the `data`, `background`, `sampling` and `outputs` sections of the JSON result."""
    attribution = explanation.summary_attribution
    reference = explanation.reference
    return {
        "data": {"file": attribution.rows.source, "rows": attribution.rows.total_row_count},
        "background": {"file": reference.source, "rows": reference.total_row_count},
        "sampling": {
            "rows": len(attribution.rows),
            "effect_rows": len(reference),
            "background_rows": attribution.plan.background_size,
            "method": "sampled" if attribution.plan.permutation_count else "exact",
            "error": attribution.sampling_error,
        },
        "outputs": [
            _summarize_output(explanation, output) for output in range(len(explanation.outputs))
        ],
    }


def _summarize_output(explanation: Explanation, output: int) -> dict[str, Any]:
    """Return the record of `explanation.outputs[output]`."""
    pipeline = explanation.pipeline
    output_name = explanation.outputs[output]
    if pipeline.labels:
        identifiers = {"target": pipeline.schema.targets[0], "class": output_name}
    else:
        identifiers = {"target": output_name}
    return identifiers | {
        "base": explanation.summary_attribution.base_value[output],
        "inputs": _summarize_features(explanation, output),
        "surfaces": _summarize_surfaces(explanation, output),
    }


def _summarize_features(explanation: Explanation, output: int) -> list[dict[str, Any]]:
    """Return one record per feature, by decreasing importance (mean absolute Shapley value)."""
    pipeline = explanation.pipeline
    attribution = explanation.summary_attribution
    importances = np.abs(attribution.values[:, :, output]).mean(axis=0)
    rounding_error = ROUNDING_TOLERANCE * np.abs(attribution.predictions[:, output]).max()
    importances[importances <= rounding_error] = 0
    flat_threshold = max(FLAT_EFFECT_FRACTION * importances.max(), rounding_error)
    records = []
    for feature in np.argsort(-importances, kind="stable"):
        name = pipeline.encoder.feature_names[feature]
        curve = explanation.curves[feature]
        mean_impact = explanation.mean_impacts[feature]
        effects = curve.effects[:, output]
        is_interacting = is_interaction_dominated(effects, importances[feature])
        records.append(
            {
                "name": name,
                "kind": pipeline.schema.feature_types[name],
                "importance": importances[feature],
                "share": importances[feature] / (importances.sum() or 1),
                "mean_impact": None if mean_impact is None else mean_impact[output],
                "direction": _classify_direction(
                    explanation, feature, output, is_interacting, flat_threshold
                ),
                "acts_jointly": is_interacting,
                "curve": {
                    "values": _decode_grid_points(pipeline, feature, curve.points),
                    "effects": effects,
                },
            }
        )
    return records


def _summarize_surfaces(explanation: Explanation, output: int) -> list[dict[str, Any]]:
    """Return one record per --pair."""
    pipeline = explanation.pipeline
    return [
        {
            "inputs": [pipeline.encoder.feature_names[feature] for feature in pair],
            "values": [
                _decode_grid_points(pipeline, feature, points)
                for feature, points in zip(pair, surface.points, strict=True)
            ],
            "effects": surface.effects[:, :, output],
            "interaction": surface.interaction[output],
        }
        for pair, surface in explanation.surfaces.items()
    ]


def _classify_direction(
    explanation: Explanation, feature: int, output: int, is_interacting: bool, flat_threshold: float
) -> str:
    """Classify the ALE curve of `feature`, or its Shapley values if interactions dominate."""
    effects = explanation.curves[feature].effects[:, output]
    attribution = explanation.summary_attribution
    is_categorical = bool(explanation.pipeline.encoder.features[feature].categories)
    if len(effects) < 2:
        return "unknown"
    if is_interacting and is_categorical:
        return "depends on others"
    if is_interacting:
        return classify_rank_correlation(
            attribution.rows.values[:, feature], attribution.values[:, feature, output]
        )
    if np.ptp(effects) <= flat_threshold:
        return "flat"
    return "by category" if is_categorical else classify_curve_shape(effects)


def _decode_grid_points(pipeline: Pipeline, feature: int, points: np.ndarray) -> list[Any]:
    """Convert ALE grid points to category names, ISO 8601 dates, integers or floats."""
    encoding = pipeline.encoder.features[feature]
    if encoding.categories:
        return [encoding.categories[int(code)] for code in points]
    if pipeline.schema.feature_types[encoding.name] == "date":
        timestamps = (points * SECONDS_PER_DAY).round().astype("datetime64[s]")
        return [str(timestamp).removesuffix("T00:00:00") for timestamp in timestamps]
    is_integer = (points % 1 == 0).all() and (np.abs(points) < MAX_EXACT_INTEGER).all()
    return (points.astype(int) if is_integer else points).tolist()


def build_shapley_frame(explanation: Explanation) -> pd.DataFrame:
    """Return the Shapley values, with one row per explained row and output, in file order.

    A feature whose name collides with another column gets the suffix `_input`.
    """
    pipeline = explanation.pipeline
    attribution = explanation.output_attribution
    order = np.argsort(attribution.rows.row_numbers)
    row_numbers = attribution.rows.row_numbers[order]
    columns: dict[str, Any] = {"row": np.repeat(row_numbers, len(explanation.outputs))}
    if pipeline.labels or len(pipeline.schema.targets) > 1:
        columns["class" if pipeline.labels else "target"] = explanation.outputs * len(order)
    columns["base"] = np.tile(attribution.base_value, len(order))
    for feature, name in enumerate(pipeline.encoder.feature_names):
        while name in columns or name == "prediction":
            name += "_input"
        columns[name] = attribution.values[order, feature].ravel()
    return pd.DataFrame(columns | {"prediction": attribution.predictions[order].ravel()})
