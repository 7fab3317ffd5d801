"""Intermittent demand: its detection, and its mean rate, which unlike a median is additive."""

import numpy as np
import pandas as pd

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories

IGNORED_SWITCH_COUNT = 2  # the switches around a single zero, which may be an outlier


def compute_intermittency(
    histories: Histories, seasons: tuple[int, ...], config: AutoForecastConfig
) -> np.ndarray:
    """Return a column of scores from 0 to 1 for how often demand is zero at unpredictable times.

    Zeros at night, on closed days, before a launch or after the last sale repeat the previous step
    or season, so they do not count. A series with a negative value scores 0.
    """
    values = histories.values
    if not config.intermittency_threshold:
        return np.zeros((len(values), 1))
    scale = histories.compute_mean(np.abs(values))
    is_zero = values <= config.zero_demand_threshold * scale
    is_switch = histories.positions > 0  # between zero and nonzero, and not predicted by any lag
    for lag in {1, *seasons}:
        is_switch &= (is_zero != np.roll(is_zero, lag, axis=1)) | (histories.positions < lag)
    # The end of an isolated demand counts too, although the previous season may predict it.
    is_switch[:, 1:] |= is_switch[:, :-1] & ~is_zero[:, :-1] & is_zero[:, 1:]
    # A switch between zero and almost zero, as at night, gets little weight.
    weights = np.minimum(np.abs(np.diff(values, prepend=0)) / np.where(scale > 0, scale, 1), 1)
    switch_count = (is_switch * weights).sum(axis=1, keepdims=True)
    switch_rate = np.maximum(switch_count - IGNORED_SWITCH_COUNT, 0) / histories.lengths[:, None]
    # If a fraction p of the points is zero at random, the switch rate is about p(1 - p).
    irregular_fraction = switch_rate / (1 - histories.compute_mean(is_zero) + EPSILON)
    recent = slice(-max(config.intermittency_window, min(seasons, default=0)), None)
    recent_fraction = np.average(
        is_zero[:, recent], axis=1, weights=histories.is_valid[:, recent], keepdims=True
    )
    zero_fraction = np.minimum(irregular_fraction, 2 * recent_fraction)
    scores = np.clip(2 * zero_fraction / config.intermittency_threshold - 1, 0, 1)
    return np.where(values.min(axis=1, keepdims=True) >= 0, scores, 0.0)


def count_intermittent_series(histories: list[np.ndarray], seasons: tuple[int, ...]) -> int:
    config = AutoForecastConfig()
    return sum(
        compute_intermittency(Histories.from_series(values), seasons, config).item() > 0.5
        for values in histories
    )


def estimate_demand_rate(histories: Histories, config: AutoForecastConfig) -> np.ndarray:
    """Return a column of exponentially weighted means, averaged over spans by their likelihood."""
    values = histories.values
    frame = pd.DataFrame(np.where(histories.is_valid, values, np.nan).T)
    rates = []
    errors = []
    for span in config.rate_spans:
        means = frame.ewm(span=span).mean().fillna(0.0).to_numpy().T
        squared_errors = (values[:, 1:] - means[:, :-1]) ** 2 * histories.is_valid[:, :-1]
        rates.append(means[:, -1])
        errors.append(squared_errors.sum(axis=1) + EPSILON)
    weights = (np.min(errors, axis=0) / errors) ** (histories.lengths / 2)
    return ((weights * rates).sum(axis=0) / weights.sum(axis=0))[:, None]
