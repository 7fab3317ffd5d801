"""Backtest scores, and their independence of later points."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.experiment.timeseries.helpers import (
    FEW_EXAMPLES,
    FORECAST_COMMANDS,
    SMALL_NETWORK,
    make_monthly_columns,
    make_seasonal_values,
)


def test_default_forecast_beats_naive_baselines(cli, samples):
    result = cli("forecast", samples / "airline.csv", "--horizon", 12, "--json").json
    errors = {name: scores["test"]["smape"] for name, scores in result["models"].items()}
    assert list(errors) == ["naive", "seasonal-naive", "grnn", "committee", "blend"]
    assert errors["blend"] < 0.6 * errors["seasonal-naive"] < errors["naive"]
    assert result["written"] == result["best"] == "blend"
    assert [scores["step"] for scores in result["models"]["blend"]["by_horizon"]] == list(
        range(1, 13)
    )


def test_naive_baseline_scores_match_hand_calculation(cli, write):
    data = write({"y": [1, 5, 2, 7, 4, 8]})
    test = write({"y": [5, 10]}, "test.csv")
    result = cli("forecast", data, "--horizon", 2, "--season", 2, "--test", test, "--json").json
    naive, seasonal_naive = (result["models"][n]["test"] for n in ("naive", "seasonal-naive"))
    assert naive["mae"] == 2.5
    assert seasonal_naive["mase"] == pytest.approx(1.5 / np.mean([1, 2, 2, 1]))
    assert seasonal_naive["smape"] == pytest.approx(np.mean([200 / 9, 400 / 18]))


@pytest.mark.parametrize("command", FORECAST_COMMANDS)
def test_backtest_equals_forecast_from_truncated_history(cli, write, command):
    frame = pd.DataFrame(make_monthly_columns(make_seasonal_values(60)))
    options = "--horizon", 6, "--json"
    backtest = cli(*command, write(frame), *options, "--test-size", 6).json
    with_test_file = cli(
        *command, write(frame[:54]), *options, "--test", write(frame[54:], "test.csv")
    ).json
    assert backtest["best"] == with_test_file["best"]
    for name, scores in backtest["models"].items():
        assert scores["test"] == with_test_file["models"][name]["test"]


@FEW_EXAMPLES
@given(st.sampled_from(FORECAST_COMMANDS), st.lists(st.floats(1, 1e6), min_size=4, max_size=4))
def test_forecast_is_independent_of_values_after_its_origin(
    cli, write, tmp_path, command, future_values
):
    frame = pd.DataFrame(make_monthly_columns(make_seasonal_values(44)))
    frame.loc[38, "y"] = np.nan

    def forecast_from_origin(future):
        test = write(frame[40:].assign(y=future), "test.csv")
        options = "--test", test, "--interval", 0.5, "--save", tmp_path / "model", "--json"
        result = cli(*command, write(frame[:40]), "--horizon", 4, *options).json
        return result["predictions"], result["best"], (tmp_path / "model").read_bytes()

    assert forecast_from_origin(future_values) == forecast_from_origin(frame.y[40:])


def test_one_step_predictions_use_no_later_point(cli, write):
    values = make_seasonal_values(50)
    options = "--window", 4, "--test-size", 10, "-o", "-"
    before = cli("grnn", "fit-predict", write({"y": values}), *options).csv
    values[45:] *= 9
    after = cli("grnn", "fit-predict", write({"y": values}), *options).csv
    assert before["row"].tolist() == list(range(41, 51))
    assert (before["prediction"] == after["prediction"]).tolist() == [True] * 6 + [False] * 4


def test_repeated_backtests_give_paired_comparison(cli, write):
    options = "--window", 3, "--horizon", 2, "--cv", 2, "--repeats", 2, *SMALL_NETWORK
    search_options = "--generations", 1, "--population", 2
    arguments = (
        "forecast",
        write({"y": make_seasonal_values(16)}),
        *options,
        *search_options,
        "--models",
        "bp,ga-bp",
    )
    result = cli(*arguments, "--json").json
    assert len(result["models"]["ga-bp"]["runs"]) == result["comparisons"][0]["runs"] == 4
    assert "before and after" in cli(*arguments).out


def test_better_naive_baseline_causes_warning(cli, write):
    data = write({"y": np.tile([5, 9, 2, 7], 10) + np.arange(40) / 100})
    options = "forecast", data, "--horizon", 2, "--season", 4, "--models"
    assert "seasonal-naive had lower errors than mean" in cli(*options, "mean").err
    assert "had lower errors" not in cli(*options, "seasonal-naive").err


def test_random_walk_forecast_is_close_to_naive(cli, write):
    walk = 500 + np.random.default_rng(0).normal(size=4000).cumsum()
    run = cli("forecast", write({"y": walk}), "--horizon", 1, "--models", "grnn", "--json")
    errors = {name: scores["test"]["mae"] for name, scores in run.json["models"].items()}
    assert errors["grnn"] < 1.03 * errors["naive"]
