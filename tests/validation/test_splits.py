"""Splits under group and time constraints."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grnn_cli.options.data import EvaluationOptions
from grnn_cli.validation import splits
from grnn_cli.validation.splits import SplitConstraints


@given(
    keys=st.lists(st.integers(0, 30), min_size=12, max_size=80).filter(lambda k: len(set(k)) > 5),
    folds=st.integers(2, 5),
    stratified=st.booleans(),
)
def test_folds_test_each_row_once_and_keep_groups(keys, folds, stratified):
    keys = np.array(keys)
    constraints = SplitConstraints(keys, strata=keys % 3 if stratified else None)
    result = splits.make_test_splits(constraints, EvaluationOptions(cv=folds))
    assert sorted(np.concatenate([split.test for split in result])) == list(range(len(keys)))
    for train, test in result:
        assert len(test) and len(train) + len(test) == len(keys)
        assert not set(keys[train]) & set(keys[test])


@given(rows=st.integers(10, 300), gap=st.integers(0, 5))
def test_folds_apply_embargo_to_overlapping_windows(rows, gap):
    keys = np.arange(rows)
    folds = splits.make_validation_folds(
        SplitConstraints(keys, gap, times=keys), np.random.default_rng(0)
    )
    assert folds and all(test.min() - train.max() == gap + 1 for train, test in folds)


@given(st.lists(st.integers(0, 40), min_size=12, max_size=90).filter(lambda t: len(set(t)) > 8))
def test_ordered_folds_train_on_exactly_earlier_rows(times):
    times = np.array(times)
    constraints = SplitConstraints.from_times(times)
    result = splits.make_validation_folds(constraints, np.random.default_rng(0))
    result += splits.make_test_splits(constraints, EvaluationOptions()) + splits.make_test_splits(
        constraints, EvaluationOptions(cv=3)
    )
    for train, test in result:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()


def test_time_constraints_scale_embargo():
    constraints = SplitConstraints.from_times(np.arange(200).repeat(2))
    assert (constraints.embargo, constraints.take(np.arange(100)).embargo) == (20, 5)
