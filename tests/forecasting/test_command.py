"""Missing-value codes, intermittent demand, limits and backtests, through the command."""

import numpy as np
import pandas as pd
import pytest

from tests.forecasting.helpers import NAIVE, make_monthly_frame, make_noise


@pytest.mark.parametrize(("code", "mean"), [(-200, 1000), (-999, -5), (9999, 20)])
def test_missing_value_code_is_treated_as_missing(cli, write, tmp_path, code, mean):
    values = mean + 3 * make_noise(40)
    values[[0, 1, 20, 37, 38, 39]] = code
    data = write({"y": values})
    model_path = tmp_path / "model"
    result = cli("forecast", data, "--horizon", 2, *NAIVE, "--save", model_path, "-o", "-")
    assert result.csv.prediction.tolist() == pytest.approx([values[36]] * 2)
    assert f"is {code} 6 times" in result.err
    assert cli("predict", model_path, data, "-o", "-").out == result.out


def test_series_of_mostly_missing_value_codes_is_rejected(cli, write):
    result = cli("forecast", write({"y": [*(9 + make_noise(20)), *[-200] * 30]}), "--horizon", 1)
    assert result.code == 2
    assert "missing at 60% of its times, if -200" in result.err


def test_code_within_range_of_values_is_not_missing(cli, write):
    data = write({"y": [*(300 * make_noise(40)), -200, -200]})
    assert cli("forecast", data, "--horizon", 1, *NAIVE, "-o", "-").csv.prediction[0] == -200


def test_intermittent_demand_is_ranked_by_rmse_with_mean_baseline(cli, write):
    demand = np.where(make_noise(60) > 0.5, 7, 0)
    command = "forecast", write(make_monthly_frame(demand)), "--horizon", 3
    result = cli(*command, "--json").json
    assert result["metric"] == "rmse"
    assert "mean" in result["models"]
    report = cli(*command).out
    assert "WAPE %" in report
    assert "Bias %" in report
    assert "sMAPE" not in report
    forecasts = cli(*command, "--models", "mean", "-o", "-").csv.prediction
    assert forecasts.tolist() == pytest.approx([demand.mean()] * 3)


def test_floor_and_cap_apply_to_intervals_and_saved_models(cli, write, tmp_path):
    data = write({"y": np.arange(60.0, 0, -2) + make_noise(30) / 9})
    model_path = tmp_path / "model"
    limits = "--floor", -3, "--cap", -1
    interval = "--interval", 0.8, "-o", "-"
    result = cli("forecast", data, "--horizon", 5, *limits, "--save", model_path, *interval)
    assert result.csv.prediction.tolist() == pytest.approx([-1, -2, -3, -3, -3], abs=0.3)
    assert result.csv.lower.min() == -3
    assert result.csv.upper.max() == -1
    assert cli("predict", model_path, data, *interval).out == result.out


def test_long_test_file_is_scored_from_rolling_origins(cli, write, tmp_path):
    frame = make_monthly_frame(np.arange(30.0) ** 2)
    path = tmp_path / "backtest.csv"
    options = "--test", write(frame[24:], "test.csv"), "--backtest", path, "--horizon", 2, *NAIVE
    result = cli("forecast", write(frame[:24]), *options, "--json").json
    backtest = pd.read_csv(path)
    assert backtest.ahead.tolist() == [1, 2] * 5
    assert backtest.origin[0] == "2016-12-01"
    assert backtest.prediction.tolist() == np.repeat(frame.y[23:28], 2).tolist()
    assert result["models"]["naive"]["test"]["mae"] == (backtest.actual - backtest.naive).mean()
    assert [row["prediction"] for row in result["predictions"]] == [23**2] * 2
    assert result["scored_on"].startswith("6 points")
    assert "Did not score" not in str(result["notices"])


@pytest.mark.parametrize(
    "options",
    [
        ("--interval", "0.8,0.9"),
        ("--backtest", "never.csv"),
        ("--horizon", 2, "--interval", "0.8,95"),
        ("--horizon", 2, "--interval", "wide"),
        ("--horizon", 2, "--floor", 3, "--cap", 3),
        ("--horizon", 2, "--holidays", "US"),
    ],
)
def test_invalid_forecast_option_is_rejected(cli, write, options):
    data = write(make_monthly_frame(make_noise(30), x=make_noise(30, 1)))
    result = cli("compare", data, *options)
    assert result.code == 2
    assert options[-2] in result.err


@pytest.mark.parametrize("has_test_file", [False, True])
def test_backtest_does_not_train_on_later_dates_of_other_series(cli, write, has_test_file):
    walk = 200 + 5 * make_noise(60).cumsum()
    long = make_monthly_frame(walk, id="long")
    copy = make_monthly_frame(walk[:45], id="copy")
    options = ["--id", "id", "--window", 4, "--sigma", 0.01, "-o", "-"]
    if has_test_file:
        options += ["--test", write(copy[36:], "test.csv")]
    data = write(pd.concat([long, copy[:36] if has_test_file else copy]))
    output = cli("grnn", "fit-predict", data, *options).csv.query("id == 'copy'")
    assert len(output) == 9
    assert (output.actual - output.prediction).abs().min() > 0.01


def test_series_that_ends_before_cutoff_is_forecast_but_not_scored(cli, write):
    frames = [make_monthly_frame(9 + make_noise(40, index), id=f"s{index}") for index in range(2)]
    frames.append(make_monthly_frame(9 + make_noise(40), "2001-01", id="old"))
    result = cli("forecast", write(pd.concat(frames)), "--id", "id", "--horizon", 2, "-o", "-")
    assert "before 2017-09-01. Series that ended by then are not scored: 1." in result.err
    assert result.csv.id.nunique() == 3
