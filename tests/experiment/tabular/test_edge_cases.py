"""Training on degenerate, tiny and badly scaled tables."""

import numpy as np
import pandas as pd
import pytest

GRNN = ("grnn", "fit-predict")
COMMANDS = [
    GRNN,
    ("bp", "train"),
    ("ga-bp", "train", "--generations", 1),
    ("compare", "--models", "mean,linear,grnn,rbf,committee,blend"),
]


def test_grnn_predicts_nearest_target_when_weights_underflow(cli, write):
    run = cli(
        *GRNN, write("x,y\n0,10\n1,20\n"), "--sigma", 0.001, "--at", 0.9, "--at", 1e6, "-o", "-"
    )
    assert run.csv.prediction.tolist() == [20, 20]
    assert "outside the training distribution" in run.err
    assert "1 new row outside the training distribution (row 2;" in run.err


@pytest.mark.parametrize("seed", range(1, 7))
def test_bandwidth_search_is_invariant_to_feature_units(cli, write, smooth, seed):
    rescaled = smooth.assign(a=1000 * smooth.a + 5e8)
    first, second = (
        cli(*GRNN, write(item), "--seed", seed, "-o", "-") for item in (smooth, rescaled)
    )
    np.testing.assert_allclose(first.csv.prediction, second.csv.prediction, rtol=0, atol=1e-6)


def test_constant_feature_is_dropped(cli, write):
    without_constant = pd.DataFrame({"x": range(30), "y": np.sin(np.arange(30) / 3)})
    run = cli(*GRNN, write(without_constant.assign(c=5)[["x", "c", "y"]]), "-o", "-")
    assert run.out == cli(*GRNN, write(without_constant), "-o", "-").out
    assert "constant: 'c'" in run.err


def test_tiny_feature_is_used_but_rounding_noise_is_dropped(cli, write):
    rows = "".join(f"{i}e-12,{0.3 if i % 2 else 0.1 + 0.2},{i * i}\n" for i in range(1, 31))
    result = cli(*GRNN, write("a,b,y\n" + rows), "--json").json
    assert result["data"]["features"] == ["a"]
    assert result["models"]["grnn"]["test"]["r2"] > 0.99


@pytest.mark.parametrize("command", COMMANDS)
def test_constant_target_is_predicted_with_undefined_r2(cli, write, smooth, tmp_path, command):
    result = cli(*command, write(smooth[:30].assign(y=1)), "--json", "-o", tmp_path / "p.csv").json
    assert all(item["test"]["r2"] is None for item in result["models"].values())
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").prediction, 1, atol=1e-9)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("shape", [(4, 2), (8, 8)])
def test_few_rows_are_fitted_without_validation(cli, write, command, shape):
    run = cli(
        *command,
        write(pd.DataFrame(np.random.default_rng(0).random(shape)).add_prefix("c")),
        "--json",
    )
    assert all(
        item["validation"] is None and item["test"]["rmse"] < 5
        for item in run.json["models"].values()
    )
    assert "none could be held out for validation" in run.err


@pytest.mark.parametrize("widths", ["auto", "per-feature", "full"])
def test_bandwidths_are_finite_with_more_features_than_rows(cli, write, widths):
    data = write(pd.DataFrame(np.random.default_rng(0).random((30, 61))).add_prefix("c"))
    features = cli(*GRNN, data, "--widths", widths, "--json").json["models"]["grnn"]["details"][
        "inputs"
    ]
    assert len(features) == 60
    assert all(0 < item["width"] < np.inf for item in features)


def test_divergence_fails_and_preserves_earlier_result(cli, write, smooth):
    result_file = write("earlier", "result.json")
    run = cli(
        "bp",
        "train",
        write(smooth),
        "--trainer",
        "gd",
        "--learning-rate",
        1e6,
        "--result",
        result_file,
    )
    assert run.code == 3
    assert "diverged" in run.err
    assert "--learning-rate" in run.err
    assert result_file.read_text() == "earlier"


@pytest.mark.parametrize("rows", [100, 1030])
def test_lm_rejects_network_that_exceeds_memory_limit(cli, write, samples, rows):
    data = write(pd.read_csv(samples / "concrete.csv")[:rows])
    run = cli("bp", "train", data, "--trainer", "lm", "--hidden", "300,300")
    assert run.code == 2
    assert "GB of memory" in run.err
    assert "--trainer adam" in run.err


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize("command", [GRNN, ("bp", "train", "--hidden", 8)])
def test_extreme_magnitudes_are_fitted(cli, write, smooth, size, command):
    assert (
        cli(*command, write(smooth * size), "--json").json["models"][command[0]]["test"]["r2"] > 0.9
    )
