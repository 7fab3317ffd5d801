"""Dispatching to the readers of structured formats: MATLAB files, workbooks and ARFF."""

from dataclasses import replace

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.io.arff import is_arff, read_arff
from grnn_cli.io.data_sources import SAMPLES_IN_COLUMNS
from grnn_cli.io.matlab.selection import is_matlab, read_matlab
from grnn_cli.io.source import decompress
from grnn_cli.io.table import Table
from grnn_cli.io.workbook.sheets import is_workbook, read_workbook
from grnn_cli.options.base import format_flag
from grnn_cli.options.reader import ReaderOptions


def is_structured_format(prefix: bytes, source: str) -> bool:
    return _has_data_sources(prefix, source) or is_arff(prefix)


def _has_data_sources(prefix: bytes, source: str) -> bool:
    return is_matlab(prefix, source) or is_workbook(prefix)


def read_structured_file(data: bytes, source: str, options: ReaderOptions) -> Table:
    if is_matlab(data, source):
        table = read_matlab(data, source, options)
        ignored_options = ["delimiter", "decimal", "encoding", "header", "skip_rows"]
    elif is_workbook(data):
        table = read_workbook(data, source, options)
        ignored_options = ["delimiter", "encoding"]
    else:
        table = read_arff(data, source, options)
        ignored_options = ["delimiter", "decimal", "header", "skip_rows", "sheet", "transpose"]
    # Not an error: the same flags apply to the command's other files, which may need them.
    for name in options.get_non_default(*ignored_options):
        warn(f"{source}: {format_flag(name)} does not apply to this file format.")
    return table


def read_test_sheets(training: Table, options: ReaderOptions) -> Table:
    """Read --test-sheet from the file of `training`, in the same orientation."""
    source = training.source
    data = decompress(training.raw_bytes or b"", source)
    if not _has_data_sources(data, source):
        raise InputError(
            f"--test-sheet needs a workbook or a MATLAB file, and {source} is neither."
        )
    transpose = training.layout.get("samples") == SAMPLES_IN_COLUMNS
    test_options = replace(options, sheet=options.test_sheet, transpose=transpose)
    test = read_structured_file(data, source, test_options)
    key = "sheet" if "sheet" in test.layout else "variable"
    if test.layout[key] == training.layout[key]:
        raise InputError(f"--test-sheet names the training rows ({test.layout[key]}).")
    test.source = f"{source} ({test.layout[key]})"
    test.raw_bytes = training.raw_bytes
    return test
