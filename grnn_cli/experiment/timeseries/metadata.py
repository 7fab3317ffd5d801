"""Descriptions of a forecasting experiment's data and backtest, and warnings about them."""

import numpy as np

from grnn_cli.diagnostics import warn
from grnn_cli.evaluation.metrics import Scores
from grnn_cli.experiment.result import DatasetMetadata, SeriesMetadata
from grnn_cli.experiment.timeseries.backtest import SeriesRuns
from grnn_cli.experiment.timeseries.setup import SeriesSetup, SeriesTables
from grnn_cli.experiment.timeseries.windows import BacktestWindow
from grnn_cli.formatting import format_count

MIN_TREND_CORRELATION = 0.7  # of a series with time
MIN_TREND_POINTS = 4


def count_observed_points(setup: SeriesSetup) -> int:
    panel = setup.panel
    return int(np.isfinite(panel.actual[panel.is_history]).sum())


def build_dataset_metadata(setup: SeriesSetup, tables: SeriesTables) -> DatasetMetadata:
    table = tables.data
    dropped_count = 0
    if _has_one_point_per_row(setup):
        dropped_count = table.row_count - count_observed_points(setup)
    return DatasetMetadata(
        rows=int(setup.panel.is_history.sum()),
        rows_dropped=dropped_count,
        features=[f"lag {lag}" for lag in setup.lags] + list(setup.schema.exogenous_types),
        targets=(setup.schema.target,),
        file=table.source,
        sha256=table.sha256,
        layout=table.layout,
        test_sha256=tables.test.sha256 if tables.test else None,
    )


def build_series_metadata(
    setup: SeriesSetup, input_gains: list[Scores] | None = None
) -> SeriesMetadata:
    panel = setup.panel
    schema = setup.schema
    uses_lags = bool(setup.lags)
    strategy = "direct" if setup.output_count > 1 else "recursive"
    return SeriesMetadata(
        count=len(panel.names),
        id=schema.id_column,
        time=schema.time_columns,
        frequency=panel.frequency.name,
        season=panel.season,
        seasons=panel.seasons,
        horizon=setup.config.series.horizon,
        method=setup.method,
        lags=setup.lags if uses_lags else None,
        transform=setup.transform if uses_lags else None,
        strategy=strategy if uses_lags else None,
        known_inputs=schema.future_exogenous if uses_lags or schema.future_exogenous else None,
        input_gains=input_gains,
    )


def describe_scored_points(setup: SeriesSetup, tables: SeriesTables, runs: SeriesRuns) -> str:
    """Return the JSON's `scored_on`. `check` compares this text, so its wording is fixed."""
    if not runs.scored:
        return "no backtest"
    options = setup.config.evaluation
    has_horizon = bool(setup.config.series.horizon)
    first_run = runs.scored[0]
    window_lengths = first_run.window.stops - first_run.window.cutoffs
    series_count = len(window_lengths)
    origin_count = int(first_run.is_scored.sum())
    repeats = f", {options.repeats} times" if options.repeats > 1 else ""
    origins = f", from {origin_count:,} origins" if origin_count > series_count else ""
    if tables.test:
        points = format_count(first_run.point_count, "point")
        return f"{points} of {tables.test.source}{origins if has_horizon else ''}{repeats}"
    if options.cv:
        return f"{options.cv} backtests in time order{repeats}"
    points = f"the last {format_count(int(window_lengths.max()), 'point')}"
    if series_count > 1:
        points += " or fewer of each series" if np.ptp(window_lengths) else " of each series"
    return points + (origins if has_horizon else ", one step ahead") + repeats


def warn_about_limitations(setup: SeriesSetup, tables: SeriesTables, runs: SeriesRuns) -> None:
    """Warn about properties of the data and options that weaken the forecast or its scores."""
    if not runs.scored:
        warn("The history is too short for a backtest, so the forecast's error is unknown.")
    if tables.test and _has_one_point_per_row(setup):
        unscored_count = tables.test.row_count - runs.scored[0].point_count
        if unscored_count > 0:
            warn(
                f"Did not score {format_count(unscored_count, 'test row')}, where the value is "
                "blank or beyond the forecast horizon."
            )
    if runs.scored:
        _warn_about_end_dates(setup, runs.scored[0].window)
    _warn_about_model_assumptions(setup)
    _warn_about_exogenous_variables(setup, has_scores=bool(runs.scored))


def _has_one_point_per_row(setup: SeriesSetup) -> bool:
    return not (setup.schema.resample_period or setup.schema.wide_layout)


def _warn_about_end_dates(setup: SeriesSetup, window: BacktestWindow) -> None:
    """Warn if the common end of training cost some series their scores or their last points."""
    panel = setup.panel
    last_steps = panel.step_numbers[window.stops - 1]
    is_unscored = (window.cutoffs == window.stops) & (window.train_stops == window.stops)
    ended_early = is_unscored & (last_steps < last_steps.max())
    loses_history = setup.config.evaluation.test and (window.train_stops < window.cutoffs).any()
    if not (ended_early.any() or loses_history):
        return
    cutoffs = window.cutoffs[window.cutoffs < window.stops]
    date = panel.frequency.format_times(panel.time_ordinals[cutoffs].min(keepdims=True))[0]
    message = (
        f"The series end at different dates, so the scored models were trained only on data "
        f"before {date}."
    )
    if ended_early.any():
        message += f" Series that ended by then are not scored: {ended_early.sum():,}."
    warn(message)


def _warn_about_model_assumptions(setup: SeriesSetup) -> None:
    panel = setup.panel
    histories = panel.get_histories(panel.ends)
    if setup.transform == "none" and any(map(_has_trend, histories)):
        warn(
            "The series has a trend, and with --transform none a GRNN cannot leave the range of "
            "its past values. --transform additive follows trends."
        )
    if len(setup.lags) == 1 and setup.transform != "none":
        warn("A single lag is constant after its level is removed; try --transform none.")
    if not setup.lags and panel.seasons and max(map(len, histories)) < 2 * panel.season:
        warn(
            f"The history is shorter than two seasons of {panel.season} points, so the seasonal "
            "pattern is uncertain."
        )


def _warn_about_exogenous_variables(setup: SeriesSetup, has_scores: bool) -> None:
    history = setup.panel.exogenous[setup.panel.is_history]
    if setup.schema.future_exogenous and has_scores:
        warn("The scores assume that future values of the exogenous variables are known exactly.")
    for name in setup.schema.future_exogenous:
        if history[name].nunique() < 2:
            warn(f"{name!r} never varies in the history, so its effect cannot be estimated.")
    if missing_count := int(history.isna().to_numpy().sum()):
        warn(
            f"Filled {format_count(missing_count, 'missing value')} of exogenous variables with "
            "their median."
        )


def _has_trend(values: np.ndarray) -> bool:
    if len(values) < MIN_TREND_POINTS or not np.ptp(values):
        return False
    correlation = np.corrcoef(values / np.ptp(values), range(len(values)))[0, 1]
    return abs(correlation) > MIN_TREND_CORRELATION
