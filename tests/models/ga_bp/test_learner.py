"""The GA-BP learner, on arrays."""

import numpy as np
import pytest

from grnn_cli import parallel
from grnn_cli.models.ga_bp.learner import GaBpLearner
from grnn_cli.models.mlp.learner import BpLearner
from grnn_cli.options.models import GeneticOptions, MlpOptions
from tests.models.helpers import make_training_set


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c, d: (1 + a) * (1 + b) ** 3 / (1 + c) / (1 + d) ** 2,
        lambda a, b, c, d: np.sin(3 * a) + b * b + np.exp(c) - d**3,
    ],
)
def test_ga_bp_beats_bp_on_noiseless_data(function):
    error_ratios = []
    for seed in range(3):
        x = np.random.default_rng(seed).random((600, 4))
        y = function(*x.T)
        training = make_training_set(x[:120], y[:120], needs_validation=False)
        bp = BpLearner().fit(training, {})
        ga_bp = GaBpLearner().fit(training, {"bp": bp})
        errors = [np.std(fit.model.predict(x[120:])[:, 0] - y[120:]) for fit in (ga_bp, bp)]
        error_ratios.append(errors[0] / errors[1])
    assert max(error_ratios) < 1.25
    assert np.median(error_ratios) < 0.8


@pytest.mark.parametrize("options", [MlpOptions(), MlpOptions(trainer="lm"), MlpOptions(epochs=60)])
def test_training_curve_has_every_epoch_on_noiseless_data(options):
    x = np.random.default_rng(0).random((80, 2))
    training = make_training_set(x, x[:, 0] / (1 + x[:, 1]), needs_validation=False)
    details = GaBpLearner(options).fit(training, {}).details
    curve = details["training_curve"]
    assert len(curve) == details["epochs"] + 1
    assert curve[0] > 1000 * curve[-1]
    assert len(details["validation_curve"]) in (0, len(curve))
    assert details["epochs"] <= (options.epochs or np.inf)


def test_search_does_not_leak_into_validation_on_noise():
    rng = np.random.default_rng(0)
    training = make_training_set(rng.normal(size=(40, 12)), rng.normal(size=40))
    predictions = GaBpLearner(MlpOptions(epochs=5)).fit(training, {}).oof_predictions
    y_true = training.y[training.validation_indices]
    assert training.compute_losses(predictions, y_true).mean() > 0.95


def test_network_is_independent_of_units_jobs_and_validation(smooth):
    x = smooth.to_numpy()[:60, :3]
    y = smooth.y.to_numpy()[:60]
    learner = GaBpLearner(MlpOptions(epochs=3), genetic=GeneticOptions(generations=2))
    expected = learner.fit(make_training_set(x, y, needs_validation=False), {}).model.predict(x)
    with parallel.use_workers(jobs=3):
        model = learner.fit(make_training_set(x * 37 + 5, y / 1000), {}).model
    np.testing.assert_allclose(model.predict(x * 37 + 5) * 1000, expected, rtol=1e-9)


@pytest.mark.parametrize("learner", [BpLearner(), GaBpLearner()])
def test_learner_respects_sample_weights(learner):
    rng = np.random.default_rng(0)
    is_shifted = np.arange(120) % 2
    x = rng.normal(size=(120, 2))
    y = x[:, 0] + 2 * is_shifted + rng.normal(0, 0.1, 120)
    training = make_training_set(x, y, np.where(is_shifted, 1.8, 0.2), needs_validation=False)
    predictions = learner.fit(training, {}).model.predict(x)[:, 0]
    assert (predictions - x[:, 0]).mean() == pytest.approx(1.8, abs=0.15)


def test_ga_bp_fits_noiseless_function_to_high_precision():
    x = np.random.default_rng(0).random((400, 2))
    y = np.sin(3 * x[:, 0]) * x[:, 1]
    training = make_training_set(x[:150], y[:150], needs_validation=False)
    model = GaBpLearner().fit(training, {}).model
    assert np.median(np.abs(model.predict(x[150:])[:, 0] - y[150:])) < 2e-4


@pytest.mark.parametrize(("row_count", "coefficient"), [(2, 1), (11, 1), (30, 0)])
def test_ga_bp_fits_tiny_datasets_and_constant_targets(row_count, coefficient):
    x = np.linspace(0, 1, row_count)[:, None]
    y = np.hstack([5 + coefficient * x, 1 - coefficient * x])
    model = GaBpLearner().fit(make_training_set(x, y, needs_validation=False), {}).model
    np.testing.assert_allclose(model.predict(x), y, atol=0.55)
