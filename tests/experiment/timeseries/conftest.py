"""Fixtures of the forecasting tests."""

import pytest


@pytest.fixture
def forecast(cli):
    return lambda *arguments: cli(*arguments, "-o", "-").csv["prediction"].to_numpy()
