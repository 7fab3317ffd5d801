"""One column's cells, and the inference of its type."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from grnn_cli.io import dates
from grnn_cli.io.dialect import ColumnFormat, Dialect
from grnn_cli.io.numbers import (
    are_integer_lists,
    is_censored,
    is_missing,
    is_number,
    strip_inequality,
)
from grnn_cli.io.numeric_column import (
    MAX_NUMERIC_LABELS,
    ParsedNumbers,
    find_common_unit,
    mask_missing_codes,
    parse_formatted_numbers,
)

ColumnType = Literal["number", "category", "date", "id", "constant"]

TYPE_SAMPLE_SIZE = 5000  # cells that decide the type of a longer text column
PATTERN_SAMPLE_SIZE = 200  # cells that are tested for a unit, a date format or free text
MIN_ROWS_TO_INFER_ID = 10
# Text with a larger fraction of distinct cells is an identifier or free text.
MAX_DISTINCT_WORD_FRACTION = 0.9
MAX_DISTINCT_PHRASE_FRACTION = 0.5

_ID_NAME = re.compile(r"(?i:(?:.*[\W_])?id|id[\W_].*|unnamed.*|row.?(?:names?|id))|.*[a-z]I[dD]|")
_COUNTER_NAME = re.compile(
    r"(?:(?:row|record|sample)[\W_])?(?:idx|index|key)"
    r"|(?:s|sl|sr|serial|row)?[\W_]*(?:no|nr|num|number)\.?"
    r"|row|obs|instant|record|case|#|\.\.\.1|序号|编号",
    re.IGNORECASE,
)
_INDEX_NAME = re.compile(r".*[\W_](?:idx|index|key)", re.IGNORECASE)  # may be a measurement


def is_error_count_tolerable(invalid_count: int, valid_count: int) -> bool:
    """Allow a minority of invalid cells: up to two, or 5%."""
    max_invalid = max(2, (invalid_count + valid_count) // 20)
    return not invalid_count or (invalid_count < valid_count and invalid_count <= max_invalid)


def _has_any(values: np.ndarray, predicate: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Test a short prefix first, which usually avoids a pass over a long column."""
    return bool(predicate(values[:100]).any() or predicate(values).any())


