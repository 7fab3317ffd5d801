"""The teacher GP and its genome, against reference formulas."""

from dataclasses import replace

import numpy as np
import pytest

from grnn_cli.models.ga_bp.genome import Genome, unwarp_target, warp_target
from grnn_cli.models.ga_bp.teacher import LikelihoodBlock, TeacherGP, TeacherHyperparameters
from tests.models.helpers import make_training_set

MAX_DISTANCES = np.array([np.inf, np.inf, 0.7])
HYPERPARAMETERS = TeacherHyperparameters(
    input_scales=np.array([[0.5, 2, 1], [1, 0.1, 3]]),
    step_variances=np.array([[0.1, 0, 0.3], [0, 1, 0]]),
    noise_variances=np.array([0.1, 0.02]),
)
PARAMETERS = HYPERPARAMETERS.to_variogram_parameters(MAX_DISTANCES)


def compute_covariance(x, gp):
    """Return the covariance of GP number `gp` on `x`, with its first row as the origin."""

    def compute_variogram(a, b):
        distances = np.minimum(np.abs(a[:, None] - b), MAX_DISTANCES)
        smooth_term = np.sqrt(1 + distances**2 @ HYPERPARAMETERS.input_scales[gp] ** 2) - 1
        step_term = distances @ HYPERPARAMETERS.step_variances[gp]
        return HYPERPARAMETERS.smooth_variances[gp] * smooth_term + step_term

    return compute_variogram(x, x[:1]) + compute_variogram(x[:1], x) - compute_variogram(x, x)


@pytest.mark.parametrize(("row_count", "output_count"), [(3, 1), (32, 1), (45, 20)])
def test_likelihood_terms_match_reference(row_count, output_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 3))
    y = rng.normal(size=(2, row_count, output_count))
    weights = 1 + rng.random(row_count)
    x[:, 2] = x[:, 2].round()
    noise_variances = HYPERPARAMETERS.noise_variances
    terms = LikelihoodBlock(x, weights).compute_likelihood_terms(PARAMETERS, noise_variances, y)
    for gp in range(2):
        matrix = compute_covariance(x, gp) + 100 + np.diag(noise_variances[gp] / weights)
        log_determinant = np.linalg.slogdet(matrix)[1] - np.log(100)
        quadratic_form = np.vdot(y[gp], np.linalg.solve(matrix, y[gp]))
        np.testing.assert_allclose(terms[:, gp], [log_determinant, quadratic_form], rtol=1e-8)


def test_predictions_and_leave_one_out_match_reference():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 3))
    y = rng.normal(size=(20, 2))
    x[:, 2] = x[:, 2].round()
    noise_variances = np.full(20, 0.1)
    matrix = compute_covariance(x, 0) + 1e6
    expected = matrix[:1, 1:] @ np.linalg.solve(matrix[1:, 1:] + 0.1 * np.eye(19), y[1:])
    without_first_row = TeacherGP(x[1:], y[1:], PARAMETERS[0], noise_variances[1:])
    np.testing.assert_allclose(without_first_row.predict(x[:1]), expected, atol=1e-5)
    leave_one_out = TeacherGP(x, y, PARAMETERS[0], noise_variances).predict_leave_one_out()
    np.testing.assert_allclose(leave_one_out[:1], expected, atol=1e-5)


def test_genome_encodes_category_as_one_column_of_codes():
    labels = np.array([2, 0, 1, 2])
    x = np.column_stack([np.eye(3)[labels], [-1, 1, -1, 1], [0, 0, 1, 0], np.eye(2)[labels % 2]])
    training = replace(
        make_training_set(x, x[:, 3:4]),
        feature_names=tuple("abc"),
        feature_index=np.array([0, 0, 0, 1, 1, 2, 2]),
        is_indicator=np.arange(7) != 3,
    )
    expected = np.column_stack([2 * labels, x[:, 3:5], 2 * (labels % 2)])
    np.testing.assert_array_equal(Genome(training, []).to_teacher_inputs(x), expected)


def test_unwarp_target_inverts_warp_and_extrapolates_linearly():
    values = np.linspace(0, 4, 9)
    strength = np.array(0.8)
    restored = unwarp_target(warp_target(values, strength), strength, 4.0)
    np.testing.assert_allclose(restored, values, atol=1e-12)
    extrapolated = unwarp_target(np.arange(5.0, 9), strength, 4.0)
    np.testing.assert_allclose(np.diff(extrapolated), 1 + 0.8 * 4)
