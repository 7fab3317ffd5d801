"""The genetic algorithm and the particle swarm."""

import numpy as np
import pytest

from grnn_cli.optimizers.base import OptimizationProblem
from grnn_cli.optimizers.genetic import GeneticAlgorithm
from grnn_cli.optimizers.particle_swarm import ParticleSwarm


def make_problem(cost):
    return OptimizationProblem.from_bounds(np.full(5, -3.0), np.full(5, 3.0), cost)


def run_genetic_algorithm(cost, generations=60, stagnation_limit=60, selection="roulette"):
    optimizer = GeneticAlgorithm(
        population=30,
        generations=generations,
        stagnation_limit=stagnation_limit,
        mutation_rate=0.2,
        mutation_scale=0.3,
        selection=selection,
        by_rank=False,
    )
    return optimizer.minimize(make_problem(cost), np.random.default_rng(0))


@pytest.mark.parametrize("selection", ["roulette", "tournament"])
def test_genetic_algorithm_best_cost_never_increases(selection):
    result = run_genetic_algorithm(lambda x: (x**2).sum(axis=1), selection=selection)
    assert (np.diff(result.best_cost_history) <= 0).all()
    assert (result.best_point**2).sum() == result.best_cost_history[-1] < 0.05
    assert result.evaluation_count == 30 + 60 * 29


def test_genetic_algorithm_stops_on_stagnation():
    result = run_genetic_algorithm(lambda x: np.ones(len(x)), generations=50, stagnation_limit=3)
    assert result.stop_reason == "stagnation"
    assert len(result.best_cost_history) == 4


def test_particle_swarm_finds_minimum_on_boundary():
    problem = make_problem(lambda x: ((x - [0, 1, 2, 3, 4]) ** 2).sum(axis=1))
    optimizer = ParticleSwarm(population=30, generations=80, stagnation_limit=80)
    result = optimizer.minimize(problem, np.random.default_rng(0))
    np.testing.assert_allclose(result.best_point, [0, 1, 2, 3, 3], atol=0.02)
    assert (np.diff(result.best_cost_history) <= 0).all()
    assert result.evaluation_count == 30 * 81
