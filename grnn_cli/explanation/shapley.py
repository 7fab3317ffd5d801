"""Interventional Shapley values: each feature's contribution to `prediction - base value`.

A feature outside a coalition takes its value from a background row. The Shapley values of a row
are therefore the weighted mean, over the background, of the values for one pair of rows: from a
background row (`start`) to the explained row (`end`).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grnn_cli import parallel
from grnn_cli.explanation.background import BackgroundSample, PredictedRows

CELL_BATCH_SIZE = 50_000  # array elements; larger batches do not fit in the CPU cache
MAX_BLOCK_COUNT = 64  # blocks of rows, which run in parallel

PredictFunction = Callable[[np.ndarray], np.ndarray]  # (rows, encoded columns) -> (rows, outputs)


def count_evaluations(feature_count: int, permutation_count: int | None) -> int:
    """Return the predictions needed per pair of an explained row and a background row."""
    if permutation_count:
        return max(1, 2 * (feature_count - 1) * permutation_count)
    return max(1, 2**feature_count - 2)


@dataclass(frozen=True)
class ShapleyExplainer:
    """Computes Shapley values exactly, or by antithetic permutation sampling."""

    predict: PredictFunction
    feature_index: np.ndarray  # the feature of each encoded column, in increasing order
    background: BackgroundSample
    permutation_count: int | None  # per pair of rows; None enumerates all coalitions
    seed: int = 0

    def compute_values(self, rows: PredictedRows) -> np.ndarray:
        """Return the Shapley values of `rows`, with shape (rows, features, outputs).

        If `rows` is the background's own `rows` object, each unordered pair is evaluated once:
        swapping the two rows of a pair only negates its values.
        """
        background_rows, weights = self.background
        is_symmetric = rows is background_rows
        row_count = len(rows.x)
        background_size = len(weights)
        output_count = rows.y.shape[1]
        value_shape = (self._feature_count, output_count)
        # Permutations are evaluated one at a time, so their count does not affect the batch size.
        evaluations = count_evaluations(self._feature_count, 1 if self.permutation_count else None)
        cells_per_pair = evaluations * (len(self.feature_index) + output_count)
        batch_size = max(1, CELL_BATCH_SIZE // cells_per_pair)

        def explain_block(row_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return the weighted sums of the pair values, by explained and by background row."""
            rng = np.random.default_rng([self.seed, row_indices[0]])
            row_sums = np.zeros((len(row_indices), *value_shape))
            background_sums = np.zeros((background_size if is_symmetric else 0, *value_shape))
            # In the symmetric case, row i is paired only with the rows before it.
            pair_counts = (
                row_indices if is_symmetric else np.full(len(row_indices), background_size)
            )
            pairs = np.argwhere(np.arange(background_size) < pair_counts[:, None])
            for offset in range(0, len(pairs), batch_size):
                local_indices, start_indices = pairs[offset : offset + batch_size].T
                end_indices = row_indices[local_indices]
                values = self._compute_pair_values(
                    background_rows.take(start_indices), rows.take(end_indices), rng
                )
                np.add.at(row_sums, local_indices, weights[start_indices, None, None] * values)
                if is_symmetric:
                    weighted_values = weights[end_indices, None, None] * values
                    np.add.at(background_sums, start_indices, weighted_values)
            return row_sums, background_sums

        block_count = min(
            MAX_BLOCK_COUNT, row_count, 1 + 4 * row_count * background_size // batch_size
        )
        blocks = np.array_split(np.arange(row_count), block_count)
        row_sums, background_sums = zip(
            *parallel.parallel_map(explain_block, blocks, "Shapley values"), strict=True
        )
        return np.concatenate(row_sums) - (sum(background_sums) if is_symmetric else 0)

    def _compute_pair_values(
        self, starts: PredictedRows, ends: PredictedRows, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the Shapley values of each pair of rows, with shape (pairs, features, outputs).

        A feature that is equal in both rows of a pair needs no prediction.
        """
        first_columns = np.searchsorted(self.feature_index, np.arange(self._feature_count))
        is_different = np.logical_or.reduceat(starts.x != ends.x, first_columns, axis=1)
        if self.permutation_count is None:
            return self._compute_exact_values(starts, ends, is_different)
        estimates = [
            self._sample_permutation_values(starts, ends, is_different, rng)
            for _ in range(self.permutation_count)
        ]
        return np.mean(estimates, axis=0)

    def _compute_exact_values(
        self, starts: PredictedRows, ends: PredictedRows, is_different: np.ndarray
    ) -> np.ndarray:
        """Evaluate all coalitions. The index of a coalition is the bit mask of its features."""
        membership, coefficients = self._coalitions
        difference_masks = is_different @ 2 ** np.arange(self._feature_count)
        canonical_indices = np.arange(len(membership)) & difference_masks[:, None]
        payoffs = self._evaluate_coalitions(
            starts, ends, canonical_indices, lambda _, coalitions: membership[coalitions]
        )
        return coefficients.T @ payoffs

    def _sample_permutation_values(
        self,
        starts: PredictedRows,
        ends: PredictedRows,
        is_different: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Average the marginal contributions along one random permutation and its reverse.

        This is exact for interactions of two features. Each pair of rows has its own permutation,
        so the remaining errors average out over the background. Coalition k consists of the first
        k features of the permutation.
        """
        features = np.arange(self._feature_count)
        permutations = rng.permuted(np.tile(features, (len(is_different), 1)), axis=1)
        ranks = np.argsort(permutations)
        changes_row = np.take_along_axis(is_different, permutations, axis=1)
        canonical_indices = np.pad(changes_row * (features + 1), ((0, 0), (1, 0)))
        canonical_indices = np.maximum.accumulate(canonical_indices, axis=1)

        def get_membership(pairs: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
            return ranks[pairs] < coalitions[:, None]

        forward_payoffs = self._evaluate_coalitions(starts, ends, canonical_indices, get_membership)
        reverse_payoffs = self._evaluate_coalitions(ends, starts, canonical_indices, get_membership)
        contributions = np.diff(forward_payoffs - reverse_payoffs, axis=1) / 2
        return np.take_along_axis(contributions, ranks[:, :, None], axis=1)

    def _evaluate_coalitions(
        self,
        starts: PredictedRows,
        ends: PredictedRows,
        canonical_indices: np.ndarray,
        get_membership: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return the payoffs, with shape (pairs, coalitions, outputs).

        A payoff is the change in the prediction when the coalition's features take their values
        from `ends` instead of `starts`. The first coalition is empty, and the last is full.

        `canonical_indices`, of shape (pairs, coalitions), gives the first coalition that produces
        the same row; only that one is predicted. `get_membership` maps pair indices and coalition
        indices to a Boolean mask of the features in each coalition.
        """
        pair_count, coalition_count = canonical_indices.shape
        all_pairs = np.arange(pair_count)
        payoffs = np.zeros((pair_count, coalition_count, ends.y.shape[1]))
        # The predictions for the empty and the full coalition are already available.
        payoffs[all_pairs, canonical_indices[:, -1]] = ends.y - starts.y
        is_partial = (canonical_indices > 0) & (canonical_indices < canonical_indices[:, -1:])
        is_canonical = canonical_indices == np.arange(coalition_count)
        pair_indices, coalition_indices = np.nonzero(is_partial & is_canonical)
        batch_size = max(1, CELL_BATCH_SIZE // len(self.feature_index))
        for offset in range(0, len(pair_indices), batch_size):
            pairs = pair_indices[offset : offset + batch_size]
            coalitions = coalition_indices[offset : offset + batch_size]
            column_mask = get_membership(pairs, coalitions).take(self.feature_index, axis=1)
            x = np.where(column_mask, ends.x.take(pairs, axis=0), starts.x.take(pairs, axis=0))
            payoffs[pairs, coalitions] = self.predict(x) - starts.y[pairs]
        return payoffs[all_pairs[:, None], canonical_indices]

    @property
    def _feature_count(self) -> int:
        return int(self.feature_index[-1]) + 1

    @cached_property
    def _coalitions(self) -> tuple[np.ndarray, np.ndarray]:
        """The membership masks of all coalitions, and the coefficients of their payoffs.

        Both have shape (coalitions, features). A Shapley value is a linear function of the payoffs.
        """
        count = self._feature_count
        membership = ((np.arange(2**count)[:, None] >> np.arange(count)) & 1) == 1
        sizes = membership.sum(axis=1, keepdims=True)
        weights = np.array(
            [*(1 / (count * math.comb(count - 1, size)) for size in range(count)), 0]
        )
        return membership, np.where(membership, weights[sizes - 1], -weights[sizes])
