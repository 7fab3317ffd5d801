"""The applicability domain: the region that the training rows cover, for detecting extrapolation.

It is the intersection of a bounding box and a union of ellipsoids, which detects unusual
combinations of features. Each ellipsoid summarizes many rows, so a model file leaks none of them.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from grnn_cli.data.scaling import Scaler, quantize
from grnn_cli.models.base import TrainingSet
from grnn_cli.serializable import serializable

RANGE_MARGIN = 0.25  # the box extends each side of a feature's range by this fraction of it
SMALL_SAMPLE_MARGIN = 8  # divided by the row count and added, since few rows understate the range
MIN_SAMPLE_ROWS = 100
MAX_SAMPLE_ROWS = 2000
MAX_SAMPLE_CELLS = 500_000
MAX_AXIS_COUNT = 24
MAX_CLUSTER_COUNT = 16
MIN_CLUSTER_SIZE = 10
MIN_AXIS_STD = 0.05  # relative to a feature's standard deviation
GLOBAL_COVARIANCE_WEIGHT = 0.02
RADIUS_MARGIN = 1.25  # a factor on the 99% quantile of the distances of held-out rows
CALIBRATION_FOLD_COUNT = 3
POWER_ITERATIONS = 3  # approximate principal axes are sufficient
K_MEANS_ITERATIONS = 8
CELL_BATCH_SIZE = 2**19
SCORE_DECIMALS = 6  # rounding makes a row's score independent of its batch


@serializable("Ellipsoids", keys={"centers": "centres", "whitening_matrices": "whiteners"})
class Ellipsoids:
    """One ellipsoid for each k-means cluster.

    The coordinates are the projections on the principal axes, and the distance from their span.
    """

    origin: np.ndarray  # (columns,)
    axes: np.ndarray  # (columns, axes)
    centers: np.ndarray  # (clusters, axes + 1)
    whitening_matrices: np.ndarray  # (clusters, axes + 1, axes + 1): each maps to the unit ball

    @classmethod
    def fit(cls, x: np.ndarray, rng: np.random.Generator) -> Self:
        origin = x.mean(axis=0)
        axis_count = min(MAX_AXIS_COUNT, max(1, len(x) // 4))
        axes = _estimate_principal_axes(x - origin, axis_count, rng)
        points = _project_rows(x - origin, axes)
        dimension = points.shape[1]
        clusters = _run_k_means(points, rng)
        covariances = np.array([np.cov(cluster.T, bias=True) for cluster in clusters])
        sizes = np.array([len(cluster) for cluster in clusters])[:, None, None]
        # A small cluster's covariance is unreliable, so each is shrunk toward their mean.
        mean_covariance = covariances.mean(axis=0)
        covariances = (sizes * covariances + dimension * mean_covariance) / (sizes + dimension)
        ridge = MIN_AXIS_STD**2 + 0.2 * dimension / len(x)
        covariances += GLOBAL_COVARIANCE_WEIGHT * np.cov(points.T) + ridge * np.eye(dimension)
        return cls(
            origin=origin,
            axes=axes,
            centers=np.array([cluster.mean(axis=0) for cluster in clusters]),
            whitening_matrices=np.linalg.inv(np.linalg.cholesky(covariances)).mT,
        )

    def compute_distances(self, x: np.ndarray) -> np.ndarray:
        """Return each row's Mahalanobis distance to the nearest cluster."""
        points = _project_rows(x - self.origin, self.axes)
        squared_distances = []
        for center, matrix in zip(self.centers, self.whitening_matrices, strict=True):
            squared_distances.append(_compute_squared_norms((points - center) @ matrix))
        return np.sqrt(np.min(squared_distances, axis=0))


