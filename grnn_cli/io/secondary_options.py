"""Reader options for a file of test rows or new rows, with what is known from the training file."""

from collections.abc import Sized
from dataclasses import asdict, dataclass, replace
from typing import Protocol

from grnn_cli.options.base import declare_option
from grnn_cli.options.reader import ReaderOptions


@dataclass(frozen=True)
class SecondaryFileOptions(ReaderOptions):
    sample_widths: tuple[int, ...] = declare_option((), "The valid numbers of values in a sample.")
    is_inherited: bool = declare_option(False, "Whether --sheet was given for another file.")


class TrainingColumns(Protocol):
    """The part of `data.schema.Schema` that the readers need."""

    @property
    def columns(self) -> Sized: ...

    @property
    def feature_types(self) -> Sized: ...

    @property
    def targets(self) -> Sized: ...


def inherit_reader_options(options: ReaderOptions) -> ReaderOptions:
    """Mark `options` as those of the training file, so that its sheet names are optional."""
    return replace(SecondaryFileOptions(**asdict(options)), is_inherited=True)


def are_options_inherited(options: ReaderOptions) -> bool:
    return isinstance(options, SecondaryFileOptions) and options.is_inherited


def build_prediction_reader_options(
    options: ReaderOptions, schema: TrainingColumns
) -> ReaderOptions:
    """Add the sample widths that `schema` accepts, which decide the orientation of a matrix."""
    column_count = len(schema.columns)
    widths = (len(schema.feature_types), column_count - len(schema.targets), column_count)
    return SecondaryFileOptions(**asdict(options), sample_widths=widths)
