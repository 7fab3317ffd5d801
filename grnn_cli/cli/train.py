"""The training commands: `grnn`, `pnn`, `bp`, `ga-bp`, `compare` and `forecast`."""

import time
from functools import partial

from grnn_cli import parallel
from grnn_cli.cli.atomic_files import Writer
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.cli.outputs import CommandOutput, run_and_write_outputs, write_rows
from grnn_cli.experiment.json_result import build_json_result
from grnn_cli.experiment.result import ExperimentResult, RequestedOutputs
from grnn_cli.options import compatibility
from grnn_cli.options.data import ColumnOptions, EvaluationOptions, SeriesOptions
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.options.models import GeneticOptions, KernelOptions, MlpOptions, ModelSelectionOptions
from grnn_cli.options.output import DisplayOptions, RuntimeOptions, TrainingFileOptions
from grnn_cli.options.prediction import DecisionOptions, PredictionOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.report.content.scores import build_score_records
from grnn_cli.report.content.training import build_result_page, build_result_report
from grnn_cli.report.content.training_charts import build_terminal_charts
from grnn_cli.serialization.format import write_model


def run_training(command: str, data_path: str, options: OptionGroups) -> None:
    start_time = time.perf_counter()
    files = options.get(TrainingFileOptions)
    display = options.get(DisplayOptions)
    runtime = options.get(RuntimeOptions)
    config = _build_config(command, data_path, options)
    compatibility.validate_training_outputs(config, files)
    requested = RequestedOutputs(
        model=bool(files.save),
        plots=files.has_plots,
        importance=bool(files.report),
        timings=files.timings,
        labels=files.labels,
        backtest=bool(files.backtest),
        all_scores=bool(files.result or files.report) or display.output_format in ("json", "csv"),
    )

    def compute_output() -> CommandOutput:
        with parallel.use_workers(runtime.jobs, runtime.cluster):
            result = _run_experiment(config, requested)
        elapsed_seconds = time.perf_counter() - start_time if files.timings else None
        return _build_output(result, files, display, elapsed_seconds)

    input_paths = [data_path, config.evaluation.test, config.prediction.predict, runtime.config]
    run_and_write_outputs(compute_output, files, display, input_paths)


def _build_config(command: str, data_path: str, options: OptionGroups) -> ExperimentConfig:
    return ExperimentConfig(
        command=command,
        data=data_path,
        model_selection=options.get(ModelSelectionOptions),
        columns=options.get(ColumnOptions),
        kernel=options.get(KernelOptions),
        backprop=options.get(MlpOptions),
        genetic=options.get(GeneticOptions),
        evaluation=options.get(EvaluationOptions),
        prediction=options.get(PredictionOptions),
        decision=options.get(DecisionOptions),
        series=options.get(SeriesOptions),
        reader=options.get(ReaderOptions),
        classification_options=(
            KernelOptions.from_mapping(options.classification_values),
            DecisionOptions.from_mapping(options.classification_values),
        ),
    )


def _run_experiment(config: ExperimentConfig, requested: RequestedOutputs) -> ExperimentResult:
    if config.is_series:
        from grnn_cli.experiment.timeseries.experiment import run_series_experiment

        return run_series_experiment(config, requested)
    from grnn_cli.experiment.tabular.experiment import run_tabular_experiment

    return run_tabular_experiment(config, requested)


def _build_output(
    result: ExperimentResult,
    files: TrainingFileOptions,
    display: DisplayOptions,
    elapsed_seconds: float | None,
) -> CommandOutput:
    other_files: dict[str, Writer] = {}
    if files.backtest and result.backtest_frame is not None:
        other_files[files.backtest] = partial(write_rows, [result.backtest_frame], files.backtest)
    if files.save and result.model_file:
        other_files[files.save] = partial(write_model, result.model_file)
    is_terminal_table = display.output_format == "table"
    return CommandOutput(
        document=build_json_result(result, elapsed_seconds),
        build_page=partial(build_result_page, result, display.verbose, is_terminal_table),
        records=build_score_records(result),
        frames=[result.predictions],
        other_files=other_files,
        build_report=partial(build_result_report, result, display.verbose),
        print_charts=partial(_print_charts, result),
    )


def _print_charts(result: ExperimentResult) -> None:
    from rich.console import Console

    from grnn_cli.report.renderers.terminal_charts import render_charts

    render_charts(Console(highlight=False), build_terminal_charts(result))
