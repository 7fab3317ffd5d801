"""The learners `gp`, with the full covariance, and `rbf`, with only the Gaussian kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, TypedDict

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import (
    FitResult,
    Learner,
    Model,
    ModelDescription,
    TrainingSet,
    split_rows,
)
from grnn_cli.models.calibration import calibrate_scores
from grnn_cli.models.gaussian_process.likelihood import Hyperparameters, MarginalLikelihood
from grnn_cli.models.gaussian_process.model import (
    ROW_BATCH_SIZE,
    GaussianProcess,
    RbfNetwork,
    factorize_with_noise,
)
from grnn_cli.models.linear import LinearMap
from grnn_cli.models.probabilities import softmax
from grnn_cli.models.transforms import TrainingScaler, TransformedModel
from grnn_cli.numerics import cholesky
from grnn_cli.validation.duplicates import hash_rows

# The likelihood is cubic in the row count, so it uses a sample that grows slowly with the dataset.
BASE_TUNING_ROWS = 300
ROWS_PER_EXTRA_TUNING_ROW = 12
MAX_TUNING_ROWS = 900
SOLVE_FLOP_BUDGET = 1e10  # rows × centers²
MIN_CENTER_COUNT = 500
MAX_VARIANCE_CENTERS = 1000  # each query's variance is quadratic in their number


class GpDetails(TypedDict):
    """The `details` of `gp` and `rbf`."""

    centres: int
    ridge: float  # the noise variance


@dataclass(frozen=True)
class GpSolution:
    """A posterior mean of the warped targets or of the class scores, with its hyperparameters."""

    network: RbfNetwork
    hyperparameters: Hyperparameters
    precisions: np.ndarray  # the sample weights of the centers

    def to_regression_model(self, rbf_only: bool) -> Model:
        """Add the predictive variance and the inverse warp, unless `rbf_only`."""
        if rbf_only:
            return self.network
        noise_variance = self.hyperparameters.noise_variance
        output_scales = self.hyperparameters.output_scales
        process = GaussianProcess(
            network=self.network,
            noise_variance=noise_variance,
            precisions=self.precisions[:MAX_VARIANCE_CENTERS],
            output_scales=output_scales,
        )
        # The inverse warp is quadratic, and E[z²] exceeds E[z]² by the variance of z.
        warp = self.hyperparameters.warp
        bias_correction = warp.strength * noise_variance * output_scales**2 / 4
        warp = replace(warp, offset=warp.offset + bias_correction)
        return TransformedModel(input_transforms=(), model=process, output_transforms=(warp,))


@dataclass(frozen=True)
class GpLearner(Learner[GpDetails]):
    """Classes are fitted by regression on one-hot targets, followed by a calibrated softmax."""

    family = "gaussian_process"
    rbf_only: ClassVar[bool] = False
    max_center_count: ClassVar[int] = 2000

    scale: str | None = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[GpDetails]:
        scaler = TrainingScaler.fit(training, self.scale)
        scaled = scaler.transform(training)
        needs_folds = training.needs_validation or training.is_classification  # for calibration
        subsets = [scaled, *(scaled.get_train_folds() if needs_folds else [])]
        solution, *fold_solutions = parallel.parallel_map(self._solve, subsets, "Gaussian process")
        network = solution.network
        oof_predictions = scaled.y[:0]
        model: Model
        if training.is_classification:
            scores = scaled.predict_out_of_fold([item.network for item in fold_solutions])
            factor, biases = calibrate_scores(scaled, scores)
            oof_predictions = softmax(scores * factor + biases)
            layer = network.output_layer
            layer = LinearMap(layer.coefficients * factor, layer.intercept * factor + biases)
            model = replace(network, output_layer=layer, is_classification=True)
        else:
            model = solution.to_regression_model(self.rbf_only)
            if fold_solutions:
                fold_models = [item.to_regression_model(self.rbf_only) for item in fold_solutions]
                oof_predictions = scaled.predict_out_of_fold(fold_models)
        details = GpDetails(
            centres=len(network.centers), ridge=solution.hyperparameters.noise_variance
        )
        return scaler.inverse_transform(FitResult(model, oof_predictions, details))

    def _solve(self, training: TrainingSet) -> GpSolution:
        """Tune the hyperparameters on a sample, and compute the posterior mean for all rows."""
        training = _merge_duplicates(training)
        row_count = len(training)
        tuning_rows = min(
            BASE_TUNING_ROWS + row_count // ROWS_PER_EXTRA_TUNING_ROW, MAX_TUNING_ROWS
        )
        sample = training.subsample(tuning_rows)
        hyperparameters = MarginalLikelihood(
            sample, training.y.min(axis=0), self.rbf_only
        ).maximize()
        covariance = hyperparameters.covariance
        values = hyperparameters.warp.transform(training.y)
        mean = training.compute_weighted_mean(values)

        centers_in_budget = max(int(np.sqrt(SOLVE_FLOP_BUDGET / row_count)), MIN_CENTER_COUNT)
        center_count = min(centers_in_budget, self.max_center_count)
        center_indices = training.make_rng("centres").permutation(row_count)[:center_count]
        centers = training.x[center_indices]
        precisions = training.row_weights[center_indices]
        if len(centers) == row_count:
            matrix = covariance.compute_matrix(centers, centers)
            factor = factorize_with_noise(matrix, hyperparameters.noise_variance / precisions)
            alpha = cholesky.solve(factor, values[center_indices] - mean)
        else:
            alpha = _solve_subset_of_regressors(training, hyperparameters, centers, values - mean)

        # The linear and the constant kernel are collapsed into explicit coefficients.
        feature_moments = covariance.compute_features(centers).T @ alpha
        feature_coefficients = covariance.feature_variances[:, None] * feature_moments
        output_layer = LinearMap(np.vstack([alpha, feature_coefficients]), mean + alpha.sum(axis=0))
        network = RbfNetwork(covariance, centers, output_layer, is_classification=False)
        return GpSolution(network, hyperparameters, precisions)

    @staticmethod
    def describe(details: GpDetails, loss_name: str) -> ModelDescription:
        return ModelDescription(f"Gaussian process with {details['centres']:,} centers")


@dataclass(frozen=True)
class RbfLearner(GpLearner):
    """The classical RBF network, with tuned length scales and ridge."""

    rbf_only = True
    max_center_count = 600

    @staticmethod
    def describe(details: GpDetails, loss_name: str) -> ModelDescription:
        return ModelDescription(f"{details['centres']:,} Gaussian basis functions")


def _solve_subset_of_regressors(
    training: TrainingSet, hyperparameters: Hyperparameters, centers: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return the coefficients of basis functions at `centers`, fitted to the `values` of all rows.

    Neighboring basis functions are nearly collinear, so their normal equations would lose
    precision. They are first whitened with the Cholesky factor of the centers' covariance, which
    reduces the problem to ridge regression.
    """
    covariance = hyperparameters.covariance
    noise_variance = hyperparameters.noise_variance
    factor = factorize_with_noise(covariance.compute_matrix(centers, centers), 0.0)
    gram = np.zeros(factor.shape)
    moments = np.zeros((len(centers), values.shape[1]))
    for indices in split_rows(np.arange(len(training)), ROW_BATCH_SIZE):
        sqrt_weights = np.sqrt(training.row_weights[indices])[:, None]
        basis = cholesky.whiten_rows(
            factor, covariance.compute_matrix(training.x[indices], centers)
        )
        basis *= sqrt_weights
        gram += basis.T @ basis
        moments += basis.T @ (values[indices] * sqrt_weights)
    scales = np.sqrt(gram.diagonal() + noise_variance)[:, None]  # gives a unit diagonal
    gram_factor = factorize_with_noise(gram / scales / scales.T, noise_variance / scales[:, 0] ** 2)
    whitened_coefficients = cholesky.solve(gram_factor, moments / scales) / scales
    return cholesky.invert_factor(factor).T @ whitened_coefficients


def _merge_duplicates(training: TrainingSet) -> TrainingSet:
    """Replace duplicate rows by their mean, since copies would make the noise appear to be zero."""
    if training.duplicates is None:
        return training
    _, first_indices, group_index = np.unique(
        hash_rows(training.x), return_index=True, return_inverse=True
    )
    weights = training.row_weights
    sums = np.zeros((len(first_indices), training.y.shape[1]))
    np.add.at(sums, group_index, training.y * weights[:, None])
    return replace(
        training.take(first_indices), y=sums / np.bincount(group_index, weights)[:, None]
    )
