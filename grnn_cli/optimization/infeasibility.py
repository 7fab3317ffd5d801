"""The error for a problem without a solution, which names the constraints in conflict."""

from dataclasses import replace

import numpy as np

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.optimization.generators import CandidateGenerator, RangeSearch
from grnn_cli.optimization.objectives import Constraint
from grnn_cli.optimization.points import DesignPoints
from grnn_cli.optimization.search_space import SearchSpace
from grnn_cli.optimization.spec import INFEASIBLE_COST, OptimizationSpec

MAX_REPORTED_TRUST_REGION_VIOLATION = 0.01  # the closest point is not reported beyond this


def diagnose_infeasibility(
    spec: OptimizationSpec, generator: CandidateGenerator, space: SearchSpace
) -> InputError:
    """Return the error to raise when `generator` finds no solution for `spec`."""
    if spec.is_exploring:
        # An experiment need not be predicted to satisfy an inequality on an output.
        hard_constraints = [
            constraint
            for constraint in spec.constraints
            if constraint.operator == "==" or constraint.names <= set(space.names)
        ]
        spec = replace(spec, constraints=hard_constraints)
        if _is_feasible(spec, generator):
            return InputError(
                "Every feasible point is already in DATA. "
                "Widen --bounds, allow fractions with --continuous, or give new --candidates."
            )
    spec = _find_irreducible_conflict(spec, generator)
    if not spec.constraints and not spec.uses_trust_region:
        return InputError(
            "An objective is undefined at every allowed point, for example from a division by 0."
        )
    return InputError(_describe_conflict(spec, generator, space))


def _find_irreducible_conflict(
    spec: OptimizationSpec, generator: CandidateGenerator
) -> OptimizationSpec:
    """Apply a deletion filter: remove each constraint without which `spec` stays infeasible.

    The trust region counts as the first constraint.
    """
    if spec.uses_trust_region:
        relaxed = replace(spec, uses_trust_region=False)
        if not _is_feasible(relaxed, generator):
            spec = relaxed
    for constraint in spec.constraints:
        remaining = [other for other in spec.constraints if other is not constraint]
        relaxed = replace(spec, constraints=remaining)
        if not _is_feasible(relaxed, generator):
            spec = relaxed
    return spec


def _describe_conflict(
    spec: OptimizationSpec, generator: CandidateGenerator, space: SearchSpace
) -> str:
    """Name the constraints of `spec`, the bounds that affect them, and the possible remedies."""
    names = frozenset().union(*(constraint.names for constraint in spec.constraints))
    all_bounds_apply = spec.uses_trust_region or not names <= set(space.names)
    bound_texts = [
        variable.option_text
        for variable in space.variables
        if variable.option_text and (all_bounds_apply or variable.name in names)
    ]
    constraint_texts = list(dict.fromkeys(constraint.text for constraint in spec.constraints))
    subject = "No point" if isinstance(generator, RangeSearch) else "No candidate"
    conflict = " together with ".join(constraint_texts or bound_texts) or "the constraints"
    message = f"{subject} meets {conflict}"
    if constraint_texts and bound_texts:
        message += f", given {' and '.join(bound_texts)}"
    if spec.uses_trust_region:
        message += ", near the rows of DATA"
    sentences = [f"{message}."]
    if len(spec.constraints) == 1:
        point, _ = _minimize_violation(spec, generator)
        sentences += _describe_closest_point(spec, spec.constraints[0], point)
    if spec.uses_trust_region:
        sentences.append("--anywhere allows extrapolation, where predictions are less reliable.")
    elif isinstance(generator, RangeSearch):
        sentences.append("Features stay within their ranges in DATA unless --bounds gives others.")
        integer_names = [
            variable.name
            for variable in space.variables
            if variable.is_integer and variable.name in names
        ]
        if integer_names:
            sentences.append(
                f"Without --continuous, these features are integers: {format_list(integer_names)}."
            )
    return " ".join(sentences)


def _minimize_violation(
    spec: OptimizationSpec, generator: CandidateGenerator
) -> tuple[DesignPoints, float]:
    """Return the point with the smallest constraint violation, and its penalized cost."""
    if isinstance(generator, RangeSearch):
        generator = replace(generator, spec=spec)

    def compute_feasibility_costs(points: DesignPoints) -> np.ndarray:
        """Give all feasible points the same cost."""
        return spec.compute_costs(points).clip(INFEASIBLE_COST - 1)

    return generator.find_best(compute_feasibility_costs, [])


def _is_feasible(spec: OptimizationSpec, generator: CandidateGenerator) -> bool:
    _, cost = _minimize_violation(spec, generator)
    return cost < INFEASIBLE_COST


def _describe_closest_point(
    spec: OptimizationSpec, constraint: Constraint, point: DesignPoints
) -> list[str]:
    """Return at most one sentence on how `point` violates `constraint`."""
    if spec.cautious_level:
        return ["With --cautious, the entire prediction interval must meet the constraint."]
    values = spec.get_values(point, spec.pipeline.model.predict(point.x))
    left = constraint.left.evaluate(values).item()
    right = constraint.right.evaluate(values).item()
    if not np.isfinite(left - right):
        return []
    if spec.compute_trust_region_violation(point).item() > MAX_REPORTED_TRUST_REGION_VIOLATION:
        return []
    return [f"At the closest point, the left side is {left:.4g} and the right side is {right:.4g}."]
