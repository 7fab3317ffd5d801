"""Sections as Rich tables for a terminal."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grnn_cli.report.formatting import COLUMN_GAP, SCREEN_WIDTH
from grnn_cli.section import Section, escape_control_characters

MAX_UNWRAPPED_WIDTH = 28  # a longer text may wrap, so that numbers never do


def render_page(console: Console, page: list[Section]) -> None:
    """Print `page` to `console`. A table that is too wide is split into several."""
    for index, section in enumerate(page):
        if index:
            console.print()
        if section.title:
            _print_wrapped(console, section.title, "bold")
        for column_indices in _group_columns(section, console.width):
            console.print(_build_rich_table(section, column_indices, console.width))
        for note in filter(None, section.notes):
            _print_wrapped(console, note, "dim" if section.rows else "")


def _print_wrapped(console: Console, text: str, style: str) -> None:
    width = min(console.width, SCREEN_WIDTH)
    for line in Text(escape_control_characters(text), style).wrap(console, width):
        line.rstrip()
        console.print(line)


def _group_columns(section: Section, max_width: int) -> list[list[int]]:
    """Return groups of column indices that fit `max_width`. Each starts with the first column."""
    if not section.rows:
        return []
    groups = [[0]]
    for index in range(1, len(section.columns)):
        if len(groups[-1]) > 1 and _measure_min_width(section, [*groups[-1], index]) > max_width:
            groups.append([0])
        groups[-1].append(index)
    return groups


def _measure_min_width(section: Section, column_indices: list[int]) -> int:
    """Return the width of these columns and their gaps, with headers and long texts wrapped."""
    width = COLUMN_GAP * (len(column_indices) - 1)
    for index in column_indices:
        header_words = escape_control_characters(section.columns[index]).split()
        texts = [*header_words, *(row[index] for row in section.rows)]
        width += max(1, min(MAX_UNWRAPPED_WIDTH, max(map(cell_len, texts))))
    return width


def _build_rich_table(section: Section, column_indices: list[int], max_width: int) -> Table:
    """Width beyond the minimum is used to unwrap the columns, from left to right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    free_width = max(0, max_width - _measure_min_width(section, column_indices))
    for index in column_indices:
        header = escape_control_characters(section.columns[index])
        min_width = _measure_min_width(section, [index])
        full_width = max(
            min_width, cell_len(header), *(cell_len(row[index]) for row in section.rows)
        )
        width = min(full_width, min_width + free_width)
        free_width -= width - min_width
        is_text = index < section.text_column_count
        table.add_column(
            Text(header), justify="left" if is_text else "right", overflow="fold", width=width
        )
    for row_index, row in enumerate(section.rows):
        style = "bold cyan" if row_index == section.highlighted_row else None
        table.add_row(*(Text(row[index]) for index in column_indices), style=style)
    return table
