"""A real-coded genetic algorithm with elitism."""

from dataclasses import dataclass

import numpy as np

from grnn_cli import progress
from grnn_cli.optimizers.base import OptimizationProblem, OptimizeResult
from grnn_cli.optimizers.operators import (
    SELECTION_OPERATORS,
    apply_gaussian_mutation,
    apply_two_point_crossover,
)

RANK_EXPONENT = 1.5  # rank selection uses rank ** RANK_EXPONENT as the cost


@dataclass(frozen=True)
class GeneticAlgorithm:
    """The fields are filled by name from `GeneticOptions.optimizer_parameters`."""

    population: int
    generations: int
    stagnation_limit: int  # stop after this many generations without improvement
    mutation_rate: np.ndarray | float  # a scalar, or one value for each gene
    mutation_scale: np.ndarray | float
    crossover_rate: float = 0.8
    elite: int = 1
    selection: str = "roulette"
    by_rank: bool = True  # if False, the fitness is 1 / cost: costs must be positive and vary

    def minimize(self, problem: OptimizationProblem, rng: np.random.Generator) -> OptimizeResult:
        points, costs = problem.evaluate(problem.sample(self.population, rng))
        result = OptimizeResult(points[0])
        result.record_generation(points, costs, len(points))
        with progress.track_task("Generations", self.generations) as advance:
            for _ in range(self.generations):
                if result.check_stagnation(self.stagnation_limit):
                    break
                order = np.argsort(costs, kind="stable")
                children = self._breed_children(points[order], costs[order], rng)
                children = children.clip(problem.lower, problem.upper)
                children, child_costs = problem.evaluate(children)
                elite_indices = order[: self.elite]
                points = np.concatenate([points[elite_indices], children])
                costs = np.concatenate([costs[elite_indices], child_costs])
                result.record_generation(points, costs, len(children))
                advance()
        return result

    def _breed_children(
        self, points: np.ndarray, costs: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the offspring of `points`, which are sorted by ascending `costs`."""
        if self.by_rank:
            ranks = np.arange(1.0, len(costs) + 1)
            costs = np.where(np.isfinite(costs), ranks**RANK_EXPONENT, np.nan)
        select_parents = SELECTION_OPERATORS[self.selection]
        parents = points[select_parents(costs, len(points) - self.elite, rng)]
        children = apply_two_point_crossover(parents, self.crossover_rate, rng)
        scales = np.broadcast_to(self.mutation_scale, points.shape[1])
        return apply_gaussian_mutation(children, np.asarray(self.mutation_rate), scales, rng)
