"""Grouping the rows that are exact or near duplicates of each other."""

import numpy as np
import pandas as pd

from grnn_cli.validation.duplicates import find_duplicates, hash_rows
from grnn_cli.validation.similarity import StandardizedSamples, find_nearest_neighbors

MAX_FACTOR_LEVELS = 20
MIN_ROWS = 24
MAX_NEIGHBORS = 40  # and so the most near duplicates of one row that can be detected
MIN_DISTANCE_RATIO = 3.0  # of a row's other neighbors to its near duplicates
MIN_LEAKED_VARIANCE = 0.15  # the fraction of the target's variance that only duplicates explain
QUERY_PAIR_BUDGET = 2e7


def find_duplicate_groups(samples: StandardizedSamples) -> np.ndarray | None:
    """Return a group ID for each row, or None if duplicates are negligible."""
    if not samples.x.size or _is_factorial_design(samples):
        return None
    group_ids = _find_near_duplicate_groups(samples) if len(samples) >= MIN_ROWS else None
    if group_ids is None and find_duplicates(samples.x, samples.y):
        return pd.factorize(hash_rows(samples.x))[0]
    return group_ids


def _is_factorial_design(samples: StandardizedSamples) -> bool:
    """If half of the combinations of a few levels occur, new rows will repeat them too."""
    combination_count = 1.0
    for column in samples.x.T:
        level_count = len(pd.unique(column))
        combination_count *= level_count
        if level_count > MAX_FACTOR_LEVELS or combination_count > 2 * len(samples):
            return False
    counts = np.bincount(pd.factorize(hash_rows(samples.x))[0])
    target_count = len(pd.unique(hash_rows(samples.y)))
    # A table that was pasted several times repeats every row, with its target, equally often.
    is_pasted = counts.min() == counts.max() and MAX_FACTOR_LEVELS < target_count <= len(counts)
    return len(counts) >= combination_count / 2 and not is_pasted


def _find_near_duplicate_groups(samples: StandardizedSamples) -> np.ndarray | None:
    """Find tight clusters that predict a row's target much better than the next rows outside."""
    row_count = len(samples)
    query_count = min(row_count, int(np.clip(QUERY_PAIR_BUDGET / row_count, 32, 400)))
    query_rows = np.random.default_rng(0).choice(row_count, query_count, replace=False)
    neighbor_count = int(np.clip(row_count // 8, 4, MAX_NEIGHBORS))
    neighbors, distances = find_nearest_neighbors(samples.x, query_rows, neighbor_count)
    # A query's cluster ends at the last jump in its sorted distances.
    is_jump = distances[:, 1:] > MIN_DISTANCE_RATIO * distances[:, :-1]
    last_inside = is_jump.shape[1] - 1 - is_jump[:, ::-1].argmax(axis=1)
    is_clustered = is_jump.any(axis=1)
    queries = np.arange(query_count)

    def compute_semivariance(rank: int | np.ndarray) -> np.ndarray:
        differences = samples.y[neighbors[queries, rank]] - samples.y[query_rows]
        return (differences**2).mean(axis=1) / 2

    inside_errors = compute_semivariance(0)
    outside_errors = compute_semivariance(last_inside + 1)
    gains = np.where(is_clustered, outside_errors - inside_errors, 0.0)
    if gains.mean() <= max(MIN_LEAKED_VARIANCE, 3 * gains.std() / np.sqrt(query_count)):
        return None
    if inside_errors[is_clustered].mean() > outside_errors[is_clustered].mean() / 2:
        return None
    radius = 2 * float(np.median(distances[queries, last_inside][is_clustered]))
    group_ids = _cluster_by_radius(samples.x, radius)
    sizes = np.bincount(group_ids)
    # A few large clusters are subpopulations, to which new rows will also belong.
    return group_ids if sizes.max() <= row_count / 4 and sizes.mean() <= len(sizes) else None


def _cluster_by_radius(x: np.ndarray, radius: float) -> np.ndarray:
    """Return the cluster of each row under approximate single linkage at `radius`."""
    _, first_rows, inverse = np.unique(hash_rows(x), return_index=True, return_inverse=True)
    if not radius:
        return inverse
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    x = x[first_rows]
    distances, neighbors = KDTree(x).query(x, 8, eps=1, distance_upper_bound=2 * radius)
    rows, ranks = np.nonzero(distances <= radius)
    edges = (rows, neighbors[rows, ranks])
    adjacency = coo_array((np.ones(len(rows), bool), edges), shape=(len(x), len(x)))
    _, components = csgraph.connected_components(adjacency, directed=False)
    return components[inverse]
