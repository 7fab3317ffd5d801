"""The roles of a table's columns, and reading its rows as features and targets."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count, format_list
from grnn_cli.io.conversion import INLINE_SOURCE
from grnn_cli.io.dialect import SavedDialect
from grnn_cli.io.table import MAX_LISTED_COLUMNS, Table
from grnn_cli.options.base import split_list
from grnn_cli.serializable import serializable


@dataclass(frozen=True)
class Samples:
    """Numeric columns are floats with NaN for missing values. The others are categorical."""

    features: pd.DataFrame
    targets: pd.DataFrame  # no columns for unlabeled rows
    row_indices: np.ndarray  # 0-based, among the data rows of their table
    weights: np.ndarray | None = None  # positive

    def __len__(self) -> int:
        return len(self.row_indices)

    def select_numeric_features(self) -> dict[str, pd.Series]:
        return {name: cells for name, cells in self.features.items() if cells.dtype.kind == "f"}

    def take(self, indices: np.ndarray) -> Samples:
        return Samples(
            features=self.features.iloc[indices],
            targets=self.targets.iloc[indices],
            row_indices=self.row_indices[indices],
            weights=None if self.weights is None else self.weights[indices],
        )


@serializable(
    "Schema",
    keys={"feature_types": "inputs", "is_classification": "classes", "dialect": "conventions"},
)
class Schema:
    """The columns of a training table.

    Attributes:
        columns: All column names, to match files without a header by position.
        feature_types: "number", "category" or "date", by feature name.
        identifiers: Columns that identify a row, and are written with its prediction.
    """

    columns: tuple[str, ...]
    has_header: bool
    feature_types: dict[str, str]
    targets: tuple[str, ...]
    is_classification: bool
    identifiers: tuple[str, ...]
    dialect: SavedDialect = field(default_factory=SavedDialect)

    def read_labeled_samples(self, table: Table, feature_names: list[str] | None = None) -> Samples:
        """Like `read_samples`, but only the rows that have all targets."""
        samples = self.read_samples(table, feature_names, need_targets=True)
        has_value = samples.targets != "" if self.is_classification else samples.targets.notna()
        is_labeled = has_value.all(axis=1)
        if not is_labeled.any():
            raise InputError(
                f"{table.source} has no row with a value in {format_list(self.targets)}."
            )
        if is_labeled.all():
            return samples
        lines = [table.get_line_number(row) for row in np.flatnonzero(~is_labeled).tolist()]
        warn(
            f"{table.source}: dropped {format_count(len(lines), 'row')} with no target "
            f"(line {format_list(lines, 5)})."
        )
        return samples.take(np.flatnonzero(is_labeled))

    def read_samples(
        self, table: Table, feature_names: list[str] | None = None, need_targets: bool = False
    ) -> Samples:
        """Read all rows, with their targets if present. `feature_names` defaults to all."""
        if feature_names is None:
            feature_names = list(self.feature_types)
        mapping = self.match_columns(table, feature_names, need_targets)
        table.apply_saved_dialect(self.dialect, mapping)
        features = {
            name: read_column(table, mapping[name], self.feature_types[name])
            for name in feature_names
        }
        if need_targets:
            targets = self._read_targets(table, mapping)
        else:
            targets = self._read_optional_targets(table, mapping)
        index = pd.RangeIndex(table.row_count)
        return Samples(
            features=pd.DataFrame(features, index, copy=False),
            targets=pd.DataFrame(targets, index, copy=False),
            row_indices=np.arange(table.row_count),
        )

    def _read_targets(self, table: Table, mapping: dict[str, str]) -> dict[str, np.ndarray]:
        target_type = "class" if self.is_classification else "number"
        return {name: read_column(table, mapping[name], target_type) for name in self.targets}

    def _read_optional_targets(
        self, table: Table, mapping: dict[str, str]
    ) -> dict[str, np.ndarray]:
        """New rows may lack the targets, or have a placeholder such as TBD in some or all rows."""
        if not all(name in mapping for name in self.targets):
            return {}
        if self.is_classification:
            return self._read_targets(table, mapping)
        with suppress(InputError):
            targets = {name: table.coerce_numbers(mapping[name]) for name in self.targets}
            empty_columns = [mapping[name] for name in targets if np.isnan(targets[name]).all()]
            if all(map(table.is_numeric, empty_columns)):
                return targets
        return {}

    def match_columns(
        self, table: Table, feature_names: list[str], need_targets: bool
    ) -> dict[str, str]:
        """Map the schema's column names to `table`'s, by position if either has no header."""
        required = [*feature_names, *self.targets] if need_targets else feature_names
        # An output file names the columns of a headerless training file by their positions.
        is_output = table.find_column("prediction") and all(map(table.find_column, required))
        if table.has_header and (self.has_header or table.source == INLINE_SOURCE or is_output):
            if absent := [name for name in required if not table.find_column(name)]:
                raise InputError(
                    f"{table.source} lacks the column {format_list(absent)}, which the model "
                    f"needs. It has {table.format_column_names()}."
                )
            return {
                name: self.find_renamed_feature(name, table.column_names) or column
                for name in [*feature_names, *self.targets]
                if (column := table.find_column(name))
            }
        layouts: list[Sequence[str]] = [self.columns, [*self.feature_types, *self.targets]]
        if not need_targets:
            non_targets = [name for name in self.columns if name not in self.targets]
            layouts = [feature_names, list(self.feature_types), non_targets, *layouts]
        for names in layouts:
            if len(names) == len(table.column_names):
                return dict(zip(names, table.column_names, strict=True))
        raise InputError(
            f"{table.source} has {format_count(len(table.column_names), 'value')} in each row, but "
            f"the model takes {len(required)}: {format_list(required, MAX_LISTED_COLUMNS)}."
        )

    def find_renamed_feature(self, name: str, columns: Container[str]) -> str | None:
        """In an output, a feature named like a result column, such as `upper`, is `upper_input`."""
        renamed = f"{name}_input"
        is_renamed = renamed in columns and "far" in columns and renamed not in self.columns
        return renamed if is_renamed else None


def resolve_columns(table: Table, selectors: str | Sequence[str] | None) -> list[str]:
    """Expand lists such as a,b and ranges such as 2-25. An exact column name has priority."""
    names: list[str] = []
    for selector in [selectors] if isinstance(selectors, str) else selectors or ():
        is_name = selector and table.find_column(selector)
        for item in [selector] if is_name else split_list(selector):
            names += _resolve_range(table, item)
    return list(dict.fromkeys(names))


def _resolve_range(table: Table, text: str) -> list[str]:
    match = re.fullmatch(r"(\d{1,9}) *[-:] *(\d{1,9})", text)
    if table.find_column(text) or not match:
        return [table.resolve_column(text)]
    names = table.column_names
    if all(map(table.find_column, match.groups())):  # names such as years or wavelengths
        first, last = (names.index(table.resolve_column(end)) + 1 for end in match.groups())
    else:
        first, last = map(int, match.groups())
    if not 1 <= first <= last <= len(names):
        raise InputError(
            f"{table.source} has no columns {text}: a range must be ascending and "
            f"within 1-{len(names)}."
        )
    return names[first - 1 : last]


def infer_feature_type(table: Table, name: str) -> str:
    if table.infer_type(name) == "date":
        return "date"
    return "number" if table.is_numeric(name) else "category"


def read_column(table: Table, name: str, column_type: str) -> np.ndarray | pd.Categorical:
    """Read a "number", "category", "class", or "date" (as days since 1970) column."""
    if column_type in ("category", "class"):
        text = table.get_class_labels(name) if column_type == "class" else table.get_text(name)
        codes, labels = pd.factorize(text)
        return pd.Categorical.from_codes(codes, labels)
    if column_type == "date":
        return (table.get_dates(name) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return table.get_numbers(name, strict=table.source == INLINE_SOURCE, copy=False)


def attach_sample_weights(samples: Samples, table: Table, weight_column: str | None) -> Samples:
    """Add the weights, and drop the rows of weight 0. A test file need not have the column."""
    if weight_column is None or not (name := table.find_column(weight_column)):
        return samples
    weights = table.get_numbers(name, strict=True)[samples.row_indices]
    is_invalid = ~(weights >= 0)  # includes NaN
    if is_invalid.any():
        location = table.format_location(samples.row_indices[is_invalid.argmax()], name)
        raise InputError(f"{location}: a weight must be a number of 0 or more.")
    if not weights.any():
        raise InputError(f"{table.source}: every weight in {name!r} is 0.")
    if zero_count := int((weights == 0).sum()):
        warn(f"{table.source}: dropped {format_count(zero_count, 'row')} with a weight of 0.")
    return replace(samples, weights=weights).take(np.flatnonzero(weights))
