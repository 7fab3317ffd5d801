"""Forecast intervals, through the command."""

import numpy as np
import pandas as pd
import pytest

from tests.forecasting.helpers import NAIVE, make_monthly_frame, make_noise


def evaluate_intervals(cli, write, frames, horizon):
    """Forecast the last points of `frames` with 90% intervals; add coverage and relative error."""
    history = pd.concat(frame[:-horizon] for frame in frames)
    y_true = pd.concat(frame[-horizon:] for frame in frames).y.to_numpy()
    options = "--id", "id", "--horizon", horizon, "--interval", 0.9, "-o", "-"
    output = cli("forecast", write(history), *options).csv
    return output.assign(
        is_covered=(output.lower <= y_true) & (y_true <= output.upper),
        error=abs(output.prediction / y_true - 1),
    )


def test_outlier_is_reported_and_does_not_inflate_interval(cli, write):
    values = 100 + 3 * make_noise(60)
    options = "--horizon", 6, "--interval", 0.9, "--json"
    clean = cli("forecast", write(make_monthly_frame(values)), *options).json
    result = cli("forecast", write(make_monthly_frame([*values[:-1], 1000])), *options)
    assert "1000 at 2019-12-01" in result.err
    forecasts = pd.DataFrame(result.json["predictions"])
    width = result.json["interval"]["mean_width"]
    assert width == pytest.approx((forecasts.upper - forecasts.lower).mean())
    assert width < 2.5 * clean["interval"]["mean_width"]
    assert forecasts.lower.max() < 100 < forecasts.upper.min()


def test_single_trend_change_in_backtest_does_not_inflate_interval(cli, write):
    values = 100 + 6 * np.maximum(np.arange(96) - 72, 0) + 2 * make_noise(96)
    options = "--horizon", 12, "--interval", 0.9, "--json"
    result = cli("forecast", write(make_monthly_frame(values)), *options)
    assert result.json["interval"]["mean_width"] < 90


def test_several_confidence_levels_give_nested_intervals(cli, write):
    command = "forecast", write({"y": 50 + make_noise(90)}), "--horizon", 2, *NAIVE, "--json"
    both = cli(*command, "--interval", "0.8,0.95").json
    single = cli(*command, "--interval", "0.95").json
    assert both["interval"]["level"] == 0.8
    assert both["interval"]["levels"][1] == single["interval"]
    row = both["predictions"][0]
    assert row["lower_95"] < row["lower_80"] < row["upper_80"] < row["upper_95"]
    assert row["upper_95"] == single["predictions"][0]["upper"]
    assert single["settings"]["interval"] == 0.95


def test_short_series_use_seasonality_and_errors_of_others(cli, write):
    pattern = 1 + 0.4 * np.sin(np.arange(66) * np.pi / 6)
    frames = []
    for index in range(70):
        values = (10 + index) * pattern * np.exp(make_noise(66, index) / 15)
        frames.append(make_monthly_frame(values, id=f"s{index:02}")[57 if index >= 30 else 0 :])
    short_series = evaluate_intervals(cli, write, frames, 6).query("id >= 's30'")
    assert short_series.is_covered.mean() > 0.8
    assert short_series.error.mean() < 0.1


def test_intervals_cover_on_short_yearly_series(cli, write):
    frames = []
    for index in range(150):
        changes = 2 + make_noise(18, index).cumsum() / 2 + 2 * make_noise(18, 999 - index)
        columns = {"id": f"s{index:03}", "year": range(2000, 2018), "y": 300 + changes.cumsum()}
        frames.append(pd.DataFrame(columns))
    coverage = evaluate_intervals(cli, write, frames, 4).is_covered.mean()
    assert coverage == pytest.approx(0.9, abs=0.06)
