"""A variance-stabilizing transform that varies continuously between logarithmic and linear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories

MAX_EXPONENT = 300  # keeps exponentials finite


@dataclass(frozen=True)
class ShiftedLogTransform:
    """log(1 + curvature·(value / scale - 1)) / curvature. Both fields are (series, 1).

    It is the logarithm for a series well above zero, and nearly linear for one that is intermittent
    or well below zero.
    """

    scale: np.ndarray  # the mean magnitude
    curvature: np.ndarray  # 1 for the logarithm, and near 0 for a linear function

    @classmethod
    def fit(
        cls, histories: Histories, intermittency: np.ndarray, config: AutoForecastConfig
    ) -> Self:
        scale = histories.compute_mean(np.abs(histories.values))
        scale[scale == 0] = 1.0
        minimum = histories.values.min(axis=1, keepdims=True) / scale
        offset = config.log_offset * np.maximum(1 - minimum / config.log_offset_threshold, 0)
        return cls(scale, np.maximum((1 - intermittency) / (1 + offset), EPSILON**2))

    def transform(self, values: np.ndarray) -> np.ndarray:
        relative = values / self.scale
        with np.errstate(divide="ignore", invalid="ignore"):  # each form is exact where it is used
            shifted_log = np.log1p(self.curvature * (relative - 1)) / self.curvature
            return np.where(self.curvature == 1, np.log(relative), shifted_log)

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        exponents = np.minimum(self.curvature * values, MAX_EXPONENT)
        shifted_exp = 1 + np.expm1(exponents) / self.curvature
        return self.scale * np.where(self.curvature == 1, np.exp(exponents), shifted_exp)

    def add_effects(self, values: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return inverse_transform(transform(`values`) + `effects`), even outside the domain."""
        growth = np.expm1(np.minimum(self.curvature * effects, MAX_EXPONENT))
        return values + growth * (values + self.scale * (1 / self.curvature - 1))
