"""Frequencies, seasons and business hours."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.series.frequency import Frequency
from tests.io.helpers import generate_wave


def get_forecast_dates(result, name):
    return [pd.Timestamp(line[name]) for line in result.json["predictions"]]


@pytest.mark.parametrize(
    ("step", "frequency", "season"),
    [
        ("ME", "month", 12),
        ("MS", "month", 12),
        ("QE", "quarter", 4),
        ("YS", "year", 1),
        ("W-WED", "week", 52),
        ("28D", "4 weeks", 13),
        ("D", "day", 7),
        ("B", "business day", 5),
        ("h", "hour", 24),
        ("15min", "15 minutes", 96),
    ],
)
def test_frequency_continues_dates(naive, step, frequency, season):
    dates = pd.date_range("2021-01-01", periods=39, freq=step)
    result = naive({"when": dates[:36], "y": generate_wave(36, 4)}).json
    assert (result["series"]["frequency"], result["series"]["season"]) == (frequency, season)
    assert [pd.Timestamp(line["when"]) for line in result["predictions"]] == list(dates[36:])


def test_frequency_of_single_date_is_daily(naive):
    assert naive({"day": ["2024-02-28"], "y": [1]}).json["predictions"][0]["day"] == "2024-02-29"


def test_holidays_are_gaps_in_business_days(naive):
    days = pd.bdate_range("2023-12-01", "2024-01-05").drop(["2023-12-25", "2024-01-01"])
    result = naive({"day": days, "y": generate_wave(len(days), 5)})
    assert result.json["predictions"][0]["day"] == "2024-01-08"
    assert "2 gaps: 2023-12-25, 2024-01-01" in result.err


def test_season_is_detected_without_calendar(naive):
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    assert naive({"y": generate_wave(120, 9)}).json["series"]["season"] == 9
    assert naive({"y": walk}).json["series"]["season"] == 1


def test_hourly_frequency_has_two_seasons(cli, write):
    hours = pd.date_range("2024-01-01", periods=7 * 168, freq="h")
    values = generate_wave(len(hours), 24) + 5 * (hours.day_of_week > 4)
    data = write({"at": hours[:-168], "y": values[:-168]})
    result = cli("forecast", data, "--horizon", 168, "--models", "grnn", "--json").json
    assert result["series"]["seasons"] == [24, 168]
    result = [line["prediction"] for line in result["predictions"]]
    assert np.abs(result - values[-168:]).mean() < 0.7


@pytest.mark.parametrize("day", [28, 29, 30, 31])
def test_frequency_keeps_late_day_of_month(naive, day):
    dates = [pd.Timestamp(2021, 1, day) + pd.DateOffset(months=months) for months in range(39)]
    assert (
        get_forecast_dates(naive({"at": dates[:36], "y": generate_wave(36, 4)}), "at") == dates[36:]
    )


@pytest.mark.parametrize(
    ("step", "days", "hours", "seasons"),
    [
        ("D", range(6), [0], [6]),
        ("D", [6, 0, 1, 2, 3], [0], [5]),
        ("D", [0, 2, 4], [0], [3]),
        ("h", range(7), range(9, 18), [9, 63]),
        ("h", range(5), range(24), [24, 120]),
        ("30min", range(6), [9, 10, 11, 14, 15], [10, 60]),
    ],
)
def test_business_hours_skip_closed_times(naive, step, days, hours, seasons):
    times = pd.date_range("2023-03-01", "2023-04-20", freq=step)
    times = times[times.day_of_week.isin(days) & times.hour.isin(hours)]
    end = 3 * seasons[-1] + np.argmax(np.diff(times[3 * seasons[-1] :]))  # just before a closure
    result = naive({"at": times[:end], "y": generate_wave(end, 5)})
    assert get_forecast_dates(result, "at") == list(times[end : end + 3])
    assert result.json["series"]["seasons"] == seasons and "gap" not in result.err


def test_business_hours_tolerate_exceptions(naive):
    days = pd.date_range("2023-01-02", "2023-06-03")
    days = days[(days.day_of_week < 6) | (days == "2023-04-02")].drop("2023-05-01")
    result = naive({"at": days, "y": generate_wave(len(days), 6)})
    assert get_forecast_dates(result, "at")[0] == pd.Timestamp("2023-06-05")
    assert "1 gap: 2023-05-01" in result.err and "usually closed (line 80)" in result.err


def test_business_hours_ignore_random_gaps():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        hours = pd.date_range("2023-01-02", periods=rng.integers(100, 600), freq="h").to_numpy()
        hours = hours[rng.random(len(hours)) > 0.15]
        assert not Frequency.infer(hours, np.ones(len(hours) - 1, bool)).open_slots


def test_closed_series_gets_no_forecast(cli, write):
    days = pd.date_range("2024-01-01", periods=41)  # to a Saturday
    rows = pd.concat(pd.DataFrame({"shop": shop, "date": days, "y": range(41)}) for shop in "AB")
    path = write(rows[(rows.shop == "A") | (rows.date.dt.day_of_week < 6)])
    run = cli("forecast", path, "--horizon", 2, "--models", "naive", "-o", "-")
    expected = [["A", "2024-02-11"], ["A", "2024-02-12"], ["B", "2024-02-12"]]
    assert run.csv[["shop", "date"]].to_numpy().tolist() == expected and "gap" not in run.err
