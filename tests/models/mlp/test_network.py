"""The MLP, its derivatives and its trainers, against reference implementations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from grnn_cli.models.mlp.config import TrainingConfig
from grnn_cli.models.mlp.network import Architecture, Network, NetworkObjective
from grnn_cli.models.mlp.second_order import GaussNewtonSystem
from grnn_cli.models.mlp.training import train_network
from tests.models.helpers import estimate_gradient

ACTIVATIONS = {
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "relu": lambda z: np.maximum(z, 0),
}
STEP_SIZE = 1e-6


def compute_outputs(architecture, weights, x):
    """Return the outputs before any softmax."""
    sizes = architecture.layer_sizes
    for depth, (fan_in, size) in enumerate(pairwise(sizes), 2):
        layer, weights = np.split(weights, [size * (fan_in + 1)])
        layer = layer.reshape(size, fan_in + 1)
        x = x @ layer[:, :-1].T + layer[:, -1]
        if depth < len(sizes):
            x = ACTIVATIONS[architecture.activation](x)
    return x


def to_probabilities(logits):
    scores = np.exp(np.column_stack([logits, np.zeros(len(logits))]))
    return scores / scores.sum(axis=1, keepdims=True)


def to_dense(jacobian, weight_count):
    return np.column_stack([jacobian.multiply(vector) for vector in np.eye(weight_count)])


def make_problem(activation, loss, row_count=37):
    """Return an architecture, random weights, x and y."""
    rng = np.random.default_rng(0)
    architecture = Architecture((3, 5, 4, 2), activation, loss)
    if loss == "classes":
        y = np.eye(3)[rng.integers(3, size=row_count)]
    else:
        y = rng.normal(size=(row_count, 2))
    weights = rng.normal(size=architecture.weight_count)
    return architecture, weights, rng.normal(size=(row_count, 3)), y


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_outputs_match_reference(activation):
    architecture, weights, x, _ = make_problem(activation, "squared", row_count=1100)
    expected = compute_outputs(architecture, weights, x)
    regressor = Network(architecture, weights, np.arange(3))
    np.testing.assert_allclose(regressor.predict(x), expected, atol=3e-5)
    classifier = Network(replace(architecture, loss="classes"), weights, np.arange(3))
    np.testing.assert_allclose(classifier.predict(x), to_probabilities(expected), atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute", "classes"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_finite_differences(activation, loss):
    architecture, weights, x, y = make_problem(activation, loss)
    objective = NetworkObjective(architecture, x, y, np.float64)
    expected = estimate_gradient(objective.compute_loss, weights, STEP_SIZE)
    np.testing.assert_allclose(objective.compute_loss_and_gradient(weights)[1], expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "classes"])
def test_gauss_newton_matrix_matches_finite_differences(loss):
    architecture, weights, x, y = make_problem("tanh", loss, row_count=300)
    # Its shape is (weights, rows, outputs).
    jacobian = estimate_gradient(lambda w: compute_outputs(architecture, w, x), weights, STEP_SIZE)
    hessians = np.broadcast_to(np.eye(2), (300, 2, 2))
    if loss == "classes":
        p = to_probabilities(compute_outputs(architecture, weights, x))[:, :2]
        hessians = p[:, :, None] * (np.eye(2) - p[:, None, :])
    expected = np.einsum("ark,rkl,brl->ab", jacobian, hessians, jacobian)
    objective = NetworkObjective(architecture, x, y, np.float64)
    _, gram = objective.compute_gram(weights)
    np.testing.assert_allclose(np.tril(gram), np.tril(expected), atol=1e-5)
    dense = to_dense(objective.compute_jacobian(weights)[1], len(weights))
    np.testing.assert_allclose(dense.T @ dense, expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute", "classes"])
def test_row_weights_equal_repeated_rows(loss):
    architecture, weights, x, y = make_problem("tanh", loss)
    counts = np.arange(len(x)) % 4
    weighted = NetworkObjective(architecture, x, y, row_weights=counts)
    repeated = NetworkObjective(architecture, x.repeat(counts, axis=0), y.repeat(counts, axis=0))
    assert weighted.compute_loss(weights) == pytest.approx(repeated.compute_loss(weights), rel=1e-5)
    gradient, gram = weighted.compute_gram(weights)
    expected_gradient, expected_gram = repeated.compute_gram(weights)
    np.testing.assert_allclose(gradient, expected_gradient, atol=1e-3)
    np.testing.assert_allclose(gram, expected_gram, atol=1e-3)


@pytest.mark.parametrize("row_count", [8, 200])
def test_primal_and_dual_systems_match_dense_inverse(row_count, monkeypatch):
    monkeypatch.setattr("grnn_cli.models.mlp.second_order.PRIMAL_WEIGHT_COUNT", 0)
    architecture, weights, x, y = make_problem("tanh", "squared", row_count)
    objective = NetworkObjective(architecture, x, y, np.float64)
    gradient, jacobian = objective.compute_jacobian(weights)
    dense = to_dense(jacobian, len(weights))
    inverse = np.linalg.inv(dense.T @ dense + 0.3 * np.eye(len(weights)))
    system = GaussNewtonSystem(objective, weights)
    np.testing.assert_allclose(system.solve(0.3, gradient), inverse @ gradient, atol=1e-8)
    expected_count = len(weights) - 0.3 * inverse.trace()
    assert system.count_effective_parameters() == pytest.approx(expected_count)


def test_gradient_descent_follows_mean_squared_error():
    architecture, weights, x, y = make_problem("tanh", "squared")

    def compute_mse(point):
        return ((compute_outputs(architecture, point, x) - y) ** 2).mean()

    expected = weights - 0.01 * estimate_gradient(compute_mse, weights, STEP_SIZE)
    config = TrainingConfig("gd", epochs=1, learning_rate=0.01)
    run = train_network(NetworkObjective(architecture, x, y), weights, config)
    np.testing.assert_allclose(run.weights, expected, atol=1e-6)


def test_adam_matches_reference():
    architecture, weights, x, y = make_problem("tanh", "squared", row_count=25)
    config = TrainingConfig("adam", epochs=2, learning_rate=0.01, batch_size=10, weight_decay=0.1)
    run = train_network(NetworkObjective(architecture, x, y), weights, config)
    rng = np.random.default_rng(0)
    batches = [batch for _ in range(2) for batch in np.split(rng.permutation(25), [10, 20])]
    first_moment = second_moment = 0
    for step, batch in enumerate(batches, 1):
        objective = NetworkObjective(architecture, x[batch], y[batch], np.float64)
        _, gradient = objective.compute_loss_and_gradient(weights)
        first_moment = 0.9 * first_moment + 0.1 * gradient
        second_moment = 0.99 * second_moment + 0.01 * gradient**2
        rate = 0.01 * (1 + np.cos(np.pi * step / 7)) / 2
        update = first_moment / (1 - 0.9**step) / np.sqrt(second_moment / (1 - 0.99**step))
        weights = weights * (1 - 0.1 * rate) - rate * update
    np.testing.assert_allclose(run.weights, weights, atol=1e-4)


def test_early_stopping_restores_best_weights():
    rng = np.random.default_rng(0)
    architecture = Architecture((3, 10, 1))
    objective = NetworkObjective(architecture, rng.normal(size=(30, 3)), rng.normal(size=(30, 1)))
    validation = NetworkObjective(architecture, rng.normal(size=(30, 3)), rng.normal(size=(30, 1)))
    config = TrainingConfig("lm", epochs=1000, early_stopping_epochs=6)
    run = train_network(objective, architecture.initialize_weights(rng), config, validation)
    assert run.stop_reason == "validation stop"
    assert np.argmin(run.validation_curve) == len(run.validation_curve) - 7
    assert validation.compute_mean_error(run.weights) == min(run.validation_curve)


def test_nguyen_widrow_gives_equal_norms_and_evenly_spaced_biases():
    layer = Architecture((4, 9, 1)).initialize_weights(np.random.default_rng(0))[:45].reshape(9, 5)
    norm = 1.4 * 9 ** (1 / 4)
    np.testing.assert_allclose(np.linalg.norm(layer[:, :4], axis=1), norm / 2)
    np.testing.assert_allclose(np.abs(layer[:, 4]), np.abs(np.linspace(-norm, norm, 9)), atol=1e-12)
