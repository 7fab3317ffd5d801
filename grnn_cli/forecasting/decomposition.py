"""Preprocessing for the automatic method.

Each series is transformed and cleaned of anomalies. Its exogenous and seasonal effects are
subtracted, and the models forecast the remainder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from grnn_cli.data.series.panel import Panel
from grnn_cli.forecasting.anomalies import Anomalies
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories, extend_horizon, group_by_length
from grnn_cli.forecasting.intermittent import compute_intermittency
from grnn_cli.forecasting.seasonality import (
    detrend_last_cycle,
    estimate_loadings,
    estimate_seasonal_pattern,
)
from grnn_cli.forecasting.transform import ShiftedLogTransform


@dataclass(frozen=True)
class ForecastBatch:
    """All that the forecasts from a batch of origins may read. Each origin is a row."""

    origin_indices: np.ndarray  # into the array of all requested origins
    histories: Histories
    exogenous_effects: np.ndarray  # (origins, width + horizon), in transformed units
    origin_steps: np.ndarray  # each origin's step number, which gives its seasonal phase
    seasons: tuple[int, ...]

    @classmethod
    def split_panel(
        cls,
        panel: Panel,
        origins: np.ndarray,
        horizon: int,
        exogenous_effects: np.ndarray,
        config: AutoForecastConfig,
    ) -> list[Self]:
        """Group `origins` by history length. `exogenous_effects` is by panel index, or one zero."""
        max_length = max(config.max_history_length, 3 * max(panel.seasons, default=0))
        all_lengths = np.minimum(panel.get_history_lengths(origins), max_length)
        batches = []
        for origin_indices in group_by_length(all_lengths, horizon):
            batch_origins = origins[origin_indices]
            lengths = all_lengths[origin_indices]
            width = lengths.max()
            offsets = np.maximum(np.arange(-width, horizon), -lengths[:, None])
            indices = batch_origins[:, None] + offsets
            batch = cls(
                origin_indices=origin_indices,
                histories=Histories(panel.values[indices[:, :width]], lengths),
                exogenous_effects=exogenous_effects.take(indices, mode="clip"),
                origin_steps=panel.step_numbers[batch_origins],
                seasons=panel.seasons,
            )
            batches.append(batch)
        return batches


@dataclass(frozen=True)
class Decomposition:
    """The components of a batch. All but `cleaned` are in transformed units."""

    batch: ForecastBatch
    cleaned: Histories  # in the original units, with outliers replaced
    is_outlier: np.ndarray
    intermittency: np.ndarray  # (series, 1)
    log_transform: ShiftedLogTransform
    remainder: Histories  # at the latest level, without exogenous and seasonal effects
    seasonal_effects: np.ndarray  # (series, width + horizon)
    seasonal_patterns: tuple[np.ndarray, ...]  # for each season, from the first forecast step

    @classmethod
    def from_batch(
        cls, batch: ForecastBatch, shared_patterns: Sequence[np.ndarray], config: AutoForecastConfig
    ) -> Self:
        """Decompose `batch`. Histories shorter than two seasons use the `shared_patterns`."""
        raw = batch.histories
        width = raw.width
        exogenous_effects = batch.exogenous_effects[:, :width]
        intermittency = compute_intermittency(raw, batch.seasons, config)
        # In a series with many zeros, the spikes are the demand and not anomalies.
        is_continuous = (intermittency == 0) & (raw.compute_quantile(np.abs(raw.values), 0.5) > 0)

        def detect_anomalies(values: np.ndarray) -> Anomalies:
            adjusted = raw.with_values(values - exogenous_effects)
            return Anomalies.detect(adjusted, batch.seasons, is_continuous, config)

        cleaned = raw
        transform = ShiftedLogTransform.fit(raw, intermittency, config)
        values = transform.transform(raw.values)
        anomalies = detect_anomalies(values)
        is_outlier = anomalies.outliers != 0
        if is_outlier.any():  # they have distorted the transform, so it is fitted again
            replacements = transform.inverse_transform(values - anomalies.outliers)
            cleaned = raw.with_values(np.where(is_outlier, replacements, raw.values))
            transform = ShiftedLogTransform.fit(cleaned, intermittency, config)
            values = transform.transform(cleaned.values)
            anomalies = detect_anomalies(values)

        remainder = raw.with_values(values + anomalies.level_shifts - exogenous_effects)
        seasonal_effects = np.zeros_like(batch.exogenous_effects)
        offsets = np.arange(seasonal_effects.shape[1]) - width  # from the origin
        patterns = []
        for index, season in enumerate(batch.seasons):
            phases = (batch.origin_steps[:, None] + np.arange(season)) % season
            prior = shared_patterns[index][phases] if shared_patterns else np.zeros(phases.shape)
            pattern = _estimate_pattern(remainder, prior, intermittency, config)
            effects = pattern[:, offsets % season]
            remainder = raw.with_values(remainder.values - effects[:, :width])
            seasonal_effects += effects
            patterns.append(pattern)
        return cls(
            batch=batch,
            cleaned=cleaned,
            is_outlier=is_outlier,
            intermittency=intermittency,
            log_transform=transform,
            remainder=remainder,
            seasonal_effects=seasonal_effects,
            seasonal_patterns=tuple(patterns),
        )

    @property
    def seasons(self) -> tuple[int, ...]:
        return self.batch.seasons

    @property
    def future_effects(self) -> np.ndarray:
        """The seasonal plus the exogenous effects, of shape (series, horizon)."""
        return (self.seasonal_effects + self.batch.exogenous_effects)[:, self.remainder.width :]

    @property
    def horizon(self) -> int:
        return self.seasonal_effects.shape[1] - self.remainder.width

    def recompose(self, forecasts: np.ndarray) -> np.ndarray:
        """Convert `forecasts` of the remainder to the original units, over the full horizon."""
        forecasts = extend_horizon(forecasts, self.horizon)
        return self.log_transform.inverse_transform(forecasts + self.future_effects)


def _estimate_pattern(
    histories: Histories,
    shared_pattern: np.ndarray,
    intermittency: np.ndarray,
    config: AutoForecastConfig,
) -> np.ndarray:
    """Estimate the pattern of each series with two seasons of history.

    A shorter series gets the scaled `shared_pattern`, mixed with its last cycle if it has one.
    """
    season = shared_pattern.shape[1]
    lengths = histories.lengths[:, None]
    has_two_cycles = lengths >= 2 * season
    pattern = shared_pattern
    if not has_two_cycles.all():
        pattern = shared_pattern * estimate_loadings(histories, shared_pattern, config)
        if histories.width > season:
            weight = np.where(
                lengths > season, config.single_cycle_weight * (1 - intermittency), 0.0
            )
            pattern += weight * (detrend_last_cycle(histories, season) - pattern)
    if has_two_cycles.any():
        variance_inflation = 1 + config.intermittent_variance_inflation * intermittency
        estimated = estimate_seasonal_pattern(histories, season, variance_inflation, config)
        return np.where(has_two_cycles, estimated, pattern)
    return pattern


def estimate_shared_patterns(decompositions: list[Decomposition]) -> tuple[np.ndarray, ...]:
    """Return, for each season, the mean pattern of the series with two cycles.

    It is indexed by step number modulo the season, and shrunk toward zero by its sampling noise.
    """
    shared_patterns = []
    for index, season in enumerate(decompositions[0].seasons):
        aligned_patterns = []
        for item in decompositions:
            phases = (np.arange(season) - item.batch.origin_steps[:, None]) % season
            aligned = np.take_along_axis(item.seasonal_patterns[index], phases, 1)
            aligned_patterns.append(aligned[item.remainder.lengths >= 2 * season])
        patterns = np.vstack(aligned_patterns)
        if len(patterns) < 2:
            shared_patterns.append(np.zeros(season))
            continue
        mean = patterns.mean(axis=0)
        noise = patterns.var(axis=0, ddof=1).mean() / len(patterns)
        shared_patterns.append(mean * max(0, 1 - noise / (mean.var() + EPSILON**2)))
    return tuple(shared_patterns)
