"""Placing the rows of a series on a regular grid."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.series.frequency import Frequency
from grnn_cli.data.series.panel_builder import read_panel
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.io.table import Table
from grnn_cli.serialization.migrations.base import SerializedObject
from grnn_cli.serialization.migrations.upgrade import migrate
from tests.io.helpers import generate_wave

MONTHS = pd.date_range("2020-01-01", periods=30, freq="MS")


@pytest.mark.parametrize(
    ("columns", "name", "following"),
    [
        ({"year": range(1990, 2010)}, "year", 2010),
        ({"t": range(0, 100, 5)}, "t", 100),
        ({"month": [*range(202001, 202013), *range(202101, 202109)]}, "month", "2021-09-01"),
        (
            {"date": ["2024-03-01"] * 4 + ["2024-03-02"] * 16, "hour": np.arange(20, 40) % 24},
            "date",
            "2024-03-02 16:00:00",
        ),
        ({"year": [2020] * 12 + [2021] * 8, "month": np.arange(20) % 12 + 1}, "date", "2021-09-01"),
        ({"month": np.arange(20) % 12 + 1}, "step", 1),
        ({"week": np.arange(42, 62) % 52 + 1}, "step", 1),
        ({}, "step", 1),
    ],
)
def test_time_column_is_inferred(naive, columns, name, following):
    first = naive(columns | {"y": np.arange(20) ** 2}).json["predictions"][0]
    assert first == {name: following, "prediction": 19**2}


def test_gap_is_reported_imputed_and_not_scored(cli, write):
    days = np.delete(np.arange(1, 13), [3, 10])
    data = write({"day": [f"2024-01-{day:02}" for day in days], "y": days**2})
    result = cli("grnn", "fit-predict", data, "--window", 2, "--test-size", 3, "-o", "-")
    assert "2 gaps: 2024-01-04, 2024-01-11" in result.err
    assert result.csv[["actual", "naive"]].to_numpy().tolist() == [[100, 81], [144, 100]]


def test_panel_is_independent_of_row_order(cli, write, samples):
    rows = pd.read_csv(samples / "lung_deaths.csv")
    orders = rows, rows[::-1], rows.sample(frac=1, random_state=0)
    result = [cli("forecast", write(item), "--horizon", 3, "-o", "-").csv for item in orders]
    assert result[0].equals(result[1]) and result[0].equals(result[2])


def test_duplicate_times_are_averaged_or_rejected(naive):
    hours = pd.date_range("2024-10-20", periods=200, freq="h")
    once = naive({"at": [*hours, hours[-1]], "y": [1.5] * 200 + [2.5]})
    assert once.json["predictions"][0]["prediction"] == 2
    assert "lines 201 and 202" in once.err and "averaged" in once.err
    often = naive({"at": hours.repeat(2), "y": generate_wave(400, 7)})
    assert often.code == 2 and "lines 2 and 3" in often.err and "--every" in often.err


def test_transactions_are_resampled(naive):
    days = pd.date_range("2023-01-01", "2023-07-10")
    days = days[days.month != 3]
    rows = {"sold": days.repeat(2), "amount": np.tile([1.0, 2.0], len(days))}
    summed = naive(rows, "--every", "month")
    assert summed.json["predictions"][0] == {"sold": "2023-07-01", "prediction": 90}
    assert "Dropped 2023-07" in summed.err and "their sum is 0" in summed.err
    averaged = naive(rows, "--every", "month", "--aggregate", "mean")
    assert averaged.json["predictions"][0] == {"sold": "2023-08-01", "prediction": 1.5}
    assert "1 gap: 2023-03-01" in averaged.err


def test_irregular_times_are_rejected(naive):
    seconds = np.random.default_rng(0).integers(10**7, size=50)
    result = naive({"at": pd.to_datetime(seconds, unit="s"), "y": generate_wave(50, 7)})
    assert result.code == 2 and "--every" in result.err


def test_test_file_is_aligned_by_time(naive, write):
    history = {"year": range(2000, 2010), "y": [5, 1] * 5}
    later = write({"year": [2012, 2010], "y": [4, 2]}, "test.csv")
    result = naive(history, "--test", later)
    steps = result.json["models"]["naive"]["by_horizon"]
    assert [(item["step"], item["mae"]) for item in steps] == [(1, 1), (3, 3)]
    overlap = naive(history, "--test", write({"year": [2009], "y": [4]}, "test.csv"))
    assert overlap.code == 2 and "test.csv, line 2" in overlap.err


@pytest.mark.parametrize(
    "time",
    [
        {"traded": pd.date_range("2020-01-20", periods=30).strftime("%Y%m%d")},
        {"year": MONTHS.year, "month": MONTHS.month},
        {"unix": 1_600_000_000 + 3600 * np.arange(30)},
        {"Fiscal Year": [f"FY{year}" for year in range(1990, 2020)]},
        {"quarter": [f"FY{2010 + at // 4} Q{at % 4 + 1}" for at in range(30)]},
        {"census": range(1730, 2030, 10)},
        {"time": 1990 + np.arange(30) / 4},
    ],
)
def test_newest_first_is_sorted(naive, time):
    rows = pd.DataFrame(time | {"y": np.arange(30) ** 2})
    result = naive(rows[::-1]).json["predictions"]
    assert result == naive(rows).json["predictions"] and result[0]["prediction"] == 29**2


@pytest.mark.parametrize(
    "time",
    [
        {"label": [f"Week {week}" for week in range(30)]},
        {"year": MONTHS.year, "Monatsname": ["Jänner", "Feber", "März"] * 10},
        {"a": MONTHS.year, "b": MONTHS.month},
    ],
)
def test_newest_first_is_rejected_without_parsable_time(naive, time):
    result = naive(pd.DataFrame(time | {"y": generate_wave(30, 4)})[::-1])
    assert result.code == 2 and "newest first" in result.err


@pytest.mark.parametrize(
    ("row", "outlier"),
    [(40, "2021-10-04"), (40, "2021-06-10"), (0, "1970-01-01"), (89, "2201-05-29")],
)
@pytest.mark.parametrize("flags", [(), ("--every", "week")])
def test_timestamp_outlier_is_reported(naive, row, outlier, flags):
    days = list(pd.date_range("2021-03-01", periods=90).astype(str))
    days[row] = outlier
    result = naive({"at": days, "y": generate_wave(90, 7)}, *flags)
    assert result.code == 2 and f"line {row + 2}: {outlier} is far" in result.err


def test_sums_extend_to_common_end(naive, write):
    rows = {"sku": ["a"] * 8 + ["b"] * 2, "at": [*MONTHS[:8], *MONTHS[[0, 3]]], "sold": [5] * 10}
    flags = "--id", "sku", "--every", "month"
    first = naive(rows, *flags).json["predictions"][::3]
    assert [tuple(line.values()) for line in first] == [
        ("a", "2020-09-01", 5),
        ("b", "2020-09-01", 0),
    ]
    later = write({"sku": ["b"], "at": [MONTHS[10]], "sold": [3]}, "test.csv")
    scores = naive(rows, *flags, "--test", later).json["models"]["naive"]["test"]
    assert scores["mae"] == (3 * 5 + 3) / 6


def test_incomplete_periods_are_dropped_per_series(naive):
    complete, part = (
        pd.date_range(*span) for span in (("2021-01", "2021-06-30"), ("2021-02-20", "2021-06-03"))
    )
    rows = {"store": ["A"] * len(complete) + ["B"] * len(part), "at": [*complete, *part]}
    result = naive(rows | {"sales": 10}, "--id", "store", "--every", "month")
    assert result.json["predictions"][3] == {"store": "B", "at": "2021-07-01", "prediction": 310}
    assert "2021-02 of 'B', 2021-06 of 'B'" in result.err


def test_format_1_has_no_common_end():
    schema = migrate(SerializedObject("SeriesSchema", {"columns": ()}), 1).fields
    assert schema["ends_together"] is False and schema["wide"] is None


def test_step_frequency_keeps_unix_times_numeric():
    table = Table.from_frame(pd.DataFrame({"t": 1.6e9 + 60 * np.arange(5), "y": range(5)}), "data")
    schema = SeriesSchema(("t", "y"), True, "y", ("t",), None, {}, (), None, "sum")
    assert (
        read_panel(schema, table, 1, frequency=Frequency("step", 60)).time_ordinals[-1]
        == 1.6e9 + 300
    )
