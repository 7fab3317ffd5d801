"""The covariance function, and the fitted Gaussian process.

The posterior mean is an RBF network: basis functions centered on training rows, and some explicit
features, under a linear output layer. LAPACK is imported lazily: point predictions do not use it.
"""

from functools import cached_property

import numpy as np

from grnn_cli import parallel
from grnn_cli.errors import require_consistent
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model, Prediction, split_rows
from grnn_cli.models.feature_maps import FeatureMap
from grnn_cli.models.linear import LinearMap
from grnn_cli.models.probabilities import softmax
from grnn_cli.serializable import serializable

ROW_BATCH_SIZE = 256
CELL_BATCH_SIZE = 8192  # stays in the CPU cache between array operations
MAX_SQUARED_DISTANCE = 1e4
MAX_GAUSSIAN_SQUARED_DISTANCE = 200  # products of smaller kernel values would be subnormal and slow
RELATIVE_JITTER = 1e-13  # of the trace
JITTER_GROWTH = 100


def compute_squared_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return |p|² - 2p·c + |c|², of shape (points, centers), as one matrix product."""
    point_norms = np.einsum("ri,ri->r", points, points)
    center_norms = np.einsum("ri,ri->r", centers, centers)
    left = np.column_stack([-2 * points, point_norms, np.ones(len(points))])
    right = np.column_stack([centers, np.ones(len(centers)), center_norms])
    squared_distances = left @ right.T
    return np.clip(squared_distances, 0, MAX_SQUARED_DISTANCE, out=squared_distances)


def evaluate_gaussian(squared_distances: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(squared_distances, MAX_GAUSSIAN_SQUARED_DISTANCE))


def evaluate_matern32(squared_distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Matérn 3/2 kernel (1 + r)·exp(-r) for r = √3·d, and its factor exp(-r)."""
    r = np.sqrt(3 * squared_distances)
    decay = np.exp(-r)
    r += 1
    return np.multiply(r, decay, out=r), decay


