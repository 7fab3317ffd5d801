"""Number formats and table widths that the report's content and renderers share."""

import math
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from grnn_cli.section import Section, format_value

SCREEN_WIDTH = 80
COLUMN_GAP = 2
PRECISE_DIGITS = 7
SPLIT_LABELS = {"train": "training", "validation": "validation", "test": "test"}


def measure_table_width(section: Section) -> int:
    """Return the terminal columns that the table needs without wrapping."""
    columns = zip(section.columns, *section.rows, strict=True)
    return sum(max(map(cell_len, column)) + COLUMN_GAP for column in columns) - COLUMN_GAP


def format_precise_column(values: Sequence[Any]) -> list[str]:
    """Format with at least PRECISE_DIGITS significant digits and aligned decimal points."""
    texts = [format_value(value, digits=PRECISE_DIGITS) for value in values]
    if not all(isinstance(value, float) for value in values) or "e" in "".join(texts):
        return texts
    decimals = max(len(text.partition(".")[2]) for text in texts)
    return [f"{value:.{decimals}f}" for value in values]


def format_change(before: float, after: float, is_relative: bool) -> str:
    """Format `after - before` with its sign, as a percentage of `before` if `is_relative`."""
    change = after - before
    if not math.isfinite(change) or (is_relative and not before):
        return "n/a"
    return f"{change / before:+.1%}" if is_relative else f"{change:+.4f}"
