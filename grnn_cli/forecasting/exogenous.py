"""The effects of exogenous variables and dates on each series, in its transformed units.

This is partial pooling: each series' coefficients are shrunk toward those of all series together.
"""

from collections.abc import Container
from typing import Self

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.series.panel import Panel
from grnn_cli.forecasting.bayesian_ridge import RegressionData, solve_pooled
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.exogenous_features import ExogenousFeatures
from grnn_cli.forecasting.histories import Histories
from grnn_cli.forecasting.intermittent import compute_intermittency
from grnn_cli.forecasting.transform import ShiftedLogTransform
from grnn_cli.serializable import serializable

MAX_POOLED_POINTS = 50_000  # with more, the pooled fit uses a sample of the series
MIN_HISTORY_LENGTH = 8  # a shorter series keeps the pooled coefficients
OUTLIER_CLIP = 10  # times the 95% quantile of magnitudes, so that a typo cannot set the scale


@serializable(
    "Regression",
    keys={
        "features": "terms",
        "series_names": "names",
        "scalings": "scales",
        "pooled_coefficients": "pooled",
    },
)
class ExogenousRegression:
    """Fitted coefficients for each training series, and pooled ones for new series."""

    features: ExogenousFeatures
    series_names: tuple[str, ...]
    scalings: np.ndarray  # (series, 2, encoded columns)
    coefficients: np.ndarray  # (series, regressors)
    pooled_coefficients: np.ndarray  # (regressors,)

    @classmethod
    def fit(
        cls,
        features: ExogenousFeatures,
        panel: Panel,
        cutoffs: np.ndarray,
        config: AutoForecastConfig,
        excluded_sources: Container[str] = (),
    ) -> Self:
        """Fit to the points before `cutoffs`, which has one panel index for each series to use."""
        x = features.encode(panel)
        lengths = np.minimum(panel.get_history_lengths(cutoffs), config.max_history_length)
        spans = [slice(stop - length, stop) for stop, length in zip(cutoffs, lengths, strict=True)]
        scalings = np.array([features.fit_scaling(x[span]) for span in spans])

        def build_data(index: int) -> RegressionData:
            span = spans[index]
            groups = list(features.build_groups(panel, span, x[span], scalings[index]))
            y = _transform_target(panel.values[span], panel.seasons, config)
            group_index = []
            for number, group in enumerate(groups):
                has_history = len(y) >= max(group.min_history_length, MIN_HISTORY_LENGTH)
                is_fitted = has_history and group.source not in excluded_sources
                group_index += [number if is_fitted else -1] * group.columns.shape[1]
            return RegressionData(
                x=np.hstack([group.columns for group in groups]),
                y=y,
                is_observed=np.isfinite(panel.actual[span]),
                group_index=np.array(group_index),
            )

        stride = 1 + lengths.sum() // MAX_POOLED_POINTS
        sample = {index: build_data(index) for index in range(0, len(spans), stride)}
        pooled = np.zeros(len(sample[0].group_index))
        if len(sample) > 1:
            pooled = solve_pooled(list(sample.values()))

        def solve_series(index: int) -> np.ndarray:
            return (sample.get(index) or build_data(index)).solve(pooled)

        coefficients = np.array(parallel.parallel_map(solve_series, range(len(spans))))
        return cls(
            features=features,
            series_names=tuple(map(str, panel.names[panel.series_index[cutoffs]])),
            scalings=scalings,
            coefficients=coefficients,
            pooled_coefficients=pooled if len(cutoffs) > 1 else coefficients[0],
        )

    def compute_effects(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Return the effect at each panel index in the series of `origins`. It reads no target."""
        x = self.features.encode(panel)
        effects = np.zeros(len(panel.series_index))
        rows_by_name = {name: row for row, name in enumerate(self.series_names)}
        series_indices, first_indices = np.unique(panel.series_index[origins], return_index=True)
        for series, first_origin in zip(series_indices, origins[first_indices], strict=True):
            span = slice(panel.starts[series], panel.stops[series])
            row = rows_by_name.get(str(panel.names[series]))
            if row is None:
                scaling = self.features.fit_scaling(x[span.start : first_origin])
                coefficients = self.pooled_coefficients
            else:
                scaling = self.scalings[row]
                coefficients = self.coefficients[row]
            for group in self.features.build_groups(panel, span, x[span], scaling):
                group_coefficients, coefficients = np.split(coefficients, [group.columns.shape[1]])
                effects[span] += group.columns @ group_coefficients
        return effects


def _transform_target(
    values: np.ndarray, seasons: tuple[int, ...], config: AutoForecastConfig
) -> np.ndarray:
    """Clip gross outliers in one series, and transform it as `Decomposition` does."""
    if limit := OUTLIER_CLIP * np.quantile(np.abs(values), 0.95):
        values = values.clip(-limit, limit)
    history = Histories.from_series(values)
    intermittency = compute_intermittency(history, seasons, config)
    return ShiftedLogTransform.fit(history, intermittency, config).transform(values)[0]
