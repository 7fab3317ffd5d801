"""Finding the column that identifies subjects with several rows: patients, specimens or batches."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.data.column_roles import MIN_REPEAT_FRACTION, is_identifier_name
from grnn_cli.data.labels import fold_label
from grnn_cli.data.schema import Samples
from grnn_cli.io.table import Table
from grnn_cli.validation.similarity import StandardizedSamples, compute_autocorrelations

MIN_SUBJECTS = 8
MIN_NAMED_SUBJECTS = 5  # under a name such as "patient", and only if their rows are similar
MIN_MEAN_GROUP_SIZE = 1.8  # unless the name is enough evidence
# Text with more labels than this, in small groups, identifies subjects.
MAX_CATEGORY_COUNT = 60
SMALL_GROUP_SIZE = 10
# Thresholds on the intraclass correlation (ICC), the fraction of variance between the groups.
MODERATE_ICC = 0.5
HIGH_ICC = 0.9
MAX_ICC_ROWS = 50_000
MAX_ICC_FEATURES = 50


class SubjectColumn(NamedTuple):
    column: str
    group_ids: np.ndarray


def factorize_labels(labels: np.ndarray) -> np.ndarray:
    """Return group IDs that ignore case and spacing. Each blank label is its own group."""
    codes, variants = pd.factorize(labels)
    group_ids = pd.factorize(np.array([fold_label(label) for label in variants], object))[0][codes]
    return pd.factorize(np.where(labels == "", -1 - np.arange(len(labels)), group_ids))[0]


def find_subject_column(
    table: Table, candidates: Iterable[str], samples: Samples, standardized: StandardizedSamples
) -> SubjectColumn | None:
    """Of several subject columns, return the coarsest: a patient contains their specimens."""
    numeric = samples.select_numeric_features()
    subject_columns = []
    for name in candidates:
        if name in numeric:
            group_ids = _factorize_integers(numeric[name].to_numpy())
        else:
            group_ids = _factorize_column(table, name, samples.row_indices)
        if group_ids is not None and _is_subject_column(table, name, group_ids, standardized):
            subject_columns.append(SubjectColumn(name, group_ids))
    return min(subject_columns, key=lambda column: column.group_ids.max(), default=None)


def _factorize_integers(values: np.ndarray) -> np.ndarray | None:
    """Return group IDs in numeric order, or None unless all `values` are integers or NaN."""
    is_missing = np.isnan(values)
    if not (is_missing | (values == values.round())).all():
        return None
    group_ids = pd.factorize(values, sort=True)[0]
    return np.where(is_missing, group_ids.max() + is_missing.cumsum(), group_ids)


def _factorize_column(table: Table, name: str, row_indices: np.ndarray) -> np.ndarray | None:
    """Return group IDs from the text, or None if the column cannot identify groups."""
    column_type = table.infer_type(name)
    if column_type == "date":
        return None
    if table.is_numeric(name) and (column_type == "id" or not is_identifier_name(name)):
        return None
    labels = table.get_text(name)[row_indices]
    repeat_count = len(labels) - len(pd.unique(labels))
    return factorize_labels(labels) if repeat_count >= MIN_REPEAT_FRACTION * len(labels) else None


def _is_subject_column(
    table: Table, name: str, group_ids: np.ndarray, samples: StandardizedSamples
) -> bool:
    row_count = len(group_ids)
    group_count = int(group_ids.max()) + 1
    group_size = float(np.bincount(group_ids)[group_ids].mean())  # averaged over the rows
    has_id_name = is_identifier_name(name)
    has_many_groups = group_count >= MIN_SUBJECTS
    has_large_groups = group_size > 2 * group_count
    if group_count < (MIN_NAMED_SUBJECTS if has_id_name else MIN_SUBJECTS):
        return False
    if group_count > (1 - MIN_REPEAT_FRACTION) * row_count:
        return False
    if has_id_name and has_many_groups and not has_large_groups:
        return True
    if row_count < MIN_MEAN_GROUP_SIZE * group_count or (has_large_groups and not has_id_name):
        return False
    is_numeric = table.is_numeric(name)
    if not is_numeric and group_count > MAX_CATEGORY_COUNT and group_size <= SMALL_GROUP_SIZE:
        return True

    rows = np.flatnonzero(group_ids < max(MIN_SUBJECTS, MAX_ICC_ROWS / group_size))
    target_icc, target_means = _compute_icc(samples.y[rows], group_ids[rows])
    if target_icc.max() < MODERATE_ICC / 2:
        return False
    numeric_features = np.flatnonzero(~samples.is_categorical)[:MAX_ICC_FEATURES]
    other_features = [index for index in numeric_features if samples.feature_names[index] != name]
    if not other_features:
        return False
    feature_icc, feature_means = _compute_icc(
        samples.x[np.ix_(rows, other_features)], group_ids[rows]
    )
    has_subject_level_features = (feature_icc > HIGH_ICC).sum() > 1
    has_similar_features = feature_icc.mean() >= MODERATE_ICC
    if not is_numeric or not has_many_groups:
        return bool(has_subject_level_features or has_similar_features)

    # Excluding a real quantity would cost accuracy, so a numeric column needs more evidence.
    values = table.get_numbers(name)
    is_sequential = np.nanmax(values) - np.nanmin(values) < 2 * group_count
    is_clustered = (is_sequential and has_similar_features) or (
        has_subject_level_features and target_icc.max() > HIGH_ICC
    )
    # Adjacent values of a quantity have similar rows. Adjacent values of a code do not.
    lag_1 = compute_autocorrelations(np.column_stack([feature_means, target_means]))[1]
    return bool(is_clustered and lag_1.mean() < 0.2 and lag_1[-1] < 0.4)


def _compute_icc(values: np.ndarray, group_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's intraclass correlation, and the means of shape (groups, columns)."""
    sums = np.column_stack([np.bincount(group_ids, column) for column in values.T])
    means = sums / np.bincount(group_ids)[:, None]
    degrees_of_freedom = max(len(group_ids) - len(means), 1)
    within_variance = ((values - means[group_ids]) ** 2).sum(axis=0) / degrees_of_freedom
    variance = values.var(axis=0)
    return np.where(variance > 1e-12, 1 - within_variance / (variance + 1e-300), 0.0), means
