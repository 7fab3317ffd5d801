"""Calibration of forecast intervals on backtest errors, and their measured coverage."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grnn_cli.diagnostics import warn
from grnn_cli.experiment.aggregation import IntervalSample, compute_coverage
from grnn_cli.experiment.result import IntervalCoverage
from grnn_cli.experiment.timeseries.backtest import Backtest, SeriesRuns
from grnn_cli.experiment.timeseries.setup import SeriesSetup
from grnn_cli.forecasting.intervals import ErrorScale, ForecastIntervals


@dataclass(frozen=True)
class CalibratedIntervals:
    backtest: ForecastIntervals  # calibrated only on errors before the scored points
    future: ForecastIntervals  # calibrated on all errors within DATA

    @classmethod
    def from_runs(cls, setup: SeriesSetup, runs: SeriesRuns, name: str) -> Self:
        """Calibrate the intervals of the model `name`."""
        panel = setup.panel
        earliest_window = (setup.backtest_windows or [setup.forecast_window])[-1]
        error_scale = ErrorScale(0.0, 0.0)
        if runs.calibration:
            error_scale = ErrorScale.fit(panel, earliest_window.train_stops)

        def calibrate(backtests: list[Backtest]) -> ForecastIntervals:
            scores = [
                error_scale.compute_scores(panel, run.origins, run.forecasts[name], run.y_true)
                for run in backtests
            ]
            return ForecastIntervals(
                error_scale=error_scale,
                scores=np.vstack([np.zeros((0, setup.horizon)), *scores]),
                independent_horizons=sum(run.window.size for run in backtests) / setup.horizon,
            )

        scored_count = 0 if setup.config.evaluation.test else len(setup.backtest_windows)
        return cls(
            backtest=calibrate(runs.calibration[scored_count:]), future=calibrate(runs.calibration)
        )


def measure_coverage(
    setup: SeriesSetup, runs: SeriesRuns, name: str, intervals: CalibratedIntervals
) -> IntervalCoverage | None:
    """Measure the coverage on the scored points, at each level of --interval.

    With --horizon, the mean width is that of the future forecast's interval.
    """
    panel = setup.panel
    results = []
    for level in setup.config.prediction.confidence_levels:
        samples = []
        if intervals.backtest.can_calibrate(level):
            for run in runs.scored:
                samples.append(_predict_backtest_interval(setup, run, name, intervals, level))
        if not samples:
            warn("The history is too short to measure the interval's coverage.")
        coverage = compute_coverage(level, samples)
        if setup.config.series.horizon:
            forecasts = runs.get_future_forecasts(panel, name)
            lower, upper = intervals.future.predict_interval(panel, panel.ends, forecasts, level)
            coverage = replace(coverage, mean_width=float((upper - lower).mean()))
        results.append(coverage)
    if len(results) > 1:
        return replace(results[0], levels=results)
    return results[0] if results else None


def _predict_backtest_interval(
    setup: SeriesSetup, run: Backtest, name: str, intervals: CalibratedIntervals, level: float
) -> IntervalSample:
    y_true = run.y_true[run.is_scored]
    lower, upper = intervals.backtest.predict_interval(
        setup.panel, run.origins[run.is_scored], run.forecasts[name][run.is_scored], level
    )
    is_observed = np.isfinite(y_true)
    return IntervalSample(
        y_true=y_true[is_observed], lower=lower[is_observed], upper=upper[is_observed]
    )
