"""Rolling-origin backtests: fit before a window, and forecast from the origins within it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.series.panel import Panel
from grnn_cli.evaluation.data import EvaluationData
from grnn_cli.evaluation.metrics import FORECAST, Scores, compute_scores
from grnn_cli.experiment.aggregation import ModelRun
from grnn_cli.experiment.common import get_run_seed
from grnn_cli.experiment.result import RequestedOutputs
from grnn_cli.experiment.timeseries.lag_models import fit_lag_models
from grnn_cli.experiment.timeseries.setup import SeriesSetup
from grnn_cli.experiment.timeseries.windows import BacktestWindow
from grnn_cli.forecasting.auto import fit_auto_forecaster
from grnn_cli.forecasting.base import ForecastFitResult, Forecasts


@dataclass(frozen=True, kw_only=True)
class BacktestTask:
    window: BacktestWindow
    models: tuple[str, ...]
    seed: int
    is_calibration: bool = False  # whether its errors calibrate intervals
    needs_importance: bool = False


class ScoredForecasts(NamedTuple):
    y_true: np.ndarray  # shape (origins, horizon); NaN where unobserved
    y_pred: np.ndarray
    naive_errors: np.ndarray  # shape (origins,): the denominator of MASE

    def to_evaluation_data(self) -> EvaluationData:
        """Flatten to one sample per observed value."""
        is_observed = np.isfinite(self.y_true)
        error_scale = np.broadcast_to(self.naive_errors[:, None], self.y_true.shape)
        return EvaluationData(
            task=FORECAST,
            names=("",),
            y_true=self.y_true[is_observed, None],
            y_pred=self.y_pred[is_observed, None],
            error_scale=error_scale[is_observed, None],
        )


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The fitted models of one window, and their forecasts."""

    window: BacktestWindow
    fit: ForecastFitResult
    origins: np.ndarray
    is_scored: np.ndarray  # by origin; the others only calibrate intervals
    y_true: np.ndarray  # shape (origins, horizon); NaN where unobserved or past the window
    forecasts: Forecasts  # by model, shaped like `y_true`

    @property
    def scored_mask(self) -> np.ndarray:
        """Marks the entries of `y_true` that are scored."""
        return np.isfinite(self.y_true) & self.is_scored[:, None]

    @property
    def point_count(self) -> int:
        """The number of distinct points that are scored."""
        indices = self.origins[:, None] + np.arange(self.y_true.shape[1])
        return len(np.unique(indices[self.scored_mask]))

    def score_split(self, panel: Panel, name: str, split: str) -> Scores | None:
        """Return the scores of the model `name` on "train" or "validation", if the fit has them."""
        if split not in self.fit.split_forecasts:
            return None
        origins, forecasts = self.fit.split_forecasts[split]
        y_pred = forecasts[name]
        scored = ScoredForecasts(
            y_true=panel.actual[panel.get_forecast_indices(origins, y_pred.shape[1])],
            y_pred=y_pred,
            naive_errors=panel.compute_naive_error(origins),
        )
        return compute_scores(scored.to_evaluation_data())

    def get_scored_forecasts(self, panel: Panel, name: str) -> ScoredForecasts:
        return ScoredForecasts(
            y_true=self.y_true[self.is_scored],
            y_pred=self.forecasts[name][self.is_scored],
            naive_errors=panel.compute_naive_error(self.origins[self.is_scored]),
        )

    def build_model_run(self, panel: Panel, name: str, details: dict[str, Any]) -> ModelRun:
        return ModelRun(
            train=self.score_split(panel, name, "train"),
            validation=self.score_split(panel, name, "validation"),
            test=self.get_scored_forecasts(panel, name).to_evaluation_data(),
            details=details,
            seconds=self.fit.seconds.get(name),
            importance=self.fit.importance.get(name),
        )


@dataclass(frozen=True, kw_only=True)
class SeriesRuns:
    scored: list[Backtest]  # by repeat, then from the latest window back
    final: Backtest  # fitted to all of DATA, or the first scored run if no output needs that
    calibration: list[Backtest]  # for intervals: one per window of DATA, latest first

    @classmethod
    def from_setup(cls, setup: SeriesSetup, requested: RequestedOutputs) -> Self:
        """Run all the fits that the outputs need, in parallel."""
        config = setup.config
        has_test_file = bool(config.evaluation.test)
        needs_intervals = bool(config.prediction.confidence_levels or requested.model)
        # The errors on a test file never calibrate intervals.
        calibrates_on_scored = needs_intervals and not has_test_file
        scored_windows = setup.backtest_windows
        calibration_windows = [setup.calibration_window]
        if has_test_file:
            scored_windows = [BacktestWindow.from_test_period(setup.panel)]
            calibration_windows = setup.backtest_windows + calibration_windows
        scored_tasks = [
            BacktestTask(
                window=window,
                models=setup.models,
                seed=get_run_seed(config, repeat),
                is_calibration=calibrates_on_scored,
                needs_importance=requested.importance or config.prediction.importance,
            )
            for repeat in range(config.evaluation.repeats)
            for window in scored_windows
        ]

        models = (config.primary_model,) if config.primary_model and scored_tasks else setup.models
        seed = get_run_seed(config, 0)
        scored_fit_is_final = (
            has_test_file and (scored_windows[0].train_stops == setup.panel.ends).all()
        )
        final_tasks = []
        if not scored_fit_is_final and (
            config.series.horizon or requested.model or not scored_tasks
        ):
            final_tasks = [BacktestTask(window=setup.forecast_window, models=models, seed=seed)]
        calibration_tasks = [
            BacktestTask(window=window, models=models, seed=seed, is_calibration=True)
            for window in calibration_windows
            if needs_intervals and window.size
        ]

        # The automatic forecaster distributes its series over a cluster itself.
        map_tasks = parallel.distributed_map if setup.lags else parallel.parallel_map
        tasks = final_tasks + scored_tasks + calibration_tasks
        backtests = map_tasks(partial(run_backtest, setup), tasks, "Backtest and forecast")
        calibration_start = len(final_tasks) + len(scored_tasks)
        scored = backtests[len(final_tasks) : calibration_start]
        first_repeat = scored[: len(scored_windows)] if calibrates_on_scored else []
        return cls(
            scored=scored,
            final=backtests[0],
            calibration=first_repeat + backtests[calibration_start:],
        )

    def get_future_forecasts(self, panel: Panel, name: str) -> np.ndarray:
        """Return the forecasts from the end of each series, with shape (series, horizon)."""
        return self.final.forecasts[name][np.isin(self.final.origins, panel.ends)]


def run_backtest(setup: SeriesSetup, task: BacktestTask) -> Backtest:
    panel = setup.panel
    window = task.window
    if setup.lags:
        fit = fit_lag_models(setup, window, task.models, task.seed, task.needs_importance)
    else:
        fit = fit_auto_forecaster(
            panel, window.train_stops, setup.horizon, task.models, task.seed, setup.holidays
        )
    origins, is_scored = setup.select_origins(window, includes_partial=task.is_calibration)
    indices = panel.get_forecast_indices(origins, setup.horizon)
    is_in_window = indices < window.stops[panel.series_index[origins], None]
    return Backtest(
        window=window,
        fit=fit,
        origins=origins,
        is_scored=is_scored,
        y_true=np.where(is_in_window, panel.actual[indices], np.nan),
        forecasts=fit.model.forecast(panel, origins, setup.horizon),
    )
