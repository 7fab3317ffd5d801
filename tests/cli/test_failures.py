"""Outputs and exit codes when pipes, files, caches, fonts and workers go wrong."""

import contextlib
import errno
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from grnn_cli import parallel
from grnn_cli.report.renderers import text

PROGRAM = [sys.executable, "-m", "grnn_cli"]
TIMEOUT = 120  # seconds
run_process = partial(subprocess.run, timeout=TIMEOUT)


@pytest.fixture
def train(write, smooth):
    return ["compare", write(smooth), "--models", "linear"]


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_exit_codes_survive_unwritable_standard_output(cli, train, tmp_path, closed_pipe):
    cli(*train, "--result", tmp_path / "r.json")
    check = [*PROGRAM, "check", tmp_path / "r.json", "--max"]
    failing = run_process([*check, "rmse=0"], stdout=closed_pipe, stderr=closed_pipe)
    assert failing.returncode == 1
    assert run_process(["sh", "-c", '"$@" >&- 2>&-', "sh", *check, "rmse=9"]).returncode == 0
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            run = run_process([*PROGRAM, "--version"], stdout=full, stderr=subprocess.PIPE)
        assert run.returncode == 2 and b"No space" in run.stderr


def test_files_are_written_with_no_reader_and_a_notebook_backend(train, tmp_path, closed_pipe):
    flags = "--save", tmp_path / "m", "--plot", tmp_path / "p.svg", "-o", "/dev/stdout"
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    pipes = {"stdout": closed_pipe, "stderr": closed_pipe}
    assert run_process([*PROGRAM, *train, *flags], env=environment, **pipes).returncode == 0
    assert (tmp_path / "m").exists() and (tmp_path / "p.svg").exists()


def test_standard_output_aliases_are_equivalent(cli, train):
    assert cli(*train, "-o", "/dev/stdout").out == cli(*train, "-o", "-").out
    for name in "-", "/dev/stdout", "/dev/fd/1":
        assert cli(*train, "--result", name).json == cli(*train, "--json").json
    assert "cannot share" in cli(*train, "-o", "-", "--result", "/dev/stdout").err


def test_open_log_is_appended_to(cli, train, write):
    with write("earlier\n", "log").open("a") as log:
        assert cli(*train, "-o", f"/dev/fd/{log.fileno()}").code == 0
    assert Path(log.name).read_text().startswith("earlier\nrow,")


def test_unreplaceable_file_is_overwritten_in_place(cli, train, write, tmp_path, monkeypatch):
    mounted, replace = write("earlier", "r.json"), Path.replace

    def raise_busy(source, target):
        if target == mounted:
            raise OSError(errno.EBUSY, "Device or resource busy")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", raise_busy)
    flags = "-o", tmp_path / "p.csv", "--result", mounted, "--save", tmp_path / "m"
    assert cli(*train, *flags).code == 0 and "models" in json.loads(mounted.read_text())
    monkeypatch.setattr("shutil.copyfile", raise_busy)
    message = cli(*train, *flags).err
    assert (
        f"Cannot write {mounted}" in message and f"were written: '{tmp_path / 'p.csv'}'" in message
    )
    assert not list(tmp_path.glob(".*"))


