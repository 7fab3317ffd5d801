"""A table of named columns, which are converted on demand."""

import difflib
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.column import Column, ColumnType
from grnn_cli.io.conversion import ColumnConverter
from grnn_cli.io.dialect import Dialect, SavedDialect
from grnn_cli.io.numbers import format_cell_value
from grnn_cli.io.source import check_shape_limits
from grnn_cli.options.reader import ReaderOptions

MAX_LISTED_COLUMNS = 30  # in an error message


def _normalize_name(name: str) -> str:
    """Ignore case, spacing, and the apostrophe with which CSV outputs escape a formula."""
    return " ".join(name.removeprefix("'").split()).casefold()


def _format_cells(values: pd.Series) -> np.ndarray:
    cells = [
        "" if is_missing else format_cell_value(value)
        for value, is_missing in zip(values, values.isna().to_numpy(), strict=True)
    ]
    return np.array(cells, dtype=object)


class Table:
    """The rows of a file, or of one chunk of it.

    A column's warnings and errors occur when it is converted, so unused columns cause none.

    Attributes:
        source: The name of the file in messages.
        row_offset: The number of data rows in earlier chunks.
        layout: How the file was read, as `inspect` reports it.
        raw_bytes: The file's contents, if it was read in one piece.
        default_targets: The target columns, if the file format identifies them.
        has_class_target: Whether the format also declares them to be classes.
        has_one_hot_target: Whether the target was converted from one column for each class.
    """

    def __init__(
        self, source: str, columns: list[Column], line_numbers: Sequence[int], row_offset: int = 0
    ) -> None:
        check_shape_limits(source, len(line_numbers), len(columns))
        if not columns or not line_numbers:
            raise InputError(f"{source} has no data.")
        self.source = source
        self.has_header = columns[0].title is not None
        self.row_count = len(line_numbers)
        self.row_offset = row_offset
        self.layout: dict[str, str] = {}
        self.raw_bytes: bytes | None = None
        self.default_targets: list[str] = []
        self.has_class_target = False
        self.has_one_hot_target = False
        self._line_numbers = line_numbers
        self._columns = self._assign_unique_names(columns)
        self.column_names = list(self._columns)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        source: str,
        has_header: bool = True,
        options: ReaderOptions | None = None,
    ) -> Self:
        """Wrap in-memory data. Its line numbers are its 1-based row numbers."""
        options = options or ReaderOptions()
        dialect = Dialect(options, decimal=options.decimal or ".")
        columns = []
        for label, cells in frame.items():
            values = cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in "iuf" else None
            title = str(label).strip() if has_header else None
            columns.append(Column(title, dialect, partial(_format_cells, cells), values))
        return cls(source, columns, range(1, len(frame) + 1))

    def _assign_unique_names(self, columns: list[Column]) -> dict[str, Column]:
        columns_by_name: dict[str, Column] = {}
        titles = {column.title for column in columns}
        for position, column in enumerate(columns, 1):
            base_name = column.title or str(position)
            name = base_name
            suffix = 1
            while name in columns_by_name or (name != column.title and name in titles):
                suffix += 1
                name = f"{base_name}_{suffix}"
            if column.title is not None and name != column.title:
                reason = f"repeats the name {column.title!r}" if column.title else "has no name"
                warn(f"{self.source}: column {position} {reason}, so it is named {name!r}.")
            columns_by_name[name] = column
        return columns_by_name

    @cached_property
    def sha256(self) -> str:
        return "" if self.raw_bytes is None else hashlib.sha256(self.raw_bytes).hexdigest()

    @property
    def reader_options(self) -> ReaderOptions:
        return self._dialect.options

    @property
    def _dialect(self) -> Dialect:
        return self._get_column(self.column_names[0]).dialect

    def build_saved_dialect(self, names: Sequence[str]) -> SavedDialect:
        """Record how the columns `names` are parsed, for a model file."""
        units = {}
        date_orders = {}
        for name in names:
            column = self._get_column(name)
            if column.is_date:
                with suppress(InputError):  # it is raised again where the dates are used
                    self.get_dates(name)
                if column.format.date_order:
                    date_orders[name] = column.format.date_order
            elif column.is_numeric and column.numbers.unit is not None:
                column.format.unit = column.numbers.unit
                units[name] = column.numbers.unit
        dialect = self._dialect
        return SavedDialect(
            missing=dialect.options.missing,
            date_format=dialect.options.date_format,
            delimiter=dialect.delimiter,
            decimal=dialect.decimal,
            units=units,
            date_orders=date_orders,
        )

    def apply_saved_dialect(self, saved: SavedDialect, column_mapping: dict[str, str]) -> None:
        """Parse like a training file. `column_mapping` maps its column names to this table's."""
        for training_name, name in column_mapping.items():
            column = self._columns[name]
            unit = saved.units.get(training_name) if column.format.unit is None else None
            if unit is not None:
                column.format.unit = unit
            if column.format.date_order is None and not column.dialect.options.date_format:
                column.format.date_order = saved.date_orders.get(training_name)
            dialect = saved.apply_to(column.dialect)
            if unit or dialect != column.dialect:  # discard the cached conversions
                self._columns[name] = column.copy_with_dialect(dialect)

    def get_line_number(self, row: int) -> int:
        return self._line_numbers[row]

    def format_location(self, row: int, name: str) -> str:
        return self._create_converter(name).format_location(row)

    def format_column_names(self) -> str:
        return format_list(self.column_names, MAX_LISTED_COLUMNS)

    def find_column(self, name: str) -> str | None:
        """Return the exact name of the column that matches `name` in any case, or None."""
        if name in self._columns:
            return name
        return self._names_by_normalized_name.get(_normalize_name(name))

    @cached_property
    def _names_by_normalized_name(self) -> dict[str, str]:
        return {_normalize_name(name): name for name in reversed(self.column_names)}

    def resolve_column(self, name_or_position: str) -> str:
        """Like `find_column`, but accept a 1-based position too, and raise if nothing matches."""
        if name := self.find_column(name_or_position):
            return name
        key = _normalize_name(name_or_position)
        if key.isdecimal() and len(key) < 10 and 1 <= int(key) <= len(self.column_names):
            return self.column_names[int(key) - 1]
        names = self._names_by_normalized_name
        similar_keys = [] if key.isdecimal() else difflib.get_close_matches(key, names, 1)
        hint = f" Did you mean {names[similar_keys[0]]!r}?" if similar_keys else ""
        raise InputError(
            f"{self.source} has no column {name_or_position!r}.{hint} Its columns are: "
            f"{format_list(self.column_names, MAX_LISTED_COLUMNS, quoted=False)}."
        )

    def _get_column(self, name: str) -> Column:
        return self._columns[self.resolve_column(name)]

    def _create_converter(self, name: str) -> ColumnConverter:
        return ColumnConverter(
            column=self._get_column(name),
            name=name,
            source=self.source,
            line_numbers=self._line_numbers,
        )

    def infer_type(self, name: str) -> ColumnType:
        return self._create_converter(name).infer_type()

    def is_identifier(self, name: str, row_indices: np.ndarray) -> bool:
        """Return whether the column has the type "id", considering only `row_indices`."""
        column = self._get_column(name)
        return column.can_be_identifier and column.take(row_indices).is_identifier(self.row_count)

    def is_numeric(self, name: str) -> bool:
        column = self._get_column(name)
        return column.is_numeric and column.inferred_type != "date"

    def get_text(self, name: str) -> np.ndarray:
        """Return the trimmed cells, with "" for missing values."""
        return self._get_column(name).text.copy()

    def get_class_labels(self, name: str) -> np.ndarray:
        return self._create_converter(name).to_class_labels()

    def get_numbers(self, name: str, strict: bool = False, copy: bool = True) -> np.ndarray:
        """Return floats, with NaN for missing values and, unless `strict`, a few invalid cells."""
        values = self._create_converter(name).to_numbers(strict)
        return values.copy() if copy else values

    def coerce_numbers(self, name: str) -> np.ndarray:
        """Like `get_numbers`, but any number of invalid cells become NaN."""
        return self._create_converter(name).coerce_numbers().copy()

    def get_dates(self, name: str) -> np.ndarray:
        """Return timestamps without a time zone, with NaT for missing values."""
        return self._create_converter(name).to_dates()
