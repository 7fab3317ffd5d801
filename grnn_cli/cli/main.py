"""The entry point: process setup, signals, and the conversion of errors to exit codes."""

import contextlib
import gc
import os
import signal
import sys
import threading
import traceback
from typing import Any, NoReturn

from grnn_cli.cli import streams
from grnn_cli.errors import ComputationError, GrnnError, InputError

INTERRUPTED_EXIT_CODE = 130
SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it
THREAD_LIMIT_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # Accelerate, on macOS
)
TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # SIGBREAK is Ctrl+Break on Windows


def run(arguments: list[str]) -> int:
    """Run one command in this process, and return its exit code."""
    from grnn_cli.cli.commands import app
    from grnn_cli.cli.option_binding import build_command

    try:
        try:
            build_command(app)(arguments, prog_name="grnn-cli")
        except SystemExit as exit_request:
            if exit_request.code:
                return int(exit_request.code)
        finally:
            sys.stdout.flush()
        output_error = streams.get_output_error()
        if output_error and not streams.is_closed_pipe(output_error):  # as after `| head`
            raise InputError(f"Cannot write to standard output: {output_error.strerror}.")
    except Exception as error:
        from grnn_cli.cli.console import print_message

        if "--verbose" in arguments or "-v" in arguments:
            traceback.print_exc()
        print_message("Error", _describe_error(error))
        return error.exit_code if isinstance(error, GrnnError) else ComputationError.exit_code
    return 0


def _describe_error(error: Exception) -> str:
    if isinstance(error, GrnnError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or features, a smaller model, or --jobs 1."
    return f"The computation failed ({type(error).__name__}: {error}). --verbose shows where."


def _exit_immediately(code: int) -> NoReturn:
    """Skip interpreter shutdown, which takes longer than many commands do."""
    if files := sys.modules.get("grnn_cli.cli.atomic_files"):
        files.remove_temporary_files()
    os._exit(code)


def _handle_interrupt(*_: Any) -> NoReturn:
    """A KeyboardInterrupt could be swallowed inside the compiler, or wait for other threads."""
    with contextlib.suppress(OSError):
        os.write(2, (SHOW_CURSOR if sys.stderr.isatty() else b"") + b"Interrupted.\n")
    _exit_immediately(INTERRUPTED_EXIT_CODE)


def _install_signal_handlers() -> None:
    signal.signal(signal.SIGINT, _handle_interrupt)
    for name in TERMINATION_SIGNALS:
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal_number, lambda number, _: _exit_immediately(128 + number))


def main() -> NoReturn:
    # Cores are used for independent fits instead, so that results do not depend on --jobs.
    os.environ.update(dict.fromkeys(THREAD_LIMIT_VARIABLES, "1"))
    os.environ.pop("MPLBACKEND", None)  # a notebook's backend would fail to load
    gc.set_threshold(1_000_000)  # imports create many objects and no garbage
    _install_signal_handlers()
    streams.install_safe_streams()
    # Only the main thread runs signal handlers, so it must not enter long compiled calls.
    worker = threading.Thread(target=lambda: _exit_immediately(run(sys.argv[1:])), daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    _exit_immediately(ComputationError.exit_code)
