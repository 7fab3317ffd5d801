"""Feature scaling, with an asinh transform for heavy-tailed columns."""

from dataclasses import astuple
from typing import Self

import numpy as np

from grnn_cli.serializable import serializable

HEAVY_TAIL_KURTOSIS = 7.0  # a normal distribution has 3
ONE_SIDED_TAIL_RATIO = 3  # of the longer tail to the shorter
QUANTILE_SAMPLE_SIZE = 20_000
FIT_BATCH_SIZE = 2**20  # elements; fitting makes two copies of them
INDICATOR_SCALE = 0.7  # fixed, so that a rare category is not magnified
QUANTIZATION_STEP = 2.0**-16
MAX_SCALED_VALUE = 1e9  # in standard deviations; larger values could overflow float32
MAX_TRANSFORMED_VALUE = 1e150  # its square is finite


@serializable(
    "Scaler",
    keys={"center": "centre", "scale": "spread", "asinh_center": "anchor", "asinh_scale": "knee"},
)
class Scaler:
    """Computes (x - center) / scale. All fields have shape (columns,).

    In columns with asinh_scale > 0, x is first replaced by asinh((x - asinh_center) / asinh_scale).
    """

    center: np.ndarray
    scale: np.ndarray
    asinh_center: np.ndarray
    asinh_scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, mode: str | None, is_indicator: np.ndarray | None = None) -> Self:
        """`mode` is "standard", "minmax" (to -1..1), "none", or None for standard with asinh."""
        zeros = np.zeros(x.shape[1])
        ones = np.ones(x.shape[1])
        if mode == "none":
            return cls(center=zeros, scale=ones, asinh_center=zeros, asinh_scale=zeros)
        if x.size > FIT_BATCH_SIZE and x.shape[1] > 1:
            return cls._fit_in_halves(x, mode, is_indicator)
        asinh_center = zeros
        asinh_scale = zeros
        if mode is None:
            parameters = np.array([_fit_asinh(column) for column in x.T]).reshape(-1, 2)
            asinh_center, asinh_scale = parameters.T
        values = _apply_asinh(x, asinh_center, asinh_scale)
        low = values.min(axis=0)
        high = values.max(axis=0)
        center = (low + high) / 2
        scale = np.where(high > low, (high - low) / 2, 1.0)
        if mode != "minmax":
            # Scale to -1..1 first, because squares of huge or tiny values would be out of range.
            values -= center
            values /= scale
            std = np.where(high > low, scale * values.std(axis=0), 1.0)
            center = center + scale * values.mean(axis=0)
            scale = std if is_indicator is None else np.where(is_indicator, INDICATOR_SCALE, std)
        return cls(center=center, scale=scale, asinh_center=asinh_center, asinh_scale=asinh_scale)

    @classmethod
    def _fit_in_halves(
        cls, x: np.ndarray, mode: str | None, is_indicator: np.ndarray | None
    ) -> Self:
        middle = x.shape[1] // 2
        halves = [
            cls.fit(x[:, columns], mode, None if is_indicator is None else is_indicator[columns])
            for columns in (slice(middle), slice(middle, None))
        ]
        center, scale, asinh_center, asinh_scale = np.hstack([astuple(half) for half in halves])
        return cls(center=center, scale=scale, asinh_center=asinh_center, asinh_scale=asinh_scale)

    def transform(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = _apply_asinh(x, self.asinh_center, self.asinh_scale)
            scaled -= self.center
            scaled /= self.scale
        return np.clip(scaled, -MAX_TRANSFORMED_VALUE, MAX_TRANSFORMED_VALUE, out=scaled)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        """Only for targets, which never have an asinh transform."""
        return scaled * self.scale + self.center

    @property
    def unit_size(self) -> np.ndarray:
        """One scaled unit in each column's original units; with asinh, at the center."""
        has_asinh = self.asinh_scale > 0
        derivative = np.where(has_asinh, self.asinh_scale * np.cosh(self.center * has_asinh), 1.0)
        return self.scale * derivative


def quantize(scaled: np.ndarray) -> np.ndarray:
    """Round to a fine grid. Training amplifies rounding errors, which depend on the units."""
    result = np.clip(scaled, -MAX_SCALED_VALUE, MAX_SCALED_VALUE)  # the only copy
    np.divide(result, QUANTIZATION_STEP, out=result)
    np.round(result, out=result)
    return np.multiply(result, QUANTIZATION_STEP, out=result)


def _apply_asinh(x: np.ndarray, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return a float copy of `x`, transformed in the columns whose `scale` is not 0."""
    result = x.astype(float)
    for index in np.flatnonzero(scale):
        result[:, index] = np.arcsinh((x[:, index] - center[index]) / scale[index])
    return result


def _fit_asinh(column: np.ndarray) -> tuple[float, float]:
    """Return the center and scale of the asinh transform, or zeros if the tails are not heavy.

    A one-sided column is centered at its short edge, so that the transform resembles a logarithm.
    """
    normalized = (column - column.min()) / (np.ptp(column) or 1.0)
    squares = (normalized - normalized.mean()) ** 2
    if squares @ squares <= HEAVY_TAIL_KURTOSIS * squares.sum() ** 2 / len(column):
        return 0.0, 0.0
    sample = column[:: 1 + len(column) // QUANTILE_SAMPLE_SIZE]
    low, median, high = np.quantile(sample, [0.01, 0.5, 0.99])
    deviations = np.abs(sample - median)
    deviations = deviations[deviations > 0]
    if not len(deviations) or np.ptp(deviations) == 0:  # a binary column has no tail
        return 0.0, 0.0
    median_deviation = float(np.median(deviations))
    if high - median > ONE_SIDED_TAIL_RATIO * (median - low):
        return low, median_deviation / 2
    if median - low > ONE_SIDED_TAIL_RATIO * (high - median):
        return high, median_deviation / 2
    return median, median_deviation * 2
