"""The region near the observations, in which the search may trust the model.

It is stricter than a model's own out-of-distribution score. That score must accept nearly every
row from the training distribution, whereas an optimizer is attracted to the model's errors.
"""

from functools import cached_property

import numpy as np

from grnn_cli.data.scaling import Scaler
from grnn_cli.models.feature_maps import compute_principal_axes, compute_whitening_matrix

MAX_ANCHORS = 2000
MAX_WHITENED_COLUMNS = 200  # with more columns, distances are Euclidean
MIN_REGULARIZATION = 0.01  # added to the variance along each principal axis
RADIUS_FACTOR = 1.5  # the minimum ratio of the radius to the median nearest-neighbor distance
# Among uniformly distributed rows, a ball with 6 times the volume of the median nearest-neighbor
# ball contains a row with probability 98%.
VOLUME_FACTOR = 6
MIN_RADIUS = 0.15  # standard deviations per column, so that replicates cannot make the radius 0
# The radius for experiments is this factor times the larger of the radius for solutions and this
# quantile of the nearest-neighbor distances.
EXPLORATION_RADIUS_FACTOR = 2.5
EXPLORATION_QUANTILE = 0.95


class TrustRegion:
    """A union of balls of equal Mahalanobis radius around the anchors.

    The anchors are the distinct rows of the encoded features `x`, or a random 2,000 of them.
    """

    def __init__(self, x: np.ndarray, is_indicator: np.ndarray) -> None:
        self._scaler = Scaler.fit(x, None, is_indicator)
        self._scaled_x = self._scaler.transform(x)
        distinct_rows = np.unique(self._scaled_x, axis=0)
        anchors = np.random.default_rng(0).permutation(distinct_rows)[:MAX_ANCHORS]
        self._whitening_matrix = _fit_whitening_matrix(anchors)
        self._anchors = self._whiten(anchors)
        # [x, 1] times this matrix is |anchor|² - 2 x·anchor, for each anchor.
        self._distance_terms = np.vstack([-2 * self._anchors.T, (self._anchors**2).sum(axis=1)])

    def find_nearest(self, x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and distances of the `count` observations nearest to one point.

        The distances are Euclidean, in standard deviations, and all observations are searched.
        """
        distances = np.linalg.norm(self._scaled_x - self._scaler.transform(x[None]), axis=1)
        indices = np.argsort(distances, kind="stable")[:count]
        return indices, distances[indices]

    def compute_ood_score(self, x: np.ndarray, is_exploring: bool = False) -> np.ndarray:
        """Return each row's distance to the nearest anchor over the radius: 1 is the boundary."""
        points = self._whiten(self._scaler.transform(x))
        partial_distances = self._compute_partial_distances(points)
        squared_distances = partial_distances.min(axis=1) + (points**2).sum(axis=1)
        solution_radius, exploration_radius = self._radii
        radius = exploration_radius if is_exploring else solution_radius
        return np.sqrt(squared_distances.clip(0)) / radius

    def _whiten(self, scaled_x: np.ndarray) -> np.ndarray:
        return scaled_x if self._whitening_matrix is None else scaled_x @ self._whitening_matrix

    def _compute_partial_distances(self, points: np.ndarray) -> np.ndarray:
        """Return the squared distances to the anchors, minus each point's squared norm."""
        return np.column_stack([points, np.ones(len(points))]) @ self._distance_terms

    @cached_property
    def _radii(self) -> tuple[float, float]:
        """The radius for solutions, and the radius for experiments."""
        anchor_count, column_count = self._anchors.shape
        if anchor_count < 2:
            return 1.0, EXPLORATION_RADIUS_FACTOR
        partial_distances = self._compute_partial_distances(self._anchors)
        np.fill_diagonal(partial_distances, np.inf)
        squared_distances = partial_distances.min(axis=1) + (self._anchors**2).sum(axis=1)
        neighbor_distances = np.sqrt(squared_distances.clip(0))
        median, upper_quantile = np.quantile(neighbor_distances, [0.5, EXPLORATION_QUANTILE])
        factor = max(RADIUS_FACTOR, VOLUME_FACTOR ** (1 / column_count))
        radius = max(median * factor, MIN_RADIUS * column_count**0.5)
        return radius, EXPLORATION_RADIUS_FACTOR * max(upper_quantile, radius)


def _fit_whitening_matrix(scaled_x: np.ndarray) -> np.ndarray | None:
    """Return the matrix that makes distances Mahalanobis, or None for too many columns."""
    row_count, column_count = scaled_x.shape
    if column_count > MAX_WHITENED_COLUMNS:
        return None
    variances, axes = compute_principal_axes(scaled_x)
    # With few rows per column, correlations are often spurious.
    regularization = MIN_REGULARIZATION + column_count / row_count
    return compute_whitening_matrix(variances, axes, regularization)
