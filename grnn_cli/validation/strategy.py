"""Choosing how a table's rows are split: at random, in order, or by group.

Rows that are similar for a reason other than their features would leak across a random split:
neighbors in time, the rows of one subject, and duplicates. This choice may use every row.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.data.column_roles import is_identifier_name
from grnn_cli.data.labels import encode_categories, find_categories
from grnn_cli.data.schema import Samples
from grnn_cli.errors import InputError
from grnn_cli.io.table import Table
from grnn_cli.options.data import EvaluationOptions
from grnn_cli.validation.drift import has_drift
from grnn_cli.validation.groups import factorize_labels, find_subject_column
from grnn_cli.validation.near_duplicates import find_duplicate_groups
from grnn_cli.validation.ordering import RowOrder, find_drift_order, find_time_order
from grnn_cli.validation.similarity import StandardizedSamples
from grnn_cli.validation.splits import SplitConstraints

MAX_DATED_GROUP_SIZE = 20  # a dated subject with more rows is a series, and is split by time
MAX_GROUP_DURATION = 0.25  # as a fraction of all times; shorter groups can be ordered
MIN_GROUPS_PER_CLASS = 3
MIN_DATED_DUPLICATE_FRACTION = 0.25  # dated rows with fewer duplicates are split by time alone


class RowGroups(NamedTuple):
    group_ids: np.ndarray
    reason: str  # for the warning; empty if a flag requested the groups
    column: str | None = None


@dataclass(frozen=True)
class SplitStrategy:
    """The constraints of a table's splits, and why they were chosen.

    Attributes:
        reasons: One for each constraint that was detected and not requested.
        override_flags: The flag that disables each of those.
        group_column: The column that identifies the groups, and so is not a feature.
    """

    constraints: SplitConstraints
    reasons: tuple[str, ...]
    override_flags: tuple[str, ...]
    group_column: str | None

    def format_warning(self, split_description: str) -> str:
        return (
            f"{split_description}, because {', and '.join(self.reasons)}; "
            f"{' with '.join(self.override_flags)} overrides that."
        )


def resolve_group_column(table: Table, options: EvaluationOptions) -> str | None:
    if not options.group or (options.group == "none" and not table.find_column("none")):
        return None
    return table.resolve_column(options.group)


def choose_split_strategy(
    samples: Samples,
    is_classification: bool,
    options: EvaluationOptions | None = None,
    table: Table | None = None,
    explicit_features: tuple[str, ...] = (),
) -> SplitStrategy:
    """Detect an order and groups, unless `options` specifies them.

    Without a `table`, times and subject columns are not detected. `explicit_features`, the columns
    of --features, are never subject columns.
    """
    options = options or EvaluationOptions()
    names = [
        name
        for name in samples.features
        if name in explicit_features or not is_identifier_name(name)
    ]
    standardized = StandardizedSamples.from_samples(
        replace(samples, features=samples.features[names]), is_classification
    )
    order = None if options.shuffle or table is None else find_time_order(table, samples)
    is_dated = order is not None
    groups = None
    if table is not None and (column := resolve_group_column(table, options)):
        groups = _read_explicit_groups(table, column, samples)
    elif not options.group:
        if table is not None:
            groups = _detect_subjects(table, samples, standardized, explicit_features, is_dated)
        groups = groups or _detect_duplicates(standardized, is_dated)
        if groups and is_classification and _has_too_few_groups_per_class(groups, samples):
            groups = None
    if order is None and not options.shuffle:
        order = find_drift_order(table, samples, standardized, groups.group_ids if groups else None)
    if options.shuffle is False:
        order = RowOrder(order.times if order else samples.row_indices, reason="")
    if order and groups:
        group_order = _order_groups(order, groups.group_ids)
        has_overlapping_duplicates = not group_order and not groups.column
        if has_overlapping_duplicates and has_drift(
            standardized, order.times.argsort(kind="stable")
        ):
            groups = None  # a slow log revisits earlier values, which are not duplicates
        else:
            order = group_order

    if order:
        constraints = SplitConstraints.from_times(order.times)
    else:
        labels = samples.targets.iloc[:, 0]
        constraints = SplitConstraints(
            group_ids=groups.group_ids if groups else np.arange(len(samples)),
            strata=encode_categories(labels, find_categories(labels))
            if is_classification
            else None,
        )
    reasons_by_flag = {}
    if order and order.reason:
        reasons_by_flag["--shuffle"] = order.reason
    if groups and groups.reason:
        reasons_by_flag["--group none"] = groups.reason
    return SplitStrategy(
        constraints=constraints,
        reasons=tuple(reasons_by_flag.values()),
        override_flags=tuple(reasons_by_flag),
        group_column=groups.column if groups else None,
    )


def _read_explicit_groups(table: Table, column: str, samples: Samples) -> RowGroups:
    labels = table.get_text(column)[samples.row_indices]
    is_blank = labels == ""
    if is_blank.any():
        location = table.format_location(samples.row_indices[is_blank.argmax()], column)
        raise InputError(f"{location}: the group is blank. Give every row a group.")
    return RowGroups(factorize_labels(labels), reason="", column=column)


def _detect_subjects(
    table: Table,
    samples: Samples,
    standardized: StandardizedSamples,
    explicit_features: tuple[str, ...],
    is_dated: bool,
) -> RowGroups | None:
    excluded = (*samples.targets, *explicit_features)
    candidates = [name for name in table.column_names if name not in excluded]
    if not (subjects := find_subject_column(table, candidates, samples, standardized)):
        return None
    group_count = int(subjects.group_ids.max()) + 1
    if is_dated and len(samples) / group_count > min(MAX_DATED_GROUP_SIZE, group_count):
        return None
    reason = (
        f"{subjects.column!r} identifies {group_count:,} groups of rows (so it is not a feature)"
    )
    return RowGroups(subjects.group_ids, reason=reason, column=subjects.column)


def _detect_duplicates(standardized: StandardizedSamples, is_dated: bool) -> RowGroups | None:
    if (group_ids := find_duplicate_groups(standardized)) is None:
        return None
    duplicate_count = len(group_ids) - int(group_ids.max()) - 1
    if is_dated and duplicate_count < MIN_DATED_DUPLICATE_FRACTION * len(group_ids):
        return None
    return RowGroups(group_ids, reason=f"{duplicate_count:,} rows are exact or near duplicates")


def _has_too_few_groups_per_class(groups: RowGroups, samples: Samples) -> bool:
    """Return whether the median row's class has too few groups for both training and testing."""
    class_codes = pd.factorize(samples.targets.iloc[:, 0])[0]
    group_counts = pd.Series(groups.group_ids).groupby(class_codes).transform("nunique")
    return bool(group_counts.median() < MIN_GROUPS_PER_CLASS)


def _order_groups(order: RowOrder, group_ids: np.ndarray) -> RowOrder | None:
    """Give each group the time of its first row. Return None if the groups overlap in time."""
    ranks = pd.Series(np.unique(order.times, return_inverse=True)[1]).groupby(group_ids)
    first_ranks = ranks.transform("min").to_numpy()
    last_ranks = ranks.transform("max").to_numpy()
    if not order.reason:  # the order was requested, so ties are broken by group
        return order._replace(times=first_ranks * len(group_ids) + group_ids)
    are_short = (last_ranks - first_ranks).mean() <= MAX_GROUP_DURATION * last_ranks.max()
    return order._replace(times=first_ranks) if are_short and first_ranks.any() else None
