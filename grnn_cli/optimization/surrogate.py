"""A posterior distribution of one output, for any type of model.

A Gaussian process is fitted to the observations, with the weighted prediction of the model as its
prior mean. It provides the variance, which most models lack, and corrects the predictions near
observations that the model fits badly or was not trained on.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.gaussian_process.likelihood import Hyperparameters, MarginalLikelihood
from grnn_cli.models.transforms import TrainingScaler
from grnn_cli.optimization.points import Observations
from grnn_cli.serialization.pipeline import Pipeline
from grnn_cli.validation.splits import SplitConstraints

MAX_ROWS = 600  # the observations that the process is conditioned on
MAX_TUNING_ROWS = 300  # of those, the rows that the hyperparameters are tuned on
# The model has weight n / (n + 200) in the prior mean, so half weight at 200 rows. With few rows,
# the process alone is more stable. n counts the model's calibration residuals, if it has them,
# and otherwise the rows of the surrogate.
HALF_WEIGHT_ROW_COUNT = 200
PENDING_POINT_NOISE = 1e-4  # a variance near 0, so that the next experiment is somewhere else


@dataclass(frozen=True)
class SurrogateModel:
    """A Gaussian process for one output. Its latent values are the scaled and warped output."""

    scaler: TrainingScaler
    hyperparameters: Hyperparameters
    centers: np.ndarray  # (rows, columns), scaled: the observations, then the pending points
    noise_variances: np.ndarray  # (rows,)
    residuals: np.ndarray  # (rows,): the latent values minus the prior mean
    offset: float  # the prior mean is offset + model_weight * the model's latent prediction
    model_weight: float
    inverse_cholesky: np.ndarray  # (rows, rows): of the covariance of `centers`, with noise

    @classmethod
    def fit(
        cls,
        pipeline: Pipeline,
        observations: Observations,
        column: int,
        ranking: np.ndarray | None = None,
    ) -> Self:
        """Fit the output at index `column`, on at most 600 observations.

        `ranking` has the indices of the observations, best first. The best 300 are always used,
        and the others are sampled at random.
        """
        indices = _select_rows(len(observations.points), ranking)
        x = observations.points.x[indices]
        y = list(observations.outputs.values())[column][indices, None]
        encoder = pipeline.encoder
        training = TrainingSet(
            x=x,
            y=y,
            constraints=SplitConstraints(np.arange(len(x))),
            feature_names=tuple(encoder.feature_names),
            feature_index=encoder.feature_index,
            is_indicator=encoder.is_indicator,
        )
        scaler = TrainingScaler.fit(training, None)
        scaled = scaler.transform(training)
        likelihood = MarginalLikelihood(
            scaled.subsample(MAX_TUNING_ROWS), min_targets=scaled.y.min(axis=0), rbf_only=False
        )
        hyperparameters = likelihood.maximize()

        predicted = pipeline.model.without_quantization().predict(x)[:, column]
        model_row_count = len(pipeline.interval.scores) if pipeline.interval else len(x)
        model_weight = model_row_count / (model_row_count + HALF_WEIGHT_ROW_COUNT)
        latent_targets = hyperparameters.warp.transform(scaled.y)[:, 0]
        residuals = latent_targets - model_weight * _to_latent(scaler, hyperparameters, predicted)
        offset = float(residuals.mean())
        noise_variances = np.full(len(x), hyperparameters.noise_variance)
        covariance = hyperparameters.covariance
        return cls(
            scaler=scaler,
            hyperparameters=hyperparameters,
            centers=scaled.x,
            noise_variances=noise_variances,
            residuals=residuals - offset,
            offset=offset,
            model_weight=model_weight,
            inverse_cholesky=covariance.compute_inverse_factor(scaled.x, noise_variances),
        )

    def sample_posterior(
        self,
        x: np.ndarray,
        predicted: np.ndarray,
        deviates: np.ndarray,
        include_noise: bool = False,
    ) -> np.ndarray:
        """Return the output for each standard normal deviate, with shape (deviates, points).

        A sample is the posterior mean after one more measurement at that point of `x`, or with
        `include_noise`, the measurement itself. `predicted` is the model's prediction at `x`.
        """
        hyperparameters = self.hyperparameters
        mean, variance = self._predict_residuals(self.scaler.feature_scaler.transform(x))
        # The updated mean varies less than the measurement, so a replicate has little value.
        noisy_variance = variance + hyperparameters.noise_variance
        variance = noisy_variance if include_noise else variance**2 / noisy_variance
        latent_predictions = _to_latent(self.scaler, hyperparameters, predicted)
        mean += self.offset + self.model_weight * latent_predictions
        samples = mean + deviates[:, None] * np.sqrt(variance) * hyperparameters.output_scales
        return self.scaler.target_scaler.inverse_transform(
            hyperparameters.warp.inverse_transform(samples)
        )

    def add_pending_points(self, x: np.ndarray) -> Self:
        """Return a copy that is conditioned on `x`, as if measured at the posterior mean."""
        scaled_x = self.scaler.feature_scaler.transform(x)
        centers = np.vstack([self.centers, scaled_x])
        noise_variances = np.append(self.noise_variances, np.full(len(x), PENDING_POINT_NOISE))
        pending_residuals, _ = self._predict_residuals(scaled_x)
        covariance = self.hyperparameters.covariance
        return replace(
            self,
            centers=centers,
            noise_variances=noise_variances,
            residuals=np.append(self.residuals, pending_residuals),
            inverse_cholesky=covariance.compute_inverse_factor(centers, noise_variances),
        )

    def _predict_residuals(self, scaled_x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and variance of the residual at each point, without noise."""
        covariance = self.hyperparameters.covariance
        whitened = covariance.compute_matrix(scaled_x, self.centers) @ self.inverse_cholesky.T
        variance = covariance.compute_diagonal(scaled_x) - (whitened**2).sum(axis=1)
        return whitened @ (self.inverse_cholesky @ self.residuals), variance.clip(0)


def _select_rows(row_count: int, ranking: np.ndarray | None) -> np.ndarray:
    """Return at most MAX_ROWS distinct indices: up to half from `ranking`, the others random."""
    indices = np.random.default_rng(0).permutation(row_count)
    if ranking is not None:
        indices = np.array(list(dict.fromkeys([*ranking[: MAX_ROWS // 2], *indices[:MAX_ROWS]])))
    return indices[:MAX_ROWS]


def _to_latent(
    scaler: TrainingScaler, hyperparameters: Hyperparameters, predicted: np.ndarray
) -> np.ndarray:
    """Scale and warp the model's predictions, clipped to the domain of the warp."""
    scaled = scaler.target_scaler.transform(predicted[:, None])
    warp = hyperparameters.warp
    return warp.transform(np.maximum(scaled, warp.offset))[:, 0]
