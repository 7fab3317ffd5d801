"""Atomic output files: written under temporary names, and renamed when all are complete."""

import contextlib
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from grnn_cli.cli.streams import is_closed_pipe
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list

Writer = Callable[[IO[bytes]], object]  # writes the content of one output

_DESCRIPTOR_PATH = re.compile(r"/dev/stderr|/(?:dev|proc/self)/fd/(\d{1,9})")
_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2
_temporary_paths: set[Path] = set()


def is_standard_output(name: str) -> bool:
    """Whether `name` is -, a device path of standard output, or a file that it is redirected to."""
    if name in ("-", "/dev/stdout"):
        return True
    if (descriptor := _parse_descriptor(name)) is not None:
        return descriptor == _STDOUT_DESCRIPTOR
    if os.path.normcase(name) == os.devnull:  # on Windows, NUL in any letter case
        return False
    try:
        return os.path.samestat(Path(name).stat(), os.fstat(_STDOUT_DESCRIPTOR))
    except OSError:
        return False


def is_stream(name: str) -> bool:
    """Whether `name` is a device or pipe, which is written directly since it cannot be replaced."""
    if is_standard_output(name) or _parse_descriptor(name) is not None:
        return True
    try:
        return not stat.S_ISREG(Path(name).stat().st_mode)
    except FileNotFoundError:
        return False


def is_same_file(first: Path, second: Path) -> bool:
    """False for devices and pipes, which may be shared since nothing in them is overwritten."""
    try:
        return first.samefile(second) and first.is_file()
    except OSError:
        return _resolve_links(first) == _resolve_links(second)


def validate_outputs(paths_by_flag: dict[str, str], input_paths: list[str | None]) -> None:
    """Raise an InputError for an output that is not writable, or is an input or another output."""
    roles = {
        Path("/dev/stdin" if name == "-" else name): "an input" for name in input_paths if name
    }
    for flag, name in paths_by_flag.items():
        path = Path("/dev/stdout" if name == "-" else name)
        try:
            if path.is_dir() or name.endswith(("/", os.sep)):
                raise InputError(f"{flag} needs the name of a file; got {name!r}.")
            for other_path, role in roles.items():
                if is_same_file(path, other_path):
                    raise InputError(f"{flag} {name} would overwrite {role}. Give another name.")
            roles[path] = f"the file of {flag}"
            if not is_stream(name):
                if path.exists():
                    path.open("ab").close()
                _write_temporary_file(path, lambda _: None)
        except OSError as error:
            reason = error.strerror
            if isinstance(error, FileNotFoundError):
                reason = "its directory does not exist"
            elif isinstance(error, PermissionError) and path.exists():  # Excel locks its files
                reason = f"{reason}. If another program has it open, close it there"
            raise InputError(f"Cannot write {flag} {name}: {reason}.") from error
        finally:
            remove_temporary_files()


def validate_directory(flag: str, name: str) -> None:
    try:
        tempfile.TemporaryFile(dir=name).close()
    except OSError as error:
        raise InputError(f"Cannot write {flag} {name}: {error.strerror}.") from error


def write_outputs(writers: dict[str, Writer]) -> None:
    """Write each path. Streams come last, so that a blocked reader cannot prevent a file."""
    stream_names = [name for name in writers if is_stream(name)]
    temporary_paths: dict[str, Path] = {}
    replaced_names: list[str] = []
    name = ""
    try:
        for name, write in writers.items():
            if name not in stream_names:
                temporary_paths[name] = _write_temporary_file(Path(name), write)
        for name, temporary_path in temporary_paths.items():
            _replace_file(_resolve_links(Path(name)), temporary_path)
            replaced_names.append(name)
        for name in stream_names:
            _write_stream(name, writers[name])
    except OSError as error:
        outcome = "No other file was changed"
        if replaced_names:
            outcome = f"Only these files were written: {format_list(replaced_names)}"
        raise InputError(f"Cannot write {name}: {error.strerror}. {outcome}.") from error
    finally:
        remove_temporary_files()


@contextlib.contextmanager
def create_directory(name: str | None) -> Iterator[None]:
    """Create an output directory if necessary, and remove it again if it is left empty."""
    if name is None or Path(name).is_dir():
        yield
        return
    try:
        Path(name).mkdir()
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        reason = "its parent directory does not exist" if is_missing else error.strerror
        raise InputError(f"Cannot create the directory {name}: {reason}.") from error
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            Path(name).rmdir()


def create_scratch_directory() -> str:
    """Create a directory for a writer's temporary files. `remove_temporary_files` deletes it."""
    directory = tempfile.mkdtemp(prefix="grnn-cli-")
    _temporary_paths.add(Path(directory))
    return directory


def remove_temporary_files() -> None:
    """Also called from a signal handler, while another thread may be removing the same paths."""
    while _temporary_paths:
        with contextlib.suppress(OSError, KeyError):
            path = _temporary_paths.pop()
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _write_temporary_file(path: Path, write: Writer) -> Path:
    """Write the content of `path` to a temporary file, in the same directory if possible."""
    directory = _resolve_links(path).parent
    if path.exists() and not os.access(directory, os.W_OK):
        directory = Path(create_scratch_directory())
    temporary_path = directory / f".grnn-cli-{secrets.token_hex(6)}.part"
    _temporary_paths.add(temporary_path)
    with temporary_path.open("xb") as stream:
        if path.exists():
            shutil.copymode(path, temporary_path)
        write(stream)
        stream.flush()
        os.fsync(stream.fileno())
    return temporary_path


def _replace_file(path: Path, temporary_path: Path) -> None:
    try:
        temporary_path.replace(path)
    except OSError:  # a file that is mounted into a container can be written, but not replaced
        shutil.copyfile(temporary_path, path)


def _write_stream(name: str, write: Writer) -> None:
    """A reader that closes the pipe early is not an error."""
    try:
        with _open_stream(name) as stream:
            write(stream)
    except OSError as error:
        if not is_closed_pipe(error):
            raise


@contextlib.contextmanager
def _open_stream(name: str) -> Iterator[IO[bytes]]:
    """An open descriptor is reused, since opening its path again would truncate a log file."""
    if is_standard_output(name):
        sys.stdout.flush()
        yield sys.stdout.buffer
    elif (descriptor := _parse_descriptor(name)) is not None:
        with os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
    else:
        with Path(name).open("wb") as stream:
            yield stream


def _parse_descriptor(name: str) -> int | None:
    """Return the file descriptor of a path such as /dev/fd/3."""
    match = _DESCRIPTOR_PATH.fullmatch(name)
    return int(match[1] or _STDERR_DESCRIPTOR) if match else None


def _resolve_links(path: Path) -> Path:
    return Path(os.path.realpath(path))
