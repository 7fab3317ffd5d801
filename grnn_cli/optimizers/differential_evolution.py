"""Differential evolution (Storn and Price, 1997) on independent islands.

Steps are differences between members, so they shrink with convergence and follow the boundary of
a constraint. There is no migration, so one local minimum cannot attract the entire search. Global
islands start uniformly in the box, which suits a function with a global trend. Local islands start
at the best results of many short local searches, which suits a multimodal function.

Points have shape (islands, members, dimensions), and costs have shape (islands, members).
"""

from dataclasses import dataclass

import numpy as np

from grnn_cli.optimizers.base import EvaluateFunction, OptimizationProblem, OptimizeResult

P_BEST_FRACTION = 0.2  # members move toward one of this best fraction of their island
GENE_RESET_FRACTION = 0.2  # of the trials: the island's best member with one gene resampled
# Each trial draws these two uniformly. A crossover rate above 1 takes every gene.
MIN_DIFFERENTIAL_WEIGHT = 0.4
DIFFERENTIAL_WEIGHT_RANGE = 0.6
MIN_CROSSOVER_RATE = 0.2
CROSSOVER_RATE_RANGE = 1.4
POTENTIAL_GAIN_FACTOR = 3  # an island is assumed to gain at most this times its range of costs

# The local searches
INITIAL_STEP_SIZE = 0.06  # as a fraction of the box
STEP_GROWTH = 1.2  # after a success
STEP_SHRINKAGE = 0.8  # after a failure
HALVING_ROUNDS = 4
STEPS_PER_ROUND = 4


