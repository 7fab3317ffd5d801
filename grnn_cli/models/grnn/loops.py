"""The compiled kernel sums. Each SIMD lane is a query, and training rows are read in tiles.

The weight of a query and a row is 2^-(decay_rate · (d² - nearest d²)), so the nearest row has
weight 1 and the total never underflows.

Shared parameters:
    queries: lane blocks of the coordinates, followed by the group id if `embargo` >= 0.
    rows: (rows, columns), the training coordinates.
    group_ids, embargo: a row is excluded if its id is within `embargo` of the query's. A negative
        `embargo` excludes nothing.
    boxes: (tiles, 2, columns), the bounding box of each tile.
    cutoff: a tile is skipped if its squared distance exceeds the nearest one by more than this.
    values: (rows, values), what is summed.
    weights, products: workspace.
"""

from typing import Any

import numpy as np

from grnn_cli.numerics.jit import jit_cached, jit_internal
from grnn_cli.numerics.lane_blocks import multiply
from grnn_cli.numerics.simd import (
    absolute,
    exp2,
    fill_vector,
    load,
    maximum,
    minimum,
    select_less,
    splat,
    store,
    sum_lanes,
)

TILE_SIZE = 128
DISTANCE_SENTINEL = 1e30  # the nearest squared distance before any row is seen


@jit_internal
def _compute_distances(
    query: np.ndarray,
    rows: np.ndarray,
    group_ids: np.ndarray,
    embargo: float,
    start: int,
    count: int,
    out: np.ndarray,
) -> Any:
    """Store the squared distances to `count` rows from `start` in `out`; return their minimum.

    Differences are squared directly, because the expanded form loses precision.
    """
    width = rows.shape[1]
    last = start + count - 1
    nearest = fill_vector(out, DISTANCE_SENTINEL)
    for i in range(0, count, 4):  # unrolled; the last row repeats to fill a group of four
        r0 = start + i
        r1 = min(r0 + 1, last)
        r2 = min(r0 + 2, last)
        r3 = min(r0 + 3, last)
        s0 = s1 = s2 = s3 = fill_vector(out, 0.0)
        for j in range(width):
            coordinate = load(query, j)
            d0 = coordinate - splat(rows, r0 * width + j)
            d1 = coordinate - splat(rows, r1 * width + j)
            d2 = coordinate - splat(rows, r2 * width + j)
            d3 = coordinate - splat(rows, r3 * width + j)
            s0 = s0 + d0 * d0
            s1 = s1 + d1 * d1
            s2 = s2 + d2 * d2
            s3 = s3 + d3 * d3
        store(out, i, s0)
        store(out, i + 1, s1)
        store(out, i + 2, s2)
        store(out, i + 3, s3)
        nearest = minimum(minimum(minimum(s0, s1), minimum(s2, s3)), nearest)
    if embargo >= 0:
        query_id = load(query, width)
        nearest = fill_vector(out, DISTANCE_SENTINEL)
        for i in range(count):
            id_distance = absolute(query_id - splat(group_ids, start + i))
            store(out, i, select_less(embargo, id_distance, load(out, i), np.inf))
            nearest = minimum(load(out, i), nearest)
    return nearest


@jit_internal
def _compute_box_distance(query: np.ndarray, boxes: np.ndarray, tile: int) -> Any:
    """Return a lower bound on the squared distance to any row of `tile`."""
    width = boxes.shape[2]
    bound = fill_vector(query, 0.0)
    for j in range(width):
        coordinate = load(query, j)
        low = splat(boxes, 2 * tile * width + j)
        high = splat(boxes, (2 * tile + 1) * width + j)
        excess = coordinate - minimum(maximum(coordinate, low), high)
        bound += excess * excess
    return bound