def test_symlink_loop_is_bad_input(cli, train, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    for command in [*train, "-o", loop], ["inspect", loop]:
        run = cli(*command)
        assert run.code == 2 and "symbolic links" in run.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_latin_1_file_name_is_accepted(cli, write, smooth, tmp_path):
    data = write(smooth, os.fsdecode(b"gr\xf6\xdfe.csv"))
    flags = "--result", tmp_path / "r.json", "--save", tmp_path / "m"
    assert cli("compare", data, "--models", "linear", *flags, "--json").code == 0
    assert json.loads((tmp_path / "r.json").read_text())["data"]["file"] == str(data)
    assert cli("inspect", tmp_path / "m", "--json").code == 0


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {TIMEOUT} s"
        time.sleep(0.02)


@pytest.fixture
def start_prediction(cli, train, tmp_path):
    """Start `predict` with a SIGHUP disposition, and wait until it has a temporary file."""
    cli(*train, "--save", tmp_path / "m")
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    arguments = ["predict", tmp_path / "m", "-", "-o", output_directory / "p.xlsx"]
    environment = os.environ | {"TMPDIR": str(output_directory)}

    def start(disposition):
        # A child inherits an ignored signal, so the disposition must not be the test runner's.
        previous_handler = signal.signal(signal.SIGHUP, disposition)
        try:
            process = subprocess.Popen(
                [*PROGRAM, *arguments], stdin=subprocess.PIPE, env=environment
            )
        finally:
            signal.signal(signal.SIGHUP, previous_handler)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        watchdog = threading.Timer(TIMEOUT, process.kill)  # a pipe write has no timeout
        watchdog.start()
        cleanup.callback(watchdog.cancel)
        process.stdin.write(b"a,b,c\n" + b"1,1,1\n" * 100_000)  # exceeds the pipe's buffer
        process.stdin.flush()
        wait_until(lambda: any(output_directory.iterdir()))
        return process, output_directory

    with contextlib.ExitStack() as cleanup:
        yield start


def test_sighup_removes_temporary_files(start_prediction):
    process, output_directory = start_prediction(signal.SIG_DFL)
    process.send_signal(signal.SIGHUP)
    assert process.wait(TIMEOUT) == 128 + signal.SIGHUP
    assert not list(output_directory.iterdir())


def test_ignored_sighup_stays_ignored(start_prediction):
    process, output_directory = start_prediction(signal.SIG_IGN)
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    assert process.wait(TIMEOUT) == 128 + signal.SIGTERM
    assert not list(output_directory.iterdir())


def test_only_a_regression_exits_1(cli, train, monkeypatch):
    def raise_eof(*_):
        raise EOFError

    monkeypatch.setattr("grnn_cli.cli.train._run_experiment", raise_eof)
    assert cli(*train).code == 3


def test_workbook_holds_the_rows_and_keeps_text(cli, train, write, smooth, tmp_path):
    labels = ["=1+1", "007", "1e5", "http://a.example", "<r>&</r>", "{=A1}"] * 20
    cli(*train, "--save", tmp_path / "m")
    new = write(smooth.assign(**{"=id": labels}, batch=range(120)), "new.csv")
    command = "predict", tmp_path / "m", new, "--keep", "=id,batch", "-o"
    assert cli(*command, tmp_path / "p.xlsx").code == 0
    sheet = openpyxl.load_workbook(tmp_path / "p.xlsx").active
    names, *rows = sheet.values
    actual = pd.DataFrame(rows, columns=names)
    assert list(actual["=id"]) == labels and list(actual.batch) == list(range(120))
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    assert list(actual.prediction) == pytest.approx(list(cli(*command, "-").csv.prediction))


def test_workbook_past_the_row_limit_is_refused(cli, train, write, monkeypatch):
    monkeypatch.setattr("grnn_cli.report.renderers.xlsx.MAX_ROWS", 10)
    run = cli(*train, "-o", earlier := write("earlier", "p.xlsx"))
    assert run.code == 2 and "at most 10 rows" in run.err and earlier.read_text() == "earlier"
    assert ".xlsx" in cli(*train, "-o", earlier.with_suffix(".xls")).err


def test_plot_failure_preserves_other_outputs(cli, train, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "grnn_cli.report.renderers.matplotlib.figure", None)
    run = cli(*train, "--plot", tmp_path / "p.png", "--save", tmp_path / "m")
    assert run.code == 3 and "Cannot draw" in run.err and "RMSE" in run.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "m"]


def test_missing_glyphs_emit_a_warning(monkeypatch):
    from grnn_cli.report.renderers.matplotlib import fonts

    monkeypatch.setattr(fonts, "_list_installed_fonts", list)
    monkeypatch.setattr("grnn_cli.progress.notify_once", (messages := []).append)
    fonts.get_font_settings("Größe σ²", embedded=True)
    fonts.get_font_settings("强度", embedded=False)
    assert not messages
    fonts.get_font_settings("强度", embedded=True)
    assert "fonts-noto-cjk" in messages[0]


def test_csv_on_a_terminal_escapes_control_characters():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    frame = pd.DataFrame({"a\x1b[2J": ["b\x9b"]})
    text.write_frames([frame], terminal := Terminal())
    text.write_frames([frame], file := io.BytesIO())
    assert terminal.getvalue() == b"a\\x1b[2J\nb\\x9b\n" and b"\x1b" in file.getvalue()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_empty_cache_file_is_compiled_again(tmp_path, monkeypatch, suffix):
    from grnn_cli.numerics import jit

    def double(x):
        return 2 * x

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    jit.jit_cached(double)(1)
    [cached] = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(b"")
    assert jit.jit_cached(double)(2) == 4
    assert (recompiled := jit.jit_cached(double))(3) == 6 and recompiled.stats.cache_hits


@pytest.mark.parametrize(
    ("package", "message"),
    [(SimpleNamespace(__version__="0.0.1"), "grnn-cli 0.0.1"), (None, "no ")],
)
def test_worker_of_another_version_is_refused(monkeypatch, package, message):
    from distributed import LocalCluster

    from grnn_cli import __version__

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        monkeypatch.setitem(sys.modules, "grnn_cli", package)
        expected_error = pytest.raises(
            ValueError, match=f"worker tcp.* has {message}.* {__version__}"
        )
        with expected_error, parallel.use_workers(1, cluster.scheduler_address):
            pass


def test_blas_thread_limit_is_restored_after_overlapping_use(monkeypatch, request):
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_info, threadpool_limits

    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def hold_workers():
        with parallel.use_workers():
            entered.set()
            released.wait(TIMEOUT)

    def set_limit(count):
        """From a thread that ends, since a live one keeps others from changing the limit."""
        (setter := threading.Thread(target=threadpool_limits, args=(count, "blas"))).start()
        setter.join(TIMEOUT)

    request.addfinalizer(partial(set_limit, max(get_thread_counts())))
    set_limit(2)
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    entered, released = threading.Event(), threading.Event()
    before = get_thread_counts()
    with parallel.use_workers():
        (other := threading.Thread(target=hold_workers)).start()
        assert entered.wait(TIMEOUT)
    during = get_thread_counts()
    released.set()
    other.join(TIMEOUT)
    assert (before, during, get_thread_counts()) == ({2}, {1}, {2})
