"""Classifying a file's records as data rows, comments, footers or empty lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count
from grnn_cli.io.dates import is_date
from grnn_cli.io.numbers import is_missing, is_number, strip_inequality

HEAD_LINE_COUNT = 200  # lines from which the layout is detected
COMMENT_PATTERN = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|```)")  # but not #DIV/0!
TOTAL_LABEL_PATTERN = re.compile(
    r"(?:grand )?(?:totals?|sum|summe|gesamt|mean|average|avg|mittel(?:wert)?|合计|总计|平均值?):?",
    re.IGNORECASE,
)


class Record(NamedTuple):
    """The cells of one line, or of several if a quoted cell contains line breaks."""

    line_number: int
    cells: list[str]
    line_count: int = 1

    @property
    def next_line_number(self) -> int:
        return self.line_number + self.line_count

    @property
    def nonempty_cells(self) -> list[str]:
        return [cell.strip() for cell in self.cells if not is_padding(cell)]

    @property
    def used_width(self) -> int:
        """The number of cells up to the last non-empty one."""
        width = len(self.cells)
        while width and is_padding(self.cells[width - 1]):
            width -= 1
        return width

    @property
    def has_any_value(self) -> bool:
        return any(map(is_value, self.nonempty_cells))

    @property
    def has_only_values(self) -> bool:
        return all(map(is_value, self.nonempty_cells))


def is_padding(cell: str) -> bool:
    """Return whether `cell` has only whitespace and leftover delimiters."""
    return not cell.strip().strip(",;")


@lru_cache(4096)
def is_value(cell: str) -> bool:
    """Return whether `cell` is a number or a date."""
    return is_number(cell.strip()) or is_date(cell.strip())


def get_label_stem(cell: str) -> str:
    """Return a label without its trailing digits ("P" for "P17"), or "" for a value."""
    return "" if is_value(cell) else cell.strip().rstrip("0123456789")


def find_mode(values: Iterable[int]) -> int:
    """Return the most frequent value, the largest among ties, or 0 if there is none."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


@dataclass
class TableLayout:
    """Where a table is in its file.

    Attributes:
        width: The number of columns.
        value_columns: The indices of the columns of numbers or dates.
        optional_column_count: Trailing columns, empty in the first rows, that a row may omit.
        hints: Advice to append to the error for a line number that may be descriptive text.
        skipped_lines: The line numbers that are not yet reported, by reason.
    """

    source: str
    width: int
    value_columns: list[int]
    header: Record | None = None
    first_data_line: int = 1
    optional_column_count: int = 0
    hints: dict[int, str] = field(default_factory=dict)
    skipped_lines: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def is_comment(self, cells: list[str]) -> bool:
        """A data row may also start with #, as in #ff0000, but it has the table's width."""
        if not (marker := COMMENT_PATTERN.match(cells[0])):
            return False
        text = cells[0][marker.end() :]
        is_ragged = self.is_short(cells) or any(cells[self.width :])
        if is_ragged or text[:1] in (" ", "#"):
            return True
        if 0 in self.value_columns and not text:
            return True
        return bool(self.value_columns) and not any(
            is_value(cell) or is_missing(cell) for cell in cells
        )

    def is_short(self, cells: list[str]) -> bool:
        return len(cells) < self.width - self.optional_column_count

    def is_footer(self, record: Record) -> bool:
        """Return whether `record` is a note or a total, assuming that no data row follows it."""
        if not (used_width := record.used_width):
            return False
        is_ragged = self.is_short(record.cells) or used_width > self.width
        if not (is_ragged or used_width == 1 or 0 in self.value_columns):
            return False
        first_cell = record.nonempty_cells[0]
        if is_value(first_cell) or is_missing(first_cell):
            return False
        if TOTAL_LABEL_PATTERN.fullmatch(first_cell):
            return bool(self.value_columns)
        is_sentence = first_cell.count(" ") >= 2 or ":" in first_cell
        if is_ragged:
            return is_sentence or not record.has_any_value
        return bool(self.value_columns) and is_sentence and not record.has_any_value

    def iterate_data_rows(
        self, records: Iterable[Record], is_final: bool = True
    ) -> Iterator[Record]:
        """Yield the data rows at the table's width, and add other lines to `skipped_lines`.

        `is_final` is whether `records` are near the end of the file, and so may include a footer.
        """
        empty_lines: list[int] = []
        footer: list[Record] = []
        second_header: Record | None = None
        for record in records:
            line_number, cells, _ = record
            # Most rows start with a digit, and skip the slower tests.
            needs_tests = not (cells and cells[0].lstrip("-")[:1].isdigit())
            if needs_tests and is_padding("".join(cells)):
                empty_lines.append(line_number)
            elif needs_tests and self.is_comment(cells):
                self.skipped_lines["a comment"].append(line_number)
            elif needs_tests and self._is_repeated_header(cells):
                self.skipped_lines["a repeated header"].append(line_number)
            elif needs_tests and is_final and self.is_footer(record):
                footer.append(record)
            else:
                if second_header:
                    raise self._build_second_table_error(second_header)
                if empty_lines:
                    second_header = record if self._is_different_header(cells) else None
                    self.skipped_lines["empty"] += empty_lines
                    empty_lines = []
                if footer:  # a data row follows, so these were data rows too
                    yield from map(self._resize_record, footer)
                    footer = []
                yield record if len(cells) == self.width else self._resize_record(record)
        if footer:
            self.skipped_lines["a footer"] += [record.line_number for record in footer]
        if empty_lines and not is_final:
            self.skipped_lines["empty"] += empty_lines

    def _is_repeated_header(self, cells: list[str]) -> bool:
        return bool(self.header and self.value_columns and cells == self.header.cells)

    def _is_different_header(self, cells: list[str]) -> bool:
        """Return whether every value column has a distinct word."""
        if len(self.value_columns) < 2 or len(cells) != self.width:
            return False
        cells = [cells[index].strip() for index in self.value_columns]
        words = {
            cell for cell in cells if not (is_value(strip_inequality(cell)) or is_missing(cell))
        }
        return len(words) == len(cells)

    def _build_second_table_error(self, header: Record) -> InputError:
        return InputError(
            f"{self.source}, line {header.line_number}: another table starts here, with a "
            "different header. Save each table in its own file, or remove this line if the "
            "columns are the same."
        )

    def _resize_record(self, record: Record) -> Record:
        """Pad or truncate `record` to the table's width. Raise if cells are absent or extra."""
        line_number, cells, _ = record
        if self.is_short(cells) or record.used_width > self.width:
            raise InputError(
                f"{self.source}, line {line_number}: {format_count(len(cells), 'cell')} where the "
                f"table has {self.width}. Correct the line, quote cells that contain the "
                f"delimiter, or give --delimiter.{self.hints.get(line_number, '')}"
            )
        return Record(line_number, (cells + [""] * self.optional_column_count)[: self.width])
