"""Reading bytes from a path or standard input: size limits, gzip and text encodings."""

import codecs
import csv
import gzip
import io
import re
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from grnn_cli import limits
from grnn_cli.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
BLOCK_SIZE = 2**22  # also the maximum line length
ENCODINGS = [
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
]
# Added to chardet's confidence: short text such as °C or µm is also valid in rarer encodings.
ENCODING_PRIORS: dict[str | None, float] = {"Windows-1252": 0.07, "GB18030": 0.07}
# The guard against decompression bombs. Real tables have a compression ratio of about 10.
RATIO_CHECK_MIN_BYTES = 2**27
MAX_COMPRESSION_RATIO = 200


def get_display_name(source: str) -> str:
    return "standard input" if source == "-" else source


@contextmanager
def open_source(source: str) -> Iterator[IO[bytes]]:
    """Open a path, or "-" for standard input. Read errors in the block become `InputError`."""
    name = get_display_name(source)
    try:
        if source == "-":
            yield sys.stdin.buffer
        else:
            with Path(source).open("rb") as stream:
                yield stream
    except FileNotFoundError:
        raise InputError(f"{name}: no such file.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a directory. Give the path of a file.") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is a corrupt gzip file: {error}.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(f"{name} cannot be decoded ({error}). Give its --encoding.") from None
    except csv.Error as error:
        raise InputError(f"{name} is not a table ({error}). Check for an unclosed quote.") from None


@contextmanager
def convert_library_errors(source: str, format_name: str) -> Iterator[None]:
    """Convert a format library's exceptions to `InputError`.

    Its warnings about the file's contents are suppressed; deprecation warnings propagate.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # the libraries raise many exception types on corrupt files
        reason = str(error).rstrip(".")
        raise InputError(f"{source} cannot be read as {format_name}: {reason}.") from None


def check_byte_limit(name: str, byte_count: int) -> None:
    if byte_count > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{name} is over the limit of {limits.MAX_FILE_BYTES:,} uncompressed bytes."
        )


def check_shape_limits(name: str, row_count: int = 0, column_count: int = 0) -> None:
    if row_count > limits.MAX_ROWS:
        raise InputError(f"{name} is over the limit of {limits.MAX_ROWS:,} rows.")
    if column_count > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has {column_count:,} columns; the limit is {limits.MAX_COLUMNS:,}."
        )


def build_long_line_error(name: str) -> InputError:
    return InputError(
        f"{name} is not a table: a line is over the limit of {BLOCK_SIZE:,} characters."
    )


def build_no_rows_error(name: str) -> InputError:
    return InputError(f"{name} has no data rows. If its first row is data, give --no-header.")


def read_all(stream: IO[bytes], name: str, compressed: IO[bytes] | None = None) -> bytes:
    """Read `stream` within the size limits. `compressed` is its input, if it decompresses."""
    if compressed is None and stream.seekable():
        start = stream.tell()
        byte_count = stream.seek(0, io.SEEK_END) - start
        check_byte_limit(name, byte_count)
        stream.seek(start)
        if byte_count:  # a device reports size 0, and may be endless
            return stream.read()
    buffer = io.BytesIO()
    while block := stream.read(BLOCK_SIZE):
        buffer.write(block)
        check_byte_limit(name, buffer.tell())
        if len(block) == BLOCK_SIZE and b"\n" not in block and b"\r" not in block:
            raise build_long_line_error(name)
        if compressed:
            _check_compression_ratio(name, buffer.tell(), compressed.tell())
    return buffer.getvalue()


def _check_compression_ratio(name: str, output_bytes: int, input_bytes: int) -> None:
    if output_bytes > max(RATIO_CHECK_MIN_BYTES, MAX_COMPRESSION_RATIO * input_bytes):
        raise InputError(
            f"{name} has a compression ratio over the limit of {MAX_COMPRESSION_RATIO}. "
            "If it is a table, decompress it first."
        )


def decompress(data: bytes, name: str) -> bytes:
    """Decompress gzip data. Other data is returned unchanged."""
    if not data.startswith(GZIP_MAGIC):
        return data
    compressed = io.BytesIO(data)
    stream: Any = gzip.GzipFile(fileobj=compressed)
    return read_all(stream, name, compressed)


def detect_encoding(data: bytes, name: str) -> str:
    sample = data[:BLOCK_SIZE]
    may_be_utf16 = data.find(b"\0", 0, 1024) >= 0
    if not may_be_utf16:  # valid UTF-8 avoids the import time of chardet
        try:
            if not data.isascii():
                codecs.getincrementaldecoder("utf-8")().decode(data)
            return "utf-8"
        except UnicodeDecodeError as error:
            sample = _sample_non_ascii_cells(data, error.start)
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS)
    best = max(
        guesses, key=lambda guess: guess["confidence"] + ENCODING_PRIORS.get(guess["encoding"], 0)
    )
    if encoding := best["encoding"]:
        return encoding.lower()
    raise InputError(f"{name} is not a text table, a workbook or a MATLAB file.")


def _sample_non_ascii_cells(data: bytes, offset: int) -> bytes:
    """Join the distinct non-ASCII cells from the line at `offset`: numbers would dilute them."""
    line_start = data.rfind(b"\n", 0, offset) + 1
    cells = re.split(rb"[,;\t\r\n]", data[line_start : line_start + BLOCK_SIZE])
    return b"\n".join(dict.fromkeys(cell for cell in cells if not cell.isascii())) + b"\n"


def convert_to_utf8(data: bytes, encoding: str) -> bytes:
    """Transcode `data`, and remove its byte order mark and its end-of-file character."""
    if encoding != "utf-8" or not data.isascii():
        data = data.decode(encoding).lstrip("\ufeff").encode()
    return data.removesuffix(b"\x1a")


def iterate_lines(stream: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding)
    while line := text.readline(BLOCK_SIZE):
        if len(line) == BLOCK_SIZE:
            raise build_long_line_error(name)
        yield line.strip("\ufeff\x1a")


class _PrefixedStream(io.RawIOBase):
    """A stream of `prefix`, followed by the rest of `stream`."""

    def __init__(self, prefix: bytes, stream: IO[bytes]) -> None:
        self._prefix = io.BytesIO(prefix)
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._prefix.read(len(buffer)) or self._stream.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def peek_block(stream: Any) -> tuple[bytes, IO[bytes]]:
    """Return the first block, and a stream that still starts with it: a pipe cannot seek."""
    block = stream.read(BLOCK_SIZE)
    return block, io.BufferedReader(_PrefixedStream(block, stream))
