"""Synthetic series and commands for the forecasting tests."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, settings

FEW_EXAMPLES = settings(
    max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
SMALL_NETWORK = ("--hidden", 2, "--epochs", 10)
FORECAST_COMMANDS = [
    ("forecast",),
    ("forecast", "--window", 3, "--models", "linear,grnn"),
    ("forecast", "--transform", "log", "--strategy", "direct", "--models", "linear"),
    ("bp", "train", "--transform", "multiplicative", *SMALL_NETWORK),
]


def make_seasonal_values(count, seed=0, size=100.0):
    steps = np.arange(count)
    rng = np.random.default_rng(seed)
    return size * (1 + steps / 200 + 0.2 * np.sin(steps * np.pi / 6) + rng.normal(0, 0.02, count))


def make_monthly_columns(values):
    return {"month": pd.date_range("2001-01", periods=len(values), freq="MS"), "y": values}


def make_shop_series(count, length):
    parts = [
        pd.DataFrame(
            {
                "shop": f"s{n:03}",
                **make_monthly_columns(make_seasonal_values(length, n, 10.0 ** (n % 4))),
            }
        )
        for n in range(count)
    ]
    return pd.concat(parts)
