"""Batch Bayesian optimization: the next experiments, by constrained expected improvement.

An objective may be any expression in the outputs, so the expectation is estimated by importance
sampling from the surrogates. A sample that violates a constraint has no improvement.
"""

from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np

from grnn_cli import progress
from grnn_cli.optimization.expression import ColumnValues
from grnn_cli.optimization.generators import MIN_SEPARATION, CandidateGenerator
from grnn_cli.optimization.points import DesignPoints
from grnn_cli.optimization.spec import (
    EQUALITY_TOLERANCE,
    INFEASIBLE_COST,
    OBSERVATION_TOLERANCE,
    OptimizationSpec,
    penalize_violations,
)
from grnn_cli.optimization.surrogate import SurrogateModel
from grnn_cli.optimizers.nsga2 import find_non_dominated
from grnn_cli.validation.duplicates import hash_rows

SAMPLES_PER_OUTPUT = 48  # for each output in an objective or a constraint
PROPOSAL_WIDENING = 0.8  # samples are overdispersed and reweighted: improvement is in the tails
# The factor on the posterior standard deviation. With the few experiments that a laboratory can
# run, 1.0 spends too many on exploration, and 0.5 misses the optimum more often.
EXPLORATION_WEIGHT = 0.7
MAX_INCUMBENT_ROWS = 2000
MAX_EXCLUDED_BEST_ROWS = 30  # experiments keep a minimum separation from this many best rows
SEPARATION_SCALE = 3  # with few rows, the separation limit rises to this over the row count

FALLBACK_INCUMBENT_COST = 3  # the cost to improve on if no incumbent is feasible
MIN_IMPROVEMENT = 1e-30  # added before the logarithm
NO_IMPROVEMENT_COST = 70  # above -log(MIN_IMPROVEMENT)
SHORTFALL_VIOLATION_WEIGHT = 10


