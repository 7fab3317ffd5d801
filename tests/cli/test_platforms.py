"""Process setup on Windows and macOS, simulated on any platform."""

import errno
import io
import signal
import sys

import pytest

from grnn_cli.cli import main, streams


@pytest.mark.parametrize(
    ("platform", "error_number", "expected_code"),
    [
        ("linux", errno.EPIPE, 0),
        ("linux", errno.EINVAL, 2),
        ("win32", errno.EPIPE, 0),
        ("win32", errno.EINVAL, 0),
        ("win32", errno.ENOSPC, 2),
    ],
)
def test_only_a_closed_pipe_is_ignored(cli, monkeypatch, platform, error_number, expected_code):
    cli("--version")  # completes the imports before sys.platform changes
    monkeypatch.setattr(streams, "get_output_error", lambda: OSError(error_number, "write failed"))
    monkeypatch.setattr(sys, "platform", platform)
    assert cli("--version").code == expected_code


@pytest.mark.parametrize(("io_encoding", "expected"), [("", "≤".encode()), ("cp1252", b"?")])
def test_redirected_output_is_utf_8_on_windows(monkeypatch, io_encoding, expected):
    output = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONIOENCODING", io_encoding)
        patch.setattr(sys, "platform", "win32")
        for name in "stdin", "stdout", "stderr":
            stream = io.TextIOWrapper(output if name == "stdout" else io.BytesIO(), "cp1252")
            patch.setattr(sys, name, stream)
            patch.setattr(sys, f"__{name}__", stream)
        streams.install_safe_streams()
        print("≤", end="", flush=True)
        assert output.getvalue() == expected


def test_windows_handles_sigbreak_instead_of_sighup(monkeypatch):
    handlers = {}
    with monkeypatch.context() as patch:
        patch.delattr(signal, "SIGHUP", raising=False)
        patch.setattr(signal, "SIGBREAK", 21, raising=False)
        patch.setattr(signal, "getsignal", lambda _: signal.SIG_DFL)
        patch.setattr(signal, "signal", handlers.__setitem__)
        main._install_signal_handlers()
    assert set(handlers) == {signal.SIGINT, signal.SIGTERM, 21}
