"""Gaussian kernel regression with fixed parameters: local constant or local linear."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grnn_cli import parallel
from grnn_cli.errors import require_consistent
from grnn_cli.models.grnn import local_regression
from grnn_cli.models.grnn.kernel_sums import KernelSums, sort_spatially
from grnn_cli.models.probabilities import normalize_rows
from grnn_cli.serializable import serializable

CELL_BATCH_SIZE = 2**20  # bounds the memory of a batch of queries
MAX_QUERY_BATCH_SIZE = 8192
MAX_QUERY_RADIUS = 1e6  # in data radii; beyond it, rounding makes all distances equal
QUERY_LEAF_SIZE = 16


@serializable(
    "Shape",
    keys={
        "linear_basis": "basis",
        "probability_floor": "floor",
        "inverse_temperature": "contrast",
        "max_leverage": "most_leverage",
    },
)
class KernelParameters:
    """A training row's weight is exp(-|(query - row) · metric|² / 2σ²)."""

    sigma: float
    metric: np.ndarray  # (columns, columns), or (columns,) for a diagonal matrix
    linear_basis: np.ndarray  # (columns, linear terms); no terms for a local constant fit
    ridge: float = 0.0  # on the linear terms
    probability_floor: float = 0.0  # keeps class probabilities above zero
    inverse_temperature: float = 1.0  # a local linear fit to one-hot targets is underconfident
    max_leverage: float | None = None  # limits the extrapolation of the local linear fit

    @classmethod
    def from_sigma(cls, sigma: float, column_count: int) -> KernelParameters:
        """Return an isotropic, local constant kernel with bandwidth `sigma`."""
        return cls(sigma, metric=np.ones(column_count), linear_basis=np.zeros((column_count, 0)))

    def rescale(self, unit: float) -> KernelParameters:
        """Return the equivalent parameters for features that are divided by `unit`."""
        return replace(self, sigma=self.sigma / unit, linear_basis=self.linear_basis * unit)

    def project(self, x: np.ndarray) -> np.ndarray:
        """Multiply `x` by the metric. A diagonal metric drops the columns where it is zero."""
        if self.metric.ndim == 2:
            return np.einsum("ri,ij->rj", x, self.metric)
        is_used = self.metric != 0
        if is_used.all():
            return x * self.metric
        return x.compress(is_used, axis=1) * self.metric[is_used]

    def compute_linear_weight(self, leverages: np.ndarray) -> np.ndarray:
        """Return the weight of the local linear estimate; the local mean gets the remainder."""
        assert self.max_leverage
        return np.sqrt(self.max_leverage / np.maximum(leverages, self.max_leverage))

    @property
    def beta(self) -> float:
        """1 / 2σ², kept finite and nonzero."""
        return 0.5 / min(max(self.sigma, 1e-140), 1e140) ** 2

    @property
    def inverse_bandwidths(self) -> np.ndarray:
        """The reciprocal of the bandwidth along each column's axis."""
        return np.linalg.norm(self.metric.reshape(len(self.metric), -1), axis=1) / self.sigma


class LeaveOneOutQueries(NamedTuple):
    """Links queries to training rows. Each excludes all rows within `embargo` of its group id."""

    row_indices: np.ndarray  # (queries,)
    group_ids: np.ndarray  # (training rows,)
    embargo: int


