"""Detecting where a table starts: its titles, header and rows of units.

A record is "regular" if it has the most frequent number of cells, and a "value" is a number or
a date. The header is located relative to the first record that has values in the value columns.
"""

import re
from collections import Counter
from itertools import pairwise, takewhile

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count
from grnn_cli.io.layout import (
    COMMENT_PATTERN,
    Record,
    TableLayout,
    find_mode,
    get_label_stem,
    is_value,
)
from grnn_cli.io.numbers import is_censored, is_missing
from grnn_cli.io.numeric_header import is_numeric_header
from grnn_cli.io.source import check_shape_limits
from grnn_cli.options.reader import ReaderOptions

_UNIT_CELL = re.compile(r"\s*(?:[(\[].*[)\]]|units?|-*)\s*", re.IGNORECASE)


def detect_layout(head: list[Record], source: str, options: ReaderOptions) -> TableLayout:
    """Detect the layout from the first records of a file."""
    skip_rows = options.skip_rows
    records = [record for record in head if record.used_width and record.line_number > skip_rows]
    if not records:
        detail = f" after the {skip_rows:,} lines of --skip-rows" if skip_rows else ""
        raise InputError(f"{source} is empty{detail}.")
    check_shape_limits(source, column_count=max(record.used_width for record in records))
    uncommented = [record for record in records if not COMMENT_PATTERN.match(record.cells[0])]
    if len(uncommented) <= 1:
        uncommented = records
    candidates = [record for record in uncommented if any(map(is_value, record.cells))]
    candidates = candidates or uncommented
    cell_count = find_mode(len(record.cells) for record in candidates)
    regular = [record for record in candidates if len(record.cells) == cell_count]
    width = max(record.used_width for record in regular)
    sample = regular[-20:] if width < 1000 else regular[-5:]
    value_columns = [index for index in range(width) if _is_value_column(sample, index, options)]
    layout = TableLayout(source=source, width=width, value_columns=value_columns)

    if value_columns:
        first_row = next((row for row in records if _is_data(row, layout, options)), regular[0])
        first_row = _extend_data_upward(first_row, records, layout)
    else:  # in a table of only text, the first mostly filled row is the header
        filled_rows = (row for row in uncommented if 2 * len(row.nonempty_cells) > width)
        first_row = next(filled_rows, regular[0])
    preamble = [record for record in records if record.line_number < first_row.line_number]
    while (
        len(preamble) > 1
        and _has_recurring_label(preamble[-1], regular, layout)
        and _is_full(preamble[-2], layout)
    ):
        first_row = preamble.pop()
    header = _select_header(preamble, layout, cell_count) if value_columns else first_row
    later_rows = [record.cells for record in regular if record.line_number > first_row.line_number]
    if header is None and (options.header or is_numeric_header(first_row.cells, later_rows)):
        header = first_row

    if header and options.header is not False:
        _set_header(layout, header, records, regular)
        top_line = header.line_number
    else:  # a truncated first row is an error, not a title
        truncated_rows = (record for record in preamble if record.has_only_values)
        top_line = (header or next(truncated_rows, first_row)).line_number
        layout.first_data_line = top_line
        layout.width = cell_count
        layout.optional_column_count = cell_count - width
    layout.hints = _build_skip_rows_hints(records, layout, cell_count)
    if title_lines := [row.line_number for row in preamble if row.line_number < top_line]:
        layout.skipped_lines["above the table"] = title_lines
    return layout


def _select_informative_cells(cells: list[str], options: ReaderOptions) -> list[str]:
    """Exclude missing values, and inequalities such as <18, which may be names or values."""
    trimmed = (cell.strip() for cell in cells if cell.strip() not in options.missing)
    return [cell for cell in trimmed if not is_missing(cell) and not is_censored(cell)]


def _is_value_column(records: list[Record], index: int, options: ReaderOptions) -> bool:
    cells = _select_informative_cells([record.cells[index] for record in records], options)
    return bool(cells) and 2 * sum(map(is_value, cells)) >= len(cells)


def _is_data(record: Record, layout: TableLayout, options: ReaderOptions) -> bool:
    """Return whether `record` has values in the majority of the value columns."""
    if len(record.cells) < layout.width or layout.is_comment(record.cells):
        return False
    nonempty_cells = record.nonempty_cells
    if len(nonempty_cells) <= layout.width // 2 and not is_value(nonempty_cells[0]):
        return False  # a title, or a note such as "Year:,2020"
    cells = [record.cells[index] for index in layout.value_columns]
    cells = _select_informative_cells(cells, options)
    return not cells or 2 * sum(map(is_value, cells)) > len(cells)


