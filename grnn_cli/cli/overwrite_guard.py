"""Existing files that no output may replace: users' workbooks and a model's training data."""

import gzip
import hashlib
import zipfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from grnn_cli.cli.output_formats import get_format_suffix
from grnn_cli.diagnostics import suppress_warnings
from grnn_cli.errors import InputError
from grnn_cli.io import arff
from grnn_cli.io.loading import read_chunks
from grnn_cli.io.matlab.selection import is_matlab
from grnn_cli.io.source import GZIP_MAGIC
from grnn_cli.io.workbook.sheets import is_workbook
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serialization.format import ModelFile, is_model_file

if TYPE_CHECKING:
    from grnn_cli.data.schema import Schema
    from grnn_cli.data.series.schema import SeriesSchema

SIGNATURE_BYTES = 2**16  # an ARFF file may start with long comments
SAMPLE_ROW_COUNT = 100
# Text outputs that are not tables, though the tolerant reader may find one in them.
DOCUMENT_SUFFIXES = (".json", ".html", ".htm", ".md", ".c", ".m", ".svg", ".eps")


def validate_replaceable(path: str, model_file: ModelFile | None) -> None:
    """Raise an InputError if writing `path` would destroy data.

    `model_file` is the saved model that the command uses, if any.
    """
    if not Path(path).is_file() or is_model_file(path):
        return
    if content := _describe_protected_content(path, model_file):
        raise InputError(
            f"{path} would be overwritten, and it is {content}. "
            "Give another name, or delete that file first."
        )


def _describe_protected_content(path: str, model_file: ModelFile | None) -> str | None:
    try:
        start = _read_start(path)
    except OSError, EOFError:  # unreadable, so it cannot have been read as data either
        return None
    if is_matlab(start, path) or arff.is_arff(start):
        return "a data file that grnn-cli did not write"
    if is_workbook(start) and not _is_own_workbook(path):
        return "a workbook that was saved by another program"
    if model_file is None:
        return None
    if _has_checksum(path, model_file.metadata.get("sha256")):
        return "the model's training data"
    if _has_training_columns(path, model_file.predictor.schema):
        return "a table with the columns of the model's training data"
    return None


def _read_start(path: str) -> bytes:
    with Path(path).open("rb") as stream:
        if stream.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC):
            return gzip.GzipFile(fileobj=stream).read(SIGNATURE_BYTES)
        return stream.read(SIGNATURE_BYTES)


def _is_own_workbook(path: str) -> bool:
    from grnn_cli.report.renderers.xlsx import is_unedited_output

    try:
        with zipfile.ZipFile(path) as archive:
            return is_unedited_output(archive)
    except zipfile.BadZipFile:
        return False


def _has_checksum(path: str, expected: str | None) -> bool:
    if not expected:
        return False
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == expected


def _has_training_columns(path: str, schema: Schema | SeriesSchema) -> bool:
    """Unlike the checksum, this also recognizes training data that was edited after training."""
    if get_format_suffix(path) in DOCUMENT_SUFFIXES:
        return False
    try:
        with (
            suppress_warnings(),
            closing(read_chunks(path, ReaderOptions(), SAMPLE_ROW_COUNT)) as chunks,
        ):
            table = next(chunks)
    except InputError:
        return False
    if not schema.has_header:  # every table that grnn-cli writes has a header
        has_numbers = any(map(table.is_numeric, table.column_names))
        return (
            has_numbers and not table.has_header and len(table.column_names) == len(schema.columns)
        )
    # An earlier output has every training column too, if --keep named them all.
    added_columns = set(table.column_names) - set(schema.columns)
    has_predictions = any(name.partition("_")[0] == "prediction" for name in added_columns)
    return all(map(table.find_column, schema.columns)) and not has_predictions
