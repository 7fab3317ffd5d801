"""Prediction intervals and the applicability domain, through the commands."""

import numpy as np
import pandas as pd
import pytest

from tests.models.helpers import make_frame

LINEAR = "compare", "--models", "linear"
INTERVAL = "--interval", 0.9, "-o", "-"


def make_heteroscedastic_data(rng, row_count):
    a, b = rng.random((2, row_count))
    return pd.DataFrame({"a": a, "b": b, "y": 2 * a + rng.normal(0, 0.05 + b)})


def make_skewed_data(rng, row_count):
    a, b = rng.random((2, row_count))
    return pd.DataFrame({"a": a, "b": b, "y": (0.2 + 5 * b) * rng.lognormal(0, 0.7, row_count)})


@pytest.mark.parametrize("make_data", [make_heteroscedastic_data, make_skewed_data])
def test_interval_covers_in_every_noise_quintile(cli, write, make_data):
    rng = np.random.default_rng(0)
    coverages = []
    for _ in range(3):
        test = make_data(rng, 4000)
        train = make_data(rng, 600)
        output = cli(*LINEAR, write(train), "--test", write(test, "new.csv"), *INTERVAL).csv
        is_covered = output.actual.between(output.lower, output.upper)
        coverages.append(is_covered.groupby((5 * test.b).astype(int)).mean())
    assert pd.concat(coverages, axis=1).mean(axis=1).between(0.83, 0.96).all()


def test_interval_follows_skew_of_positive_target(cli, write):
    output = cli(*LINEAR, write(make_skewed_data(np.random.default_rng(0), 600)), *INTERVAL).csv
    assert (output.lower >= 0).all()
    upper_width = (output.upper - output.prediction).mean()
    assert upper_width > 1.5 * (output.prediction - output.lower).mean()


def test_interval_reports_coverage_and_widens_with_noise(cli, write, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    data = write(make_frame(x, np.sin(6 * x) + rng.normal(0, 0.05 + 0.4 * x)))
    options = "--test-size", 0.5, "--interval", 0.9, "--json", "-o", tmp_path / "p.csv"
    coverage = cli("grnn", "fit-predict", data, *options).json["interval"]["coverage"]
    output = pd.read_csv(tmp_path / "p.csv")
    assert coverage == output.actual.between(output.lower, output.upper).mean()
    assert coverage == pytest.approx(0.9, abs=0.03)
    widths = output.upper - output.lower
    test_x = x[output.row - 1]
    assert widths[test_x > 0.8].mean() > 2 * widths[test_x < 0.2].mean()


@pytest.mark.parametrize("model", ["linear", "bp"])
def test_out_of_distribution_rows_are_marked_and_get_wider_intervals(cli, samples, model):
    cement_and_age = [(350, 28), (0, 28), (350, -28)]  # typical, no binder, negative age
    queries = [f"--at={cement},0,0,180,0,1000,750,{age}" for cement, age in cement_and_age]
    options = ["--hidden", 3, "--epochs", 10] if model == "bp" else []
    data = samples / "concrete.csv"
    result = cli("compare", data, "--models", model, *options, *queries, *INTERVAL)
    widths = result.csv.upper - result.csv.lower
    assert list(result.csv["far"]) == [0, 1, 1]
    assert "outside the training distribution" in result.err
    assert widths[1] > widths[0] < widths[2]


def test_unusual_combination_of_typical_values_is_out_of_distribution(cli, write):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 400)
    a, b = np.array([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.02, (2, 400))
    data = write({"a": a, "b": b, "y": a + rng.normal(0, 0.1, 400)})
    assert list(cli(*LINEAR, data, "--at", "0,0", "--at", "0,1", "-o", "-").csv["far"]) == [1, 0]
    assert cli(*LINEAR, data, "--cv", 3, "-o", "-").csv["far"].mean() < 0.01


def test_network_model_file_contains_no_training_row(cli, write, smooth, tmp_path):
    cli("bp", "train", write(smooth), "--hidden", 3, "--epochs", 5, "--save", tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    interior_values = smooth.a[smooth.a.abs().between(0.5, 1.5)].to_numpy()
    assert not any(value.tobytes() in content for value in interior_values)
