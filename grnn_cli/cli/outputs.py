"""The steps around every command's computation: check the outputs, write them, and print."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import IO, TYPE_CHECKING, Any

from grnn_cli.cli import atomic_files, console, plots, streams
from grnn_cli.cli.atomic_files import Writer
from grnn_cli.cli.output_formats import add_compression, get_format_suffix, validate_suffix
from grnn_cli.cli.overwrite_guard import validate_replaceable
from grnn_cli.errors import InputError
from grnn_cli.options import compatibility
from grnn_cli.options.base import OptionGroup
from grnn_cli.options.output import DisplayOptions, FileOptions
from grnn_cli.report.renderers import text
from grnn_cli.section import Section
from grnn_cli.serialization.format import ModelFile

if TYPE_CHECKING:
    from grnn_cli.report.elements import Report

# The options whose value is the path of an output.
OUTPUT_OPTION_NAMES = ("output", "backtest", "result", "save", "plot", "report")


@dataclass(frozen=True)
class CommandOutput:
    """Everything that a command can write or print. The callables run only if they are needed.

    `frames` is consumed first, so a generator of frames may still fill in the other fields.
    """

    document: dict[str, Any]  # for --result and --json; its "notices" are printed as warnings
    build_page: Callable[[], list[Section]]  # for --format table and markdown
    records: list[dict[str, Any]]  # for --format csv
    frames: Iterable[Any] = ()  # DataFrames, for -o
    other_files: dict[str, Writer] = field(default_factory=dict)  # by path
    build_report: Callable[[], Report] | None = None  # for --plot and --report
    print_charts: Callable[[], None] | None = None  # above the page, on a terminal


def run_and_write_outputs(
    compute_output: Callable[[], CommandOutput],
    options: OptionGroup,
    display: DisplayOptions,
    input_paths: list[str | None],
    model_file: ModelFile | None = None,
) -> None:
    """Check the output paths in `options`, run `compute_output`, and write and print the result.

    No output may replace one of `input_paths`, or the training data of `model_file`. A plot that
    cannot be drawn raises a ComputationError, after everything else is written.
    """
    paths = {
        name: path
        for name in OUTPUT_OPTION_NAMES
        if (path := getattr(options, name, None)) is not None
    }
    plot_directory = options.plot_directory if isinstance(options, FileOptions) else None
    if plot_directory:
        del paths["plot"]
    prints_page = not _check_standard_output(paths, display)
    _validate_paths(paths, plot_directory, input_paths, model_file)
    plot_errors: list[Exception] = []
    with console.show_progress(display):
        output = compute_output()
        writers = _build_writers(output, paths) | output.other_files
        if output.build_report and isinstance(options, FileOptions) and options.has_plots:
            reserved_paths = [*filter(None, input_paths), *paths.values()]
            plot_writers, plot_errors = plots.render_plots(
                output.build_report, output.document, options, reserved_paths
            )
            writers |= plot_writers
        writers = {path: add_compression(path, write) for path, write in writers.items()}
        with atomic_files.create_directory(plot_directory):
            atomic_files.write_outputs(writers)
    console.print_warnings(display, output.document["notices"])
    if prints_page:
        if output.print_charts and display.output_format == "table" and sys.stdout.isatty():
            try:
                output.print_charts()
            except Exception as error:
                plot_errors.append(plots.build_plot_error("the charts", error))
        console.print_result(display, output.document, output.build_page(), output.records)
    if plot_errors:
        raise plot_errors[0]


def write_rows(frames: Iterable[Any], path: str, stream: IO[bytes]) -> None:
    """Write DataFrames as a workbook, TSV or CSV, according to the suffix of `path`."""
    suffix = get_format_suffix(path)
    if suffix == ".xlsx":
        from grnn_cli.report.renderers.xlsx import write_workbook

        write_workbook(frames, stream, atomic_files.create_scratch_directory())
        return
    if atomic_files.is_standard_output(path):  # after `| head`, stop computing further rows
        frames = takewhile(lambda _: not streams.get_output_error(), frames)
    text.write_frames(frames, stream, "\t" if suffix == ".tsv" else ",")


def _check_standard_output(paths: dict[str, str], display: DisplayOptions) -> bool:
    """Return whether an output goes to standard output. Only one may."""
    outputs = [
        f"--{name} {path}" for name, path in paths.items() if atomic_files.is_standard_output(path)
    ]
    if len(outputs) > 1:
        raise InputError(f"{outputs[0]} and {outputs[1]} cannot share standard output.")
    if outputs:
        compatibility.reject_for_standard_output(display, outputs[0])
    return bool(outputs)


def _validate_paths(
    paths: dict[str, str],
    plot_directory: str | None,
    input_paths: list[str | None],
    model_file: ModelFile | None,
) -> None:
    with atomic_files.create_directory(plot_directory):
        if plot_directory:
            atomic_files.validate_directory("--plot", plot_directory)
        paths_by_flag = {f"--{name}": path for name, path in paths.items()}
        atomic_files.validate_outputs(paths_by_flag, input_paths)
    for name, path in paths.items():
        if not atomic_files.is_stream(path):
            validate_replaceable(path, model_file)
        validate_suffix(name, path)


def _build_writers(output: CommandOutput, paths: dict[str, str]) -> dict[str, Writer]:
    writers: dict[str, Writer] = {}
    if path := paths.get("output"):
        writers[path] = partial(write_rows, output.frames, path)
    if path := paths.get("result"):
        writers[path] = lambda stream: text.write_text(text.to_json(output.document), stream)
    return writers
