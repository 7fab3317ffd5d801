"""Parsing a cell as a fiscal year or as a component of a year, such as Mar or Q1."""

import re

import numpy as np

from grnn_cli.io.dates import SHORT_OR_FULL_YEAR_PATTERN, is_date
from grnn_cli.io.numbers import is_missing
from grnn_cli.io.year_ranges import MAX_TWO_DIGIT_YEAR

_YEAR = SHORT_OR_FULL_YEAR_PATTERN
_FISCAL_YEAR = re.compile(rf"(fy ?'?)?({_YEAR})(?: ?[-/–] ?({_YEAR}))?( ?fy|年度?)?", re.ASCII)
_COMPONENT_PATTERNS = {
    "quarter": r"(?:q|qtr|quarter) ?0?([1-4])|第?([1-4])(?:q|季度)",
    "month": r"m(\d\d?)|(\d\d?)月",
    "week": r"(?:w|wk|week) ?(\d\d?)|第?(\d\d?)周",
}
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)


def is_fiscal_year(cell: str) -> bool:
    return not np.isnan(_parse_fiscal_year(cell))


def parse_fiscal_years(cells: np.ndarray) -> np.ndarray | None:
    """Convert distinct `cells` like FY2019 or 2019/20 to their first year. None if any fails."""
    years = np.array([_parse_fiscal_year(cell) for cell in cells], float)
    if not all(map(is_missing, cells[np.isnan(years)])):
        return None
    parsed_cells = cells[~np.isnan(years)]
    if len(parsed_cells) <= 1 and all(map(is_date, parsed_cells)):  # 2011-12 alone is a month
        return None
    return years


def _parse_fiscal_year(cell: str) -> float:
    if not (match := _FISCAL_YEAR.fullmatch(cell.lower())):
        return np.nan
    prefix, first_year, second_year, suffix = match.groups()
    year = int(first_year)
    if len(first_year) == 2:
        year += 2000 if 2000 + year <= MAX_TWO_DIGIT_YEAR else 1900
    is_marked = prefix or (len(first_year) == 4 and (second_year or suffix))
    is_consecutive = not second_year or (int(second_year) - year) % 100 == 1
    return year if is_marked and is_consecutive else np.nan


def parse_date_component(cell: str) -> tuple[str | None, float]:
    """Return the component and its number: ("month", 3) for Mar or M03, (None, 3) for 3.

    The number is NaN for other text.
    """
    cell = cell.lower().removesuffix(".0")
    if cell.isascii() and cell.isdecimal():
        return None, float(cell)
    for component, pattern in _COMPONENT_PATTERNS.items():
        if match := re.fullmatch(pattern, cell, re.ASCII):
            return component, float(match[1] or match[2])
    prefix = cell.removesuffix(".")
    for number, month_name in enumerate(_MONTH_NAMES, 1):
        if len(prefix) >= 3 and month_name.startswith(prefix):
            return "month", number
    return None, np.nan
