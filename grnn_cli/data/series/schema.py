"""The roles of the columns in a file of time series."""

from dataclasses import field

from grnn_cli.data.series.wide import WideLayout
from grnn_cli.data.time_columns.names import get_component_from_name
from grnn_cli.io.dialect import SavedDialect
from grnn_cli.io.table import Table
from grnn_cli.serializable import serializable


@serializable(
    "SeriesSchema",
    keys={
        "time_columns": "time",
        "id_column": "id",
        "exogenous_types": "inputs",
        "future_exogenous": "known",
        "resample_period": "every",
        "wide_layout": "wide",
        "has_common_end": "ends_together",
        "dialect": "conventions",
    },
)
class SeriesSchema:
    """For a wide file, `target`, `time_columns` and `id_column` are only names for the outputs.

    Attributes:
        columns: All column names of the training table, to match files without a header.
        time_columns: Empty, one column, or a date or year followed by its components.
        exogenous_types: "number", "category" or "date", by variable name.
        future_exogenous: The exogenous variables whose future values are known.
        resample_period: The value of --every.
        aggregate: "sum" or "mean", for resampling.
        has_common_end: Whether the sums of every series extend to the file's last period.
    """

    columns: tuple[str, ...]
    has_header: bool
    target: str
    time_columns: tuple[str, ...]
    id_column: str | None
    exogenous_types: dict[str, str]
    future_exogenous: tuple[str, ...]
    resample_period: str | None
    aggregate: str
    wide_layout: WideLayout | None = None
    has_common_end: bool = True
    dialect: SavedDialect = field(default_factory=SavedDialect)

    @property
    def is_summed(self) -> bool:
        return bool(self.resample_period) and self.aggregate == "sum"

    @property
    def time_name(self) -> str:
        """The name of the time column in outputs. A year with its components becomes "date"."""
        if not self.has_header:
            return "time"
        first_column = self.time_columns[0]
        has_components = len(self.time_columns) > 1
        if has_components and get_component_from_name(first_column) == "year":
            return "date"
        return first_column

    def match_columns(self, table: Table) -> dict[str, str]:
        """Map the schema's column names to those that `table` has, and apply the saved dialect."""
        mapping = self._build_mapping(table)
        new_columns = {name: name for name in table.column_names if name not in mapping.values()}
        table.apply_saved_dialect(
            self.dialect, new_columns | mapping if self.wide_layout else mapping
        )
        return mapping

    def _build_mapping(self, table: Table) -> dict[str, str]:
        if table.has_header and self.has_header:
            return {name: match for name in self.columns if (match := table.find_column(name))}
        names = (self.target,) if len(table.column_names) == 1 else self.columns
        if len(names) != len(table.column_names):
            return {}
        return dict(zip(names, table.column_names, strict=True))
