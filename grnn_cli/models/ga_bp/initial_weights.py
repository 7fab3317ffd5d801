"""Classical GA-BP (--fitness initial): a chromosome is the initial weights of the `bp` network."""

from dataclasses import replace

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.mlp.backpropagation import Backpropagation
from grnn_cli.models.mlp.candidate import NetworkCandidate
from grnn_cli.models.mlp.hidden_size import run_trial
from grnn_cli.models.mlp.network import Architecture, NetworkObjective
from grnn_cli.optimizers.base import OptimizationProblem, OptimizeResult

MAX_FITNESS_ROWS = 20_000


def build_initial_weights_problem(
    training: TrainingSet, architecture: Architecture, gene_range: float | None
) -> OptimizationProblem:
    """Return the problem of minimizing the error of the untrained network.

    Weights are drawn uniformly within ±`gene_range`, or by default as `bp` draws them.
    """

    def draw_weights(count: int, rng: np.random.Generator) -> np.ndarray:
        return np.array([architecture.initialize_weights(rng) for _ in range(count)])

    sample = training.subsample(MAX_FITNESS_ROWS)
    objective = NetworkObjective(architecture, sample.x, sample.y, row_weights=sample.sample_weight)
    bounds = np.full(architecture.weight_count, gene_range or np.inf)
    problem = OptimizationProblem.from_bounds(-bounds, bounds, objective.compute_population_errors)
    return problem if gene_range else replace(problem, sample=draw_weights)


def select_initial_weights(
    training: TrainingSet,
    backpropagation: Backpropagation,
    baseline: NetworkCandidate,
    search_result: OptimizeResult,
) -> NetworkCandidate:
    """Select among the successive best chromosomes of the search, by short trial runs.

    The hidden size search gave `baseline` the best of several random starts. For a fair comparison,
    the same number of chromosomes is tried.
    """

    def make_candidate(weights: np.ndarray) -> NetworkCandidate:
        return NetworkCandidate(baseline.architecture, weights, baseline.trainer)

    def compute_validation_error(candidate: NetworkCandidate) -> float:
        _, validation_error = run_trial(training, backpropagation, candidate)
        return validation_error

    incumbents = search_result.incumbents
    trial_count = min(len(baseline.details.get("sizes_tried", [])), len(incumbents))
    if trial_count < 2:
        return make_candidate(search_result.best_point)
    indices = np.linspace(len(incumbents) - 1, 0, trial_count).round().astype(int)
    candidates = [make_candidate(incumbents[index]) for index in indices]
    return candidates[np.argmin(parallel.parallel_map(compute_validation_error, candidates))]
