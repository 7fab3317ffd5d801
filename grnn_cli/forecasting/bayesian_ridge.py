"""Ridge regression with autocorrelated errors, and an empirical Bayes penalty for each group."""

from dataclasses import dataclass

import numpy as np

from grnn_cli.forecasting.histories import EPSILON

ITERATION_COUNT = 3
INITIAL_AUTOCORRELATION = 0.5
AUTOCORRELATION_EXPONENT = 3  # reduces the estimate, since a forecast looks several steps ahead
HUBER_THRESHOLD = 2.0  # in mean absolute residuals
VARIANCE_INFLATION = 2.0  # clustered residuals carry less information than independent ones
MIN_RELATIVE_RIDGE = 1e-7  # relative to a group's sum of squares
MAX_RELATIVE_RIDGE = 1e4


@dataclass(frozen=True)
class RegressionData:
    """The regression of one series. Rows are quasi-differenced (Cochrane and Orcutt, 1949)."""

    x: np.ndarray  # (steps, columns)
    y: np.ndarray  # (steps,)
    is_observed: np.ndarray  # False where y is imputed
    group_index: np.ndarray  # (columns,); negative for a column that keeps its prior coefficient

    def solve(self, prior: np.ndarray) -> np.ndarray:
        """Return the coefficients, shrunk toward `prior`, with Huber weights on the rows."""
        if self.group_index.max() < 0:
            return prior
        y = self.y - self.x @ prior
        ridges = None
        autocorrelation = INITIAL_AUTOCORRELATION
        weights = np.ones(len(y) - 1)
        for _ in range(ITERATION_COUNT):
            cross_products = self.compute_cross_products(y, autocorrelation, weights)
            row_count = weights @ self.is_observed[1:]
            coefficients, ridges = _update_ridges(
                cross_products, row_count, self.group_index, ridges
            )
            residuals = y - self.x @ coefficients
            residuals -= residuals.mean()
            correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals + EPSILON**2)
            autocorrelation = max(0, correlation) ** AUTOCORRELATION_EXPONENT
            innovations = np.abs(residuals[1:] - autocorrelation * residuals[:-1])
            threshold = HUBER_THRESHOLD * innovations.mean() + EPSILON
            weights = 1 / np.maximum(innovations / threshold, 1)
        return prior + coefficients

    def compute_cross_products(
        self, y: np.ndarray, autocorrelation: float, weights: np.ndarray
    ) -> np.ndarray:
        """Return the weighted Gram matrix of [x | `y`], after quasi-differencing and centering."""
        rows = np.column_stack([self.x, y])
        rows = rows[1:] - autocorrelation * rows[:-1]
        weights = weights * self.is_observed[1:]
        rows -= weights @ rows / (weights.sum() + EPSILON)
        rows *= np.sqrt(weights)[:, None]
        return rows.T @ rows


def solve_pooled(datasets: list[RegressionData]) -> np.ndarray:
    """Return one set of coefficients for all `datasets`, each weighted by its inverse variance."""
    group_index = np.max([data.group_index for data in datasets], axis=0)
    pooled_products = np.zeros((len(group_index) + 1, len(group_index) + 1))
    pooled_rows = 0
    for data in datasets:
        row_count = len(data.y) - 1
        products = data.compute_cross_products(data.y, INITIAL_AUTOCORRELATION, np.ones(row_count))
        if products[-1, -1] > EPSILON:
            pooled_products += products * row_count / products[-1, -1]
            pooled_rows += row_count
    coefficients = np.zeros(len(group_index))
    if pooled_rows and group_index.max() >= 0:
        ridges = None
        for _ in range(ITERATION_COUNT):
            coefficients, ridges = _update_ridges(pooled_products, pooled_rows, group_index, ridges)
    return coefficients


def _update_ridges(
    cross_products: np.ndarray, row_count: float, group_index: np.ndarray, ridges: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients for `ridges`, and new ridges by the evidence update (MacKay, 1992).

    `ridges` has an entry for each column with a nonnegative `group_index`, or is None at first.
    """
    active = np.flatnonzero(group_index >= 0)
    groups = group_index[active]
    gram = cross_products[np.ix_(active, active)]
    moments = cross_products[active, -1]
    total_squares = cross_products[-1, -1]

    def sum_by_group(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values)[groups]

    group_squares = sum_by_group(np.diag(gram)) + EPSILON
    if ridges is None:
        ridges = group_squares / max(row_count, 1)
    inverse = np.linalg.inv(gram + np.diag(ridges))
    solution = inverse @ moments
    effective_parameters = np.maximum(1 - ridges * np.diag(inverse), 0)
    residual_squares = total_squares - solution @ moments - solution**2 @ ridges
    residual_squares = max(residual_squares, EPSILON * total_squares)
    degrees_of_freedom = max(row_count - 1 - effective_parameters.sum(), 1)
    noise = VARIANCE_INFLATION * residual_squares / degrees_of_freedom
    ridges = noise * sum_by_group(effective_parameters) / (sum_by_group(solution**2) + EPSILON**3)
    ridges = np.clip(ridges, MIN_RELATIVE_RIDGE * group_squares, MAX_RELATIVE_RIDGE * group_squares)
    coefficients = np.zeros(len(group_index))
    coefficients[active] = solution
    return coefficients, ridges
