"""Statistics of a fitted kernel that are estimated on a sample of leave-one-out queries."""

from dataclasses import replace

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.grnn.bandwidth import build_regressor
from grnn_cli.models.grnn.loops import DISTANCE_SENTINEL
from grnn_cli.models.grnn.regressor import KernelParameters, LeaveOneOutQueries

QUERY_SAMPLE_SIZE = 128
MIN_QUERY_SAMPLE_SIZE = 16
RELEVANCE_FLOP_BUDGET = 2e9  # pairs × columns
MIN_ROWS_PER_QUERY = 200  # the fixed cost of a query, as an equivalent row count
OOD_BANDWIDTHS = 3
OOD_NEIGHBOR_FACTOR = 2


def sample_queries(training: TrainingSet, count: int = QUERY_SAMPLE_SIZE) -> LeaveOneOutQueries:
    """Return at most `count` evenly spaced rows of `training` as leave-one-out queries."""
    return LeaveOneOutQueries(
        row_indices=np.unique(np.linspace(0, len(training) - 1, count).astype(int)),
        group_ids=training.constraints.group_ids,
        embargo=training.constraints.embargo,
    )


def estimate_ood_threshold(sample: TrainingSet, parameters: KernelParameters) -> float:
    """Return the squared distance to the nearest row above which a query is out of distribution.

    The distance is OOD_BANDWIDTHS bandwidths, or OOD_NEIGHBOR_FACTOR times the 99% quantile of the
    nearest-neighbor distances in `sample` if that is larger.
    """
    queries = sample_queries(sample)
    local_constant = replace(parameters, linear_basis=parameters.linear_basis[:, :0])
    regressor = build_regressor(sample, local_constant)
    _, squared_distances = regressor.estimate(sample.x[queries.row_indices], queries)
    squared_distances = np.where(squared_distances < DISTANCE_SENTINEL, squared_distances, 0.0)
    neighbor_threshold = OOD_NEIGHBOR_FACTOR**2 * float(np.quantile(squared_distances, 0.99))
    return max(neighbor_threshold, OOD_BANDWIDTHS**2 / 2 / parameters.beta)


def estimate_relevance(sample: TrainingSet, parameters: KernelParameters) -> np.ndarray:
    """Return how much the estimates change when each feature is shuffled, normalized to sum to 1.

    Bandwidths alone would miss a feature that acts only through a local linear term. They are
    the fallback if shuffling exceeds RELEVANCE_FLOP_BUDGET.
    """
    shuffled_features = np.arange(-1, len(sample.feature_names))  # -1 shuffles nothing
    variant_count = len(shuffled_features)
    column_count = sample.x.shape[1]
    flops_per_query = variant_count * column_count * max(len(sample), MIN_ROWS_PER_QUERY)
    max_queries = RELEVANCE_FLOP_BUDGET / flops_per_query
    if max_queries < MIN_QUERY_SAMPLE_SIZE:
        scales = parameters.inverse_bandwidths * sample.x.std(axis=0)
        relevance = np.bincount(sample.feature_index, scales)
    else:
        queries = sample_queries(sample, int(min(max_queries, QUERY_SAMPLE_SIZE)))
        x = sample.x[queries.row_indices]
        donors = sample.x[sample.make_rng("relevance").choice(len(sample), len(x))]
        is_shuffled = sample.feature_index == shuffled_features[:, None]
        variants = np.where(is_shuffled[:, None], donors, x).reshape(-1, column_count)
        queries = queries._replace(row_indices=np.tile(queries.row_indices, variant_count))
        estimates, _ = build_regressor(sample, parameters).estimate(variants, queries)
        estimates = estimates.reshape(variant_count, -1)
        relevance = np.linalg.norm(estimates[1:] - estimates[0], axis=1)
    return relevance / (relevance.sum() or 1.0)