@jit_cached
def accumulate_sums(
    queries: np.ndarray,
    rows: np.ndarray,
    group_ids: np.ndarray,
    embargo: float,
    boxes: np.ndarray,
    decay_rate: float,
    cutoff: float,
    values: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill the zeroed `sums` with Σ weight · values, followed by the nearest squared distance."""
    tile_count = len(boxes)
    value_count = values.shape[1]
    zero = np.intp(0)  # numba would compile `multiply` again for each literal argument
    for block in range(len(queries)):
        query = queries[block]
        out = sums[block]
        # Starting at the closest tile makes the bound tight at once.
        closest_tile = 0
        min_bound = np.inf
        for tile in range(tile_count):
            bound = sum_lanes(_compute_box_distance(query, boxes, tile))
            if bound < min_bound:
                closest_tile = tile
                min_bound = bound
        nearest = fill_vector(query, DISTANCE_SENTINEL)
        for step in range(tile_count):
            tile = closest_tile + step - tile_count * (closest_tile + step >= tile_count)
            box_distance = _compute_box_distance(query, boxes, tile)
            if not sum_lanes(select_less(nearest + cutoff, box_distance, 0.0, 1.0)):
                continue
            start = tile * TILE_SIZE
            count = min(TILE_SIZE, len(rows) - start)
            previous = nearest
            nearest = _compute_distances(query, rows, group_ids, embargo, start, count, weights)
            nearest = minimum(nearest, previous)
            for i in range(count):
                store(weights, i, exp2((nearest - load(weights, i)) * decay_rate))
            multiply(
                matrix=values,
                matrix_offset=start * value_count,
                row_stride=zero + 1,
                column_stride=value_count,
                row_count=value_count,
                column_count=count,
                source=weights,
                source_offset=zero,
                out=products,
                out_offset=zero,
            )
            rescaling = exp2((nearest - previous) * decay_rate)  # for a new nearest row
            for j in range(value_count):
                store(out, j, load(out, j) * rescaling + load(products, j))
        store(out, value_count, nearest)


@jit_cached
def accumulate_gradients(
    queries: np.ndarray,
    rows: np.ndarray,
    group_ids: np.ndarray,
    embargo: float,
    boxes: np.ndarray,
    decay_rate: float,
    cutoff: float,
    values: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    grad_sums: np.ndarray,
    x: np.ndarray,
    by_query: np.ndarray,
    by_row: np.ndarray,
) -> None:
    """Run the backward pass of `accumulate_sums`. `grad_sums` is laid out like its `sums`.

    For each pair, g = weight · (grad_sums · values) is the derivative of the loss in the log
    weight. Σ g · x over the rows is added to `by_query`, and Σ g over the queries to `by_row`.
    """
    value_count = values.shape[1]
    width = x.shape[1]
    zero = np.intp(0)
    for block in range(len(queries)):
        query = queries[block]
        gradient = grad_sums[block]
        out = by_query[block]
        nearest = load(gradient, value_count)
        for tile in range(len(boxes)):
            box_distance = _compute_box_distance(query, boxes, tile)
            if not sum_lanes(select_less(nearest + cutoff, box_distance, 0.0, 1.0)):
                continue
            start = tile * TILE_SIZE
            count = min(TILE_SIZE, len(rows) - start)
            _compute_distances(query, rows, group_ids, embargo, start, count, weights)
            multiply(
                matrix=values,
                matrix_offset=start * value_count,
                row_stride=value_count,
                column_stride=zero + 1,
                row_count=count,
                column_count=value_count,
                source=gradient,
                source_offset=zero,
                out=products,
                out_offset=zero,
            )
            for i in range(count):
                grad_log_weight = exp2((nearest - load(weights, i)) * decay_rate) * load(
                    products, i
                )
                store(weights, i, grad_log_weight)
                by_row[start + i] += sum_lanes(grad_log_weight)
            multiply(
                matrix=x,
                matrix_offset=start * width,
                row_stride=zero + 1,
                column_stride=width,
                row_count=width,
                column_count=count,
                source=weights,
                source_offset=zero,
                out=products,
                out_offset=zero,
            )
            for j in range(width):
                store(out, j, load(out, j) + load(products, j))
