"""Linear maps, fitted by least squares, ridge regression and logistic regression."""

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.probabilities import compute_log_loss
from grnn_cli.numerics import lbfgs
from grnn_cli.serializable import serializable

RIDGE_GRID = 10.0 ** np.arange(-11, 1.1, 0.5)  # relative to the Gram matrix's largest eigenvalue
MAX_LOO_ROWS = 4000  # the first rows, on which the leave-one-out error is computed
MAX_EINSUM_OUTPUTS = 16  # with more outputs, only a BLAS product is fast enough
LOGISTIC_RIDGE = 1.0  # for standardized features; keeps coefficients finite on separable classes


@serializable("Line", keys={"coefficients": "slopes"})
class LinearMap:
    """The affine function features @ coefficients + intercept."""

    coefficients: np.ndarray  # (features, outputs)
    intercept: np.ndarray  # (outputs,)

    def predict(self, features: np.ndarray) -> np.ndarray:
        if self.coefficients.shape[1] > MAX_EINSUM_OUTPUTS:
            return features @ self.coefficients + self.intercept
        # Unlike BLAS with a single column, einsum rounds a row identically in any batch.
        return np.einsum("rf,fk->rk", features, self.coefficients) + self.intercept


def fit_least_squares(x: np.ndarray, training: TrainingSet) -> LinearMap:
    """Regress `training.y` on `x` by weighted least squares. `x` is overwritten."""
    sqrt_weights = training.row_weights[:, None] ** 0.5
    x_mean = training.compute_weighted_mean(x)
    y_mean = training.compute_weighted_mean(training.y)
    x -= x_mean
    x *= sqrt_weights
    coefficients = np.linalg.lstsq(x, (training.y - y_mean) * sqrt_weights, rcond=1e-10)[0]
    return LinearMap(coefficients, y_mean - x_mean @ coefficients)


def fit_ridge(features: np.ndarray, y: np.ndarray) -> tuple[LinearMap, np.ndarray]:
    """Fit ridge regression with the penalty of RIDGE_GRID that has the lowest leave-one-out error.

    The intercept is not penalized. Return the map, and the leave-one-out predictions for the first
    MAX_LOO_ROWS rows.
    """
    feature_mean = features.mean(axis=0)
    y_mean = y.mean(axis=0)
    centered = features - feature_mean
    eigenvalues, eigenvectors = np.linalg.eigh(centered.T @ centered)
    ridges = RIDGE_GRID * (eigenvalues.max() + 1e-100)
    inverse_eigenvalues = 1 / (eigenvalues.clip(0)[:, None] + ridges)  # (features, ridges)
    moments = eigenvectors.T @ (centered.T @ (y - y_mean))
    rotated = centered[:MAX_LOO_ROWS] @ eigenvectors
    fitted = (
        np.tensordot(rotated, inverse_eigenvalues[:, :, None] * moments[:, None, :], 1) + y_mean
    )
    # The leave-one-out residual is the residual divided by one minus the leverage.
    denominators = np.maximum(1 - 1 / len(y) - rotated**2 @ inverse_eigenvalues, 1e-9)
    residuals = (y[:MAX_LOO_ROWS, None] - fitted) / denominators[:, :, None]
    best = (residuals**2).sum(axis=(0, 2)).argmin()
    coefficients = eigenvectors @ (inverse_eigenvalues[:, best, None] * moments)
    linear_map = LinearMap(coefficients, y_mean - feature_mean @ coefficients)
    return linear_map, y[:MAX_LOO_ROWS] - residuals[:, best]


def fit_logistic(
    x: np.ndarray,
    y: np.ndarray,
    ridge: float = LOGISTIC_RIDGE,
    sample_weight: np.ndarray | None = None,
) -> LinearMap:
    """Fit L2-penalized multinomial logistic regression, and return the map from `x` to logits."""
    row_weights = np.ones(len(x)) if sample_weight is None else sample_weight

    def unpack_point(point: np.ndarray) -> LinearMap:
        matrix = point.reshape(-1, y.shape[1])
        return LinearMap(matrix[:-1], matrix[-1])

    def compute_loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        linear_map = unpack_point(point)
        coefficients = linear_map.coefficients
        logits = x @ coefficients + linear_map.intercept
        loss, grad_logits = compute_log_loss(logits, y, row_weights)
        loss += ridge * (coefficients**2).sum() / 2
        gradient = np.vstack([x.T @ grad_logits + ridge * coefficients, grad_logits.sum(axis=0)])
        return loss / len(x), gradient.ravel() / len(x)

    initial_point = np.zeros((x.shape[1] + 1) * y.shape[1])
    point = lbfgs.minimize(
        compute_loss_and_gradient, initial_point, max_iterations=200, tolerance=1e-7
    )
    return unpack_point(point)
