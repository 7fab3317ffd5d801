"""Parsing one cell as a number, with thousands separators, currencies and suffixes."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

MISSING_TOKENS = frozenset(
    {"", "?", "-", "--", "---", "–", "—", "−", ".", "..", "...", "…"}
    | {"na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "nan", "nat", "none", "null", "(null)"}
    | {"nil", "missing", "unknown", "\\n"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
SUFFIX_EXPONENTS = {"k": 3, "K": 3, "M": 6, "B": 9}

# Maps dashes and apostrophes to ASCII, and deletes zero-width characters.
_ASCII_TRANSLATION = str.maketrans("−–—‐‑’", "-----'", "\u200b\u200e\u200f\ufeff")
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺¢元]|USD|EUR|GBP|CHF|CNY|JPY|INR)"
_NUMBER = re.compile(
    rf"(?P<sign>[+-]?) ?(?:{_CURRENCY} ?(?P<inner_sign>[+-]?))?"
    r"(?P<mantissa>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)"
    r"(?:(?P<exponent_letter>[eEdD])(?P<exponent>[+-]?[0-9]{1,4}))?"
    rf"(?P<suffix>[kKMB])? ?(?:%|{_CURRENCY})?"
    r"(?P<trailing_sign>-?)"
)
_SPACED = r"(?: \d{3})+|(?:'\d{3})+"  # a number uses one thousands separator throughout
# By decimal mark. The groups are the integer part and the fractional part.
_MANTISSAS = {
    ".": re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:(?:(?:,\d\d)*,\d{{3}})+|{_SPACED}))(?:\.(\d*))?"),
    ",": re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:(?:\.\d{{3}})+|{_SPACED}))(?:,(\d*))?"),
}
_SIMPLE_NUMBER = re.compile(r"-?[0-9]+\.?[0-9]*")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)
_INEQUALITY_SIGNS = "<>≤≥＜＞"


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_TOKENS


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Return the value of a trimmed cell, or None if it is not a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell.translate(_ASCII_TRANSLATION))
    if cell.startswith("(") and cell.endswith(")"):  # a negative number in accounting
        cell = "-" + cell[1:-1]
    if not (match := _NUMBER.fullmatch(cell)):
        return math.inf if _INFINITY.fullmatch(cell) else None
    sign = match["sign"] + (match["inner_sign"] or "") + match["trailing_sign"]
    if len(sign) > 1 or not (digits := _MANTISSAS[decimal_mark].fullmatch(match["mantissa"])):
        return None
    if match["exponent_letter"] in ("d", "D") and (match["mantissa"] + match["exponent"]).isdigit():
        return None  # Fortran writes 1.0D2 or 1D+2; 1D2 is a label
    integer_part = digits[1] if digits[1].isdigit() else re.sub(r"\D", "", digits[1])
    exponent = int(match["exponent"] or 0) + SUFFIX_EXPONENTS.get(match["suffix"], 0)
    return float(f"{sign}{integer_part}.{digits[2] or 0}e{exponent}")


def parse_isolated_number(cell: str) -> float | None:
    """Parse a cell that has no column for context. A comma in it is the decimal mark."""
    return parse_number(cell, "," if "," in cell else ".")


def is_number(cell: str) -> bool:
    """Return whether `cell` parses with either decimal mark."""
    if _SIMPLE_NUMBER.fullmatch(cell):
        return True
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def strip_inequality(cell: str) -> str:
    """Convert "<0.5" to "0.5". Other cells are returned unchanged."""
    return cell.lstrip(_INEQUALITY_SIGNS + "= ") if cell[:1] in _INEQUALITY_SIGNS else cell


def is_censored(cell: str) -> bool:
    """Return whether `cell` is a detection limit, such as "<0.5"."""
    limit = strip_inequality(cell)
    return cell != limit and is_number(limit)


def are_integer_lists(cells: Iterable[str]) -> bool:
    """Return whether all cells with a separator are ascending lists, such as "1,2" or "2,3,5"."""
    lists = [cell.split(",") for cell in cells if "," in cell or "." in cell]
    if not all(re.fullmatch(r"[1-9]\d?", item) for items in lists for item in items):
        return False
    return bool(lists) and all(int(a) < int(b) for items in lists for a, b in pairwise(items))


def infer_file_decimal_mark(columns: Iterable[list[str]], delimiter: str) -> str | None:
    """Return the decimal mark of the numeric `columns`, or None if it is unknown or varies."""
    marks = set()
    has_ambiguous_points = False
    for cells in columns:
        votes, ambiguous_cells = count_decimal_votes(cells)
        has_ambiguous_points |= any("." in cell for cell in ambiguous_cells)
        if votes and (len(set(cells)) == 1 or not are_integer_lists(cells)):
            marks.add(votes.most_common(1)[0][0])
    if not marks and has_ambiguous_points and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def count_decimal_votes(cells: Iterable[str]) -> tuple[Counter[str], list[str]]:
    """Count the cells that only one decimal mark parses, and list ambiguous ones like "1,234"."""
    votes: Counter[str] = Counter()
    ambiguous_cells = []
    for cell in cells:
        if "." in cell or "," in cell:
            point_value = parse_number(cell, ".")
            comma_value = parse_number(cell, ",")
            if (point_value is None) != (comma_value is None):
                votes["." if comma_value is None else ","] += 1
            elif point_value != comma_value:
                ambiguous_cells.append(cell)
    return votes, ambiguous_cells


def format_cell_value(value: object) -> str:
    """Format an in-memory value as a text cell: 7.0 is "7", and NaN is ""."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    return str(value).strip()
