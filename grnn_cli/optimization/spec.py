"""The optimization problem for a model: its objectives and constraints, and the costs of points."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from grnn_cli.models.base import Prediction
from grnn_cli.optimization.expression import ColumnValues
from grnn_cli.optimization.objectives import Constraint, OptimizationObjective
from grnn_cli.optimization.points import DesignPoints, Observations, get_output_names
from grnn_cli.serialization.pipeline import Pipeline

INFEASIBLE_COST = 1000.0  # above the asinh of any finite float
MAX_MAGNITUDE = 1e300  # a finite substitute for an infinite cost or violation
EQUALITY_TOLERANCE = 5e-4  # a fraction of the constraint's scale
OBSERVATION_TOLERANCE = 20 * EQUALITY_TOLERANCE  # the same for measured rows, which are inexact
SOFT_PENALTY_WEIGHT = 2.0  # the scaled cost of one unit of scaled violation


def penalize_violations(costs: np.ndarray, violation: np.ndarray) -> np.ndarray:
    """Return costs that rank infeasible points after all feasible ones, in order of violation.

    `costs` has shape (points, objectives) and `violation` has shape (points,). A feasible point
    gets the asinh of its costs. A point with an undefined cost is infeasible.
    """
    violation = np.where(np.isfinite(costs).all(axis=1), violation, np.inf)[:, None]
    infeasible_costs = INFEASIBLE_COST + np.arcsinh(violation.clip(max=MAX_MAGNITUDE))
    return np.where(violation > 0, infeasible_costs, np.arcsinh(costs))


@dataclass(frozen=True)
class OptimizationSpec:
    """The objectives and constraints on a pipeline's features and predictions."""

    pipeline: Pipeline
    observations: Observations
    objectives: list[OptimizationObjective]
    constraints: list[Constraint]
    uses_trust_region: bool
    is_exploring: bool = False
    cautious_level: float | None = None  # optimize the worst case in the interval of this level

    @cached_property
    def outputs(self) -> dict[str, int]:
        """The column index of each model output that an objective or a constraint uses."""
        used_names = frozenset().union(
            *(objective.expression.names for objective in self.objectives),
            *(constraint.names for constraint in self.constraints),
        )
        output_names = get_output_names(self.pipeline)
        return {name: column for column, name in enumerate(output_names) if name in used_names}

    def get_values(self, points: DesignPoints, predicted: np.ndarray) -> ColumnValues:
        """Return features and outputs by name. `predicted` has shape (..., points, outputs)."""
        outputs = {name: predicted[..., column] for name, column in self.outputs.items()}
        return points.values | outputs

    def compute_costs(self, points: DesignPoints) -> np.ndarray:
        """Return the penalized costs, with shape (points, objectives)."""
        costs, violation = self._compute_costs_and_violation(points)
        return penalize_violations(costs, violation)

    def compute_soft_costs(self, points: DesignPoints) -> np.ndarray:
        """Return costs with a linear penalty, so that a nearly feasible point can rank high."""
        costs, violation = self._compute_costs_and_violation(points)
        soft_costs = costs + SOFT_PENALTY_WEIGHT * violation[:, None]
        return penalize_violations(soft_costs, np.zeros(len(points)))

    def _compute_costs_and_violation(self, points: DesignPoints) -> tuple[np.ndarray, np.ndarray]:
        if self.cautious_level or (self.uses_trust_region and not self.is_exploring):
            prediction = self.pipeline.predict_encoded(points.x, self.cautious_level)
        else:
            mean = self.pipeline.model.predict(points.x)
            prediction = Prediction(mean=mean, ood_score=np.zeros(len(points)))
        mean_values = self.get_values(points, prediction.mean)
        scenarios = mean_values
        if self.cautious_level:
            scenarios = self._get_interval_corners(points, prediction)
        violation = self.compute_trust_region_violation(points, prediction.ood_score)
        for constraint in self.constraints:
            values = mean_values if constraint.operator == "==" else scenarios
            violation += _get_worst_case(constraint.compute_violation(values, EQUALITY_TOLERANCE))
        costs = [
            _get_worst_case(objective.compute_cost(scenarios)) for objective in self.objectives
        ]
        return np.column_stack(costs), violation

    def compute_trust_region_violation(
        self, points: DesignPoints, model_ood_score: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return the excess over 1 of the larger out-of-distribution score: region's or model's."""
        if not self.uses_trust_region:
            return np.zeros(len(points))
        ood_score = self.observations.trust_region.compute_ood_score(points.x, self.is_exploring)
        return np.maximum(np.maximum(ood_score, model_ood_score) - 1, 0)

    def _get_interval_corners(self, points: DesignPoints, prediction: Prediction) -> ColumnValues:
        """Return the outputs at each combination of interval bounds, as (corners, points)."""
        bounds = np.array([prediction.lower, prediction.upper])
        corners = np.array(list(product((0, 1), repeat=len(self.outputs))))
        return points.values | {
            name: bounds[corners[:, index], :, column]
            for index, (name, column) in enumerate(self.outputs.items())
        }

    def compute_observed_costs(self, is_within_bounds: np.ndarray) -> np.ndarray:
        """Return the penalized costs of the observations, from their measured targets.

        `is_within_bounds` marks the observations that satisfy --bounds and --fix.
        """
        values = self.observations.values
        violation = 1.0 - is_within_bounds
        for constraint in self.constraints:
            violation = violation + constraint.compute_violation(values, OBSERVATION_TOLERANCE)
        costs = np.column_stack([objective.compute_cost(values) for objective in self.objectives])
        return penalize_violations(costs, violation)


def _get_worst_case(values: np.ndarray) -> np.ndarray:
    """Return the maximum over scenarios. `values` has shape (scenarios, points) or (points,)."""
    return values.max(axis=0) if values.ndim > 1 else values
