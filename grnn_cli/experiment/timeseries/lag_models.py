"""Fitting of tabular models to the lag features of series."""

import numpy as np

from grnn_cli.data.encoding import Encoder
from grnn_cli.diagnostics import suppress_warnings
from grnn_cli.errors import InputError
from grnn_cli.experiment.common import MAX_TRAIN_SCORE_ROWS
from grnn_cli.experiment.timeseries.setup import SeriesSetup
from grnn_cli.experiment.timeseries.windows import BacktestWindow
from grnn_cli.explanation.permutation import compute_overall_importance
from grnn_cli.forecasting.base import ForecastFitResult, Forecasts, forecast_baselines
from grnn_cli.forecasting.lag_features import LagFeatures, LagForecaster
from grnn_cli.models.model_selection import fit_models
from grnn_cli.options.experiment import NAIVE_MODELS


def fit_lag_models(
    setup: SeriesSetup,
    window: BacktestWindow,
    models: tuple[str, ...],
    seed: int,
    needs_importance: bool,
) -> ForecastFitResult:
    """Fit `models` to the points before `window`. Importance is measured within the window."""
    panel = setup.panel
    features = _build_lag_features(setup, window.train_stops)
    origins = features.find_origins(panel, panel.starts, window.train_stops)
    if not len(origins):
        raise InputError("Every training window ends in a gap. Give a shorter --window.")
    training, target_transform = features.build_training_set(panel, origins, seed)
    learners = setup.config.create_learners(name for name in models if name not in NAIVE_MODELS)
    fits = fit_models(training, learners)

    def to_forecasts(indices: np.ndarray, predictions: Forecasts) -> tuple[np.ndarray, Forecasts]:
        """Return the origins of the training rows `indices`, and forecasts in the series' units."""
        forecasts = {
            name: panel.clip_forecasts(
                origins[indices], target_transform.inverse_transform(values, indices)
            )
            for name, values in predictions.items()
        }
        baselines = forecast_baselines(panel, origins[indices], setup.output_count)
        return origins[indices], baselines | forecasts

    sample = np.arange(0, len(origins), 1 + len(origins) // MAX_TRAIN_SCORE_ROWS)
    train_predictions = {name: fit.model.predict(training.x[sample]) for name, fit in fits.items()}
    oof_predictions = {name: fit.oof_predictions for name, fit in fits.items()}
    importance = {}
    if needs_importance:
        test_origins = features.find_origins(panel, window.cutoffs, window.stops)
        if len(test_origins):
            test, _ = features.build_training_set(panel, test_origins, seed)
            importance = compute_overall_importance(training, fits, test.x, test.y)
    return ForecastFitResult(
        model=LagForecaster(
            features=features,
            models={name: fit.model for name, fit in fits.items()},
            training_origins=origins,
        ),
        details={name: fit.details for name, fit in fits.items()},
        seconds={name: fit.seconds for name, fit in fits.items()},
        split_forecasts={
            "train": to_forecasts(sample, train_predictions),
            "validation": to_forecasts(training.validation_indices, oof_predictions),
        },
        importance=importance,
    )


def _build_lag_features(setup: SeriesSetup, train_stops: np.ndarray) -> LagFeatures:
    panel = setup.panel
    encoder = Encoder(())
    if setup.schema.exogenous_types:
        with suppress_warnings():
            encoder = Encoder.fit(
                panel.exogenous[panel.is_before(train_stops)], needs_variety=False
            )
    return LagFeatures(
        lags=setup.lags,
        transform=setup.transform,
        output_count=setup.output_count,
        is_relative=len(train_stops) > 1 and not setup.config.kernel.fixed_sigma,
        encoder=encoder,
        future_exogenous=setup.schema.future_exogenous,
    )
