"""The entry point: from a model, its observations and the options, to predicted solutions."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from grnn_cli.diagnostics import get_warnings, warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count
from grnn_cli.io.table import Table
from grnn_cli.models.base import Prediction
from grnn_cli.optimization.equalities import find_mixture_constraints
from grnn_cli.optimization.expression import ColumnValues
from grnn_cli.optimization.generators import CandidateGenerator, CandidateList, RangeSearch
from grnn_cli.optimization.infeasibility import diagnose_infeasibility
from grnn_cli.optimization.objectives import Constraint, ObjectiveParser
from grnn_cli.optimization.points import DesignPoints, Observations, get_features_to_read
from grnn_cli.optimization.search_space import SearchSpace
from grnn_cli.optimization.spec import EQUALITY_TOLERANCE, INFEASIBLE_COST, OptimizationSpec
from grnn_cli.options import compatibility
from grnn_cli.options.commands import ConstraintOptions, ObjectiveOptions, SolutionOptions
from grnn_cli.serialization.pipeline import Pipeline

DEFAULT_FRONT_SIZE = 20
MIN_SURROGATE_ROWS = 4  # a Gaussian process on fewer observations is uninformative
OOD_SCORE_DECIMALS = 6  # so that rounding error does not put a boundary point outside the region


@dataclass(frozen=True)
class OptimizationOutcome:
    """The solutions, their predictions, and the observations to compare them with."""

    spec: OptimizationSpec
    space: SearchSpace
    solutions: DesignPoints  # sorted by the first objective; experiments are in order of selection
    prediction: Prediction
    confidence_level: float
    observed_costs: np.ndarray  # (observations, objectives), penalized
    evaluation_count: int
    warnings: list[str]

    @property
    def values(self) -> ColumnValues:
        """The features and the predicted outputs of the solutions, by name."""
        return self.spec.get_values(self.solutions, self.prediction.mean)

    @property
    def is_calibrated(self) -> bool:
        """Whether the intervals are the model's own, calibrated on validation rows."""
        return _has_calibrated_interval(self.spec.pipeline, self.confidence_level)

    @property
    def best_observations(self) -> list[tuple[int, bool]]:
        """For each objective, the index of the best observation and whether it is feasible.

        If no observation is feasible, the constraints and bounds are ignored.
        """
        costs = self.observed_costs
        is_feasible = bool(costs.min() < INFEASIBLE_COST)
        if not is_feasible:
            unconstrained = replace(self.spec, constraints=[])
            costs = unconstrained.compute_observed_costs(np.ones(len(costs), bool))
        return [(int(index), is_feasible) for index in costs.argmin(axis=0)]

    @property
    def better_observation_index(self) -> int | None:
        """With one objective, the index of a feasible observation that beats the first solution."""
        (index, is_feasible), *other_objectives = self.best_observations
        objective = self.spec.objectives[0]
        solution_cost = objective.compute_cost(self.values)[0]
        observed_cost = objective.compute_cost(self.spec.observations.values)[index]
        is_better = solution_cost - observed_cost > EQUALITY_TOLERANCE
        return index if is_feasible and is_better and not other_objectives else None


def optimize_inputs(
    pipeline: Pipeline,
    data: Table,
    candidates: Table | None,
    objective_options: ObjectiveOptions,
    constraint_options: ConstraintOptions,
    solution_options: SolutionOptions,
) -> OptimizationOutcome:
    """Find the best feature values, a Pareto front, or with --explore the next experiments.

    `data` has the observations. The solutions are rows of `candidates`, if given. Raises an
    InputError that names the conflicting constraints if there is no solution.
    """
    rng = np.random.default_rng(solution_options.seed)
    observations = Observations.read(data, pipeline)
    space = SearchSpace.from_observations(observations.points, pipeline, constraint_options)
    spec = _build_spec(
        pipeline, observations, objective_options, constraint_options, solution_options
    )
    generator: CandidateGenerator = RangeSearch(space=space, spec=spec, rng=rng)
    if candidates:
        generator = CandidateList(_read_candidates(candidates, pipeline, space), rng)
        _warn_about_excluded_candidates(spec, generator)
    is_within_bounds = np.ones(len(observations.points), bool)
    for mask in space.check_bounds(observations.points).values():
        is_within_bounds &= mask

    is_front = len(spec.objectives) > 1 and not spec.is_exploring
    count = solution_options.count or (DEFAULT_FRONT_SIZE if is_front else 1)
    if spec.is_exploring:
        from grnn_cli.optimization.expected_improvement import propose_experiments

        points = propose_experiments(spec, generator, is_within_bounds, count, rng)
    elif is_front:
        points = generator.find_pareto_front(spec.compute_costs, count)
    else:
        points = generator.find_top(spec, count)
    if not points:
        raise diagnose_infeasibility(spec, generator, space)
    solutions = DesignPoints.concatenate(points)
    if len(points) < (solution_options.count or 0):
        count_text = format_count(len(points), "distinct solution")
        warn(f"Found only {count_text} of the {count} requested.")
    if not spec.is_exploring:
        solutions = solutions.take(np.argsort(spec.compute_costs(solutions)[:, 0], kind="stable"))
    prediction = _predict_solutions(spec, solutions, solution_options.confidence_level)
    return OptimizationOutcome(
        spec=spec,
        space=space,
        solutions=solutions,
        prediction=prediction,
        confidence_level=solution_options.confidence_level,
        observed_costs=spec.compute_observed_costs(is_within_bounds),
        evaluation_count=sum(generator.evaluation_counts),
        warnings=get_warnings(),
    )


