"""Boosted trees, against an exhaustive search and on threshold functions."""

import numpy as np
import pytest

from grnn_cli.models.trees.boosting import LEAF_RIDGE, Booster, BoostingConfig, SplitCandidates
from grnn_cli.options.registry import create_learner
from tests.models.helpers import make_training_set


def test_tree_selects_best_split_at_each_depth():
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(80, 3)).astype(float)
    y = rng.normal(size=(80, 2))
    training = make_training_set(x, y, weights=rng.random(80))
    config = BoostingConfig(depth=3, learning_rate=1.0, batches_per_level=1)
    booster = Booster(training, SplitCandidates(training), np.arange(80), config)
    booster.add_trees(1)  # all fifteen candidates fit in one batch
    weights = training.sample_weight
    mean = training.compute_weighted_mean(y)
    residuals = y - mean

    def compute_leaf_values(leaf_index):
        leaf_weights = (leaf_index[:, None] == leaf_index) * weights
        return leaf_weights @ residuals / (leaf_weights.sum(axis=1, keepdims=True) + LEAF_RIDGE)

    def compute_gain(leaf_index):
        return (weights @ (compute_leaf_values(leaf_index) * residuals)).sum()

    leaf_index = np.zeros(80, int)
    for _ in range(3):
        splits = [2 * leaf_index + (column > value) for column in x.T for value in range(5)]
        leaf_index = max(splits, key=compute_gain)
    expected = mean + compute_leaf_values(leaf_index)
    np.testing.assert_allclose(booster.to_model().predict(x), expected, atol=1e-5)


def test_trees_learn_rare_class_defined_by_thresholds():
    x = np.random.default_rng(0).normal(size=(3000, 8))
    is_rare = (x[:, 0] > 1.2) & (x[:, 1] < 0)
    model = create_learner("trees").fit(make_training_set(x[:800], is_rare[:800]), {}).model
    probabilities = model.predict(x[800:])[np.arange(2200), is_rare[800:].astype(int)]
    assert -np.log(probabilities).mean() < 0.02  # the class frequencies alone give 0.22


def test_subsampled_trees_are_validated_on_original_folds(monkeypatch):
    monkeypatch.setattr("grnn_cli.models.trees.learner.MAX_TRAINING_ROWS", 300)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    training = make_training_set(x, np.sign(x[:, 0]) + rng.normal(0, 0.3, 3000))
    predictions = create_learner("trees").fit(training, {}).oof_predictions
    assert training.compute_validation_error(predictions) ** 0.5 == pytest.approx(0.33, abs=0.06)
