"""The `optimize` command."""

from functools import partial

from grnn_cli import parallel
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.cli.outputs import CommandOutput, run_and_write_outputs
from grnn_cli.diagnostics import collect_warnings
from grnn_cli.io.loading import read_table
from grnn_cli.optimization.objectives import get_objective_names
from grnn_cli.optimization.points import get_output_names
from grnn_cli.optimization.solve import optimize_inputs
from grnn_cli.options import compatibility
from grnn_cli.options.commands import ConstraintOptions, ObjectiveOptions, SolutionOptions
from grnn_cli.options.output import DisplayOptions, FileOptions, validate_labels
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.report.content.optimization import build_optimization_page
from grnn_cli.report.content.optimization_charts import build_optimization_report
from grnn_cli.report.content.optimization_records import (
    add_percent_signs,
    build_optimization_json,
    build_solution_frame,
)
from grnn_cli.serialization.json_values import to_json_records
from grnn_cli.serialization.pipeline import Pipeline, read_tabular_model


def run_optimize(model_path: str, data_path: str, options: OptionGroups) -> None:
    objectives = options.get(ObjectiveOptions)
    constraints = options.get(ConstraintOptions)
    solution_options = options.get(SolutionOptions)
    files = options.get(FileOptions)
    reader_options = options.get(ReaderOptions)
    compatibility.SAVED_MODEL.reject(reader_options)
    compatibility.validate_standard_input(data_path, constraints.candidates)
    model_file = read_tabular_model(model_path, "optimize")
    pipeline: Pipeline = model_file.predictor
    plotted_names = [
        *pipeline.schema.feature_types,
        *get_output_names(pipeline),
        *get_objective_names(objectives),
    ]
    validate_labels(files.labels, plotted_names)

    @collect_warnings()
    def compute_output() -> CommandOutput:
        data = read_table(data_path, reader_options)
        candidates = None
        if constraints.candidates:
            candidates = read_table(constraints.candidates, reader_options)
        outcome = optimize_inputs(
            pipeline, data, candidates, objectives, constraints, solution_options
        )
        solutions = build_solution_frame(outcome, data, candidates)
        document = build_optimization_json(outcome, solutions) | {"seed": solution_options.seed}
        output_frame = add_percent_signs(solutions, pipeline.schema)
        return CommandOutput(
            document=document,
            build_page=partial(build_optimization_page, outcome, document),
            records=to_json_records(output_frame),
            frames=[output_frame],
            build_report=partial(
                build_optimization_report, outcome, document, solutions, data.source, files.labels
            ),
        )

    input_paths = [model_path, data_path, constraints.candidates]
    display = options.get(DisplayOptions)
    with parallel.use_workers(solution_options.jobs):
        run_and_write_outputs(compute_output, files, display, input_paths, model_file)
