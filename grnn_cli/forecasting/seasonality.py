"""Detection of a season's length, and estimation of its pattern.

A pattern has shape (series, season), and starts with the phase of the first forecast step.
"""

import numpy as np

from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import EPSILON, Histories

MAX_SEASON_LENGTH = 400
MAX_HISTORY_LENGTH = 10_000  # the latest points that detection reads
MIN_AUTOCORRELATION = 0.1
MIN_RELATIVE_PEAK = 0.7  # of the highest peak, which may be at a multiple of the season
MIN_PAIR_COUNT = 12
MAX_SEASONAL_DIFFERENCE_RATIO = 0.5


def estimate_seasonal_pattern(
    histories: Histories, season: int, variance_inflation: np.ndarray, config: AutoForecastConfig
) -> np.ndarray:
    """Return the mean detrended value at each phase, shrunk toward zero by its noise.

    Recent cycles have more weight. `variance_inflation` is a column of factors on the noise
    variance. The result is valid only for histories of at least two seasons.
    """
    series_count, width = histories.values.shape

    def split_cycles(values: np.ndarray) -> np.ndarray:
        padded = np.hstack([np.zeros((series_count, -width % season)), values])
        return padded.reshape(series_count, -1, season)

    detrended = split_cycles(histories.values - _compute_trend(histories, season))
    cycle_ages = np.arange(width)[::-1] // season
    weights = split_cycles(histories.is_valid * config.cycle_decay**cycle_ages)
    phase_weights = weights.sum(axis=1) + EPSILON**2
    pattern = (weights * detrended).sum(axis=1) / phase_weights
    pattern -= pattern.mean(axis=1, keepdims=True)

    effective_cycles = np.mean(phase_weights**2 / ((weights**2).sum(axis=1) + EPSILON**2), axis=1)
    squared_residuals = ((detrended - pattern[:, None]) ** 2 * weights).sum(axis=(1, 2))
    residual_variance = squared_residuals / phase_weights.sum(axis=1)
    sampling_variance = residual_variance / np.maximum(effective_cycles - 1, EPSILON)
    noise = variance_inflation * sampling_variance[:, None]
    if season < config.long_season_length:
        signal = pattern.var(axis=1, keepdims=True) + EPSILON**2
        return np.maximum(0, 1 - noise / signal) * pattern
    harmonics = np.fft.rfft(pattern)
    power = np.abs(harmonics) ** 2 / season + EPSILON**2
    return np.fft.irfft(harmonics * np.maximum(0, 1 - np.log(season) * noise / power), season)


def detrend_last_cycle(histories: Histories, season: int) -> np.ndarray:
    """Return the last cycle, centered, without the trend that its seasonal differences show."""
    values = histories.values
    has_pair = histories.is_valid[:, :-season]
    differences = (values[:, season:] - values[:, :-season]) * has_pair
    pair_counts = np.maximum(has_pair.sum(axis=1, keepdims=True), 1)
    trend_per_step = differences.sum(axis=1, keepdims=True) / pair_counts / season
    cycle = values[:, -season:] - trend_per_step * np.arange(season)
    return cycle - cycle.mean(axis=1, keepdims=True)


def estimate_loadings(
    histories: Histories, patterns: np.ndarray, config: AutoForecastConfig
) -> np.ndarray:
    """Return a column of factors on `patterns`: a regression of differences, shrunk toward 1."""
    phases = np.arange(-histories.width, 0) % patterns.shape[1]
    expected = np.diff(patterns[:, phases]) * histories.is_valid[:, :-1]
    changes = np.diff(histories.values)
    sum_of_squares = (expected**2).sum(axis=1) + EPSILON**2
    cross_product = (expected * changes).sum(axis=1)
    residuals = changes - (cross_product / sum_of_squares)[:, None] * expected
    residual_variance = (residuals**2).sum(axis=1) / np.maximum(histories.lengths - 2, 1)
    noise = residual_variance + sum_of_squares / histories.lengths
    ridge = noise / config.loading_prior_std**2
    return np.maximum((cross_product + ridge) / (sum_of_squares + ridge), 0)[:, None]


def _compute_trend(histories: Histories, season: int) -> np.ndarray:
    """Return the centered moving average over `season`, held constant near both ends."""
    sums = np.cumsum(np.pad(histories.values, ((0, 0), (1, 0))), axis=1)
    means = (sums[:, season:] - sums[:, :-season]) / season
    if season % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    first_columns = (histories.width - histories.lengths)[:, None]
    starts = np.clip(np.arange(histories.width) - season // 2, first_columns, means.shape[1] - 1)
    return np.take_along_axis(means, starts, axis=1)


def compute_autocorrelations(histories: list[np.ndarray], max_lag: int) -> np.ndarray:
    """Return the autocorrelations at lags 0 to `max_lag`, averaged over non-constant series."""
    by_series = []
    for values in histories:
        if len(values) > 2 and np.ptp(values) > 0:
            centered = (values - values.mean()) / np.ptp(values)
            spectrum = np.abs(np.fft.rfft(centered, 2 * (len(values) + max_lag))) ** 2
            autocovariances = np.fft.irfft(spectrum)
            by_series.append(autocovariances[: max_lag + 1] / autocovariances[0])
    return np.mean(by_series, axis=0) if by_series else np.eye(1, max_lag + 1)[0]


def detect_season(histories: list[np.ndarray]) -> tuple[int, ...]:
    """Return (season,) for undated series whose differences are significantly periodic, or ()."""
    differences = [np.diff(values[-MAX_HISTORY_LENGTH:]) for values in histories]
    median_length = int(np.median([len(values) + 1 for values in differences]))
    max_lag = min(MAX_SEASON_LENGTH, median_length // 2)
    if max_lag < 3:
        return ()
    acf = compute_autocorrelations(differences, max_lag + 1)
    is_peak = (acf[2:-1] > acf[1:-2]) & (acf[2:-1] >= acf[3:])
    peaks = acf[2:-1] * is_peak
    lag = 2 + int(np.argmax(peaks >= MIN_RELATIVE_PEAK * peaks.max()))
    if not is_peak.any() or acf[lag] < MIN_AUTOCORRELATION:
        return ()
    # Bartlett's standard error, and a critical value that allows for testing every lag.
    standard_error = np.sqrt((1 + 2 * acf[1] ** 2) / sum(map(len, differences)))
    is_significant = acf[lag] > np.sqrt(2 * np.log(max_lag) + 3) * standard_error
    return (lag,) if is_significant or _is_nearly_periodic(histories, lag) else ()


def _is_nearly_periodic(histories: list[np.ndarray], lag: int) -> bool:
    """Return True if differences at `lag` are much smaller than first differences.

    A short, smooth wave needs this test, because its autocorrelation is not significant.
    """
    ratios = [
        np.std(values[lag:] - values[:-lag]) / np.std(np.diff(values))
        for values in histories
        if len(values) >= lag + MIN_PAIR_COUNT and np.ptp(np.diff(values)) > 0
    ]
    return bool(ratios) and np.median(ratios).item() < MAX_SEASONAL_DIFFERENCE_RATIO
