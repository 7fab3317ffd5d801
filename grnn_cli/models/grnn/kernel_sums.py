"""Gaussian-weighted sums over the training rows, in memory that is linear in the row count."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.grnn.loops import TILE_SIZE, accumulate_gradients, accumulate_sums
from grnn_cli.numerics.lane_blocks import (
    aligned_zeros,
    from_lane_blocks,
    get_lane_count,
    to_lane_blocks,
)

WEIGHT_TOLERANCE = 1e-12  # bounds the fraction of the total weight that skipped tiles hold
TASK_FLOP_BUDGET = 2e8  # pairs × columns: enough for a thread, yet quick to interrupt
MAX_GRADIENT_TASKS = 16  # each holds an array with one value per row
AXIS_SAMPLE_SIZE = 64  # points from which a split axis is selected


def sort_spatially(points: np.ndarray, leaf_size: int = TILE_SIZE) -> np.ndarray:
    """Return indices in k-d tree order, so that each run of `leaf_size` points is compact."""
    order = np.arange(len(points))
    pending = [(0, len(points))]
    while pending:
        start, stop = pending.pop()
        if stop - start > leaf_size:
            indices = order[start:stop]
            sample = indices[:: 1 + len(indices) // AXIS_SAMPLE_SIZE]
            axis = points[sample].var(axis=0).argmax()
            left_size = leaf_size * math.ceil(len(indices) / leaf_size / 2)
            indices[:] = indices[np.argpartition(points[indices, axis], left_size)]
            pending += [(start, start + left_size), (start + left_size, stop)]
    return order


@dataclass(frozen=True)
class KernelSums:
    """Sums `values` with the weights exp(-beta·d²), in the dtype of `rows`.

    A query with a group id excludes the rows whose `group_ids` are within `embargo` of it.
    """

    rows: np.ndarray  # (rows, columns)
    values: np.ndarray  # (rows, values)
    group_ids: np.ndarray  # (rows,), as floats
    embargo: float = 0.0
    beta: float = 1.0
    weight_tolerance: float = WEIGHT_TOLERANCE

    def compute_sums(self, queries: np.ndarray, query_ids: np.ndarray | None = None) -> np.ndarray:
        """Return (queries, values + 1): the sums, then the squared distance to the nearest row.

        The weights are scaled so that the nearest row has weight 1.
        """
        blocks = self._pack_queries(queries, query_ids)
        arguments = self._get_loop_arguments(excludes_groups=query_ids is not None)
        sums = aligned_zeros(self.rows.dtype, len(blocks), self.values.shape[1] + 1)

        def run_task(task: slice) -> None:
            weights, products = self._allocate_workspace()
            accumulate_sums(blocks[task], *arguments, weights, products, sums[task])

        parallel.parallel_map(run_task, self._split_tasks(len(blocks), max_tasks=len(blocks)))
        return from_lane_blocks(sums, len(queries))

    def compute_gradient_scatter(
        self,
        query_indices: np.ndarray,
        grad_sums: np.ndarray,
        nearest_distances: np.ndarray,
        x: np.ndarray,
        full_matrix: bool,
    ) -> np.ndarray:
        """Return Σ ∂loss/∂log(weight) · (xq - xi)(xq - xi)ᵀ, or its diagonal, over all pairs.

        The queries q are the rows at `query_indices`. `grad_sums` is the gradient of the loss in
        their sums, and `nearest_distances` is the last column of `compute_sums`. The loss must
        depend only on ratios of the sums, so that each query's derivatives sum to zero.
        """
        dtype = self.rows.dtype
        blocks = self._pack_queries(self.rows[query_indices], self.group_ids[query_indices])
        arguments = self._get_loop_arguments(excludes_groups=True)
        gradients = to_lane_blocks(
            np.column_stack([grad_sums, nearest_distances]), dtype, padding=0
        )
        query_blocks = aligned_zeros(dtype, len(blocks), x.shape[1])
        cast_x = x.astype(dtype)

        def run_task(task: slice) -> np.ndarray:
            by_row = np.zeros(len(x))
            weights, products = self._allocate_workspace()
            accumulate_gradients(
                blocks[task],
                *arguments,
                weights,
                products,
                gradients[task],
                cast_x,
                query_blocks[task],
                by_row,
            )
            return by_row

        tasks = self._split_tasks(len(blocks), MAX_GRADIENT_TASKS)
        by_row = sum(parallel.parallel_map(run_task, tasks))
        by_query = from_lane_blocks(query_blocks, len(query_indices))
        if not full_matrix:
            return by_row @ x**2 - 2 * (x[query_indices] * by_query).sum(axis=0)
        cross_terms = x[query_indices].T @ by_query
        return (x.T * by_row) @ x - cross_terms - cross_terms.T

    @cached_property
    def _bounding_boxes(self) -> np.ndarray:
        starts = np.arange(0, len(self.rows), TILE_SIZE)
        low = np.minimum.reduceat(self.rows, starts)
        high = np.maximum.reduceat(self.rows, starts)
        return np.stack([low, high], axis=1)

    def _pack_queries(self, queries: np.ndarray, query_ids: np.ndarray | None) -> np.ndarray:
        if query_ids is not None:
            queries = np.column_stack([queries, query_ids])
        return to_lane_blocks(queries, self.rows.dtype)

    def _get_loop_arguments(self, excludes_groups: bool) -> tuple:
        """Return the arguments from `rows` to `values` that both compiled loops take."""
        embargo = float(self.embargo) if excludes_groups else -1.0
        decay_rate = self.beta / math.log(2)
        cutoff = math.log(len(self.rows) / self.weight_tolerance) / self.beta
        boxes = self._bounding_boxes
        return self.rows, self.group_ids, embargo, boxes, decay_rate, cutoff, self.values

    def _allocate_workspace(self) -> tuple[np.ndarray, np.ndarray]:
        product_count = max(TILE_SIZE, self.values.shape[1], self.rows.shape[1])
        memory = aligned_zeros(self.rows.dtype, TILE_SIZE + product_count)
        return memory[:TILE_SIZE], memory[TILE_SIZE:]

    def _split_tasks(self, block_count: int, max_tasks: int) -> list[slice]:
        flops = block_count * get_lane_count(self.rows.dtype) * (self.rows.size + self.values.size)
        task_size = math.ceil(block_count / min(max_tasks, math.ceil(flops / TASK_FLOP_BUDGET)))
        return [slice(start, start + task_size) for start in range(0, block_count, task_size)]
