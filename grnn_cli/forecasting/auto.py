"""The automatic method: local GRNNs, global networks and an autoregression, and their blend."""

import time
from dataclasses import replace
from functools import partial
from typing import Self, TypedDict

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.series.panel import Panel
from grnn_cli.forecasting import global_mlp
from grnn_cli.forecasting.autoregression import forecast_with_autoregression
from grnn_cli.forecasting.base import ForecastFitResult, ForecastModel, Forecasts
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.decomposition import (
    Decomposition,
    ForecastBatch,
    estimate_shared_patterns,
)
from grnn_cli.forecasting.exogenous import ExogenousRegression
from grnn_cli.forecasting.exogenous_features import ExogenousFeatures
from grnn_cli.forecasting.histories import extend_horizon
from grnn_cli.forecasting.intermittent import estimate_demand_rate
from grnn_cli.forecasting.local_grnn import forecast_with_local_grnns
from grnn_cli.forecasting.trend import apply_trend_rules
from grnn_cli.models.mlp.network import Network
from grnn_cli.serializable import serializable

AUTO_MODEL_NAMES = ("grnn", "committee", "blend")
MIN_HISTORY_LENGTH = 3
# The weight of the networks grows with the number of training points.
MAX_NETWORK_WEIGHT = 2 / 3
HALF_WEIGHT_POINTS = 300
NO_HOLIDAYS = np.zeros(0, int)


class LocalGrnnDetails(TypedDict):
    """The `details` of the automatic method's `grnn`."""

    spans: tuple[int, ...]


class GlobalMlpDetails(TypedDict):
    """The `details` of the automatic method's `committee`."""

    pooled: int  # the number of networks
    hidden: tuple[int, ...]


class AutoBlendDetails(TypedDict):
    """The `details` of the automatic method's `blend`."""

    shares: dict[str, float]  # the weights before the autoregression is mixed in
    autoregression: bool


