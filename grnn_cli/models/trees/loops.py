"""The compiled loop that grows one oblivious tree by the second-order split gain."""

import numpy as np

from grnn_cli.numerics.jit import jit_cached
from grnn_cli.numerics.simd import fill_vector, load, load_bytes, splat, store


@jit_cached
def grow_tree(
    goes_right: np.ndarray,
    candidate_blocks: np.ndarray,
    derivatives: np.ndarray,
    ridge: float,
    right_sums: np.ndarray,
    gains: np.ndarray,
    selected_splits: np.ndarray,
    leaf_index: np.ndarray,
    leaf_sums: np.ndarray,
) -> None:
    """Select the best split at each depth. Each SIMD lane evaluates one candidate split.

    Inputs:
        goes_right: (blocks, rows, lanes), 1 where a row is above a candidate's threshold.
        candidate_blocks: (depth, blocks per level), the blocks to search at each depth.
        derivatives: (rows, 2 × outputs), alternating the negative gradient and the Hessian.
        ridge: the L2 penalty on leaf values.
    Workspace: `right_sums` and `gains`.
    Outputs:
        selected_splits: (depth,), indices of candidates.
        leaf_index: (rows,).
        leaf_sums: (leaves, 2 × outputs), the sums of `derivatives` in each leaf.
    """
    _, row_count, lane_count = goes_right.shape
    width = derivatives.shape[1]
    for row in range(row_count):
        leaf_index[row] = 0
    for depth in range(len(candidate_blocks) + 1):
        for leaf in range(1 << depth):
            for column in range(width):
                leaf_sums[leaf, column] = 0.0
        for row in range(row_count):
            for column in range(width):
                leaf_sums[leaf_index[row], column] += derivatives[row, column]
        if depth == len(candidate_blocks):
            return
        best_gain = -1.0
        for position in range(candidate_blocks.shape[1]):
            block = candidate_blocks[depth, position]
            for index in range(width << depth):
                store(right_sums, index, 0.0)
            for row in range(row_count):
                is_right = load_bytes(goes_right, block * row_count + row)
                offset = leaf_index[row] * width
                for column in range(width):
                    term = is_right * splat(derivatives, row * width + column)
                    store(right_sums, offset + column, load(right_sums, offset + column) + term)
            gain = fill_vector(right_sums, 0.0)
            for index in range(0, width << depth, 2):
                right_gradient = load(right_sums, index)
                right_hessian = load(right_sums, index + 1)
                gain += right_gradient * right_gradient / (right_hessian + ridge)
                left_gradient = splat(leaf_sums, index) - right_gradient
                left_hessian = splat(leaf_sums, index + 1) - right_hessian
                gain += left_gradient * left_gradient / (left_hessian + ridge)
            store(gains, 0, gain)
            for lane in range(lane_count):
                if gains[lane] > best_gain:
                    best_gain = gains[lane]
                    selected_splits[depth] = block * lane_count + lane
        block, lane = divmod(selected_splits[depth], lane_count)
        for row in range(row_count):
            leaf_index[row] = 2 * leaf_index[row] + goes_right[block, row, lane]
