"""Wide files give the same series as their long format."""

import calendar

import numpy as np
import pandas as pd
import pytest

VALUES = np.random.default_rng(0).integers(10, 99, (3, 24)) + 0.5
MONTHS = pd.date_range("2021-01-01", periods=24, freq="MS")
YEARS = range(1990, 2014)
NAMES = ["east", "north", "west"]
GERMAN_MONTHS = "Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"
FLAGS = "--horizon", 2, "--models", "seasonal-naive", "-o", "-"
WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"


@pytest.fixture
def forecast(cli, write):
    def run(frame, *flags):
        return cli("forecast", write(frame), *FLAGS, *flags).csv.to_numpy().tolist()

    return run


def build_long_format(times):
    return {"region": np.repeat(NAMES, 24), "at": np.tile(times, 3), "y": VALUES.ravel()}


def build_wide_format(header):
    return pd.DataFrame(VALUES, pd.Index(NAMES, name="region"), header).reset_index()


@pytest.mark.parametrize(
    ("header", "times"),
    [
        (YEARS, YEARS),
        ([f"{year} [YR{year}]" for year in YEARS], YEARS),
        ([f"FY{year % 100:02}" for year in YEARS], YEARS),
        (MONTHS.strftime("%Y-%m"), MONTHS),
        (MONTHS.strftime("%b-%y"), MONTHS),
        (MONTHS.strftime("%Y%m"), MONTHS),
        (MONTHS.strftime("%d/%m/%Y"), MONTHS),
    ],
)
def test_wide_reads_series_per_row(forecast, header, times):
    rows, expected = build_wide_format(header), forecast(build_long_format(times))
    assert forecast(rows.assign(Total=VALUES.sum(axis=1))) == expected
    assert forecast(rows[["region", *rows.columns[:0:-1]]]) == expected


def test_wide_joins_id_columns(forecast):
    rows = build_wide_format(YEARS).assign(region=["east", "east", "west"])
    rows.insert(1, "crop", ["rye", "oat", "rye"])
    assert [line[0] for line in forecast(rows)[::2]] == ["east / oat", "east / rye", "west / rye"]


def test_wide_numbers_unnamed_rows(forecast):
    assert [line[0] for line in forecast(build_wide_format(YEARS).assign(region=""))[::2]] == [
        1,
        2,
        3,
    ]


def test_wide_reads_series_per_column(cli, write, forecast):
    columns = {"at": MONTHS} | dict(zip(NAMES, VALUES, strict=True))
    expected = forecast(build_long_format(MONTHS))
    assert forecast(columns, "--wide") == expected
    assert forecast(columns, "--wide", "--target", "east,north") == expected[:4]
    assert "--wide forecasts each column" in cli("forecast", write(columns), *FLAGS).err
    assert cli("forecast", write(columns), *FLAGS, "--wide", "--id", "east").code == 2


@pytest.mark.parametrize(
    ("header", "first"),
    [
        (calendar.month_abbr[1:], "2001-01"),
        (range(1, 13), "2001-01"),
        (GERMAN_MONTHS, "2001-01"),
        (calendar.month_name[7:] + calendar.month_name[1:7], "2001-07"),
    ],
)
def test_wide_reads_year_per_row(forecast, header, first):
    values = VALUES.reshape(6, 12).copy()
    values[-1, -3:] = np.nan
    rows = pd.DataFrame(values, pd.Index(range(2001, 2007), name="Year"), header).reset_index()
    expected = forecast({"at": pd.date_range(first, periods=72, freq="MS"), "y": values.ravel()})
    assert forecast(rows) == forecast(rows[::-1]) == expected


def test_wide_reads_year_per_column(forecast):
    months = pd.Index(calendar.month_abbr[1:], name="Month")
    rows = pd.DataFrame(VALUES[0].reshape(2, 12).T, months, [2021, 2022]).reset_index()
    rows[2023] = VALUES[1, :12]
    long = {"at": pd.date_range("2021", periods=36, freq="MS"), "y": VALUES.ravel()[:36]}
    assert forecast(rows) == forecast(long)


@pytest.mark.parametrize(
    "header",
    [range(24), [f"h{hour}" for hour in range(1, 25)], [f"{hour}:00" for hour in range(1, 25)]],
)
def test_wide_reads_day_per_row(forecast, header):
    days = pd.date_range("2024-02-27", periods=3, name="day")
    expected = forecast({"at": pd.date_range(days[0], periods=72, freq="h"), "y": VALUES.ravel()})
    assert forecast(pd.DataFrame(VALUES, days, header).reset_index()) == expected