@serializable("Region", keys={"center": "middle", "half_width": "reach"})
class ApplicabilityDomain:
    """The box and the ellipsoids, in the units of `scaler`."""

    scaler: Scaler
    center: np.ndarray  # of the box
    half_width: np.ndarray  # infinite for indicator and constant columns
    ellipsoids: Ellipsoids | None  # None if there are too few distinct rows

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        max_rows = max(MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS // training.x.shape[1])
        sample = training.subsample(min(MAX_SAMPLE_ROWS, max_rows))
        scaler = Scaler.fit(sample.x, None, training.is_indicator)
        low, high = scaler.transform(np.array([training.x.min(axis=0), training.x.max(axis=0)]))
        margin = RANGE_MARGIN + SMALL_SAMPLE_MARGIN / len(training)
        is_unbounded = training.is_indicator | (low == high)
        half_width = np.where(is_unbounded, np.inf, (high - low) * (0.5 + margin))
        x = np.unique(quantize(scaler.transform(sample.x)), axis=0)
        ellipsoids = None
        if len(x) >= 2 * MIN_CLUSTER_SIZE:
            rng = training.make_rng("region")
            ellipsoids = _fit_calibrated_ellipsoids(rng.permutation(x), rng)
        return cls(
            scaler=scaler, center=(low + high) / 2, half_width=half_width, ellipsoids=ellipsoids
        )

    def compute_ood_scores(self, x: np.ndarray) -> np.ndarray:
        """Return a score for each row that is 1 at the boundary and grows with the distance."""
        batch_size = max(1, CELL_BATCH_SIZE // x.shape[1])
        scores = np.zeros(len(x))
        for start in range(0, len(x), batch_size):
            batch = slice(start, start + batch_size)
            scaled = quantize(self.scaler.transform(x[batch]))
            scores[batch] = (np.abs(scaled - self.center) / self.half_width).max(axis=1)
            if self.ellipsoids:
                scores[batch] = np.maximum(scores[batch], self.ellipsoids.compute_distances(scaled))
        return scores.round(SCORE_DECIMALS)


def _fit_calibrated_ellipsoids(x: np.ndarray, rng: np.random.Generator) -> Ellipsoids:
    """Fit ellipsoids to `x`, scaled by cross-validation so that they contain held-out rows."""
    folds = np.arange(len(x)) % CALIBRATION_FOLD_COUNT
    oof_distances = [
        Ellipsoids.fit(x[folds != fold], rng).compute_distances(x[folds == fold])
        for fold in range(CALIBRATION_FOLD_COUNT)
    ]
    ellipsoids = Ellipsoids.fit(x, rng)
    min_radius = ellipsoids.axes.shape[1] ** 0.5 + 3  # contains nearly all of a normal distribution
    radius = max(RADIUS_MARGIN * np.quantile(np.concatenate(oof_distances), 0.99), min_radius)
    return replace(ellipsoids, whitening_matrices=ellipsoids.whitening_matrices / radius)


def _estimate_principal_axes(
    centered: np.ndarray, axis_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return at most `axis_count` orthonormal columns, by subspace iteration."""
    if centered.shape[1] <= axis_count:
        return np.eye(centered.shape[1])
    axes = rng.normal(size=(centered.shape[1], axis_count))
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    return axes


def _compute_squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ri,ri->r", rows, rows)


def _project_rows(centered: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the coordinates along `axes`, followed by the distance from their span."""
    projections = centered @ axes
    squared_residuals = _compute_squared_norms(centered) - _compute_squared_norms(projections)
    return np.column_stack([projections, np.sqrt(squared_residuals.clip(0))])


def _run_k_means(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the points of each cluster. Clusters under MIN_CLUSTER_SIZE are dissolved."""
    points_per_cluster = max(2 * MIN_CLUSTER_SIZE, 4 * points.shape[1])
    cluster_count = np.clip(len(points) // points_per_cluster, 1, MAX_CLUSTER_COUNT)
    centers = rng.choice(points, cluster_count, replace=False)
    for _ in range(K_MEANS_ITERATIONS):
        labels = ((centers**2).sum(axis=1) - 2 * points @ centers.T).argmin(axis=1)
        clusters = [points[labels == label] for label in range(len(centers))]
        clusters = [cluster for cluster in clusters if len(cluster) >= MIN_CLUSTER_SIZE] or [points]
        centers = np.array([cluster.mean(axis=0) for cluster in clusters])
    return clusters
