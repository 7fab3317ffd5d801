"""The `export` command."""

from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from grnn_cli import parallel
from grnn_cli.cli import atomic_files
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.cli.outputs import CommandOutput, run_and_write_outputs
from grnn_cli.cli.overwrite_guard import validate_replaceable
from grnn_cli.diagnostics import collect_warnings, get_warnings
from grnn_cli.export.formats import load_exporter
from grnn_cli.export.program import Program
from grnn_cli.formatting import format_list
from grnn_cli.options import compatibility
from grnn_cli.options.commands import ExportOptions
from grnn_cli.options.output import DisplayOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.section import Section, build_table, format_value
from grnn_cli.serialization.pipeline import Pipeline, read_tabular_model

if TYPE_CHECKING:
    from grnn_cli.export.distill import DistillationResult


MAX_LISTED_NAMES = 30


def run_export(model_path: str, output_path: str, options: OptionGroups) -> None:
    export_options = options.get(ExportOptions)
    reader_options = options.get(ReaderOptions)
    compatibility.SAVED_MODEL.reject(reader_options)
    if not export_options.compact:
        compatibility.NO_DISTILLATION.reject(reader_options)
    exporter = load_exporter(output_path)
    stem = PurePath(output_path).stem
    function_name = None
    if hasattr(exporter, "get_function_name"):
        function_name = exporter.get_function_name(stem)
    input_paths = [model_path, export_options.compact]
    output_paths = {"FILE": output_path}
    if export_options.result:
        output_paths["--result"] = export_options.result
    atomic_files.validate_outputs(output_paths, input_paths)
    model_file = read_tabular_model(model_path, "export")
    pipeline: Pipeline = model_file.predictor
    validate_replaceable(output_path, model_file)

    @collect_warnings()
    def compute_output() -> CommandOutput:
        distillation = None
        if export_options.compact:
            distillation = _distill_on_file(pipeline, export_options.compact, reader_options)
            program = Program.from_pipeline(
                distillation.pipeline, function_name or stem, distillation.notes
            )
        else:
            program = Program.from_pipeline(pipeline, function_name or stem)
        content = exporter.render(program)
        document = {
            "file": output_path,
            "model": pipeline.name,
            "function": function_name,
            **program.describe_interface(),
            "holds_training_rows": program.contains_training_rows,
            "compact": distillation and _describe_distillation(distillation),
            "notices": get_warnings(),
        }
        record = {key: document[key] for key in ("file", "model", "holds_training_rows")}
        records = [record]
        if distillation:
            records = [record | asdict(error) for error in distillation.errors]
        return CommandOutput(
            document=document,
            build_page=lambda: _build_page(document, program),
            records=records,
            other_files={output_path: lambda stream: stream.write(content)},
        )

    display = options.get(DisplayOptions)
    with parallel.use_workers():
        run_and_write_outputs(compute_output, export_options, display, input_paths, model_file)


def _distill_on_file(
    pipeline: Pipeline, data_path: str, reader_options: ReaderOptions
) -> DistillationResult:
    from grnn_cli.export.distill import distill
    from grnn_cli.io.loading import read_table

    table = read_table(data_path, reader_options)
    samples = pipeline.schema.read_samples(table, pipeline.encoder.feature_names)
    return distill(pipeline, pipeline.encoder.encode(samples.features, table.source))


def _describe_distillation(distillation: DistillationResult) -> dict[str, Any]:
    return {"hidden": distillation.hidden_size, "gaps": list(map(asdict, distillation.errors))}


def _build_page(document: dict[str, Any], program: Program) -> list[Section]:
    names_by_title = {
        "function": [document["function"]] if document["function"] else [],
        "inputs": document["inputs"],
        "outputs": document["outputs"],
        "units": [f"{name} in {unit}" for name, unit in document["units"].items()],
    }
    lines = [
        format_value(f"{title}: {format_list(names, MAX_LISTED_NAMES, quoted=False)}")
        for title, names in names_by_title.items()
        if names
    ]
    title = format_value(f"Wrote the {program.pipeline.name} model to {document['file']}")
    page = [Section(title, notes=[*lines, *program.notes])]
    if document["compact"]:
        columns = ["Rows", "Output", "RMS", "Maximum", "RMS / range"]
        rows = [
            [
                error["rows"],
                error["output"],
                error["rms"],
                error["largest"],
                f"{error['share']:.1%}",
            ]
            for error in document["compact"]["gaps"]
        ]
        title = "Difference from the saved model"
        page.append(build_table(title, columns, rows, text_column_count=2))
    return page
