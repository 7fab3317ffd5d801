"""The problem, the result and the interface that all optimizers share.

A batch of points has shape (points, dimensions), and lower costs are better.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

CostFunction = Callable[[np.ndarray], np.ndarray]  # from a batch of points to their costs
EvaluateFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
SampleFunction = Callable[[int, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class OptimizationProblem:
    """A minimization problem with box constraints."""

    lower: np.ndarray
    upper: np.ndarray
    evaluate: EvaluateFunction  # returns the points, possibly repaired or improved, and their costs
    sample: SampleFunction  # draws the requested number of initial points

    @classmethod
    def from_bounds(cls, lower: np.ndarray, upper: np.ndarray, cost: CostFunction) -> Self:
        """Create a problem whose initial points are uniform between `lower` and `upper`."""

        def draw_points(count: int, rng: np.random.Generator) -> np.ndarray:
            return rng.uniform(lower, upper, (count, len(lower)))

        return cls(
            lower=lower,
            upper=upper,
            evaluate=lambda points: (points, cost(points)),
            sample=draw_points,
        )


@dataclass
class OptimizeResult:
    """The best point so far, and the history of the search."""

    best_point: np.ndarray
    best_cost: float = np.inf
    evaluation_count: int = 0
    best_cost_history: list[float] = field(default_factory=list)  # by generation
    mean_cost_history: list[float] = field(default_factory=list)  # of the finite costs
    stop_reason: str = "generation limit"
    incumbents: list[np.ndarray] = field(default_factory=list)  # each successive best point

    def record_generation(
        self, points: np.ndarray, costs: np.ndarray, evaluation_count: int
    ) -> bool:
        """Add a generation to the history, and return True if it improves the best cost."""
        order = np.argsort(costs, kind="stable")
        finite_count = max(1, np.isfinite(costs).sum())
        self.evaluation_count += evaluation_count
        self.best_cost_history.append(float(costs[order[0]]))
        self.mean_cost_history.append(float(costs[order[:finite_count]].mean()))
        has_improved = self.best_cost_history[-1] < self.best_cost
        if has_improved:
            self.best_point = points[order[0]]
            self.best_cost = self.best_cost_history[-1]
            self.incumbents.append(self.best_point.copy())
        return has_improved

    def check_stagnation(self, limit: int) -> bool:
        """Return True, and set `stop_reason`, after `limit` generations without improvement."""
        history = self.best_cost_history
        is_stagnant = bool(len(history) - np.argmin(history) > limit)
        if is_stagnant:
            self.stop_reason = "stagnation"
        return is_stagnant


class Minimizer(Protocol):
    """A single-objective optimizer."""

    def minimize(
        self, problem: OptimizationProblem, rng: np.random.Generator
    ) -> OptimizeResult: ...
