"""Parsing a column of formatted numbers, whose cells together decide the decimal mark and unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from grnn_cli.io.dialect import MAGNITUDE_SUFFIX_UNIT, UNRECORDED_UNIT, ColumnFormat, Dialect
from grnn_cli.io.numbers import (
    SUFFIX_EXPONENTS,
    count_decimal_votes,
    is_missing,
    is_number,
    parse_isolated_number,
    parse_number,
    strip_inequality,
)

MAX_NUMERIC_LABELS = 12  # more distinct numbers than this are measurements, not categories
_UNIT_SUFFIX = re.compile(r" \S+$|(?<=\d)(?:[^\W\d_]|[°℃])[^\d\s]*[23]?$")


def _create_empty_indices() -> np.ndarray:
    return np.empty(0, int)


@dataclass(frozen=True)
class ParsedNumbers:
    """A column's values, with NaN for missing and invalid cells, and the problems in it."""

    values: np.ndarray
    unit: str | None = ""  # None if no cell determines it
    invalid_indices: np.ndarray = field(default_factory=_create_empty_indices)
    censored_indices: np.ndarray = field(default_factory=_create_empty_indices)  # such as <0.5
    ambiguous_cell: str | None = None  # its value depends on an unknown decimal mark
    conflicting_cells: tuple[str, str] | None = None  # they may be on different scales


def find_common_unit(cells: Sequence[str] | np.ndarray) -> str:
    """Return the unit that ends every cell, as in "12 kg" or "1.5kg", or else "".

    A few integers with an attached suffix, such as 2D and 3D, are labels and have no unit.
    """
    cells = [cell for cell in cells if not is_missing(cell)]
    if not cells or is_number(strip_inequality(cells[0])):
        return ""
    if not (match := _UNIT_SUFFIX.search(cells[0])):
        return ""
    unit = match[0].strip()
    numbers = {strip_unit(cell, unit) for cell in cells if cell.endswith(unit)}
    if not all(cell.endswith(unit) for cell in cells) or not all(map(is_number, numbers)):
        return ""
    is_measurement = len(numbers) > MAX_NUMERIC_LABELS or not all(map(str.isdecimal, numbers))
    return unit if is_measurement or match[0][0] in " °℃" else ""


def strip_unit(cell: str, unit: str) -> str:
    """Remove `unit` and any inequality sign."""
    return strip_inequality(cell.removesuffix(unit).rstrip())


def parse_formatted_numbers(
    text: np.ndarray, common_unit: str, dialect: Dialect, column_format: ColumnFormat
) -> ParsedNumbers:
    """Parse the trimmed cells `text`, and record an inferred decimal mark in `column_format`."""
    codes, distinct_cells = pd.factorize(text)
    suffix = common_unit or column_format.unit or ""
    if suffix == "%" or suffix in SUFFIX_EXPONENTS:
        suffix = " " + suffix  # without the space, it is left for _infer_scale_unit
    cells = [strip_unit(cell, suffix) for cell in distinct_cells]
    decimal_mark, ambiguous_cell = _infer_decimal_mark(cells, dialect, column_format)
    parsed = [np.nan if is_missing(cell) else parse_number(cell, decimal_mark) for cell in cells]
    is_invalid = np.array([value is None for value in parsed], bool)
    values = mask_missing_codes(np.array(parsed, float), dialect.options.missing)
    has_inequality = np.array([cell != strip_inequality(cell) for cell in distinct_cells], bool)
    is_censored = has_inequality & ~np.isnan(values)

    nonzero_indices = np.flatnonzero(np.abs(values) > 0)  # zero is the same on any scale
    unit = common_unit or None
    conflicting_cells = None
    if len(nonzero_indices) and not common_unit:
        nonzero_cells = [cells[index] for index in nonzero_indices]
        unit, conflicting_cells = _infer_scale_unit(
            nonzero_cells, values[nonzero_indices], column_format.unit
        )
        if unit in SUFFIX_EXPONENTS:  # a unit and not a factor, as in 280K for kelvins
            values[nonzero_indices] = [
                parse_number(cell.removesuffix(unit), decimal_mark) for cell in nonzero_cells
            ]
            values = mask_missing_codes(values, dialect.options.missing)
    return ParsedNumbers(
        values=values[codes],
        unit=unit,
        invalid_indices=np.flatnonzero(is_invalid[codes]),
        censored_indices=np.flatnonzero(is_censored[codes]),
        ambiguous_cell=ambiguous_cell,
        conflicting_cells=conflicting_cells,
    )


