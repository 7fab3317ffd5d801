"""Converting a wide file, which has many values in each row, to long format."""

from typing import Literal

import numpy as np
import pandas as pd

from grnn_cli.data.time_columns.components import is_named_by_end_year
from grnn_cli.data.time_columns.detection import read_times
from grnn_cli.data.time_columns.headers import (
    SubperiodColumns,
    parse_period_headers,
    parse_subperiod_headers,
)
from grnn_cli.errors import InputError, require_consistent
from grnn_cli.formatting import format_list
from grnn_cli.io.dates import TIMESTAMP_DTYPE
from grnn_cli.io.table import Table
from grnn_cli.serializable import serializable

ColumnAxis = Literal[
    "series", "periods", "parts"
]  # model files store these; "parts" are subperiods
DEFAULT_SERIES_NAME = "value"


@serializable(
    "Wide",
    keys={
        "column_axis": "across",
        "time_columns": "down",
        "id_columns": "labels",
        "ignored_columns": "ignored",
    },
)
class WideLayout:
    """The value columns are all that are not listed here, so a new file may have others.

    Attributes:
        column_axis: What each value column is: a series, a period, or a subperiod.
        time_columns: Each row's time, or its subperiod if the value columns are periods.
        id_columns: The columns that together name each row's series.
    """

    column_axis: ColumnAxis
    time_columns: tuple[str, ...]
    id_columns: tuple[str, ...]
    ignored_columns: tuple[str, ...]

    def __post_init__(self) -> None:
        require_consistent(self.column_axis in ("series", "periods", "parts"))

    def melt(self, table: Table, mapping: dict[str, str], keep_numeric: bool) -> pd.DataFrame:
        """Return a point for each cell. `mapping` maps the layout's column names to `table`'s."""
        time_columns = [mapping[name] for name in self.time_columns]
        id_columns = [mapping[name] for name in self.id_columns]
        excluded = {*time_columns, *id_columns, *map(mapping.get, self.ignored_columns)}
        candidates = [name for name in table.column_names if name not in excluded]
        names, times = self._find_value_columns(table, time_columns, candidates, keep_numeric)
        if not names:
            axis = "subperiods" if self.column_axis == "parts" else self.column_axis
            raise InputError(
                f"The columns of {table.source} must be {axis}, as in the training file. "
                f"It has {format_list(table.column_names)}."
            )
        if self.column_axis == "series":
            ids = pd.Categorical(names).take(np.tile(np.arange(len(names)), table.row_count))
        else:
            ids = pd.Categorical(self._build_series_names(table, id_columns)).repeat(len(names))
        values = np.column_stack([table.get_numbers(name) for name in names])
        row_numbers = np.repeat(np.arange(table.row_count) + 1, len(names))
        points = pd.DataFrame({"row": row_numbers, "id": ids, "y": values.ravel()})
        if times is None:
            return points
        points["time"] = np.broadcast_to(times, values.shape).ravel()
        return points[points.time.notna() | points.y.notna()]

    def _find_value_columns(
        self, table: Table, time_columns: list[str], candidates: list[str], keep_numeric: bool
    ) -> tuple[list[str], np.ndarray | None]:
        """Also return times that broadcast to (rows, columns), or None for the file's order."""
        if self.column_axis == "series":
            names = [name for name in candidates if table.is_numeric(name)]
            if not time_columns:
                return names, None
            return names, read_times(table, time_columns, keep_numeric)[:, None]
        if self.column_axis == "periods":
            names, periods = parse_period_headers(table, candidates)
            if not (time_columns and names):
                return names, periods
            codes, subperiods = read_subperiod_column(table, time_columns[0])
            no_time = np.full((len(names), 1), "NaT", TIMESTAMP_DTYPE)  # for the code -1
            return names, np.hstack([subperiods.compute_times(periods), no_time]).T[codes]
        subperiods = parse_subperiod_headers(candidates)
        if not time_columns or not subperiods.names:
            return [subperiods.names[index] for index in np.argsort(subperiods.offsets)], None
        periods = read_times(table, time_columns)
        if not subperiods.can_subdivide(periods):
            raise InputError(
                f"{table.source}: {format_list(subperiods.names, 3)} are not subperiods of the "
                f"times in {time_columns[0]!r}."
            )
        start_month = int(subperiods.offsets[0]) + 1
        if subperiods.unit == "M" and is_named_by_end_year(table, time_columns[0], start_month):
            periods = periods - 1
        return subperiods.names, subperiods.compute_times(periods)

    def has_numbered_series(self, table: Table) -> bool:
        """Return whether each row is a series that has no name."""
        has_series_in_rows = self.column_axis == "periods" and not self.time_columns
        return has_series_in_rows and not self.id_columns and table.row_count > 1

    def _build_series_names(self, table: Table, id_columns: list[str]) -> np.ndarray:
        if id_columns:
            rows = zip(*map(table.get_text, id_columns), strict=True)
            return np.array([" / ".join(cells) for cells in rows])
        if self.has_numbered_series(table):
            row_numbers = (np.arange(table.row_count) + 1).astype(str)
            return np.char.zfill(row_numbers, len(str(table.row_count)))
        return np.full(table.row_count, DEFAULT_SERIES_NAME)


def read_subperiod_column(table: Table, name: str) -> tuple[np.ndarray, SubperiodColumns]:
    """Parse a column of months or hours. Return each row's index, or -1, and the subperiods."""
    cells = table.get_text(name)
    subperiods = parse_subperiod_headers(list(pd.unique(cells)))
    return pd.Index(subperiods.names, dtype=object).get_indexer(cells), subperiods