@dataclass(frozen=True)
class DifferentialEvolution:
    """The search stops when every island has stagnated or cannot reach the best cost."""

    global_island_count: int = 3
    local_island_count: int = 3
    island_size: int = 24
    initial_sample_size: int = 1500  # the best of these become members and start local searches
    local_search_starts: int = 160
    generations: int = 400
    stagnation_limit: int = 15  # generations in which an island improves by less than `tolerance`
    tolerance: float = 1e-4

    def minimize(self, problem: OptimizationProblem, rng: np.random.Generator) -> OptimizeResult:
        result = OptimizeResult(problem.lower)

        def evaluate_groups(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            flat_points = points.reshape(-1, points.shape[-1]).clip(problem.lower, problem.upper)
            flat_points, costs = problem.evaluate(flat_points)
            result.record_generation(flat_points, costs, len(flat_points))
            return flat_points.reshape(points.shape), costs.reshape(points.shape[:-1])

        points, costs = self._initialize_islands(problem, evaluate_groups, rng)
        reference_costs = np.full(len(points), np.inf)
        stagnation_counts = np.zeros(len(points), int)
        for _ in range(self.generations):
            best_costs = costs.min(axis=1)
            has_improved = best_costs < reference_costs - self.tolerance
            reference_costs = np.where(has_improved, best_costs, reference_costs)
            stagnation_counts = np.where(has_improved, 0, stagnation_counts + 1)
            attainable_costs = best_costs - POTENTIAL_GAIN_FACTOR * np.ptp(costs, axis=1)
            is_promising = attainable_costs < result.best_cost - self.tolerance
            is_active = is_promising & (stagnation_counts < self.stagnation_limit)
            if not is_active.any():
                result.stop_reason = "stagnation"
                break
            points, costs = _select_best(points[is_active], costs[is_active], self.island_size)
            reference_costs = reference_costs[is_active]
            stagnation_counts = stagnation_counts[is_active]
            trials, trial_costs = evaluate_groups(_generate_trials(points, problem, rng))
            is_accepted = trial_costs <= costs
            points[is_accepted] = trials[is_accepted]
            costs[is_accepted] = trial_costs[is_accepted]
        return result

    def _initialize_islands(
        self, problem: OptimizationProblem, evaluate: EvaluateFunction, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the points and costs of the global islands, followed by the local islands."""
        widths = problem.upper - problem.lower
        samples_per_island = self.initial_sample_size // self.global_island_count
        sample = problem.sample(samples_per_island * self.global_island_count, rng)
        points, costs = evaluate(sample.reshape(self.global_island_count, samples_per_island, -1))
        (starts,), (start_costs,) = _select_best(
            points.reshape(1, *sample.shape), costs.reshape(1, -1), self.local_search_starts
        )
        local_minima = _run_local_searches(starts, start_costs, widths, evaluate, rng)
        local_minima = local_minima[: self.local_island_count]
        offsets = rng.normal(size=(len(local_minima), self.island_size, len(widths)))
        offsets[:, 0] = 0
        local_points, local_costs = evaluate(
            local_minima[:, None] + offsets * widths * INITIAL_STEP_SIZE / len(widths) ** 0.5
        )
        points, costs = _select_best(points, costs, self.island_size)
        return np.concatenate([points, local_points]), np.concatenate([costs, local_costs])


def _select_best(
    points: np.ndarray, costs: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best `count` points of each group and their costs, in ascending order of cost."""
    groups = np.arange(len(costs))[:, None]
    members = np.argsort(costs, axis=1, kind="stable")[:, :count]
    return points[groups, members], costs[groups, members]


def _run_local_searches(
    points: np.ndarray,
    costs: np.ndarray,
    widths: np.ndarray,
    evaluate: EvaluateFunction,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run stochastic hill climbing from each of `points`, and return the survivors, best first.

    Successive halving: each round drops the worse half and doubles the trials of the rest.
    """
    step_sizes = np.full(len(points), INITIAL_STEP_SIZE)
    for round_index in range(HALVING_ROUNDS):
        for _ in range(STEPS_PER_ROUND):
            noise = rng.normal(size=(len(points), 2**round_index, len(widths))) / len(widths) ** 0.5
            steps = noise * widths * step_sizes[:, None, None]
            trials, trial_costs = evaluate(points[:, None] + steps)
            trials, trial_costs = _select_best(trials, trial_costs, 1)
            is_better = trial_costs[:, 0] < costs
            points[is_better] = trials[is_better, 0]
            costs[is_better] = trial_costs[is_better, 0]
            step_sizes *= np.where(is_better, STEP_GROWTH, STEP_SHRINKAGE)
        survivors = np.argsort(costs, kind="stable")[: len(points) // 2]
        points = points[survivors]
        costs = costs[survivors]
        step_sizes = step_sizes[survivors]
    return points


def _generate_trials(
    points: np.ndarray, problem: OptimizationProblem, rng: np.random.Generator
) -> np.ndarray:
    """Apply current-to-pbest/1 mutation (Zhang and Sanderson, 2009) and binomial crossover.

    The members of each island in `points` are sorted by ascending cost.
    """
    island_count, island_size, _ = points.shape
    islands = np.arange(island_count)[:, None]
    draws = rng.random((5, island_count, island_size))
    donor_draws = draws[:3]
    weight_draws, rate_draws = draws[3:]
    donor_ranges = np.array([P_BEST_FRACTION * island_size, island_size, island_size])
    p_best, first, second = points[islands, (donor_draws * donor_ranges[:, None, None]).astype(int)]
    weights = MIN_DIFFERENTIAL_WEIGHT + DIFFERENTIAL_WEIGHT_RANGE * weight_draws[..., None]
    crossover_rates = MIN_CROSSOVER_RATE + CROSSOVER_RATE_RANGE * rate_draws[..., None]
    steps = weights * (p_best - points + first - second)
    trials = points + steps * (rng.random(points.shape) < crossover_rates)

    # Differences cannot change a gene on which an island has converged, so some trials reset one.
    reset_count = int(GENE_RESET_FRACTION * island_size)
    trials[:, :reset_count] = points[:, :1]
    genes = rng.integers(len(problem.lower), size=(island_count, reset_count))
    widths = problem.upper - problem.lower
    values = problem.lower[genes] + weight_draws[:, :reset_count] * widths[genes]
    trials[islands, np.arange(reset_count), genes] = values
    return trials
