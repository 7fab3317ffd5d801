"""Splitting rows into training and test sets, and training rows into validation folds."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count
from grnn_cli.options.data import EvaluationOptions

DEFAULT_TEST_FRACTION = 0.2
MAX_FOLD_COUNT = 5
MIN_ROWS_FOR_VALIDATION = 10
SUFFICIENT_VALIDATION_ROWS = 500  # folds are added only until they total this many
LARGE_FOLD_ROWS = 1000  # above it, a fold shrinks toward a tenth of the rows
MAX_VALIDATION_ROWS = 10_000
TRAINING_ONLY_FOLD_COUNT = 3  # in time order, the earliest validation fold needs earlier rows
EMBARGO_FRACTION = 0.1  # of all distinct times, on each side of a row


class Split(NamedTuple):
    """Row indices."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class SplitConstraints:
    """What every split of some rows must respect. Each array has one entry for each row.

    Attributes:
        group_ids: Rows with equal IDs stay on the same side.
        embargo: Leave-one-out also excludes the groups whose IDs differ by at most this.
        strata: Class indices, for a stratified split.
        times: If set, rows are predicted only from earlier rows.
        is_overlapping: Whether the rows within `embargo` share data, as lag windows do. Splits
            then apply the embargo too.
    """

    group_ids: np.ndarray
    embargo: int = 0
    strata: np.ndarray | None = None
    times: np.ndarray | None = None
    is_overlapping: bool = True

    @classmethod
    def from_times(cls, times: np.ndarray) -> SplitConstraints:
        """Neighbors in time are correlated, so leave-one-out gets an embargo."""
        distinct_times, ranks = np.unique(times, return_inverse=True)
        embargo = int(len(distinct_times) * EMBARGO_FRACTION)
        return cls(group_ids=ranks, embargo=embargo, times=ranks, is_overlapping=False)

    @property
    def group_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.group_ids - self.group_ids.min())))

    def take(self, indices: np.ndarray) -> SplitConstraints:
        times = None if self.times is None else self.times[indices]
        if times is not None and not self.is_overlapping:
            return SplitConstraints.from_times(times)
        strata = None if self.strata is None else self.strata[indices]
        return replace(self, group_ids=self.group_ids[indices], strata=strata, times=times)

    def draw_holdout_order(self, rng: np.random.Generator) -> np.ndarray:
        """Return each row's position in an order of which any range is a valid holdout set.

        The order is random, or latest first if there are times. The rows of one group or time all
        have the position of the first of them.
        """
        units = self.group_ids if self.times is None else -self.times
        _, first_rows, unit_index, unit_sizes = np.unique(
            units, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.arange(len(first_rows))
        if self.times is None:
            priorities = rng.permutation(len(units))[first_rows].astype(float)
            if self.strata is not None:
                priorities = _stratify_priorities(priorities, self.strata[first_rows])
            order = np.argsort(priorities, kind="stable")
        positions = np.empty(len(first_rows), int)
        positions[order] = unit_sizes[order].cumsum() - unit_sizes[order]
        return positions[unit_index]

    def split(self, positions: np.ndarray, start: float, stop: float) -> Split:
        """Hold out the rows with `start` <= `positions` < `stop`, but never all rows."""
        if start == 0 or self.times is not None:
            stop = min(stop, positions.max())
        is_test = (positions >= start) & (positions < stop)
        is_train = ~is_test if self.times is None else positions >= stop
        if self.embargo and self.is_overlapping and is_test.any():
            test_ids = np.unique(self.group_ids[is_test])
            first_nearby = np.searchsorted(test_ids, self.group_ids - self.embargo)
            after_nearby = np.searchsorted(test_ids, self.group_ids + self.embargo, "right")
            is_train &= after_nearby == first_nearby
        return Split(train=np.flatnonzero(is_train), test=np.flatnonzero(is_test))


def _stratify_priorities(priorities: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Replace `priorities` with their quantiles in each stratum, which interleaves the classes."""
    counts = np.bincount(strata)
    order = np.lexsort((priorities, strata))
    sorted_strata = strata[order]
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[sorted_strata]
    quantiles = np.empty(len(order))
    quantiles[order] = (ranks + 0.5) / counts[sorted_strata]
    return quantiles


def make_validation_folds(constraints: SplitConstraints, rng: np.random.Generator) -> list[Split]:
    """In time order, the first fold has the latest rows, and so the largest training set."""
    row_count = len(constraints.group_ids)
    if row_count < MIN_ROWS_FOR_VALIDATION:
        return []
    partition_count = MAX_FOLD_COUNT
    if constraints.times is not None:
        partition_count += TRAINING_ONLY_FOLD_COUNT
    fold_size = min(
        row_count / partition_count, max(row_count / 10, LARGE_FOLD_ROWS), MAX_VALIDATION_ROWS
    )
    fold_count = min(MAX_FOLD_COUNT, math.ceil(SUFFICIENT_VALIDATION_ROWS / fold_size))
    positions = constraints.draw_holdout_order(rng)
    folds = [
        constraints.split(positions, index * fold_size, (index + 1) * fold_size)
        for index in range(fold_count)
    ]
    return [fold for fold in folds if len(fold.test) and len(fold.train) > 1]


def make_test_splits(constraints: SplitConstraints, options: EvaluationOptions) -> list[Split]:
    """Return the split of each run, by repeat and then by fold."""
    _check_group_count(constraints, options.cv)
    test_count = compute_test_count(len(constraints.group_ids), options.test_size)
    splits = []
    for repeat in range(options.repeats):
        positions = constraints.draw_holdout_order(np.random.default_rng([options.seed, repeat]))
        if options.cv:
            splits += _make_cv_folds(constraints, positions, options.cv)
        else:
            splits.append(constraints.split(positions, 0, test_count))
    return splits


def _check_group_count(constraints: SplitConstraints, fold_count: int | None) -> None:
    group_count = constraints.group_count
    is_ordered = constraints.times is not None
    if group_count >= (fold_count + is_ordered if fold_count else 2):
        return
    unit = "time" if is_ordered else "group"
    if group_count == len(constraints.group_ids):
        unit = "row"
    ending = f" into {fold_count} folds." if fold_count else "; give --test, --predict or --at."
    raise InputError(
        f"Too few rows: {format_count(group_count, unit)} cannot be split for testing{ending}"
    )


def compute_test_count(row_count: int, test_size: float | None) -> int:
    """`test_size` is a fraction, a count, or None for the default."""
    size = test_size or DEFAULT_TEST_FRACTION
    test_count = int(size) if size >= 1 else max(1, round(size * row_count))
    if test_count >= row_count:
        raise InputError(f"--test-size {size:g} leaves none of the {row_count:,} rows to train on.")
    return test_count


def _make_cv_folds(
    constraints: SplitConstraints, positions: np.ndarray, fold_count: int
) -> list[Split]:
    """In time order, the training window expands, and the earliest block is never tested."""
    is_ordered = constraints.times is not None
    blocks = np.array_split(np.unique(positions), fold_count + is_ordered)
    boundaries = [*(block[0] for block in blocks), len(positions)]
    folds = [
        constraints.split(positions, boundaries[index], boundaries[index + 1])
        for index in range(fold_count)
    ]
    return folds[::-1] if is_ordered else folds
