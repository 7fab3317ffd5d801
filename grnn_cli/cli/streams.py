"""Standard streams whose writes never raise, so that a closed pipe cannot change the exit code."""

import errno
import io
import os
import sys
from typing import IO, Any, TextIO


class SafeWriter(io.RawIOBase):
    """Forwards bytes until a write fails, records that error, and discards later bytes."""

    def __init__(self, target: IO[bytes]) -> None:
        self._target = target
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._target.isatty()

    def fileno(self) -> int:
        return self._target.fileno()

    def write(self, data: Any) -> int:
        if self.error:
            return len(data)
        try:
            byte_count = self._target.write(data)
            self._target.flush()
        except OSError as error:
            self.error = error
            return len(data)
        return byte_count


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has exited. Windows may report that as EINVAL."""
    if isinstance(error, BrokenPipeError):
        return True
    return sys.platform == "win32" and error.errno == errno.EINVAL


def _choose_encoding(stream: TextIO) -> str:
    """Return UTF-8 on Windows, where Python 3.14 gives redirected streams the ANSI code page."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        return "utf-8"
    return stream.encoding


def install_safe_streams() -> None:
    """Wrap standard output and standard error in SafeWriter."""
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        # The descriptor of a closed stream would otherwise be reused by the next opened file.
        stream: Any = getattr(sys, name) or open(os.devnull, mode)  # noqa: PTH123, SIM115
        setattr(sys, f"__{name}__", stream)  # keeps it open
        if mode == "w":
            writer = io.BufferedWriter(SafeWriter(stream.buffer))
            stream = io.TextIOWrapper(
                writer, _choose_encoding(stream), "replace", line_buffering=True
            )
        setattr(sys, name, stream)


def get_output_error() -> OSError | None:
    """Return the error that ended writing to standard output, if any."""
    writer = getattr(sys.stdout.buffer, "raw", None)
    return writer.error if isinstance(writer, SafeWriter) else None
