"""GA-BP and its control, through their commands."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from grnn_cli.cli.config_file import read_config
from tests.models.helpers import QUICK_GA, make_frame, run_models


def train_ga_bp(cli, *arguments):
    return run_models(cli, "ga-bp", "train", *arguments)


@pytest.mark.parametrize(
    "options", [["--epochs", 5], ["--hidden", "4,3", "--trainer", "lm", "--ensemble", 2]]
)
def test_baseline_equals_bp_train_and_control_has_equal_budget(cli, write, smooth, options):
    models = train_ga_bp(cli, write(smooth), *options, *QUICK_GA)
    assert models["bp"] == run_models(cli, "bp", "train", write(smooth), *options)["bp"]
    for name in ("ga-bp", "restarts"):
        assert models[name]["details"]["evaluations"] == 4 + 2 * 3


def test_search_preserves_explicit_options(cli, write, smooth):
    options = "--hidden", 5, "--features", "a,c", "--trainer", "lbfgs", "--ensemble", 2
    models = train_ga_bp(cli, write(smooth), *options, *QUICK_GA)
    expected = {"hidden": [5], "inputs_used": ["a", "c"], "trainer": "lbfgs", "ensemble": 2}
    for name in ("ga-bp", "restarts"):
        assert {key: models[name]["details"][key] for key in expected} == expected


def test_initial_weights_search_improves_fitness_of_bp_architecture(cli, write, smooth):
    options = "--fitness", "initial", "--evolve", "weights", "--trainer", "gd"
    models = train_ga_bp(cli, write(smooth), *options)
    details = models["ga-bp"]["details"]
    assert details["hidden"] == models["bp"]["details"]["hidden"]
    assert details["generations"] == 60
    assert details["best_fitness"][-1] < details["best_fitness"][0] / 2


def test_initial_weights_search_trains_best_chromosome_for_fixed_size(cli, write, smooth):
    options = "--fitness", "initial", "--hidden", 4, "--epochs", 1, *QUICK_GA
    details = train_ga_bp(cli, write(smooth), *options)["ga-bp"]["details"]
    assert details["training_curve"][0] == pytest.approx(details["best_fitness"][-1])


def test_initial_weights_search_initializes_like_bp_without_gene_range(cli, write, smooth):
    def get_initial_mean_fitness(*extra_options):
        options = "--fitness", "initial", "--generations", 1, "--hidden", 8, "--epochs", 1
        models = train_ga_bp(cli, write(smooth), *options, *extra_options)
        return models["ga-bp"]["details"]["mean_fitness"][0] / smooth.y.var()

    assert get_initial_mean_fitness() < 1.5
    assert get_initial_mean_fitness("--gene-range", 3) > 10


def test_training_curve_excludes_synthetic_samples(cli, write, smooth):
    data = write(smooth.assign(y=smooth.y + np.random.default_rng(1).normal(size=len(smooth))))
    result = train_ga_bp(cli, data, "--hidden", 2, "--epochs", 5, *QUICK_GA)["ga-bp"]
    details = result["details"]
    assert details["virtual_rows"]
    assert details["training_curve"][-1] == pytest.approx(result["train"]["mse"], rel=1e-3)


def test_search_shrinks_irrelevant_features_and_beats_random_search(cli, write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 20))
    data = write(make_frame(x, x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(0, 0.1, 150)))
    models = train_ga_bp(cli, data, "--epochs", 10)
    scales = list(models["ga-bp"]["details"]["input_scales"].values())
    assert min(scales[:2]) > 3 * np.median(scales[3:])
    assert models["ga-bp"]["test"]["rmse"] < 0.9 * models["restarts"]["test"]["rmse"]


def test_model_learns_step_function_and_predicts_equally_after_reload(cli, write, tmp_path):
    x = np.random.default_rng(0).uniform(0, 10, (300, 2)).round(1)
    data = write(make_frame(x, (np.floor(x) % 2).sum(axis=1)))
    model_path = tmp_path / "model"
    options = "--predict", data, "-o", tmp_path / "p.csv", "--save", model_path
    models = run_models(cli, "compare", data, "--models", "ga-bp", "--generations", 8, *options)
    assert models["ga-bp"]["validation"]["r2"] > 0.6
    reloaded = cli("predict", model_path, data, "-o", "-").csv.prediction
    assert reloaded.equals(pd.read_csv(tmp_path / "p.csv").prediction)


def test_optimizer_pso_replaces_genetic_algorithm(cli, write, smooth):
    options = "--optimizer", "pso", "--hidden", 4, "--epochs", 20, *QUICK_GA
    models = train_ga_bp(cli, write(smooth), *options)
    assert list(models) == ["bp", "pso-bp", "restarts"]
    assert models["pso-bp"]["test"]["r2"] > 0.8
    assert models["restarts"]["details"]["evaluations"] == 12


@pytest.mark.parametrize(
    "options",
    [
        ("--gene-range", 3),
        ("--elite", 2, "--optimizer", "pso"),
        ("--evolve", "inputs", "--fitness", "initial"),
    ],
)
def test_incompatible_search_option_is_rejected(cli, write, smooth, options):
    result = cli("ga-bp", "train", write(smooth), *options)
    assert result.code == 2
    assert options[0] in result.err


@pytest.mark.parametrize(
    ("models", "expected_keys"),
    [
        ("pso-bp", {"epochs", "population"}),
        ("ga-bp,grnn", {"epochs", "population", "sigma"}),
        ("bp", {"epochs"}),
        ("linear,committee", set()),
    ],
)
def test_config_section_applies_to_every_model_with_its_options(write, models, expected_keys):
    path = write("[grnn]\nsigma = 1\n[bp]\nepochs = 3\n[ga-bp]\npopulation = 4\n", "c.toml")
    values = read_config(path, "compare", {"models": models})["grnn"]
    assert values.keys() == {"models", *expected_keys}


def test_model_options_load_without_numpy():
    code = "import sys, grnn_cli.cli.config_file; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
