"""Synthetic datasets of any size. No default was tuned on them."""

import numpy as np
import pandas as pd


def generate_friedman(row_count: int, feature_count: int, seed: int = 0) -> pd.DataFrame:
    """Sample Friedman's first function: five relevant features, and noise with std 1."""
    rng = np.random.default_rng(seed)
    x = rng.random((row_count, feature_count))
    a, b, c, d, e = x.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return pd.DataFrame(x).add_prefix("x").assign(y=y + rng.normal(size=row_count)).round(6)


def generate_regression(row_count: int, feature_count: int = 3, seed: int = 0) -> pd.DataFrame:
    """Sample a nonlinear function with three relevant features, and noise with std 0.1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, feature_count))
    y = np.sin(2 * x[:, 0]) * np.cos(x[:, 1]) + 0.5 * np.abs(x[:, 2])
    return pd.DataFrame(x).add_prefix("x").assign(y=y + rng.normal(0, 0.1, row_count)).round(6)


def generate_classification(row_count: int, feature_count: int = 3, seed: int = 0) -> pd.DataFrame:
    """Bin the target of `generate_regression` into three classes of equal size."""
    frame = generate_regression(row_count, feature_count, seed)
    return frame.assign(y=pd.qcut(frame.y, 3, ["low", "middle", "high"]))


def generate_categorical(row_count: int, category_count: int, seed: int = 0) -> pd.DataFrame:
    """Extend `generate_regression` with a categorical feature that offsets the target."""
    frame = generate_regression(row_count, 3, seed)
    rng = np.random.default_rng(seed + 1)
    categories = rng.integers(category_count, size=row_count)
    frame.insert(0, "batch", [f"b{category}" for category in categories])
    return frame.assign(y=(frame.y + rng.normal(0, 0.5, category_count)[categories]).round(6))


def generate_clusters(row_count: int, class_count: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Sample `class_count` Gaussian clusters in eight features, one for each class."""
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % class_count
    x = rng.normal(size=(class_count, 8))[labels] + rng.normal(0, 0.2, (row_count, 8))
    return pd.DataFrame(x).add_prefix("x").round(6).assign(y=[f"c{label}" for label in labels])


def generate_hourly_load(row_count: int, seed: int = 0) -> pd.DataFrame:
    """Sample hourly demand with daily and weekly seasons and an exogenous temperature.

    The last 24 targets are missing: they are the forecast horizon.
    """
    rng = np.random.default_rng(seed)
    times = pd.date_range("2010-01-01", periods=row_count, freq="h")
    daily = np.sin((times.hour.to_numpy() - 8) * np.pi / 12)
    temperature = 15 + 4 * daily + 30 * pd.Series(rng.normal(size=row_count)).ewm(span=100).mean()
    y = 100 + 20 * daily - 10 * (times.day_of_week > 4) + 0.3 * (temperature - 18) ** 2
    columns = {"temperature": temperature, "y": (y + rng.normal(0, 2, row_count))[:-24]}
    return pd.DataFrame({"time": times} | columns).round({"temperature": 1, "y": 2})


def generate_monthly_sales(row_count: int, seed: int = 0) -> pd.DataFrame:
    """Sample monthly series of 100 points each, with a trend, a season and a random-walk level."""
    rng = np.random.default_rng(seed)
    series_count = row_count // 100
    time = np.arange(100)
    log_values = rng.normal(0, 0.03, (series_count, 100)).cumsum(axis=1)
    log_values += rng.normal(0, 0.05, (series_count, 100))
    log_values += rng.normal(0, 0.004, (series_count, 1)) * time
    amplitudes = rng.random((series_count, 1)) * 0.3
    phases = 6 * rng.random((series_count, 1))
    log_values += amplitudes * np.sin(time * np.pi / 6 + phases)
    ids = np.repeat([f"s{index:05}" for index in range(series_count)], 100)
    values = (100 * np.exp(log_values)).ravel().round(2)
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(time + 1, series_count), "y": values})


def build_kernel_problem(feature_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return 10,000 normal rows, their targets, 20,000 queries and a bandwidth.

    The bandwidth is large enough that no pair of a row and a query is skipped.
    """
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10_000, feature_count))
    queries = rng.normal(size=(20_000, feature_count))
    return x, rng.normal(size=10_000), queries, 0.5 * (feature_count / 8) ** 0.5


def standardize_frame(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardized features and target (the last column) of `frame`."""
    values = ((frame - frame.mean()) / frame.std()).to_numpy()
    return np.ascontiguousarray(values[:, :-1]), values[:, -1]
