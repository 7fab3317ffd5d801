"""The saved form of a regression or classification model."""

from dataclasses import replace

import numpy as np

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.schema import Samples, Schema
from grnn_cli.errors import InputError
from grnn_cli.models.applicability import ApplicabilityDomain
from grnn_cli.models.base import Model, Prediction
from grnn_cli.models.conformal import ConformalInterval
from grnn_cli.models.decisions import DecisionRule
from grnn_cli.serializable import serializable
from grnn_cli.serialization.format import ModelFile, read_model


@serializable("Pipeline", keys={"domain": "region", "interval": "spread"})
class Pipeline:
    """Everything between a table's rows and their predictions."""

    name: str  # of the model, as in --models
    schema: Schema
    encoder: Encoder
    labels: tuple[str, ...]  # of the classes; empty for regression
    model: Model
    domain: ApplicabilityDomain
    interval: ConformalInterval | None  # None for classification, or without validation rows
    decision: DecisionRule

    def predict(
        self, samples: Samples, dataset_name: str, confidence_level: float | None = None
    ) -> Prediction:
        """`dataset_name` identifies the rows in warnings about missing and unseen values."""
        x = self.encoder.encode(samples.features, dataset_name)
        return self.predict_encoded(x, confidence_level)

    def predict_encoded(self, x: np.ndarray, confidence_level: float | None = None) -> Prediction:
        """Predict rows from `encoder`, with an interval if `confidence_level` is given."""
        prediction = self.model.predict_with_diagnostics(x)
        ood_score = np.maximum(prediction.ood_score, self.domain.compute_ood_scores(x))
        prediction = replace(prediction, ood_score=ood_score)
        if not confidence_level:
            return prediction
        if self.interval is None:
            condition = "for a model that was trained on so few rows"
            if self.labels:
                condition = "for classification, which gives probabilities"
            raise InputError(f"--interval is not supported {condition}. Remove it.")
        lower, upper = self.interval.predict_interval(x, prediction, confidence_level)
        return replace(prediction, lower=lower, upper=upper)

    def without_quantization(self) -> Pipeline:
        """Return a pipeline that is continuous in its inputs, for optimizers."""
        return replace(self, model=self.model.without_quantization())

    def without_model(self) -> Pipeline:
        """Return a pipeline that cannot predict, but is small enough to keep for every run."""
        return replace(self, model=Model(), interval=None)


def read_tabular_model(path: str, command: str) -> ModelFile:
    """Read a model file whose predictor is a Pipeline. The error for any other names `command`."""
    model_file = read_model(path)
    if not isinstance(model_file.predictor, Pipeline):
        raise InputError(
            f"{path} forecasts a series, and `{command}` takes a regression or classification "
            "model. Get its forecasts with `grnn-cli predict`."
        )
    return model_file
