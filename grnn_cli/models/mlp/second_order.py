"""Levenberg-Marquardt (`lm`), and its combination with Bayesian regularization (`bayes`)."""

from itertools import count
from typing import NamedTuple

import numpy as np

from grnn_cli.models.mlp.config import EpochIterator, TrainingConfig
from grnn_cli.models.mlp.network import NetworkObjective
from grnn_cli.numerics import simd_cholesky

INITIAL_DAMPING = 1e-3
MIN_DAMPING = 1e-12
MAX_DAMPING = 1e10
LM_DAMPING_FACTOR = 10
PRIMAL_WEIGHT_COUNT = 170  # up to this many weights, JᵀJ is faster for any row count
MAX_STEP_NORM = 1e15  # a longer step would overflow float32

# Bayesian regularization
BAYES_DAMPING_INCREASE = 4
BAYES_DAMPING_DECREASE = 3
EPOCHS_PER_ESTIMATE = 4  # estimating the weight decay costs as much as a step; it changes slowly
# γ treats the network as linear in its weights, but nonlinear units fit more noise than that.
# Counting each effective parameter several times in β keeps deep networks from overfitting.
EFFECTIVE_PARAMETER_FACTOR = 4.0
MAX_NOISE_INFLATION = 7.0
MAX_DECAY_GROWTH = 3  # per estimate
MAX_WEIGHT_DECAY = 15.0  # above it, the estimate increases itself until the network is constant
MIN_WEIGHT_DECAY = 1e-14
CONVERGENCE_TOLERANCE = 5e-4  # the relative improvement over EPOCHS_PER_ESTIMATE


class GaussNewtonSystem:
    """Solves (JᵀJ + shift·I) Δ = b, in the dual form with JJᵀ if that matrix is smaller."""

    def __init__(self, objective: NetworkObjective, weights: np.ndarray) -> None:
        self.jacobian = None  # set only in the dual form
        self.shift = 0.0
        if len(weights) > max(objective.target_count, PRIMAL_WEIGHT_COUNT):
            self.gradient, self.jacobian = objective.compute_jacobian(weights)
            self.matrix = self.jacobian.compute_row_gram()
        else:
            self.gradient, self.matrix = objective.compute_gram(weights)

    def solve(self, shift: float, b: np.ndarray) -> np.ndarray | None:
        """Return Δ, or None if the shifted matrix is not numerically positive definite."""
        self.shift = shift
        if self.jacobian is None:
            return simd_cholesky.solve(self.matrix, shift, b)
        dual = simd_cholesky.solve(self.matrix, shift, self.jacobian.multiply(b))
        if dual is None:
            return None
        return (b - self.jacobian.multiply_transposed(dual)) / shift  # the Woodbury identity

    def count_effective_parameters(self) -> float:
        """Return MacKay's γ for the last shift: the number of weights that the data determine."""
        trace = simd_cholesky.compute_inverse_trace(self.matrix, self.shift)
        return len(self.matrix) - self.shift * trace


class _Iterate(NamedTuple):
    """The weights, their unpenalized loss, and the damping for the next step."""

    weights: np.ndarray
    loss: float
    damping: float


def run_levenberg_marquardt(
    objective: NetworkObjective, weights: np.ndarray, config: TrainingConfig
) -> EpochIterator:
    """Use MATLAB's schedule: the damping falls tenfold on success and rises tenfold on failure."""
    current = _Iterate(weights, objective.compute_loss(weights), INITIAL_DAMPING)
    while True:
        system = GaussNewtonSystem(objective, current.weights)
        accepted = _take_step(objective, system, current, 0.0, LM_DAMPING_FACTOR)
        if accepted is None:
            return
        current = accepted._replace(damping=accepted.damping / LM_DAMPING_FACTOR)
        yield current.weights, current.loss


def run_bayesian_regularization(
    objective: NetworkObjective, weights: np.ndarray, config: TrainingConfig
) -> EpochIterator:
    """Minimize loss + decay·|w|²/2, while re-estimating decay = α/β (MacKay, 1992).

    This differs from MacKay's method, and so from MATLAB's trainbr. The noise estimate is inflated
    (EFFECTIVE_PARAMETER_FACTOR). The decay starts low, rises slowly and is bounded, or it would
    shrink the weights to zero before the network has learned anything.
    """
    decay = min(objective.row_count / 20_000, 1.0)
    initial_damping = min(objective.row_count / 200, 3.0)
    current = _Iterate(weights, objective.compute_loss(weights), initial_damping)
    improvement = 0.0
    for epoch in count(1):
        system = GaussNewtonSystem(objective, current.weights)
        previous_cost = _add_penalty(current.loss, current.weights, decay)
        accepted = _take_step(objective, system, current, decay, BAYES_DAMPING_INCREASE)
        if accepted is None:
            return
        current = accepted._replace(damping=accepted.damping / BAYES_DAMPING_DECREASE)
        squared_norm = current.weights @ current.weights + 1e-12
        improvement += 1 - (current.loss + decay * squared_norm / 2) / previous_cost
        yield current.weights, current.loss
        if epoch % EPOCHS_PER_ESTIMATE == 0:
            gamma = system.count_effective_parameters()
            estimate = _estimate_weight_decay(objective, gamma, current.loss, squared_norm)
            previous_decay = decay + 1e-30
            decay = min(estimate, MAX_DECAY_GROWTH * decay + MIN_WEIGHT_DECAY)
            is_stable = current.damping < decay and 0.9 < decay / previous_decay < 1.1
            if improvement < CONVERGENCE_TOLERANCE and is_stable:
                return
            improvement = 0.0


def _add_penalty(loss: float, weights: np.ndarray, decay: float) -> float:
    return loss + decay * (weights @ weights) / 2


def _estimate_weight_decay(
    objective: NetworkObjective, gamma: float, loss: float, squared_norm: float
) -> float:
    """Return α/β, with α = γ/|w|² and β = (N - γ)/(2·loss). For classification, β = 1."""
    target_count = objective.target_count
    gamma = min(max(gamma, 1e-3), target_count - 1e-3)
    degrees_of_freedom = target_count - gamma
    is_classification = objective.architecture.loss == "classes"
    noise_variance = 1.0 if is_classification else 2 * loss / degrees_of_freedom
    reduced_degrees = max(
        target_count - EFFECTIVE_PARAMETER_FACTOR * gamma, degrees_of_freedom / MAX_NOISE_INFLATION
    )
    inflation = degrees_of_freedom / reduced_degrees
    decay = inflation * noise_variance * gamma / squared_norm
    return min(decay, MAX_WEIGHT_DECAY) + MIN_WEIGHT_DECAY


def _take_step(
    objective: NetworkObjective,
    system: GaussNewtonSystem,
    current: _Iterate,
    decay: float,
    damping_increase: float,
) -> _Iterate | None:
    """Raise the damping until a step lowers the penalized loss. Return None at a minimum."""
    gradient = system.gradient + decay * current.weights
    cost = _add_penalty(current.loss, current.weights, decay)
    damping = max(current.damping, MIN_DAMPING)
    while damping <= MAX_DAMPING:
        step = system.solve(decay + damping, gradient)
        if step is not None and step @ step < MAX_STEP_NORM**2:
            weights = current.weights - step
            loss = objective.compute_loss(weights)
            if _add_penalty(loss, weights, decay) < cost:
                return _Iterate(weights, loss, damping)
        damping *= damping_increase
    return None
