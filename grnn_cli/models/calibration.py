"""Probability calibration by temperature scaling with class biases."""

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.probabilities import compute_log_loss
from grnn_cli.numerics import lbfgs

DEFAULT_INVERSE_TEMPERATURE = 5.0  # the prior median, for scores that are fitted to 0 and 1
PRIOR_PRECISION = 4.0  # of the normal priors on the log inverse temperature and on the biases


def calibrate_scores(training: TrainingSet, oof_scores: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the factor and the class biases that turn `oof_scores` into calibrated logits."""
    y_true = training.y[training.validation_indices]
    row_weights = training.row_weights[training.validation_indices]

    def compute_loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled_scores = oof_scores * (DEFAULT_INVERSE_TEMPERATURE * np.exp(point[0]))
        loss, grad_logits = compute_log_loss(scaled_scores + point[1:], y_true, row_weights)
        gradient = np.append(np.vdot(grad_logits, scaled_scores), grad_logits.sum(axis=0))
        return loss + PRIOR_PRECISION * point @ point / 2, gradient + PRIOR_PRECISION * point

    point = lbfgs.minimize(
        compute_loss_and_gradient, np.zeros(1 + y_true.shape[1]), max_iterations=30, tolerance=0.01
    )
    return float(DEFAULT_INVERSE_TEMPERATURE * np.exp(point[0])), point[1:]
