"""Exogenous variables and calendar effects, through the command."""

import numpy as np
import pandas as pd
import pytest

from tests.forecasting.helpers import make_monthly_frame, make_noise


def test_promotion_effect_is_learned_and_applied_to_new_product(cli, write, tmp_path):
    rng = np.random.default_rng(0)
    products = []
    for index in range(9):
        offer = rng.random(44) < 0.2
        rain = rng.random(44)
        if index == 8:
            offer[:] = [*[0] * 41, 1, 0, 1]
        sales = 10 * (1 + index) * np.where(offer, 2.5, 1) * np.exp(make_noise(44, index) / 20)
        products.append(make_monthly_frame(sales, sku=f"p{index}", offer=offer * 1, rain=rain))
    frame = pd.concat(products)
    planned = frame.assign(y=frame.y.where(frame.index < 40))
    model_path = tmp_path / "model"
    options = "--horizon", 4, "--save", model_path, "--json"
    result = cli("forecast", write(planned[planned.sku != "p8"]), *options).json
    assert result["series"]["method"] == "automatic"
    gains = result["series"]["input_gains"]
    error_ratios = {row["input"]: row["mae_without"] / row["mae"] for row in gains}
    assert error_ratios["offer"] > 3
    assert error_ratios["(all)"] > 3
    assert error_ratios["rain"] == pytest.approx(1, abs=0.1)
    forecasts = cli("predict", model_path, write(planned), "-o", "-").csv.prediction.to_numpy()
    expected = [row["prediction"] for row in result["predictions"]]
    assert forecasts[:32] == pytest.approx(expected, 1e-5)
    assert forecasts == pytest.approx(frame.y[frame.index >= 40].to_numpy(), rel=0.2)


def test_load_forecast_follows_nonmonotonic_temperature_effect(cli, write):
    hours = pd.date_range("2024-03-01", periods=24 * 30, freq="h")
    temperature = 18 + np.repeat(5 * make_noise(30), 24) + 4 * np.sin(hours.hour * np.pi / 12)
    load = np.array(100 + (temperature - 18) ** 2 / 4 + 10 * (hours.hour > 7) + make_noise(720))
    frame = pd.DataFrame({"hour": hours, "temperature": temperature, "load": load})
    options = "--features", "temperature", "--test", write(frame[-24:], "test.csv"), "--horizon", 24
    models = cli("forecast", write(frame[:-24]), *options, "--json").json["models"]
    assert models["blend"]["test"]["mae"] < min(2.5, models["seasonal-naive"]["test"]["mae"] / 2)


def test_holidays_are_learned_saved_and_validated(cli, write, tmp_path):
    days = pd.date_range("2023-01-01", "2023-12-22")
    closed = "01-01 01-02 01-16 02-20 05-29 06-19 07-04 09-04 11-10 11-11 11-23 10-09".split()  # noqa: SIM905
    is_closed = days.strftime("%m-%d").isin(closed)
    data = write({"day": days, "y": 100 + make_noise(356) - 60 * is_closed})
    options = "--horizon", 4, "--models", "grnn", "--holidays"
    result = cli("forecast", data, *options, "us", "--save", tmp_path / "model", "-o", "-")
    assert result.csv.prediction.tolist() == pytest.approx([100, 100, 40, 100], abs=10)
    assert cli("predict", tmp_path / "model", data, "-o", "-").out == result.out
    assert "such as US" in cli("forecast", data, *options, "Atlantis").err
    assert "AU has ACT" in cli("forecast", data, *options, "AU-XYZ").err
    assert "needs dates" in cli("forecast", write({"y": make_noise(30)}), *options, "US").err


def test_day_of_month_effect_is_learned_from_dates(cli, write):
    days = pd.date_range("2023-01-01", "2023-12-12")
    data = write({"day": days, "y": 100 + 2 * make_noise(346) + 40 * (days.day == 15)})
    output = cli("forecast", data, "--horizon", 4, "--models", "grnn", "-o", "-").csv
    assert output.prediction.tolist() == pytest.approx([100, 100, 140, 100], abs=8)


def test_missing_exogenous_values_cause_one_warning(cli, write):
    frame = make_monthly_frame(50 + make_noise(40), price=10 + make_noise(40, 1))
    frame.loc[[3, 20], "price"] = np.nan
    frame.loc[37:, "y"] = np.nan
    messages = cli("forecast", write(frame), "--horizon", 3, "--json").json["notices"]
    assert sum("median" in message for message in messages) == 1
