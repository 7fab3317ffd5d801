"""Rules that override the blend for series with a clear trend or a constant value.

The models damp changes, which suits noisy series. A steady trend should continue instead, and a
constant series should stay constant.
"""

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.decomposition import Decomposition
from grnn_cli.forecasting.histories import EPSILON, Histories


def apply_trend_rules(
    decomposition: Decomposition, forecasts: np.ndarray, config: AutoForecastConfig
) -> np.ndarray:
    """Mix `forecasts` with trend extrapolations. They and the result are in the original units."""
    transform = decomposition.log_transform
    remainder = decomposition.remainder
    horizon = decomposition.horizon
    season = min(decomposition.seasons, default=0)
    # The seasonally adjusted series on a linear scale, with a mean magnitude of about 1.
    adjusted = transform.inverse_transform(remainder.values) / transform.scale

    def recompose_linear(trend: np.ndarray) -> np.ndarray:
        return transform.add_effects(trend * transform.scale, decomposition.future_effects)

    # Linear and exponential trends are weighted by their odds against `forecasts`.
    weighted_sum = forecasts.copy()
    total_odds = np.ones((len(forecasts), 1))
    for length in config.trend_windows:
        if remainder.bucket_length >= length and season <= min(config.trend_windows):
            linear, linear_odds = _extrapolate_trend(adjusted[:, -length:], horizon, config)
            growth, growth_odds = _extrapolate_trend(remainder.values[:, -length:], horizon, config)
            linear = recompose_linear(linear)
            growth = decomposition.recompose(growth)
            weighted_sum += linear_odds * linear + growth_odds * growth
            total_odds += linear_odds + growth_odds
    forecasts = weighted_sum / total_odds

    drift, drift_weight = _extrapolate_drift(remainder.with_values(adjusted), horizon, config)
    forecasts += drift_weight * (recompose_linear(drift) - forecasts)

    if config.min_constant_run:
        # A value that changes once a season is not constant, so only zeros may span just one.
        run_length = max(config.min_constant_run, season)
        values = decomposition.cleaned.values
        is_zero = ~values[:, -run_length:].any(axis=1)
        is_constant = (np.ptp(values[:, -1 - run_length :], axis=1) == 0) | is_zero
        forecasts[is_constant] = values[is_constant, -1:]
    return forecasts


def _extrapolate_trend(
    values: np.ndarray, horizon: int, config: AutoForecastConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Return the damped least-squares line through each row of `values`, and its odds."""
    length = values.shape[1]
    times = np.arange(length) - (length - 1) / 2
    trend_per_step = (values @ times / (times @ times))[:, None]
    means = values.mean(axis=1, keepdims=True)
    residuals = values - means - trend_per_step * times
    squared_error = (residuals**2).sum(axis=1, keepdims=True) + EPSILON**2
    signal_to_noise = np.abs(trend_per_step) * np.sqrt(times @ times / squared_error)
    signal_to_noise = np.minimum(signal_to_noise, 1 / EPSILON)
    # Half the Durbin-Watson statistic: about 1 for white noise, less for a curve or a random walk.
    durbin_watson = (np.diff(residuals) ** 2).sum(axis=1, keepdims=True) / squared_error
    independence = np.minimum(durbin_watson / 2, 1) ** config.durbin_watson_exponent
    evidence = signal_to_noise * independence / config.trend_significance
    max_steps = config.trend_damping_horizon
    damped_steps = max_steps * np.tanh(np.arange(1, horizon + 1) / max_steps)
    forecasts = means + trend_per_step * (times[-1] + damped_steps)
    return forecasts, evidence**config.trend_odds_exponent


def _extrapolate_drift(
    histories: Histories, horizon: int, config: AutoForecastConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Return the random walk with drift, and a weight from the adjusted R² of its changes."""
    changes = np.diff(histories.values)
    counts = histories.lengths[:, None] - 1
    drift = changes.sum(axis=1, keepdims=True) / counts
    r_squared = drift**2 / ((changes**2).sum(axis=1, keepdims=True) / counts + 1e-300)
    adjusted_r_squared = np.maximum((counts * r_squared - 1) / (counts - 1), 0)
    forecasts = histories.values[:, -1:] + drift * np.arange(1, horizon + 1)
    has_history = counts + 1 >= config.min_drift_history
    return forecasts, np.where(has_history, adjusted_r_squared**config.drift_exponent, 0.0)
