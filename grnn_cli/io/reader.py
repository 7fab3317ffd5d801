"""Building tables from a file's rows, with the layout and dialect detected in its first rows."""

import re
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain

import numpy as np

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count
from grnn_cli.io import delimited
from grnn_cli.io.column import Column
from grnn_cli.io.conversion import format_line_numbers
from grnn_cli.io.dialect import ColumnFormat, Dialect
from grnn_cli.io.fast_path import find_data_end, parse_regular_rows
from grnn_cli.io.header import detect_layout
from grnn_cli.io.layout import Record, TableLayout, is_padding, is_value
from grnn_cli.io.numbers import infer_file_decimal_mark
from grnn_cli.io.source import BLOCK_SIZE, build_long_line_error
from grnn_cli.io.summary_rows import find_summary_rows
from grnn_cli.io.table import Table
from grnn_cli.options.reader import ReaderOptions

FAST_PATH_MIN_BYTES = 30_000  # for every 15 columns; below it, pandas' start-up time dominates
MAX_NOTE_FILL_FRACTION = 0.25  # a sparser column next to the table contains notes
DECIMAL_SAMPLE_CELLS = 500
_MATLAB_SCALE_FACTOR = re.compile(r"\s*(1\.0e[+-]\d+) \*\s*")
_MARKUP = re.compile(r'\s*(?:\[?\s*\{\s*"[^"]*"\s*:|<\?xml|<!doctype|<html)', re.IGNORECASE)


