"""The baselines `mean`, `naive` and `linear`, against which all other models are compared."""

from collections.abc import Callable, Mapping

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.scaling import Scaler
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import FitResult, Learner, Model, TrainingSet
from grnn_cli.models.linear import LinearMap, fit_least_squares, fit_logistic
from grnn_cli.models.probabilities import softmax
from grnn_cli.models.transforms import TransformedModel
from grnn_cli.serializable import serializable


@serializable("Constant")
class ConstantModel(Model):
    """Predicts `value`, of shape (outputs,), for every row."""

    value: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.tile(self.value, (len(x), 1))

    def to_graph(self, x: Node) -> Node:
        return nodes.make_constant(self.value, "value")


@serializable("Linear", keys={"linear_map": "line", "is_classification": "classes"})
class LinearModel(Model):
    """Linear regression, or multinomial logistic regression if `is_classification`."""

    linear_map: LinearMap
    is_classification: bool

    def predict(self, x: np.ndarray) -> np.ndarray:
        values = self.linear_map.predict(x)
        return softmax(values) if self.is_classification else values

    def to_graph(self, x: Node) -> Node:
        linear_map = self.linear_map
        values = nodes.apply_dense_layer(linear_map.coefficients.T, linear_map.intercept, x)
        return nodes.softmax(values) if self.is_classification else values


class MeanLearner(Learner):
    """Predicts the mean target, or the class frequencies."""

    family = "baseline"

    def fit(self, training: TrainingSet, previous_fits: Mapping[str, FitResult]) -> FitResult:
        return fit_with_validation(training, _fit_mean)


class LastValueLearner(Learner):
    """Predicts the latest training target: the naive forecast for time-ordered rows."""

    family = "baseline"

    def fit(self, training: TrainingSet, previous_fits: Mapping[str, FitResult]) -> FitResult:
        return fit_with_validation(training, _fit_last_value)


class LinearLearner(Learner):
    """Fits least squares or logistic regression on standardized features."""

    family = "baseline"

    def fit(self, training: TrainingSet, previous_fits: Mapping[str, FitResult]) -> FitResult:
        return fit_with_validation(training, _fit_linear)


def fit_with_validation(
    training: TrainingSet, fit_model: Callable[[TrainingSet], Model]
) -> FitResult:
    """Call `fit_model` on all rows, and on each fold for the out-of-fold predictions."""
    if not training.needs_validation:
        return FitResult(fit_model(training), oof_predictions=training.y[:0])
    model, *fold_models = parallel.parallel_map(fit_model, [training, *training.get_train_folds()])
    return FitResult(model, oof_predictions=training.predict_out_of_fold(fold_models))


def _fit_mean(training: TrainingSet) -> Model:
    return ConstantModel(training.compute_weighted_mean(training.y))


def _fit_last_value(training: TrainingSet) -> Model:
    """Regress the latest rows on their indicator columns, which gives each series its value."""
    times = training.constraints.times
    if times is None:
        latest = training.take(np.array([len(training) - 1]))
    else:
        latest = training.take(np.flatnonzero(times == times.max()))
    linear_map = fit_least_squares(latest.x * training.is_indicator, latest)
    return LinearModel(linear_map, is_classification=False)


def _fit_linear(training: TrainingSet) -> Model:
    scaler = Scaler.fit(training.x, "standard", training.is_indicator)
    x = scaler.transform(training.x)
    if training.is_classification:
        linear_map = fit_logistic(x, training.y, sample_weight=training.sample_weight)
    else:
        linear_map = fit_least_squares(x, training)
    return TransformedModel((scaler,), LinearModel(linear_map, training.is_classification))
