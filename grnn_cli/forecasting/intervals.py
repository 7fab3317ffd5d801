"""Conformal prediction intervals for forecasts, from backtest errors that are scaled by series."""

from functools import lru_cache
from statistics import NormalDist
from typing import Self

import numpy as np

from grnn_cli.data.series.panel import Panel
from grnn_cli.errors import InputError
from grnn_cli.models.conformal import compute_conformal_quantile, get_min_score_count
from grnn_cli.serializable import serializable

MIN_SMOOTHING_PERIOD = 10  # steps; replaces a shorter season in `smoothing_seasons`
MIN_SEASONAL_CYCLES = 1.5  # of history, for seasonal differences to be used
CHANGE_QUANTILE = 0.9
RANDOM_WALK_EXPONENT = 0.5  # of the growth of errors with the horizon


@serializable(
    "ErrorUnit",
    keys={
        "median_relative_change": "usual",
        "prior_points": "borrowed_points",
        "smoothing_seasons": "memory",
        "change_clip": "leap",
    },
)
class ErrorScale:
    """Normalizes errors, so that series of any magnitude can calibrate one interval."""

    median_relative_change: float  # the mean change over the level, among the training series
    prior_points: float = 4.0  # a series with this many changes gives that prior half the weight
    smoothing_seasons: int = 8  # the span of the mean change; 0 selects the scale of MASE
    change_clip: float = 4.0  # times the CHANGE_QUANTILE of the absolute changes

    @classmethod
    def fit(cls, panel: Panel, cutoffs: np.ndarray) -> Self:
        """Estimate the prior from the points before `cutoffs`. A single series has no prior."""
        unpooled = cls(median_relative_change=0.0, prior_points=0.0)
        origins = cutoffs[panel.get_history_lengths(cutoffs) > 1]
        changes, levels = unpooled._compute_changes_and_levels(panel, origins)
        ratios = changes[levels > 0] / levels[levels > 0]
        return cls(float(np.median(ratios))) if len(ratios) > 1 else unpooled

    def _compute_changes_and_levels(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Return (2, origins): the mean absolute change, and the mean magnitude."""
        if not self.smoothing_seasons:
            return np.array(
                [panel.compute_naive_error(origins), panel.compute_mean_magnitude(origins)]
            )
        means = _compute_smoothed_magnitudes(panel, self.smoothing_seasons, self.change_clip)
        step_changes, seasonal_changes, levels = means[origins - 1].T
        has_seasons = panel.get_history_lengths(origins) >= MIN_SEASONAL_CYCLES * panel.season
        changes = np.where(has_seasons, np.fmin(step_changes, seasonal_changes), step_changes)
        return np.array([changes, levels])

    def compute_scales(
        self, panel: Panel, origins: np.ndarray, forecasts: np.ndarray
    ) -> np.ndarray:
        """Return the error scale of each of `forecasts`, which is (origins, horizon).

        For a nonnegative series, half of the scale is proportional to the forecast.
        """
        changes, levels = self._compute_changes_and_levels(panel, origins)[:, :, None]
        lengths = panel.get_history_lengths(origins)[:, None]
        is_proportional = panel.is_nonnegative(origins) & (levels > 0)
        ratios = np.divide(forecasts, levels, out=np.ones(forecasts.shape), where=is_proportional)
        growth = np.abs(ratios)
        scales = np.where(np.isnan(changes), levels, changes) * (1 + growth) / 2
        # A short series is shrunk toward the prior, which is inflated for its uncertain level.
        prior = self.median_relative_change * levels * np.maximum(growth, 1) * (1 + 1 / lengths)
        change_counts = np.maximum(lengths - 1, 1)
        prior_weight = self.prior_points**2 / (self.prior_points**2 + change_counts**2)
        return scales + prior_weight * (prior - scales)

    def compute_scores(
        self, panel: Panel, origins: np.ndarray, forecasts: np.ndarray, y_true: np.ndarray
    ) -> np.ndarray:
        """Return the scaled absolute errors; NaN where the scale is zero."""
        scales = self.compute_scales(panel, origins, forecasts)
        return np.abs(forecasts - y_true) / np.where(scales > 0, scales, np.nan)


@lru_cache(1)
def _compute_smoothed_magnitudes(
    panel: Panel, smoothing_seasons: int, change_clip: float
) -> np.ndarray:
    """Return (points, 3): exponentially weighted means of absolute values.

    The columns are the one-step change, the seasonal change and the value.
    """
    by_series = panel.absolute_changes.groupby(panel.series_index)
    quantiles = by_series.expanding().quantile(CHANGE_QUANTILE, "lower").to_numpy()
    limits = np.where(quantiles > 0, change_clip * quantiles, np.inf)
    magnitudes = panel.absolute_changes.clip(upper=limits).assign(size=np.abs(panel.values))
    span = smoothing_seasons * max(panel.season, MIN_SMOOTHING_PERIOD)
    return magnitudes.groupby(panel.series_index).ewm(span=span).mean().to_numpy()


@serializable(
    "Bands",
    keys={
        "error_scale": "unit",
        "independent_horizons": "horizons",
        "min_exceedances_per_step": "misses_per_step",
        "cap_doubling_horizons": "trusted_from",
    },
)
class ForecastIntervals:
    """Predicts symmetric intervals at any confidence level."""

    error_scale: ErrorScale
    scores: np.ndarray  # (origins, horizon): scaled backtest errors, or NaN
    independent_horizons: float  # how many non-overlapping horizons the backtests contain
    min_exceedances_per_step: int = 20  # expected errors outside, to calibrate a step separately
    cap_doubling_horizons: float = 8.0  # with so many, a bound may be twice a random walk's

    def can_calibrate(self, confidence_level: float) -> bool:
        return np.isfinite(self.scores).sum() >= get_min_score_count(confidence_level)

    def predict_interval(
        self, panel: Panel, origins: np.ndarray, forecasts: np.ndarray, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and the upper bounds around `forecasts`, within the panel's limits."""
        scales = self.error_scale.compute_scales(panel, origins, forecasts)
        half_widths = scales * self._compute_score_bounds(confidence_level)
        lower = panel.clip_forecasts(origins, forecasts - half_widths)
        upper = panel.clip_forecasts(origins, forecasts + half_widths)
        return lower, upper

    def _compute_score_bounds(self, confidence_level: float) -> np.ndarray:
        """Return a bound for each step. Steps with few scores are pooled along a power law."""
        scores = self.scores
        is_observed = np.isfinite(scores)
        if not self.can_calibrate(confidence_level):
            raise InputError(
                f"--interval {confidence_level:g} needs more backtest errors; there are "
                f"{is_observed.sum():,}. Provide a longer, non-constant history or a lower level."
            )
        steps = np.arange(1.0, scores.shape[1] + 1)
        counts = is_observed.sum(axis=0)
        has_scores = counts > 0
        exponent = RANDOM_WALK_EXPONENT
        if has_scores.sum() > 2:
            log_means = np.log(np.nanmean(scores[:, has_scores], axis=0) + 1e-12)
            weights = np.sqrt(counts[has_scores])
            fitted_exponent, _ = np.polyfit(np.log(steps[has_scores]), log_means, 1, w=weights)
            exponent = float(np.clip(fitted_exponent, 0, 1))
        growth = steps**exponent
        bounds = growth * compute_conformal_quantile(
            (scores / growth)[is_observed], confidence_level
        )
        for step in np.flatnonzero(
            counts * (1 - confidence_level) >= self.min_exceedances_per_step
        ):
            step_scores = scores[is_observed[:, step], step]
            bounds[step] = compute_conformal_quantile(step_scores, confidence_level)

        # A few independent errors may all be small by chance, so bounds widen like Student's t.
        # They may also all come from one event, so bounds are capped near a random walk's.
        z = NormalDist().inv_cdf((1 + confidence_level) / 2)
        widened = bounds * (1 + (z**2 + 1) / (4 * (self.independent_horizons + 2)))
        random_walk_bounds = z * np.sqrt(np.pi / 2 * steps)
        cap_factor = 1 + self.independent_horizons / self.cap_doubling_horizons
        return np.minimum(widened, random_walk_bounds * cap_factor)
