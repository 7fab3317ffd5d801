"""Converting MATLAB variables to data sources."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from grnn_cli.errors import InputError
from grnn_cli.io.data_sources import CellGrid, DataSource, FrameSource
from grnn_cli.io.layout import Record
from grnn_cli.io.matlab.loaders import OBJECT_CLASSES, MatlabVariable, find_object_classes
from grnn_cli.io.numbers import format_cell_value
from grnn_cli.io.source import check_byte_limit, check_shape_limits
from grnn_cli.options.reader import ReaderOptions

INVALID_CHAR = "char with an invalid encoding; convert it with cellstr"


@dataclass
class MatrixSource:
    name: str
    shape: tuple[int, int]
    source: str
    load: Callable[[], Any]  # called only after the size limits are checked
    content: Literal["values", "char", "times"] = "values"

    def to_frame(self, transpose: bool) -> pd.DataFrame:
        check_shape_limits(self.source, self.shape[transpose], self.shape[not transpose])
        check_byte_limit(self.source, 8 * math.prod(self.shape))
        value = self.load()
        matrix = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
        if np.iscomplexobj(matrix):
            raise InputError(
                f"{self.source}: {self.name} contains complex numbers. In MATLAB, save "
                f"real({self.name}) and imag({self.name}) as separate columns."
            )
        matrix = matrix if matrix.dtype.kind in "OM" else matrix.astype(float)
        matrix = matrix.T if transpose else matrix
        return pd.DataFrame(matrix, columns=[""] * matrix.shape[1])


@dataclass
class UnreadVariable:
    name: str
    description: str  # its class, or the property that is not supported

    @property
    def is_data_object(self) -> bool:
        """Whether it is of a class that mat-io decodes."""
        return self.description in OBJECT_CLASSES


type WorkspaceEntry = DataSource | UnreadVariable


def convert_variable(
    variable: MatlabVariable, source: str, options: ReaderOptions
) -> list[WorkspaceEntry]:
    """Return one entry, one for each field of a struct, or none for a single line of text."""
    name = variable.name
    shape = variable.shape
    if len(shape) > 2:
        return [UnreadVariable(name, f"{len(shape)} dimensions")]
    if np.iscomplexobj(variable.value):
        return [UnreadVariable(name, f"complex {variable.matlab_class}")]
    if variable.value is not None:
        if entries := _convert_value(name, variable.value, source, options):
            return entries
    elif variable.is_numeric and all(shape):
        return [MatrixSource(name, (int(shape[0]), int(shape[1])), source, variable.load)]
    if variable.matlab_class != "char":
        return [UnreadVariable(name, variable.matlab_class)]
    return [UnreadVariable(name, INVALID_CHAR)] if shape[0] > 1 and shape[1] else []


def _convert_value(
    name: str, value: Any, source: str, options: ReaderOptions
) -> list[WorkspaceEntry]:
    from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque

    if isinstance(value, pd.DataFrame):
        frame = value.reset_index(drop=isinstance(value.index, pd.RangeIndex))
        try:
            return [FrameSource(name, frame.apply(_convert_table_column))]
        except ValueError:
            return [UnreadVariable(name, "table with arrays in its cells")]
    if hasattr(value, "toarray"):
        return [MatrixSource(name, value.shape, source, lambda: value)] if all(value.shape) else []
    if isinstance(value, MatlabFunction | MatlabObject):
        return []
    array = np.asarray(value)
    if array.dtype.names and array.size == 1 and not isinstance(value, MatlabOpaque):
        return [
            entry
            for field in array.dtype.names
            for entry in _convert_value(f"{name}.{field}", array[field].item(), source, options)
        ]
    for matlab_class in find_object_classes(value):
        is_decodable = array.dtype == object or isinstance(value, MatlabOpaque)
        if is_decodable and matlab_class in OBJECT_CLASSES:
            return [UnreadVariable(name, matlab_class)]
    if array.dtype.kind == "U" and array.size > 1 and "\ufffd" in "".join(array.flat):
        # Octave writes non-ASCII char matrices bytewise; decoding would merge distinct labels.
        return [UnreadVariable(name, INVALID_CHAR)]
    item = _convert_array(name, array, source, options)
    return [item] if item else []


def _convert_array(
    name: str, array: np.ndarray, source: str, options: ReaderOptions
) -> DataSource | None:
    kind = array.dtype.kind
    if kind == "U" and array.ndim == 1 and array.size > 1:  # a char matrix: one string per row
        labels = np.strings.strip(array).astype(object)[:, None]
        return MatrixSource(name, (len(labels), 1), source, lambda: labels, "char")
    if array.ndim != 2 or not array.size:
        return None
    if kind in "biuf":
        return MatrixSource(name, array.shape, source, lambda: array)
    if kind in "mM":
        times = array if kind == "M" else array / np.timedelta64(1, "s")
        return MatrixSource(name, array.shape, source, lambda: times, "times")
    if kind not in "OTU":
        return None
    try:
        rows = [[_format_cell(cell) for cell in row] for row in array]
    except ValueError:
        return None
    if min(array.shape) == 1:
        return MatrixSource(name, array.shape, source, lambda: np.array(rows, object))
    # The raw output of xlsread, which may start with a header.
    records = [Record(number, cells) for number, cells in enumerate(rows, 1)]
    return CellGrid(name, records, source, options)


def _convert_table_column(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    return cells.map(_format_cell) if cells.dtype == object else cells


def _format_cell(value: Any) -> str:
    """Raise ValueError unless `value` is one number, one string or empty."""
    if not np.size(value):
        return ""
    scalar = np.asarray(value).item()
    if isinstance(scalar, tuple | np.ndarray):
        raise ValueError("The cell contains a struct or a cell array.")
    return format_cell_value(int(scalar) if isinstance(scalar, bool) else scalar)
