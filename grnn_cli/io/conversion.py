"""Converting a column to numbers, dates or class labels, with warnings and errors for its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io import dates
from grnn_cli.io.column import Column, ColumnType, is_error_count_tolerable
from grnn_cli.io.dialect import MAGNITUDE_SUFFIX_UNIT, UNRECORDED_UNIT
from grnn_cli.io.numbers import SUFFIX_EXPONENTS, is_missing

INLINE_SOURCE = "--at"  # the source name of rows from the command line
MAX_QUOTED_LENGTH = 40
_UNIT_EXAMPLES = {
    "": "without a unit, like '0.05'",
    "%": "percentages, like '5%'",
    MAGNITUDE_SUFFIX_UNIT: "abbreviated, like '1.2K'",
}


def format_line_numbers(line_numbers: Sequence[int]) -> str:
    return f"{'lines' if len(line_numbers) > 1 else 'line'} {format_list(line_numbers, 5)}"


def _quote_cell(cell: str) -> str:
    return repr(cell if len(cell) <= MAX_QUOTED_LENGTH else cell[: MAX_QUOTED_LENGTH - 3] + "...")


def _is_same_scale(unit: str, established_unit: str) -> bool:
    """A unit may be omitted or added, unless it could be a factor, like % and K."""
    if unit == established_unit:
        return True
    if not unit:
        return established_unit != "%"
    return not established_unit and unit != "%" and unit not in SUFFIX_EXPONENTS


@dataclass(frozen=True)
class ColumnConverter:
    """A column with the file name and line numbers that its messages need."""

    column: Column
    name: str
    source: str
    line_numbers: Sequence[int]

    def format_location(self, row: int) -> str:
        return f"{self.source}, line {self.line_numbers[row]}, column {self.name!r}"

    def _format_locations(self, rows: np.ndarray) -> str:
        lines = format_line_numbers([self.line_numbers[row] for row in rows])
        return f"{self.source}, {lines}, column {self.name!r}"

    @property
    def _location(self) -> str:
        return f"{self.source}, column {self.name!r}"

    def _quote_row(self, row: int) -> str:
        return _quote_cell(self.column.text[row])

    def infer_type(self) -> ColumnType:
        column = self.column
        if column.inferred_type == "category" and (examples := column.mixed_labels):
            number, word = map(_quote_cell, examples)
            warn(
                f"{self._location} mixes numbers ({number}) and text ({word}), so it is read as "
                "categories. If the text marks a missing value, give it to --missing."
            )
        return column.inferred_type

    def to_class_labels(self) -> np.ndarray:
        """Return the text. A token such as ? or NA is missing only among numeric labels."""
        column = self.column
        text = column.text.copy()
        codes, cells = pd.factorize(text)
        is_missing_token = np.array([is_missing(cell) for cell in cells])
        if column.is_numeric and not np.isnan(column.numbers.values).all():
            text[is_missing_token[codes]] = ""
        elif tokens := [cell for cell in cells[is_missing_token] if cell]:
            warn(
                f"{self._location}: {_quote_cell(tokens[0])} is read as a class. "
                "If it marks a missing value, give it to --missing."
            )
        return text

    def to_numbers(self, strict: bool = False) -> np.ndarray:
        values = self.coerce_numbers()
        invalid_indices = self.column.numbers.invalid_indices
        if len(invalid_indices):
            is_tolerated = self.column.has_tolerable_errors and not strict
            self._report_invalid_cells(invalid_indices, "number", is_tolerated)
        return values

    def coerce_numbers(self) -> np.ndarray:
        """Return the values, with NaN for any number of invalid cells."""
        parsed = self.column.numbers
        self._check_unit()
        if len(parsed.censored_indices):
            warn(
                f"{self._format_locations(parsed.censored_indices)}: censored values such as "
                f"{self._quote_row(parsed.censored_indices[0])} are read at their limit."
            )
        if parsed.ambiguous_cell:
            self._report_ambiguous_separator(parsed.ambiguous_cell)
        is_infinite = np.isinf(parsed.values)
        if is_infinite.any():
            row = int(is_infinite.argmax())
            raise InputError(
                f"{self.format_location(row)}: {self._quote_row(row)} is infinite. "
                "Correct the value, or give it to --missing."
            )
        return parsed.values

    def _report_ambiguous_separator(self, cell: str) -> None:
        if self.column.dialect.delimiter != "," or "." in cell:
            row = int(np.argmax(self.column.text == cell))
            raise InputError(
                f"{self.format_location(row)}: {_quote_cell(cell)} may have a decimal mark or a "
                "thousands separator. Give the decimal mark: --decimal . or --decimal ,"
            )
        warn(
            f"{self._location}: the comma in {_quote_cell(cell)} is read as a thousands separator, "
            "because the file is comma-separated. If it is a decimal mark, give --decimal ,"
        )

    def _check_unit(self) -> None:
        """Reject mixed scales, within the column or compared with earlier rows."""
        parsed = self.column.numbers
        column_format = self.column.format
        if parsed.conflicting_cells:
            first, second = map(_quote_cell, parsed.conflicting_cells)
            raise InputError(
                f"{self._location} has both {first} and {second}, which may be on different "
                "scales. Use one format for the whole column."
            )
        if parsed.unit is None:
            return
        if column_format.unit is None:
            column_format.unit = parsed.unit
        expected_unit = column_format.unit
        if expected_unit != UNRECORDED_UNIT and not _is_same_scale(parsed.unit, expected_unit):
            row = int(np.argmax(np.abs(parsed.values) > 0))
            description = _UNIT_EXAMPLES.get(expected_unit, f"in {expected_unit!r}")
            raise InputError(
                f"{self.format_location(row)}: {self._quote_row(row)} may be on another scale than "
                f"the earlier values, which were {description}. Use the same format."
            )
        if parsed.unit not in ("", "%", MAGNITUDE_SUFFIX_UNIT):
            warn(f"{self._location} is read as numbers in {parsed.unit!r}.")

    def _report_invalid_cells(
        self, rows: np.ndarray, expected_type: Literal["number", "date"], is_tolerated: bool
    ) -> None:
        problem = f"{self._quote_row(rows[0])} is not a {expected_type}"
        if is_tolerated:
            warn(f"{self._format_locations(rows)}: {problem}, and is read as missing.")
            return
        is_date = expected_type == "date"
        if self.source == INLINE_SOURCE:
            alternative = "" if is_date else ", or a range such as 1:2:9 (START:STEP:STOP)"
            raise InputError(f"{self._location}: {problem}{alternative}.")
        count = f" ({len(rows):,} invalid cells)" if len(rows) > 1 else ""
        remedy = "give --date-format" if is_date else "exclude the column with --drop"
        raise InputError(
            f"{self.format_location(rows[0])}: {problem}{count}. "
            f"Correct it, give it to --missing if it marks a missing value, or {remedy}."
        )

    def to_dates(self) -> np.ndarray:
        column = self.column
        codes, cells = pd.factorize(column.text)
        is_missing_token = np.array([is_missing(cell) for cell in cells], bool)
        cells = np.where(is_missing_token, "", cells)
        date_format = column.dialect.options.date_format
        timestamps = dates.parse_with_format(cells, date_format) if date_format else None
        if timestamps is None or np.isnat(timestamps).all():
            if date_format:  # it may be meant for another column, or omit the time of day
                order = column.format.date_order or dates.get_date_order(date_format)
                column.format.date_order = order
                warn(f"{self._location} does not match {date_format}, so its format is inferred.")
            candidates = dates.parse_date_candidates(cells, column.format.date_order)
            timestamps = candidates[self._select_date_order(candidates, codes)]
        is_unparsed = np.isnat(timestamps)[codes]
        invalid_indices = np.flatnonzero(is_unparsed & ~is_missing_token[codes])
        if len(invalid_indices):
            is_tolerated = is_error_count_tolerable(len(invalid_indices), int((~is_unparsed).sum()))
            self._report_invalid_cells(invalid_indices, "date", is_tolerated)
        return timestamps[codes]

    def _select_date_order(self, candidates: dict[str, np.ndarray], codes: np.ndarray) -> str:
        """Select a key of `candidates`, and record it for later rows if it is a date order."""
        column = self.column
        established_order = column.format.date_order
        order = next(iter(candidates))
        if established_order and established_order in candidates:
            order = established_order
        elif established_order and "/" in order and not column.dialect.options.date_format:
            raise InputError(
                f"{self._location}: these dates have the format {order}, but earlier dates had "
                f"{established_order}. Use the same format, or give --date-format."
            )
        elif len(candidates) > 1:
            order = self._select_evenly_spaced_order(candidates, codes)
        if "/" in order:
            column.format.date_order = order
        return order

    def _select_evenly_spaced_order(
        self, candidates: dict[str, np.ndarray], codes: np.ndarray
    ) -> str:
        orders = [order for order in candidates if dates.is_evenly_spaced(candidates[order])]
        if len(orders) != 1:
            is_ambiguous = np.not_equal(*candidates.values())[codes] & (self.column.text != "")
            row = int(np.argmax(is_ambiguous))
            raise InputError(
                f"{self.format_location(row)}: {self._quote_row(row)} may be day first or "
                f"month first. Give --date-format, such as {' or '.join(candidates)}."
            )
        warn(
            f"{self._location} is read as {orders[0]}, which gives evenly spaced dates; "
            "--date-format overrides that."
        )
        return orders[0]
