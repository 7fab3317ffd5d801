"""MAP hyperparameters from the marginal likelihood (Rasmussen and Williams, 2006, chapter 5).

The priors are log-normal. Every row contributes to the likelihood, so on few rows it has much less
variance than a holdout error.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.feature_maps import fit_piecewise_linear_encoding
from grnn_cli.models.gaussian_process.model import (
    Covariance,
    compute_squared_distances,
    evaluate_gaussian,
    evaluate_matern32,
    factorize_with_noise,
)
from grnn_cli.models.transforms import SqrtWarp
from grnn_cli.numerics import cholesky, lbfgs

TOLERANCE = 1e-3  # in the log likelihood per row
BINS_PER_FEATURE = 16
MAX_BIN_COUNT = 256
# The prior medians. Variances are relative to the radial kernel's, and divided among the features.
PRIOR_LENGTH_SCALE = 1.5
PRIOR_NOISE_VARIANCE = 0.1
PRIOR_LINEAR_VARIANCE = 0.1
PRIOR_ADDITIVE_VARIANCE = 0.5
SHARED_PRIOR_STD = 1.5  # of the logs of the parameters that are not specific to a feature
UNBINNED_VARIANCE_FRACTION = 0.3  # gives an indicator about the variance of a feature's bins
WARP_MARGIN = 0.02  # below the lowest target, so that ties there cannot make the density infinite

# The indices of the shared parameters in the optimized vector.
NOISE, MATERN, SCALE, LINEAR, ADDITIVE = range(5)
SHARED_PARAMETER_COUNT = 5


class TuningConfig(NamedTuple):
    """The settings of the search that depend on the task."""

    max_iterations: int
    min_noise_variance: float
    length_scale_prior_std: float  # of a feature's log length scale, around the shared one
    additive_prior_std: float  # likewise, of the log scale of its additive component


REGRESSION_TUNING = TuningConfig(
    max_iterations=25, min_noise_variance=1e-9, length_scale_prior_std=0.65, additive_prior_std=1.0
)
# One-hot targets are not normally distributed, so their likelihood is regularized more.
CLASSIFICATION_TUNING = TuningConfig(
    max_iterations=10, min_noise_variance=0.03, length_scale_prior_std=0.4, additive_prior_std=0.5
)


@dataclass(frozen=True)
class Hyperparameters:
    """The tuned prior and likelihood of a Gaussian process."""

    covariance: Covariance
    noise_variance: float
    warp: SqrtWarp  # between the targets and the latent values that the process models
    output_scales: np.ndarray  # (targets,): the standard deviation for a covariance of 1


class UnpackedParameters(NamedTuple):
    """A point of the search, decoded."""

    covariance: Covariance
    noise_variance: float
    warp: SqrtWarp
    linear_variances: np.ndarray  # the linear kernel's part of the first `feature_variances`


class MarginalLikelihood:
    """The negative log posterior per row, as a function of a vector of log parameters.

    The vector has four sections: the shared parameters, a factor on each feature's inverse length
    scale, a factor on each feature's additive component, and each target's warp strength. Zero is
    the prior median. With `rbf_only`, only the Gaussian kernel and the noise have an effect.
    `min_targets` is the minimum of each target over all rows, of which `training` may be a sample.
    """

    def __init__(self, training: TrainingSet, min_targets: np.ndarray, rbf_only: bool) -> None:
        self.training = training
        self.rbf_only = rbf_only
        self.config = CLASSIFICATION_TUNING if training.is_classification else REGRESSION_TUNING
        self.is_warped = not (rbf_only or training.is_classification)
        self.warp_offset = (
            min_targets - WARP_MARGIN if self.is_warped else np.zeros_like(min_targets)
        )
        feature_index = training.feature_index
        self.feature_count = feature_index.max() + 1

        # The basis of the linear kernel: the columns, followed by their bins.
        self.feature_map = None
        self.basis = np.zeros((len(training), 0))
        if not rbf_only:
            numeric_count = int((~training.is_indicator).sum())
            max_bin_count = min(BINS_PER_FEATURE * numeric_count, MAX_BIN_COUNT)
            self.feature_map = fit_piecewise_linear_encoding(training, max_bin_count)
            self.basis = self.feature_map.transform(training.x).astype(float)
            bin_columns = self.feature_map.bin_columns
            bin_counts = np.bincount(bin_columns, minlength=len(feature_index))
            column_fractions = np.where(bin_counts, 0, UNBINNED_VARIANCE_FRACTION)
            self.variance_fractions = np.append(column_fractions, 1 / bin_counts[bin_columns])
            self.basis_feature_index = np.append(feature_index, feature_index[bin_columns])

        warp_count = training.y.shape[1] if self.is_warped else 0
        section_sizes = [SHARED_PARAMETER_COUNT, self.feature_count, self.feature_count, warp_count]
        prior_stds = [
            SHARED_PRIOR_STD,
            self.config.length_scale_prior_std,
            self.config.additive_prior_std,
            SHARED_PRIOR_STD,
        ]
        self.prior_precisions = np.repeat(prior_stds, section_sizes) ** -2.0
        self.section_ends = np.cumsum(section_sizes)[:-1]

    def maximize(self) -> Hyperparameters:
        initial_point = np.zeros(len(self.prior_precisions))
        point = lbfgs.minimize(
            self.compute_loss_and_gradient, initial_point, self.config.max_iterations, TOLERANCE
        )
        covariance, noise_variance, warp, _ = self.unpack(point)
        matrix = covariance.compute_matrix(self.training.x, self.training.x)
        factor = factorize_with_noise(matrix, noise_variance / self.training.row_weights)
        values = self._compute_latent_values(warp)
        output_variances = (values * cholesky.solve(factor, values)).mean(axis=0)
        return Hyperparameters(
            covariance=covariance,
            noise_variance=noise_variance,
            warp=warp,
            output_scales=np.sqrt(output_variances),
        )

    def unpack(self, point: np.ndarray) -> UnpackedParameters:
        shared, scale_factors, additive_factors, strengths = np.split(
            np.exp(point), self.section_ends
        )
        noise_variance = self.config.min_noise_variance + PRIOR_NOISE_VARIANCE * shared[NOISE] ** 2
        column_factors = scale_factors[self.training.feature_index]
        scales = shared[SCALE] * column_factors / (PRIOR_LENGTH_SCALE * np.sqrt(self.feature_count))
        if not self.is_warped:
            strengths = np.zeros(len(self.warp_offset))
        matern_weight = 0.0
        variances = linear_variances = np.zeros(0)
        if not self.rbf_only:
            matern_weight = shared[MATERN] / (1 + shared[MATERN])
            linear_variance = PRIOR_LINEAR_VARIANCE / self.feature_count * shared[LINEAR]
            linear_variances = linear_variance * column_factors**2
            additive_scales = shared[ADDITIVE] * additive_factors[self.basis_feature_index]
            variances = PRIOR_ADDITIVE_VARIANCE / self.feature_count * additive_scales**2
            variances *= self.variance_fractions
            variances[: len(linear_variances)] += linear_variances
        covariance = Covariance(
            inverse_length_scales=scales,
            matern_weight=matern_weight,
            feature_map=self.feature_map,
            feature_variances=variances,
        )
        warp = SqrtWarp(strengths, self.warp_offset)
        return UnpackedParameters(covariance, noise_variance, warp, linear_variances)

    def compute_loss_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        covariance, noise_variance, warp, linear_variances = self.unpack(point)
        training = self.training
        matern_weight = covariance.matern_weight

        # The covariance matrix is built here because the gradient needs its components.
        points = training.x * covariance.inverse_length_scales
        squared_distances = compute_squared_distances(points, points)
        gaussian = evaluate_gaussian(squared_distances)
        matrix = gaussian + 1
        if not self.rbf_only:
            matern_excess, matern_decay = evaluate_matern32(squared_distances)
            matern_excess -= gaussian
            scaled_basis = self.basis * np.sqrt(covariance.feature_variances)
            matrix += scaled_basis @ scaled_basis.T
            matrix += matern_weight * matern_excess
        factor = factorize_with_noise(matrix, noise_variance / training.row_weights)
        loss, grad_matrix, grad_warp = self._compute_negative_log_likelihood(factor, warp)

        gradient = np.zeros(len(point))
        grad_shared, grad_scales, grad_additive, _ = np.split(gradient, self.section_ends)  # views
        gradient[self.section_ends[-1] :] = grad_warp
        tuned_noise = noise_variance - self.config.min_noise_variance
        grad_shared[NOISE] = tuned_noise * (grad_matrix.diagonal() / training.row_weights).sum()
        radial_derivative = gaussian  # minus twice the kernel's derivative in the squared distance
        if not self.rbf_only:
            grad_matern = np.vdot(grad_matrix, matern_excess)
            grad_shared[MATERN] = matern_weight * (1 - matern_weight) * grad_matern / 2
            grad_variances = np.einsum("rf,rf->f", grad_matrix @ self.basis, self.basis)
            grad_linear = grad_variances[: len(linear_variances)] * linear_variances
            grad_scales += np.bincount(training.feature_index, grad_linear)
            grad_log_variances = grad_variances * covariance.feature_variances
            grad_additive += np.bincount(self.basis_feature_index, grad_log_variances)
            grad_additive -= grad_scales  # removes the linear kernel's part
            grad_shared[LINEAR] = grad_linear.sum() / 2
            grad_shared[ADDITIVE] = grad_additive.sum()
            radial_derivative *= 1 - matern_weight
            radial_derivative += 3 * matern_weight * matern_decay
        pair_weights = np.multiply(grad_matrix, radial_derivative, out=radial_derivative)
        cross_terms = ((pair_weights @ points) * points).sum(axis=0)
        grad_column_scales = cross_terms - pair_weights.sum(axis=0) @ points**2
        grad_scales += np.bincount(training.feature_index, grad_column_scales)
        grad_shared[SCALE] = grad_column_scales.sum()

        grad_prior = self.prior_precisions * point
        row_count = len(training)
        return (loss + grad_prior @ point / 2) / row_count, (gradient + grad_prior) / row_count

    def _compute_negative_log_likelihood(
        self, factor: np.ndarray, warp: SqrtWarp
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the loss, twice its gradient in the covariance, and its gradient in the log warp.

        `factor` is the Cholesky factor of the covariance. Each target's output scale is profiled
        out. Classes have one common scale and, being dependent, count as fewer outputs.
        """
        inverse = cholesky.invert_matrix(factor)
        values = self._compute_latent_values(warp)
        row_count, output_count = values.shape
        alpha = inverse @ values
        quadratic_forms = (values * alpha).sum(axis=0) + 1e-12
        effective_outputs = output_count
        if self.training.is_classification:
            quadratic_forms = np.full(output_count, quadratic_forms.mean())
            effective_outputs = np.sqrt(output_count - 1)
        data_term = row_count * np.log(quadratic_forms).mean() / 2
        loss = effective_outputs * (data_term + np.log(factor.diagonal()).sum())
        scaled_alpha = alpha * np.sqrt(row_count / quadratic_forms / output_count)
        grad_matrix = np.subtract(inverse, scaled_alpha @ scaled_alpha.T, out=inverse)
        grad_matrix *= effective_outputs
        if not self.is_warped:
            return loss, grad_matrix, np.zeros(0)

        shifted = self.training.y - warp.offset
        jacobian = np.sqrt(1 + warp.strength * shifted)  # of the targets in the latent values
        grad_values = -warp.strength * shifted**2 / (jacobian * (1 + jacobian) ** 2)
        grad_values = grad_values - grad_values.mean(axis=0)
        grad_data_term = row_count / quadratic_forms * (alpha * grad_values).sum(axis=0)
        grad_log_jacobian = (1 - jacobian**-2).sum(axis=0) / 2
        return loss + np.log(jacobian).sum(), grad_matrix, grad_data_term + grad_log_jacobian

    def _compute_latent_values(self, warp: SqrtWarp) -> np.ndarray:
        """Return the warped and centered targets."""
        values = warp.transform(self.training.y)
        return values - values.mean(axis=0)
