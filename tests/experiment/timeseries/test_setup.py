"""Exogenous variables and invalid options of forecasts."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def promotion_data():
    """Sales that follow the same day's offer, and the rain of two days before."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=123), "rain": rng.random(123)})
    frame["offer"] = rng.choice(["none", "half"], 123)
    return frame.assign(sales=50 + 30 * (frame.offer == "half") - 20 * frame.rain.shift(2).bfill())


def test_lag_model_uses_future_and_lagged_exogenous_variables(
    cli, forecast, write, tmp_path, promotion_data
):
    data = write(promotion_data[:120])
    future_rows = promotion_data[120:122]
    options = "--horizon", 2, "--features", "rain,offer", "--models", "linear"
    plan = write(future_rows[["day", "offer"]], "plan.csv")
    model = tmp_path / "model"
    forecasts = forecast("forecast", data, *options, "--predict", plan, "--save", model)
    assert forecasts == pytest.approx(future_rows.sales, abs=3)
    planned = pd.concat([promotion_data[:120], future_rows[["day", "offer"]]])
    assert (forecast("predict", model, write(planned, "planned.csv")) == forecasts).all()
    assert "each step to forecast" in cli("predict", model, data).err
    rejected = cli("forecast", data, *options, "--strategy", "recursive")
    assert rejected.code == 2
    assert "future values of 'offer'" in rejected.err


def test_test_file_supplies_future_exogenous_values(cli, write, promotion_data):
    options = "--horizon", 3, "--features", "rain,offer", "--models", "linear", "--json"
    tests = (
        write(promotion_data[120:], "a.csv"),
        write(promotion_data[120:].assign(rain=9.0), "b.csv"),
    )
    original, changed = (
        cli("forecast", write(promotion_data[:120]), *options, "--test", t).json for t in tests
    )
    assert original["series"]["known_inputs"] == ["rain", "offer"]
    assert original["predictions"] != changed["predictions"]


def test_exogenous_columns_are_used_only_on_request(cli, write, promotion_data):
    result = cli("forecast", write(promotion_data), "--horizon", 2, "--json")
    assert result.json["data"]["features"] == []
    assert "Not used: 'rain', 'offer'" in result.err
    options = "--window", 2, "--features", "rain", "--models", "linear", "--importance", "--json"
    result = cli(
        "compare", write(promotion_data.assign(sales=promotion_data.rain.shift(2))), *options
    ).json
    importances = result["models"]["linear"]["importance"]
    assert max(importances, key=importances.get) == "rain"


@pytest.mark.parametrize(
    "options",
    [
        ("--shuffle",),
        ("--group", "month"),
        ("--at", "1,2"),
        ("--keep", "month"),
        ("--importance",),
        ("--priors", "equal"),
        ("--models", "pnn"),
        ("--models", "linear", "--sigma", 1),
        ("--models", "naive", "--window", 3),
        ("--window", 500),
        ("--test-size", 500),
        ("--cv", 50),
        ("--target", "month", "--time", "month"),
    ],
)
def test_unsupported_options_are_rejected(cli, samples, options):
    result = cli("forecast", samples / "airline.csv", "--horizon", 12, *options)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Error: ")
