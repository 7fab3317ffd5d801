"""Objectives and constraints, and their parser for the text of the options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from grnn_cli.errors import InputError
from grnn_cli.optimization.expression import (
    NUMBER_PATTERN,
    QUOTED_NAME_PATTERN,
    ColumnValues,
    Expression,
    find_name,
    parse_expression,
)
from grnn_cli.options.commands import ObjectiveOptions

COMPARISON_PATTERN = re.compile(rf"{QUOTED_NAME_PATTERN}|(?P<operator><=|>=|==|!=|[<>=≤≥])")
NAMED_EXPRESSION_PATTERN = re.compile(r"(?P<name>[\w ]+)=(?P<expression>[^=].*)", re.DOTALL)
MATCH_PATTERN = re.compile(rf"(?P<expression>.+?)==?\s*(?P<value>[+-]?{NUMBER_PATTERN})\s*")
COMPARISON_OPERATORS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "==": "==", "=": "=="}

INEQUALITY_TOLERANCE = 1e-14  # so that 0.1 + 0.2 <= 0.3 holds
SCALE_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class OptimizationObjective:
    """An expression to maximize, to minimize, or to match to a value."""

    kind: str  # "maximize", "minimize" or "match"
    name: str
    expression: Expression
    scale: float  # the approximate range of the expression
    reference_value: float = 0.0  # the value to match, or otherwise the median of the expression

    def compute_cost(self, values: ColumnValues) -> np.ndarray:
        """Return the cost to minimize, in units of `scale`."""
        difference = self.expression.evaluate(values) - self.reference_value
        if self.kind == "match":
            return np.abs(difference) / self.scale
        return difference / (self.scale if self.kind == "minimize" else -self.scale)


@dataclass(frozen=True)
class Constraint:
    """A comparison of two expressions."""

    text: str  # for messages and the JSON output
    left: Expression
    operator: str  # "<=", ">=" or "=="
    right: Expression
    scale: float  # the approximate range of left - right

    @property
    def names(self) -> frozenset[str]:
        return self.left.names | self.right.names

    def compute_residual(self, values: ColumnValues) -> np.ndarray:
        """Return left - right, in units of `scale`."""
        with np.errstate(all="ignore"):
            return (self.left.evaluate(values) - self.right.evaluate(values)) / self.scale

    def compute_violation(self, values: ColumnValues, tolerance: float) -> np.ndarray:
        """Return the violation: 0 where the constraint holds, and infinite where it is undefined.

        The result and `tolerance`, which applies only to an equality, are in units of `scale`.
        """
        residual = self.compute_residual(values)
        if self.operator == "==":
            violation = np.abs(residual) - tolerance
        else:
            violation = (residual if self.operator == "<=" else -residual) - INEQUALITY_TOLERANCE
        return np.where(np.isnan(violation), np.inf, np.maximum(violation, 0))


@contextmanager
def prefix_errors(option_name: str, text: str) -> Iterator[None]:
    """Add the option and its value `text` to the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{option_name} {text!r}: {error}") from None


def get_objective_names(options: ObjectiveOptions) -> list[str]:
    """Return the explicit names of objectives, such as `cost` in cost=2*a+b."""
    matches = map(NAMED_EXPRESSION_PATTERN.fullmatch, options.maximize + options.minimize)
    return [match["name"].strip() for match in matches if match]


