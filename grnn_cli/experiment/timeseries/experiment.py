"""A training command on time series, from its configuration to its result."""

import pandas as pd

from grnn_cli.data.series.sentinels import DEFAULT_SENTINELS
from grnn_cli.diagnostics import collect_warnings, get_warnings
from grnn_cli.evaluation.metrics import FORECAST
from grnn_cli.experiment.aggregation import RunAggregator, compare_models, warn_about_scores
from grnn_cli.experiment.chart_data import ChartData, SeriesForecast
from grnn_cli.experiment.common import build_model_file
from grnn_cli.experiment.result import (
    DatasetMetadata,
    ExperimentResult,
    ModelResult,
    RequestedOutputs,
    get_featured_models,
)
from grnn_cli.experiment.timeseries import metadata
from grnn_cli.experiment.timeseries.ablation import ablate_exogenous_variables
from grnn_cli.experiment.timeseries.backtest import Backtest, SeriesRuns
from grnn_cli.experiment.timeseries.backtest_outputs import (
    build_backtest_frame,
    build_backtest_parity_data,
    score_by_horizon,
)
from grnn_cli.experiment.timeseries.intervals import CalibratedIntervals, measure_coverage
from grnn_cli.experiment.timeseries.predictions import (
    build_forecast_chart_data,
    build_forecast_columns,
    build_forecast_frame,
    explain_forecasts,
    warn_about_history,
)
from grnn_cli.experiment.timeseries.setup import SeriesSetup, SeriesTables
from grnn_cli.forecasting.intervals import ForecastIntervals
from grnn_cli.options.experiment import NAIVE_MODELS, ExperimentConfig
from grnn_cli.options.output import validate_labels
from grnn_cli.serialization.forecaster import Forecaster
from grnn_cli.serialization.format import ModelFile
from grnn_cli.serialization.json_values import to_jsonable

COMPARISON_METRIC = "rmse"  # of the test of GA-BP against BP


@collect_warnings()
def run_series_experiment(
    config: ExperimentConfig, requested: RequestedOutputs
) -> ExperimentResult:
    """Backtest the models, select one, and with --horizon forecast from the end of each series."""
    tables = SeriesTables.read(config)
    setup = SeriesSetup.from_tables(config, tables)
    panel = setup.panel
    schema = setup.schema
    validate_labels(requested.labels, [schema.target, *schema.exogenous_types, *setup.models])

    runs = SeriesRuns.from_setup(setup, requested)
    best_model, selected_model = _select_models(setup, runs)
    intervals = CalibratedIntervals.from_runs(setup, runs, selected_model)
    coverage = measure_coverage(setup, runs, selected_model, intervals)

    backtest_frame = None
    if config.series.horizon:
        output_frame, forecasts = _forecast_future(setup, runs, selected_model, intervals.future)
        if requested.backtest:
            backtest_frame = build_backtest_frame(setup, runs, selected_model, intervals.backtest)
    else:
        output_frame = build_backtest_frame(setup, runs, selected_model, intervals.backtest)
        backtest_frame = output_frame
        forecasts = []
    input_gains = None
    if runs.scored:
        input_gains = ablate_exogenous_variables(panel, runs.scored[0], selected_model)
    models = _aggregate_runs(setup, runs, requested)
    warn_about_history(panel, runs.final.fit.model)
    metadata.warn_about_limitations(setup, tables, runs)
    warn_about_scores(models, selected_model)

    parity = []
    if requested.plots and runs.scored and runs.scored[0].point_count:
        featured_models = get_featured_models(config, models, selected_model)
        parity = [build_backtest_parity_data(setup, runs, featured_models)]
    similar_windows = None
    if count := config.kernel.explain:
        similar_windows = to_jsonable(explain_forecasts(panel, runs.final.fit.model, count))
    data = metadata.build_dataset_metadata(setup, tables)
    model_file = None
    if requested.model:
        model_file = _build_model_file(setup, runs.final, selected_model, intervals.future, data)
    return ExperimentResult(
        config=config,
        task=FORECAST,
        data=data,
        series=metadata.build_series_metadata(setup, input_gains),
        scored_on=metadata.describe_scored_points(setup, tables, runs),
        models=models,
        metric=setup.metric,
        best_model=best_model,
        selected_model=selected_model,
        comparisons=compare_models(models, COMPARISON_METRIC, _compute_overlap(setup)),
        interval=coverage,
        predictions=output_frame,
        backtest_frame=backtest_frame,
        similar_windows=similar_windows,
        model_file=model_file,
        chart_data=ChartData(parity=parity, forecasts=forecasts),
        labels=requested.labels,
        warnings=get_warnings(),
    )