class Column:
    """The cells are loaded lazily, because a clean numeric column rarely needs its text.

    `title` is None if the table has no header. `values` are the numbers, if already parsed.
    """

    def __init__(
        self,
        title: str | None,
        dialect: Dialect,
        load_cells: Callable[[], np.ndarray],
        values: np.ndarray | None = None,
        column_format: ColumnFormat | None = None,
    ) -> None:
        self.title = title
        self.dialect = dialect
        self.format = column_format or ColumnFormat()
        self._load_cells = load_cells
        self._values = values

    def take(self, rows: np.ndarray | slice) -> Column:
        values = None if self._values is None else self._values[rows]
        return Column(self.title, self.dialect, lambda: self._cells[rows], values, self.format)

    def copy_with_dialect(self, dialect: Dialect) -> Column:
        has_same_mark = dialect.is_point_decimal == self.dialect.is_point_decimal
        values = self._values if has_same_mark else None
        return Column(self.title, dialect, lambda: self._cells, values, self.format)

    def get_cell(self, row: int) -> str:
        return self._cells[row].strip()

    @cached_property
    def _cells(self) -> np.ndarray:
        return self._load_cells()

    def _clean_cells(self, cells: np.ndarray) -> np.ndarray:
        text = np.fromiter(map(str.strip, cells), object, len(cells))
        for token in self.dialect.options.missing:
            text[text == token.strip()] = ""
        return text

    @cached_property
    def text(self) -> np.ndarray:
        """The trimmed cells, with "" for the tokens of --missing."""
        return self._clean_cells(self._cells)

    @cached_property
    def _sample(self) -> np.ndarray:
        """The non-blank cells, or a random sample of them."""
        if len(self._cells) > TYPE_SAMPLE_SIZE:
            rng = np.random.default_rng(0)
            rows = rng.choice(len(self._cells), TYPE_SAMPLE_SIZE, replace=False)
            sample = self._clean_cells(self._cells[rows])
            sample = sample[sample != ""]
            if len(sample) > TYPE_SAMPLE_SIZE // 10:
                return sample
        return self.text[self.text != ""]

    @property
    def is_blank(self) -> bool:
        if self._values is not None and not np.isnan(self._values).all():
            return False
        return not len(self._sample)

    @cached_property
    def _simple_values(self) -> np.ndarray | None:
        """The values, if every cell is blank or an unformatted number."""
        decimal_mark = self.format.decimal
        if self._values is not None and decimal_mark in (None, self.dialect.decimal or "."):
            return self._values
        if decimal_mark == "," or not self.dialect.is_point_decimal:
            return None
        try:
            self._sample.astype(float)  # text fails here, before the full column is converted
            values = np.where(self.text == "", "nan", self.text).astype(float)
        except ValueError:
            return None
        return None if "_" in "".join(self.text) else values  # float() parses 1_2 as 12

    @cached_property
    def numbers(self) -> ParsedNumbers:
        if self._simple_values is None:
            return parse_formatted_numbers(self.text, self._unit, self.dialect, self.format)
        values = mask_missing_codes(self._simple_values, self.dialect.options.missing)
        if self.format.decimal is None and _has_any(values, lambda x: np.floor(x) < x):
            self.format.decimal = self.dialect.decimal or "."
        has_nonzero = _has_any(values, lambda x: np.abs(x) > 0)
        return ParsedNumbers(values, unit="" if has_nonzero else None)

    @property
    def has_tolerable_errors(self) -> bool:
        invalid_count = len(self.numbers.invalid_indices)
        if not invalid_count:
            return True
        return is_error_count_tolerable(invalid_count, (~np.isnan(self.numbers.values)).sum())

    @cached_property
    def _unit(self) -> str:
        return find_common_unit(self._sample[:PATTERN_SAMPLE_SIZE])

    @cached_property
    def _cell_counts(self) -> tuple[dict[str, int], dict[str, int]]:
        """The sample's counts of each number, and of each other text."""
        numbers: dict[str, int] = {}
        words: dict[str, int] = {}
        codes, cells = pd.factorize(self._sample)
        for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
            cell = cell.removesuffix(self._unit).rstrip()
            if not is_missing(cell):
                (numbers if is_number(cell) else words)[cell] = count
        inequalities = list(filter(is_censored, words))
        # In 1, 2, 3, >3 the inequality is an ordinal category, not a detection limit.
        is_ordinal = (
            len(numbers) <= MAX_NUMERIC_LABELS
            and all(map(str.isdecimal, numbers))
            and any(strip_inequality(cell) in numbers for cell in inequalities)
        )
        if numbers and not is_ordinal:
            numbers |= {cell: words.pop(cell) for cell in inequalities}
        return numbers, words

    @cached_property
    def is_numeric(self) -> bool:
        """Also true for measurements mixed with much text, so that using them reports the text."""
        if self._simple_values is not None:
            return True
        numbers, words = self._cell_counts
        if self.dialect.decimal == "." and are_integer_lists([*numbers, *words]):
            return False
        number_count = sum(numbers.values())
        word_count = sum(words.values())
        if not word_count:
            return True
        if number_count < word_count and len(numbers) <= len(words):
            return False
        if len(numbers) > MAX_NUMERIC_LABELS:
            return True
        if any(re.fullmatch(r"0\d+", cell) for cell in numbers):  # codes such as 007
            return False
        has_few_words = is_error_count_tolerable(word_count, number_count)
        if any("." in cell or "," in cell for cell in numbers):
            return has_few_words or number_count < 2 * len(numbers)
        # Category labels repeat, and typos do not.
        has_repeated_words = len(words) < word_count and 20 * word_count > number_count
        return has_few_words and not has_repeated_words

    @property
    def mixed_labels(self) -> tuple[str, str] | None:
        """An example of a number and of a word, if the column has both."""
        numbers, words = self._cell_counts
        return (next(iter(numbers)), next(iter(words))) if numbers and words else None

    @cached_property
    def is_date(self) -> bool:
        date_format = self.dialect.options.date_format
        if self._simple_values is not None and not date_format:
            return False
        sample = self._sample[:PATTERN_SAMPLE_SIZE]
        cells = np.array([cell for cell in sample if not is_missing(cell)], object)
        date_count = sum(map(dates.is_date, cells))
        # The format %Y alone would match every column of four-digit numbers.
        if date_format and (self._simple_values is None or date_format.count("%") > 1):
            is_parsed = ~np.isnat(dates.parse_with_format(cells, date_format))
            date_count = max(date_count, int(is_parsed.sum()))
        return date_count > 0 and is_error_count_tolerable(len(cells) - date_count, date_count)

    @cached_property
    def inferred_type(self) -> ColumnType:
        if self.is_date:
            return "date"
        return self._infer_numeric_type() if self.is_numeric else self._infer_text_type()

    def _infer_numeric_type(self) -> ColumnType:
        values = self.numbers.values
        low = float(np.fmin.reduce(values))
        high = float(np.fmax.reduce(values))
        if np.isinf(low) or np.isinf(high) or not self.has_tolerable_errors:
            return "number"  # so that using the column reports the error
        if np.isnan(low) or high - low <= 4 * np.finfo(float).eps * max(abs(low), abs(high)):
            return "constant"
        return "id" if self.is_identifier(len(values)) else "number"

    def _infer_text_type(self) -> ColumnType:
        sample = self._sample
        distinct_count = len(set(sample))
        if distinct_count == 1 and len(set(self.text)) == 1:
            return "constant"
        if len(sample) < MIN_ROWS_TO_INFER_ID:  # categories may not repeat yet: the name decides
            is_id = distinct_count == len(sample) and self._has_title(_ID_NAME)
            return "id" if is_id else "category"
        has_phrases = np.mean([cell.count(" ") for cell in sample[:PATTERN_SAMPLE_SIZE]]) >= 1
        max_fraction = MAX_DISTINCT_PHRASE_FRACTION if has_phrases else MAX_DISTINCT_WORD_FRACTION
        return "id" if distinct_count > len(sample) * max_fraction else "category"

    @property
    def can_be_identifier(self) -> bool:
        """Unformatted numbers are identifiers only under an identifier-like title."""
        patterns = _ID_NAME, _COUNTER_NAME, _INDEX_NAME
        return self._simple_values is None or any(map(self._has_title, patterns))

    def is_identifier(self, table_row_count: int) -> bool:
        """Return whether the cells, which may be a subset of the table's rows, identify rows."""
        if not self.can_be_identifier or self.is_date:
            return False
        if not self.is_numeric:
            return self._infer_text_type() == "id"
        values = self.numbers.values
        if len(values) < 2 or (values != values.round()).any() or not pd.Index(values).is_unique:
            return False
        if self._has_title(_ID_NAME) and table_row_count >= MIN_ROWS_TO_INFER_ID:
            return True  # the index of a filtered table has gaps
        if self._has_title(_ID_NAME) or self._has_title(_COUNTER_NAME):
            return bool(np.ptp(values) < table_row_count)
        return (
            self._has_title(_INDEX_NAME) and values.min() >= 0 and values.max() <= table_row_count
        )

    def _has_title(self, pattern: re.Pattern[str]) -> bool:
        return self.title is not None and bool(pattern.fullmatch(self.title))
