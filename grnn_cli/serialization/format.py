"""The model file: an uncompressed zip of a JSON description, raw arrays and their checksum.

No code is stored or run. An object is stored as its tag and fields (see `serializable`), so a
change to its keys or their meaning needs a migration.
"""

import hashlib
import json
import zipfile
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from grnn_cli import __version__
from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_MODEL_BYTES
from grnn_cli.serializable import KEYS_BY_CLASS, TAGS_BY_CLASS
from grnn_cli.serialization.migrations.base import SerializedObject
from grnn_cli.serialization.migrations.upgrade import MIGRATIONS, migrate
from grnn_cli.serialization.tags import import_class

FORMAT_NAME = "grnn-cli model"
FORMAT_VERSION = 1 + len(MIGRATIONS)
DESCRIPTION_MEMBER = "model.json"
CHECKSUM_MEMBER = "sha256"  # of the description and then the arrays, in order
MAX_DESCRIPTION_BYTES = 2**26
ZIP_NAME_OFFSET = 30  # of the first member's name, after its local file header
STORED_DTYPES = {"f": "<f8", "i": "<i8", "u": "<u8", "b": "|b1"}  # by `dtype.kind`
LOADED_DTYPES = {"<f4": float, "<f8": float, "<i8": np.int64, "<u8": np.uint64, "|b1": bool}


@dataclass(frozen=True)
class ModelFile:
    """The contents of a model file."""

    predictor: Any  # a Pipeline or a Forecaster
    metadata: dict[str, Any]  # JSON values for `inspect`; nothing in it depends on test rows
    version: str = __version__  # of the release that wrote the file
    format_version: int = FORMAT_VERSION


class _UnsupportedFileError(Exception):
    """A model file that is intact, but that this release does not read."""


def write_model(model_file: ModelFile, stream: IO[bytes]) -> None:
    """Equal models give equal bytes: the members have ZipInfo's fixed default date."""
    arrays: list[np.ndarray] = []
    description = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "version": model_file.version,
        "about": model_file.metadata,
        "predictor": _pack(model_file.predictor, arrays),
    }
    description_bytes = json.dumps(description).encode()
    checksum = hashlib.sha256(description_bytes)
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION_MEMBER), description_bytes)
        for index, array in enumerate(arrays):
            array_bytes = array.tobytes()
            checksum.update(array_bytes)
            archive.writestr(zipfile.ZipInfo(f"arrays/{index}"), array_bytes)
        archive.writestr(zipfile.ZipInfo(CHECKSUM_MEMBER), checksum.hexdigest())


def is_model_file(path: str) -> bool:
    """Whether the file starts like a model file. Its contents are not verified."""
    try:
        with Path(path).open("rb") as stream:
            header = stream.read(ZIP_NAME_OFFSET + len(DESCRIPTION_MEMBER))
    except OSError:
        return False
    return header[ZIP_NAME_OFFSET:] == DESCRIPTION_MEMBER.encode()


def read_model(path: str) -> ModelFile:
    """Read a model file of any released format. Raises an InputError if that is not possible."""
    try:
        with zipfile.ZipFile(path) as archive:
            description = _read_description(archive, path)
            unpacked = _unpack(description["predictor"], _read_arrays(archive))
        return ModelFile(
            predictor=_instantiate(migrate(unpacked, description["format_version"])),
            metadata=dict(description["about"]),
            version=str(description["version"]),
            format_version=description["format_version"],
        )
    except _UnsupportedFileError as error:
        raise InputError(str(error)) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except Exception as error:  # arbitrary bytes can raise any exception, with the same remedy
        raise build_damaged_error(path) from error


def build_damaged_error(path: str) -> InputError:
    return InputError(f"{path} is damaged, or is not a grnn-cli model. Make one with --save.")


def _read_description(archive: zipfile.ZipFile, path: str) -> dict[str, Any]:
    members = archive.infolist()
    description_bytes = archive.getinfo(DESCRIPTION_MEMBER).file_size
    total_bytes = sum(member.file_size for member in members)
    if description_bytes > MAX_DESCRIPTION_BYTES or total_bytes > MAX_MODEL_BYTES:
        raise _UnsupportedFileError(
            f"{path} is too large: the limit for a model is {MAX_MODEL_BYTES // 2**30} GB."
        )
    description = json.loads(archive.read(DESCRIPTION_MEMBER))
    if description["format"] != FORMAT_NAME or description["format_version"] < 1:
        raise ValueError("not a model file")
    if description["format_version"] > FORMAT_VERSION:
        raise _UnsupportedFileError(
            f"{path} has format {description['format_version']}, from a newer grnn-cli; "
            f"this one reads up to {FORMAT_VERSION}. Upgrade grnn-cli."
        )
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("a compressed member could expand to any size")
    return description


def _read_arrays(archive: zipfile.ZipFile) -> dict[int, bytes]:
    """Return each array's bytes by index, after verifying the checksum."""
    checksum = hashlib.sha256(archive.read(DESCRIPTION_MEMBER))
    array_count = len(archive.namelist()) - 2  # all members but the description and the checksum
    arrays = {}
    for index in range(array_count):
        arrays[index] = archive.read(f"arrays/{index}")
        checksum.update(arrays[index])
    if checksum.hexdigest().encode() != archive.read(CHECKSUM_MEMBER):
        raise ValueError("checksum mismatch")
    return arrays


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    """Convert `value` to JSON. Its arrays are appended to `arrays`, and replaced by references."""
    if isinstance(value, np.ndarray):
        dtype = _choose_stored_dtype(value)
        arrays.append(value.astype(dtype, copy=False))
        return {"array": len(arrays) - 1, "type": dtype, "shape": value.shape}
    if is_dataclass(value):
        keys = KEYS_BY_CLASS[type(value)]
        fields = {key: _pack(getattr(value, name), arrays) for name, key in keys.items()}
        return {"part": TAGS_BY_CLASS[type(value)], "fields": fields}
    if isinstance(value, dict):
        return {"mapping": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _choose_stored_dtype(array: np.ndarray) -> str:
    """Single precision is used where it is lossless."""
    with np.errstate(over="ignore"):
        if array.dtype.kind == "f" and (array == array.astype("<f4")).all():
            return "<f4"
    return STORED_DTYPES[array.dtype.kind]


def _unpack(packed: Any, arrays: dict[int, bytes]) -> Any:
    """The inverse of `_pack`, but objects become SerializedObject, so that they can be migrated."""
    if isinstance(packed, list):
        return tuple(_unpack(item, arrays) for item in packed)
    if not isinstance(packed, dict):
        return packed
    if "array" in packed:
        values = np.frombuffer(arrays.pop(packed["array"]), packed["type"])
        return values.astype(LOADED_DTYPES[packed["type"]]).reshape(packed["shape"])
    if "mapping" in packed:
        return {key: _unpack(item, arrays) for key, item in packed["mapping"].items()}
    fields = {key: _unpack(item, arrays) for key, item in packed["fields"].items()}
    return SerializedObject(packed["part"], fields)


def _instantiate(value: Any) -> Any:
    """Replace each SerializedObject by an instance of its class."""
    if isinstance(value, SerializedObject):
        cls = import_class(value.tag)
        field_names = {key: name for name, key in KEYS_BY_CLASS[cls].items()}
        return cls(**{field_names[key]: _instantiate(item) for key, item in value.fields.items()})
    if isinstance(value, dict):
        return {key: _instantiate(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_instantiate, value))
    return value
