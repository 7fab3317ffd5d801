"""Options that override what is detected when a file is read."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_ROWS
from grnn_cli.options.base import OptionGroup, declare_option

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReaderOptions(OptionGroup):
    help_title = "Reading files (detected unless given)"

    delimiter: str | None = declare_option(
        None, "Column delimiter: a character, tab or space.", "CHAR"
    )
    decimal: str | None = declare_option(None, "Decimal mark: a point or a comma.", "CHAR")
    encoding: str | None = declare_option(None, "Text encoding, such as gbk.", "NAME")
    header: bool | None = declare_option(
        None, "Whether the first row has the column names.", option_names="--header/--no-header"
    )
    missing: tuple[str, ...] = declare_option(
        (), "Also read this text or number as a missing value; repeatable.", "TOKEN"
    )
    skip_rows: int = declare_option(0, "Skip the first N lines.", "N", ge=0, le=MAX_ROWS)
    sheet: str | None = declare_option(
        None, "Worksheet or .mat variable. In a list, the last has the targets.", "P,T"
    )
    test_sheet: str | None = declare_option(
        None, "Test on these worksheets or variables, from DATA or --test.", "P,T"
    )
    transpose: bool | None = declare_option(
        None, "Whether each column is a sample.", option_names="--transpose/--no-transpose"
    )
    date_format: str | None = declare_option(None, "Date format, such as %d/%m/%Y.", "FORMAT")

    @property
    def separator(self) -> str | None:
        """The character that --delimiter stands for."""
        return self.delimiter and _NAMED_DELIMITERS.get(self.delimiter.lower(), self.delimiter)

    def validate(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n\0'):
            raise InputError(
                f"--delimiter takes one character, tab or space; got {self.delimiter!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ','; got {self.decimal!r}.")
        if self.encoding is not None and not _is_encoding(self.encoding):
            raise InputError(
                f"--encoding takes a name such as utf-8, gbk or cp1252; got {self.encoding!r}."
            )
        if self.date_format is not None and not _is_date_format(self.date_format):
            raise InputError(
                f"--date-format takes a format such as %d/%m/%Y; got {self.date_format!r}."
            )


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        return False
    return True


def _is_date_format(date_format: str) -> bool:
    try:
        example = datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format)
        datetime.strptime(example, date_format)
    except ValueError, re.error:
        return False
    return "%" in date_format