def _extend_data_upward(first_row: Record, records: list[Record], layout: TableLayout) -> Record:
    """Include two or more preceding rows with some values, as when text labels sort first."""

    def has_some_values(record: Record) -> bool:
        if len(record.cells) != len(first_row.cells) or layout.is_comment(record.cells):
            return False
        return any(is_value(record.cells[index]) for index in layout.value_columns)

    preceding = (row for row in reversed(records) if row.line_number < first_row.line_number)
    rows = list(takewhile(has_some_values, preceding))
    return rows[-1] if len(rows) > 1 else first_row


def _is_full(record: Record, layout: TableLayout) -> bool:
    min_nonempty = max(2, layout.width - 1)
    return record.used_width == layout.width and len(record.nonempty_cells) >= min_nonempty


def _has_recurring_label(record: Record, regular: list[Record], layout: TableLayout) -> bool:
    """Return whether a word of `record` recurs in its column, which makes it a data row."""
    if len(record.cells) != len(regular[0].cells) or layout.is_comment(record.cells):
        return False
    later_rows = [
        row.cells
        for row in regular
        if row.line_number > record.line_number and row.cells != record.cells
    ]
    for index, cell in enumerate(record.cells):
        stem = "" if is_missing(cell.strip()) else get_label_stem(cell)
        if stem and any(get_label_stem(cells[index]) == stem for cells in later_rows):
            return True
    return False


def _build_skip_rows_hints(
    records: list[Record], layout: TableLayout, cell_count: int
) -> dict[int, str]:
    """Ragged lines before a final run of regular rows may be a description that has numbers."""
    rows = [
        record
        for record in records
        if record.line_number >= layout.first_data_line and not layout.is_comment(record.cells)
    ]
    ragged_rows = [row for row in rows if len(row.cells) != cell_count]
    if all(row.has_only_values for row in ragged_rows):
        return {}
    final_run = [row for row in rows if row.line_number > ragged_rows[-1].line_number]
    if len(final_run) < 2:
        return {}
    start = final_run[0].line_number
    hint = f" If the lines above {start} are a description, give --skip-rows {start - 1}."
    return dict.fromkeys((row.line_number for row in ragged_rows), hint)


def _is_unit_row(record: Record) -> bool:
    return all(map(_UNIT_CELL.fullmatch, record.cells))


def _select_header(preamble: list[Record], layout: TableLayout, cell_count: int) -> Record | None:
    """Among the fullest text rows next to the data, select the one with the most distinct names."""
    width = layout.width
    rows = [row for row in preamble if not layout.is_comment(row.cells) and not row.has_only_values]
    if cell_count == 1:
        rows = [row for row in rows if row.used_width == 1]
        rows = [row for row in rows if not _UNIT_CELL.fullmatch(row.cells[0])]
    else:
        rows = [row for row in rows if row.used_width > 1 or width == 1]
    rows = _select_last_paragraph(rows, preamble)
    max_filled = max((min(len(row.nonempty_cells), width) for row in rows), default=0)
    if not rows or 2 * max_filled < width:
        return _parse_commented_header(preamble[-1], width, cell_count) if preamble else None
    full_rows = [row for row in rows if len(row.nonempty_cells) >= max_filled]
    full_rows = [row for row in full_rows if row.used_width == width] or full_rows

    adjacent_rows = full_rows[-1:]  # from the bottom up
    for row in reversed(full_rows):
        if row.next_line_number == adjacent_rows[-1].line_number:
            adjacent_rows.append(row)
    if width == 1:  # a phrase above the name is a title
        adjacent_rows[1:] = [row for row in adjacent_rows[1:] if " " not in row.nonempty_cells[0]]
    # Group names above the header, and units below it, repeat their words.
    # Settings above it, such as "Rate,10", contain values.
    header = max(
        reversed(adjacent_rows),
        key=lambda row: (len(set(row.nonempty_cells)), not row.has_any_value),
    )
    if _is_unit_row(header):
        return next((row for row in rows if row.next_line_number == header.line_number), header)
    return header


