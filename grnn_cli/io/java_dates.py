"""Dates in a Java SimpleDateFormat pattern, as ARFF attributes declare them."""

import re

import numpy as np

from grnn_cli.io import dates

_TOKEN = re.compile(r"'(?:[^']|'')+'|''|([A-Za-z])\1*|.", re.DOTALL)
# A token is looked up in full, then by its letter.
_DIRECTIVES = {
    "yy": "%y",
    "y": "%Y",
    "YY": "%y",
    "Y": "%Y",  # the week-based year, which patterns without a week use in error for y
    "MMM": "%b",
    "MMMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "Z": "%z",
    "X": "%z",
}


def translate_pattern(pattern: str) -> str | None:
    """Return the equivalent strptime format, or None if `pattern` has a field without one."""
    pieces = []
    for match in _TOKEN.finditer(pattern):
        token = match[0]
        if letter := match[1]:
            directive = _DIRECTIVES.get(token) or _DIRECTIVES.get(letter)
            if directive is None or directive in pieces:
                return None
            pieces.append(directive)
        else:
            literal = token[1:-1] if len(token) > 2 else token
            pieces.append(literal.replace("''", "'").replace("%", "%%"))
    return "".join(pieces)


def parse_dates(cells: np.ndarray, date_format: str) -> np.ndarray:
    """Return NaT where a cell does not match. As in Java, names may be short or full."""
    timestamps = np.full(len(cells), "NaT", dates.TIMESTAMP_DTYPE)
    for month in "%b", "%B":
        for weekday in "%a", "%A":
            variant = date_format.replace("%b", month).replace("%a", weekday)
            is_unparsed = np.isnat(timestamps)
            timestamps[is_unparsed] = dates.parse_with_format(cells[is_unparsed], variant)
    return timestamps
