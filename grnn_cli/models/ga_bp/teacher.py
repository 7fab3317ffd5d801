"""The teacher: a network with one infinitely wide hidden layer, which is a Gaussian process.

Its sigmoid units have random weights and uniformly distributed biases. Some read all inputs, each
with an individual scale. The others are step functions of a single input. In the limit (Neal,
1996), the variogram, which is half the variance of f(x + d) - f(x), is

    smooth_variance · (√(1 + Σ (input_scale·d)²) - 1) + Σ step_variance·|d|

Its marginal likelihood is fast to compute, and has no noise from random initialization.
"""

import math
from dataclasses import dataclass

import numpy as np

from grnn_cli.models.base import split_rows
from grnn_cli.models.ga_bp import loops
from grnn_cli.numerics.lane_blocks import aligned_zeros, from_lane_blocks, to_lane_blocks
from grnn_cli.numerics.simd_cholesky import ROW_UNROLL, allocate_system

PADDING_NOISE = 1e30  # the noise variance that makes a padding row uninformative
QUERY_BATCH_SIZE = 512


@dataclass(frozen=True)
class TeacherHyperparameters:
    """The hyperparameters of a batch of GPs."""

    input_scales: np.ndarray  # (GPs, columns)
    step_variances: np.ndarray  # (GPs, columns)
    noise_variances: np.ndarray  # (GPs,)

    @property
    def smooth_variances(self) -> np.ndarray:
        """The factors that make the smooth term 1 between typical rows, for any input scales."""
        return 1 / (np.sqrt(1 + 2 * (self.input_scales**2).sum(axis=1)) - 1)

    def to_variogram_parameters(self, max_distances: np.ndarray) -> np.ndarray:
        """Return the (GPs, columns + 1, 3) array that `loops` takes.

        Differences are clipped to each column's `max_distances`, so that a column of category
        codes can have the same distance between any two categories.
        """
        parameters = np.zeros((len(self.noise_variances), len(max_distances) + 1, 3))
        parameters[:, :-1, 0] = max_distances
        parameters[:, :-1, 1] = self.input_scales**2
        parameters[:, :-1, 2] = self.step_variances
        parameters[:, -1, 0] = self.smooth_variances
        return parameters


class LikelihoodBlock:
    """A small set of rows on which many GPs are evaluated. The cost is cubic in its size."""

    def __init__(self, x: np.ndarray, row_weights: np.ndarray) -> None:
        self.row_count = len(x)
        self.row_weights = row_weights
        self.rows = np.pad(x, [(0, -len(x) % ROW_UNROLL), (0, 0)])
        self.lane_blocks = to_lane_blocks(self.rows, float)

    def compute_likelihood_terms(
        self, parameters: np.ndarray, noise_variances: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """Return (2, GPs): log det C and yᵀC⁻¹y. `y` has shape (GPs, rows, outputs)."""
        gp_count, _, output_count = y.shape
        size = len(self.rows)
        row_noise = np.full((gp_count, size), PADDING_NOISE)
        row_noise[:, : self.row_count] = noise_variances[:, None] / self.row_weights
        targets = np.zeros((gp_count, size, output_count))
        targets[:, : self.row_count] = y
        system = allocate_system(size, output_count)
        origin_variograms = aligned_zeros(float, len(self.lane_blocks))
        terms = np.empty((2, gp_count))
        loops.compute_likelihood_terms(
            self.rows,
            self.lane_blocks,
            parameters,
            row_noise,
            targets,
            system,
            origin_variograms,
            terms,
        )
        padding_count = size - self.row_count
        terms[0] -= padding_count * math.log(PADDING_NOISE) + math.log(loops.BIAS_VARIANCE)
        return terms


class TeacherGP:
    """One GP, conditioned on `x` and `y` by ordinary kriging. `noise_variances` is (rows,)."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, parameters: np.ndarray, noise_variances: np.ndarray
    ) -> None:
        self.x = np.ascontiguousarray(x)
        self.y = y
        self.parameters = parameters
        self.variograms = self._compute_variograms(x)
        self.system = np.pad(
            np.diag(noise_variances) - self.variograms, (0, 1), constant_values=1.0
        )
        self.system[-1, -1] = 0  # the last unknown is the output bias
        self.solution = np.linalg.solve(self.system, np.pad(y, [(0, 1), (0, 0)]))

    def predict(self, x: np.ndarray) -> np.ndarray:
        weights = self.solution[:-1]
        sums = [
            self._compute_variograms(batch) @ weights for batch in split_rows(x, QUERY_BATCH_SIZE)
        ]
        return self.solution[-1] - np.concatenate(sums)

    def predict_leave_one_out(self) -> np.ndarray:
        """Return each training row's prediction from all other rows, in closed form."""
        residuals = self.solution / np.linalg.inv(self.system).diagonal()[:, None]
        return self.y - residuals[:-1]

    def _compute_variograms(self, x: np.ndarray) -> np.ndarray:
        """Return the variogram between the rows of `x` and the training rows."""
        blocks = to_lane_blocks(x, float)
        variograms = aligned_zeros(float, len(blocks), len(self.x))
        loops.compute_variograms(self.x, blocks, self.parameters, variograms)
        return from_lane_blocks(variograms, len(x))
