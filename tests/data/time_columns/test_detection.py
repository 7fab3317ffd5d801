"""Finding and parsing time columns."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.time_columns.detection import find_time_columns, read_times
from grnn_cli.io.table import Table
from grnn_cli.options.reader import ReaderOptions

MONTHS = pd.date_range("2018-04-01", periods=30, freq="MS")
QUARTERS = pd.date_range("2018-01-01", periods=30, freq="QS")
WEEKS = pd.date_range("2020-10-05", periods=30, freq="7D")
DAYS = pd.date_range("2020-02-10", periods=30)
HOURS = pd.date_range("2020-02-28 10:00", periods=30, freq="h")
MINUTES = pd.date_range("2020-02-28 22:00", periods=30, freq="10min")
SECONDS = (HOURS - pd.Timestamp(0)).total_seconds().astype(int)
YEARS = np.arange(1990, 2020)


def build_table(columns, **options):
    return Table.from_frame(pd.DataFrame(columns), "data", options=ReaderOptions(**options))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"when": DAYS.strftime("%d %b %Y")}, DAYS),
        ({"Date": HOURS.strftime("%Y-%m-%d"), "Hour": HOURS.hour}, HOURS),
        ({"Date": MINUTES.strftime("%Y%m%d"), "Time": MINUTES.strftime("%H:%M")}, MINUTES),
        ({"day": MINUTES.date, "hour": MINUTES.hour, "minute": MINUTES.minute}, MINUTES),
        ({"month": MONTHS.month, "year": MONTHS.year}, MONTHS),
        ({"Year": MONTHS.year, "Month": MONTHS.strftime("%B")}, MONTHS),
        ({"year": MONTHS.year, "period": MONTHS.strftime("M%m")}, MONTHS),
        ({"FY": MONTHS.year - (MONTHS.month < 4), "month": MONTHS.strftime("%b")}, MONTHS),
        ({"year": QUARTERS.year, "qtr": [f"Q{q}" for q in QUARTERS.quarter]}, QUARTERS),
        ({"year": WEEKS.strftime("%G"), "week": WEEKS.strftime("%V")}, WEEKS),
        ({"year": DAYS.year, "doy": DAYS.day_of_year}, DAYS),
        ({"年": HOURS.year, "月": HOURS.month, "日": HOURS.day, "时": HOURS.hour}, HOURS),
        ({"traded": DAYS.strftime("%Y%m%d")}, DAYS),
        ({"ym": MONTHS.strftime("%Y%m")}, MONTHS),
        ({"stamp": HOURS.strftime("%Y%m%d%H")}, HOURS),
        ({"Date": MONTHS.year + MONTHS.month / 100}, MONTHS),
        ({"yearweek": WEEKS.strftime("%G%V")}, WEEKS),
        ({"quarter": 10 * QUARTERS.year + QUARTERS.quarter}, QUARTERS),
        ({"x": SECONDS}, HOURS),
        ({"open_time": SECONDS * 1000}, HOURS),
        ({"date": 43_871 + np.arange(30)}, DAYS),
        ({"datenum": 737_831 + np.arange(30)}, DAYS),
        ({"Year": YEARS}, YEARS),
        ({"period": [f"FY{year % 100:02}" for year in YEARS]}, YEARS),
        ({"season": [f"{year}-{(year + 1) % 100:02}" for year in YEARS]}, YEARS),
    ],
)
def test_find_time_columns_recognizes_forms(columns, expected):
    table = build_table(columns | {"y": np.sqrt(np.arange(30))})
    result = find_time_columns(table, table.column_names)
    assert set(result) == set(columns)
    assert np.array_equal(read_times(table, result), np.asarray(expected))


@pytest.mark.parametrize(
    "columns",
    [
        {"time": np.arange(30) * 5},
        {"age": YEARS, "day": np.arange(30) + 1},
        {"month": MONTHS.month, "hour": HOURS.hour},
        {"year": np.arange(30)},
        {"year": [2020] * 30},
        {"population": (1.3e9 * 1.005 ** np.arange(30)).round()},
        {"price": 199_000 + 137 * np.arange(30)},
        {"grade": ["10-11", "11-12", "12-13"] * 10},
    ],
)
def test_find_time_columns_ignores_measurements(columns):
    table = build_table(columns)
    assert find_time_columns(table, table.column_names) == ()


def test_find_time_columns_ignores_duration_next_to_dates():
    table = build_table({"date": DAYS.repeat(2), "time": np.arange(60) % 20})
    assert find_time_columns(table, table.column_names) == ("date",)


@pytest.mark.parametrize(("cell", "hours"), [("0", 0), ("24", 24), ("18.00.00", 18), ("6:00", 6)])
def test_read_times_parses_hours(cell, hours):
    result = read_times(build_table({"day": ["2020-01-01"], "hour": [cell]}), ["day", "hour"])
    assert result[0] == np.datetime64("2020-01-01") + np.timedelta64(hours, "h")


def test_read_times_is_missing_for_blank_component():
    table = build_table({"year": [2020, 2020, None, 2020], "month": [1, None, 3, 4]})
    assert np.isnat(read_times(table, ["year", "month"])).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("cells", "date_format"),
    [
        (pd.date_range("1949-01-01", periods=30, freq="17D").strftime("%d/%m/%y"), "%d/%m/%y"),
        (MONTHS.strftime("%Y-%m-%dT00:00:00+0900"), "%Y-%m-%dT%H:%M:%S%z"),
        (HOURS.strftime("%d-%m-%Y %H:%M -05:00"), "%d-%m-%Y %H:%M %z"),
        (MONTHS.tz_localize("CET").strftime("%Y-%m-%d %H:%M%z"), "%Y-%m-%d %H:%M%z"),
        (
            pd.date_range("2020-03-28 12:00", periods=30, freq="h", tz="CET").astype(str),
            "%Y-%m-%d %H:%M:%S%z",
        ),
    ],
)
def test_explicit_date_format_agrees_with_inference(cells, date_format, warnings):
    explicit = build_table({"t": cells}, date_format=date_format)
    assert np.array_equal(explicit.get_dates("t"), build_table({"t": cells}).get_dates("t"))
    assert not warnings


@pytest.mark.parametrize(
    "date_format",
    [
        *("%y%m%d", "%d%m%y", "%d%m%Y", "%y/%m/%d", "%Y_%m_%d", "%Y-%m-%d_%H-%M-%S"),
        *("%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S CET", "%Y-%m-%d %H:%M:%S:000"),
    ],
)
def test_read_times_parses_logger_formats(date_format):
    days = pd.date_range("2021-01-05", periods=40)
    table = Table.from_frame(pd.DataFrame({"SampleDate": days.strftime(date_format)}), "log")
    assert (read_times(table, find_time_columns(table, table.column_names)) == days).all()


@pytest.mark.parametrize(
    ("name", "first", "is_time"),
    [
        ("Timestamp", 44197, True),
        ("day", 44197, True),
        ("time", 738157, True),
        ("time", 44197, False),
    ],
)
def test_serial_days_need_matching_name(name, first, is_time):
    table = Table.from_frame(pd.DataFrame({name: first + np.arange(9)}), "log")
    assert bool(find_time_columns(table, table.column_names)) == is_time


def test_ambiguous_compact_dates_need_format(cli, write):
    path = write({"date": [210101, 210102, 210103, 210104, 210105], "y": range(5)})
    assert "--date-format" in cli("forecast", path, "--horizon", 1).err
    run = cli("forecast", path, "--horizon", 1, "--date-format", "%y%m%d", "-o", "-")
    assert list(run.csv.date) == ["2021-01-06"]
