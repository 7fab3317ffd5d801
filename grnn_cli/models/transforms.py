"""Transforms between the units of the data and the units in which a model is fitted."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from grnn_cli.data.scaling import Scaler, quantize
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import (
    FitResult,
    Model,
    Prediction,
    TrainingSet,
    fit_target_scaler,
    split_rows,
)
from grnn_cli.models.probabilities import normalize_rows
from grnn_cli.serializable import serializable

ROW_BATCH_SIZE = 20_000  # bounds memory, since a transform may add many columns
PROBABILITY_EPSILON = 1e-12


class InputTransform(Protocol):
    """Maps features to a model's inputs."""

    def transform(self, x: np.ndarray) -> np.ndarray: ...


class OutputTransform(Protocol):
    """Maps a model's outputs to predictions. It must be increasing in each value."""

    def inverse_transform(self, values: np.ndarray, /) -> np.ndarray: ...


@serializable("Rounding")
class InputQuantizer:
    """Rounds scaled inputs to a fine grid, so that a change of units changes no prediction."""

    def transform(self, x: np.ndarray) -> np.ndarray:
        return quantize(x)

    def to_graph(self, x: Node) -> Node:
        return nodes.apply("quantize", x)


@serializable("Square", keys={"strength": "bends", "offset": "lowest"})
class SqrtWarp:
    """A shifted square root that compresses a right-skewed target y into a latent value z.

    Its inverse is y = offset + z + strength·z²/4, constant below the vertex of the parabola.
    """

    strength: np.ndarray  # (targets,); 0 gives a pure shift
    offset: np.ndarray  # (targets,)

    def transform(self, y: np.ndarray) -> np.ndarray:
        shifted = y - self.offset
        return 2 * shifted / (1 + np.sqrt(1 + self.strength * shifted))

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            z = np.maximum(values, -2 / self.strength)
        return self.offset + z + self.strength * z**2 / 4

    def to_graph(self, values: Node) -> Node:
        vertex = nodes.make_constant(-2 / np.maximum(self.strength, 1e-100), "vertex")
        z = nodes.apply("maximum", values, vertex).with_name("warped outputs")
        strength = nodes.make_constant(self.strength, "warp strength")
        offset = nodes.make_constant(self.offset, "offset")
        return offset + z + strength * z * z / 4


@serializable("Sharpening", keys={"inverse_temperature": "power"})
class TemperatureScaling:
    """Raises class probabilities to the power `inverse_temperature`, and normalizes them."""

    inverse_temperature: float

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return normalize_rows((values + PROBABILITY_EPSILON) ** self.inverse_temperature)

    def to_graph(self, values: Node) -> Node:
        scores = nodes.apply("power", values + PROBABILITY_EPSILON, self.inverse_temperature)
        return nodes.normalize(scores.with_name("class scores"))


@serializable("Chain", keys={"input_transforms": "inputs", "output_transforms": "outputs"})
class TransformedModel(Model):
    """Applies the input transforms, the model and the output transforms, each in order."""

    input_transforms: tuple[InputTransform, ...]
    model: Model
    output_transforms: tuple[OutputTransform, ...] = ()

    def transform(self, x: np.ndarray) -> np.ndarray:
        for transform in self.input_transforms:
            x = transform.transform(x)
        return x

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        for transform in self.output_transforms:
            values = transform.inverse_transform(values)
        return values

    def predict(self, x: np.ndarray) -> np.ndarray:
        batches = split_rows(x, ROW_BATCH_SIZE)
        outputs = [self.model.predict(self.transform(batch)) for batch in batches]
        return self.inverse_transform(np.concatenate(outputs))

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        batches = split_rows(x, ROW_BATCH_SIZE)
        outputs = [self.model.predict_with_diagnostics(self.transform(batch)) for batch in batches]
        mean = np.concatenate([output.mean for output in outputs])
        std = None
        if batch_stds := [output.std for output in outputs if output.std is not None]:
            latent_std = np.concatenate(batch_stds)
            upper = self.inverse_transform(mean + latent_std)
            lower = self.inverse_transform(mean - latent_std)
            std = (upper - lower) / 2
        return Prediction(
            mean=self.inverse_transform(mean),
            ood_score=np.concatenate([output.ood_score for output in outputs]),
            std=std,
        )

    def without_quantization(self) -> Model:
        transforms = tuple(
            item for item in self.input_transforms if not isinstance(item, InputQuantizer)
        )
        return replace(self, input_transforms=transforms, model=self.model.without_quantization())

    def without_std(self) -> Model:
        return replace(self, model=self.model.without_std())

    def get_sample_contributions(self, row: np.ndarray) -> np.ndarray:
        return self.model.get_sample_contributions(self.transform(row[None])[0])

    def to_graph(self, x: Node) -> Node:
        item: Any  # a Scaler, or a transform that has `to_graph`
        for item in self.input_transforms:
            x = nodes.apply_scaler(item, x) if isinstance(item, Scaler) else item.to_graph(x)
        y = self.model.to_graph(x)
        for item in self.output_transforms:
            y = nodes.invert_scaler(item, y) if isinstance(item, Scaler) else item.to_graph(y)
        return y


@dataclass(frozen=True)
class TrainingScaler:
    """Scales a training set for a learner, and converts its fit back to the original units."""

    feature_scaler: Scaler
    target_scaler: Scaler
    is_quantized: bool

    @classmethod
    def fit(cls, training: TrainingSet, mode: str | None, is_quantized: bool = True) -> Self:
        """Fit both scalers. `mode` is the value of --scale, and applies to the features."""
        return cls(
            feature_scaler=Scaler.fit(training.x, mode, training.is_indicator),
            target_scaler=fit_target_scaler(training),
            is_quantized=is_quantized,
        )

    def transform(self, training: TrainingSet) -> TrainingSet:
        x = self.feature_scaler.transform(training.x)
        y = self.target_scaler.transform(training.y)
        if self.is_quantized:
            x = quantize(x)
            y = quantize(y)
        return replace(training, x=x, y=y)

    def inverse_transform[Details](self, fit: FitResult[Details]) -> FitResult[Details]:
        """Wrap the model of `fit`, and rescale its out-of-fold predictions."""
        quantizers = (InputQuantizer(),) if self.is_quantized else ()
        model = TransformedModel(
            input_transforms=(self.feature_scaler, *quantizers),
            model=fit.model,
            output_transforms=(self.target_scaler,),
        )
        oof_predictions = self.target_scaler.inverse_transform(fit.oof_predictions)
        return replace(fit, model=model, oof_predictions=oof_predictions)
