"""Reading the sheets of Excel and OpenDocument workbooks."""

import io
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

from grnn_cli.diagnostics import emit_warnings, warn
from grnn_cli.errors import InputError
from grnn_cli.io.data_sources import (
    SAMPLES_IN_COLUMNS,
    CellGrid,
    join_data_sources,
    resolve_sheet_names,
)
from grnn_cli.io.layout import Record
from grnn_cli.io.numbers import format_cell_value
from grnn_cli.io.source import build_no_rows_error, check_shape_limits, convert_library_errors
from grnn_cli.io.table import Table
from grnn_cli.io.workbook import ods, xlsx
from grnn_cli.io.workbook.encryption import check_not_encrypted
from grnn_cli.options.reader import ReaderOptions

ZIP_MAGIC = b"PK\x03\x04"
COMPOUND_FILE_MAGIC = b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP_MAGIC, COMPOUND_FILE_MAGIC))


def read_workbook(data: bytes, source: str, options: ReaderOptions) -> Table:
    with convert_library_errors(source, "a workbook"):
        grids = _read_grids(data, source, options)
    if len(grids) > 1:
        table = join_data_sources(list(grids), source, options)
    elif sheet_table := grids[0].to_table(bool(options.transpose)):
        table = sheet_table
        if options.transpose:
            table.layout["samples"] = SAMPLES_IN_COLUMNS
    else:
        raise build_no_rows_error(source)
    names = ", ".join(grid.name for grid in grids)
    table.layout = {"format": "workbook", "sheet": names} | table.layout
    return table


def _read_grids(data: bytes, source: str, options: ReaderOptions) -> list[CellGrid]:
    """Read the sheets that --sheet names, or else the first that contains a table."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    check_not_encrypted(data, source)
    issues: dict[str, xlsx.SheetIssues] = {}
    if data.startswith(ZIP_MAGIC):
        data, issues = xlsx.sanitize_workbook(data, source)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    is_ods = data.startswith(ZIP_MAGIC) and ods.is_ods(data)
    load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=not is_ods)
    worksheets = {
        item.name: item for item in workbook.sheets_metadata if item.typ == SheetTypeEnum.WorkSheet
    }
    skipped_names: list[str] = []
    if names := resolve_sheet_names(
        options, workbook.sheet_names, source, ", ".join(workbook.sheet_names)
    ):
        _check_worksheets(names, list(worksheets), source)
        sheets = [load_sheet(name) for name in names]
    else:
        names = [
            item.name for item in worksheets.values() if item.visible == SheetVisibleEnum.Visible
        ]
        sheet, skipped_names = _select_default_sheet(list(map(load_sheet, names)), issues, source)
        sheets = [sheet]
    grids = []
    for sheet in sheets:
        merged_ranges = (
            ods.find_merged_ranges(data, sheet.name) if is_ods else sheet.merged_cell_ranges
        )
        sheet_issues = issues.get(sheet.name, xlsx.SheetIssues())
        grids.append(_build_grid(sheet, merged_ranges, sheet_issues, source, options))
    if skipped_names:
        warn(
            f"{source}: read sheet {grids[0].name!r}; "
            f"--sheet selects another ({', '.join(skipped_names)})."
        )
    return grids


def _check_worksheets(names: list[str], worksheet_names: list[str], source: str) -> None:
    for name in names:
        if name not in worksheet_names:
            raise InputError(
                f"{source}: {name!r} is a chart, dialog or macro sheet, which has no data. "
                f"Give --sheet a worksheet: {', '.join(worksheet_names) or 'the file has none'}."
            )


def _select_default_sheet(
    sheets: list[Any], issues: dict[str, xlsx.SheetIssues], source: str
) -> tuple[Any, list[str]]:
    """Return the first sheet with a table, and the names of the other non-empty sheets."""
    invalid_names = {name for name, sheet_issues in issues.items() if sheet_issues.error}
    sheets = [sheet for sheet in sheets if sheet.start is not None or sheet.name in invalid_names]
    if not sheets:
        raise InputError(f"{source} is empty.")
    # A cover sheet of notes is one column wide, or one or two rows long.
    candidates = [
        sheet
        for sheet in sheets
        if (sheet.width > 1 and sheet.height > 2) or sheet.name in invalid_names
    ]
    selected = (candidates or sheets)[0]
    return selected, [sheet.name for sheet in sheets if sheet is not selected]


def _build_grid(
    sheet: Any,
    merged_ranges: list[ods.CellRangeCorners],
    issues: xlsx.SheetIssues,
    source: str,
    options: ReaderOptions,
) -> CellGrid:
    location = f"{source}, sheet {sheet.name!r}"
    if issues.error or sheet.start is None:
        raise InputError(f"{location}: {issues.error or 'it is empty.'}")
    check_shape_limits(source, sheet.height, 0 if options.transpose else sheet.width)
    emit_warnings(f"{location}: {warning}" for warning in issues.warnings)
    rows = sheet.to_python()
    _fill_merged_cells(rows, sheet, merged_ranges)
    cell_types = {type(value) for row in rows for value in row}
    # A time value is a time of day if dates repeat, and a duration otherwise.
    has_times_of_day = time in cell_types and _has_repeated_dates(rows)
    duration_types = {timedelta} if has_times_of_day else {timedelta, time}
    if cell_types & duration_types:
        warn(f"{location}: durations are read as seconds.")

    def format_cell(value: Any) -> str:
        if type(value) in duration_types:
            value = _to_seconds(value)
        text = format_cell_value(value)
        return text.replace(".", options.decimal or ".") if isinstance(value, float) else text

    records = [
        Record(row_number, list(map(format_cell, row)))
        for row_number, row in enumerate(rows, sheet.start[0] + 1)
    ]
    return CellGrid(name=sheet.name, records=records, source=source, options=options)


def _has_repeated_dates(rows: list[list[Any]]) -> bool:
    first_dates = (next((cell for cell in row if isinstance(cell, date)), None) for row in rows)
    dates = list(filter(None, first_dates))
    return len(set(dates)) < len(dates)


def _to_seconds(duration: time | timedelta) -> float:
    if isinstance(duration, time):
        duration = datetime.combine(date.min, duration) - datetime.min
    return duration.total_seconds()


def _fill_merged_cells(
    rows: list[list[Any]], sheet: Any, merged_ranges: list[ods.CellRangeCorners]
) -> None:
    """Copy each merged value to its whole range, unless it is a title or a note."""
    row_offset, column_offset = sheet.start
    for (top, left), (bottom, right) in merged_ranges:
        top -= row_offset
        bottom -= row_offset
        left -= column_offset
        right = min(right - column_offset, sheet.width - 1)
        if not (0 <= top < sheet.height and 0 <= left < sheet.width):
            continue
        value = rows[top][left]
        if right == left or sum(cell != "" for cell in rows[top]) > 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * (right + 1 - left)
