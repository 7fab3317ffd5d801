"""A training command on a table, from its configuration to its result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from grnn_cli import parallel
from grnn_cli.diagnostics import collect_warnings, emit_warnings, get_warnings, suppress_warnings
from grnn_cli.evaluation.metrics import compute_scores
from grnn_cli.evaluation.thresholds import count_positives, evaluate_thresholds
from grnn_cli.experiment.aggregation import (
    IntervalSample,
    RunAggregator,
    compare_models,
    compute_coverage,
    warn_about_scores,
)
from grnn_cli.experiment.chart_data import ChartData
from grnn_cli.experiment.common import build_model_file
from grnn_cli.experiment.result import (
    DatasetMetadata,
    ExperimentResult,
    IntervalCoverage,
    ModelResult,
    PositiveClass,
    RequestedOutputs,
    get_featured_models,
)
from grnn_cli.experiment.tabular.chart_data import build_chart_data
from grnn_cli.experiment.tabular.fitting import FittedModels
from grnn_cli.experiment.tabular.output_rows import build_output_frame, build_test_output_frame
from grnn_cli.experiment.tabular.predictions import warn_about_extrapolation
from grnn_cli.experiment.tabular.runs import (
    ModelPredictions,
    TabularRun,
    TabularRunner,
    predict_samples,
)
from grnn_cli.experiment.tabular.setup import TabularSetup
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.options.output import validate_labels
from grnn_cli.options.registry import MODELS
from grnn_cli.serialization.format import ModelFile
from grnn_cli.serialization.json_values import MAX_JSON_ROWS, to_jsonable
from grnn_cli.validation.splits import Split


@collect_warnings()
def run_tabular_experiment(
    config: ExperimentConfig, requested: RequestedOutputs
) -> ExperimentResult:
    """Fit and score the models on each split, select one, and refit it if it is applied."""
    setup = TabularSetup.from_config(config)
    config = setup.config
    schema = setup.schema
    validate_labels(requested.labels, [*schema.targets, *schema.feature_types, *setup.models])

    runner = _build_runner(setup, requested)
    splits: list[Split | None] = [*setup.splits] or [None] * config.evaluation.repeats
    runs = parallel.distributed_map(runner, enumerate(splits), "Runs" if len(splits) > 1 else None)
    emit_warnings(runs[0].warnings)  # the other runs would repeat them with different counts
    first_fit = runs[0].fitted
    assert first_fit
    best_model = _select_best_across_runs(runs, setup.metric)
    selected_model = config.primary_model or best_model

    needs_refit = bool(setup.splits and config.prediction.refit and (setup.new or requested.model))
    final_fit = _refit_on_all_rows(setup, runner, selected_model) if needs_refit else first_fit
    predictions, output_frame = _predict_output_rows(setup, runs, final_fit, selected_model)
    models = _aggregate_runs(setup, runs, requested)
    warn_about_scores(models, selected_model)

    chart_data = ChartData()
    if requested.plots:
        featured_models = get_featured_models(config, models, selected_model)
        chart_data = build_chart_data(setup, runs, featured_models)
    model_file = None
    if requested.model:
        model_file = _build_model_file(setup, final_fit, selected_model, is_refitted=needs_refit)
    return ExperimentResult(
        config=config,
        task=setup.task,
        data=_build_dataset_metadata(setup, first_fit),
        scored_on=setup.describe_test_rows(),
        models=models,
        metric=setup.metric,
        best_model=best_model,
        selected_model=selected_model,
        comparisons=compare_models(models, setup.metric, _compute_overlap(setup.splits)),
        interval=_measure_coverage(runs, config.prediction.confidence_level),
        positive=_evaluate_positive_class(setup, first_fit, selected_model),
        predictions=output_frame,
        neighbors=_build_neighbor_records(predictions),
        model_file=model_file,
        chart_data=chart_data,
        labels=requested.labels,
        warnings=get_warnings(),
    )


def _build_runner(setup: TabularSetup, requested: RequestedOutputs) -> TabularRunner:
    config = setup.config
    # A naive baseline that was added automatically is never selected.
    candidates = tuple(
        name for name in setup.models if name != "naive" or name in config.model_selection.names
    )
    # Validation is expensive, and the table of `ga-bp train` shows only training and test scores.
    omits_validation_scores = (
        config.primary_model and len(candidates) > 1 and (setup.splits or setup.test)
    )
    saves_first_fit = requested.model and not (setup.splits and config.prediction.refit)
    needs_interval = config.prediction.interval or saves_first_fit
    return TabularRunner(
        config=config,
        schema=setup.schema,
        models=setup.models,
        candidates=candidates,
        samples=setup.data.samples,
        constraints=setup.constraints,
        test=setup.test.samples if setup.test else None,
        needs_importance=requested.importance or config.prediction.importance,
        needs_validation=bool(
            requested.all_scores
            or needs_interval
            or setup.policy.needs_threshold_metrics
            or not omits_validation_scores
        ),
        policy=setup.policy,
    )


def _select_best_across_runs(runs: list[TabularRun], metric: str) -> str:
    """Among the runs' best models, return the one with the lowest total validation error."""

    def sum_validation_errors(name: str) -> float:
        return sum((run.models[name].validation or {}).get(metric, 0.0) for run in runs)

    return min((run.best_model for run in runs), key=sum_validation_errors)


