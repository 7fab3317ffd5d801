"""A sum of oblivious trees, in which all nodes at one depth use the same split."""

import numpy as np

from grnn_cli.errors import require_consistent
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model, split_rows
from grnn_cli.models.probabilities import softmax
from grnn_cli.serializable import serializable

CELL_BATCH_SIZE = 2**20  # bounds the memory of intermediate arrays


@serializable(
    "Trees",
    keys={
        "split_columns": "columns",
        "leaf_values": "leaves",
        "base_score": "start",
        "is_classification": "classes",
    },
)
class BoostedTrees(Model):
    """The tests x[column] > threshold give the bits of the leaf index, most significant first."""

    split_columns: np.ndarray  # (trees, depth)
    thresholds: np.ndarray  # (trees, depth)
    leaf_values: np.ndarray  # (trees, leaves, outputs)
    base_score: np.ndarray  # (outputs,)
    is_classification: bool  # if True, the sums are logits

    def __post_init__(self) -> None:
        tree_count, depth = self.split_columns.shape
        require_consistent(self.leaf_values.shape == (tree_count, 2**depth, len(self.base_score)))

    def predict(self, x: np.ndarray) -> np.ndarray:
        tree_count, depth = self.split_columns.shape
        cells_per_row = 1 + tree_count * (depth + len(self.base_score))
        batches = split_rows(x, 1 + CELL_BATCH_SIZE // cells_per_row)
        values = np.concatenate([self._sum_leaves(batch) for batch in batches]) + self.base_score
        return softmax(values) if self.is_classification else values

    def _sum_leaves(self, x: np.ndarray) -> np.ndarray:
        tree_count, depth = self.split_columns.shape
        goes_right = x[:, self.split_columns] > self.thresholds
        leaf_index = goes_right @ 2 ** np.arange(depth)[::-1]
        return self.leaf_values[np.arange(tree_count), leaf_index].sum(axis=1)

    def to_graph(self, x: Node) -> Node:
        tree_count, depth = self.split_columns.shape
        y = nodes.make_constant(self.base_score, "base score")
        leaf_index = nodes.make_constant(np.arange(tree_count) * 2**depth, "first leaf")
        for level in range(depth):
            thresholds = nodes.make_constant(self.thresholds[:, level], "thresholds")
            values = nodes.take(x, self.split_columns[:, level])
            goes_right = nodes.apply("greater", values, thresholds)
            leaf_index = leaf_index + goes_right * 2 ** (depth - 1 - level)
        if tree_count:
            leaf_index = leaf_index.with_name("leaf")
            sums = [
                nodes.reduce_sum(
                    nodes.take(nodes.make_constant(output_leaves, "leaves"), leaf_index)
                )
                for output_leaves in self.leaf_values.reshape(-1, y.size).T
            ]
            y = y + nodes.concatenate(*sums)
        return nodes.softmax(y) if self.is_classification else y
