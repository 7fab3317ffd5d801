"""Newton boosting. Each depth searches only a few random splits, which smooths the ensemble."""

import math
from typing import NamedTuple

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.probabilities import softmax
from grnn_cli.models.trees.loops import grow_tree
from grnn_cli.models.trees.model import BoostedTrees
from grnn_cli.numerics.lane_blocks import aligned_zeros, get_lane_count

LEAF_RIDGE = 1.0  # the L2 penalty on leaf values, in units of the Hessian
CANDIDATE_BATCH_SIZE = 32  # splits that are drawn together: one or two lane blocks, by processor
MAX_SPLIT_CANDIDATES = 2048  # on numeric columns; each indicator column adds one
MAX_SPLITS_PER_COLUMN = 128


class BoostingConfig(NamedTuple):
    """The hyperparameters of boosting."""

    depth: int
    learning_rate: float
    batches_per_level: int  # batches of candidate splits that are searched at each depth


class SplitCandidates:
    """All candidate splits of a training set, in random order.

    Attributes:
        columns: (candidates,), the column that each one tests.
        bin_edges: (candidates, 2), the adjacent values between which its threshold lies.
        goes_right: (blocks, rows, lanes), 1 where a row is above the threshold.
        batches: (batches, blocks per batch), indices into `goes_right`.
    """

    def __init__(self, training: TrainingSet) -> None:
        x = training.x
        numeric_count = max((~training.is_indicator).sum(), 1)
        max_splits = min(MAX_SPLITS_PER_COLUMN, 1 + MAX_SPLIT_CANDIDATES // numeric_count)
        edges_by_column = [_find_bin_edges(column, max_splits) for column in x.T]
        columns = np.repeat(np.arange(x.shape[1]), list(map(len, edges_by_column)))
        batch_count = math.ceil(len(columns) / CANDIDATE_BATCH_SIZE)
        order = training.make_rng("questions").permutation(len(columns))
        order = np.resize(order, CANDIDATE_BATCH_SIZE * batch_count)  # repeats to fill the last
        self.columns = columns[order]
        self.bin_edges = np.concatenate(edges_by_column)[order]
        blocks = np.arange(len(order)).reshape(-1, get_lane_count(np.float32))
        self.goes_right = np.empty((len(blocks), len(x), blocks.shape[1]), np.uint8)
        for goes_right, block in zip(self.goes_right, blocks, strict=True):
            goes_right[:] = x[:, self.columns[block]] > self.bin_edges[block, 0]
        self.batches = np.arange(len(blocks)).reshape(batch_count, -1)


def _find_bin_edges(column: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` pairs of adjacent distinct values, at evenly spaced quantiles."""
    values, counts = np.unique(column, return_counts=True)
    ranks = (np.arange(max_count) + 0.5) * len(column) / max_count
    lower = np.unique(np.searchsorted(counts.cumsum(), ranks).clip(max=len(values) - 2))
    return np.column_stack([values[lower], values[lower + 1]])


class Booster:
    """Fits trees to the rows at `row_indices`.

    The other rows have weight zero, so their `predictions` are out-of-fold at no extra cost.
    """

    def __init__(
        self,
        training: TrainingSet,
        candidates: SplitCandidates,
        row_indices: np.ndarray,
        config: BoostingConfig,
    ) -> None:
        self.training = training
        self.candidates = candidates
        self.config = config
        self.rng = training.make_rng("trees", int(row_indices.sum()))
        self.row_weights = np.zeros((len(training), 1))
        self.row_weights[row_indices, 0] = training.row_weights[row_indices]
        self.base_score = np.average(training.y, axis=0, weights=self.row_weights[:, 0])
        if training.is_classification:
            self.base_score = np.log(self.base_score + 0.5 / len(row_indices))
        self.scores = np.tile(self.base_score, (len(training), 1))
        self.selected_splits: list[np.ndarray] = []
        self.leaf_values: list[np.ndarray] = []

    @property
    def predictions(self) -> np.ndarray:
        return softmax(self.scores) if self.training.is_classification else self.scores

    def add_trees(self, count: int) -> None:
        row_count, output_count = self.scores.shape
        depth = self.config.depth
        batches = self.candidates.batches
        # For regression, the Hessians (odd columns) stay equal to the row weights.
        derivatives = self.row_weights.repeat(2 * output_count, axis=1).astype(np.float32)
        leaf_sums = np.empty((2**depth, 2 * output_count), np.float32)
        leaf_index = np.empty(row_count, int)
        right_sums = aligned_zeros(np.float32, leaf_sums.size)
        gains = aligned_zeros(np.float32)
        draws = self.rng.integers(len(batches), size=(count, depth, self.config.batches_per_level))
        for candidate_blocks in batches[draws]:
            predictions = self.predictions
            derivatives[:, ::2] = (self.training.y - predictions) * self.row_weights
            if self.training.is_classification:
                derivatives[:, 1::2] = predictions * (1 - predictions) * self.row_weights
            splits = np.zeros(depth, int)
            grow_tree(
                self.candidates.goes_right,
                candidate_blocks.reshape(depth, -1),
                derivatives,
                LEAF_RIDGE,
                right_sums,
                gains,
                splits,
                leaf_index,
                leaf_sums,
            )
            gradients = leaf_sums[:, ::2]
            hessians = leaf_sums[:, 1::2]
            leaf_values = self.config.learning_rate * gradients / (hessians + LEAF_RIDGE)
            self.selected_splits.append(splits)
            self.leaf_values.append(leaf_values)
            self.scores += leaf_values.take(leaf_index, axis=0)

    def to_model(self) -> BoostedTrees:
        """Draw each threshold uniformly between its edges, so that many splits interpolate."""
        depth = self.config.depth
        splits = np.array(self.selected_splits, int).reshape(-1, depth)
        edges = self.candidates.bin_edges[splits]
        return BoostedTrees(
            split_columns=self.candidates.columns[splits],
            thresholds=self.rng.uniform(edges[..., 0], edges[..., 1]),
            leaf_values=np.array(self.leaf_values, float).reshape(
                -1, 2**depth, len(self.base_score)
            ),
            base_score=self.base_score,
            is_classification=self.training.is_classification,
        )
