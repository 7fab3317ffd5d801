import numpy as np
import pytest

from grnn_cli.numerics import lbfgs, simd_cholesky


def test_lbfgs_minimizes_rosenbrock_function():
    def evaluate_rosenbrock(point):
        a, b = point
        residual = b - a**2
        gradient = np.array([-400 * a * residual - 2 * (1 - a), 200 * residual])
        return 100 * residual**2 + (1 - a) ** 2, gradient

    point = lbfgs.minimize(
        evaluate_rosenbrock, np.array([-1.2, 1]), max_iterations=200, tolerance=0
    )
    np.testing.assert_allclose(point, 1, atol=1e-5)


@pytest.mark.parametrize("size", [1, 4, 15, 16, 17, 70])
def test_simd_cholesky_matches_numpy(size):
    rng = np.random.default_rng(size)
    factor = rng.normal(size=(size, size))
    b = rng.normal(size=size)
    inverse = np.linalg.inv(factor @ factor.T + 0.5 * np.eye(size))
    lower = np.tril(factor @ factor.T)
    np.testing.assert_allclose(simd_cholesky.solve(lower, 0.5, b), inverse @ b, atol=1e-10)
    assert simd_cholesky.compute_inverse_trace(lower, 0.5) == pytest.approx(inverse.trace())
    assert simd_cholesky.solve(-lower, 0.0, b) is None
