"""The format of an output file, from its name. No file is written under another format's suffix."""

import gzip
from pathlib import PurePath
from typing import IO, Any

from grnn_cli.cli.atomic_files import Writer
from grnn_cli.errors import InputError

GZIP_SUFFIX = ".gz"
# A suffix that is not listed here, such as .txt or .model, implies no format.
_FORMAT_SUFFIXES = frozenset(
    {".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".mat", ".arff"}
    | {".parquet", ".pq", ".feather", ".arrow", ".orc", ".avro", ".h5", ".hdf5", ".nc"}
    | {".sav", ".rds", ".rdata", ".sqlite", ".db", ".npy", ".npz"}
    | {".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".toml"}
    | {".html", ".htm", ".md", ".tex", ".pdf", ".doc", ".docx", ".png", ".jpg", ".svg"}
    | {".onnx", ".pkl", ".pickle", ".joblib", ".c", ".m", ".py"}
    | {GZIP_SUFFIX, ".zip", ".bz2", ".xz", ".zst", ".tar", ".tgz", ".7z"}
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".csv.gz", ".tsv.gz")
_SUPPORTED_SUFFIXES = {
    "output": _TABLE_SUFFIXES,
    "backtest": _TABLE_SUFFIXES,
    "result": (".json", ".json.gz"),
    "report": (".html", ".htm"),
    "save": (".model", ".zip"),
}


def validate_suffix(option_name: str, path: str) -> None:
    """Raise an InputError if `path` implies a format that the option does not write."""
    supported = _SUPPORTED_SUFFIXES.get(option_name)
    if supported is None:
        return
    suffix = get_format_suffix(path)
    if suffix not in _FORMAT_SUFFIXES:
        suffix = supported[0]
    if is_compressed(path):
        suffix += GZIP_SUFFIX
    if suffix not in supported:
        raise InputError(
            f"--{option_name} cannot write the format of {path!r}. "
            f"Give a name that ends in one of {', '.join(supported)}."
        )


def is_compressed(path: str) -> bool:
    return path.lower().endswith(GZIP_SUFFIX)


def get_format_suffix(path: str) -> str:
    """The lower-case suffix of the content: ".tsv" for both a.tsv and a.TSV.gz."""
    return PurePath(path.lower().removesuffix(GZIP_SUFFIX)).suffix


def add_compression(path: str, write: Writer) -> Writer:
    """`write`, through gzip if `path` ends in .gz."""

    def write_compressed(stream: IO[bytes]) -> None:
        # Without a name and a time in the header, equal content gives equal bytes.
        compressed: Any = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0)
        with compressed:
            write(compressed)

    return write_compressed if is_compressed(path) else write