def parse_missing_codes(tokens: tuple[str, ...]) -> list[float]:
    """Return the finite numbers among the tokens of --missing, so that -200 matches -200.0."""
    codes = (parse_isolated_number(token.strip()) for token in tokens)
    return [code for code in codes if code is not None and np.isfinite(code)]


def mask_missing_codes(values: np.ndarray, tokens: tuple[str, ...]) -> np.ndarray:
    """Replace the numeric --missing `tokens` with NaN. `values` is copied only if one occurs."""
    for code in parse_missing_codes(tokens):
        is_code = values == code
        if is_code.any():
            values = np.where(is_code, np.nan, values)
    return values


def _infer_decimal_mark(
    cells: list[str], dialect: Dialect, column_format: ColumnFormat
) -> tuple[str, str | None]:
    """Return the column's decimal mark and, if that is only a guess, an ambiguous cell."""
    if established_mark := dialect.options.decimal or column_format.decimal:
        return established_mark, None
    votes, ambiguous_cells = count_decimal_votes(cells)
    cell_with_point = next((cell for cell in ambiguous_cells if "." in cell), None)
    if cell_with_point and not votes and dialect.decimal == "," and dialect.delimiter != ";":
        # Other columns alone are too little evidence to multiply this one by 1,000.
        return ".", cell_with_point
    if dialect.decimal:
        votes[dialect.decimal] += len(ambiguous_cells)
    if votes.total():
        column_format.decimal = votes.most_common(1)[0][0]
        return column_format.decimal, None
    unresolved_cell = next(
        (cell for cell in ambiguous_cells if "," in cell or not dialect.is_point_decimal), None
    )
    if ambiguous_cells and (not unresolved_cell or dialect.delimiter == ","):
        column_format.decimal = "."
    return ".", unresolved_cell


def _infer_scale_unit(
    cells: list[str], values: np.ndarray, established_unit: str | None
) -> tuple[str, tuple[str, str] | None]:
    """Infer the unit from the suffixes %, K, M and B. Also return two conflicting cells, if any."""
    suffixes = np.array([cell.rstrip(")-")[-1:].replace("％", "%") for cell in cells])

    def get_example_pair(mask: np.ndarray) -> tuple[str, str]:
        return cells[mask.argmax()], cells[mask.argmin()]

    is_percent = suffixes == "%"
    if is_percent.any():
        return "%", None if is_percent.all() else get_example_pair(is_percent)
    has_letter = np.isin(suffixes, list(SUFFIX_EXPONENTS))
    if not has_letter.any():
        return "", None
    letter = str(suffixes[has_letter][0])
    exponents = {SUFFIX_EXPONENTS[suffix] for suffix in set(suffixes[has_letter])}
    if established_unit == letter and len(exponents) == 1:
        return letter, None
    is_currency = any(symbol in cells[has_letter.argmax()] for symbol in "$€£¥")
    is_established_factor = established_unit in (MAGNITUDE_SUFFIX_UNIT, UNRECORDED_UNIT)
    if is_established_factor or len(exponents) > 1 or is_currency:
        return MAGNITUDE_SUFFIX_UNIT, None
    if has_letter.all():
        return letter, None
    # Next to 950, 1.2K is 1200. Next to 280K, 281 may be a value without its unit.
    mantissas = values[has_letter] / 10 ** SUFFIX_EXPONENTS[letter]
    with np.errstate(all="ignore"):
        ratio = np.median(np.abs(mantissas)) / np.median(np.abs(values[~has_letter]))
    return MAGNITUDE_SUFFIX_UNIT, get_example_pair(has_letter) if 0.5 < ratio < 2 else None
