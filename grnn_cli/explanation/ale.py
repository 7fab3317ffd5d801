"""Accumulated local effects (ALE; Apley and Zhu, 2020) and mean impact values.

ALE varies a feature of a row only within the grid interval that contains the row. Unlike partial
dependence, it does not evaluate the model at combinations that correlated features never take.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from grnn_cli.data.encoding import Encoder
from grnn_cli.explanation.background import standardize
from grnn_cli.explanation.row_sample import RowSample
from grnn_cli.explanation.shapley import PredictFunction

CURVE_INTERVAL_COUNT = 20
MIN_SURFACE_INTERVAL_COUNT = 5
MAX_SURFACE_INTERVAL_COUNT = 12
MEAN_IMPACT_FRACTION = 0.1


class FeatureGrid(NamedTuple):
    """The grid points of one feature, and the position of each row on that grid."""

    feature: int
    points: np.ndarray  # increasing values, or category codes with similar categories adjacent
    positions: np.ndarray  # (rows,); 1.5 is halfway from point 1 to point 2; NaN if missing


class AleCurve(NamedTuple):
    """The main effect of one feature."""

    points: np.ndarray
    effects: np.ndarray  # (points, outputs), centered so that the mean over the rows is 0


class AleSurface(NamedTuple):
    """The joint effect of two features: both main effects plus their interaction."""

    points: tuple[np.ndarray, np.ndarray]
    effects: np.ndarray  # (first points, second points, outputs); NaN if adjacent cells are empty
    interaction: np.ndarray  # (outputs,); fraction of the variance not due to the main effects


@dataclass(frozen=True)
class AleExplainer:
    """Computes feature effects on `rows`. A feature is an index into `encoder.features`."""

    predict: PredictFunction
    encoder: Encoder
    rows: RowSample
    output_count: int

    def compute_mean_impact(self, feature: int) -> np.ndarray | None:
        """Return the mean change in each output from `value - step` to `value + step`.

        The step is 10% of the absolute value, so a negative value is increased too. The result
        is None for a categorical feature, and for one that is missing in every row.
        """
        observed_indices = np.flatnonzero(~np.isnan(self.rows.values[:, feature]))
        if self.encoder.features[feature].categories or not len(observed_indices):
            return None
        values = self.rows.values[observed_indices, feature]
        step = MEAN_IMPACT_FRACTION * np.abs(values)
        upper_predictions = self._predict_with_values(observed_indices, {feature: values + step})
        lower_predictions = self._predict_with_values(observed_indices, {feature: values - step})
        return (upper_predictions - lower_predictions).mean(axis=0)

    def compute_curve(self, feature: int, interval_count: int = CURVE_INTERVAL_COUNT) -> AleCurve:
        """Return the first-order ALE of `feature`, on at most `interval_count` intervals."""
        grid = self.build_grid(feature, interval_count)
        if len(grid.points) < 2:
            return AleCurve(grid.points, np.zeros((len(grid.points), self.output_count)))
        local_effects, _ = self._compute_local_effects([grid])
        effects = _accumulate_effects(local_effects, axis=0)
        positions = grid.positions[~np.isnan(grid.positions)]
        point_indices = np.arange(len(effects))
        means = [np.interp(positions, point_indices, column).mean() for column in effects.T]
        return AleCurve(grid.points, effects - means)

    def compute_surface(self, first: int, second: int) -> AleSurface | None:
        """Return the joint effect of the features `first` and `second`.

        The result is None if either feature is constant, or if no row has a value for both.
        """
        from scipy.ndimage import distance_transform_edt

        interval_count = int(
            np.clip(
                len(self.rows) ** 0.5 / 2, MIN_SURFACE_INTERVAL_COUNT, MAX_SURFACE_INTERVAL_COUNT
            )
        )
        grids = [self.build_grid(first, interval_count), self.build_grid(second, interval_count)]
        is_complete = ~np.isnan(self.rows.values[:, [first, second]]).any(axis=1)
        if min(len(grid.points) for grid in grids) < 2 or not is_complete.any():
            return None

        # An empty cell takes the local effect of the nearest non-empty cell.
        local_effects, row_counts = self._compute_local_effects(grids)
        nearest_cells = distance_transform_edt(
            row_counts == 0, return_distances=False, return_indices=True
        )
        interaction_effects = _accumulate_effects(local_effects[tuple(nearest_cells)], axis=0)
        interaction_effects = _accumulate_effects(interaction_effects, axis=1)

        first_weights = _compute_interpolation_weights(grids[0])[is_complete]
        second_weights = _compute_interpolation_weights(grids[1])[is_complete]
        point_weights = (first_weights.T @ second_weights)[:, :, None] / is_complete.sum()
        _subtract_main_effects(interaction_effects, point_weights)

        first_curve = self.compute_curve(first, interval_count)
        second_curve = self.compute_curve(second, interval_count)
        main_effects = first_curve.effects[:, None] + second_curve.effects
        has_adjacent_rows = _average_adjacent(_average_adjacent(np.pad(row_counts, 1), 0), 1) > 0
        return AleSurface(
            points=(grids[0].points, grids[1].points),
            effects=np.where(
                has_adjacent_rows[:, :, None], main_effects + interaction_effects, np.nan
            ),
            interaction=_compute_interaction_fraction(
                interaction_effects, main_effects, point_weights
            ),
        )

    def build_grid(self, feature: int, interval_count: int) -> FeatureGrid:
        """Use the distinct values as grid points, or quantiles if a numeric feature has more."""
        values = self.rows.values[:, feature]
        observed_values = values[~np.isnan(values)]
        points = np.unique(observed_values)
        if len(points) < 2:
            positions = values * 0  # preserves NaN
        elif self.encoder.features[feature].categories:
            order = self._order_categories(feature, points)
            positions = np.interp(values, points, np.argsort(order))
            points = points[order]
        else:
            if len(points) > interval_count + 1:
                quantiles = np.linspace(0, 1, interval_count + 1)
                points = np.unique(np.quantile(observed_values, quantiles, method="inverted_cdf"))
            positions = np.interp(values, points, np.arange(len(points)))
        return FeatureGrid(feature=feature, points=points, positions=positions)

    def _order_categories(self, feature: int, codes: np.ndarray) -> np.ndarray:
        """Return the permutation of `codes` that makes similar categories adjacent.

        It sorts by the first principal component of the other features' means per category.
        """
        other_columns = standardize(self.rows.x[:, self.encoder.feature_index != feature])
        if len(codes) < 3 or not other_columns.size:
            return np.arange(len(codes))
        values = self.rows.values[:, feature]
        means = np.array([other_columns[values == code].mean(axis=0) for code in codes])
        scores = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).U[:, 0]
        return np.argsort(scores, kind="stable")

    def _compute_local_effects(self, grids: list[FeatureGrid]) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean finite difference across each grid cell, and each cell's row count.

        The difference is of first order for one grid, and of second order for two. A row that
        lies on a grid point belongs to the cells on both sides, so no interval is empty.
        """
        shape = np.array([len(grid.points) - 1 for grid in grids])
        positions = np.column_stack([grid.positions for grid in grids])
        observed_indices = np.flatnonzero(~np.isnan(positions).any(axis=1))
        lower_cells = np.ceil(positions[observed_indices]) - 1
        upper_cells = np.floor(positions[observed_indices])
        corners = np.array(list(product((0, 1), repeat=len(grids))))
        adjacent_cells = [
            np.where(corner, lower_cells, upper_cells).clip(0, shape - 1).astype(int)
            for corner in corners
        ]
        row_cell_pairs = np.vstack([np.c_[observed_indices, cells] for cells in adjacent_cells])
        row_indices, *cell_indices = np.unique(row_cell_pairs, axis=0).T

        differences = np.zeros((len(row_indices), self.output_count))
        for corner in corners:
            corner_values = {
                grid.feature: grid.points[point_indices]
                for grid, point_indices in zip(grids, cell_indices + corner[:, None], strict=True)
            }
            sign = (-1) ** (len(grids) - corner.sum())
            differences += sign * self._predict_with_values(row_indices, corner_values)

        sums = np.zeros((*shape, self.output_count))
        row_counts = np.zeros(shape)
        np.add.at(sums, tuple(cell_indices), differences)
        np.add.at(row_counts, tuple(cell_indices), 1)
        return sums / np.maximum(row_counts, 1)[..., None], row_counts

    def _predict_with_values(
        self, row_indices: np.ndarray, values_by_feature: dict[int, np.ndarray]
    ) -> np.ndarray:
        """Predict the rows at `row_indices` after replacing the values of some features."""
        x = self.rows.x[row_indices]
        for feature, values in values_by_feature.items():
            columns = np.flatnonzero(self.encoder.feature_index == feature)
            if self.encoder.features[feature].categories:
                x[:, columns] = values[:, None] == np.arange(len(columns))
            else:
                x[:, columns[0]] = values
        return self.predict(x)


