"""The domain of each feature, and its mapping to a normalized coordinate from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.encoding import Encoder
from grnn_cli.diagnostics import suppress_warnings
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.conversion import INLINE_SOURCE
from grnn_cli.io.table import Table
from grnn_cli.optimization.expression import MAX_LISTED_NAMES, find_name, resolve_name
from grnn_cli.optimization.objectives import prefix_errors
from grnn_cli.optimization.points import DesignPoints, to_canonical_values
from grnn_cli.options.base import split_list
from grnn_cli.options.commands import ConstraintOptions
from grnn_cli.serialization.pipeline import Pipeline


@dataclass(frozen=True)
class DecisionVariable:
    """The domain of one feature. A categorical feature is an integer index into `categories`."""

    name: str
    low: float = 0.0
    high: float = 0.0
    is_integer: bool = False
    categories: tuple[str, ...] = ()
    option_text: str = ""  # the --bounds or --fix option that set the domain, if any

    @classmethod
    def from_categories(cls, name: str, categories: list[str]) -> Self:
        return cls(
            name, low=0, high=len(categories) - 1, is_integer=True, categories=tuple(categories)
        )

    def to_numbers(self, values: np.ndarray) -> np.ndarray:
        """Return numbers unchanged, and categories as indices, or NaN if outside the domain."""
        if not self.categories:
            return values
        indices = pd.Index(self.categories).get_indexer(pd.Index(values))
        return np.where(indices < 0, np.nan, indices)


@dataclass(frozen=True)
class SearchSpace:
    """The box that the search explores. Arrays of coordinates have shape (points, variables)."""

    variables: list[DecisionVariable]
    encoder: Encoder

    @classmethod
    def from_observations(
        cls, observed: DesignPoints, pipeline: Pipeline, options: ConstraintOptions
    ) -> Self:
        """Infer the domains from `observed`, then apply --continuous, --bounds and --fix."""
        variables = {
            name: _infer_variable(name, values, pipeline)
            for name, values in observed.values.items()
        }
        numeric_names = [name for name, variable in variables.items() if not variable.categories]
        for text in options.continuous:
            with prefix_errors("--continuous", text):
                name = resolve_name(text, numeric_names)
                variables[name] = replace(variables[name], is_integer=False)
        for option_name, texts in ("--bounds", options.bounds), ("--fix", options.fix):
            for text in texts:
                with prefix_errors(option_name, text):
                    name, value_text = _parse_assignment(text, list(variables))
                    variable = variables[name]
                    if variable.option_text:
                        raise InputError(f"{name!r} is already set by {variable.option_text}.")
                    if option_name == "--fix":
                        variable = _apply_fixed_value(variable, value_text, pipeline)
                    else:
                        variable = _apply_bounds(variable, value_text, pipeline, options)
                    variables[name] = replace(variable, option_text=f"{option_name} {text}")
        return cls(list(variables.values()), pipeline.encoder)

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def low(self) -> np.ndarray:
        return np.array([variable.low for variable in self.variables], float)

    @cached_property
    def high(self) -> np.ndarray:
        return np.array([variable.high for variable in self.variables], float)

    @cached_property
    def is_integer(self) -> np.ndarray:
        return np.array([variable.is_integer for variable in self.variables])

    def normalize(self, numbers: np.ndarray) -> np.ndarray:
        """Map each variable's range to [0, 1]. A fixed variable has the coordinate 0."""
        return (numbers - self.low) / np.where(self.high > self.low, self.high - self.low, np.inf)

    def denormalize(self, coordinates: np.ndarray) -> np.ndarray:
        """Invert `normalize`. Integer variables are not rounded."""
        return np.minimum(self.low + coordinates * (self.high - self.low), self.high)

    def encode_points(self, points: DesignPoints) -> np.ndarray:
        """Return coordinates. A value outside the space may be NaN or outside [0, 1]."""
        columns = [variable.to_numbers(points.values[variable.name]) for variable in self.variables]
        return self.normalize(np.column_stack(columns))

    def decode_points(self, coordinates: np.ndarray) -> DesignPoints:
        """Return the points at `coordinates`, with integers and category indices rounded."""
        point_count = len(coordinates)
        numbers = self.denormalize(coordinates)
        numbers[:, self.is_integer] = numbers[:, self.is_integer].round() + 0.0  # -0.0 becomes 0.0
        values = dict(zip(self.names, numbers.T, strict=True))
        for variable in self.variables:
            if variable.categories:
                indices = values[variable.name].astype(int)
                values[variable.name] = np.array(variable.categories, object)[indices]
        x = self._encode_features(values, point_count)
        return DesignPoints(values=values, x=x, row_indices=np.full(point_count, -1))

    def _encode_features(self, values: dict[str, np.ndarray], point_count: int) -> np.ndarray:
        """Encode valid values as `Encoder.encode` does. Its cleaning is too slow for a search."""
        features = self.encoder.features
        x = np.zeros((point_count, sum(len(feature.fill_values) for feature in features)))
        start = 0
        for feature in features:
            column = values[feature.name]
            stop = start + len(feature.fill_values)
            if feature.categories:
                encoded_categories = np.array(feature.categories[: stop - start], object)
                x[:, start:stop] = column[:, None] == encoded_categories
            else:
                x[:, start] = column
            start = stop
        return x

    def check_bounds(self, points: DesignPoints) -> dict[str, np.ndarray]:
        """Return a mask of the `points` that satisfy each --bounds and --fix, by option text."""
        masks = {}
        for variable in self.variables:
            if variable.option_text:
                numbers = variable.to_numbers(points.values[variable.name])
                masks[variable.option_text] = (variable.low <= numbers) & (numbers <= variable.high)
        return masks


