"""Future forecasts, their explanation and saved forecasters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grnn_cli.experiment.result import RequestedOutputs
from grnn_cli.experiment.timeseries.experiment import run_series_experiment
from grnn_cli.options.data import SeriesOptions
from grnn_cli.options.experiment import ExperimentConfig
from tests.experiment.timeseries.helpers import (
    FEW_EXAMPLES,
    FORECAST_COMMANDS,
    make_monthly_columns,
    make_seasonal_values,
    make_shop_series,
)


@pytest.mark.parametrize("options", [(), ("--window", 3)])
def test_forecast_extrapolates_a_linear_trend(forecast, write, options):
    line = write({"y": range(1, 11)})
    assert forecast("forecast", line, "--horizon", 3, *options) == pytest.approx([11, 12, 13])


def test_trend_without_transform_causes_warning(cli, write):
    options = "--window", 3, "--horizon", 3, "--transform", "none"
    result = cli("grnn", "fit-predict", write({"y": range(1, 11)}), *options, "-o", "-")
    assert result.csv["prediction"].max() <= 10
    assert "has a trend" in result.err


@pytest.mark.parametrize("command", [("forecast",), ("grnn", "fit-predict")])
def test_lag_grnn_matches_tsfgrnn(forecast, write, samples, command):
    short = write({"y": [2, 3, 1, 5, 4, 0, 7, 1, 2]})
    options = "--window", 2, "--sigma", 1, "--transform", "none", "--horizon", 1
    assert forecast(*command, short, *options) == pytest.approx([1.801173], abs=1e-6)
    options = "--window", 12, "--sigma", 266.245, "--horizon", 3
    forecasts = forecast(*command, samples / "accidental_deaths.csv", *options)
    assert forecasts == pytest.approx([8148.64, 7237.67, 8131.87], abs=0.05)


def test_series_with_zeros_gets_non_negative_forecast_and_rejects_log(cli, forecast, write):
    zeros = write({"y": [0, 0, 0, 0, 5, 9, 12, 0]})
    for options in [(), ("--window", 2), ("--window", 2, "--models", "linear")]:
        forecasts = forecast("forecast", zeros, "--horizon", 4, *options)
        assert np.isfinite(forecasts).all()
        assert forecasts.min() >= 0
    for transform in ("log", "multiplicative"):
        rejected = cli("forecast", zeros, "--horizon", 4, "--transform", transform)
        assert rejected.code == 2
        assert "above 0" in rejected.err


def test_forecast_is_negative_only_if_history_is(forecast, write):
    falling = np.arange(20.0, 0, -2)
    assert forecast("forecast", write({"y": falling}), "--horizon", 3) == pytest.approx([0, 0, 0])
    forecasts = forecast("forecast", write({"y": falling - 4}), "--horizon", 2)
    assert forecasts == pytest.approx([-4, -6])


def test_forecast_crosses_zero_only_with_additive_noise(forecast, write):
    line = np.linspace(100, 4, 60)
    noise = np.random.default_rng(0).normal(0, 0.5, 60)
    assert forecast("forecast", write({"y": line + noise}), "--horizon", 8)[-1] < -5
    decaying = write({"y": line * (1 + noise / 50)})
    assert forecast("forecast", decaying, "--horizon", 8)[-1] == 0


@FEW_EXAMPLES
@given(
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=30),
    st.integers(1, 20),
    st.integers(1, 5),
)
def test_forecast_is_finite_for_any_history(forecast, write, values, horizon, season):
    forecasts = forecast("forecast", write({"y": values}), "--horizon", horizon, "--season", season)
    assert len(forecasts) == horizon
    assert np.isfinite(forecasts).all()
    assert min(values) < 0 or forecasts.min() >= 0


def test_forecast_is_scale_equivariant(forecast, write):
    small, large = (
        write({"y": make_seasonal_values(60, size=size)}, f"{size}.csv") for size in (1e-6, 1e9)
    )
    forecasts = [forecast("forecast", path, "--horizon", 3) for path in (small, large)]
    assert forecasts[0] * 1e15 == pytest.approx(forecasts[1], rel=1e-3)


@pytest.mark.parametrize("options", [(), ("--window", 3, "--models", "linear")])
def test_short_and_constant_series_get_naive_forecast(cli, write, options):
    degenerate = [
        pd.DataFrame({"shop": name, **make_monthly_columns(y)})
        for name, y in [("new", [7]), ("o", [0] * 9)]
    ]
    data = write(pd.concat([make_shop_series(2, 40), *degenerate]))
    result = cli("forecast", data, "--id", "shop", "--horizon", 2, *options, "-o", "-")
    by_shop = result.csv.groupby("shop")["prediction"].mean()
    assert by_shop["new"] == 7
    assert by_shop["s001"] == pytest.approx(13, rel=0.25)
    assert "the last value: 'new'" in result.err


@pytest.mark.parametrize(
    "command", [*FORECAST_COMMANDS, ("forecast", "--models", "seasonal-naive")]
)
def test_saved_model_reproduces_forecast(cli, write, tmp_path, command):
    data = write(make_shop_series(2, 48))
    model = tmp_path / "model"
    interval_options = ("--interval", 0.8, "-o", "-")
    first = cli(*command, data, "--horizon", 3, "--save", model, *interval_options)
    assert len(first.csv) == 6
    assert cli("predict", model, data, *interval_options).out == first.out
    assert (
        cli("predict", model, write(make_shop_series(3, 50)), "-o", "-").csv["month"][0]
        == "2005-03-01"
    )
    assert cli("inspect", model, "--json").json["horizon"] == 3
    daily = make_shop_series(1, 40).assign(month=pd.date_range("2020", periods=40))
    assert "is day, but the model's is" in cli("predict", model, write(daily)).err


@pytest.mark.parametrize("options", [(), ("--window", 3, "--sigma", 0.5)])
def test_explain_lists_most_similar_windows(cli, write, options):
    values = np.full(30, 5.0)
    values[[9, 10, 29]] = 9, 2, 9
    options = "--horizon", 1, "--season", 1, "--explain", 2, *options, "--json"
    nearest = cli("forecast", write({"y": values}), *options).json["windows"][0]["windows"][0]
    assert (nearest["last"], nearest["next"]) == (9, 2)


def test_chart_data_has_first_four_series(write):
    config = ExperimentConfig(
        "forecast", str(write(make_shop_series(5, 30))), series=SeriesOptions(horizon=2)
    )
    result = run_series_experiment(config, RequestedOutputs(plots=True))
    forecasts = result.chart_data.forecasts
    assert [len(series.history) for series in forecasts] == [30] * 4
    for series in forecasts:
        assert len(series.forecast) == 2
        assert series.interval is None
        assert series.actual is None
        assert series.forecast_times.min() > series.history_times.max()
    assert len(result.chart_data.parity[0].rows) == 5 * 6
