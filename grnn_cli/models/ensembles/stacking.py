"""Stacking (Wolpert, 1992): convex weights over models, fitted to their out-of-fold predictions.

On few rows, the weights with the lowest error mostly fit sampling noise. A Dirichlet prior
therefore shrinks them toward weights that depend only on each model's individual error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from grnn_cli.models.base import Model, TrainingSet
from grnn_cli.models.composite import AverageModel
from grnn_cli.models.probabilities import compute_log_loss, softmax
from grnn_cli.models.transforms import PROBABILITY_EPSILON, TemperatureScaling, TransformedModel
from grnn_cli.numerics import lbfgs

PRIOR_ROWS = 30.0  # the concentration of the prior, as an equivalent row count
PRIOR_EXPONENT = 8  # a model with 10% more loss gets about half the prior weight
LOG_LOSS_OFFSET = 10.0  # added to summed log losses, as a few rows can cause such a difference
TEMPERATURE_PRIOR_PRECISION = 10.0  # of the normal prior on the log inverse temperature
MIN_WEIGHT = 0.02  # a model with less weight is not worth storing and running
STACKING_FOLD_COUNT = 5  # of the validation rows

# From the weights and the inverse temperature to the negative log likelihood, its gradient in the
# weights, and its derivative in the log inverse temperature.
StackingLoss = Callable[[np.ndarray, float], tuple[float, np.ndarray, float]]


@dataclass(frozen=True)
class StackingWeights:
    """A weighted mean of models, optionally followed by temperature scaling."""

    weights: np.ndarray
    temperature_scaling: TemperatureScaling | None = None  # averaging makes models underconfident

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        """Combine `predictions` of shape (rows, outputs, models)."""
        mean = predictions @ self.weights
        if self.temperature_scaling:
            return self.temperature_scaling.inverse_transform(mean)
        return mean

    def combine_models(self, models: Sequence[Model]) -> Model:
        """Return the ensemble of those `models` that have a nonzero weight."""
        indices = np.flatnonzero(self.weights).tolist()
        members = tuple(models[index].without_std() for index in indices)
        average = AverageModel(members, self.weights[indices])
        if not self.temperature_scaling:
            return average
        return TransformedModel(
            input_transforms=(), model=average, output_transforms=(self.temperature_scaling,)
        )


def fit_stacking_weights(
    training: TrainingSet,
    oof_predictions: list[np.ndarray],
    prior_factors: np.ndarray,
    fit_temperature: bool = False,
) -> tuple[StackingWeights, np.ndarray]:
    """Fit weights to the models' `oof_predictions`. `prior_factors` scale their prior weights.

    Return the weights and the ensemble's out-of-fold predictions. Those are cross-fitted: each
    row is predicted with weights that were fitted without it.
    """
    predictions = np.stack(oof_predictions, axis=-1)
    if not len(predictions):
        return StackingWeights(prior_factors / prior_factors.sum()), oof_predictions[0]
    indices = training.validation_indices
    y_true = training.y[indices]
    row_weights = training.row_weights[indices]
    losses = np.column_stack([training.compute_losses(item, y_true) for item in oof_predictions])
    if not training.is_classification:
        residuals = (predictions - y_true[:, :, None]) / training.target_std[:, None]

    def fit_weights(mask: np.ndarray) -> StackingWeights:
        if training.is_classification:
            model_losses = row_weights[mask] @ losses[mask] + LOG_LOSS_OFFSET
            loss = _make_log_loss(
                predictions[mask], y_true[mask], row_weights[mask], fit_temperature
            )
        else:  # the prior uses absolute errors, so that one outlier cannot determine it
            model_losses = (row_weights[mask] @ np.sqrt(losses[mask])) ** 2 + 1e-100
            loss = _make_squared_loss(residuals[mask], row_weights[mask])
        prior = prior_factors * (model_losses.min() / model_losses) ** PRIOR_EXPONENT
        weights, inverse_temperature = _maximize_posterior(loss, prior / prior.sum())
        scaling = TemperatureScaling(inverse_temperature) if fit_temperature else None
        return StackingWeights(weights, scaling)

    groups = np.unique(training.constraints.group_ids[indices], return_inverse=True)[1]
    folds = groups * STACKING_FOLD_COUNT // (groups.max() + 1)
    cross_fitted = np.empty(y_true.shape)
    for fold in np.unique(folds):
        is_in_fold = folds == fold
        cross_fitted[is_in_fold] = fit_weights(~is_in_fold).predict(predictions[is_in_fold])
    return fit_weights(np.ones(len(folds), bool)), cross_fitted


def _maximize_posterior(loss: StackingLoss, prior_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the MAP weights and inverse temperature.

    A point holds the logits of the weights, followed by the log inverse temperature.
    """

    def compute_loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(point[None, :-1])[0]
        value, grad_weights, grad_temperature = loss(weights, np.exp(point[-1]))
        grad_temperature_prior = TEMPERATURE_PRIOR_PRECISION * point[-1]
        log_weight_prior = PRIOR_ROWS * prior_weights @ np.log(weights)
        value += grad_temperature_prior * point[-1] / 2 - log_weight_prior
        grad_logits = weights * (grad_weights - grad_weights @ weights)
        grad_logits += PRIOR_ROWS * (weights - prior_weights)
        return value, np.append(grad_logits, grad_temperature + grad_temperature_prior)

    initial_point = np.append(np.log(prior_weights + MIN_WEIGHT), 0)
    point = lbfgs.minimize(
        compute_loss_and_gradient, initial_point, max_iterations=40, tolerance=0.01
    )
    weights = softmax(point[None, :-1])[0]
    weights[weights < MIN_WEIGHT] = 0
    return weights / weights.sum(), float(np.exp(point[-1]))


def _make_squared_loss(residuals: np.ndarray, row_weights: np.ndarray) -> StackingLoss:
    """Return the Gaussian profile likelihood for `residuals` of shape (rows, targets, models)."""
    row_count = len(residuals)
    gram = np.einsum("r,rta,rtb->ab", row_weights, residuals, residuals)
    gram += np.diag(1e-12 * gram.diagonal() + 1e-100)  # stays positive definite despite rounding

    def compute_loss(weights: np.ndarray, _: float) -> tuple[float, np.ndarray, float]:
        squared_error = weights @ gram @ weights
        gradient = row_count * gram @ weights / squared_error
        return row_count * np.log(squared_error) / 2, gradient, 0.0

    return compute_loss


def _make_log_loss(
    predictions: np.ndarray, y_true: np.ndarray, row_weights: np.ndarray, fit_temperature: bool
) -> StackingLoss:
    def compute_loss(
        weights: np.ndarray, inverse_temperature: float
    ) -> tuple[float, np.ndarray, float]:
        mean = np.tensordot(predictions, weights, 1) + PROBABILITY_EPSILON
        logits = np.log(mean) * inverse_temperature
        value, grad_logits = compute_log_loss(logits, y_true, row_weights)
        grad_weights = np.tensordot(grad_logits * inverse_temperature / mean, predictions)
        grad_temperature = float(np.vdot(grad_logits, logits)) if fit_temperature else 0.0
        return value, grad_weights, grad_temperature

    return compute_loss
