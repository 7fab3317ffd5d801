"""GRNNs on a single series: a weighted mean of what followed windows similar to the latest one."""

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories, get_future_windows, get_past_windows

MIN_WINDOW_LENGTH = 3


def forecast_with_local_grnns(
    histories: Histories, horizon: int, config: AutoForecastConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Return forecasts of at most `horizon` steps, and the weight of each past window.

    Each GRNN predicts a damped change from an exponentially weighted level with one of
    `config.grnn_spans`. They are weighted by how well their levels have tracked the series.
    A forecast is constant from the longest horizon that its series has an example of.
    """
    values = histories.values
    lengths = histories.lengths
    horizon = min(horizon, histories.width - 1)
    future_windows = get_future_windows(values, horizon, fill_value=0.0)[:, :-1]
    # For each series and step: the step that is used, and the last window that has observed it.
    step_indices = np.minimum(np.arange(horizon), lengths[:, None] - 2)
    last_windows = histories.width - 2 - step_indices
    evaluation_horizon = min(horizon, config.evaluation_horizon)
    forecasts = []
    contributions = []
    errors = []
    for span in np.minimum(config.grnn_spans, histories.bucket_length // 2):
        windows = get_past_windows(values, max(2 * span, MIN_WINDOW_LENGTH))
        decay = (1 - 2 / (span + 1)) ** np.arange(windows.shape[2])[::-1]
        levels = np.einsum("stw,w->st", windows, decay / decay.sum())
        weights = _compute_kernel_weights(windows, levels, histories)
        future_sums = np.einsum("st,sth->sh", weights, future_windows)
        future_sums = np.take_along_axis(future_sums, step_indices, 1)
        level_sums = np.take_along_axis(
            np.cumsum(weights * levels[:, :-1], axis=1), last_windows, 1
        )
        weight_sums = np.take_along_axis(np.cumsum(weights, axis=1), last_windows, 1)
        changes = (future_sums - level_sums) / weight_sums
        forecasts.append(levels[:, -1:] + config.damping * changes)
        contributions.append(weights)
        errors.append(_compute_tracking_error(histories, levels, evaluation_horizon, config))
    relative_lengths = np.maximum(1, lengths / config.grnn_reference_length)
    exponents = config.grnn_weight_exponent * relative_lengths**0.5
    model_weights = (np.min(errors, axis=0) / errors) ** exponents
    model_weights = (model_weights / model_weights.sum(axis=0))[:, :, None]
    return (model_weights * forecasts).sum(axis=0), (model_weights * contributions).sum(axis=0)


def _compute_kernel_weights(
    windows: np.ndarray, levels: np.ndarray, histories: Histories
) -> np.ndarray:
    """Return normalized Gaussian weights of all earlier `windows`, by distance from the last.

    Each window is centered on its level. The bandwidth is the windows' total standard deviation.
    """
    lengths = histories.lengths
    squared_distances = np.zeros(levels.shape)
    variance = np.zeros(len(levels))
    for lagged in windows.transpose(2, 0, 1):
        x = lagged - levels  # 0 in the padding, so sums need no mask
        sum_of_squares = np.einsum("st,st->s", x, x)
        variance += np.maximum(sum_of_squares - x.sum(axis=1) ** 2 / lengths, 0) / lengths
        x -= x[:, -1:].copy()
        squared_distances += np.square(x, out=x)
    is_valid = histories.is_valid[:, :-1]
    sigma = np.sqrt(variance)[:, None] + EPSILON
    squared_distances = np.where(is_valid, squared_distances[:, :-1], np.inf)
    nearest = squared_distances.min(axis=1, keepdims=True)
    weights = np.exp((nearest - squared_distances) / (2 * sigma**2))
    return weights / weights.sum(axis=1, keepdims=True) + is_valid * EPSILON / lengths[:, None]


def _compute_tracking_error(
    histories: Histories, levels: np.ndarray, horizon: int, config: AutoForecastConfig
) -> np.ndarray:
    """Return each series' absolute error of `levels` plus a damped drift, weighted by recency."""
    errors = np.full(len(levels), EPSILON)
    for step in range(1, horizon + 1):
        is_valid = histories.is_valid[:, :-step]
        changes = (histories.values[:, step:] - levels[:, :-step]) * is_valid
        mean_change = changes.sum(axis=1) / np.maximum(histories.lengths - step, 1)
        residuals = np.abs(changes - config.damping * mean_change[:, None]) * is_valid
        errors += np.einsum("st,st->s", residuals, histories.positions[:, :-step] + 1.0)
    return errors
