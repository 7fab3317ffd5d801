"""The automatic method on series in memory: against reference formulas, and on difficult shapes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.series.frequency import Frequency
from grnn_cli.data.series.panel import Panel
from grnn_cli.forecasting.auto import AUTO_MODEL_NAMES, fit_auto_forecaster
from grnn_cli.forecasting.bayesian_ridge import RegressionData
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.histories import Histories
from grnn_cli.forecasting.local_grnn import forecast_with_local_grnns
from grnn_cli.forecasting.seasonality import detect_season
from grnn_cli.forecasting.transform import ShiftedLogTransform

T = np.arange(108)
NOISE = np.random.default_rng(7).normal(size=108)
WAVE = 100 + 10 * np.sin(T * np.pi / 6) + 2 * NOISE
# Each series, with the largest acceptable mean absolute error.
SHAPES = {
    "trend reversal": (100 + 3 * np.minimum(T, 77) - 4 * np.maximum(T - 77, 0) + 2 * NOISE, 8),
    "late trend": (100 + 6 * np.maximum(T - 72, 0) + 2 * NOISE, 6),
    "exponential growth": (10 * 1.05**T * (1 + NOISE / 50), 70),
    "saturation": (100 / (1 + np.exp(5 - T / 10)) + NOISE / 4, 2),
    "level shift": (WAVE + 70 * (T >= 90), 9),
    "below zero": (WAVE - 50 - 1.5 * T, 5),
    "discontinued": (WAVE * (T < 84), 1e-9),
    "closed each winter": (np.maximum(WAVE - 100, 0) * (T % 12 < 6) * 10, 10),
    "constant tail": (np.where(T < 76, 100 + NOISE.cumsum(), 104), 1e-9),
}


def make_panel(series, horizon, seasons=(12,)):
    """The last `horizon` points of each of `series` are its future. All end at the same time."""
    lengths = np.array([len(values) for values in series])
    stops = lengths.cumsum()
    series_index = np.repeat(np.arange(len(lengths)), lengths)
    return Panel(
        names=np.arange(len(lengths)).astype(str),
        starts=stops - lengths,
        ends=stops - horizon,
        series_index=series_index,
        time_ordinals=np.arange(len(series_index), dtype=float) - stops[series_index],
        actual=np.concatenate(series).astype(float),
        row_numbers=series_index + 1,
        exogenous=pd.DataFrame(index=range(len(series_index))),
        frequency=Frequency(),
        seasons=seasons,
    )


def fit_forecaster(panel, horizon):
    return fit_auto_forecaster(panel, panel.ends, horizon, AUTO_MODEL_NAMES, seed=0).model


def forecast_blend(series, horizon, seasons=(12,)):
    panel = make_panel(series, horizon, seasons)
    return fit_forecaster(panel, horizon).forecast(panel, panel.ends, horizon)["blend"]


def replace_value(values, index, value):
    return np.where(np.arange(len(values)) == index, value, values)


def test_batched_grnn_matches_reference():
    short = NOISE[:25].cumsum()
    long = NOISE[25:54].cumsum()
    histories = Histories(np.array([np.r_[[short[0]] * 4, short], long]), np.array([25, 29]))
    forecasts, _ = forecast_with_local_grnns(histories, 2, AutoForecastConfig(grnn_spans=(3,)))
    decay = 0.5 ** np.arange(6)[::-1]
    for values, forecast in zip((short, long), forecasts, strict=True):
        padded = np.r_[[values[0]] * 5, values]
        windows = np.array([padded[t : t + 6] for t in range(len(values))])
        levels = windows @ decay / decay.sum()
        x = windows - levels[:, None]
        weights = np.exp(-((x - x[-1]) ** 2).sum(axis=1) / (2 * x.var(axis=0).sum()))
        changes = [np.average(values[h:] - levels[:-h], weights=weights[:-h]) for h in (1, 2)]
        assert forecast == pytest.approx(levels[-1] + 0.5 * np.array(changes), abs=1e-6)


def test_forecast_is_independent_of_other_series_in_batch():
    series = [WAVE[-length:] * (1 + length / 9) for length in (9, 20, 42, 45, 47, 100, 108)]
    panel = make_panel(series, 4)
    forecaster = fit_forecaster(panel, 4)
    forecasts = forecaster.forecast(panel, panel.ends, 4)["blend"]
    for values, expected in zip(series, forecasts, strict=True):
        single = make_panel([values], 4)
        (actual,) = forecaster.forecast(single, single.ends, 4)["blend"]
        assert actual == pytest.approx(expected, 1e-5)


def test_forecast_uses_stored_config():
    panel = make_panel([WAVE + T], 3)
    forecaster = fit_forecaster(panel, 3)
    fully_damped = replace(forecaster, config=replace(forecaster.config, damping=0.0))
    default_forecast = forecaster.forecast(panel, panel.ends, 3)["grnn"]
    assert (default_forecast > fully_damped.forecast(panel, panel.ends, 3)["grnn"]).all()


@pytest.mark.parametrize("minimum", [50.0, 1.0, 1e-9, 0.0, -1e-9, -500.0])
def test_transform_is_invertible_and_continuous_in_minimum(minimum):
    def transform_series(low_value):
        histories = Histories.from_series(replace_value(WAVE, 5, low_value))
        transform = ShiftedLogTransform.fit(histories, np.zeros((1, 1)), AutoForecastConfig())
        transformed = transform.transform(histories.values)
        assert transform.inverse_transform(transformed) == pytest.approx(histories.values, abs=1e-9)
        return transformed

    assert transform_series(minimum) == pytest.approx(transform_series(minimum + 1e-6), abs=1e-5)


@pytest.mark.parametrize(("index", "value"), [(0, 0), (40, 1), (90, 1), (94, 4000), (95, 1000)])
def test_outlier_is_detected_and_has_little_effect(index, value):
    clean = (WAVE + 2 * np.random.default_rng(0).normal(size=(5, 108))) * (1 + T / 100)
    panel = make_panel([replace_value(values, index, value) for values in clean], 12)
    forecaster = fit_forecaster(panel, 12)
    assert (forecaster.find_outliers(panel) - panel.starts).tolist() == [index] * 5
    error = np.abs(forecaster.forecast(panel, panel.ends, 12)["blend"] - clean[:, -12:]).mean()
    assert error < 1.2 * np.abs(forecast_blend(clean, 12) - clean[:, -12:]).mean()


def test_seasonal_peak_is_not_outlier():
    panel = make_panel([(100 + NOISE) * np.where(T % 12 == 11, 5, 1)], 12)
    forecaster = fit_forecaster(panel, 12)
    assert not len(forecaster.find_outliers(panel))
    assert forecaster.forecast(panel, panel.ends, 12)["blend"][0, -1] == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize("shape", SHAPES)
def test_blend_follows_shape(shape):
    values, max_error = SHAPES[shape]
    assert np.abs(forecast_blend([values], 12) - values[-12:]).mean() < max_error


def test_near_zero_demand_is_forecast_like_zero_demand():
    demand = np.where(NOISE > 0.4, 300 + 100 * NOISE[::-1], 0)
    expected = forecast_blend([np.maximum(demand, 0)], 3)
    assert forecast_blend([np.maximum(demand, 0.001)], 3) == pytest.approx(expected, rel=1e-3)
    assert expected == pytest.approx(demand.mean(), rel=0.35)


def test_intermittent_forecast_is_unbiased_and_beats_croston():
    rng = np.random.default_rng(0)
    probabilities = rng.uniform(0.1, 0.6, (300, 1))
    mean_sizes = rng.uniform(2, 20, (300, 1))
    demand = (rng.random((300, 48)) < probabilities) * (1 + rng.poisson(mean_sizes, (300, 48)))

    def forecast_croston(values):
        indices = np.flatnonzero(values)
        if not len(indices):
            return 0
        events = pd.DataFrame({"size": values[indices], "interval": np.diff(indices, prepend=-1)})
        size, interval = events.ewm(alpha=0.1, adjust=False).mean().iloc[-1]
        return size / interval

    forecasts = forecast_blend(demand, 6)
    croston = np.array([[forecast_croston(values[:-6])] for values in demand])
    assert forecasts.mean() == pytest.approx((probabilities * (1 + mean_sizes)).mean(), rel=0.05)
    assert np.mean((forecasts - demand[:, -6:]) ** 2) < np.mean((croston - demand[:, -6:]) ** 2)


def test_blend_follows_demand_that_is_no_longer_intermittent():
    demand = np.random.default_rng(0).poisson(np.where(T < 45, 0.3, (T - 40) / 2)) * 10
    assert forecast_blend([demand], 3).mean() == pytest.approx(330, rel=0.2)


def test_hourly_forecast_follows_changing_daily_pattern_and_weekends():
    hours = np.arange(24 * 33 + 48)
    daily = np.sin(hours * np.pi / 12) * (5 + hours / 80)
    load = 50 + daily - 8 * (hours // 24 % 7 > 4) + np.random.default_rng(0).normal(0, 0.2, 840)
    error = np.abs(forecast_blend([load], 48, (24, 168)) - load[-48:]).mean()
    assert error < 0.7 * np.abs(load[-216:-168] - load[-48:]).mean()


def test_detect_season_finds_short_wave_and_rejects_noise():
    assert detect_season([100 + 20 * np.sin(T[:38] * np.pi / 6) + NOISE[:38]]) == (12,)
    noise = np.random.default_rng(0).normal(size=(100, 38))
    assert sum(bool(detect_season([y])) for y in [*noise, *noise.cumsum(axis=1)]) <= 6


def test_bayesian_ridge_shrinks_only_irrelevant_groups():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 22))
    y = x[:, :2] @ [2.0, -1.0] + rng.normal(0, 0.3, 200).cumsum()
    data = RegressionData(
        x=x,
        y=replace_value(y, 50, 40),
        is_observed=np.ones(200, bool),
        group_index=np.r_[0, 0, [1] * 19, -1],
    )
    coefficients = data.solve(prior=np.zeros(22))
    assert coefficients[:2] == pytest.approx([2, -1], abs=0.15)
    assert np.abs(coefficients[2:]).max() < 0.05
    assert coefficients[-1] == 0
