"""Checks on an .xlsx workbook before python-calamine reads it.

The library allocates the bounding rectangle of a sheet's cells, which one outlying cell can make
gigabytes large, and it does not distinguish an uncalculated formula from a blank or a zero.
"""

import io
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np

from grnn_cli.io.source import check_byte_limit
from grnn_cli.io.workbook import xlsx_formulas
from grnn_cli.io.workbook.xlsx_cells import (
    add_cell_references,
    format_references,
    parse_column_number,
    remove_cells,
)

WORKBOOK_PATH = "xl/workbook.xml"
RELATIONSHIPS_PATH = "xl/_rels/workbook.xml.rels"
CALCULATION_CHAIN_PATH = "xl/calcChain.xml"
# A cluster of at most MAX_OUTLIER_CELLS cells beyond one of these gaps is skipped.
MAX_ROW_GAP = 100
MAX_COLUMN_GAP = 10
MAX_OUTLIER_CELLS = 5
MAX_BLANK_CELLS = 10_000_000  # in the bounding rectangle, beyond ten for each non-empty cell

_NONEMPTY_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_RECALCULATE = (
    "Open the workbook in Excel or LibreOffice, recalculate it (in LibreOffice: Ctrl+Shift+F9), "
    "and save it."
)


@dataclass
class SheetIssues:
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # why the sheet cannot be used


def sanitize_workbook(data: bytes, source: str) -> tuple[bytes, dict[str, SheetIssues]]:
    """Return the workbook without the cells that cannot be read, and the issues of each sheet."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_byte_limit(source, sum(member.file_size for member in archive.infolist()))
    if WORKBOOK_PATH not in archive.namelist():  # OpenDocument or .xlsb
        return data, {}
    is_stale = _is_stale(archive)
    issues = {}
    replacements = {}
    for name, path in _get_sheet_paths(archive).items():
        issues[name] = SheetIssues()
        xml = add_cell_references(archive.read(path))
        excluded = _check_outliers(xml, issues[name]) | _check_formulas(xml, is_stale, issues[name])
        if excluded:
            replacements[path] = remove_cells(xml, excluded)
    if not replacements:
        return data, issues
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as rewritten:
        for path in archive.namelist():
            rewritten.writestr(path, replacements.get(path) or archive.read(path))
    return buffer.getvalue(), issues


def _is_stale(archive: zipfile.ZipFile) -> bool:
    """Return whether the workbook requests recalculation and has no calculation chain."""
    properties = ElementTree.fromstring(archive.read(WORKBOOK_PATH)).find("{*}calcPr")
    if properties is None or CALCULATION_CHAIN_PATH in archive.namelist():
        return False
    return properties.get("fullCalcOnLoad", "").strip().lower() in ("1", "true")


def _get_sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map each sheet's name to its path in the archive."""
    relationships = ElementTree.fromstring(archive.read(RELATIONSHIPS_PATH))
    paths = {r.get("Id"): "xl/" + r.attrib["Target"].removeprefix("/xl/") for r in relationships}
    return {
        sheet.attrib["name"]: paths[value]
        for sheet in ElementTree.fromstring(archive.read(WORKBOOK_PATH)).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and paths.get(value) in archive.namelist()
    }


def _check_outliers(xml: bytes, issues: SheetIssues) -> set[bytes]:
    """Record the cells far outside the table in `issues`, and return their references."""
    cells = _NONEMPTY_CELL.findall(xml)
    rows = np.array([int(row) for _, row in cells], int)
    columns = np.array([parse_column_number(letters) for letters, _ in cells], int)
    is_outlier = _find_outliers(rows, MAX_ROW_GAP) | _find_outliers(columns, MAX_COLUMN_GAP)
    if is_outlier.all():
        is_outlier[:] = False
    area = (np.ptp(rows[~is_outlier]) + 1) * np.ptp(columns[~is_outlier]) if cells else 0
    if area > MAX_BLANK_CELLS + 10 * len(cells):
        corner = cells[columns.argmax()][0] + cells[rows.argmax()][1]
        issues.error = (
            f"its cells are scattered up to {corner.decode()}. Delete those outside the table."
        )
        is_outlier[:] = True
    references = [b"".join(cells[index]) for index in np.flatnonzero(is_outlier)]
    if references:
        issues.warnings.append(f"skipped {format_references(references)}, far outside the table.")
    return set(references)


def _find_outliers(indices: np.ndarray, max_gap: int) -> np.ndarray:
    """Mark the cells in a small cluster that is more than `max_gap` from a larger one."""
    distinct = np.unique(indices)
    clusters = np.searchsorted(distinct[1:][np.diff(distinct) > max_gap], indices, side="right")
    sizes = np.bincount(clusters, minlength=1)
    return ((sizes <= MAX_OUTLIER_CELLS) & (sizes < sizes.max()))[clusters]


def _check_formulas(xml: bytes, is_stale: bool, issues: SheetIssues) -> set[bytes]:
    """Record the uncalculated formulas in `issues`, and return their references."""
    references = []
    is_error = False
    for column in xlsx_formulas.parse_formula_columns(xml):
        uncalculated = xlsx_formulas.find_uncalculated(column, is_stale)
        references += [formula.reference for formula in uncalculated]
        is_error |= len(uncalculated) > 1 or any(formula.is_array for formula in uncalculated)
        if is_stale and not uncalculated and xlsx_formulas.is_mostly_zero(column):
            zeros = format_references([formula.reference for formula in column if formula.is_zero])
            issues.warnings.append(
                f"the formula in {zeros} stores 0, which may be a placeholder. {_RECALCULATE}"
            )
    cause = f"the formula in {format_references(references)} has no stored value"
    if is_error:
        issues.error = f"{cause}. {_RECALCULATE}"
    elif references:  # one in a column, such as a total
        issues.warnings.append(f"{cause}; read as blank.")
    return set(references)
