"""The memory layout of the compiled loops, and its matrix product.

A matrix is stored as lane blocks, with shape (blocks, columns, lanes). One SIMD vector holds one
column of as many rows as there are lanes, so no loop has a remainder and lanes are independent.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from grnn_cli.numerics.jit import jit_internal
from grnn_cli.numerics.simd import VECTOR_BYTES, fill_vector, load, splat, store


def get_lane_count(dtype: DTypeLike) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_zeros(dtype: DTypeLike, *shape: int) -> np.ndarray:
    """Return zeros of shape (*`shape`, lanes), with each vector aligned to a cache line."""
    byte_count = math.prod(shape) * VECTOR_BYTES
    memory = np.zeros(byte_count + VECTOR_BYTES, np.uint8)
    start = -memory.__array_interface__["data"][0] % VECTOR_BYTES
    return memory[start : start + byte_count].view(dtype).reshape(*shape, get_lane_count(dtype))


def to_lane_blocks(
    matrix: np.ndarray, dtype: DTypeLike, padding: float | None = None
) -> np.ndarray:
    """Convert `matrix` to lane blocks. Unused lanes hold `padding`, or by default the last row."""
    row_count, column_count = matrix.shape
    lane_count = get_lane_count(dtype)
    full_count, remainder = divmod(row_count, lane_count)
    full_rows = full_count * lane_count
    blocks = aligned_zeros(dtype, full_count + bool(remainder), column_count)
    by_row = blocks.transpose(0, 2, 1)
    by_row[:full_count] = matrix[:full_rows].reshape(full_count, lane_count, column_count)
    if remainder:
        by_row[full_count, :remainder] = matrix[full_rows:]
        by_row[full_count, remainder:] = matrix[-1] if padding is None else padding
    return blocks


def from_lane_blocks(blocks: np.ndarray, row_count: int) -> np.ndarray:
    """Return the first `row_count` rows of `blocks` as a float64 matrix."""
    by_row = blocks.transpose(0, 2, 1).astype(np.float64, order="C")
    return by_row.reshape(-1, blocks.shape[1])[:row_count]


@jit_internal
def multiply(
    matrix: np.ndarray,
    matrix_offset: int,
    row_stride: int,
    column_stride: int,
    row_count: int,
    column_count: int,
    source: np.ndarray,
    source_offset: int,
    out: np.ndarray,
    out_offset: int,
) -> None:
    """Multiply a strided `matrix` of scalars by the SIMD vectors of `source`.

    out[out_offset + r] =
        Σc matrix[matrix_offset + r·row_stride + c·column_stride] · source[source_offset + c]
    """
    for r0 in range(0, row_count, 4):  # unrolled; the last row repeats to fill a group of four
        r1 = min(r0 + 1, row_count - 1)
        r2 = min(r0 + 2, row_count - 1)
        r3 = min(r0 + 3, row_count - 1)
        s0 = s1 = s2 = s3 = fill_vector(out, 0.0)
        for column in range(column_count):
            vector = load(source, source_offset + column)
            offset = matrix_offset + column * column_stride
            s0 += splat(matrix, offset + r0 * row_stride) * vector
            s1 += splat(matrix, offset + r1 * row_stride) * vector
            s2 += splat(matrix, offset + r2 * row_stride) * vector
            s3 += splat(matrix, offset + r3 * row_stride) * vector
        store(out, out_offset + r0, s0)
        store(out, out_offset + r1, s1)
        store(out, out_offset + r2, s2)
        store(out, out_offset + r3, s3)
