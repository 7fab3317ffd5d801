"""Multi-objective minimization: NSGA-II survival (Deb et al., 2002) with differential variation.

Costs have shape (points, objectives).
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from grnn_cli import progress
from grnn_cli.optimizers.base import OptimizationProblem
from grnn_cli.optimizers.operators import apply_gaussian_mutation

ARCHIVED_GENERATIONS = 12  # the last offspring fill the gaps between the survivors on the front
NEIGHBOR_COUNT = 12
NEIGHBOR_MATING_PROBABILITY = 0.7
# Each child draws these three uniformly. A crossover rate above 1 takes every gene.
DIFFERENTIAL_WEIGHT_BOUNDS = (0.2, 0.9)
CROSSOVER_RATE_BOUNDS = (0.1, 1.4)
LOG10_MUTATION_SCALE_BOUNDS = (-2.5, 0)  # relative to the box
MUTATIONS_PER_CHILD = 0.5
HYPERVOLUME_SAMPLE_COUNT = 20_000
REFERENCE_POINT = 1.1  # of the hypervolume, when the front is normalized to [0, 1]


def find_non_dominated(costs: np.ndarray) -> np.ndarray:
    """Return the indices of the Pareto front, without duplicates, sorted by the first objective."""
    remaining = np.lexsort(costs.T[::-1])
    front = []
    while len(remaining):
        front.append(remaining[0])
        remaining = remaining[(costs[remaining] < costs[remaining[0]]).any(axis=1)]
    return np.array(front, int)


def select_survivors(costs: np.ndarray, count: int) -> np.ndarray:
    """Return `count` indices by non-dominated sorting, then by descending crowding distance."""
    is_no_worse = np.logical_and.reduce([column[:, None] <= column for column in costs.T])
    # Of two equal points the earlier dominates, so that duplicates cannot fill the population.
    dominates = is_no_worse & (~is_no_worse.T | ~np.tri(len(costs), dtype=bool))
    domination_counts = dominates.sum(axis=0)
    selected = np.zeros(0, int)
    while len(selected) < min(count, len(costs)):
        front = np.flatnonzero(domination_counts == 0)
        domination_counts -= dominates[front].sum(axis=0)
        domination_counts[front] = -1
        if len(selected) + len(front) > count:
            front = front[np.argsort(-_compute_crowding_distances(costs[front]), kind="stable")]
        selected = np.append(selected, front)
    return selected[:count]


def _compute_crowding_distances(costs: np.ndarray) -> np.ndarray:
    distances = np.zeros(len(costs))
    for column in _normalize_costs(costs).T:
        order = np.argsort(column, kind="stable")
        distances[order[1:-1]] += column[order[2:]] - column[order[:-2]]
        distances[order[[0, -1]]] = np.inf
    return distances


def _normalize_costs(costs: np.ndarray) -> np.ndarray:
    return (costs - costs.min(axis=0)) / (np.ptp(costs, axis=0) + 1e-300)


def select_representatives(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the sorted indices of `count` points that summarize a Pareto front.

    They are the best point of each objective, if `count` allows, and then greedily the points with
    the largest hypervolume contribution, which is estimated by Monte Carlo sampling.
    """
    point_count, objective_count = costs.shape
    normalized = _normalize_costs(costs)
    samples = rng.uniform(0, REFERENCE_POINT, (objective_count, HYPERVOLUME_SAMPLE_COUNT))
    is_dominated = np.ones((HYPERVOLUME_SAMPLE_COUNT, point_count), bool)
    for sample_column, column in zip(samples, normalized.T, strict=True):
        is_dominated &= sample_column[:, None] >= column
    contributions = is_dominated.sum(axis=0)
    is_uncovered = np.ones(HYPERVOLUME_SAMPLE_COUNT, bool)
    extremes = list(dict.fromkeys(normalized.argmin(axis=0))) if count >= objective_count else []
    selected: list[int] = []
    while len(selected) < min(count, point_count):
        index = int(extremes.pop() if extremes else contributions.argmax())
        selected.append(index)
        is_newly_covered = is_uncovered & is_dominated[:, index]
        is_uncovered &= ~is_newly_covered
        contributions -= is_dominated[is_newly_covered].sum(axis=0)
        contributions[index] = -1
    return np.sort(selected)


@dataclass(frozen=True)
class Nsga2:
    """Evolves the best `population` of `initial_sample_size` random points."""

    population: int = 100
    initial_sample_size: int = 1000
    generations: int = 190

    def find_pareto_front(
        self, problem: OptimizationProblem, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the non-dominated points and their costs, sorted by the first objective."""
        points, costs = problem.evaluate(problem.sample(self.initial_sample_size, rng))
        widths = problem.upper - problem.lower
        archived_points: deque[np.ndarray] = deque(maxlen=ARCHIVED_GENERATIONS)
        archived_costs: deque[np.ndarray] = deque(maxlen=ARCHIVED_GENERATIONS)
        with progress.track_task("Generations", self.generations) as advance:
            for _ in range(self.generations):
                survivors = select_survivors(costs, self.population)
                children = _breed_children(points[survivors], costs[survivors], widths, rng)
                children = children.clip(problem.lower, problem.upper)
                children, child_costs = problem.evaluate(children)
                archived_points.append(children)
                archived_costs.append(child_costs)
                points = np.concatenate([points[survivors], children])
                costs = np.concatenate([costs[survivors], child_costs])
                advance()
        points = np.concatenate([points, *archived_points])
        costs = np.concatenate([costs, *archived_costs])
        front = find_non_dominated(costs)
        return points[front], costs[front]


def _breed_children(
    parents: np.ndarray, costs: np.ndarray, widths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Apply differential mutation, mostly among neighbors in objective space, then add noise."""
    count, gene_count = parents.shape
    distances = sum((column[:, None] - column) ** 2 for column in _normalize_costs(costs).T)
    is_local = rng.random(count) < NEIGHBOR_MATING_PROBABILITY
    pool_sizes = np.where(is_local, min(NEIGHBOR_COUNT, count), count)
    donor_ranks = (rng.random((3, count)) * pool_sizes).astype(int)
    base, first, second = parents[np.argsort(distances, axis=1)[np.arange(count), donor_ranks]]
    mutants = base + rng.uniform(*DIFFERENTIAL_WEIGHT_BOUNDS, (count, 1)) * (first - second)
    is_crossed = rng.random(parents.shape) < rng.uniform(*CROSSOVER_RATE_BOUNDS, (count, 1))
    mutation_rate = np.array(MUTATIONS_PER_CHILD / gene_count)
    noise = apply_gaussian_mutation(np.zeros(parents.shape), mutation_rate, widths, rng)
    noise_scales = 10 ** rng.uniform(*LOG10_MUTATION_SCALE_BOUNDS, (count, 1))
    return np.where(is_crossed, mutants, parents) + noise * noise_scales