def _build_spec(
    pipeline: Pipeline,
    observations: Observations,
    objective_options: ObjectiveOptions,
    constraint_options: ConstraintOptions,
    solution_options: SolutionOptions,
) -> OptimizationSpec:
    """Parse the objectives and constraints, and reject options that the model cannot support."""
    parser = ObjectiveParser(observations.values, np.random.default_rng(0))
    constraints = _build_constraints(parser, observations, constraint_options)
    if pipeline.labels:
        compatibility.CLASSIFIER_OBJECTIVE.reject(solution_options)
    elif not _has_calibrated_interval(pipeline, solution_options.confidence_level):
        compatibility.UNCALIBRATED_INTERVAL.reject(solution_options)
    spec = OptimizationSpec(
        pipeline=pipeline,
        observations=observations,
        objectives=parser.parse_objectives(objective_options),
        constraints=constraints,
        uses_trust_region=not constraint_options.anywhere,
        is_exploring=solution_options.explore,
        cautious_level=solution_options.confidence_level if solution_options.cautious else None,
    )
    if not spec.outputs:
        compatibility.NO_TARGET_OBJECTIVE.reject(solution_options)
    if len(observations.points) < MIN_SURROGATE_ROWS:
        compatibility.reject_exploration(solution_options, MIN_SURROGATE_ROWS)
    return spec


def _build_constraints(
    parser: ObjectiveParser, observations: Observations, options: ConstraintOptions
) -> list[Constraint]:
    """Return the --where constraints, then the constant sums in DATA that they do not override."""
    constraints = [
        constraint for text in options.where for constraint in parser.parse_constraints(text)
    ]
    if options.candidates:
        return constraints
    equality_names = [constraint.names for constraint in constraints if constraint.operator == "=="]
    for mixture in find_mixture_constraints(observations.points.values, parser):
        if mixture.names not in equality_names:
            constraints.append(mixture)
            warn(f"The solutions are constrained to {mixture.text}.")
    return constraints


def _read_candidates(table: Table, pipeline: Pipeline, space: SearchSpace) -> DesignPoints:
    """Return the distinct rows of `table` that satisfy --bounds and --fix."""
    samples = pipeline.schema.read_samples(table, get_features_to_read(table, pipeline))
    is_selected = ~samples.features.duplicated().to_numpy()
    points = DesignPoints.from_samples(samples, pipeline, table.source)
    # `table` may omit a feature that the model does not use. It gets its lower bound.
    defaults = space.decode_points(np.zeros((len(points), len(space.names)))).values
    values = {name: points.values.get(name, defaults[name]) for name in space.names}
    points = replace(points, values=values)
    applied_options = []
    for option_text, is_within_bounds in space.check_bounds(points).items():
        applied_options.append(option_text)
        is_selected = is_selected & is_within_bounds
        if not is_selected.any():
            conflict = applied_options if is_within_bounds.any() else [option_text]
            raise InputError(f"No candidate meets {' together with '.join(conflict)}.")
    return points.take(np.flatnonzero(is_selected))


def _warn_about_excluded_candidates(spec: OptimizationSpec, candidates: CandidateList) -> None:
    if not spec.uses_trust_region:
        return
    excluded_count = int((candidates.evaluate(spec.compute_trust_region_violation) > 0).sum())
    if excluded_count:
        warn(
            f"Excluded {excluded_count:,} of {format_count(len(candidates.points), 'candidate')} "
            "as too far from the rows of DATA. --anywhere removes this limit."
        )


def _has_calibrated_interval(pipeline: Pipeline, confidence_level: float) -> bool:
    x = np.zeros((1, len(pipeline.encoder.feature_index)))
    try:
        pipeline.predict_encoded(x, confidence_level)
    except InputError:
        return False
    return True


def _predict_solutions(
    spec: OptimizationSpec, solutions: DesignPoints, confidence_level: float
) -> Prediction:
    """Predict with an interval where possible. The `ood_score` includes the trust region's."""
    pipeline = spec.pipeline
    observations = spec.observations
    is_calibrated = _has_calibrated_interval(pipeline, confidence_level)
    prediction = pipeline.predict_encoded(solutions.x, confidence_level if is_calibrated else None)
    region_score = observations.trust_region.compute_ood_score(solutions.x)
    ood_score = np.maximum(prediction.ood_score, region_score.round(OOD_SCORE_DECIMALS))
    prediction = replace(prediction, ood_score=ood_score)
    if is_calibrated or pipeline.labels or len(observations.points) < MIN_SURROGATE_ROWS:
        return prediction
    warn(
        "The model has too few validation rows to calibrate a prediction interval, so the "
        "intervals are approximate, from a Gaussian process."
    )
    return _add_surrogate_interval(spec, solutions, prediction, confidence_level)


def _add_surrogate_interval(
    spec: OptimizationSpec, solutions: DesignPoints, prediction: Prediction, confidence_level: float
) -> Prediction:
    """Add a Gaussian process's prediction interval, widened to contain the model's prediction."""
    from grnn_cli.optimization.surrogate import SurrogateModel

    deviates = NormalDist().inv_cdf((1 + confidence_level) / 2) * np.array([-1.0, 1.0])
    bounds = []
    for column, mean in enumerate(prediction.mean.T):
        surrogate = SurrogateModel.fit(spec.pipeline, spec.observations, column)
        bounds.append(surrogate.sample_posterior(solutions.x, mean, deviates, include_noise=True))
    lower, upper = np.stack(bounds, axis=-1)
    return replace(
        prediction,
        lower=np.minimum(lower, prediction.mean),
        upper=np.maximum(upper, prediction.mean),
    )
