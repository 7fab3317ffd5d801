"""Cell references and cell elements in the XML of an .xlsx worksheet."""

import re
from functools import cache

from grnn_cli.formatting import format_list

CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="(\w+)"[^>]*(?<!/)>.*?</(?:\w+:)?c>', re.DOTALL)
_CELL_WITHOUT_REFERENCE = re.compile(rb'<(?:\w+:)?c(?=[\s/>])(?![^>]*\sr=")')
_START_TAG = re.compile(rb"<((?:\w+:)?)(row|c)(?=[\s/>])([^>]*)>")
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Z]*)(\d+)["']""")


@cache
def parse_column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


@cache
def _format_column_letters(column_number: int) -> bytes:
    quotient, remainder = divmod(column_number - 1, 26)
    return (_format_column_letters(quotient) if quotient else b"") + bytes([65 + remainder])


def add_cell_references(xml: bytes) -> bytes:
    """Give every cell its optional `r` attribute: a row or cell without one follows the last."""
    if not _CELL_WITHOUT_REFERENCE.search(xml):
        return xml
    row_number = 0
    column_number = 0

    def rewrite_tag(tag: re.Match[bytes]) -> bytes:
        nonlocal row_number, column_number
        prefix, element, attributes = tag.groups()
        reference = _REFERENCE.search(attributes)
        if element == b"row":
            row_number = int(reference[2]) if reference else row_number + 1
            column_number = 0
            return tag[0]
        if reference:
            row_number = int(reference[2])
        column_number = parse_column_number(reference[1]) if reference else column_number + 1
        letters = _format_column_letters(column_number)
        return b'<%sc r="%s%d"%s>' % (prefix, letters, row_number, _REFERENCE.sub(b"", attributes))

    return _START_TAG.sub(rewrite_tag, xml)


def remove_cells(xml: bytes, references: set[bytes]) -> bytes:
    return CELL.sub(lambda cell: b"" if cell[1] in references else cell[0], xml)


def format_references(references: list[bytes]) -> str:
    return format_list([reference.decode() for reference in references], 3, quoted=False)