@pytest.mark.parametrize("first", [{"year": YEARS}, {"site": "x"}])
@pytest.mark.parametrize("stem", ["q", "h", "w"])
def test_wide_ignores_numbered_features(forecast, first, stem):
    inputs = {f"{stem}{count + 1}": VALUES[count] for count in range(3)}
    assert [line[-1] for line in forecast(first | inputs | {"score": 7})] == [7, 7]


def test_wide_shares_future_exogenous(cli, write):
    price = VALUES[0]
    rows = pd.DataFrame({"at": MONTHS, "price": price, "east": 2 * price, "west": 2 * price})
    flags = "--wide", "--horizon", 2, "--models", "linear", "--window", 2, "-o", "-"
    plan = write(rows[22:][["at", "price"]], "plan.csv")
    given = cli("forecast", write(rows[:22]), *flags, "--predict", plan).csv
    rows.loc[22:, ["east", "west"]] = np.nan
    assert cli("forecast", write(rows), *flags, "--features", "price").csv.equals(given)
    assert list(given.series) == ["east", "east", "west", "west"]


def test_wide_rejects_times_on_both_axes(cli, write):
    rows = build_wide_format(YEARS).assign(region=MONTHS[:3])
    result = cli("forecast", write(rows), *FLAGS)
    assert result.code == 2 and "--wide" in result.err and "--drop 'region'" in result.err


@pytest.mark.parametrize("flags", [(), ("--wide",)])
def test_wide_saved_model_accepts_more_periods_and_series(cli, write, tmp_path, forecast, flags):
    rows = build_wide_format(MONTHS.strftime("%Y-%m"))
    earlier = rows.iloc[:2, :20]
    if flags:
        rows, earlier = (part.set_index("region").T.reset_index() for part in (rows, earlier))
    forecast(earlier, *flags, "--save", tmp_path / "model")
    result = cli("predict", tmp_path / "model", write(rows, "new.csv"), "-o", "-").csv
    assert result.to_numpy().tolist() == forecast(build_long_format(MONTHS))
    assert cli("predict", tmp_path / "model", write({"a": [1], "b": [2]})).code == 2


@pytest.mark.parametrize("first", ["2024-01-01", "2024-01-07"])
def test_wide_reads_week_per_row(forecast, first):
    weeks = pd.date_range(first, periods=4, freq="7D", name="week")
    frame = pd.DataFrame(np.arange(28).reshape(4, 7), weeks, WEEKDAYS)
    assert forecast(frame.reset_index()) == [["2024-01-29", 21], ["2024-01-30", 22]]
    assert forecast(frame, "--season", 7) == [[1, 21], [2, 22]]


def test_wide_reads_default_or_absent_names(cli, write, forecast):
    frame = build_wide_format([f"V{n + 2}" for n in range(24)]).rename(columns={"region": "V1"})
    expected = forecast(frame, "--season", 12)
    assert [row[0] for row in expected[::2]] == NAMES
    path = write(frame.to_csv(index=False, header=False))
    assert "--transpose --wide" in " ".join(cli("forecast", path, *FLAGS).err.split())
    transposed = cli("forecast", path, *FLAGS, "--season", 12, "--transpose", "--wide")
    assert transposed.csv.to_numpy().tolist() == expected


@pytest.mark.parametrize("years", [["FY2020", "FY2021"], ["2019/20", "2020/21"]])
def test_fiscal_year_from_july_is_named_by_its_end(forecast, years):
    months = pd.date_range("2019-07", periods=12, freq="MS").strftime("%b")
    frame = pd.DataFrame(VALUES[0].reshape(2, 12), pd.Index(years, name="year"), months)
    assert forecast(frame.reset_index())[0][0] == "2021-07-01"
    assert (
        forecast(frame.stack().rename_axis(["year", "month"]).reset_index(name="y"))[0][0]
        == "2021-07-01"
    )


def test_years_may_be_provisional_or_blank(forecast):
    years = [*map(str, range(2000, 2022)), "2022 (p)", "2023*"]
    assert forecast(build_wide_format(years))[0][:2] == ["east", 2024]
    assert forecast({"year": years, "y": VALUES[0]})[0][0] == 2024
    once = [2020, *[""] * 11, 2021, *[""] * 11]
    months = [*range(1, 13)] * 2
    assert forecast({"year": once, "month": months, "y": VALUES[0]})[0][0] == "2022-01-01"
