"""The `bp` model, through its command."""

import numpy as np
import pytest

from grnn_cli.options.registry import TRAINERS
from tests.models.helpers import make_frame, run_models


def train_bp(cli, *arguments):
    return run_models(cli, "bp", "train", *arguments)["bp"]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_trainer_learns_regression_and_classification(cli, write, smooth, samples, trainer):
    options = "--trainer", trainer, "--hidden", 8
    result = train_bp(cli, write(smooth), *options)
    assert result["details"]["trainer"] == trainer
    assert result["test"]["r2"] > 0.65
    assert train_bp(cli, samples / "iris.csv", *options)["test"]["accuracy"] > 0.85


def test_hidden_size_search_selects_lowest_validation_error(cli, write, smooth):
    details = train_bp(cli, write(smooth))["details"]
    trials = details["sizes_tried"]
    assert [trial["hidden"] for trial in trials] == list(range(3, 13))
    assert details["hidden"] == [min(trials, key=lambda trial: trial["validation"])["hidden"]]


@pytest.mark.parametrize(
    ("options", "expected_trainer"),
    [
        ([], "bayes"),
        (["--learning-rate", 0.01], "adam"),
        (["--patience", 3], "lm"),
        (["--hidden", "300,300"], "adam"),
    ],
)
def test_auto_trainer_accepts_explicit_options(cli, write, smooth, options, expected_trainer):
    result = train_bp(cli, write(smooth), "--epochs", 2, *options)
    assert result["details"]["trainer"] == expected_trainer


def test_goal_is_in_target_units(cli, write, smooth):
    result = train_bp(cli, write(smooth.assign(y=smooth.y * 100)), "--hidden", 8, "--goal", 2000)
    assert result["details"]["stop_reason"] == "goal reached"
    assert result["details"]["training_curve"][-2] > 2000 >= result["train"]["mse"]


@pytest.mark.parametrize("options", [[], ["--at", "0,0,0"]])
def test_importance_ranks_relevant_features(cli, write, smooth, options):
    importance = train_bp(cli, write(smooth), "--hidden", 6, "--importance", *options)["importance"]
    assert min(importance["a"], importance["b"]) > 0.5 > 10 * abs(importance["c"])


@pytest.mark.parametrize("command", [("grnn", "fit-predict"), ("bp", "train")])
def test_model_fits_hundred_collinear_features(cli, write, command):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(200, 3))
    x = latent @ rng.normal(size=(3, 100)) + rng.normal(0, 0.01, (200, 100))
    models = run_models(cli, *command, write(make_frame(x, latent @ [1, 2, -1])))
    assert models[command[0]]["test"]["r2"] > 0.98