class TableReader:
    """Reads one file, in one table or in consecutive chunks.

    `head` is the file's first records. `delimiter` is None for cells that are not from text.
    """

    def __init__(
        self, head: list[Record], source: str, options: ReaderOptions, delimiter: str | None = None
    ) -> None:
        self.layout = detect_layout(head, source, options)
        decimal_mark = _detect_decimal_mark(head, self.layout, delimiter) if delimiter else "."
        self.dialect = Dialect(options, options.decimal or decimal_mark, delimiter)
        self.titles: list[str | None] = [None] * self.layout.width
        if header := self.layout.header:
            names = header.cells[: self.layout.width]
            self.titles = [re.sub(r"\s*[\r\n]\s*", " ", name.strip()) for name in names]
            if options.header is None and any(map(is_value, names)):
                warn(
                    f"{source}: line {header.line_number} is read as the header, although it "
                    "contains numbers or dates. If it is data, give --no-header."
                )
        if options.skip_rows:
            lines = format_count(options.skip_rows, "line")
            warn(f"{source}: skipped the first {lines} (--skip-rows).")
        self.layout_metadata = {
            "decimal": self.dialect.decimal or ".",
            "header": f"line {header.line_number}" if header else "none",
        }
        self.rows_read = 0
        # The first chunk determines these for the others.
        self._selected_columns: list[int] = []
        self._column_formats: list[ColumnFormat] = []

    @classmethod
    def from_text_head(
        cls, head: list[str], source: str, options: ReaderOptions, encoding: str
    ) -> TableReader:
        """Create a reader from the first lines of a text file."""
        head = ["\n" if index < options.skip_rows else line for index, line in enumerate(head)]
        _reject_non_tabular_text(head, source)
        delimiter = delimited.detect_delimiter(head, options)
        if head and delimited.SEP_DIRECTIVE_PATTERN.fullmatch(head[0]):
            head = ["\n", *head[1:]]
        reader = cls(list(delimited.parse_records(head, delimiter)), source, options, delimiter)
        reader.record_text_format(encoding)
        if not options.encoding and not encoding.startswith("utf"):
            non_ascii_line = next((line.strip() for line in head if not line.isascii()), "")
            example = f", as in {non_ascii_line[:60]!r}" if non_ascii_line else ""
            warn(f"{source} is read as {encoding}{example}. If that is wrong, give its --encoding.")
        has_only_pairs = all(re.fullmatch(r"(?:-?\d+,\d+)?\s*", line) for line in head)
        is_specified = options.get_non_default("delimiter", "decimal")
        if has_only_pairs and delimiter == "," and not is_specified:
            first_line = head[reader.layout.first_data_line - 1].strip()
            warn(
                f"{source}: lines such as {first_line} are read as two columns. "
                "If each is one number, give --decimal ,"
            )
        return reader

    def record_text_format(self, encoding: str) -> None:
        delimiter = self.dialect.delimiter or ","
        self.layout_metadata = {
            "format": "text",
            "encoding": encoding,
            "delimiter": delimited.DELIMITER_NAMES.get(delimiter, delimiter),
            **self.layout_metadata,
        }
        if self.dialect.options.sheet is not None:  # not an error: another file may need it
            warn(f"{self.layout.source}: --sheet does not apply to a text file.")

    def read_text(
        self, data: bytes, offset: int, line_number: int, is_final: bool = True
    ) -> Table | None:
        """Read UTF-8 `data[offset:]`, which starts at `line_number`. None means no data rows."""
        layout = self.layout
        delimiter = self.dialect.delimiter or ","
        if len(data) - offset > FAST_PATH_MIN_BYTES * max(1, layout.width / 15):
            end = find_data_end(data, offset, layout, delimiter)
            if parsed := parse_regular_rows(data[:end], offset, layout, self.dialect, self.titles):
                columns, row_count = parsed
                end_line = line_number + row_count
                trailer = delimited.parse_body_records(data[end:], delimiter, end_line, layout)
                previously_skipped = deepcopy(layout.skipped_lines)
                if not list(layout.iterate_data_rows(trailer, is_final)):
                    return self._build_table(columns, range(line_number, end_line), is_final)
                layout.skipped_lines = previously_skipped  # the trailer has data: start again
        records = delimited.parse_body_records(data[offset:], delimiter, line_number, layout)
        return self.read_records(records, is_final)

    def read_records(self, records: Iterable[Record], is_final: bool = True) -> Table | None:
        """Read the records after the header. None means no data rows."""
        line_numbers: list[int] = []
        cells: list[str] = []
        for row in self.layout.iterate_data_rows(records, is_final):
            line_numbers.append(row.line_number)
            cells += row.cells
        if not line_numbers:
            return None
        matrix = np.array(cells, dtype=object).reshape(len(line_numbers), -1)
        columns = [
            Column(title, self.dialect, matrix[:, index].copy)
            for index, title in enumerate(self.titles)
        ]
        return self._build_table(columns, line_numbers, is_final)

    def read_all_records(self, records: Iterable[Record]) -> Table | None:
        """Like `read_records`, for `records` that include the header and the lines above it."""
        first_line = self.layout.first_data_line
        return self.read_records(record for record in records if record.line_number >= first_line)

    def warn_about_skipped_lines(self) -> None:
        """Report the lines that were skipped since the last call."""
        skipped = self.layout.skipped_lines
        for reason in sorted(skipped, key=lambda reason: skipped[reason][0]):
            lines = format_line_numbers(skipped[reason])
            warn(f"{self.layout.source}: skipped {lines} ({reason}).")
        skipped.clear()

    def _select_columns(self, columns: list[Column]) -> list[int]:
        """Return the indices of the columns that are neither empty and unnamed, nor notes."""
        layout = self.layout
        if not layout.header:  # the positions are the names, so only trailing columns are dropped
            width = len(columns)
            min_width = width - layout.optional_column_count
            while width > min_width and columns[width - 1].is_blank:
                width -= 1
            return list(range(width))
        selected = [
            index
            for index, column in enumerate(columns)
            if not (is_padding(column.title or "") and column.is_blank)
        ]
        if empty_count := len(columns) - len(selected):
            warn(f"{layout.source}: skipped {format_count(empty_count, 'empty, unnamed column')}.")
        after_gap = [index for rank, index in enumerate(selected) if index > selected[0] + rank]
        if after_gap and all(_is_note_column(columns[index]) for index in after_gap):
            warn(
                f"{layout.source}: skipped the notes next to the table, from column "
                f"{after_gap[0] + 1} on."
            )
            return selected[: -len(after_gap)]
        return selected

    def _build_table(
        self, columns: list[Column], line_numbers: range | list[int], is_final: bool
    ) -> Table:
        layout = self.layout
        is_first_chunk = not self.rows_read
        if is_first_chunk and is_final:
            summary_rows = find_summary_rows(columns, layout.value_columns, len(line_numbers))
            if summary_rows:
                summary_lines = [line_numbers[row] for row in summary_rows]
                layout.skipped_lines["a sum or mean of other rows"] += summary_lines
                data_rows = np.delete(np.arange(len(line_numbers)), summary_rows)
                columns = [column.take(data_rows) for column in columns]
                line_numbers = np.asarray(line_numbers)[data_rows].tolist()
        if is_first_chunk:
            self._column_formats = [column.format for column in columns]
            self._selected_columns = self._select_columns(columns)
        else:
            for column, column_format in zip(columns, self._column_formats, strict=True):
                column.format = column_format
        columns = [columns[index] for index in self._selected_columns]
        table = Table(layout.source, columns, line_numbers, row_offset=self.rows_read)
        table.layout = dict(self.layout_metadata)
        if skipped_lines := sorted(chain.from_iterable(layout.skipped_lines.values())):
            table.layout["skipped"] = format_line_numbers(skipped_lines)
        self.warn_about_skipped_lines()
        self.rows_read += table.row_count
        return table


def _detect_decimal_mark(head: list[Record], layout: TableLayout, delimiter: str) -> str | None:
    rows = [
        record.cells
        for record in head
        if record.line_number >= layout.first_data_line and len(record.cells) >= layout.width
    ]
    rows = rows[: max(5, DECIMAL_SAMPLE_CELLS // layout.width)]
    indices = layout.value_columns[:DECIMAL_SAMPLE_CELLS]
    columns = ([row[index].strip() for row in rows] for index in indices)
    return infer_file_decimal_mark(columns, delimiter)


def _reject_non_tabular_text(head: list[str], source: str) -> None:
    if any(len(line) >= BLOCK_SIZE for line in head):
        raise build_long_line_error(source)
    if _MARKUP.match("".join(head[:3])):
        raise InputError(f"{source} looks like JSON, XML or HTML. Save the table as CSV.")
    if factor := next(filter(None, map(_MATLAB_SCALE_FACTOR.fullmatch, head)), None):
        raise InputError(
            f"{source} is MATLAB's display of a matrix, rounded and divided by {factor[1]}. "
            "Save the matrix itself, with writematrix or save."
        )


def _is_note_column(column: Column) -> bool:
    return bool(np.mean(column.text != "") < MAX_NOTE_FILL_FRACTION)
