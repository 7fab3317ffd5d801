"""Ablation of exogenous variables: the backtest's MAE with each of them removed."""

from dataclasses import replace

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.series.panel import Panel
from grnn_cli.evaluation.metrics import Scores
from grnn_cli.experiment.timeseries.backtest import Backtest
from grnn_cli.experiment.timeseries.windows import divide_rounding_up
from grnn_cli.forecasting.auto import AutoForecaster
from grnn_cli.forecasting.exogenous import ExogenousRegression

MAX_SERIES = 50
MAX_SINGLE_SERIES_ORIGINS = 50
MAX_PANEL_ORIGINS = 400


def ablate_exogenous_variables(panel: Panel, backtest: Backtest, name: str) -> list[Scores] | None:
    """Return the JSON's `input_gains` for the model `name`, on a sample of the origins.

    Only the exogenous regression is refitted; the networks do not use these variables. Returns
    None unless the model is an automatic forecaster with exogenous variables.
    """
    forecaster = backtest.fit.model
    if (
        not isinstance(forecaster, AutoForecaster)
        or not forecaster.regression
        or name not in forecaster.model_names
    ):
        return None
    features = forecaster.regression.features
    train_stops = backtest.window.train_stops
    sample = _sample_origins(panel, backtest, forecaster)
    origins = backtest.origins[sample]
    y_true = backtest.y_true[sample]
    if not features.source_names or not np.isfinite(y_true).any():
        return None
    sample_train_stops = train_stops[np.unique(panel.series_index[origins])]

    def compute_mae(excluded: list[str]) -> float:
        y_pred = backtest.forecasts[name][sample]
        # For a sample of the series, the reference is refitted to the same sample.
        if excluded or len(sample_train_stops) < len(train_stops):
            regression = ExogenousRegression.fit(
                features, panel, sample_train_stops, forecaster.config, excluded
            )
            refitted = replace(forecaster.select_model(name), regression=regression)
            y_pred = refitted.forecast(panel, origins, y_true.shape[1])[name]
        return float(np.nanmean(np.abs(y_pred - y_true)))

    exclusions = {variable: [variable] for variable in features.source_names}
    if len(exclusions) > 1:  # redundant variables each seem useless when removed alone
        exclusions["(all)"] = features.source_names
    reference_mae, *maes = parallel.parallel_map(
        compute_mae, [[], *exclusions.values()], "Exogenous variables"
    )
    return [
        {"input": variable, "mae": reference_mae, "mae_without": mae}
        for variable, mae in zip(exclusions, maes, strict=True)
    ]


def _sample_origins(panel: Panel, backtest: Backtest, forecaster: AutoForecaster) -> np.ndarray:
    """Return indices into `backtest.origins`: scored origins of series that the model forecasts."""
    train_stops = backtest.window.train_stops
    series_index = panel.series_index[backtest.origins]
    is_usable = backtest.is_scored & forecaster.has_enough_history(panel, train_stops)[series_index]
    sampled_series = _subsample_evenly(np.unique(series_index[is_usable]), MAX_SERIES)
    indices = np.flatnonzero(is_usable & np.isin(series_index, sampled_series))
    max_count = MAX_SINGLE_SERIES_ORIGINS if len(train_stops) == 1 else MAX_PANEL_ORIGINS
    return _subsample_evenly(indices, max_count)


def _subsample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    return items[:: max(1, divide_rounding_up(len(items), max_count))]