def _subtract_main_effects(effects: np.ndarray, point_weights: np.ndarray) -> None:
    """Reduce the surface `effects`, in place, to a pure interaction with a weighted mean of 0."""
    for axis, other_axis in ((0, 1), (1, 0)):
        weights = _average_adjacent(point_weights, axis)
        weighted_sums = (weights * np.diff(effects, axis=axis)).sum(axis=other_axis, keepdims=True)
        total_weights = weights.sum(axis=other_axis, keepdims=True)
        local_effects = weighted_sums / np.where(total_weights, total_weights, 1)
        effects -= _accumulate_effects(local_effects, axis)
    effects -= (point_weights * effects).sum(axis=(0, 1))


def _compute_interaction_fraction(
    interaction_effects: np.ndarray, main_effects: np.ndarray, point_weights: np.ndarray
) -> np.ndarray:
    """Return, per output, the interaction's variance divided by the sum of both variances."""
    output_count = main_effects.shape[-1]
    weighted_effects = point_weights**0.5 * np.array([interaction_effects, main_effects])
    interaction_std, main_std = np.hypot.reduce(
        weighted_effects.reshape(2, -1, output_count), axis=1
    )
    total_std = np.hypot(interaction_std, main_std)
    return (interaction_std / np.where(total_std, total_std, 1)) ** 2


def _compute_interpolation_weights(grid: FeatureGrid) -> np.ndarray:
    """Return each row's linear interpolation weights on the grid, with shape (rows, points)."""
    return np.maximum(0, 1 - np.abs(grid.positions[:, None] - np.arange(len(grid.points))))


def _accumulate_effects(local_effects: np.ndarray, axis: int) -> np.ndarray:
    return np.cumulative_sum(local_effects, axis=axis, include_initial=True)


def _average_adjacent(values: np.ndarray, axis: int) -> np.ndarray:
    return (np.delete(values, 0, axis) + np.delete(values, -1, axis)) / 2