def _select_last_paragraph(rows: list[Record], preamble: list[Record]) -> list[Record]:
    """Select the `rows` after the last empty line of `preamble`, unless they are only units."""
    paragraph_starts = [
        record.line_number
        for previous, record in pairwise(preamble)
        if record.line_number > previous.next_line_number
    ]
    start = max(paragraph_starts, default=0)
    paragraph = [row for row in rows if row.line_number >= start]
    return rows if all(map(_is_unit_row, paragraph)) else paragraph


def _parse_commented_header(record: Record, width: int, cell_count: int) -> Record | None:
    """Parse names after a comment marker, as numpy.savetxt writes them, or a column named #."""
    first_cell, *other_names = record.cells
    marker = COMMENT_PATTERN.match(first_cell)
    if not marker or "`" in first_cell or any(map(is_value, record.cells)):
        return None
    first_name = first_cell[marker.end() :].strip()
    is_single_word = first_name and " " not in first_name
    if len(record.cells) in (width, cell_count) and (other_names or is_single_word):
        return Record(record.line_number, [first_name or first_cell, *other_names])
    if not first_name and len(other_names) == width:
        return Record(record.line_number, other_names)
    return None


def _set_header(
    layout: TableLayout, header: Record, records: list[Record], regular: list[Record]
) -> None:
    """Store `header` in `layout`, and skip the rows of units or further names after it."""
    names = header.cells
    cell_count = len(regular[0].cells)
    if len(names) == cell_count + 1 and names[0].endswith(":"):
        names = names[1:]  # as in "Data: y x"
    elif len(names) + 1 == layout.width and _has_row_names(regular, layout):
        names = ["", *names]  # R omits the name of the row labels
    header = header._replace(cells=names)
    if len(names) < layout.width or header.used_width > cell_count:
        row = next((row for row in regular if row.line_number > header.line_number), regular[0])
        raise InputError(
            f"{layout.source}, line {row.line_number}: {format_count(cell_count, 'cell')}, as in "
            f"most rows, but line {header.line_number} has {format_count(len(names), 'name')}. "
            "Correct the header, or give --delimiter. If that line is not a header, give "
            f"--skip-rows {row.line_number - 1}."
        )
    layout.header = header
    layout.width = max(layout.width, header.used_width)
    layout.first_data_line = header.next_line_number
    later_records = [record for record in records if record.line_number > header.line_number]
    for record in later_records[:-1]:
        if not _is_subheader(record, regular, layout):
            break
        layout.skipped_lines["units, or a second header"].append(record.line_number)
        layout.first_data_line = record.next_line_number
        if record.used_width == 1 and record.line_number > header.next_line_number:
            header.cells[0] = record.cells[0]  # pandas writes the name of the index there


def _has_row_names(regular: list[Record], layout: TableLayout) -> bool:
    labels = [record.cells[0] for record in regular]
    is_counter = labels == [str(number) for number in range(1, len(labels) + 1)]
    return is_counter or (0 not in layout.value_columns and len(set(labels)) == len(labels))


def _is_numeric_subheader(cells: list[str], names: list[str]) -> bool:
    """Detect 7 and 28 under a merged name such as "Strength", with no new text under the others."""
    name_counts = Counter(filter(None, names))
    pairs = list(zip(cells, names, strict=False))
    grouped_cells = [cell for cell, name in pairs if name_counts[name] > 1]
    is_unchanged = [cell in ("", name) for cell, name in pairs if name_counts[name] == 1]
    if not grouped_cells or not is_unchanged:
        return False
    return all(is_unchanged) and all(map(str.isdecimal, grouped_cells))


def _is_subheader(record: Record, regular: list[Record], layout: TableLayout) -> bool:
    """Detect units or further names: words in the value columns, and no values or data labels."""
    cells = [cell.strip() for cell in record.cells]
    if len(cells) < layout.width or layout.is_comment(cells) or not layout.value_columns:
        return False
    if layout.header and _is_numeric_subheader(cells, layout.header.cells):
        return True
    has_dimensionless_unit = "1" in cells[1:]
    cells[1:] = ["-" if cell == "1" else cell for cell in cells[1:]]
    if any(is_value(cell) or is_censored(cell) for cell in cells):
        return False
    if _is_unit_row(record):
        return True
    word_count = sum(not is_missing(cells[index]) for index in layout.value_columns)
    is_unlabeled = layout.width > 1 and sum(not is_missing(cell) for cell in cells) == word_count
    min_word_count = 1 if is_unlabeled and not has_dimensionless_unit else 2
    return word_count >= min_word_count and not _has_recurring_label(record, regular, layout)
