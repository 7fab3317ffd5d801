"""The two sources of solutions: a search of the features' ranges, and a list of candidates."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from grnn_cli import progress
from grnn_cli.optimization.equalities import project_onto_equalities
from grnn_cli.optimization.points import DesignPoints
from grnn_cli.optimization.search_space import SearchSpace
from grnn_cli.optimization.spec import (
    INFEASIBLE_COST,
    MAX_MAGNITUDE,
    OptimizationSpec,
    penalize_violations,
)
from grnn_cli.optimizers.base import OptimizationProblem
from grnn_cli.optimizers.differential_evolution import DifferentialEvolution
from grnn_cli.optimizers.nsga2 import Nsga2, find_non_dominated, select_representatives

CostFunction = Callable[[DesignPoints], np.ndarray]  # penalized, with shape (points, objectives)

MIN_SEPARATION = 0.1  # distinct solutions differ by this fraction of at least one feature's range
GRID_SEPARATION_FRACTION = 0.4  # the separation is at most this fraction of a regular grid's step
OBSERVED_START_FRACTION = 0.4  # the maximum fraction of the initial points that are observations
WARM_START_POINT_COUNT = 100
MIN_WARM_START_STD = 1e-4  # of the noise around a warm start, in normalized coordinates
MAX_WARM_START_STD = 0.1
PROJECTED_EQUALITY_TOLERANCE = 1e-8
ROW_BATCH_SIZE = 2000
MAX_SHORTLIST_SIZE = 2000
MAX_FRONT_SIZE = 2000
DEFAULT_OPTIMIZER = DifferentialEvolution()
CONSTRAINED_OPTIMIZER = DifferentialEvolution(
    local_island_count=10, initial_sample_size=3000, local_search_starts=480
)


@dataclass
class RangeSearch:
    """Generates points by evolutionary search in the normalized coordinates of `space`."""

    space: SearchSpace
    spec: OptimizationSpec
    rng: np.random.Generator
    evaluation_counts: list[int] = field(default_factory=list)  # the size of each batch

    def find_best(
        self,
        cost_function: CostFunction,
        excluded: list[DesignPoints],
        min_separation: float = MIN_SEPARATION,
        warm_start: DesignPoints | None = None,
        optimizer: DifferentialEvolution = DEFAULT_OPTIMIZER,
    ) -> tuple[DesignPoints, float]:
        """Return the point with the lowest cost in the first objective, and that cost.

        A point within `min_separation` of an `excluded` one is infeasible. The distance is the
        Chebyshev distance in normalized coordinates.
        """
        space = self.space
        excluded_coordinates = None
        if excluded:
            excluded_coordinates = space.encode_points(DesignPoints.concatenate(excluded))
        # With these scales, the distance between any two categories is at least 1.
        distance_scales = np.array(
            [variable.high + 1 if variable.categories else 1 for variable in space.variables]
        )

        def compute_separated_costs(points: DesignPoints) -> np.ndarray:
            costs = cost_function(points)[:, 0]
            if excluded_coordinates is None or not len(excluded_coordinates):
                return costs
            offsets = space.encode_points(points)[:, None] - excluded_coordinates
            distances = np.nan_to_num(np.abs(offsets) * distance_scales, nan=1.0).max(axis=2)
            violation = min_separation - distances.min(axis=1)
            return np.where(violation > 0, np.maximum(costs, INFEASIBLE_COST) + violation, costs)

        problem = self._build_problem(compute_separated_costs, warm_start)
        result = optimizer.minimize(problem, self.rng)
        return space.decode_points(result.best_point[None]), result.best_cost

    def find_top(self, spec: OptimizationSpec, count: int) -> list[DesignPoints]:
        """Return up to `count` distinct feasible solutions, from one search each."""
        solutions: list[DesignPoints] = []
        min_separation = self.get_min_separation(count)
        warm_start = None
        optimizer = CONSTRAINED_OPTIMIZER if spec.constraints else DEFAULT_OPTIMIZER
        with progress.track_task("Solutions", count) as advance:
            for _ in range(count):
                # The optimum may be in a narrow feasible region. A first search with a soft
                # penalty can reach it through the slightly infeasible points around it.
                if spec.constraints:
                    warm_start, _ = self.find_best(
                        spec.compute_soft_costs, solutions, min_separation, optimizer=optimizer
                    )
                point, cost = self.find_best(
                    spec.compute_costs, solutions, min_separation, warm_start, optimizer
                )
                if cost >= INFEASIBLE_COST:
                    break
                solutions.append(point)
                advance()
        return solutions

    def get_min_separation(self, count: int, limit: float = MIN_SEPARATION) -> float:
        """Return `limit`, or less if `count` points would not fit in the free variables."""
        dimension_count = max(1, int((self.space.high > self.space.low).sum()))
        return min(limit, GRID_SEPARATION_FRACTION / count ** (1 / dimension_count))

    def find_pareto_front(self, cost_function: CostFunction, count: int) -> list[DesignPoints]:
        """Return up to `count` points that represent the Pareto front."""
        coordinates, costs = Nsga2().find_pareto_front(self._build_problem(cost_function), self.rng)
        return _select_front_points(self.space.decode_points(coordinates), costs, count, self.rng)

    def shortlist(self, cost_function: CostFunction) -> RangeSearch:
        """Return this generator: it has no list of candidates to reduce."""
        return self

    def _build_problem(
        self, cost_function: CostFunction, warm_start: DesignPoints | None = None
    ) -> OptimizationProblem:
        """Return the problem on the unit cube, with projection onto equalities among features."""
        space = self.space
        feature_names = set(space.names)
        dimension_count = len(feature_names)
        equalities = [
            constraint
            for constraint in self.spec.constraints
            if constraint.operator == "==" and constraint.names <= feature_names
        ]
        observed_coordinates = space.encode_points(self.spec.observations.points).clip(0, 1)

        def sample_initial_points(count: int, rng: np.random.Generator) -> np.ndarray:
            """Include observations: in many dimensions, few uniform points are near the data."""
            coordinates = rng.random((count, dimension_count))
            observed = rng.permutation(observed_coordinates)[: int(OBSERVED_START_FRACTION * count)]
            uniform = coordinates[: len(observed)]
            coordinates[: len(observed)] = np.where(np.isnan(observed), uniform, observed)
            if warm_start:
                center = space.encode_points(warm_start)
                coordinates[-WARM_START_POINT_COUNT:] = _sample_neighborhood(center, rng)
            return rng.permutation(coordinates)

        def evaluate_points(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            self.evaluation_counts.append(len(coordinates))
            if not equalities:
                return coordinates, cost_function(space.decode_points(coordinates))
            coordinates = project_onto_equalities(coordinates, space, equalities)
            points = space.decode_points(coordinates)
            costs = cost_function(points)
            # Where the projection did not converge, the search would exploit the looser
            # tolerance of `cost_function`, so those points are infeasible.
            violation = sum(
                equality.compute_violation(points.values, PROJECTED_EQUALITY_TOLERANCE)
                for equality in equalities
            )
            lowest_costs = np.full((len(coordinates), 1), -MAX_MAGNITUDE)
            floor = penalize_violations(lowest_costs, np.asarray(violation))
            return coordinates, np.maximum(costs, floor if costs.ndim > 1 else floor[:, 0])

        return OptimizationProblem(
            lower=np.zeros(dimension_count),
            upper=np.ones(dimension_count),
            evaluate=evaluate_points,
            sample=sample_initial_points,
        )


@dataclass
class CandidateList:
    """Selects among the rows of --candidates, with the same methods as `RangeSearch`."""

    points: DesignPoints
    rng: np.random.Generator
    evaluation_counts: list[int] = field(default_factory=list)

    def find_best(
        self, cost_function: CostFunction, excluded: list[DesignPoints], min_separation: float = 0
    ) -> tuple[DesignPoints, float]:
        """Return the best candidate that is not `excluded`, and its cost.

        Candidates are distinct rows, so `min_separation` is ignored.
        """
        costs = self.evaluate(cost_function)[:, 0]
        excluded_rows = [row for points in excluded for row in points.row_indices]
        costs[np.isin(self.points.row_indices, excluded_rows)] = np.inf
        return self.points.take(np.array([costs.argmin()])), float(costs.min())

    def find_top(self, spec: OptimizationSpec, count: int) -> list[DesignPoints]:
        """Return up to `count` feasible candidates, best first."""
        costs = self.evaluate(spec.compute_costs)[:, 0]
        order = np.argsort(costs, kind="stable")[:count]
        return [self.points.take(index[None]) for index in order[costs[order] < INFEASIBLE_COST]]

    def get_min_separation(self, count: int, limit: float = MIN_SEPARATION) -> float:
        return 0.0

    def find_pareto_front(self, cost_function: CostFunction, count: int) -> list[DesignPoints]:
        """Return up to `count` candidates that represent the Pareto front."""
        costs = self.evaluate(cost_function)
        front = find_non_dominated(costs)
        return _select_front_points(self.points.take(front), costs[front], count, self.rng)

    def shortlist(self, cost_function: CostFunction) -> CandidateList:
        """Keep the best candidates, because each experiment of a batch evaluates them again."""
        order = np.argsort(self.evaluate(cost_function).min(axis=1), kind="stable")
        return replace(self, points=self.points.take(np.sort(order[:MAX_SHORTLIST_SIZE])))

    def evaluate(self, cost_function: CostFunction) -> np.ndarray:
        """Apply `cost_function` to all candidates, in batches that limit memory use."""
        count = len(self.points)
        self.evaluation_counts.append(count)
        batches = np.split(np.arange(count), range(ROW_BATCH_SIZE, count, ROW_BATCH_SIZE))
        return np.concatenate([cost_function(self.points.take(batch)) for batch in batches])


CandidateGenerator = RangeSearch | CandidateList


def _sample_neighborhood(center: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `center`, of shape (1, variables), then copies with increasing Gaussian noise."""
    stds = np.geomspace(MIN_WARM_START_STD, MAX_WARM_START_STD, WARM_START_POINT_COUNT - 1)
    noise = rng.normal(size=(WARM_START_POINT_COUNT, center.shape[1]))
    return (center + np.append(0, stds)[:, None] * noise).clip(0, 1)


def _select_front_points(
    points: DesignPoints, costs: np.ndarray, count: int, rng: np.random.Generator
) -> list[DesignPoints]:
    """Return up to `count` points spread along a front, or none if the front is infeasible."""
    if costs.max() >= INFEASIBLE_COST:
        return []
    subsample = np.unique(np.linspace(0, len(costs) - 1, MAX_FRONT_SIZE).astype(int))
    linear_costs = np.sinh(costs[subsample])  # the inverse of `penalize_violations`
    selected = subsample[select_representatives(linear_costs, count, rng)]
    return [points.take(index[None]) for index in selected]
