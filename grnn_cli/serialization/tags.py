"""The module of each tag in a model file, so that loading imports only what the file uses."""

import importlib

from grnn_cli.serializable import CLASSES_BY_TAG

TAGS_BY_MODULE = {
    "data.encoding": ("Input", "Encoder"),
    "data.scaling": ("Scaler",),
    "data.schema": ("Schema",),
    "data.series.frequency": ("Clock",),
    "data.series.schema": ("SeriesSchema",),
    "data.series.wide": ("Wide",),
    "forecasting.auto": ("Automatic",),
    "forecasting.config": ("Recipe",),
    "forecasting.exogenous": ("Regression",),
    "forecasting.exogenous_features": ("Terms",),
    "forecasting.intervals": ("ErrorUnit", "Bands"),
    "forecasting.lag_features": ("Framing", "Windowed"),
    "io.dialect": ("Conventions",),
    "models.applicability": ("Ellipsoids", "Region"),
    "models.baselines": ("Constant", "Linear"),
    "models.composite": ("Average", "Recall"),
    "models.conformal": ("Spread",),
    "models.decisions": ("Reweighting", "Decision"),
    "models.feature_maps": ("View",),
    "models.gaussian_process.model": ("Covariance", "Rbf", "GaussianProcess"),
    "models.grnn.model": ("Grnn",),
    "models.grnn.regressor": ("Shape", "Smoother"),
    "models.linear": ("Line",),
    "models.mlp.model": ("Perceptron",),
    "models.mlp.network": ("Layout", "Network"),
    "models.transforms": ("Rounding", "Square", "Sharpening", "Chain"),
    "models.trees.model": ("Trees",),
    "serialization.forecaster": ("Forecaster",),
    "serialization.pipeline": ("Pipeline",),
    "validation.duplicates": ("Twins",),
}


def import_class(tag: str) -> type:
    """Return the class that is registered under `tag`. Raises KeyError for an unknown tag."""
    for module_name, tags in TAGS_BY_MODULE.items():
        if tag in tags:
            importlib.import_module(f"grnn_cli.{module_name}")
    return CLASSES_BY_TAG[tag]
