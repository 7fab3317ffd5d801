"""The Gaussian process, against reference formulas."""

from dataclasses import replace

import numpy as np
import pytest

from grnn_cli.models.gaussian_process.learner import GpLearner, RbfLearner
from grnn_cli.models.gaussian_process.likelihood import WARP_MARGIN, MarginalLikelihood
from grnn_cli.options.registry import create_learner
from tests.models.helpers import estimate_gradient, make_training_set


def make_data(row_count, seed=0, noise_std=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (row_count, 3))
    return x, np.sin(2 * x[:, 0]) * x[:, 1] + rng.normal(0, noise_std, row_count)


def fit_model(x, y, name="gp"):
    return create_learner(name).fit(make_training_set(x, y, needs_validation=False), {}).model


@pytest.mark.parametrize(
    ("rbf_only", "is_classification"), [(False, False), (True, False), (False, True)]
)
def test_likelihood_gradient_matches_finite_differences(rbf_only, is_classification):
    rng = np.random.default_rng(0)
    x, y = make_data(25)
    targets = np.digitize(y, [-0.5, 0.5]) if is_classification else np.column_stack([y, np.exp(y)])
    training = replace(
        make_training_set(np.column_stack([x, x[:, 0] > 0]), targets, weights=rng.random(25)),
        feature_index=np.array([0, 1, 2, 2]),
        is_indicator=np.arange(4) == 3,
    )
    likelihood = MarginalLikelihood(training, training.y.min(axis=0), rbf_only)
    point = rng.normal(0, 0.3, len(likelihood.prior_precisions))
    expected = estimate_gradient(lambda p: likelihood.compute_loss_and_gradient(p)[0], point, 1e-5)
    np.testing.assert_allclose(likelihood.compute_loss_and_gradient(point)[1], expected, atol=1e-7)


def test_mean_and_std_match_posterior():
    x, y = make_data(40)
    new_x, _ = make_data(5, seed=1)
    model = fit_model(x, y)
    process = model.model.model
    (warp,) = model.model.output_transforms
    covariance = process.network.covariance
    rows = model.transform(x)
    queries = model.transform(new_x)

    def compute_covariance(a, b):
        r = np.linalg.norm((a[:, None] - b) * covariance.inverse_length_scales, axis=2)
        matern = (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
        gaussian = np.exp(-(r**2) / 2)
        radial = covariance.matern_weight * matern + (1 - covariance.matern_weight) * gaussian
        weighted_features = covariance.compute_features(a) * covariance.feature_variances
        return 1 + radial + weighted_features @ covariance.compute_features(b).T

    scaled = model.output_transforms[0].transform(y[:, None])
    values = replace(warp, offset=scaled.min() - WARP_MARGIN).transform(scaled)
    cross_covariance = compute_covariance(queries, rows)
    noisy_covariance = compute_covariance(rows, rows) + process.noise_variance * np.eye(40)
    weights = np.linalg.solve(noisy_covariance, cross_covariance.T).T
    prior_variances = compute_covariance(queries, queries).diagonal() + process.noise_variance
    variances = prior_variances - (weights * cross_covariance).sum(axis=1)
    expected_mean = values.mean() + weights @ (values - values.mean())
    expected_std = variances**0.5 * process.output_scales
    prediction = process.predict_with_diagnostics(queries)
    np.testing.assert_allclose(prediction.mean, expected_mean, atol=1e-4)
    np.testing.assert_allclose(prediction.std[:, 0], expected_std, rtol=1e-5)


def test_std_is_calibrated_and_grows_outside_data():
    model = fit_model(*make_data(100))
    new_x, y_true = make_data(1000, seed=1)
    prediction = model.predict_with_diagnostics(new_x)
    z_scores = (y_true - prediction.mean[:, 0]) / prediction.std[:, 0]
    assert np.std(z_scores) == pytest.approx(1, abs=0.25)
    assert model.predict_with_diagnostics(np.full((1, 3), 6.0)).std > 4 * np.median(prediction.std)


def test_warp_applies_to_skewed_target_but_not_to_linear_target():
    x, y = make_data(60)
    new_x, _ = make_data(300, seed=1)
    skewed_model = fit_model(x, (y + 2) ** 2)
    assert skewed_model.predict(new_x).min() > -1
    assert skewed_model.model.output_transforms[0].strength > 0.5
    x = np.arange(8.0)[:, None]
    assert fit_model(x, 3 * x + 1).predict(np.array([[9.0]])) == pytest.approx(28, rel=0.01)


def test_subset_of_regressors_learns_from_all_rows(monkeypatch):
    monkeypatch.setattr(GpLearner, "max_center_count", 120)
    model = fit_model(*make_data(1500, noise_std=0.4))
    new_x, y_true = make_data(500, seed=1, noise_std=0)
    assert len(model.model.model.network.centers) == 120
    assert np.std(model.predict(new_x)[:, 0] - y_true) < 0.1


def test_subset_of_regressors_keeps_precision_on_noiseless_data(monkeypatch):
    monkeypatch.setattr(RbfLearner, "max_center_count", 100)
    x = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    y = np.sin(2 * x[:, 0]) * x[:, 1]
    assert np.std(fit_model(x[:400], y[:400], "rbf").predict(x[400:])[:, 0] - y[400:]) < 1e-4
