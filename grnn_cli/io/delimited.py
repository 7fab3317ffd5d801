"""Delimited text: detecting the delimiter, and splitting lines into cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from grnn_cli.errors import InputError
from grnn_cli.io.dates import is_date
from grnn_cli.io.layout import COMMENT_PATTERN, Record, TableLayout, find_mode, is_value
from grnn_cli.io.numeric_column import find_common_unit
from grnn_cli.options.reader import ReaderOptions

NO_DELIMITER = "\x1f"  # does not occur in text, so every line is one cell
DELIMITER_NAMES = {"\t": "tab", " ": "spaces", NO_DELIMITER: "none (one column)"}
CANDIDATE_DELIMITERS = "\t;|,， "  # in order of preference
SEP_DIRECTIVE_PATTERN = re.compile(r'"?sep=([^"\r\n\0])"?[,;\s]*', re.IGNORECASE)
# The sample comes from the end of the head, after any description.
DELIMITER_SAMPLE_CHARACTERS = 100_000
MIN_SAMPLE_LINES = 5
MAX_SAMPLE_LINES = 60
_SENTINEL_LINE = "\0end"  # appended to the text; only an unclosed quote can absorb it


def parse_records(
    lines: Iterable[str], delimiter: str, first_line_number: int = 1
) -> Iterator[Record]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = first_line_number
    for cells in reader:
        next_line_number = first_line_number + reader.line_num
        yield Record(line_number, cells, next_line_number - line_number)
        line_number = next_line_number


def parse_body_records(
    data: bytes, delimiter: str, first_line_number: int, layout: TableLayout
) -> Iterator[Record]:
    """Like `parse_records`, but report multi-line cells, and raise on an unclosed quote."""
    lines = chain(io.TextIOWrapper(io.BytesIO(data), "utf-8"), [_SENTINEL_LINE])
    records = parse_records(lines, delimiter, first_line_number)
    record = Record(first_line_number, [])
    try:
        record = next(records)
        for next_record in records:
            if record.line_count > 1:
                continuation = range(record.line_number + 1, next_record.line_number)
                layout.skipped_lines["the continuation of a quoted cell"] += continuation
            yield record
            record = next_record
        if delimiter.join(record.cells) == _SENTINEL_LINE:
            return
        error_line = record.line_number
    except csv.Error:  # the record after `record` exceeded the parser's field size limit
        error_line = record.line_number + bool(record.cells)
    raise InputError(f"{layout.source}, line {error_line}: a quote is never closed.")


def detect_delimiter(head: list[str], options: ReaderOptions) -> str:
    if options.separator:
        return options.separator
    if head and (directive := SEP_DIRECTIVE_PATTERN.fullmatch(head[0])):
        return directive[1]
    nonempty_lines = [line for line in head if line.strip()]
    lines = [line for line in nonempty_lines if not COMMENT_PATTERN.match(line)]
    if len(lines) <= 1:
        lines = nonempty_lines
    if not lines:
        return NO_DELIMITER
    sample_size = min(MAX_SAMPLE_LINES, DELIMITER_SAMPLE_CHARACTERS // len(lines[-1]))
    sample = lines[-max(MIN_SAMPLE_LINES, sample_size) :]
    scores = {delimiter: _score_delimiter(sample, delimiter) for delimiter in CANDIDATE_DELIMITERS}
    sample_with_header = [lines[0], *sample]
    if (
        scores[" "]
        and any(_has_constant_width(sample_with_header, delimiter) for delimiter in "\t;|")
        and not _has_constant_width(sample_with_header, " ")
    ):
        scores[" "] = 0  # the spaces are inside cells, as in 3.1 ± 0.2
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        return NO_DELIMITER
    if best in ", " and _is_single_column(lines[:MAX_SAMPLE_LINES], best, options):
        return NO_DELIMITER
    return best


def _has_constant_width(lines: list[str], delimiter: str) -> bool:
    """Return whether `delimiter` splits every line into the same number of cells, above one."""
    try:
        widths = {len(record.cells) for record in parse_records(lines, delimiter)}
    except csv.Error:
        return False
    return len(widths) == 1 and widths != {1}


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Add the fraction of rows with the modal width and the fraction of cells that are values."""
    try:
        rows = [record.cells for record in parse_records(lines, delimiter)]
    except csv.Error:
        return 0
    width = find_mode(map(len, rows))
    if width < 2:  # possibly a short table after many title lines
        ends_in_table = delimiter != " " and sum(len(row) > 1 for row in rows[-3:]) > 1
        return 0.1 if ends_in_table else 0
    regular_rows = [row for row in rows if len(row) == width]
    cells = [cell for row in regular_rows[-10:] for cell in row[:50] if cell.strip()]
    value_fraction = sum(map(is_value, cells)) / max(len(cells), 1)
    if delimiter == " " and (not value_fraction or any(cell[-1] in ",;" for cell in cells)):
        return 0  # sentences have spaces too, and so do lines like "1, 2"
    return len(regular_rows) / len(rows) + value_fraction


def _is_single_column(lines: list[str], delimiter: str, options: ReaderOptions) -> bool:
    """Return whether `delimiter` is part of each value, as in "1,5" or "Jan 1949"."""
    lines = [line.strip() for line in lines]
    if delimiter == " " and " " not in lines[0] and find_common_unit(lines[1:]):  # as in 12 kg
        return True
    values = [line for line in lines if is_value(line)]
    if len(values) < max(1, 0.8 * (len(lines) - 2)):
        return False
    if delimiter == options.decimal:
        return True
    has_header = not is_value(lines[0])
    if has_header:
        header = lines[max(0, lines.index(values[0]) - 1)]
        if delimiter not in header:
            return True
        if delimiter == ",":
            return False
    if all(map(is_date, values)):  # but "Jan-20,1500" is a month and a number
        return not all(_is_date_and_integer(line, delimiter) for line in values)
    if has_header:
        return not all(re.fullmatch(r"[\d.-]+ [\d.]+", line) for line in values)
    return any(delimiter not in line or re.search(r"[, ](?:0\d|[%€])", line) for line in values)


def _is_date_and_integer(line: str, delimiter: str) -> bool:
    left, _, right = line.rpartition(delimiter)
    return is_date(left) and " " not in left and right.strip().isdecimal()
