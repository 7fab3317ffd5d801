"""Numba decorators. Compiled loops are serial, release the GIL and allocate no memory."""

import contextlib
import getpass
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from grnn_cli import progress

# Without reference counting (_nrt), slicing is free and compilation is faster.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit_internal(function: Callable[..., Any]) -> Any:
    """Compile a helper that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def jit_cached(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache its machine code on disk."""
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the installation nor the home directory is writable
        if numba.config.CACHE_DIR or not (directory := _create_private_directory()):
            return numba.njit(**_OPTIONS)(function)
        numba.config.CACHE_DIR = str(directory)
        return jit_cached(function)
    # Both patches use private attributes of numba, so they are skipped if those change.
    with contextlib.suppress(AttributeError):
        cache = dispatcher._cache
        cache._cache_file = _ContentAddressedCache(cache._cache_file, cache.cache_path, function)
        # This skips the initialization of the compiler, which these simple loops do not need.
        cache.load_overload = cache._load_overload
    return dispatcher


class _ContentAddressedCache:
    """A replacement for numba's cache index that names each file by a hash of its dependencies.

    numba numbers a function's files in compilation order, so two processes on a cold cache can
    load each other's code. It also does not detect edits in the modules that a function imports.
    """

    def __init__(self, numba_cache_file: Any, directory: str, function: Callable[..., Any]) -> None:
        self._file_class = type(numba_cache_file)
        self._directory = directory
        self._name = function.__name__
        paths = [Path(function.__code__.co_filename), *sorted(Path(__file__).parent.glob("*.py"))]
        self._source = b"".join(path.read_bytes() for path in paths)

    def _get_file(self, key: Any) -> Any:
        digest = hashlib.sha256(repr((key, numba.__version__)).encode() + self._source).hexdigest()
        return self._file_class(self._directory, f"{self._name}-{digest[:20]}", digest)

    def load(self, key: Any) -> Any:
        file = self._get_file(key)
        try:
            return file.load(key)
        except Exception:  # truncated or corrupt, for example by a power failure: recompile
            with contextlib.suppress(OSError):
                file.flush()
            return None

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk only causes recompilation
            self._get_file(key).save(key, data)


def _create_private_directory() -> Path | None:
    """Return a temporary directory that only this user can write to, as the cache is code."""
    try:
        directory = Path(tempfile.gettempdir(), f"grnn-cli-{getpass.getuser()}")
        directory.mkdir(mode=0o700, exist_ok=True)
        status = directory.lstat()
        return directory if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None
    except OSError, KeyError, AttributeError:
        return None


class _CompilationListener(event.Listener):
    """Tells the user why the first run is slow."""

    def on_start(self, _: event.Event) -> None:
        progress.notify_once("Compiling for this processor; this takes a few seconds, once.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())
