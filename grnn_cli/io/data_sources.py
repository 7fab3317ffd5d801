"""Selecting worksheets or MATLAB variables, orienting them, and joining them into one table."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Protocol

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import suppress_warnings, warn
from grnn_cli.errors import InputError
from grnn_cli.io.layout import HEAD_LINE_COUNT, Record
from grnn_cli.io.reader import TableReader
from grnn_cli.io.secondary_options import SecondaryFileOptions, are_options_inherited
from grnn_cli.io.table import Table
from grnn_cli.options.base import split_list
from grnn_cli.options.reader import ReaderOptions

SAMPLES_IN_COLUMNS = "in columns"  # the value of `Table.layout["samples"]`
MIN_SAMPLE_AXIS_RATIO = 10  # of width to height, for the columns to be the samples by default


class DataSource(Protocol):
    """A worksheet or a MATLAB variable."""

    name: str

    @property
    def shape(self) -> tuple[int, int]: ...

    def to_frame(self, transpose: bool) -> pd.DataFrame:
        """Return one row for each sample. An unnamed column has the label ""."""


@dataclass
class CellGrid:
    """Text cells, which may include titles and a header."""

    name: str
    records: list[Record]
    source: str
    options: ReaderOptions

    def to_table(self, transpose: bool) -> Table | None:
        records = transpose_records(self.records) if transpose else self.records
        head = records[: HEAD_LINE_COUNT + self.options.skip_rows]
        return TableReader(head, self.source, self.options).read_all_records(records)

    @cached_property
    def shape(self) -> tuple[int, int]:
        with suppress_warnings():
            table = self.to_table(transpose=False)
        if table:
            return table.row_count, len(table.column_names)
        return len(self.records), len(self.records[0].cells)

    def to_frame(self, transpose: bool) -> pd.DataFrame:
        table = self.to_table(transpose)
        if not table:
            return pd.DataFrame()
        columns = {name: table.get_text(name) for name in table.column_names}
        frame = pd.DataFrame(columns, dtype=object)
        return frame if table.has_header else frame.set_axis([""] * frame.shape[1], axis=1)


@dataclass
class FrameSource:
    """A source whose rows are always the samples, such as a MATLAB table."""

    name: str
    data: pd.DataFrame

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape

    def to_frame(self, transpose: bool) -> pd.DataFrame:
        return self.data


def transpose_records(records: list[Record]) -> list[Record]:
    """Return the columns as records, whose line numbers are the column numbers."""
    columns = zip_longest(*(record.cells for record in records), fillvalue="")
    return [Record(number, list(cells)) for number, cells in enumerate(columns, 1)]


def describe_data_source(item: DataSource) -> str:
    return f"{item.name} ({item.shape[0]} x {item.shape[1]})"


def resolve_sheet_names(
    options: ReaderOptions, names: list[str], source: str, listing: str
) -> list[str]:
    """Return the `names` that --sheet lists by name or position. `listing` is shown in an error."""
    if options.sheet is None:
        return []
    aliases = {str(position): name for position, name in enumerate(names, 1)}
    aliases |= {name.strip().casefold(): name for name in names}
    aliases |= {name: name for name in names}
    requests = [] if options.sheet in names else split_list(options.sheet)  # a name may have commas
    selected: list[str] = []
    for request in requests or [options.sheet]:
        name = aliases.get(request) or aliases.get(request.casefold())
        if name is None:
            if are_options_inherited(options):
                break  # new rows need no targets, and may have any name
            raise InputError(f"{source} has no {request!r}. It has: {listing}.")
        if name in selected:
            raise InputError(
                f"{source}: {name!r} is named twice. The features and targets must differ."
            )
        selected.append(name)
    return selected


def join_data_sources(items: list[DataSource], source: str, options: ReaderOptions) -> Table:
    """Concatenate the columns of `items`. If there are several, the last has the targets."""
    transposes = _infer_transposes(items, source, options)
    frames = [item.to_frame(transpose) for item, transpose in zip(items, transposes, strict=True)]
    if len({len(frame) for frame in frames}) > 1:
        raise _build_mismatch_error(items, source)
    class_numbers = _decode_one_hot(frames[-1]) if len(items) > 1 else None
    if class_numbers is not None:
        frames[-1] = class_numbers
    joined = pd.concat(frames, axis=1)
    table = Table.from_frame(joined, source, has_header=any(joined.columns), options=options)
    if transposes[0]:
        table.layout["samples"] = SAMPLES_IN_COLUMNS
    if options.transpose and all(isinstance(item, FrameSource) for item in items):
        warn(f"{source}: --transpose is ignored; a table's rows are its samples.")
    if len(items) == 1:
        return table
    table.default_targets = table.column_names[-frames[-1].shape[1] :]
    transposed_names = [
        item.name for item, transpose in zip(items, transposes, strict=True) if transpose
    ]
    if transposed_names and options.transpose is None:
        warn(f"{source}: each column of {' and '.join(transposed_names)} is a sample.")
    if class_numbers is not None:
        table.has_class_target = True
        table.has_one_hot_target = True
        warn(f"{source}: {items[-1].name} is one-hot encoded; its classes are numbered from 1.")
    return table


def _infer_transposes(items: list[DataSource], source: str, options: ReaderOptions) -> list[bool]:
    """Return whether each item has its samples in columns."""
    transpose = options.transpose
    if row_counts := [item.shape[0] for item in items if isinstance(item, FrameSource)]:
        if len(set(row_counts)) > 1:
            raise _build_mismatch_error(items, source)
        transposes = _orient_by_sample_count(items, row_counts[0], bool(transpose), source)
        return [
            is_transposed and not isinstance(item, FrameSource)
            for item, is_transposed in zip(items, transposes, strict=True)
        ]
    if transpose is None and len(items) == 1 and isinstance(options, SecondaryFileOptions):
        height, width = items[0].shape
        is_height_valid = height in options.sample_widths
        is_width_valid = width in options.sample_widths
        if is_height_valid != is_width_valid:
            transpose = is_height_valid
        elif is_height_valid and min(height, width) > 1:
            raise _build_orientation_error(items, source)
    if transpose is None:
        transpose = _is_first_transposed(items, source)
    return _orient_by_sample_count(items, items[0].shape[transpose], transpose, source)


def _orient_by_sample_count(
    items: list[DataSource], sample_count: int, transpose: bool, source: str
) -> list[bool]:
    """`transpose` decides for a square item."""
    if any(sample_count not in item.shape for item in items):
        raise _build_mismatch_error(items, source)
    return [transpose if item.shape[transpose] == sample_count else not transpose for item in items]


def _is_first_transposed(items: list[DataSource], source: str) -> bool:
    """Infer from the shapes alone whether the samples of `items[0]` are in columns."""
    height, width = items[0].shape
    common_lengths = set.intersection(*(set(item.shape) for item in items))
    if not common_lengths - {1} and height * width > 1:
        raise _build_mismatch_error(items, source)
    if height == 1 or width == 1:
        return height < width
    if len(common_lengths) == 1 and height != width:
        return width in common_lengths
    if non_square := [item for item in items if item.shape[0] != item.shape[1]]:
        if height == width:  # a square matrix has the orientation of the others
            return non_square[0].shape[1] == width
        if height > width or (len(items) > 1 and width >= MIN_SAMPLE_AXIS_RATIO * height):
            return height < width
    elif len(items) == 1:
        return False
    raise _build_orientation_error(items, source)


def _build_orientation_error(items: list[DataSource], source: str) -> InputError:
    height, width = items[0].shape
    shapes = " and ".join(map(describe_data_source, items))
    return InputError(
        f"{source}: the samples of {shapes} may be the {width} columns or the {height} rows. "
        "Give --transpose for columns, or --no-transpose for rows."
    )


def _build_mismatch_error(items: list[DataSource], source: str) -> InputError:
    shapes = " and ".join(map(describe_data_source, items))
    return InputError(f"{source}: {shapes} do not have the same number of samples.")


def _decode_one_hot(targets: pd.DataFrame) -> pd.DataFrame | None:
    """Convert unnamed one-hot columns to 1-based class numbers, like MATLAB's vec2ind."""
    if targets.shape[1] < 2 or any(targets.columns):
        return None
    is_one = targets.isin([1, "1"]).to_numpy()
    is_zero = targets.isin([0, "0"]).to_numpy()
    if not (is_one | is_zero).all() or (is_one.sum(axis=1) != 1).any():
        return None
    return pd.DataFrame({"": np.argmax(is_one, axis=1) + 1})
