"""Loading MATLAB variables: versions 4 to 7 with SciPy, version 7.3 and objects with mat-io."""

import importlib.util
import io
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from grnn_cli.errors import InputError

INSTALL_HINT = 'the matlab extra: run pip install ".[matlab]" on Python 3.14'
NUMERIC_CLASS_PREFIXES = ("double", "single", "int", "uint", "logical", "sparse")
TABLE_CLASSES = ("table", "timetable")
OBJECT_CLASSES = (*TABLE_CLASSES, "string", "categorical", "datetime", "duration")
MAX_PRELOAD_ELEMENTS = 100_000  # a larger matrix is loaded only if selected and within the limits


@dataclass
class MatlabVariable:
    name: str
    shape: tuple[int, ...]
    matlab_class: str
    load: Callable[[], Any]
    value: Any = None  # None unless preloaded

    @property
    def is_numeric(self) -> bool:
        return self.matlab_class.startswith(NUMERIC_CLASS_PREFIXES)

    @property
    def needs_preload(self) -> bool:
        if self.is_numeric:
            return math.prod(self.shape) <= MAX_PRELOAD_ELEMENTS
        return self.matlab_class in ("struct", "cell", "char", *OBJECT_CLASSES)


@dataclass
class MatlabWorkspace:
    variables: list[MatlabVariable]
    object_byte_count: int = 0  # the uncompressed size of all objects in a version 7 file


def has_matio() -> bool:
    return importlib.util.find_spec("matio") is not None


def load_workspace(data: bytes, source: str, temporary_path: Path) -> MatlabWorkspace:
    """mat-io accepts no stream, so `data` is written to `temporary_path` when it is needed."""
    from scipy.io.matlab import matfile_version

    major_version, _ = matfile_version(io.BytesIO(data))
    if major_version == 0:
        return _load_version_4(data)
    if major_version == 1:
        return _load_version_5(data, temporary_path)
    if not has_matio():
        raise InputError(
            f"{source} is a MATLAB version 7.3 file, which needs {INSTALL_HINT}. Alternatively, in "
            "MATLAB, save matrices with save('data.mat', '-v7'), or export a table with "
            "writetable(T, 'data.csv')."
        )
    return _load_version_7_3(data, temporary_path)


def find_object_classes(value: Any) -> Iterator[str]:
    """Yield the classes of the objects that SciPy left undecoded in `value`, at any depth."""
    from scipy.io.matlab import MatlabOpaque

    if isinstance(value, MatlabOpaque):
        yield str(value["_Class"].item())
    elif isinstance(value, np.ndarray) and value.dtype.names:
        for field in value.dtype.names:
            yield from find_object_classes(value[field])
    elif isinstance(value, np.ndarray) and value.dtype == object:
        for element in value.flat:
            yield from find_object_classes(element)


def _load_version_4(data: bytes) -> MatlabWorkspace:
    from scipy.io import whosmat

    stream = io.BytesIO(data)
    variables = [
        MatlabVariable(name, shape, matlab_class, partial(_load_with_scipy, stream, name))
        for name, shape, matlab_class in whosmat(stream, chars_as_strings=False)
    ]
    _preload_individually(variables)
    return MatlabWorkspace(variables)


def _load_version_5(data: bytes, temporary_path: Path) -> MatlabWorkspace:
    """Versions 5 to 7 share one format."""
    from scipy.io.matlab import varmats_from_mat

    codec = "utf-16-le" if data[126:128] == b"IM" else "utf-16-be"
    workspace = MatlabWorkspace([])
    for name, stream in varmats_from_mat(io.BytesIO(data)):
        variable = _read_variable_header(name, stream, codec)
        if name:
            workspace.variables.append(variable)
        else:  # the subsystem data, which SciPy calls __function_workspace__
            workspace.object_byte_count = math.prod(variable.shape)
    _preload_individually(workspace.variables)
    undecoded = [
        variable
        for variable in workspace.variables
        if any(name in OBJECT_CLASSES for name in find_object_classes(variable.value))
    ]
    if undecoded and has_matio():
        temporary_path.write_bytes(data)
        _preload_with_matio(undecoded, temporary_path)
    return workspace


def _read_variable_header(name: str, stream: io.BytesIO, codec: str) -> MatlabVariable:
    from scipy.io import whosmat

    load = partial(_load_with_scipy, stream, name, uint16_codec=codec)
    try:
        [(_, shape, matlab_class)] = whosmat(stream, chars_as_strings=False)
    except TypeError:  # whosmat fails on an object, whose header has no dimensions
        return MatlabVariable(name, (1, 1), next(find_object_classes(load()), "object"), load)
    return MatlabVariable(name, shape, matlab_class, load)


def _load_version_7_3(data: bytes, temporary_path: Path) -> MatlabWorkspace:
    import matio

    temporary_path.write_bytes(data)
    variables = [
        MatlabVariable(
            name, shape, str(matlab_class), partial(_load_with_matio, temporary_path, name)
        )
        for name, (shape, matlab_class) in matio.whosmat(str(temporary_path)).items()
    ]
    _preload_with_matio([item for item in variables if item.needs_preload], temporary_path)
    return MatlabWorkspace(variables)


def _preload_individually(variables: list[MatlabVariable]) -> None:
    for variable in variables:
        if variable.needs_preload:
            with suppress(Exception):  # one undecodable variable must not hide the others
                variable.value = variable.load()


def _preload_with_matio(variables: list[MatlabVariable], path: Path) -> None:
    """Each mat-io call parses every object in the file, so `variables` are loaded in one call."""
    try:
        values = _call_matio(path, [variable.name for variable in variables])
    except Exception:  # one undecodable variable must not hide the others: bisect
        if middle := len(variables) // 2:
            _preload_with_matio(variables[:middle], path)
            _preload_with_matio(variables[middle:], path)
        return
    for variable in variables:
        # Without subsystem data, mat-io returns an object's uint32 reference.
        is_reference = getattr(values[variable.name], "dtype", None) == np.uint32
        if variable.is_numeric or not is_reference:
            variable.value = values[variable.name]


def _load_with_scipy(stream: io.BytesIO, name: str, **options: str) -> Any:
    from scipy.io import loadmat

    return loadmat(stream, variable_names=[name], spmatrix=False, **options)[name]


def _load_with_matio(path: Path, name: str) -> Any:
    return _call_matio(path, [name])[name]


def _call_matio(path: Path, names: list[str]) -> dict[str, Any]:
    import matio

    return matio.load_from_mat(str(path), variable_names=names, spmatrix=False)
