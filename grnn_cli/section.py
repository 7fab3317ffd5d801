"""A titled table with notes, as plain text that any renderer can show."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

MAX_DISPLAYED_ROWS = 20
DEFAULT_DIGITS = 4
MAX_FIXED_POINT_VALUE = 1e9  # larger numbers get an exponent
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Section:
    """Every string is plain text, which a renderer must escape."""

    title: str
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    text_column_count: int = 1  # the leading columns that are aligned left
    highlighted_row: int | None = None
    is_verbose: bool = False  # whether it is shown only with --verbose


def build_table(
    title: str, columns: list[str], rows: list[list[Any]], *notes: str, **attributes: Any
) -> Section:
    """Return a Section of formatted values. `attributes` are its further fields."""
    texts = [[format_value(value) for value in row] for row in rows]
    return Section(title=title, columns=columns, rows=texts, notes=list(notes), **attributes)


def format_value(value: Any, digits: int = DEFAULT_DIGITS) -> str:
    """Format a table cell. A float has `digits` significant digits, or all of its integer part."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "n/a"
    if isinstance(value, list | tuple):
        return ", ".join(format_value(item, digits) for item in value)
    if not isinstance(value, float):
        return escape_control_characters(str(value))
    if 10 ** (digits - 1) <= abs(value) < MAX_FIXED_POINT_VALUE:
        return f"{value:.0f}"
    keeps_trailing_zeros = digits == DEFAULT_DIGITS and value != 0
    return f"{value:#.{digits}g}" if keeps_trailing_zeros else f"{value:.{digits}g}"


def escape_control_characters(text: str) -> str:
    """Prevent users' text from sending escape sequences to a terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def describe_truncation(row_count: int, plural_noun: str) -> list[str]:
    """Return a note if a table of `row_count` rows is cut to MAX_DISPLAYED_ROWS."""
    if row_count <= MAX_DISPLAYED_ROWS:
        return []
    return [f"The top {MAX_DISPLAYED_ROWS} of {row_count:,} {plural_noun}; --json lists all."]