@serializable(
    "Covariance",
    keys={
        "inverse_length_scales": "scales",
        "matern_weight": "roughness",
        "feature_variances": "variances",
    },
)
class Covariance:
    """The sum of a radial kernel, a linear kernel on explicit features, and the constant 1."""

    inverse_length_scales: np.ndarray  # (columns,)
    matern_weight: float  # of Matérn 3/2 in the radial kernel; the remainder is Gaussian
    feature_map: FeatureMap | None
    feature_variances: np.ndarray  # the prior variance of each explicit feature's coefficient

    def compute_radial_basis(self, x: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """Return the radial kernel, of shape (rows, centers)."""
        scales = self.inverse_length_scales
        matrix = compute_squared_distances(x * scales, centers * scales)
        for start in range(0, matrix.size, CELL_BATCH_SIZE):  # replaces distances in place
            batch = matrix.ravel()[start : start + CELL_BATCH_SIZE]
            kernel = evaluate_gaussian(batch)
            if self.matern_weight:
                matern, _ = evaluate_matern32(batch)
                kernel += self.matern_weight * (matern - kernel)
            batch[:] = kernel
        return matrix

    def compute_features(self, x: np.ndarray) -> np.ndarray:
        return self.feature_map.transform(x).astype(float) if self.feature_map else x[:, :0]

    def compute_matrix(self, x: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """Return the covariance between each row of `x` and each of `centers`."""
        matrix = (
            self.compute_features(x) * self.feature_variances @ self.compute_features(centers).T
        )
        matrix += self.compute_radial_basis(x, centers)
        return np.add(matrix, 1, out=matrix)

    def compute_diagonal(self, x: np.ndarray) -> np.ndarray:
        """Return each row's prior variance. The radial kernel and the constant each add 1."""
        return 2 + self.compute_features(x) ** 2 @ self.feature_variances

    def compute_inverse_factor(self, x: np.ndarray, noise_variances: np.ndarray) -> np.ndarray:
        """Return L⁻¹, where LLᵀ is the covariance of noisy observations at `x`."""
        from grnn_cli.numerics import cholesky

        factor = factorize_with_noise(self.compute_matrix(x, x), noise_variances)
        return cholesky.invert_factor(factor)


@serializable(
    "Rbf", keys={"centers": "centres", "output_layer": "line", "is_classification": "classes"}
)
class RbfNetwork(Model):
    """The posterior mean of a Gaussian process."""

    covariance: Covariance
    centers: np.ndarray
    output_layer: LinearMap  # on the radial basis, followed by the explicit features
    is_classification: bool  # if True, the outputs are logits

    def predict(self, x: np.ndarray) -> np.ndarray:
        center_count = len(self.centers)
        coefficients = self.output_layer.coefficients
        intercept = self.output_layer.intercept
        radial_layer = LinearMap(coefficients[:center_count], intercept)
        feature_layer = LinearMap(coefficients[center_count:], 0 * intercept)

        def predict_batch(batch: np.ndarray) -> np.ndarray:
            basis = self.covariance.compute_radial_basis(batch, self.centers)
            features = self.covariance.compute_features(batch)
            return radial_layer.predict(basis) + feature_layer.predict(features)

        values = np.concatenate(parallel.parallel_map(predict_batch, split_rows(x, ROW_BATCH_SIZE)))
        return softmax(values) if self.is_classification else values

    def to_graph(self, x: Node) -> Node:
        covariance = self.covariance
        scales = covariance.inverse_length_scales
        centers = nodes.make_constant(self.centers * scales, "centers", contains_training_rows=True)
        point = x * nodes.make_constant(scales, "multiplier")
        squared_distances = nodes.compute_squared_distances(centers, point)
        basis = nodes.apply("exp", -0.5 * squared_distances)
        if weight := covariance.matern_weight:
            r = nodes.apply("sqrt", 3 * squared_distances).with_name("radii")
            basis = (1 - weight) * basis + weight * (1 + r) * nodes.apply("exp", -1 * r)
        radial_weights, feature_weights = np.hsplit(
            self.output_layer.coefficients.T, [len(self.centers)]
        )
        basis = basis.with_name("hidden layer")
        y = nodes.apply_dense_layer(radial_weights, self.output_layer.intercept, basis)
        if covariance.feature_map:
            y = y + nodes.matmul(feature_weights, covariance.feature_map.to_graph(x))
        return nodes.softmax(y) if self.is_classification else y


@serializable("GaussianProcess", keys={"noise_variance": "noise", "output_scales": "magnitudes"})
class GaussianProcess(Model):
    """A posterior mean with the predictive standard deviation of a new observation.

    The variance is conditioned only on the first len(`precisions`) centers, so it is conservative.
    """

    network: RbfNetwork
    noise_variance: float  # in the units of the covariance
    precisions: np.ndarray  # the sample weights of those centers
    output_scales: np.ndarray  # (targets,): the standard deviation for a covariance of 1

    def __post_init__(self) -> None:
        require_consistent(len(self.precisions) <= len(self.network.centers))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.network.predict(x)

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        covariance = self.network.covariance
        inverse_factor = self._inverse_factor

        def compute_variances(batch: np.ndarray) -> np.ndarray:
            whitened = covariance.compute_matrix(batch, self._conditioning_rows) @ inverse_factor.T
            return covariance.compute_diagonal(batch) - (whitened**2).sum(axis=1)

        batches = split_rows(x, ROW_BATCH_SIZE)
        variances = np.concatenate(parallel.parallel_map(compute_variances, batches)).clip(0)
        std = np.sqrt(variances + self.noise_variance)[:, None] * self.output_scales
        return Prediction(self.predict(x), ood_score=np.zeros(len(x)), std=std)

    def without_std(self) -> Model:
        return self.network

    def to_graph(self, x: Node) -> Node:
        return self.network.to_graph(x)

    @property
    def _conditioning_rows(self) -> np.ndarray:
        return self.network.centers[: len(self.precisions)]

    @cached_property
    def _inverse_factor(self) -> np.ndarray:
        return self.network.covariance.compute_inverse_factor(
            self._conditioning_rows, self.noise_variance / self.precisions
        )


def factorize_with_noise(matrix: np.ndarray, noise_variances: np.ndarray | float) -> np.ndarray:
    """Add `noise_variances` to the diagonal of `matrix` in place, and return its Cholesky factor.

    Jitter is added, and increased until the factorization succeeds.
    """
    from grnn_cli.numerics import cholesky

    jitter = RELATIVE_JITTER * matrix.trace()
    matrix.flat[:: len(matrix) + 1] += noise_variances
    while (factor := cholesky.factorize(matrix, jitter)) is None:
        jitter *= JITTER_GROWTH
    return factor
