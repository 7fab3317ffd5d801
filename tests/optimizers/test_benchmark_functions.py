"""Differential evolution and NSGA-II on problems with known solutions."""

import numpy as np
import pytest

from grnn_cli.optimizers.base import OptimizationProblem
from grnn_cli.optimizers.differential_evolution import DifferentialEvolution
from grnn_cli.optimizers.nsga2 import (
    Nsga2,
    find_non_dominated,
    select_representatives,
    select_survivors,
)


def test_non_dominated_sorting_matches_pairwise_comparison():
    costs = np.unique(np.random.default_rng(0).integers(0, 8, (120, 3)), axis=0).astype(float)
    is_dominated = [any((b <= a).all() and (b < a).any() for b in costs) for a in costs]
    expected = set(np.flatnonzero(~np.array(is_dominated)))
    assert set(find_non_dominated(costs)) == set(select_survivors(costs, len(expected))) == expected


def test_differential_evolution_finds_global_minimum_of_rastrigin():
    def compute_rastrigin(x):
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)

    problem = OptimizationProblem.from_bounds(np.full(3, -2.3), np.full(3, 3.4), compute_rastrigin)
    for seed in range(5):
        result = DifferentialEvolution().minimize(problem, np.random.default_rng(seed))
        assert result.best_cost < 0.01


def test_nsga2_covers_concave_front():
    def compute_costs(x):
        return np.column_stack([x[:, 0], 1 - x[:, 0] ** 2 + ((x[:, 1:] - 0.3) ** 2).sum(axis=1)])

    rng = np.random.default_rng(0)
    problem = OptimizationProblem.from_bounds(np.zeros(4), np.ones(4), compute_costs)
    _, front = Nsga2(generations=60).find_pareto_front(problem, rng)
    first, second = front[select_representatives(front, 10, rng)].T
    assert second == pytest.approx(1 - first**2, abs=0.01)
    assert np.diff([0, *first, 1]).max() < 0.3