def _infer_variable(name: str, values: np.ndarray, pipeline: Pipeline) -> DecisionVariable:
    """Return the observed domain. A feature that the model does not use is fixed at one value."""
    feature = next((feature for feature in pipeline.encoder.features if feature.name == name), None)
    if values.dtype == object:
        if feature is None:
            return DecisionVariable.from_categories(name, [values[0]])
        observed = set(values)
        categories = [category for category in feature.categories if category in observed]
        return DecisionVariable.from_categories(name, categories or list(feature.categories))
    finite = values[np.isfinite(values)]
    if not len(finite):
        finite = feature.fill_values[:1] if feature else np.zeros(1)
    if feature is None:
        finite = np.sort(finite)[[len(finite) // 2]]  # the upper median
    is_integer = bool((finite == finite.round()).all())
    return DecisionVariable(name, low=finite.min(), high=finite.max(), is_integer=is_integer)


def _parse_assignment(text: str, names: list[str]) -> tuple[str, str]:
    """Split NAME=VALUE at the first "=" after a valid name. Either side may contain "=" too."""
    splits = [
        (text[:index], text[index + 1 :])
        for index, character in enumerate(text)
        if character == "="
    ]
    if not splits:
        raise InputError(f"give a feature and a value, as in {names[0]}=1 or {names[0]}=1:5.")
    name, value = next((split for split in splits if find_name(split[0], names)), splits[0])
    return resolve_name(name, names), value.strip()


def _apply_fixed_value(
    variable: DecisionVariable, text: str, pipeline: Pipeline
) -> DecisionVariable:
    """Return the domain for --fix, whose `text` is one number or category."""
    if variable.categories:
        return _select_categories(variable, [text], pipeline)
    value = _parse_number(text, variable.name, pipeline)
    return DecisionVariable(variable.name, low=value, high=value)


def _apply_bounds(
    variable: DecisionVariable, text: str, pipeline: Pipeline, options: ConstraintOptions
) -> DecisionVariable:
    """Return the domain for --bounds, whose `text` is LOW:HIGH or a list of categories."""
    if variable.categories:
        return _select_categories(variable, split_list(text), pipeline)
    name = variable.name
    if text.count(":") != 1:
        raise InputError("give NAME=LOW:HIGH. An omitted bound is taken from DATA.")
    low_text, high_text = text.split(":")
    low = _parse_number(low_text, name, pipeline) if low_text.strip() else variable.low
    high = _parse_number(high_text, name, pipeline) if high_text.strip() else variable.high
    if low > high:
        raise InputError(f"the lower bound, {low:g}, is above the upper bound, {high:g}.")
    if not variable.is_integer or options.candidates:
        return DecisionVariable(name, low=low, high=high)
    if np.ceil(low) > high:
        raise InputError(
            f"the range contains no integer. Add --continuous {name} to allow fractions."
        )
    return DecisionVariable(name, low=np.ceil(low), high=np.floor(high), is_integer=True)


def _select_categories(
    variable: DecisionVariable, requested: Sequence[str], pipeline: Pipeline
) -> DecisionVariable:
    """Return a domain of the `requested` categories, which the model must know."""
    name = variable.name
    by_feature = {feature.name: feature.categories for feature in pipeline.encoder.features}
    valid = by_feature.get(name, variable.categories)
    if requested:
        selected = list(to_canonical_values(pd.Series(requested, dtype="category"), valid))
        if set(selected) <= set(valid):
            return DecisionVariable.from_categories(name, selected)
    raise InputError(f"the categories of {name!r} are {format_list(valid, MAX_LISTED_NAMES)}.")


@suppress_warnings()
def _parse_number(text: str, name: str, pipeline: Pipeline) -> float:
    """Parse `text` as a cell of the feature `name`, so that it may be a date or have a unit."""
    table = Table.from_frame(pd.DataFrame({name: [text.strip()]}, dtype=object), INLINE_SOURCE)
    try:
        value = float(pipeline.schema.read_samples(table, [name]).features[name].iloc[0])
    except InputError:
        value = np.nan
    if not np.isfinite(value):
        raise InputError(f"{text!r} is not a {pipeline.schema.feature_types[name]}.")
    return value
