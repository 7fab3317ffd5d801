"""Country and subdivision codes of --holidays."""

from datetime import date

import holidays
import pandas as pd
import pytest

from grnn_cli.errors import InputError
from grnn_cli.forecasting.calendar import load_holidays

YEARS = range(2024, 2025)


@pytest.mark.parametrize(
    ("region", "country", "subdivision"),
    [
        ("us", "US", None),
        ("Deu-by", "DE", "BY"),
        ("MAR", "MA", None),
        ("bgr", "BG", None),
        ("de-baden-württemberg", "DE", "BW"),
        ("BR-SÃO PAULO CAPITAL", "BR", "São Paulo Capital"),
    ],
)
def test_load_holidays_ignores_case_of_codes_and_aliases(region, country, subdivision):
    expected = holidays.country_holidays(country, subdiv=subdivision, years=YEARS)
    assert load_holidays(region, YEARS) == sorted(expected)


@pytest.mark.parametrize("region", ["DE-Augsburg", "DE-AUGSBURG", "de-augsburg"])
def test_load_holidays_includes_mixed_case_subdivision(region):
    assert date(2024, 8, 8) in load_holidays(region, YEARS)


@pytest.mark.parametrize(
    ("region", "expected_message"),
    [
        ("MON", "such as US"),
        ("public", "such as US"),
        ("-BY", "such as US"),
        ("DE-", "DE has BB"),
        ("DE-XX", "Augsburg"),
        ("MA-01", "MA has no subdivisions"),
    ],
)
def test_load_holidays_rejects_unknown_region(region, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_holidays(region, YEARS)


def test_holidays_option_rejects_constant_of_holidays_package(cli, write):
    data = write({"day": pd.date_range("2024-01-01", periods=60), "y": range(60)})
    run = cli("forecast", data, "--horizon", 2, "--holidays", "JAN")
    assert run.code == 2
    assert "'JAN'" in run.err
