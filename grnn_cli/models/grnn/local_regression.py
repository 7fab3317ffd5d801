"""Local constant (Nadaraya-Watson) and local linear estimates from kernel-weighted sums.

Both are a ridge regression on a design matrix of shape (rows, terms): a column of ones, followed
by the linear terms, if any. A query's sums are the upper triangle of DᵀWD, followed by DᵀWy.
Internally, queries are on the last axis, so that each operation is vectorized over them.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

ROW_BATCH_SIZE = 4096  # keeps intermediate arrays in the CPU cache
RELATIVE_JITTER = 1e-13  # exceeds rounding errors, so that no pivot vanishes

# From the gradient of a loss in the estimates to its gradient in the sums and in the log ridge.
BackwardFunction = Callable[[np.ndarray], tuple[np.ndarray, float]]


class LocalFit(NamedTuple):
    """The local regressions of a batch of queries."""

    estimates: np.ndarray  # (queries, outputs)
    local_means: np.ndarray  # the local constant estimates
    leverages: np.ndarray  # 1 + the squared Mahalanobis distance from the query's weighted rows
    backward: BackwardFunction


def build_design_matrix(x: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return a column of ones, followed by the projections of `x` on the columns of `basis`."""
    # Unlike a BLAS product, einsum rounds a row identically in any batch.
    return np.column_stack([np.ones(len(x)), np.einsum("ri,is->rs", x, basis)])


def compute_summands(
    design: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None, dtype: DTypeLike = float
) -> np.ndarray:
    """Return each training row's term of the sums, before kernel weighting."""
    left, right, _ = _get_triangle_indices(design.shape[1])
    summands = np.empty((len(y), len(left) + design.shape[1] * y.shape[1]), dtype)
    for start in range(0, len(y), ROW_BATCH_SIZE):
        batch = slice(start, start + ROW_BATCH_SIZE)
        terms = design[batch]
        moments = terms[:, :, None] * y[batch, None, :]
        summands[batch, : len(left)] = terms[:, left] * terms[:, right]
        summands[batch, len(left) :] = moments.reshape(len(terms), -1)
    if sample_weight is not None:
        summands *= sample_weight[:, None]
    return summands


def fit_local_regression(sums: np.ndarray, design: np.ndarray, ridge: float) -> LocalFit:
    """Solve each query's regression from its `sums`, and evaluate it at its row of `design`."""
    left, right, _ = _get_triangle_indices(design.shape[1])
    total_weight = np.where(sums[:, 0] > 0, sums[:, 0], 1.0)  # the sum is 0 if all were excluded
    means = np.divide(sums.T, total_weight, order="C")
    hat_vectors, coefficients = solve_normal_equations(means, design.T, ridge)

    def backpropagate(grad_estimates: np.ndarray) -> tuple[np.ndarray, float]:
        grad_scaled = grad_estimates.T / total_weight
        # The gradient in DᵀWD is the outer product of the hat vector and this adjoint.
        adjoint = -(coefficients * grad_scaled).sum(axis=1)
        is_off_diagonal = (left != right)[:, None]
        grad_gram = hat_vectors[left] * adjoint[right]
        grad_gram = grad_gram + is_off_diagonal * hat_vectors[right] * adjoint[left]
        grad_ridge = ridge * (hat_vectors[1:] * adjoint[1:]).sum(axis=0)
        grad_gram[0] += grad_ridge  # the ridge is relative to the total weight
        grad_moments = (hat_vectors[:, None] * grad_scaled).reshape(-1, len(total_weight))
        return np.vstack([grad_gram, grad_moments]).T, float(grad_ridge @ total_weight)

    estimates = (design.T[:, None] * coefficients).sum(axis=0).T
    return LocalFit(
        estimates=estimates,
        local_means=means[len(left) : len(left) + estimates.shape[1]].T,
        leverages=(design.T * hat_vectors).sum(axis=0),
        backward=backpropagate,
    )


def solve_normal_equations(
    means: np.ndarray, query_terms: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each query's normal equations. The intercept is not penalized.

    `means` is (sums, queries), normalized by the total weight. `query_terms` is (terms, queries).
    Return the hat vectors, which are the solutions for `query_terms` as the right-hand side, and
    the coefficients, of shape (terms, outputs, queries).
    """
    term_count, query_count = query_terms.shape
    left, _, packed_index = _get_triangle_indices(term_count)
    moments = means[len(left) :].reshape(term_count, -1, query_count)
    system = np.concatenate([means[packed_index], query_terms[:, None], moments], axis=1)
    system[0, 0] = 1.0
    for k in range(1, term_count):
        system[k, k] += ridge + RELATIVE_JITTER * system[k, k]
    for k in range(term_count):  # Gaussian elimination; positive definite, so without pivoting
        row = system[k, k + 1 :]
        row /= np.maximum(system[k, k], 0.5 * ridge if k else 1.0)
        system[k + 1 :, k + 1 :] -= system[k + 1 :, k, None] * row
    for k in range(term_count - 1, 0, -1):
        system[:k, term_count:] -= system[:k, k, None] * system[k, term_count:]
    return system[:, term_count], system[:, term_count + 1 :]


@cache
def _get_triangle_indices(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows and columns of an upper triangle, and each matrix entry's index in it."""
    left, right = np.triu_indices(size)
    packed_index = np.empty((size, size), int)
    packed_index[left, right] = packed_index[right, left] = np.arange(len(left))
    return left, right, packed_index
