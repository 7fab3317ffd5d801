"""Coverage and width of forecast intervals."""

import numpy as np
import pandas as pd
import pytest


def test_intervals_cover_and_widen_for_any_job_count(cli, write):
    rng = np.random.default_rng(1)
    walks = 500 + rng.normal(size=(150, 30)).cumsum(axis=1) * rng.uniform(0.1, 9, (150, 1))
    data = write({"id": np.repeat(np.arange(150), 30), "y": walks.ravel()})
    options = "--id", "id", "--horizon", 4, "--interval", 0.9, "--json"
    result = cli("forecast", data, *options, "--jobs", 1)
    assert result.out == cli("forecast", data, *options, "--jobs", 3).out
    assert result.json["interval"]["coverage"] == pytest.approx(0.9, abs=0.05)
    rows = pd.DataFrame(result.json["predictions"])
    assert (rows.upper - rows.lower).groupby(rows.step).mean().is_monotonic_increasing


def test_interval_is_wider_in_high_season(cli, samples):
    options = "--horizon", 12, "--interval", 0.9, "-o", "-"
    rows = cli("forecast", samples / "airline.csv", *options).csv
    july, november = (rows.upper - rows.lower)[[6, 10]]
    assert july > november
