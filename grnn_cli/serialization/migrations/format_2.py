"""The migration from format 1 to format 2.

Tags and field names here are those of the files; `keys` in each class's @serializable maps them to
the names in Python. New fields get the values that reproduce the predictions of format 1.
"""

from typing import Any

import numpy as np

from grnn_cli.io.dialect import UNRECORDED_UNIT
from grnn_cli.serialization.migrations.base import Migration, SerializedObject

# The AutoForecastConfig that format 1 had as constants in the code.
_FORECAST_CONFIG = {
    "most_points": 10_000,
    "most_steps": 400,
    # A log transform if every value is above 0, and otherwise none.
    "offset": 1e18,
    "offset_until": 1e-100,
    "leap_size": 0.0,
    "sparse_from": 0.0,
    "cycle_decay": 0.9,
    "long_season": 30,
    "single_cycle_share": 0.0,
    "spans": (1, 3, 6, 12),
    "damping": 0.5,
    "sharpness": 4.0,
    "sure_from": 100,
    "judged_steps": 3,
    "fewest_lags": 12,
    "most_lags": 48,
    "seasonal_lags": False,
    "autoregression_odds": 0.0,
    "line_points": (),
    "still_points": 0,
    "drift_from": 3,
    "drift_power": 8.0,
}


def _add_dialect(schema: SerializedObject) -> SerializedObject:
    units = dict.fromkeys(schema.fields["columns"], UNRECORDED_UNIT)
    return schema.with_fields(conventions=SerializedObject("Conventions", {"units": units}))


def _upgrade_series_schema(schema: SerializedObject) -> SerializedObject:
    return _add_dialect(schema).with_fields(wide=None, ends_together=False)


def _wrap_in_transforms(
    model: Any, input_transforms: tuple[Any, ...], output_transforms: tuple[Any, ...] = ()
) -> SerializedObject:
    fields = {"inputs": input_transforms, "model": model, "outputs": output_transforms}
    return SerializedObject("Chain", fields)


def _upgrade_scaled_model(wrapper: SerializedObject) -> SerializedObject:
    scalers = wrapper.fields["scaling"].fields
    input_transforms = scalers["inputs"], SerializedObject("Rounding", {})
    return _wrap_in_transforms(wrapper.fields["model"], input_transforms, (scalers["targets"],))


def _upgrade_feature_mapped_model(wrapper: SerializedObject) -> SerializedObject:
    return _wrap_in_transforms(wrapper.fields["model"], (wrapper.fields["view"],))


def _extract_scalers(model: SerializedObject) -> SerializedObject:
    """Move a model's own scalers to a TransformedModel around it."""
    fields = dict(model.fields)
    feature_scaler = fields.pop("inputs")
    target_scaler = fields.pop("targets", None)
    output_transforms = (target_scaler,) if target_scaler else ()
    unscaled = SerializedObject(model.tag, fields)
    return _wrap_in_transforms(unscaled, (feature_scaler,), output_transforms)


def _upgrade_duplicate_lookup(lookup: SerializedObject) -> SerializedObject:
    fields = {"model": lookup.fields["model"], "duplicates": lookup.fields["twins"]}
    return SerializedObject(lookup.tag, fields)


def _upgrade_rbf_network(network: SerializedObject) -> SerializedObject:
    """Format 1 stored scaled centers, and for classification a second linear layer."""
    inverse_length_scales = network.fields["scales"]
    output_layer = network.fields["line"]
    link_layer = network.fields["link"]
    if link_layer:
        link_coefficients = link_layer.fields["slopes"]
        coefficients = output_layer.fields["slopes"] @ link_coefficients
        intercept = output_layer.fields["intercept"] @ link_coefficients
        intercept += link_layer.fields["intercept"]
        output_layer = SerializedObject("Line", {"slopes": coefficients, "intercept": intercept})
    covariance = {
        "scales": inverse_length_scales,
        "roughness": 0.0,
        "feature_map": None,
        "variances": np.zeros(0),
    }
    fields = {
        "covariance": SerializedObject("Covariance", covariance),
        "centres": network.fields["centres"] / inverse_length_scales,
        "line": output_layer,
        "classes": bool(link_layer),
    }
    return SerializedObject(network.tag, fields)


def _upgrade_forecaster(forecaster: SerializedObject) -> SerializedObject:
    fields = dict(forecaster.fields)
    error_scale = {"usual": 0.0, "borrowed_points": 0.0, "memory": 0}
    intervals = {
        "unit": SerializedObject("ErrorUnit", error_scale),
        "scores": fields.pop("scores"),
        "horizons": 1e18,  # format 1 made no correction for few independent errors
        "misses_per_step": 20,
    }
    fields |= {
        "bands": SerializedObject("Bands", intervals),
        "limits": (None, None),
        "missing_codes": (),
        "may_cross_zero": False,
    }
    return SerializedObject(forecaster.tag, fields)


def _upgrade_auto_forecaster(model: SerializedObject) -> SerializedObject:
    fields = {"recipe": SerializedObject("Recipe", _FORECAST_CONFIG), "shared": ()}
    return model.with_fields(**fields, regression=None)


def _upgrade_interval(interval: SerializedObject) -> SerializedObject:
    """Intervals were symmetric and unbounded, and did not widen with extrapolation."""
    target_count = interval.fields["scores"].shape[1]
    return interval.with_fields(
        sides=np.ones((2, target_count)), floor=np.full(target_count, -np.inf), growth=0.0
    )


def _upgrade_pipeline(pipeline: SerializedObject) -> SerializedObject:
    """A row was out of distribution if a feature left its training range by half of that range."""
    column_ranges = []
    for feature in pipeline.fields["encoder"].fields["inputs"]:
        column_ranges.append((feature.fields["low"], feature.fields["high"]))
        column_ranges += [(0.0, 0.0)] * (len(feature.fields["fill"]) - 1)
    low, high = np.array(column_ranges).T
    zeros = np.zeros(len(low))
    varies = high > low
    scaler = {
        "centre": low / 2 + high / 2,
        "spread": np.where(varies, high - low, 1.0),
        "anchor": zeros,
        "knee": zeros,
    }
    domain = {
        "scaler": SerializedObject("Scaler", scaler),
        "middle": zeros,
        "reach": np.where(varies, 1.0, np.inf),
        "ellipsoids": None,
    }
    return pipeline.with_fields(
        region=SerializedObject("Region", domain),
        decision=SerializedObject("Decision", {"positive": None, "threshold": None}),
    )


MIGRATION: Migration = {
    "Schema": _add_dialect,
    "SeriesSchema": _upgrade_series_schema,
    "Clock": lambda frequency: frequency.with_fields(opening=()),
    "Scaled": _upgrade_scaled_model,
    "Viewed": _upgrade_feature_mapped_model,
    "Linear": _extract_scalers,
    "Grnn": _extract_scalers,
    "Rbf": _upgrade_rbf_network,
    "Shape": lambda parameters: parameters.with_fields(most_leverage=None),
    "Smoother": lambda regressor: regressor.with_fields(weights=None),
    "Recall": _upgrade_duplicate_lookup,
    "Forecaster": _upgrade_forecaster,
    "Automatic": _upgrade_auto_forecaster,
    "Spread": _upgrade_interval,
    "Pipeline": _upgrade_pipeline,
}
