"""Sample sizes that bound the run time of `explain`.

The cost is an operation count, not a measured time, so the results are reproducible.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import NamedTuple, Self

import numpy as np

from grnn_cli.errors import InputError
from grnn_cli.explanation.shapley import count_evaluations
from grnn_cli.serialization.pipeline import Pipeline

FLOP_BUDGET = 2e10  # predictions times the cost of one prediction; takes a few seconds
FLOPS_PER_COLUMN = 100  # overhead of one prediction, per encoded column
FLOPS_PER_PREDICTION = 1000  # fixed overhead of one prediction
OUTPUT_FILE_BUDGET_FACTOR = 10  # -o may exceed the budget by this factor, to cover every row
MAX_BUDGET_FACTOR = 30  # a model whose minimum cost exceeds the budget by more is rejected
EFFECT_BUDGET_FRACTION = 0.25  # for the ALE curves and mean impact values
EFFECT_PREDICTIONS_PER_FEATURE = 4  # per row: two for the ALE curve, two for the mean impact

MIN_ROWS = 30
MAX_SUMMARY_ROWS = 2000
MIN_REFERENCE_ROWS = 100
MAX_REFERENCE_ROWS = 10_000
MAX_CELLS = 10_000_000  # array elements of the rows in memory

MIN_BACKGROUND_ROWS = 16
DEFAULT_BACKGROUND_ROWS = 32  # the summary uses fewer rows before the background shrinks further
MIN_EXACT_BACKGROUND_ROWS = 200
MAX_BACKGROUND_ROWS = 500  # at --effort 1, unless all reference rows fit in the budget

ALWAYS_EXACT_FEATURE_COUNT = 4
MAX_EXACT_FEATURE_COUNT = 12
MAX_PERMUTATIONS = 16  # at --effort 1


class SamplingPlan(NamedTuple):
    """The sample sizes for one computation of Shapley values."""

    background_size: int
    permutation_count: int | None  # per background row; None enumerates all coalitions


@dataclass(frozen=True)
class SamplingBudget:
    """Converts `FLOP_BUDGET` into row and permutation counts for one model."""

    prediction_count: float  # single-row predictions that fit in the budget
    effort: float  # multiplies the work per explained row, not the number of explained rows
    feature_count: int
    cells_per_row: int  # array elements in memory

    @classmethod
    def from_pipeline(cls, pipeline: Pipeline, effort: float) -> Self:
        """Raise InputError if even the minimum sample sizes are too expensive for the model."""
        feature_count = len(pipeline.encoder.features)
        column_count = len(pipeline.encoder.feature_index)
        prediction_cost = (
            _count_parameters(pipeline.model)
            + FLOPS_PER_COLUMN * column_count
            + FLOPS_PER_PREDICTION
        )
        budget = cls(
            prediction_count=FLOP_BUDGET / prediction_cost,
            effort=effort,
            feature_count=feature_count,
            cells_per_row=column_count + feature_count,
        )
        min_prediction_count = (
            MIN_ROWS * MIN_BACKGROUND_ROWS * budget._min_evaluation_count
            + EFFECT_PREDICTIONS_PER_FEATURE * feature_count * MIN_REFERENCE_ROWS
        )
        if min_prediction_count > MAX_BUDGET_FACTOR * budget.prediction_count:
            raise InputError(
                f"A model of this size, with {feature_count:,} features, would take too long to "
                "explain. Train on fewer features or rows, or use a smaller model such as linear."
            )
        return budget

    @property
    def max_reference_rows(self) -> int:
        """The row limit for the ALE curves, the mean impact values and the background selection."""
        row_cost = EFFECT_PREDICTIONS_PER_FEATURE * self.feature_count / EFFECT_BUDGET_FRACTION
        row_count = self.effort * self.prediction_count / row_cost
        return self._clip_to_memory(max(MIN_REFERENCE_ROWS, min(row_count, MAX_REFERENCE_ROWS)))

    @property
    def max_summary_rows(self) -> int:
        """The row limit for the Shapley values from which the importances are computed."""
        row_count = self.prediction_count / (DEFAULT_BACKGROUND_ROWS * self._min_evaluation_count)
        return self._clip_to_memory(max(MIN_ROWS, min(row_count, MAX_SUMMARY_ROWS)))

    @property
    def max_output_rows(self) -> int:
        """The row limit for the Shapley values that -o writes, unless --rows is set."""
        row_cost = MIN_BACKGROUND_ROWS * self._min_evaluation_count
        row_count = OUTPUT_FILE_BUDGET_FACTOR * self.prediction_count / row_cost
        return self._clip_to_memory(max(self.max_summary_rows, row_count))

    def plan_sampling(
        self, row_count: int, reference_count: int, is_symmetric: bool
    ) -> SamplingPlan:
        """Choose the background size and the algorithm for explaining `row_count` rows.

        `is_symmetric` means that the explained rows are the reference rows. A background of all
        `reference_count` rows then costs half as much, since each pair is evaluated once.
        """
        min_row_cost = MIN_BACKGROUND_ROWS * self._min_evaluation_count
        predictions_per_row = self.effort * max(self.prediction_count / row_count, min_row_cost)
        limit_factor = max(1, self.effort)

        def compute_background_size(permutation_count: int | None) -> int:
            size = predictions_per_row / count_evaluations(self.feature_count, permutation_count)
            if size >= (reference_count / 2 if is_symmetric else reference_count):
                return reference_count
            size = np.clip(size, MIN_BACKGROUND_ROWS, MAX_BACKGROUND_ROWS * limit_factor)
            return min(reference_count, int(size))

        if self.feature_count <= ALWAYS_EXACT_FEATURE_COUNT or (
            self.feature_count <= MAX_EXACT_FEATURE_COUNT
            and compute_background_size(None) >= min(reference_count, MIN_EXACT_BACKGROUND_ROWS)
        ):
            return SamplingPlan(compute_background_size(None), permutation_count=None)

        # The background takes priority; the remaining budget goes to more permutations.
        background_size = compute_background_size(1)
        permutation_count = predictions_per_row / (background_size * self._min_evaluation_count)
        return SamplingPlan(
            background_size, int(np.clip(permutation_count, 1, MAX_PERMUTATIONS * limit_factor))
        )

    @property
    def _min_evaluation_count(self) -> int:
        """Predictions per pair of an explained row and a background row, in the cheapest plan."""
        is_exact = self.feature_count <= ALWAYS_EXACT_FEATURE_COUNT
        return count_evaluations(self.feature_count, None if is_exact else 1)

    def _clip_to_memory(self, row_count: float) -> int:
        return int(min(row_count, max(MIN_ROWS, MAX_CELLS / self.cells_per_row)))


def _count_parameters(component: object) -> int:
    """Count the array elements of a model recursively. A prediction reads each about once."""
    if isinstance(component, tuple):
        return sum(map(_count_parameters, component))
    if is_dataclass(component):
        return sum(_count_parameters(getattr(component, field.name)) for field in fields(component))
    return component.size if isinstance(component, np.ndarray) else 0