@serializable("Smoother", keys={"parameters": "shape", "sample_weight": "weights"})
class KernelRegressor:
    """The training rows, and the kernel that weights them."""

    x: np.ndarray
    y: np.ndarray
    parameters: KernelParameters
    sample_weight: np.ndarray | None = None  # multiplies the kernel weights

    def __post_init__(self) -> None:
        column_count = self.x.shape[1]
        require_consistent(len(self.x) == len(self.y) > 0)
        require_consistent(len(self.parameters.linear_basis) == column_count)
        metric_shapes = [(column_count,), (column_count, column_count)]
        require_consistent(self.parameters.metric.shape in metric_shapes)

    def estimate(
        self, queries: np.ndarray, leave_out: LeaveOneOutQueries | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimates at `queries`, and their squared distances to the nearest row."""
        parameters = self.parameters
        points = parameters.project(self._clip_queries(queries))
        estimates = np.empty((len(queries), self.y.shape[1]))
        nearest_distances = np.empty(len(queries))
        kernel_sums = self._kernel_sums
        query_ids = None
        if leave_out:
            query_ids = leave_out.group_ids[leave_out.row_indices]
            row_ids = leave_out.group_ids[kernel_sums.group_ids.astype(int)].astype(float)
            kernel_sums = replace(kernel_sums, group_ids=row_ids, embargo=leave_out.embargo)

        def estimate_batch(batch: np.ndarray) -> None:
            batch_ids = None if query_ids is None else query_ids[batch]
            sums = kernel_sums.compute_sums(points[batch], batch_ids)
            design = self.build_design_matrix(queries[batch])
            fit = local_regression.fit_local_regression(sums[:, :-1], design, parameters.ridge)
            estimates[batch] = fit.estimates
            nearest_distances[batch] = sums[:, -1]
            if parameters.max_leverage:
                shrinkage = 1 - parameters.compute_linear_weight(fit.leverages)
                estimates[batch] += shrinkage[:, None] * (fit.local_means - fit.estimates)

        order = np.arange(len(points))
        if self._uses_spatial_order:  # neighboring queries can skip the same tiles
            order = sort_spatially(points, QUERY_LEAF_SIZE)
        size = max(1, min(MAX_QUERY_BATCH_SIZE, CELL_BATCH_SIZE // kernel_sums.values.shape[1]))
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        parallel.parallel_map(estimate_batch, batches, "Predicting")
        lower, upper = self.prediction_bounds
        return np.clip(estimates, lower, upper), nearest_distances

    def get_sample_contributions(self, query: np.ndarray) -> np.ndarray:
        """Return each training row's weight in the estimate at the single row `query`.

        The weights sum to 1. For a local linear fit, some may be negative.
        """
        parameters = self.parameters
        query = query[None]
        squared_distances = (parameters.project(self.x - self._clip_queries(query)) ** 2).sum(
            axis=1
        )
        with np.errstate(over="ignore"):
            weights = np.exp((squared_distances.min() - squared_distances) * parameters.beta)
        if self.sample_weight is not None:
            weights *= self.sample_weight
        if not parameters.linear_basis.size:
            return weights / weights.sum()
        design = self.build_design_matrix(self.x)
        query_design = self.build_design_matrix(query)
        term_count = design.shape[1]
        gram = ((design.T * weights) @ design)[np.triu_indices(term_count)]
        means = np.append(gram / gram[0], np.zeros(term_count))[:, None]  # with a dummy target
        hat_vectors, _ = local_regression.solve_normal_equations(
            means, query_design.T, parameters.ridge
        )
        hat_vector = hat_vectors[:, 0]
        linear_weight = np.ones(1)
        if parameters.max_leverage:
            linear_weight = parameters.compute_linear_weight(query_design @ hat_vector)
        return weights / weights.sum() * (1 + linear_weight * (design @ hat_vector - 1))

    def build_design_matrix(self, x: np.ndarray) -> np.ndarray:
        """Center on a training row first, as a large offset would swamp the local variance."""
        return local_regression.build_design_matrix(x - self.x[0], self.parameters.linear_basis)

    @cached_property
    def prediction_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The range of the targets, extended on each side by its length for a local linear fit."""
        low = self.y.min(axis=0)
        high = self.y.max(axis=0)
        margin = high - low if self.parameters.linear_basis.size else 0
        return low - margin, high + margin

    @property
    def _uses_spatial_order(self) -> bool:
        """True if there are enough rows for their dimension that skipping tiles repays sorting."""
        dimension = self.parameters.project(self.x[:0]).shape[1]
        return len(self.x) > 2 ** (8 + min(dimension, 14) / 1.4)

    @cached_property
    def _kernel_sums(self) -> KernelSums:
        """The sums over the reordered rows. Their group ids are the original row indices."""
        order = np.arange(len(self.x))
        if self._uses_spatial_order:
            order = sort_spatially(self.parameters.project(self.x))
        design = self.build_design_matrix(self.x)[order]
        sample_weight = None if self.sample_weight is None else self.sample_weight[order]
        return KernelSums(
            rows=self.parameters.project(self.x[order]),
            values=local_regression.compute_summands(design, self.y[order], sample_weight),
            group_ids=order.astype(float),
            beta=self.parameters.beta,
        )

    @cached_property
    def _max_query_norm(self) -> float:
        radius = float(np.abs(self.x).max()) or 1.0
        return MAX_QUERY_RADIUS * radius * max(1.0, 1 / (self.parameters.beta * radius**2))

    def _clip_queries(self, queries: np.ndarray) -> np.ndarray:
        """Scale down extremely distant queries, which keeps their direction and nearest row."""
        norms = np.abs(queries).max(axis=1, keepdims=True, initial=0.0)
        return queries / np.maximum(norms / self._max_query_norm, 1.0)


def rectify_estimates(estimates: np.ndarray, floor: float) -> np.ndarray:
    """Make class `estimates` positive with a smooth ReLU, and scale each row's maximum to 1."""
    rectified = np.hypot(estimates, floor) + estimates
    return rectified / rectified.max(axis=1, keepdims=True)


def to_probabilities(estimates: np.ndarray, parameters: KernelParameters) -> np.ndarray:
    """Convert kernel regression `estimates` of one-hot targets to class probabilities."""
    rectified = rectify_estimates(estimates, parameters.probability_floor)
    return normalize_rows(rectified**parameters.inverse_temperature)
