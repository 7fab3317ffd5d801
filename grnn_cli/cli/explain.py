"""The `explain` command."""

from functools import partial

from grnn_cli import __version__, parallel
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.cli.outputs import CommandOutput, run_and_write_outputs
from grnn_cli.explanation.explain import explain_model
from grnn_cli.explanation.summary import build_shapley_frame, summarize_explanation
from grnn_cli.options import compatibility
from grnn_cli.options.commands import ExplainOptions
from grnn_cli.options.output import DisplayOptions, FileOptions, validate_labels
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.report.content import explanation, explanation_charts
from grnn_cli.report.elements import DisplayNames
from grnn_cli.serialization.json_values import RESULT_FORMAT_VERSION, to_jsonable
from grnn_cli.serialization.pipeline import Pipeline, read_tabular_model


def run_explain(model_path: str, data_path: str, options: OptionGroups) -> None:
    explain_options = options.get(ExplainOptions)
    files = options.get(FileOptions)
    reader_options = options.get(ReaderOptions)
    compatibility.SAVED_MODEL.reject(reader_options)
    compatibility.validate_standard_input(data_path, explain_options.background)
    model_file = read_tabular_model(model_path, "explain")
    pipeline: Pipeline = model_file.predictor
    plotted_names = [*pipeline.encoder.feature_names, *pipeline.schema.targets, *pipeline.labels]
    validate_labels(files.labels, plotted_names)

    def compute_output() -> CommandOutput:
        with parallel.use_workers(explain_options.jobs):
            result = explain_model(
                pipeline, data_path, explain_options, reader_options, writes_rows=bool(files.output)
            )
        document = to_jsonable(
            {
                "format_version": RESULT_FORMAT_VERSION,
                "version": __version__,
                "command": "explain",
                "seed": explain_options.seed,
                "model_file": model_path,
                "model": pipeline.name,
                **summarize_explanation(result),
                "notices": result.warnings,
            }
        )
        build_report = partial(
            explanation_charts.build_explanation_report,
            result,
            document,
            DisplayNames(files.labels),
        )
        return CommandOutput(
            document=document,
            build_page=partial(explanation.build_explanation_page, document),
            records=explanation.build_explanation_records(document),
            frames=[build_shapley_frame(result)],
            build_report=build_report,
        )

    input_paths = [model_path, data_path, explain_options.background]
    display = options.get(DisplayOptions)
    run_and_write_outputs(compute_output, files, display, input_paths, model_file)
