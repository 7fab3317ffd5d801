"""Fixtures of the evaluation tests."""

import numpy as np
import pytest


@pytest.fixture
def churn(write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    label = np.where(0.7 * x + rng.normal(size=2000) > 2, "leaves", "stays")
    return write({"x": x, "noise": rng.normal(size=2000), "label": label})
