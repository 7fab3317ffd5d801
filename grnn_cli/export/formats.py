"""The export formats, by file suffix."""

import importlib
from pathlib import PurePath
from types import ModuleType

from grnn_cli.errors import InputError

# Each module has `render(program) -> bytes`, and `get_function_name(stem)` if it writes a function.
FORMATS = {
    ".md": "markdown.document",
    ".xlsx": "excel.workbook",
    ".m": "matlab",
    ".c": "c",
    ".onnx": "onnx",
}


def load_exporter(path: str) -> ModuleType:
    if (suffix := PurePath(path).suffix.lower()) not in FORMATS:
        raise InputError(f"FILE must end in one of {', '.join(FORMATS)}; got {path!r}.")
    return importlib.import_module(f"{__package__}.{FORMATS[suffix]}")
