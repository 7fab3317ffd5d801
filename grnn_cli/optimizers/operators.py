"""Selection, crossover and mutation for real-coded chromosomes of shape (population, genes)."""

import numpy as np

TOURNAMENT_SIZE = 3


def compute_roulette_probabilities(costs: np.ndarray) -> np.ndarray:
    """Return probabilities proportional to the fitness 1 / cost; 0 for a non-finite cost."""
    is_finite = np.isfinite(costs)
    if not is_finite.any():
        return np.full(len(costs), 1 / len(costs))
    finite_costs = costs[is_finite]
    fitness = np.zeros(len(costs))
    fitness[is_finite] = 1 / (finite_costs + 1e-12 * finite_costs.max() + 1e-300)
    fitness /= fitness.max()
    return fitness / fitness.sum()


def select_by_roulette(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of `count` parents, by fitness-proportionate selection."""
    cumulative = compute_roulette_probabilities(costs).cumsum()
    return np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")


def select_by_tournament(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of `count` parents, each the best of TOURNAMENT_SIZE random ones."""
    entrants = rng.integers(len(costs), size=(count, TOURNAMENT_SIZE))
    winners = np.nan_to_num(costs, nan=np.inf)[entrants].argmin(axis=1)
    return entrants[np.arange(count), winners]


SELECTION_OPERATORS = {"roulette": select_by_roulette, "tournament": select_by_tournament}


def apply_two_point_crossover(
    parents: np.ndarray, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """With probability `rate`, swap the genes between two cut points in each pair of `parents`."""
    pair_count = len(parents) // 2
    gene_count = parents.shape[1]
    cut_points = np.sort(rng.integers(gene_count + 1, size=(pair_count, 2)), axis=1)
    cut_points[rng.random(pair_count) >= rate] = 0
    genes = np.arange(gene_count)
    is_swapped = (genes >= cut_points[:, :1]) & (genes < cut_points[:, 1:])
    first = slice(0, 2 * pair_count, 2)
    second = slice(1, 2 * pair_count, 2)
    children = parents.copy()
    children[first] = np.where(is_swapped, parents[second], parents[first])
    children[second] = np.where(is_swapped, parents[first], parents[second])
    return children


def apply_gaussian_mutation(
    chromosomes: np.ndarray, rates: np.ndarray, scales: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add normal noise to each gene, with probability `rates` and standard deviation `scales`."""
    rows, genes = np.nonzero(rng.random(chromosomes.shape) < rates)
    mutated = chromosomes.copy()
    mutated[rows, genes] += rng.normal(size=len(genes)) * scales[genes]
    return mutated
