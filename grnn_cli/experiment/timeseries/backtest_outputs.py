"""What a result holds of its backtests: output rows, parity data and scores by horizon."""

import numpy as np
import pandas as pd

from grnn_cli.errors import InputError
from grnn_cli.evaluation.metrics import Scores, compute_scores
from grnn_cli.evaluation.parity import ParityData, build_parity_data
from grnn_cli.experiment.timeseries.backtest import Backtest, ScoredForecasts, SeriesRuns
from grnn_cli.experiment.timeseries.predictions import build_forecast_columns, build_forecast_frame
from grnn_cli.experiment.timeseries.setup import SeriesSetup
from grnn_cli.forecasting.intervals import ForecastIntervals

HORIZON_METRICS = ("mae", "rmse", "smape", "mase", "wape")


def score_by_horizon(setup: SeriesSetup, runs: SeriesRuns, name: str) -> list[Scores]:
    """Score the model `name` at each forecast step that has observed values, over all runs."""
    by_run = [run.get_scored_forecasts(setup.panel, name) for run in runs.scored]
    y_true = np.concatenate([forecasts.y_true for forecasts in by_run])
    y_pred = np.concatenate([forecasts.y_pred for forecasts in by_run])
    naive_errors = np.concatenate([forecasts.naive_errors for forecasts in by_run])
    by_step = []
    for step in range(setup.horizon):
        forecasts = ScoredForecasts(
            y_true=y_true[:, [step]], y_pred=y_pred[:, [step]], naive_errors=naive_errors
        )
        if scores := compute_scores(forecasts.to_evaluation_data()):
            by_step.append({"step": step + 1} | {key: scores[key] for key in HORIZON_METRICS})
    return by_step


def build_backtest_parity_data(
    setup: SeriesSetup, runs: SeriesRuns, models: list[str]
) -> ParityData:
    """Return the parity data of `models` on the scored points of the first repeat."""
    folds = runs.scored[: setup.fold_count]
    rows = pd.concat([_build_point_frame(setup, run) for run in folds], ignore_index=True)
    return build_parity_data(setup.schema.target, "test", rows, models, is_pooled=len(folds) > 1)


def _build_point_frame(setup: SeriesSetup, run: Backtest) -> pd.DataFrame:
    """Return each scored point once, with the forecasts from the earliest origin that covers it."""
    panel = setup.panel
    mask = run.scored_mask
    forecast_indices = panel.get_forecast_indices(run.origins, setup.horizon)[mask]
    indices, first_occurrences = np.unique(forecast_indices, return_index=True)
    columns = {
        "row": panel.row_numbers[indices],
        "series": panel.names[panel.series_index[indices]],
        "time": panel.frequency.to_times(panel.time_ordinals[indices]),
        "actual": panel.actual[indices],
    }
    for name in setup.models:
        columns[name] = run.forecasts[name][mask][first_occurrences]
    return pd.DataFrame(columns)


def build_backtest_frame(
    setup: SeriesSetup, runs: SeriesRuns, selected_model: str, intervals: ForecastIntervals
) -> pd.DataFrame:
    """Return every scored forecast of every model: for --backtest, or for -o without --horizon."""
    has_horizon = bool(setup.config.series.horizon)
    if not runs.scored:
        remedy = "Remove --backtest" if has_horizon else "Give --horizon H"
        raise InputError(f"The series is too short to hold out any points. {remedy}.")
    levels = setup.config.prediction.confidence_levels
    if has_horizon and not all(map(intervals.can_calibrate, levels)):
        levels = ()  # not an error, because the future forecast may still have its interval
    frames = []
    for run_number, run in enumerate(runs.scored, 1):
        frame = _build_run_frame(setup, run, selected_model, intervals, levels)
        if len(runs.scored) > 1:
            frame.insert(1, "run", run_number)
        frame = frame[frame["actual"].notna()]
        frames.append(frame if has_horizon else frame.sort_values("row"))
    return pd.concat(frames, ignore_index=True)


def _build_run_frame(
    setup: SeriesSetup,
    run: Backtest,
    selected_model: str,
    intervals: ForecastIntervals,
    levels: tuple[float, ...],
) -> pd.DataFrame:
    panel = setup.panel
    origins = run.origins[run.is_scored]
    forecasts = {name: run.forecasts[name][run.is_scored] for name in setup.models}
    columns = {}
    if setup.config.series.horizon:  # the column `origin` is the last time that a forecast used
        last_times = panel.frequency.format_times(panel.time_ordinals[origins - 1])
        steps = np.arange(1, setup.horizon + 1)
        columns["origin"], columns["ahead"] = np.broadcast_arrays(last_times[:, None], steps)
    columns["actual"] = run.y_true[run.is_scored]
    columns["prediction"] = forecasts[selected_model]
    columns |= forecasts
    columns |= build_forecast_columns(panel, origins, forecasts[selected_model], intervals, levels)
    return build_forecast_frame(setup.schema, panel, origins, columns, is_future=False)
