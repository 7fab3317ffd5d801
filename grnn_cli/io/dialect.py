"""The formatting conventions of a file, so that later rows are parsed like the first ones."""

from dataclasses import dataclass, field, replace

from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serializable import serializable

# Special values of a column's unit. Model files store them.
MAGNITUDE_SUFFIX_UNIT = "K, M or B"  # 1.2K is 1200
UNRECORDED_UNIT = "unrecorded"  # from model format 1: any unit is accepted, and K is 1000


@dataclass
class Dialect:
    """The conventions that apply to a whole file."""

    options: ReaderOptions
    decimal: str | None = None  # the decimal mark, if specified or inferred
    delimiter: str | None = None

    @property
    def is_point_decimal(self) -> bool:
        """Whether the point in 1.234 can be assumed to be a decimal mark."""
        return self.decimal == "." or (self.decimal is None and self.delimiter != ";")


@dataclass
class ColumnFormat:
    """What a saved model or earlier rows established about a column. Chunks share one instance."""

    decimal: str | None = None
    unit: str | None = None
    date_order: str | None = None


@serializable("Conventions")
class SavedDialect:
    """How a model's training file was parsed."""

    missing: tuple[str, ...] = ()
    date_format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column; "" for no unit
    date_orders: dict[str, str] = field(default_factory=dict)  # by column

    def apply_to(self, dialect: Dialect) -> Dialect:
        """Fill in the settings that a new file's `dialect` leaves undetermined."""
        options = dialect.options
        missing = tuple(dict.fromkeys(options.missing + self.missing))
        date_format = options.date_format or self.date_format
        if (missing, date_format) != (options.missing, options.date_format):
            options = replace(options, missing=missing, date_format=date_format)
        saved_decimal = self.decimal if dialect.delimiter == self.delimiter else None
        return Dialect(
            options=options, decimal=dialect.decimal or saved_decimal, delimiter=dialect.delimiter
        )
