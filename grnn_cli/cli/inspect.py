"""The `inspect` command."""

from pathlib import Path

from grnn_cli import parallel
from grnn_cli.cli import console
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.diagnostics import collect_warnings
from grnn_cli.experiment.inspection import describe_table
from grnn_cli.io.loading import read_table
from grnn_cli.options import compatibility
from grnn_cli.options.output import DisplayOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.report.content import inspection
from grnn_cli.serialization.format import is_model_file, read_model


def run_inspect(path: str, target: str | None, options: OptionGroups) -> None:
    if Path(path).is_file() and is_model_file(path):
        _inspect_model(path, options)
    else:
        _inspect_table(path, target, options)


def _inspect_model(path: str, options: OptionGroups) -> None:
    compatibility.INSPECTED_MODEL.reject(options.get(ReaderOptions))
    model_file = read_model(path)
    document = {
        "file": path,
        "format_version": model_file.format_version,
        "version": model_file.version,
        **model_file.metadata,
    }
    records = [
        {"key": key, "value": value}
        for key, value in document.items()
        if not isinstance(value, dict)
    ]
    page = inspection.build_model_file_page(document)
    console.print_result(options.get(DisplayOptions), document, page, records)


def _inspect_table(path: str, target: str | None, options: OptionGroups) -> None:
    reader_options = options.get(ReaderOptions)
    display = options.get(DisplayOptions)
    compatibility.INSPECTED_TABLE.reject(reader_options)
    with parallel.use_workers(), collect_warnings():
        document = describe_table(read_table(path, reader_options), target)
    console.print_warnings(display, document["notices"])
    page = inspection.build_table_page(document)
    console.print_result(display, document, page, document["columns"])
