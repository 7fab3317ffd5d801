"""Particle swarm optimization with constriction coefficients (Clerc and Kennedy, 2002)."""

from dataclasses import dataclass

import numpy as np

from grnn_cli import progress
from grnn_cli.optimizers.base import OptimizationProblem, OptimizeResult


@dataclass(frozen=True)
class ParticleSwarm:
    """Each particle accelerates toward its personal best and toward the global best."""

    population: int
    generations: int
    stagnation_limit: int  # stop after this many generations without improvement
    inertia: float = 0.7298
    acceleration: float = 1.4962

    def minimize(self, problem: OptimizationProblem, rng: np.random.Generator) -> OptimizeResult:
        points, costs = problem.evaluate(problem.sample(self.population, rng))
        best_points = points.copy()
        best_costs = np.where(np.isnan(costs), np.inf, costs)
        velocities = np.zeros(points.shape)
        result = OptimizeResult(points[0])
        result.record_generation(points, costs, len(points))
        with progress.track_task("Generations", self.generations) as advance:
            for _ in range(self.generations):
                if result.check_stagnation(self.stagnation_limit):
                    break
                cognitive, social = self.acceleration * rng.random((2, *points.shape))
                to_personal_best = best_points - points
                to_global_best = result.best_point - points
                velocities *= self.inertia
                velocities += cognitive * to_personal_best + social * to_global_best
                new_points = (points + velocities).clip(problem.lower, problem.upper)
                velocities = new_points - points
                points, costs = problem.evaluate(new_points)
                is_better = costs < best_costs
                best_points[is_better] = points[is_better]
                best_costs[is_better] = costs[is_better]
                result.record_generation(best_points.copy(), best_costs, len(points))
                advance()
        return result
