"""Tuning of kernel parameters on the exact leave-one-out error, with analytic gradients."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from grnn_cli.models.grnn import local_regression
from grnn_cli.models.grnn.kernel_sums import KernelSums, sort_spatially
from grnn_cli.models.grnn.loops import TILE_SIZE
from grnn_cli.models.grnn.regressor import KernelParameters, rectify_estimates, to_probabilities
from grnn_cli.numerics import lbfgs

BandwidthMode = Literal["fixed", "single", "per-feature", "full"]

# The error is measured at a sample of query rows, each against all rows.
MIN_QUERY_COUNT = 300
MAX_QUERY_COUNT = 8000
QUERY_FLOP_BUDGET = 1.2e9  # pairs × columns, within those bounds
MAX_UNSORTED_ROWS = 16 * TILE_SIZE
SEARCH_WEIGHT_TOLERANCE = 1e-2  # tuning needs the trend of the error, not its last digits
EXACT_WEIGHT_TOLERANCE = 1e-14
SINGLE_PRECISION_RIDGE = 3e-5  # of a term's variance; a smaller ridge needs float64

MAX_ITERATIONS = 25
TOLERANCE = 5e-3  # in the log of the error
MIN_IMPROVEMENT_SCALE = 10.0  # over the row count: a smaller improvement only fits sampling noise
# Normal priors, which matter only on few rows: on each feature's log bandwidth around the shared
# one (keyed by is_classification), and on each entry of a full metric's mixing matrix.
BANDWIDTH_PENALTY = {False: 2.0, True: 3.0}
MIXING_PENALTY = 100
WEAK_PENALTY = 1e-5  # only keeps a parameter finite
PRUNING_THRESHOLDS = (0.0, 0.02, 0.1)  # relative to the largest standardized inverse bandwidth
LEVERAGE_ALLOWANCE = 10.0  # a factor on the 90% quantile of the leave-one-out leverages
MAX_BASIS_ROWS = 4000
MAX_BASIS_CELLS = 500_000  # rows × columns from which principal axes are computed

# The indices of the parameters that every structure has, in the optimized vector.
RIDGE, FLOOR, TEMPERATURE, SHARED_SCALE = range(4)
SHARED_PARAMETER_COUNT = 4


class KernelStructure(NamedTuple):
    """Which parameters a kernel has."""

    bandwidth_mode: BandwidthMode
    degree: int  # 0 for local constant, 1 for local linear


class LossGradients(NamedTuple):
    """Minus twice the mean log likelihood, and its gradients. The last two are in log space."""

    value: float
    grad_estimates: np.ndarray
    grad_floor: float = 0.0
    grad_inverse_temperature: float = 0.0


class ForwardPass(NamedTuple):
    """The leave-one-out loss, and the intermediate results that its gradient needs."""

    loss: LossGradients
    kernel_sums: KernelSums
    fit: local_regression.LocalFit
    nearest_distances: np.ndarray


@dataclass(frozen=True)
class BandwidthData:
    """Centered rows to tune on. A query excludes the rows within `embargo` of its group id."""

    x: np.ndarray
    y: np.ndarray
    group_ids: np.ndarray
    embargo: float
    feature_index: np.ndarray  # the columns of one feature have one bandwidth
    is_classification: bool
    sample_weight: np.ndarray | None = None


def tune_parameters(
    data: BandwidthData, structure: KernelStructure, initial: KernelParameters
) -> KernelParameters:
    """Minimize the leave-one-out error by L-BFGS from `initial`, and set the leverage limit."""
    objective = LeaveOneOutObjective(data, structure, initial)
    tolerance = max(TOLERANCE, MIN_IMPROVEMENT_SCALE / len(data.x))
    point = lbfgs.minimize(
        objective.compute_loss_and_gradient, objective.initial_point, MAX_ITERATIONS, tolerance
    )
    parameters = objective.to_parameters(point)
    if not structure.degree:
        return parameters
    fit = objective.run_forward_pass(parameters).fit
    typical_leverage = max(float(np.quantile(fit.leverages, 0.9)), 1.0)
    # Leverage multiplies the noise variance, which is acceptable up to the variance of the targets.
    noise_variance = ((fit.estimates - objective.y) ** 2).mean() + 1e-12
    signal_to_noise = float(objective.y.var(axis=0).mean() / noise_variance)
    max_leverage = max(LEVERAGE_ALLOWANCE * typical_leverage, signal_to_noise)
    return replace(parameters, max_leverage=max_leverage)


def scan_bandwidths(
    data: BandwidthData, initial: KernelParameters, factors: np.ndarray
) -> KernelParameters:
    """Return `initial` with the bandwidth multiplied by the best of `factors`.

    This is a grid search, because the gradient vanishes for very small and very large bandwidths.
    Columns with large bandwidths are first removed from a diagonal metric if that lowers the error.
    """
    objective = LeaveOneOutObjective(data, KernelStructure("single", 0), initial)

    def select_best(candidates: list[KernelParameters]) -> KernelParameters:
        return min(candidates, key=lambda item: objective.run_forward_pass(item).loss.value)

    if initial.metric.ndim == 1:
        scales = np.abs(initial.metric) * data.x.std(axis=0)
        masks = np.unique([scales >= limit * scales.max() for limit in PRUNING_THRESHOLDS], axis=0)
        if len(masks) > 1:
            initial = select_best(
                [replace(initial, metric=initial.metric * mask) for mask in masks]
            )
    return select_best([replace(initial, sigma=initial.sigma * factor) for factor in factors])


def compute_linear_basis(
    x: np.ndarray, y: np.ndarray, parameters: KernelParameters, max_terms: int
) -> np.ndarray:
    """Return the directions of the local linear terms, with shape (columns, at most `max_terms`).

    With more columns than `max_terms`, they are the global ridge regression coefficients and then
    the principal axes, both after scaling the columns by the inverse bandwidths of `parameters`.
    """
    column_count = x.shape[1]
    if column_count <= max_terms:
        return np.eye(column_count)
    scales = parameters.inverse_bandwidths / parameters.inverse_bandwidths.max()
    sample_size = min(MAX_BASIS_ROWS, MAX_BASIS_CELLS // column_count)
    indices = np.random.default_rng(0).permutation(len(x))[:sample_size]
    u, singular_values, axes = np.linalg.svd(x[indices] * scales, full_matrices=False)
    ridge = singular_values @ singular_values / len(u)
    inverse_values = singular_values / (singular_values**2 + ridge + 1e-300)
    targets = y[indices, : max(1, max_terms // 2)]
    coefficients = axes.T @ (inverse_values[:, None] * (u.T @ targets))
    basis = np.linalg.qr(np.column_stack([coefficients, axes[:max_terms].T]))[0]
    return scales[:, None] * basis[:, :max_terms]


class LeaveOneOutObjective:
    """The penalized leave-one-out error, as a function of a vector of changes to `initial`.

    The vector holds log factors on the ridge, the probability floor, the inverse temperature and
    the entire metric. For per-feature bandwidths, a log factor for each feature follows. For a full
    metric, a matrix that mixes the columns follows those. Zero gives `initial`.

    With `exact`, it computes in float64 and skips no significant weight, for gradient checks.
    """

    def __init__(
        self,
        data: BandwidthData,
        structure: KernelStructure,
        initial: KernelParameters,
        exact: bool = False,
    ) -> None:
        self.data = data
        self.structure = structure
        self.initial_parameters = initial
        self.exact = exact
        row_count, column_count = data.x.shape
        order = np.arange(row_count)
        if row_count > MAX_UNSORTED_ROWS:
            order = sort_spatially(initial.project(data.x))
        self.x = data.x[order]
        self.group_ids = data.group_ids[order]
        y = data.y[order]
        weights = np.ones(row_count) if data.sample_weight is None else data.sample_weight[order]
        design = local_regression.build_design_matrix(self.x, initial.linear_basis)
        # Takes the dtype.
        self.get_summands = cache(partial(local_regression.compute_summands, design, y, weights))

        summand_count = local_regression.compute_summands(design[:1], y[:1], None).size
        queries_in_budget = int(QUERY_FLOP_BUDGET / (row_count * (column_count + summand_count)))
        query_count = min(row_count, MAX_QUERY_COUNT, max(MIN_QUERY_COUNT, queries_in_budget))
        self.query_indices = np.linspace(0, row_count - 1, query_count).astype(int)
        self.query_design = design[self.query_indices]
        self.query_weights = weights[self.query_indices, None] / weights[self.query_indices].sum()
        self.y = y[self.query_indices]
        if data.is_classification:  # label smoothing by half a row per class limits confidence
            self.y = (self.y + 0.5 / row_count) / (1 + 0.5 * y.shape[1] / row_count)
        self.min_float32_ridge = SINGLE_PRECISION_RIDGE * self.query_design.var(axis=0).max()

        self.is_full = structure.bandwidth_mode == "full"
        self.has_feature_scales = structure.bandwidth_mode in ("per-feature", "full")
        self.metric = initial.metric / initial.sigma
        if self.is_full and self.metric.ndim == 1:
            self.metric = np.diag(self.metric)
        scale_count = data.feature_index.max() + 1 if self.has_feature_scales else 0
        self.mixing_offset = SHARED_PARAMETER_COUNT + scale_count
        self.initial_point = np.zeros(self.mixing_offset + (column_count**2 if self.is_full else 0))
        self.penalty = np.full(len(self.initial_point), MIXING_PENALTY / query_count)
        self.penalty[: self.mixing_offset] = BANDWIDTH_PENALTY[data.is_classification] / query_count
        self.penalty[[RIDGE, FLOOR, SHARED_SCALE]] = WEAK_PENALTY

    def to_parameters(self, point: np.ndarray) -> KernelParameters:
        initial = self.initial_parameters
        ridge_factor, floor_factor = np.exp(2 * point[[RIDGE, FLOOR]])
        temperature_factor = math.exp(point[TEMPERATURE] * self.structure.degree)
        metric = self._scale_metric(point)
        if self.is_full:
            metric = metric + metric @ point[self.mixing_offset :].reshape(metric.shape)
        return KernelParameters(
            sigma=1.0,
            metric=metric,
            linear_basis=initial.linear_basis,
            ridge=max(ridge_factor * initial.ridge, 1e-12),
            probability_floor=floor_factor * initial.probability_floor,
            inverse_temperature=initial.inverse_temperature * temperature_factor,
        )

    def compute_loss_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = self.to_parameters(point)
        loss, kernel_sums, fit, nearest_distances = self.run_forward_pass(parameters)
        grad_sums, grad_ridge = fit.backward(loss.grad_estimates)
        gradient = np.zeros(len(point))
        gradient[RIDGE] = 2 * grad_ridge
        gradient[FLOOR] = 2 * loss.grad_floor
        gradient[TEMPERATURE] = loss.grad_inverse_temperature * self.structure.degree
        if self.structure.bandwidth_mode != "fixed":
            scatter = kernel_sums.compute_gradient_scatter(
                self.query_indices, grad_sums, nearest_distances, self.x, full_matrix=self.is_full
            )
            if self.is_full:
                grad_metric = -scatter @ parameters.metric
                grad_column_scales = (grad_metric * parameters.metric).sum(axis=1)
                gradient[self.mixing_offset :] = (self._scale_metric(point).T @ grad_metric).ravel()
            else:
                grad_column_scales = -scatter * parameters.metric**2
            gradient[SHARED_SCALE] = grad_column_scales.sum()
            if self.has_feature_scales:
                grad_feature_scales = np.bincount(self.data.feature_index, grad_column_scales)
                gradient[SHARED_PARAMETER_COUNT : self.mixing_offset] = grad_feature_scales
        return loss.value + self.penalty @ point**2, gradient + 2 * self.penalty * point

    def run_forward_pass(self, parameters: KernelParameters) -> ForwardPass:
        needs_float64 = self.exact or parameters.ridge < self.min_float32_ridge
        dtype = np.float64 if needs_float64 else np.float32
        points = parameters.project(self.x).astype(dtype, copy=False)
        group_ids = self.group_ids.astype(dtype)
        kernel_sums = KernelSums(
            rows=points,
            values=self.get_summands(dtype),
            group_ids=group_ids,
            embargo=self.data.embargo,
            beta=parameters.beta,
            weight_tolerance=EXACT_WEIGHT_TOLERANCE if self.exact else SEARCH_WEIGHT_TOLERANCE,
        )
        sums = kernel_sums.compute_sums(points[self.query_indices], group_ids[self.query_indices])
        fit = local_regression.fit_local_regression(
            sums[:, :-1], self.query_design, parameters.ridge
        )
        if self.data.is_classification:
            loss = _compute_log_loss(fit.estimates, self.y, self.query_weights, parameters)
        else:
            loss = _compute_log_mse(fit.estimates, self.y, self.query_weights)
        return ForwardPass(loss, kernel_sums, fit, nearest_distances=sums[:, -1])

    def _scale_metric(self, point: np.ndarray) -> np.ndarray:
        """Apply the shared and the per-feature factors of `point` to the initial metric."""
        log_factors = point[SHARED_SCALE]
        if self.has_feature_scales:
            log_factors = log_factors + point[SHARED_PARAMETER_COUNT:][self.data.feature_index]
        return (self.metric.T * np.exp(log_factors)).T


def _compute_log_mse(estimates: np.ndarray, y: np.ndarray, weights: np.ndarray) -> LossGradients:
    residuals = estimates - y
    mse = float((weights * residuals * residuals).sum()) + 1e-12
    return LossGradients(math.log(mse), grad_estimates=2 * weights * residuals / mse)


def _compute_log_loss(
    estimates: np.ndarray, y: np.ndarray, weights: np.ndarray, parameters: KernelParameters
) -> LossGradients:
    probabilities = to_probabilities(estimates, parameters)
    magnitudes = np.hypot(estimates, parameters.probability_floor)
    log_rectified = np.log(rectify_estimates(estimates, parameters.probability_floor) + 1e-300)
    grad_log_rectified = (probabilities - y) * parameters.inverse_temperature * 2 * weights
    return LossGradients(
        value=-2 * (weights * y * np.log(probabilities + 1e-300)).sum(),
        grad_estimates=grad_log_rectified / magnitudes,
        grad_floor=(grad_log_rectified * (1 - estimates / magnitudes)).sum(),
        grad_inverse_temperature=(grad_log_rectified * log_rectified).sum(),
    )
