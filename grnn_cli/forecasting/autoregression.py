"""A robust autoregression on each series' recent and seasonal lags."""

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.decomposition import Decomposition
from grnn_cli.forecasting.histories import EPSILON, Histories, get_future_windows, get_past_windows


def forecast_with_autoregression(
    decomposition: Decomposition, horizon: int, config: AutoForecastConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Return forecasts of the remainder, and a column with their weights in the blend.

    The model is fitted with the seasonal effects included. Its weight is higher where, from recent
    origins, it beat a constant level with fixed seasonal effects.
    """
    remainder = decomposition.remainder
    width = remainder.width
    length = remainder.bucket_length
    seasonal = remainder.with_values(remainder.values + decomposition.seasonal_effects[:, :width])
    lags = _select_lags(decomposition.seasons, length, config)
    coefficients = _fit_coefficients(seasonal, lags, config)

    backtest_horizon = min(horizon, length // 4)
    max_offset = min(length // 3, 6 * backtest_horizon)
    offsets = np.linspace(0, max_offset, config.backtest_origin_count).astype(int)
    backtest_columns = width - 1 - backtest_horizon - offsets
    columns = np.append(backtest_columns, width - 1)
    paths = _forecast_recursively(seasonal.values, columns, lags, coefficients, horizon)

    def compute_mae(values: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        actual = get_future_windows(values, backtest_horizon)[:, backtest_columns]
        return np.abs(actual - forecasts).mean(axis=(1, 2)) + EPSILON

    level_errors = []
    for span in config.level_spans:
        levels = get_past_windows(remainder.values, span)[:, backtest_columns].mean(axis=2)
        level_errors.append(compute_mae(remainder.values, levels[:, :, None]))
    error = compute_mae(seasonal.values, paths[:, :-1, :backtest_horizon])
    error_ratio = np.min(level_errors, axis=0) / error
    error_ratio *= 1 - len(lags) / (length - lags[-1])  # corrects for its error being in-sample
    odds = config.autoregression_odds * error_ratio**config.autoregression_exponent
    odds *= np.clip(remainder.lengths / config.min_autoregression_history - 1, 0, 1)
    forecasts = paths[:, -1] - decomposition.seasonal_effects[:, width : width + horizon]
    return forecasts, (odds / (1 + odds))[:, None]


def _select_lags(seasons: tuple[int, ...], length: int, config: AutoForecastConfig) -> np.ndarray:
    """Return the recent lags, and those around each season's multiples up to the next season."""
    recent_count = config.recent_lag_count if seasons else config.nonseasonal_lag_count
    lags = set(range(1, recent_count + 1))
    for season, next_season in zip(seasons, (*seasons[1:], 0), strict=False):
        cycle_count = min(max(next_season // season, 2), config.max_cycle_count)
        for cycle in range(1, cycle_count + 1):
            lags |= {season * cycle + offset for offset in (-1, 0, 1)}
    return np.array(sorted(lag for lag in lags if lag <= max(length / 3, 1)))


def _fit_coefficients(
    histories: Histories, lags: np.ndarray, config: AutoForecastConfig
) -> np.ndarray:
    """Return (series, lags) coefficients, by ridge regression with Huber weights.

    Each series' coefficients sum to 1, so its forecasts do not revert to a fixed mean.
    """
    values = histories.values
    max_lag = lags[-1]
    x = np.stack([values[:, max_lag - lag : histories.width - lag] for lag in lags], axis=1)
    levels = x.mean(axis=1)
    x -= levels[:, None]
    y = values[:, max_lag:] - levels
    is_valid = histories.is_valid[:, :-max_lag]
    valid_counts = is_valid.sum(axis=1, keepdims=True)
    weights = is_valid * 1.0
    variance = np.zeros(len(values))
    for _ in range(1 + config.reweighting_iterations):
        weighted_x = x * weights[:, None]
        gram = weighted_x @ x.transpose(0, 2, 1)
        ridge = config.ridge * variance + EPSILON * np.trace(gram, axis1=1, axis2=2) + EPSILON**2
        gram += ridge[:, None, None] * np.eye(len(lags))
        coefficients = np.linalg.solve(gram, weighted_x @ y[:, :, None])[:, :, 0]
        errors = np.abs(y - (coefficients[:, None] @ x)[:, 0]) * is_valid
        variance = (weights * errors**2).sum(axis=1) / weights.sum(axis=1)
        mean_error = errors.sum(axis=1, keepdims=True) / valid_counts + EPSILON**2
        weights = is_valid / np.maximum(errors / mean_error, 1)
    return coefficients + (1 - coefficients.sum(axis=1, keepdims=True)) / len(lags)


def _forecast_recursively(
    values: np.ndarray,
    columns: np.ndarray,
    lags: np.ndarray,
    coefficients: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """Return the (series, columns, horizon) forecasts that start after each of `columns`."""
    max_lag = lags[-1]
    paths = np.empty((max_lag + horizon, len(values), len(columns)))
    paths[:max_lag] = get_past_windows(values, max_lag)[:, columns].transpose(2, 0, 1)
    low = values.min(axis=1, keepdims=True)
    high = values.max(axis=1, keepdims=True)
    for index in range(max_lag, max_lag + horizon):
        forecasts = np.einsum("lsc,sl->sc", paths[index - lags], coefficients)
        paths[index] = np.clip(forecasts, 2 * low - high, 2 * high - low)  # a fit may be unstable
    return paths[max_lag:].transpose(1, 2, 0)