@serializable(
    "Automatic", keys={"network_weight": "share", "config": "recipe", "shared_patterns": "shared"}
)
class AutoForecaster(ForecastModel):
    """Holds what is learned across series. The local models are fitted at each origin."""

    models: tuple[str, ...]  # a subset of AUTO_MODEL_NAMES
    networks: tuple[Network, ...]
    network_weight: float  # in the blend; the GRNNs have the remainder
    config: AutoForecastConfig
    shared_patterns: tuple[np.ndarray, ...]  # for each season, for short series
    regression: ExogenousRegression | None

    @property
    def model_names(self) -> tuple[str, ...]:
        return self.models

    def has_enough_history(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        is_long_enough = panel.get_history_lengths(origins) >= MIN_HISTORY_LENGTH
        return is_long_enough & panel.has_variation(origins)

    def predict(self, panel: Panel, origins: np.ndarray, horizon: int) -> Forecasts:
        batches = self._split_batches(panel, origins, horizon)
        # The batches hold the exogenous effects, so the regression is not sent to cluster workers.
        worker_model = replace(self, regression=None)
        results = parallel.distributed_map(worker_model._forecast_batch, batches, "Series")
        order = np.argsort(np.concatenate([batch.origin_indices for batch in batches]))
        return {name: np.vstack([item[name] for item in results])[order] for name in self.models}

    def select_model(self, name: str) -> Self:
        return replace(self, models=(name,) if name in AUTO_MODEL_NAMES else ())

    def get_window_contributions(self, panel: Panel, origin: int) -> tuple[np.ndarray, np.ndarray]:
        (decomposition,) = self.decompose(panel, np.array([origin]), horizon=0)
        _, (weights,) = forecast_with_local_grnns(
            decomposition.remainder, self.config.evaluation_horizon, self.config
        )
        return np.arange(origin - len(weights), origin), weights

    def find_outliers(self, panel: Panel) -> np.ndarray:
        origins = panel.ends[self.has_enough_history(panel, panel.ends)]
        index_batches = [np.zeros(0, int)]
        for item in self.decompose(panel, origins, horizon=0) if self.models else []:
            rows, columns = np.nonzero(item.is_outlier)
            row_origins = origins[item.batch.origin_indices[rows]]
            index_batches.append(row_origins + columns - item.cleaned.width)
        indices = np.sort(np.concatenate(index_batches))
        return indices[np.isfinite(panel.actual[indices])]

    def decompose(self, panel: Panel, origins: np.ndarray, horizon: int) -> list[Decomposition]:
        """Return the decompositions of the histories before `origins`, in batches."""
        decompose_batch = partial(
            Decomposition.from_batch, shared_patterns=self.shared_patterns, config=self.config
        )
        return parallel.parallel_map(decompose_batch, self._split_batches(panel, origins, horizon))

    def _split_batches(
        self, panel: Panel, origins: np.ndarray, horizon: int
    ) -> list[ForecastBatch]:
        effects = (
            self.regression.compute_effects(panel, origins) if self.regression else np.zeros(1)
        )
        return ForecastBatch.split_panel(panel, origins, horizon, effects, self.config)

    def _forecast_batch(self, batch: ForecastBatch) -> Forecasts:
        config = self.config
        decomposition = Decomposition.from_batch(batch, self.shared_patterns, config)
        remainder = decomposition.remainder
        horizon = decomposition.horizon
        model_horizon = min(horizon, config.max_horizon)

        grnn, _ = forecast_with_local_grnns(remainder, model_horizon, config)
        grnn = committee = extend_horizon(grnn, horizon)
        if self.networks:
            committee = global_mlp.forecast_with_networks(self.networks, decomposition, config)
            committee = extend_horizon(committee, horizon)
        forecasts = {
            "grnn": decomposition.recompose(grnn),
            "committee": decomposition.recompose(committee),
        }
        if "blend" not in self.models:
            return forecasts

        blend = grnn + self.network_weight * (committee - grnn)
        if config.autoregression_odds and remainder.width > config.min_autoregression_history:
            autoregression, weight = forecast_with_autoregression(
                decomposition, model_horizon, config
            )
            blend += weight * (extend_horizon(autoregression, horizon) - blend)
        blend = apply_trend_rules(decomposition, decomposition.recompose(blend), config)
        if decomposition.intermittency.any():
            demand_rate = decomposition.recompose(estimate_demand_rate(remainder, config))
            blend += decomposition.intermittency * (demand_rate - blend)
        return forecasts | {"blend": blend}


def fit_auto_forecaster(
    panel: Panel,
    cutoffs: np.ndarray,
    horizon: int,
    models: tuple[str, ...],
    seed: int,
    holidays: np.ndarray = NO_HOLIDAYS,
) -> ForecastFitResult:
    """Fit the named `models` to all points before `cutoffs`. Nothing is selected by validation."""
    start_time = time.perf_counter()
    config = AutoForecastConfig()
    forecaster = AutoForecaster(
        models=tuple(name for name in AUTO_MODEL_NAMES if name in models),
        networks=(),
        network_weight=0.0,
        config=config,
        shared_patterns=(),
        regression=None,
    )
    origins = cutoffs[forecaster.has_enough_history(panel, cutoffs)]
    if len(origins) and (features := ExogenousFeatures.from_panel(panel, cutoffs, holidays)):
        regression = ExogenousRegression.fit(features, panel, origins, config)
        forecaster = replace(forecaster, regression=regression)
    if decompositions := forecaster.decompose(panel, origins, horizon):
        point_count = panel.get_history_lengths(origins).sum()
        forecaster = replace(
            forecaster,
            network_weight=MAX_NETWORK_WEIGHT * point_count / (point_count + HALF_WEIGHT_POINTS),
            shared_patterns=estimate_shared_patterns(decompositions),
        )
        if {"committee", "blend"} & set(models):
            max_length = max(item.cleaned.width for item in decompositions)
            network_horizon = min(horizon, config.max_horizon, max_length - 1)
            networks = global_mlp.fit_networks(decompositions, network_horizon, config, seed)
            forecaster = replace(forecaster, networks=networks)
    weights = {"grnn": 1 - forecaster.network_weight, "committee": forecaster.network_weight}
    details = {
        "grnn": LocalGrnnDetails(spans=config.grnn_spans),
        "committee": GlobalMlpDetails(
            pooled=len(forecaster.networks), hidden=global_mlp.HIDDEN_SIZES
        ),
        "blend": AutoBlendDetails(shares=weights, autoregression=True),
    }
    seconds = {"committee": time.perf_counter() - start_time}
    return ForecastFitResult(model=forecaster, details=details, seconds=seconds)
