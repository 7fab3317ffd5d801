"""The entry points of the package: reading a file in any supported format."""

import gzip
import io
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from grnn_cli.diagnostics import collect_warnings, emit_warnings
from grnn_cli.errors import InputError
from grnn_cli.io.data_sources import transpose_records
from grnn_cli.io.delimited import detect_delimiter, parse_records
from grnn_cli.io.formats import is_structured_format, read_structured_file
from grnn_cli.io.layout import HEAD_LINE_COUNT
from grnn_cli.io.reader import TableReader
from grnn_cli.io.secondary_options import inherit_reader_options
from grnn_cli.io.source import (
    GZIP_MAGIC,
    build_no_rows_error,
    check_shape_limits,
    convert_to_utf8,
    decompress,
    detect_encoding,
    get_display_name,
    iterate_lines,
    open_source,
    peek_block,
    read_all,
)
from grnn_cli.io.table import Table
from grnn_cli.options.reader import ReaderOptions

DEFAULT_OPTIONS = ReaderOptions()
MAX_FOOTER_LINES = 20


def read_table(path: str, options: ReaderOptions = DEFAULT_OPTIONS) -> Table:
    """Read a file, or standard input for "-"."""
    source = get_display_name(path)
    with open_source(path) as stream:
        return _parse_file(read_all(stream, source), source, options)


def read_secondary_table(path: str, options: ReaderOptions, training: Table) -> Table:
    """Read test rows or new rows. --skip-rows and --sheet apply only if the file needs them."""
    source = get_display_name(path)
    options = inherit_reader_options(options)
    with open_source(path) as stream:
        raw_bytes = read_all(stream, source)
        if options.skip_rows:
            with suppress(InputError):
                with collect_warnings() as trial_warnings:
                    table = _parse_file(raw_bytes, source, replace(options, skip_rows=0))
                if _has_no_preamble(table, training):
                    emit_warnings(trial_warnings)
                    return table
        return _parse_file(raw_bytes, source, options)


def _has_no_preamble(table: Table, training: Table) -> bool:
    is_compatible = not table.has_header or any(map(training.find_column, table.column_names))
    return is_compatible and table.get_line_number(0) == 1 + table.has_header


def read_chunks(
    path: str, options: ReaderOptions = DEFAULT_OPTIONS, chunk_size: int = 100_000
) -> Generator[Table]:
    """Yield tables of about `chunk_size` lines. Structured or transposed files are one chunk."""
    source = get_display_name(path)
    with open_source(path) as stream:
        prefix, stream = peek_block(stream)
        if prefix.startswith(GZIP_MAGIC):
            prefix, stream = peek_block(gzip.GzipFile(fileobj=stream))
        if is_structured_format(prefix, source) or options.transpose:
            yield _parse_file(read_all(stream, source), source, options)
            return
        encoding = options.encoding or detect_encoding(prefix, source)
        lines = iterate_lines(stream, encoding, source)
        head = list(islice(lines, HEAD_LINE_COUNT + options.skip_rows))
        reader = TableReader.from_text_head(head, source, options, encoding)
        line_number = reader.layout.first_data_line
        pending = None
        for text, is_final in _batch_lines(chain(head[line_number - 1 :], lines), chunk_size):
            # Each chunk is yielded one step late, so that a footer is reported with the last.
            if chunk := reader.read_text(text.encode(), 0, line_number, is_final):
                if pending:
                    yield pending
                pending = chunk
            line_number += text.count("\n")
        if pending is None:
            raise build_no_rows_error(source)
        reader.warn_about_skipped_lines()
        yield pending


def _batch_lines(lines: Iterator[str], batch_size: int) -> Iterator[tuple[str, bool]]:
    """Yield text that ends outside quotes, and whether it is near enough the end for a footer."""
    buffer = list(islice(lines, batch_size + HEAD_LINE_COUNT))
    while buffer:
        end = batch_size
        if "".join(buffer[:batch_size]).count('"') % 2:
            later_indices = range(batch_size, len(buffer))
            end = next((index + 1 for index in later_indices if buffer[index].count('"') % 2), end)
        text = "".join(buffer[:end])
        buffer = [*buffer[end:], *islice(lines, end)]
        yield text, len(buffer) < MAX_FOOTER_LINES


def _parse_file(raw_bytes: bytes, source: str, options: ReaderOptions) -> Table:
    data = decompress(raw_bytes, source)
    parse = read_structured_file if is_structured_format(data, source) else _parse_text
    table = parse(data, source, options)
    if table is None:
        raise build_no_rows_error(source)
    if raw_bytes.startswith(GZIP_MAGIC):
        table.layout["format"] += ", gzip"
    table.raw_bytes = raw_bytes
    return table


def _parse_text(data: bytes, source: str, options: ReaderOptions) -> Table | None:
    encoding = options.encoding or detect_encoding(data, source)
    data = convert_to_utf8(data, encoding)
    if options.transpose:
        return _parse_transposed_text(data.decode(), source, options, encoding)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    head = list(islice(lines, HEAD_LINE_COUNT + options.skip_rows))
    reader = TableReader.from_text_head(head, source, options, encoding)
    first_line = reader.layout.first_data_line
    offset = len("".join(head[: first_line - 1]).encode())
    return reader.read_text(data, offset, first_line)


def _parse_transposed_text(
    text: str, source: str, options: ReaderOptions, encoding: str
) -> Table | None:
    """Each line is a column. The line numbers in later messages count samples."""
    lines = list(io.StringIO(text, newline=""))[options.skip_rows :]
    delimiter = detect_delimiter(lines[:HEAD_LINE_COUNT], options)
    records = parse_records(lines, delimiter, options.skip_rows + 1)
    columns = [record for record in records if record.used_width]
    check_shape_limits(source, column_count=len(columns))
    for record in columns:
        if len(record.cells) != len(columns[-1].cells):
            raise InputError(
                f"{source}, line {record.line_number}: with --transpose, every line needs as many "
                f"cells as the last, {len(columns[-1].cells):,}. If this line is a title or a "
                "comment, give --skip-rows."
            )
    rows = transpose_records(columns)
    reader = TableReader(rows[:HEAD_LINE_COUNT], source, replace(options, skip_rows=0), delimiter)
    reader.record_text_format(encoding)
    return reader.read_all_records(rows)
