"""Detection of .xlsx formulas that were never calculated.

A library that writes formulas stores either no value, or a placeholder 0 together with the
workbook attribute fullCalcOnLoad.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from grnn_cli.io.workbook.xlsx_cells import CELL

_FORMULA = re.compile(rb"<(?:\w+:)?f(?=[\s/>])([^>]*)>([^<]*)")
_VALUE = re.compile(rb"<(?:\w+:)?v(?:\s[^>]*)?>([^<]+)")
_CELL_TYPE = re.compile(rb"""[^>]*\st=["'](\w+)""")
_ZERO = re.compile(rb"\s*-?0(?:\.0*)?\s*")
_ARRAY_RANGE = re.compile(rb"""(?=.*\st=["']array).*\sref=["']\w+:""", re.DOTALL)
_DIGITS = b"0123456789"


@dataclass(slots=True)
class FormulaCell:
    reference: bytes
    template: bytes  # its text without digits, which is constant when it is filled down a column
    has_value: bool
    is_zero: bool
    is_array: bool  # whether its result spans several cells


def parse_formula_columns(xml: bytes) -> list[list[FormulaCell]]:
    """Return the worksheet's formulas, grouped by column."""
    if not _FORMULA.search(xml):
        return []
    columns = defaultdict(list)
    for cell in CELL.finditer(xml):
        if not (element := _FORMULA.search(cell[0])):
            continue
        value = _VALUE.search(cell[0])
        cell_type = match[1] if (match := _CELL_TYPE.match(cell[0])) else b"n"
        formula = FormulaCell(
            reference=cell[1],
            template=element[2].translate(None, _DIGITS),
            has_value=value is not None or cell_type in (b"str", b"inlineStr"),
            is_zero=bool(value and cell_type in (b"n", b"str") and _ZERO.fullmatch(value[1])),
            is_array=bool(_ARRAY_RANGE.match(element[1])),
        )
        columns[cell[1].rstrip(_DIGITS)].append(formula)
    return list(columns.values())


def is_mostly_zero(column: list[FormulaCell]) -> bool:
    return 2 * sum(formula.is_zero for formula in column) > len(column)


def find_uncalculated(column: list[FormulaCell], is_stale: bool) -> list[FormulaCell]:
    """`is_stale` is whether the workbook's stored zeros may be placeholders."""
    has_placeholders = is_stale and _has_placeholder_zeros(column)
    return [cell for cell in column if not cell.has_value or (has_placeholders and cell.is_zero)]


def _has_placeholder_zeros(column: list[FormulaCell]) -> bool:
    """Neither one non-zero value nor those of other formulas, such as totals, validate zeros."""
    zero_templates = {formula.template for formula in column if formula.is_zero}
    nonzero_count = sum(
        formula.has_value and not formula.is_zero and formula.template in zero_templates
        for formula in column
    )
    return is_mostly_zero(column) and nonzero_count <= 1