@dataclass(frozen=True)
class ExpectedImprovement:
    """The acquisition function, given the observations and the pending experiments."""

    spec: OptimizationSpec
    surrogates: dict[str, SurrogateModel]  # by output name
    incumbents: DesignPoints  # the observations within the bounds, then the pending points
    deviates: np.ndarray  # (outputs, 1 + samples): the first column is 0, for the posterior mean
    sample_weights: np.ndarray  # (samples,): importance weights with sum 1

    def sample_outputs(self, points: DesignPoints, deviates: np.ndarray) -> ColumnValues:
        """Return the features of `points`, and each output with shape (samples, points)."""
        predicted = self.spec.pipeline.model.without_quantization().predict(points.x)
        values = dict(points.values)
        for (name, surrogate), row in zip(self.surrogates.items(), deviates, strict=True):
            column = self.spec.outputs[name]
            values[name] = surrogate.sample_posterior(points.x, predicted[:, column], row)
        return values

    def evaluate_samples(
        self, points: DesignPoints, deviates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the objectives' costs, the sampled violation and the deterministic violation.

        The shapes are (samples, points, objectives), (samples, points) and (points,). The last is
        from constraints without an output, and from equalities, which use only the first sample.
        """
        values = self.sample_outputs(points, deviates)
        shape = (deviates.shape[1], len(points))
        costs = [
            np.broadcast_to(objective.compute_cost(values), shape)
            for objective in self.spec.objectives
        ]
        sampled_violation = np.zeros(shape)
        deterministic_violation = np.zeros(len(points))
        for constraint in self.spec.constraints:
            violation = constraint.compute_violation(values, EQUALITY_TOLERANCE)
            if violation.ndim == 1 or constraint.operator == "==":
                deterministic_violation += np.atleast_2d(violation)[0]
            else:
                sampled_violation += violation
        return np.stack(costs, axis=-1), sampled_violation, deterministic_violation

    def compute_incumbent_costs(self) -> np.ndarray:
        """Return the costs of the feasible incumbents at the posterior mean, without noise."""
        if not len(self.incumbents):
            return np.zeros((0, len(self.spec.objectives)))
        costs, sampled_violation, deterministic_violation = self.evaluate_samples(
            self.incumbents, self.deviates[:, :1]
        )
        is_feasible = sampled_violation[0] + deterministic_violation <= OBSERVATION_TOLERANCE
        return costs[0, is_feasible & np.isfinite(costs[0]).all(axis=1)]

    def compute_costs(self, incumbent_costs: np.ndarray, points: DesignPoints) -> np.ndarray:
        """Return the penalized negative log expected improvement, with shape (points, 1).

        `incumbent_costs` has shape (incumbents, objectives). With several objectives, the
        improvement is the maximin margin by which no incumbent dominates the point.
        """
        costs, sampled_violation, deterministic_violation = self.evaluate_samples(
            points, self.deviates
        )
        if len(incumbent_costs):
            margins = np.full(sampled_violation.shape, np.inf)
        else:
            margins = FALLBACK_INCUMBENT_COST - costs.mean(axis=-1)
        for incumbent in incumbent_costs:
            margins = np.minimum(margins, (incumbent - costs).max(axis=-1))
        margins = np.where(np.isnan(margins), -np.inf, margins)
        improvements = np.where(sampled_violation > 0, 0, margins.clip(0))
        expected_improvement = self.sample_weights @ improvements[1:]
        # Where no sample improves, the smallest shortfall gives the search a direction.
        shortfalls = SHORTFALL_VIOLATION_WEIGHT * sampled_violation - margins.clip(max=0)
        acquisition_costs = np.where(
            expected_improvement > 0,
            -np.log(expected_improvement + MIN_IMPROVEMENT),
            NO_IMPROVEMENT_COST + shortfalls.min(axis=0),
        )
        is_observed = np.isin(hash_rows(points.x), hash_rows(self.spec.observations.points.x))
        violation = (
            deterministic_violation + is_observed + self.spec.compute_trust_region_violation(points)
        )
        return penalize_violations(acquisition_costs[:, None], violation)

    def add_pending_point(self, point: DesignPoints) -> ExpectedImprovement:
        """Return a copy in which `point` counts as observed at its posterior mean."""
        surrogates = {
            name: surrogate.add_pending_points(point.x)
            for name, surrogate in self.surrogates.items()
        }
        incumbents = DesignPoints.concatenate([self.incumbents, point])
        return replace(self, surrogates=surrogates, incumbents=incumbents)


def propose_experiments(
    spec: OptimizationSpec,
    generator: CandidateGenerator,
    is_within_bounds: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> list[DesignPoints]:
    """Return up to `count` experiments, each chosen as if the earlier ones had been run.

    This is the kriging believer heuristic. `is_within_bounds` is a mask of the observations.
    """
    observed_costs = spec.compute_observed_costs(is_within_bounds)
    ranking = np.argsort(observed_costs.min(axis=1), kind="stable")
    surrogates = {
        name: SurrogateModel.fit(spec.pipeline, spec.observations, column, ranking)
        for name, column in spec.outputs.items()
    }
    incumbent_indices = ranking[is_within_bounds[ranking]][:MAX_INCUMBENT_ROWS]
    incumbents = spec.observations.points.take(incumbent_indices)
    deviates, sample_weights = _sample_deviates(len(surrogates), rng)
    acquisition = ExpectedImprovement(
        spec=spec,
        surrogates=surrogates,
        incumbents=incumbents,
        deviates=deviates,
        sample_weights=sample_weights,
    )
    # A point next to a good row has a small but certain improvement, and adds no information.
    best_rows = incumbents.take(np.arange(min(len(incumbents), MAX_EXCLUDED_BEST_ROWS)))
    # Their indices refer to DATA, so they must not exclude the rows of a candidate file.
    best_rows = replace(best_rows, row_indices=np.full(len(best_rows), -1))
    separation_limit = max(MIN_SEPARATION, SEPARATION_SCALE / len(ranking))
    min_separation = generator.get_min_separation(count + len(best_rows), separation_limit) / 2
    experiments: list[DesignPoints] = []
    with progress.track_task("Experiments", count) as advance:
        for _ in range(count):
            incumbent_costs = acquisition.compute_incumbent_costs()
            front_costs = incumbent_costs[find_non_dominated(incumbent_costs)]
            cost_function = partial(acquisition.compute_costs, front_costs)
            if not experiments:
                generator = generator.shortlist(cost_function)
            excluded = [best_rows, *experiments]
            point, cost = generator.find_best(cost_function, excluded, min_separation)
            if cost >= INFEASIBLE_COST:
                break
            experiments.append(point)
            acquisition = acquisition.add_pending_point(point)
            advance()
    return experiments


def _sample_deviates(output_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a Latin hypercube of normal deviates after a column of zeros, and the weights.

    The importance weights correct for the wider proposal distribution. The deviates are then
    multiplied by the exploration weight, 0.7.
    """
    sample_count = SAMPLES_PER_OUTPUT * output_count
    proposal_std = 1 + PROPOSAL_WIDENING / output_count
    proposal = NormalDist(0, proposal_std)
    quantiles = [proposal.inv_cdf((index + 0.5) / sample_count) for index in range(sample_count)]
    deviates = np.array([rng.permutation(quantiles) for _ in range(output_count)])
    weights = np.exp(-(deviates**2).sum(axis=0) * (1 - proposal_std**-2) / 2)
    deviates = np.column_stack([np.zeros(output_count), EXPLORATION_WEIGHT * deviates])
    return deviates, weights / weights.sum()
