"""Builders for the series of the forecasting tests."""

import numpy as np
import pandas as pd

NAIVE = ("--models", "naive")


def make_monthly_frame(values, start="2015-01", **columns):
    dates = pd.date_range(start, periods=len(values), freq="MS")
    return pd.DataFrame({**columns, "month": dates, "y": values})


def make_noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)