def _select_models(setup: SeriesSetup, runs: SeriesRuns) -> tuple[str, str]:
    """Return the best model, which may be a baseline, and the model whose forecast is written.

    Both are chosen by validation in the earliest window, before any point that is scored. The
    automatic forecaster has no validation scores, so its default model is used.
    """
    primary_model = setup.config.primary_model
    requested_models = setup.requested_models
    earliest = runs.final
    if runs.scored:
        earliest = runs.scored[-1 if setup.config.evaluation.cv else 0]
    scores = {
        name: earliest.score_split(setup.panel, name, "validation") or {} for name in setup.models
    }
    if not all(scores.values()):
        default = "grnn" if setup.lags and "grnn" in requested_models else requested_models[-1]
        return primary_model or default, primary_model or default
    ranking = sorted(scores, key=lambda name: (scores[name][setup.metric], name in NAIVE_MODELS))
    return ranking[0], primary_model or next(name for name in ranking if name in requested_models)


def _forecast_future(
    setup: SeriesSetup, runs: SeriesRuns, name: str, intervals: ForecastIntervals
) -> tuple[pd.DataFrame, list[SeriesForecast]]:
    """Return the rows for -o, and the chart data, which has only the first interval level."""
    panel = setup.panel
    levels = setup.config.prediction.confidence_levels
    forecasts = runs.get_future_forecasts(panel, name)
    columns = build_forecast_columns(panel, panel.ends, forecasts, intervals, levels)
    chart_columns = build_forecast_columns(panel, panel.ends, forecasts, intervals, levels[:1])
    frame = build_forecast_frame(setup.schema, panel, panel.ends, columns)
    return frame, build_forecast_chart_data(panel, chart_columns)


def _aggregate_runs(
    setup: SeriesSetup, runs: SeriesRuns, requested: RequestedOutputs
) -> dict[str, ModelResult]:
    aggregator = RunAggregator(
        task=FORECAST,
        targets=(setup.schema.target,),
        fold_count=setup.fold_count,
        is_time_ordered=True,
        includes_timings=requested.timings,
        forecast_method=setup.method,
    )
    models = {}
    for name in setup.models:
        model_runs = []
        for run in runs.scored or [runs.final]:
            # The automatic forecaster tunes nothing, so its details are those of the final fit.
            fit = run.fit if setup.lags else runs.final.fit
            model_runs.append(run.build_model_run(setup.panel, name, fit.details.get(name, {})))
        by_horizon = None
        if setup.config.series.horizon and runs.scored:
            by_horizon = score_by_horizon(setup, runs, name)
        models[name] = aggregator.aggregate(name, model_runs, by_horizon)
    return models


def _compute_overlap(setup: SeriesSetup) -> float:
    """Return one fold's fraction of the points, or 0 if all runs score the same points."""
    if not setup.config.evaluation.cv:
        return 0.0
    return setup.backtest_windows[0].size / metadata.count_observed_points(setup)


def _build_model_file(
    setup: SeriesSetup,
    final_run: Backtest,
    name: str,
    intervals: ForecastIntervals,
    data: DatasetMetadata,
) -> ModelFile:
    panel = setup.panel
    forecaster = Forecaster(
        name=name,
        schema=setup.schema,
        frequency=panel.frequency,
        seasons=panel.seasons,
        horizon=setup.horizon,
        model=final_run.fit.model.select_model(name),
        intervals=intervals,
        limits=panel.limits,
        missing_codes=DEFAULT_SENTINELS,
        may_cross_zero=panel.may_cross_zero,
    )
    series_metadata = to_jsonable(metadata.build_series_metadata(setup))
    series_count = series_metadata.pop("count")
    return build_model_file(
        setup.config,
        forecaster,
        task=FORECAST,
        data_metadata={
            "rows": data.rows,
            "sha256": data.sha256,
            "features": list(setup.schema.exogenous_types),
            "targets": data.targets,
            "series": series_count,
            **series_metadata,
        },
        validation=final_run.score_split(panel, name, "validation"),
        details=final_run.fit.details.get(name, {}),
    )
