"""Stacking and model selection, on synthetic out-of-fold predictions."""

import numpy as np
import pytest

from grnn_cli.models.base import FitResult, Model
from grnn_cli.models.ensembles.stacking import fit_stacking_weights
from grnn_cli.models.model_selection import select_best_model
from tests.models.helpers import make_training_set


def make_noisy_predictions(row_count, *error_stds, seed=0):
    """Return a training set, and out-of-fold predictions with each of `error_stds`."""
    rng = np.random.default_rng(seed)
    training = make_training_set(np.zeros((row_count, 1)), rng.normal(size=row_count))
    y_true = training.y[training.validation_indices]
    return training, [y_true + rng.normal(0, std, y_true.shape) for std in error_stds]


def fit_weights(training, predictions):
    stacking, _ = fit_stacking_weights(training, predictions, np.ones(len(predictions)))
    return stacking.weights


def test_weights_approach_least_squares_on_many_rows():
    training, predictions = make_noisy_predictions(20_000, 1, 2, 100)
    assert fit_weights(training, predictions) == pytest.approx([0.8, 0.2, 0], abs=0.025)


def test_exact_model_gets_all_weight():
    training, predictions = make_noisy_predictions(30, 1, 0, 1)
    assert fit_weights(training, predictions).tolist() == [0, 1, 0]


def test_single_outlier_does_not_exclude_model():
    training, predictions = make_noisy_predictions(60, 1, 1)
    predictions[0][0] += 10
    assert fit_weights(training, predictions)[0] > 0.1


def test_stacked_validation_error_is_not_optimistic():
    """Weights that were fitted to the scored rows would find a useful sum of random models."""
    error_ratios = []
    for seed in range(5):
        training, _ = make_noisy_predictions(60, seed=seed)
        random_predictions = list(np.random.default_rng(100 + seed).normal(size=(20, 60, 1)))
        _, stacked = fit_stacking_weights(training, random_predictions, np.ones(20))
        zero_error = training.compute_validation_error(np.zeros((60, 1)))
        error_ratios.append(training.compute_validation_error(stacked) / zero_error)
    assert np.mean(error_ratios) > 1


def test_temperature_scaling_corrects_underconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 2000)
    labels = (logits > rng.logistic(size=2000)).astype(int)
    training = make_training_set(np.zeros((2000, 1)), labels)
    underconfident = 1 / (1 + np.exp(np.outer(logits[training.validation_indices], [0.5, -0.5])))
    stacking, _ = fit_stacking_weights(training, [underconfident], np.ones(1), fit_temperature=True)
    assert stacking.temperature_scaling.inverse_temperature == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(("error_ratio", "expected"), [(0.97, "blend"), (0.4, "gp")])
def test_selection_prefers_blend_unless_significantly_beaten(error_ratio, expected):
    training, (blend, gp) = make_noisy_predictions(100, 1, 1)
    y_true = training.y[training.validation_indices]
    factor = error_ratio * np.linalg.norm(blend - y_true) / np.linalg.norm(gp - y_true)
    gp = y_true + (gp - y_true) * factor
    fits = {"gp": FitResult(Model(), gp), "blend": FitResult(Model(), blend)}
    assert select_best_model(training, fits) == expected
