"""Preparation of a forecasting experiment: its series, seasons, models and backtest windows."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from grnn_cli.data.series.column_roles import infer_series_schema
from grnn_cli.data.series.panel import Panel
from grnn_cli.data.series.panel_builder import read_panel
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.data.series.sentinels import DEFAULT_SENTINELS, mask_sentinels
from grnn_cli.errors import InputError
from grnn_cli.experiment.common import read_data_and_test
from grnn_cli.experiment.timeseries import model_choice
from grnn_cli.experiment.timeseries.windows import (
    MAX_TEST_ORIGINS,
    TARGET_ORIGIN_COUNT,
    BacktestWindow,
    count_held_out_points,
)
from grnn_cli.forecasting import auto
from grnn_cli.forecasting.calendar import get_public_holidays
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.intermittent import count_intermittent_series
from grnn_cli.forecasting.lag_features import select_default_lags, validate_transform
from grnn_cli.forecasting.seasonality import detect_season
from grnn_cli.formatting import format_count
from grnn_cli.io.loading import read_secondary_table
from grnn_cli.io.table import Table
from grnn_cli.options import compatibility
from grnn_cli.options.experiment import NAIVE_MODELS, ExperimentConfig

MAX_SMAPE_ZERO_FRACTION = 0.02  # of the points; with more at or below 0, WAPE ranks the models
MIN_INTERMITTENT_FRACTION = 0.25  # of the series; from this fraction on, RMSE ranks the models
MIN_CALIBRATION_POINTS = 10  # over all series, if they are long enough


@dataclass(frozen=True)
class SeriesTables:
    data: Table
    test: Table | None
    future: Table | None  # future exogenous values, from --predict

    @classmethod
    def read(cls, config: ExperimentConfig) -> Self:
        data, test = read_data_and_test(config)
        path = config.prediction.predict
        future = read_secondary_table(path, config.reader, data) if path else None
        return cls(data=data, test=test, future=future)


@dataclass(frozen=True, kw_only=True)
class SeriesSetup:
    """Everything that is decided before any model is fitted. It is sent to cluster workers."""

    config: ExperimentConfig
    schema: SeriesSchema
    panel: Panel
    requested_models: tuple[str, ...]  # the models that may be selected
    lags: tuple[int, ...]  # empty for the automatic forecaster
    output_count: int  # steps that a lag model predicts at once
    backtest_windows: list[BacktestWindow]  # latest first; empty if the series are too short
    calibration_window: BacktestWindow  # precedes the backtests, and calibrates their intervals
    metric: str  # ranks the models
    holidays: np.ndarray

    @classmethod
    def from_tables(cls, config: ExperimentConfig, tables: SeriesTables) -> Self:
        options = config.series
        schema, panel = _read_series(config, tables)
        uses_lags = model_choice.needs_lag_features(config, schema)
        if uses_lags:
            requested_models = model_choice.choose_lag_models(config, schema)
            output_count = model_choice.count_model_outputs(config, schema)
        else:
            requested_models = model_choice.choose_automatic_models(config, schema)
            output_count = 0

        # Seasons, lags and the metric must depend only on points before any that is scored.
        window_lengths = count_held_out_points(panel, options.horizon, config.evaluation)
        fold_count = config.evaluation.cv or 1
        if tables.test:
            train_stops = BacktestWindow.from_test_period(panel).train_stops
        else:
            cutoffs = np.maximum(panel.ends - fold_count * window_lengths, panel.starts + 1)
            train_stops = BacktestWindow.from_cutoffs(panel, cutoffs, panel.ends).train_stops
        seasons = _choose_seasons(options.season, panel, train_stops)
        panel = replace(panel, seasons=seasons, limits=(options.floor, options.cap))
        lags: tuple[int, ...] = ()
        min_history = auto.MIN_HISTORY_LENGTH
        if uses_lags:
            validate_transform(panel, options.transform or "", not options.horizon)
            lags = options.explicit_lags or select_default_lags(
                panel.get_histories(train_stops), seasons
            )
            min_history = max(lags) + output_count
            _validate_history_length(panel, min_history, tables.data.source)

        *backtest_windows, calibration_window = _build_windows(
            panel, window_lengths, fold_count, min_history
        )
        if not backtest_windows[-1].size:
            compatibility.SHORT_SERIES.reject(config.evaluation)
            backtest_windows = []
        region = options.holidays
        return cls(
            config=config,
            schema=schema,
            panel=panel,
            requested_models=requested_models,
            lags=lags,
            output_count=output_count,
            backtest_windows=backtest_windows,
            calibration_window=calibration_window,
            metric=_choose_metric(panel, train_stops),
            holidays=get_public_holidays(region, panel) if region else auto.NO_HOLIDAYS,
        )

    @property
    def models(self) -> tuple[str, ...]:
        """The baselines and the requested models. Intermittent demand adds the baseline `mean`."""
        mean = ("mean",) if self.metric == "rmse" and not self.lags else ()
        return tuple(dict.fromkeys((*NAIVE_MODELS, *mean, *self.requested_models)))

    @property
    def method(self) -> str:
        """The JSON's name for the forecasting method."""
        return "windows" if self.lags else "automatic"

    @property
    def horizon(self) -> int:
        return self.config.series.horizon or 1

    @property
    def fold_count(self) -> int:
        return self.config.evaluation.cv or 1

    @property
    def transform(self) -> str:
        return self.config.series.transform or "additive"

    @property
    def forecast_window(self) -> BacktestWindow:
        """Trains on the whole history, and covers the horizon after it."""
        ends = self.panel.ends
        return BacktestWindow(train_stops=ends, cutoffs=ends, stops=ends + self.horizon)

    def select_origins(
        self, window: BacktestWindow, includes_partial: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `BacktestWindow.select_origins`. Without --horizon, every point is an origin."""
        if not self.config.series.horizon:
            max_count = window.size
        elif self.config.evaluation.test:
            max_count = MAX_TEST_ORIGINS
        else:
            max_count = TARGET_ORIGIN_COUNT
        return window.select_origins(self.horizon, max_count, includes_partial)


def _read_series(config: ExperimentConfig, tables: SeriesTables) -> tuple[SeriesSchema, Panel]:
    schema = infer_series_schema(
        tables.data, config.columns, config.series, tables.future, tables.test
    )
    panel = read_panel(schema, tables.data, config.series.horizon or 0, tables.test, tables.future)
    panel = mask_sentinels(panel, DEFAULT_SENTINELS, schema.target)
    if tables.test and np.isnan(panel.actual[~panel.is_history]).all():
        raise InputError(f"{tables.test.source} has no value within the steps that are forecast.")
    return schema, panel


def _validate_history_length(panel: Panel, min_length: int, source: str) -> None:
    max_length = int((panel.ends - panel.starts).max())
    if max_length < min_length:
        raise InputError(
            f"{source} has {format_count(max_length, 'point')}, but one window and its targets "
            f"need {min_length:,}. Give a shorter --window, or --strategy recursive."
        )


def _build_windows(
    panel: Panel, window_lengths: np.ndarray, fold_count: int, min_history: int
) -> list[BacktestWindow]:
    """Return consecutive windows, latest first: one per fold, then the calibration window.

    Each leaves at least `min_history` points for training, so the earliest ones may be empty.
    """
    offsets = [fold * window_lengths for fold in range(fold_count + 1)]
    calibration_lengths = np.maximum(window_lengths, MIN_CALIBRATION_POINTS // len(window_lengths))
    offsets.append(offsets[-1] + calibration_lengths)
    boundaries = [
        np.clip(panel.ends - offset, panel.starts + min_history, panel.ends) for offset in offsets
    ]
    return [
        BacktestWindow.from_cutoffs(panel, cutoffs, stops)
        for stops, cutoffs in pairwise(boundaries)
    ]


def _choose_metric(panel: Panel, train_stops: np.ndarray) -> str:
    """Return the ranking metric: sMAPE, unless the series have zeros.

    sMAPE needs positive values. For intermittent demand, any absolute error favors forecasts of 0.
    """
    histories = [history for history in panel.get_histories(train_stops) if len(history)]
    histories_with_zeros = [
        history
        for history in histories
        if history.min() <= AutoForecastConfig.zero_demand_threshold * history.mean()
    ]
    intermittent_count = count_intermittent_series(histories_with_zeros, panel.seasons)
    if intermittent_count >= MIN_INTERMITTENT_FRACTION * len(histories):
        return "rmse"
    zero_fraction = np.mean(panel.values[panel.is_before(train_stops)] <= 0)
    return "wape" if zero_fraction > MAX_SMAPE_ZERO_FRACTION else "smape"


def _choose_seasons(
    explicit_season: int | None, panel: Panel, train_stops: np.ndarray
) -> tuple[int, ...]:
    """Return the seasonal periods: --season, the calendar's, or for undated series detected ones.

    A secondary calendar season needs two complete cycles. --season 1 means no season.
    """
    calendar_seasons = panel.frequency.seasons
    if explicit_season and calendar_seasons[:1] != (explicit_season,):
        return (explicit_season,) if explicit_season > 1 else ()
    if panel.frequency.unit == "step":
        return detect_season(panel.get_histories(train_stops))
    max_length = (panel.ends - panel.starts).max()
    secondary = tuple(season for season in calendar_seasons[1:] if 2 * season <= max_length)
    return calendar_seasons[:1] + secondary
