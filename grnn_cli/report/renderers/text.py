"""Output as JSON, CSV and Markdown. `check` uses this module, so it must not import pandas."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any

from grnn_cli.section import Section, escape_control_characters

if TYPE_CHECKING:
    import pandas as pd

FORMULA_PREFIX = re.compile(r"[\t\r]|\s*[=+\-@]")
NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_|_(?!\w)|^[#+-](?=\s)")
ROW_BATCH_SIZE = 50_000


def write_text(text: str, stream: IO[bytes]) -> None:
    """Write UTF-8. On a terminal, control characters are escaped to prevent escape injection."""
    if stream.isatty():
        text = "\n".join(map(escape_control_characters, text.split("\n")))
    # A file name may contain lone surrogates. JSON parsers read this escape back.
    stream.write(text.encode(errors="backslashreplace"))


def to_json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula (CSV injection)."""
    if (
        isinstance(value, str)
        and FORMULA_PREFIX.match(value)
        and not NUMBER_PATTERN.fullmatch(value)
    ):
        return "'" + value
    return value


def to_csv(records: list[dict[str, Any]]) -> str:
    """Return a table whose columns are the keys of all `records`."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    return _format_delimited(map(escape_formula, row) for row in rows)


def write_frames(frames: Iterable[pd.DataFrame], stream: IO[bytes], delimiter: str = ",") -> None:
    """Write `frames` as one delimited table at full precision, with the first one's header."""
    for index, frame in enumerate(frames):
        if index == 0:
            write_text(_format_delimited([map(escape_formula, frame.columns)], delimiter), stream)
        for start in range(0, len(frame), ROW_BATCH_SIZE):
            batch = frame.iloc[start : start + ROW_BATCH_SIZE]
            columns = (_to_csv_values(column) for _, column in batch.items())
            write_text(_format_delimited(zip(*columns, strict=True), delimiter), stream)


def _format_delimited(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def _to_csv_values(column: pd.Series) -> list[Any]:
    """Return Python values, with "" for a missing one and with formulas escaped."""
    is_numeric = column.dtype.kind in "iuf"
    if column.hasnans:
        column = column.astype(object).where(column.notna(), "")
    return column.tolist() if is_numeric else list(map(escape_formula, column.tolist()))


def to_markdown(page: list[Section]) -> str:
    blocks = []
    for section in page:
        if section.title:
            blocks.append(f"### {_escape_markdown(section.title)}")
        if section.rows:
            blocks.append(_format_markdown_table(section))
        blocks += map(_escape_markdown, filter(None, section.notes))
    return "\n\n".join(blocks) + "\n"


def _format_markdown_table(section: Section) -> str:
    header = map(_escape_markdown, section.columns)
    alignments = (
        "---" if index < section.text_column_count else "---:"
        for index in range(len(section.columns))
    )
    body = (map(_escape_markdown, row) for row in section.rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignments, *body))


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(lambda match: "\\" + match[0], escape_control_characters(text))
