"""Deciding which columns of a table are targets, features and identifiers."""

import re

import numpy as np
import pandas as pd

from grnn_cli.data.schema import Schema, infer_feature_type, resolve_columns
from grnn_cli.data.time_columns.names import DATE_NAME_PATTERN
from grnn_cli.data.time_columns.numeric_timestamps import is_numeric_timestamp
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.numbers import is_number
from grnn_cli.io.table import Table
from grnn_cli.options.data import ColumnOptions

MIN_DEFAULT_TARGET_VALUES = 10
MAX_TRANSPOSED_ROWS = 29  # a longer table is never suspected of having its samples in columns
MIN_REPEAT_FRACTION = 0.05  # of the rows; fewer repeated identifiers are typos, and leak little

_EXCLUSION_REASONS = {"id": "identifiers or free text", "date": "dates"}
_SUBJECT_NOUNS = (
    "patient|subject|participant|person|individual|respondent|student|customer|user|"
    "animal|specimen|sample|batch"
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid)|id[\W_].*"
    rf"|(?:{_SUBJECT_NOUNS})[\W_]*(?:id|no|nr|number|code|name)?\.?)"
    r"|.*[a-z]I[dD]|.*编号"
)


def is_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(name))


def infer_schema(
    table: Table,
    options: ColumnOptions,
    reserved: list[str],
    task: str | None,
    has_bandwidth: bool = False,
    training_indices: np.ndarray | None = None,
) -> Schema:
    """Assign the column roles that `options` leaves open.

    Args:
        reserved: Columns with another role. They are features only if --features names them.
        task: "regression", "classification", or None to infer it.
        has_bandwidth: Whether a kernel bandwidth was given, which makes a 0/1 target numeric.
        training_indices: The rows on which identifiers are detected. Without them the schema is
            provisional: all rows are used, and excluded columns are not reported.
    """
    dropped = resolve_columns(table, options.drop)
    candidates = [name for name in table.column_names if name not in dropped + reserved]
    targets = (
        resolve_columns(table, options.target)
        or [name for name in table.default_targets if name in candidates]
        or candidates[-1:]
    )
    candidates = [name for name in candidates if name not in table.default_targets]
    explicit_features = resolve_columns(table, options.features)
    if conflicts := [name for name in targets if name in explicit_features + dropped]:
        raise InputError(
            f"{conflicts[0]!r} is the target, so --features and --drop cannot name it."
        )
    column_types = {
        name: _infer_column_type(table, name, training_indices)
        for name in table.column_names
        if name not in targets + dropped
    }
    features = [name for name in explicit_features or candidates if name in column_types]
    if not explicit_features:
        for column_type, reason in _EXCLUSION_REASONS.items():
            excluded = [name for name in features if column_types[name] == column_type]
            if excluded and training_indices is not None:
                warn(f"Excluded as {reason}: {format_list(excluded)}.")
        features = [name for name in features if column_types[name] not in _EXCLUSION_REASONS]
    if not features or not targets:
        raise InputError(
            f"{table.source} has no column to use as a feature; it has "
            f"{format_list(table.column_names)}. For a time series, give --horizon or --window. "
            "Otherwise, check --features and --delimiter."
        )
    feature_types = {name: infer_feature_type(table, name) for name in features}
    if not options.target:
        _reject_ambiguous_orientation(table)
        _reject_sparse_target(table, targets[-1])
    identifiers = tuple(
        name
        for name, column_type in column_types.items()
        if column_type in _EXCLUSION_REASONS or name in reserved
    )
    return Schema(
        columns=tuple(table.column_names),
        has_header=table.has_header,
        feature_types=feature_types,
        targets=tuple(targets),
        is_classification=_is_classification(table, targets, task, has_bandwidth),
        identifiers=identifiers,
        dialect=table.build_saved_dialect([*features, *targets]),
    )


def _reject_ambiguous_orientation(table: Table) -> None:
    """A few long rows without names may be variables, as MATLAB's toolboxes arrange them."""
    is_orientation_fixed = (
        table.raw_bytes is None
        or table.default_targets
        or table.reader_options.transpose is not None
    )
    has_names = table.has_header and not is_number(table.column_names[-1])
    row_count = table.row_count
    column_count = len(table.column_names)
    is_wide = row_count <= MAX_TRANSPOSED_ROWS and column_count >= max(10, 3 * row_count)
    if is_wide and not is_orientation_fixed and not has_names:
        raise InputError(
            f"{table.source}: the samples may be the {column_count:,} columns or the {row_count} "
            "rows. Give --transpose for columns, or --no-transpose for rows."
        )


def _reject_sparse_target(table: Table, target: str) -> None:
    """A last column of occasional remarks or events is rarely the intended target."""
    if table.is_numeric(target):
        value_count = int((~np.isnan(table.get_numbers(target, copy=False))).sum())
    else:
        value_count = int((table.get_text(target) != "").sum())
    if 0 < value_count < min(MIN_DEFAULT_TARGET_VALUES, table.row_count / 10):
        raise InputError(
            f"The last column, {target!r}, has a value in only {value_count} of "
            f"{table.row_count:,} rows. Select the target with --target; {table.source} has "
            f"{table.format_column_names()}."
        )


def _infer_column_type(table: Table, name: str, row_indices: np.ndarray | None) -> str:
    """Like `Table.infer_type`, with numeric dates, and identifiers judged on `row_indices`."""
    column_type = table.infer_type(name)
    if column_type in ("date", "constant"):
        return column_type
    if DATE_NAME_PATTERN.search(name) and is_numeric_timestamp(table, name):
        return "date"
    if row_indices is None:
        row_indices = np.arange(table.row_count)
    if table.is_identifier(name, row_indices) or _is_nearly_unique_id(table, name, row_indices):
        return "id"
    return "number" if table.is_numeric(name) else "category"


def _is_nearly_unique_id(table: Table, name: str, row_indices: np.ndarray) -> bool:
    if not is_identifier_name(name) or len(row_indices) < 1 / MIN_REPEAT_FRACTION:
        return False
    labels = pd.Series(pd.unique(table.get_text(name)[row_indices]))
    has_fractions = table.is_numeric(name) and labels.str.contains(r"[.,]\d*[1-9]").any()
    return len(labels) >= (1 - MIN_REPEAT_FRACTION) * len(row_indices) and not has_fractions


def _is_binary(table: Table, name: str) -> bool:
    values = table.get_numbers(name)
    is_zero = values == 0
    is_one = values == 1
    return bool(is_zero.any() and is_one.any() and (is_zero | is_one | np.isnan(values)).all())


def _is_classification(
    table: Table, targets: list[str], task: str | None, has_bandwidth: bool
) -> bool:
    has_text_target = not all(map(table.is_numeric, targets))
    if not task and not has_text_target and len(targets) == 1:
        is_declared = table.has_class_target and targets[0] in table.default_targets
        return is_declared or (not has_bandwidth and _is_binary(table, targets[0]))
    if task == "regression" and table.has_one_hot_target and targets == table.default_targets:
        raise InputError(
            f"The targets of {table.source} are one-hot encoded classes. Remove --task regression; "
            "each class then gets a probability."
        )
    if task == "regression" or not (task or has_text_target):
        return False
    if len(targets) > 1:
        raise InputError(
            f"Classification takes one target; got {len(targets)}: {format_list(targets)}."
        )
    if not task and table.infer_type(targets[0]) in ("id", "date") and table.row_count > 10:
        raise InputError(
            f"The target {targets[0]!r} contains identifiers, dates or free text, not numbers or "
            f"classes. Select another with --target; {table.source} has "
            f"{table.format_column_names()}."
        )
    return True
