"""The compiled variogram and marginal likelihood of the teacher GP. Each SIMD lane is a row.

The `parameters` of one GP have shape (columns + 1, 3). Each column has a maximum distance, a
squared input scale and a step variance. The last row starts with the smooth term's variance.
"""

import numpy as np

from grnn_cli.numerics.jit import jit_cached, jit_internal
from grnn_cli.numerics.simd import absolute, fill_vector, load, minimum, splat, sqrt, store
from grnn_cli.numerics.simd_cholesky import eliminate

BIAS_VARIANCE = 100.0  # the prior variance of the output bias, which is effectively unconstrained


@jit_internal
def _compute_variogram(row: np.ndarray, block: np.ndarray, parameters: np.ndarray) -> float:
    """Return half the variance of f(a) - f(`row`), for each row a of the lane `block`."""
    smooth_term = fill_vector(block, 1.0)
    step_term = fill_vector(block, 0.0)
    for j in range(len(row)):
        distance = minimum(absolute(load(block, j) - splat(row, j)), splat(parameters, 3 * j))
        smooth_term += distance * distance * splat(parameters, 3 * j + 1)
        step_term += distance * splat(parameters, 3 * j + 2)
    return (sqrt(smooth_term) - 1.0) * splat(parameters, 3 * len(row)) + step_term


@jit_cached
def compute_variograms(
    rows: np.ndarray, blocks: np.ndarray, parameters: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, of shape (blocks, rows, lanes), with the variogram between all pairs."""
    for block in range(len(blocks)):
        for row in range(len(rows)):
            variogram = _compute_variogram(rows[row], blocks[block], parameters)
            store(out, block * len(rows) + row, variogram)


@jit_cached
def compute_likelihood_terms(
    rows: np.ndarray,
    blocks: np.ndarray,
    parameters: np.ndarray,
    noise_variances: np.ndarray,
    targets: np.ndarray,
    system: np.ndarray,
    origin_variograms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, of shape (2, GPs), with log det C and yᵀC⁻¹y for each GP's covariance C.

    `blocks` is `rows` as lane blocks. The first axis of `parameters`, `noise_variances` and
    `targets` is the GP. `system` and `origin_variograms` are workspace. With the first row as the
    origin o, the variogram γ gives the covariance γ(a, o) + γ(b, o) - γ(a, b).
    """
    size = len(rows)
    lane_count = system.shape[2]
    for gp in range(len(parameters)):
        for block in range(len(blocks)):
            from_origin = _compute_variogram(rows[0], blocks[block], parameters[gp])
            store(origin_variograms, block, from_origin)
            for row in range(min(size, (block + 1) * lane_count)):
                variogram = _compute_variogram(rows[row], blocks[block], parameters[gp])
                covariance = from_origin + splat(origin_variograms, row) - variogram
                store(system, block * size + row, covariance + BIAS_VARIANCE)
        for row in range(size):
            system[row // lane_count, row, row % lane_count] += noise_variances[gp, row]
            for column in range(size, size + targets.shape[2]):
                target = targets[gp, row, column - size]
                system[column // lane_count, row, column % lane_count] = target
        out[0, gp] = eliminate(system, targets.shape[2])
        out[1, gp] = 0.0
        for column in range(size, size + targets.shape[2]):
            for row in range(size):
                whitened = system[column // lane_count, row, column % lane_count]
                out[1, gp] += whitened * whitened