class ObjectiveParser:
    """Parses objectives and constraints, and estimates their scales from the observed values."""

    def __init__(self, observed: ColumnValues, rng: np.random.Generator) -> None:
        self.names = list(observed)
        # Columns are resampled independently, so that a constant sum of columns has a scale too.
        self.sample_values = {
            name: rng.choice(column, SCALE_SAMPLE_SIZE) for name, column in observed.items()
        }

    def parse_objectives(self, options: ObjectiveOptions) -> list[OptimizationObjective]:
        """Return the objectives of --maximize, --minimize and --match, in that order."""
        objectives: dict[str, OptimizationObjective] = {}
        for kind in ("maximize", "minimize", "match"):
            for text in getattr(options, kind):
                with prefix_errors(f"--{kind}", text):
                    if kind == "match":
                        objective = self._parse_match_objective(text)
                    else:
                        objective = self._parse_extremum_objective(kind, text)
                    if objective.name in objectives:
                        raise InputError(f"{objective.name!r} is already an objective.")
                    objectives[objective.name] = objective
        return list(objectives.values())

    def parse_constraints(self, text: str) -> list[Constraint]:
        """Return one constraint for each comparison in `text`, so two for 1 <= a <= 2."""
        with prefix_errors("--where", text):
            tokens = _split_at_comparisons(text)
            operators = tokens[1::2]
            if not operators or any(operator not in COMPARISON_OPERATORS for operator in operators):
                raise InputError("a constraint must compare two expressions with <=, >= or ==.")
            operand_pairs = pairwise(map(self._parse_numeric_expression, tokens[::2]))
            description = f"--where {text!r}"
            return [
                self.build_constraint(description, left, COMPARISON_OPERATORS[operator], right)
                for (left, right), operator in zip(operand_pairs, operators, strict=True)
            ]

    def build_constraint(
        self, text: str, left: Expression, operator: str, right: Expression
    ) -> Constraint:
        """Return the constraint, scaled by the range of its residuals on `sample_values`."""
        if not left.names | right.names:
            raise InputError(
                "the constraint contains no feature or target. Write a column named 1 as [1]."
            )
        unscaled = Constraint(text=text, left=left, operator=operator, right=right, scale=1.0)
        _, scale = _compute_median_and_scale(unscaled.compute_residual(self.sample_values))
        return replace(unscaled, scale=scale)

    def _parse_extremum_objective(self, kind: str, text: str) -> OptimizationObjective:
        """Parse EXPR or NAME=EXPR, for --maximize or --minimize."""
        match = None if find_name(text, self.names) else NAMED_EXPRESSION_PATTERN.fullmatch(text)
        if match and find_name(match["name"], self.names):
            raise InputError(
                f"{match['name'].strip()!r} is a column, so it cannot name an objective. "
                "To optimize toward a value, use --match."
            )
        name, expression = self._parse_objective_expression(match["expression"] if match else text)
        median, scale = _compute_median_and_scale(expression.evaluate(self.sample_values))
        return OptimizationObjective(
            kind=kind,
            name=match["name"].strip() if match else name,
            expression=expression,
            scale=scale,
            reference_value=median,
        )

    def _parse_match_objective(self, text: str) -> OptimizationObjective:
        """Parse EXPR=VALUE, for --match."""
        match = MATCH_PATTERN.fullmatch(text)
        if not match:
            raise InputError("give a name and a number, as in strength=40.")
        name, expression = self._parse_objective_expression(match["expression"])
        _, scale = _compute_median_and_scale(expression.evaluate(self.sample_values))
        return OptimizationObjective(
            kind="match",
            name=name,
            expression=expression,
            scale=scale,
            reference_value=float(match["value"]),
        )

    def _parse_objective_expression(self, text: str) -> tuple[str, Expression]:
        """Return the default name of the objective, and its expression."""
        name = find_name(text, self.names)  # so that a column named 9 can be an objective
        expression = self._parse_numeric_expression(f"`{name}`" if name else text)
        if not expression.names:
            raise InputError("the objective contains no feature or target.")
        return name or text.strip(), expression

    def _parse_numeric_expression(self, text: str) -> Expression:
        expression = parse_expression(text, self.names)
        for name in sorted(expression.names):
            if self.sample_values[name].dtype == object:
                raise InputError(
                    f"{name!r} is categorical, not numeric. Select a feature's categories with "
                    "--fix or --bounds. For the probability of a class, use p_<label>."
                )
        return expression


def _split_at_comparisons(text: str) -> list[str]:
    """Return alternating operands and operators. A quoted name may contain an operator."""
    tokens = []
    start = 0
    for match in COMPARISON_PATTERN.finditer(text):
        if match["operator"]:
            tokens += [text[start : match.start()], match["operator"]]
            start = match.end()
    return [*tokens, text[start:]]


def _compute_median_and_scale(values: np.ndarray) -> tuple[float, float]:
    """Return the median of the finite `values`, and a robust range that is never 0."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, median, high = np.quantile(values, [0.02, 0.5, 0.98])
    return float(median), float(high - low or np.ptp(values) or abs(median) or 1.0)
