"""A Cholesky solver that compiled loops can call.

On a few hundred rows it is faster than LAPACK, whose import from SciPy alone takes longer than
training a small network.

A system has shape (blocks, rows, lanes), with its columns along the lanes. Its row count is a
multiple of ROW_UNROLL, and the right-hand sides follow the matrix as further columns.
"""

import math

import numpy as np

from grnn_cli.numerics.jit import jit_cached
from grnn_cli.numerics.lane_blocks import aligned_zeros, get_lane_count
from grnn_cli.numerics.simd import load, splat, store

ROW_UNROLL = 4


@jit_cached
def eliminate(system: np.ndarray, bandwidth: int) -> float:
    """Overwrite `system` = [A | B] with [U | U⁻ᵀB], where UᵀU = A, and return log det A.

    Only the upper triangle of A is read. Row r of B must be zero from column r + `bandwidth` on.
    The result is not finite unless A is positive definite.
    """
    block_count, size, lane_count = system.shape
    log_determinant = 0.0
    # The factor of the current 4×4 diagonal block: d holds its inverse diagonal, u the rest.
    d0 = d1 = d2 = d3 = u01 = u02 = u03 = u12 = u13 = u23 = 0.0
    for row in range(0, size, ROW_UNROLL):
        first_block = row // lane_count
        lane = row % lane_count
        last_column = size + row + 2 + bandwidth
        for block in range(first_block, min(block_count, last_column // lane_count + 1)):
            offset = block * size + row
            factor_offset = first_block * size * lane_count + lane
            s0 = load(system, offset)
            s1 = load(system, offset + 1)
            s2 = load(system, offset + 2)
            s3 = load(system, offset + 3)
            for previous in range(offset - row, offset):
                vector = load(system, previous)
                s0 -= splat(system, factor_offset) * vector
                s1 -= splat(system, factor_offset + 1) * vector
                s2 -= splat(system, factor_offset + 2) * vector
                s3 -= splat(system, factor_offset + 3) * vector
                factor_offset += lane_count
            if block == first_block:  # factorize the diagonal block, for use in all lane blocks
                store(system, offset, s0)
                store(system, offset + 1, s1)
                store(system, offset + 2, s2)
                store(system, offset + 3, s3)
                a = system[block, row:, lane:]
                d0 = 1 / math.sqrt(a[0, 0])
                u01 = a[0, 1] * d0
                u02 = a[0, 2] * d0
                u03 = a[0, 3] * d0
                d1 = 1 / math.sqrt(a[1, 1] - u01 * u01)
                u12 = (a[1, 2] - u01 * u02) * d1
                u13 = (a[1, 3] - u01 * u03) * d1
                d2 = 1 / math.sqrt(a[2, 2] - u02 * u02 - u12 * u12)
                u23 = (a[2, 3] - u02 * u03 - u12 * u13) * d2
                d3 = 1 / math.sqrt(a[3, 3] - u03 * u03 - u13 * u13 - u23 * u23)
                log_determinant -= 2 * math.log(d0 * d1 * d2 * d3)
            s0 = s0 * d0
            s1 = (s1 - u01 * s0) * d1
            s2 = (s2 - u02 * s0 - u12 * s1) * d2
            store(system, offset, s0)
            store(system, offset + 1, s1)
            store(system, offset + 2, s2)
            store(system, offset + 3, (s3 - u03 * s0 - u13 * s1 - u23 * s2) * d3)
    return log_determinant


@jit_cached
def _solve_in_place(
    lower: np.ndarray, shift: float, x: np.ndarray, system: np.ndarray, bandwidth: int
) -> bool:
    """Overwrite the right-hand side `x` with the solution, and return True on success.

    `system` is the workspace. Its later columns may hold further right-hand sides.
    """
    row_count = len(x)
    _, size, lane_count = system.shape
    for row in range(size):
        block = system[row // lane_count]
        lane = row % lane_count
        for column in range(row + 1 if row < row_count else 0):
            block[column, lane] = lower[row, column]
        block[row, lane] += shift if row < row_count else 1.0
    rhs_block = system[size // lane_count]
    rhs_lane = size % lane_count
    for row in range(row_count):
        rhs_block[row, rhs_lane] = x[row]
    if not abs(eliminate(system, bandwidth)) < np.inf:
        return False
    for row in range(row_count - 1, -1, -1):  # back substitution
        block = system[row // lane_count]
        lane = row % lane_count
        x[row] = rhs_block[row, rhs_lane] / block[row, lane]
        for previous in range(row):
            rhs_block[previous, rhs_lane] -= block[previous, lane] * x[row]
    return True


def solve(lower: np.ndarray, shift: float, b: np.ndarray) -> np.ndarray | None:
    """Solve (A + `shift`·I) x = `b`, or return None if that matrix is not positive definite.

    `lower` holds the lower triangle of A.
    """
    x = b.astype(float)
    return x if _solve_in_place(lower, shift, x, allocate_system(len(x), 1), 1) else None


def compute_inverse_trace(lower: np.ndarray, shift: float) -> float:
    """Return the trace of (A + `shift`·I)⁻¹, which is the squared Frobenius norm of U⁻ᵀ."""
    row_count = len(lower)
    system = allocate_system(row_count, 1 + row_count)
    _, size, lane_count = system.shape
    rows = np.arange(row_count)
    blocks, lanes = np.divmod(size + 1 + rows, lane_count)
    system[blocks, rows, lanes] = 1  # the identity matrix, after the first right-hand side
    _solve_in_place(lower, shift, np.zeros(row_count), system, 2)
    system[size // lane_count, :, : size % lane_count] = 0
    inverse_factor = system[size // lane_count :].ravel()
    return float(inverse_factor @ inverse_factor)


def allocate_system(row_count: int, rhs_count: int) -> np.ndarray:
    """Return a zeroed system of `row_count` equations with `rhs_count` right-hand sides."""
    size = row_count + -row_count % ROW_UNROLL
    return aligned_zeros(float, math.ceil((size + rhs_count) / get_lane_count(float)), size)
