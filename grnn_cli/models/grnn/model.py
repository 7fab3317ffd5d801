"""The model and the learner of `grnn` and `pnn`. A PNN is a GRNN on one-hot targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import (
    FitResult,
    Learner,
    Model,
    ModelDescription,
    Prediction,
    TrainingSet,
)
from grnn_cli.models.grnn.bandwidth import build_regressor, select_kernel
from grnn_cli.models.grnn.details import GrnnDetails, build_details, describe_kernel
from grnn_cli.models.grnn.diagnostics import estimate_ood_threshold, sample_queries
from grnn_cli.models.grnn.graph import build_probability_graph, build_regression_graph
from grnn_cli.models.grnn.regressor import KernelRegressor, LeaveOneOutQueries, to_probabilities
from grnn_cli.models.probabilities import normalize_rows
from grnn_cli.models.transforms import TrainingScaler, TransformedModel
from grnn_cli.options.models import KernelOptions
from grnn_cli.serializable import serializable

REFERENCE_SAMPLE_SIZE = 2000  # training rows on which the diagnostics are estimated
CURVE_FACTORS = 2.0 ** np.linspace(-3, 3, 13)
MIN_CURVE_QUERIES = 50
MAX_CURVE_QUERIES = 500
CURVE_PAIR_BUDGET = 10**8


@serializable("Grnn", keys={"regressor": "smoother", "ood_threshold": "far"})
class Grnn(Model):
    """Kernel regression, with an OOD score from the distance to the nearest training row."""

    regressor: KernelRegressor
    ood_threshold: float  # the squared distance at which the OOD score is 1
    priors: np.ndarray  # a factor on each class probability; empty for regression

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        estimates, squared_distances = self.regressor.estimate(x)
        ood_score = np.sqrt(squared_distances) / np.sqrt(self.ood_threshold)
        return Prediction(self.to_predictions(estimates), ood_score)

    def to_predictions(self, estimates: np.ndarray) -> np.ndarray:
        """Convert the regressor's `estimates` to probabilities, if this is a classifier."""
        if not len(self.priors):
            return estimates
        return normalize_rows(to_probabilities(estimates, self.regressor.parameters) * self.priors)

    def get_sample_contributions(self, row: np.ndarray) -> np.ndarray:
        return self.regressor.get_sample_contributions(row)

    def to_graph(self, x: Node) -> Node:
        estimates = build_regression_graph(self.regressor, x)
        if not len(self.priors):
            return estimates
        return build_probability_graph(estimates, self.regressor.parameters, self.priors)


@dataclass(frozen=True)
class GrnnLearner(Learner[GrnnDetails]):
    """Selects a kernel. A fixed bandwidth is in the data's units, unless `scale` is set."""

    family = "grnn"

    kernel: KernelOptions = field(default_factory=KernelOptions)
    scale: str | None = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[GrnnDetails]:
        mode = self.scale or ("none" if self.kernel.fixed_sigma else None)
        scaler = TrainingScaler.fit(training, mode, is_quantized=False)
        scaled = scaler.transform(training)
        selection = select_kernel(scaled, self.kernel)
        sample = scaled.subsample(REFERENCE_SAMPLE_SIZE)
        model = Grnn(
            regressor=build_regressor(scaled, selection.parameters),
            ood_threshold=estimate_ood_threshold(sample, selection.parameters),
            priors=np.ones(training.y.shape[1] if training.is_classification else 0),
        )
        fit = FitResult(
            model=model,
            oof_predictions=model.to_predictions(selection.estimates),
            details=build_details(sample, selection, scaler.feature_scaler),
        )
        return scaler.inverse_transform(fit)

    @property
    def uses_duplicate_lookup(self) -> bool:
        return not self.kernel.fixed_sigma

    @property
    def needs_varying_feature(self) -> bool:
        return not self.kernel.fixed_sigma

    @staticmethod
    def describe(details: GrnnDetails, loss_name: str) -> ModelDescription:
        return describe_kernel(details)


def compute_bandwidth_curve(model: Model, training: TrainingSet) -> dict[float, np.ndarray]:
    """Return leave-one-out predictions by factor on all bandwidths, for a GRNN of `training`.

    The predictions are for the rows of `get_bandwidth_curve_queries`.
    """
    wrapper = model.without_quantization()
    assert isinstance(wrapper, TransformedModel) and isinstance(wrapper.model, Grnn)
    regressor = wrapper.model.regressor
    queries = get_bandwidth_curve_queries(training)
    x = regressor.x[queries.row_indices]
    curve = {}
    for factor in CURVE_FACTORS:
        parameters = replace(regressor.parameters, sigma=regressor.parameters.sigma * factor)
        estimates, _ = replace(regressor, parameters=parameters).estimate(x, queries)
        curve[factor] = wrapper.inverse_transform(wrapper.model.to_predictions(estimates))
    return curve


def get_bandwidth_curve_queries(training: TrainingSet) -> LeaveOneOutQueries:
    count = min(MAX_CURVE_QUERIES, CURVE_PAIR_BUDGET // len(training) + MIN_CURVE_QUERIES)
    return sample_queries(training, count)
