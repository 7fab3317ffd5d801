"""Kernel regression and its leave-one-out objective, against reference formulas."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grnn_cli import parallel
from grnn_cli.models.grnn.kernel_sums import sort_spatially
from grnn_cli.models.grnn.leave_one_out import BandwidthData, KernelStructure, LeaveOneOutObjective
from grnn_cli.models.grnn.loops import TILE_SIZE
from grnn_cli.models.grnn.regressor import KernelParameters, KernelRegressor, LeaveOneOutQueries
from tests.models.helpers import estimate_gradient


def compute_reference(x, y, queries, parameters, is_excluded=None):
    """Solve the weighted ridge regression of each query directly."""
    metric = np.diag(parameters.metric) if parameters.metric.ndim == 1 else parameters.metric
    ridge = np.diag([0.0] + [parameters.ridge] * parameters.linear_basis.shape[1])
    estimates = []
    for index, query in enumerate(queries):
        squared_distances = (((x - query) @ metric) ** 2).sum(axis=1)
        if is_excluded is not None:
            squared_distances[is_excluded[index]] = np.inf
        weights = np.exp((squared_distances.min() - squared_distances) / (2 * parameters.sigma**2))
        design = np.column_stack([np.ones(len(x)), (x - query) @ parameters.linear_basis])
        weighted = design.T * (weights / weights.sum())
        estimates.append(np.linalg.solve(weighted @ design + ridge, weighted @ y)[0])
    return np.array(estimates)


@given(
    row_count=st.integers(1, 300),
    column_count=st.integers(1, 12),
    output_count=st.integers(1, 5),
    log_sigma=st.floats(-3, 3),
    seed=st.integers(0, 1000),
)
def test_local_constant_matches_reference(row_count, column_count, output_count, log_sigma, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, column_count))
    y = rng.normal(size=(row_count, output_count))
    queries = rng.normal(size=(21, column_count))
    parameters = KernelParameters.from_sigma(10**log_sigma, column_count)
    estimates, _ = KernelRegressor(x, y, parameters).estimate(queries)
    expected = compute_reference(x, y, queries, parameters)
    np.testing.assert_allclose(estimates, expected, rtol=0, atol=1e-10)


def test_tile_skipping_matches_reference():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    queries = rng.normal(size=(100, 2)) * 2
    y = rng.normal(size=(20_000, 1))
    parameters = KernelParameters.from_sigma(0.03, 2)
    estimates, _ = KernelRegressor(x, y, parameters).estimate(queries)
    expected = compute_reference(x, y, queries, parameters)
    np.testing.assert_allclose(estimates, expected, rtol=0, atol=1e-10)


def test_sort_spatially_gives_compact_tiles():
    points = np.random.default_rng(0).random((64 * TILE_SIZE, 2))
    order = sort_spatially(points)
    assert sorted(order) == list(range(len(points)))
    assert np.ptp(points[order].reshape(64, TILE_SIZE, 2), axis=1).prod(axis=1).sum() < 1.01


def test_local_linear_with_full_metric_matches_reference():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 3))
    y = rng.normal(size=(200, 2))
    queries = rng.normal(size=(30, 3))
    parameters = KernelParameters(0.8, rng.normal(size=(3, 3)), np.eye(3), ridge=0.01)
    regressor = KernelRegressor(x, y, parameters)
    expected = compute_reference(x, y, queries, parameters)
    np.testing.assert_allclose(regressor.estimate(queries)[0], expected, atol=1e-10)
    contributions = regressor.get_sample_contributions(queries[0])
    np.testing.assert_allclose(contributions @ y, expected[0], atol=1e-10)


def test_sample_weights_equal_repeated_rows():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(30, 2))
    y = rng.normal(size=(30, 1))
    counts = rng.integers(1, 4, 30)
    queries = rng.normal(size=(9, 2))
    parameters = KernelParameters(1.0, np.ones(2), np.eye(2), ridge=0.01)
    repeated = np.arange(30).repeat(counts)
    expected = compute_reference(x[repeated], y[repeated], queries, parameters)
    estimates, _ = KernelRegressor(x, y, parameters, counts / 10).estimate(queries)
    np.testing.assert_allclose(estimates, expected, atol=1e-10)


def test_max_leverage_limits_extrapolation():
    x = np.array([[-1.0], [1.0]])
    parameters = KernelParameters(1e9, np.ones(1), np.eye(1), max_leverage=2.0)
    regressor = KernelRegressor(x, x, parameters)
    query = np.array([[2.0]])  # its leverage is 1 + 2²
    expected = pytest.approx(2 * (2 / 5) ** 0.5)
    assert regressor.estimate(query)[0] == expected
    assert regressor.get_sample_contributions(query[0]) @ x == expected


def test_local_linear_handles_collinear_features_and_single_neighbors():
    x = np.linspace(0, 1, 20)[:, None] * [1, 2, 3]
    for sigma in (1e-6, 0.01, 1e6):
        parameters = KernelParameters(sigma, np.ones(3), np.eye(3), ridge=1e-12)
        estimates, _ = KernelRegressor(x, x[:, :1], parameters).estimate(x)
        np.testing.assert_allclose(estimates, x[:, :1], atol=1e-6)


def test_leave_one_out_excludes_rows_within_embargo():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(150, 2))
    y = rng.normal(size=(150, 1))
    group_ids = np.arange(150) // 2
    indices = np.arange(0, 150, 7)
    parameters = KernelParameters.from_sigma(0.4, 2)
    leave_out = LeaveOneOutQueries(indices, group_ids, embargo=1)
    estimates, _ = KernelRegressor(x, y, parameters).estimate(x[indices], leave_out)
    is_excluded = np.abs(group_ids[indices, None] - group_ids) <= 1
    expected = compute_reference(x, y, x[indices], parameters, is_excluded)
    np.testing.assert_allclose(estimates, expected, atol=1e-10)


@pytest.mark.parametrize("sigma", [1e-300, 1e-9, 0.01])
@pytest.mark.parametrize("query", [0.9, 1e6, 1e20, 1e149])
def test_tiny_bandwidth_or_distant_query_gives_nearest_target(sigma, query):
    x = np.array([[0.0], [1.0]])
    y = np.array([[10.0], [20.0]])
    regressor = KernelRegressor(x, y, KernelParameters.from_sigma(sigma, 1))
    assert regressor.estimate(np.array([[query], [1 - query]]))[0].ravel().tolist() == [20, 10]


@pytest.mark.parametrize("is_classification", [False, True])
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("mode", ["single", "per-feature", "full"])
def test_objective_gradient_matches_finite_differences(mode, degree, is_classification):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(60, 3))
    data = BandwidthData(
        x=x,
        y=np.eye(3)[rng.integers(3, size=60)] if is_classification else np.sin(x[:, :2]),
        group_ids=np.arange(60) // 2,
        embargo=0,
        feature_index=np.array([0, 1, 1]),
        is_classification=is_classification,
    )
    initial = KernelParameters(
        sigma=0.9,
        metric=np.ones(3),
        linear_basis=np.eye(3)[:, : 3 * degree],
        ridge=0.05,
        probability_floor=0.05 * is_classification,
    )
    objective = LeaveOneOutObjective(data, KernelStructure(mode, degree), initial, exact=True)
    point = rng.normal(0, 0.2, len(objective.initial_point))
    expected = estimate_gradient(lambda p: objective.compute_loss_and_gradient(p)[0], point, 1e-5)
    np.testing.assert_allclose(objective.compute_loss_and_gradient(point)[1], expected, atol=1e-7)


def test_estimates_are_identical_for_any_thread_count():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(6000, 8))
    queries = rng.normal(size=(9000, 8))
    regressor = KernelRegressor(x, x[:, :1], KernelParameters.from_sigma(0.5, 8))
    estimates = []
    for jobs in (1, 3):
        with parallel.use_workers(jobs):
            estimates.append(replace(regressor).estimate(queries)[0])
    assert (estimates[0] == estimates[1]).all()