@suppress_warnings()
def _refit_on_all_rows(
    setup: TabularSetup, runner: TabularRunner, selected_model: str
) -> FittedModels:
    """Refit the selected model, and the others if it depends on them or new rows need them."""
    spec = MODELS[selected_model]
    needs_all_models = setup.new or spec.is_stacked or spec.role == "control"
    models = setup.models if needs_all_models else (selected_model,)
    return replace(runner, needs_validation=True).fit(indices=None, run_index=0, models=models)


def _predict_output_rows(
    setup: TabularSetup, runs: list[TabularRun], fitted: FittedModels, selected_model: str
) -> tuple[ModelPredictions, pd.DataFrame]:
    """Return the predictions and the rows for -o: of the new rows, or else of the test rows."""
    if not setup.new:
        assert runs[0].test_predictions
        return runs[0].test_predictions, build_test_output_frame(setup, runs)
    samples = setup.new.samples
    predictions = predict_samples(fitted, samples, setup.config, selected_model, "the new rows")
    frame = build_output_frame(setup.new.table, samples, predictions, setup.config.prediction.keep)
    row_numbers = samples.row_indices[predictions.selected.is_out_of_distribution] + 1
    warn_about_extrapolation(row_numbers, len(row_numbers), "new row")
    return predictions, frame


def _aggregate_runs(
    setup: TabularSetup, runs: list[TabularRun], requested: RequestedOutputs
) -> dict[str, ModelResult]:
    aggregator = RunAggregator(
        task=setup.task,
        targets=setup.schema.targets,
        fold_count=setup.fold_count,
        is_time_ordered=setup.is_time_ordered,
        includes_timings=requested.timings,
    )
    return {
        name: aggregator.aggregate(name, [run.models[name] for run in runs])
        for name in runs[0].models
    }


def _build_dataset_metadata(setup: TabularSetup, fitted: FittedModels) -> DatasetMetadata:
    table = setup.data.table
    return DatasetMetadata(
        rows=len(setup.data.samples),
        rows_dropped=table.row_count - len(setup.data.samples),
        features=fitted.encoder.feature_names,
        targets=setup.schema.targets,
        file=table.source,
        sha256=table.sha256,
        layout=table.layout,
        test_sha256=setup.test.table.sha256 if setup.test else None,
    )


def _compute_overlap(splits: list[Split]) -> float:
    """Return the mean ratio of test rows to training rows, or 0 if all splits are the same."""
    if all(np.array_equal(split.test, splits[0].test) for split in splits):
        return 0.0
    return float(np.mean([len(split.test) / len(split.train) for split in splits]))


def _measure_coverage(runs: list[TabularRun], level: float | None) -> IntervalCoverage | None:
    if not level:
        return None
    samples = []
    for run in runs:
        test = run.models[run.best_model].test
        if test is None or run.test_predictions is None:
            continue
        prediction = run.test_predictions.selected
        if prediction.lower is not None and prediction.upper is not None:
            samples.append(
                IntervalSample(y_true=test.y_true, lower=prediction.lower, upper=prediction.upper)
            )
    return compute_coverage(level, samples)


def _evaluate_positive_class(
    setup: TabularSetup, fitted: FittedModels, name: str
) -> PositiveClass | None:
    if not setup.policy.positive:
        return None
    validation = fitted.get_validation_data(name)
    thresholds = []
    if validation and setup.policy.needs_threshold_metrics and count_positives(validation):
        thresholds = evaluate_thresholds(validation, fitted.decisions[name].threshold)
    return PositiveClass(setup.policy.positive, thresholds)


def _build_neighbor_records(predictions: ModelPredictions) -> list[dict[str, Any]] | None:
    if not predictions.neighbors:
        return None
    pairs = zip(predictions.row_indices + 1, predictions.neighbors[:MAX_JSON_ROWS], strict=False)
    return to_jsonable([{"row": row, "neighbours": neighbors} for row, neighbors in pairs])


def _build_model_file(
    setup: TabularSetup, fitted: FittedModels, name: str, is_refitted: bool
) -> ModelFile:
    # The checksum of a file with test rows would make the model's bytes depend on those rows.
    has_test_rows = setup.config.reader.test_sheet or (setup.splits and not is_refitted)
    return build_model_file(
        setup.config,
        fitted.build_pipeline(name, with_interval=True),
        task=setup.task,
        data_metadata={
            "rows": len(fitted.training),
            "sha256": None if has_test_rows else setup.data.table.sha256,
            "features": fitted.encoder.feature_names,
            "targets": setup.schema.targets,
            "classes": fitted.labels,
            "positive": setup.policy.positive or None,
            "threshold": fitted.decisions[name].threshold,
        },
        validation=compute_scores(fitted.get_validation_data(name)),
        details=fitted.fits[name].details,
    )
