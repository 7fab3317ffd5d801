"""Equality constraints among features: detection of mixtures, and projection onto equalities.

A random search does not satisfy an equality by chance, so each point is projected onto it.
"""

import numpy as np

from grnn_cli.optimization.expression import ColumnValues, Expression
from grnn_cli.optimization.objectives import Constraint, ObjectiveParser
from grnn_cli.optimization.search_space import SearchSpace

MAX_NEWTON_ITERATIONS = 25
FINITE_DIFFERENCE_STEP = 1e-6  # in normalized coordinates
PROJECTION_TOLERANCE = 1e-10  # on the scaled residual of an equality
NEWTON_DAMPING = 1e-12  # keeps the normal equations regular if equalities are redundant

MIN_MIXTURE_ROWS = 4
MAX_MIXTURE_ROWS = 2000
MAX_MIXTURE_COMPONENTS = 200
# Rounded components do not have an exact sum. In MIXTURE_QUANTILE of the rows, the sum must be
# within both tolerances of its median.
MIXTURE_QUANTILE = 0.95
MIXTURE_TOLERANCE = 0.1  # a fraction of the components' median standard deviation
MIXTURE_TOTAL_TOLERANCE = 0.02  # a fraction of the total
# Eigenvalues of the correlation matrix below these indicate an exact sum and a rounded sum.
NULL_EIGENVALUE_THRESHOLDS = (1e-10, MIXTURE_TOLERANCE**2)
COEFFICIENT_TOLERANCE = 0.3  # the relative difference between the coefficients of one sum


def find_mixture_constraints(features: ColumnValues, parser: ObjectiveParser) -> list[Constraint]:
    """Return an equality for each disjoint group of features with a constant, nonzero sum."""
    names = [
        name
        for name, column in features.items()
        if column.dtype != object and len(np.unique(column[np.isfinite(column)])) > 1
    ]
    if not 2 <= len(names) <= MAX_MIXTURE_COMPONENTS:
        return []
    x = np.column_stack([features[name][:MAX_MIXTURE_ROWS] for name in names])
    x = x[np.isfinite(x).all(axis=1)]
    if len(x) < MIN_MIXTURE_ROWS or not x.std(axis=0).all():
        return []
    constraints: list[Constraint] = []
    is_assigned = np.zeros(len(names), bool)
    for is_member in _find_candidate_groups(x):
        if is_member.sum() < 2 or is_assigned[is_member].any():
            continue
        if total := _find_constant_sum(x[:, is_member]):
            is_assigned |= is_member
            component_names = [names[index] for index in np.flatnonzero(is_member)]
            constraints.append(_build_sum_constraint(component_names, total, parser))
    return constraints


def _find_candidate_groups(x: np.ndarray) -> list[np.ndarray]:
    """Return masks of the columns of `x` that may have a constant sum.

    A constant sum is a vector with equal coefficients in the null space of the covariance. Each
    column is projected onto that space, and grouped with the columns of a similar coefficient.
    """
    column_stds = x.std(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(np.corrcoef(x.T))
    groups = []
    for threshold in NULL_EIGENVALUE_THRESHOLDS:
        null_basis = eigenvectors[:, eigenvalues < threshold]
        coefficients = null_basis @ null_basis.T / column_stds
        for index, row in enumerate(coefficients):
            groups.append(np.abs(row - row[index]) < COEFFICIENT_TOLERANCE * row[index])
    # With few rows the null space has spurious directions, so also try all the columns.
    return [*groups, np.ones(x.shape[1], bool)]


def _find_constant_sum(components: np.ndarray) -> float | None:
    """Return the sum that nearly every row of `components` has, or None."""
    sums = components.sum(axis=1)
    total = float(f"{np.median(sums):.12g}")  # without floating-point error in the last digits
    tolerance = min(
        MIXTURE_TOLERANCE * np.median(components.std(axis=0)), MIXTURE_TOTAL_TOLERANCE * abs(total)
    )
    return total if np.quantile(np.abs(sums - total), MIXTURE_QUANTILE) <= tolerance else None


def _build_sum_constraint(names: list[str], total: float, parser: ObjectiveParser) -> Constraint:
    left = Expression(frozenset(names), lambda values: sum(values[name] for name in names))
    right = Expression(frozenset(), lambda _: total)
    text = f"{' + '.join(names)} == {total:g} (as in DATA)"
    return parser.build_constraint(text, left, "==", right)


def project_onto_equalities(
    coordinates: np.ndarray, space: SearchSpace, equalities: list[Constraint]
) -> np.ndarray:
    """Return the nearest points that satisfy `equalities`, or the last Newton iterates.

    `coordinates` and the result are normalized, with shape (points, variables).
    """
    names = frozenset().union(*(equality.names for equality in equalities))
    is_movable = np.array([name in names for name in space.names]) & (space.high > space.low)
    if not is_movable.any():
        return coordinates
    coordinates = _run_newton_projection(coordinates, space, equalities, is_movable)
    # Round one integer variable at a time, so that the others can compensate for its rounding.
    for index in np.flatnonzero(is_movable & space.is_integer):
        rounded = space.normalize(space.denormalize(coordinates).round())
        coordinates[:, index] = rounded[:, index]
        is_movable[index] = False
        coordinates = _run_newton_projection(coordinates, space, equalities, is_movable)
    return coordinates


def _run_newton_projection(
    coordinates: np.ndarray,
    space: SearchSpace,
    equalities: list[Constraint],
    is_movable: np.ndarray,
) -> np.ndarray:
    """Return a copy of `coordinates` after minimum-norm Newton steps in the movable variables."""

    def compute_residuals(points: np.ndarray) -> np.ndarray:
        """Map shape (..., variables) to (..., equalities). An undefined residual is 0."""
        numbers = np.moveaxis(space.low + points * (space.high - space.low), -1, 0)
        values = dict(zip(space.names, numbers, strict=True))
        stacked = np.stack([equality.compute_residual(values) for equality in equalities], axis=-1)
        return np.where(np.isfinite(stacked), stacked, 0.0)

    coordinates = coordinates.copy()
    rows = np.arange(len(coordinates))  # the points that have not converged
    columns = np.flatnonzero(is_movable)
    perturbations = FINITE_DIFFERENCE_STEP * np.eye(len(is_movable))[columns]
    is_free = np.ones((len(coordinates), len(columns)), bool)
    for _ in range(MAX_NEWTON_ITERATIONS):
        residuals = compute_residuals(coordinates[rows])
        is_violated = np.abs(residuals).max(axis=1) > PROJECTION_TOLERANCE
        needs_step = is_violated & is_free[rows].any(axis=1)
        rows = rows[needs_step]
        if not len(rows):
            break
        residuals = residuals[needs_step, None]
        differences = compute_residuals(coordinates[rows, None] + perturbations) - residuals
        # The transposed Jacobians, with shape (rows, columns, equalities).
        gradients = differences / FINITE_DIFFERENCE_STEP * is_free[rows, :, None]
        gram = gradients.transpose(0, 2, 1) @ gradients
        damping = NEWTON_DAMPING * (1 + gram.max(axis=(1, 2), keepdims=True))
        gram += damping * np.eye(len(equalities))
        steps = gradients @ np.linalg.solve(gram, residuals.transpose(0, 2, 1))
        updated = coordinates[rows[:, None], columns] - steps[..., 0]
        is_free[rows] &= (updated >= 0) & (updated <= 1)  # a clipped variable stays at its bound
        coordinates[rows[:, None], columns] = updated.clip(0, 1)
    return coordinates
