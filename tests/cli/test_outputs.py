"""What is printed and written, and how the process behaves."""

import errno
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

GRNN = ("grnn", "fit-predict")
PROGRAM = [sys.executable, "-m", "grnn_cli"]


def test_formats_agree(cli, write, smooth):
    command = "compare", write(smooth), "--models", "mean,linear"
    rmse = cli(*command, "--json").json["models"]["linear"]["test"]["rmse"]
    assert (
        cli(*command, "--format", "csv").csv.set_index(["model", "rows"]).rmse["linear", "test"]
        == rmse
    )
    assert f"| {rmse:#.4g} |" in cli(*command, "--format", "markdown").out
    assert f" {rmse:#.4g} " in cli(*command).out


def test_tables_fit_80_columns_and_cut_no_number(cli, write, smooth):
    data = write(smooth.assign(y=smooth.y * 1e5))
    flags = "--population", 3, "--generations", 1, "--repeats", 2, "--hidden", 3, "--at", "0,0,0"
    out = cli("ga-bp", "train", data, *flags).out
    assert max(map(len, out.splitlines())) <= 80 and "…" not in out and "\x1b" not in out
    for message in ("bp (before)", "ga-bp (after)", "restarts", "change", "MAPE", "of 2 runs"):
        assert message in out


@pytest.mark.parametrize("name", ["[red]x", "<b>", "$a_$", "=1+1"])
def test_user_text_is_escaped(cli, write, tmp_path, name):
    data = write({name: range(20), "c": [name] * 10 + ["-1"] * 10})
    assert (
        cli(
            "pnn", "fit-predict", data, "--test", data, "--keep", 1, "-o", tmp_path / "p.csv"
        ).out.count(name)
        >= 2
    )
    actual = pd.read_csv(tmp_path / "p.csv", dtype=str)
    escaped = "'" * name.startswith("=") + name
    assert set(actual.prediction) == {escaped, "-1"} and escaped in actual


def test_control_characters_do_not_reach_the_terminal(cli, write, smooth):
    run = cli(
        *GRNN, write(smooth.assign(**{"\x1b[2Jk": 1}).rename(columns={"a": "a\x1b[31m"})), "-t", "y"
    )
    assert run.code == 0 and "\x1b" not in run.out + run.err


def test_result_reruns_to_the_same_bytes_on_any_cores(cli, write, smooth):
    flags = "--models", "grnn,rbf,bp,ga-bp,blend", "--generations", 1, "--cv", 2, "--seed", 7
    first = cli("compare", write(smooth, "my data.csv"), *flags, "--json", "--jobs", 1)
    assert cli(*shlex.split(first.json["command_line"])[1:], "--json", "--jobs", 4).out == first.out
    assert len(first.json["data"]["sha256"]) == 64 and "seconds" not in first.out


@pytest.mark.parametrize("flag", ["-o", "--result", "--save", "--report"])
def test_output_paths_are_checked_first(cli, write, smooth, tmp_path, flag):
    data = write(smooth)
    (tmp_path / "link.csv").symlink_to(data)
    for path, message in {
        data: "overwrite",
        tmp_path / "link.csv": "overwrite",
        tmp_path / "no/f": "directory",
        tmp_path: "name of a file",
    }.items():
        run = cli(*GRNN, data, "-t", "absent", flag, path)
        assert run.code == 2 and message in run.err


def test_full_disk_preserves_existing_outputs(cli, write, smooth, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("grnn_cli.cli.train.write_model", raise_disk_full)
    result = write("earlier", "result.json")
    run = cli(*GRNN, write(smooth), "--result", result, "--save", tmp_path / "m")
    assert run.code == 2 and "No space" in run.err and result.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "result.json"]


def test_interrupt_leaves_no_partial_file(write, smooth, cli, tmp_path):
    cli("compare", write(smooth), "--models", "linear", "--save", tmp_path / "m")
    command = [*PROGRAM, "predict", tmp_path / "m", "-", "-o", write("earlier", "p.csv")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"a,b,c\n" + b"1,1,1\n" * 100_000)  # more than a pipe holds
        assert list(tmp_path.glob(".*.part"))
        process.send_signal(signal.SIGINT)
        assert (process.wait(timeout=60), process.stderr.read()) == (130, b"Interrupted.\n")
    assert (tmp_path / "p.csv").read_text() == "earlier" and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("flags", [[], ["-o", "-"], ["--json"]])
def test_closed_pipe_ends_quietly(write, smooth, flags):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "compare", write(smooth), "--models", "mean", *flags]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


def test_help_loads_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "compare", "--help"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "Example" in run.stdout and "numpy" not in run.stderr


def test_two_processes_share_a_cold_cache(write, smooth, tmp_path):
    """One compiles the double-precision loop first, the other the single-precision one."""
    environment, data = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, write(smooth)

    def run_concurrently():
        commands = [[*PROGRAM, *GRNN, data, "--json", *flags] for flags in ([], ["--sigma", "1"])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return [
            item.communicate(timeout=300)
            for item in [subprocess.Popen(c, env=environment, **pipes) for c in commands]
        ]

    cold, warm = run_concurrently(), run_concurrently()
    assert [out for out, _ in cold] == [out for out, _ in warm] and b"rmse" in cold[0][0]
    assert b"Compiling" in cold[0][1]


def test_config_serves_every_command_and_flags_win(cli, write, smooth):
    config = write(
        'seed = 3\ndrop = ["c"]\ncv = 2\n[grnn]\nsigma = 2\n[bp]\nhidden = [4, 3]\n', "c.toml"
    )
    flags = write(smooth), "--config", config, "--json"
    settings = cli(*GRNN, *flags, "--seed", 0, "--spread", 1, "--test-size", 0.5).json["settings"]
    assert [settings[key] for key in ("seed", "drop", "sigma", "spread", "cv")] == [
        0,
        "c",
        None,
        1,
        None,
    ]
    assert cli("bp", "train", *flags).json["models"]["bp"]["details"]["hidden"] == [4, 3]
    assert cli("compare", *flags, "--models", "grnn").json["settings"]["sigma"] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "Did you mean 'seed'"),
        ("[bp]\nsigma = 1", "belongs in [grnn]"),
        ("[nope]\na = 1", "unknown key 'nope'"),
        ('seed = "one"', "an integer"),
        ('[grnn]\nwidths = "wide"', "--widths takes"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_invalid_config_is_rejected(cli, write, smooth, text, message):
    run = cli(*GRNN, write(smooth), "--config", write(text, "c.toml"))
    assert run.code == 2 and message in run.err


def test_inspect_warns_of_a_leak(cli, write, smooth):
    run = cli("inspect", write(smooth.assign(k=1, twice=smooth.y * 2)), "-t", "y", "--json")
    column_types = {item["name"]: item["kind"] for item in run.json["columns"]}
    assert run.json["rows"] == 120 and (column_types["a"], column_types["k"]) == (
        "number",
        "constant",
    )
    assert run.json["columns"][0]["mean"] == pytest.approx(smooth.a.mean())
    assert "'twice' almost equals" in run.err and run.err.count("almost equals") == 1


def find_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def test_cluster_gives_the_local_result_even_when_a_worker_dies(cli, write, smooth, tmp_path):
    from distributed import Client

    address, dask = find_free_address(), [sys.executable, "-m", "dask"]
    commands = [
        ["scheduler", "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    ]
    commands += [
        [
            "worker",
            address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
        ]
    ] * 2
    processes = [
        subprocess.Popen([*dask, *item], stderr=subprocess.DEVNULL, cwd=tmp_path)
        for item in commands
    ]
    try:
        command = ["bp", "train", write(smooth), "--hidden", "5", "--repeats", "8", "--json"]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            remote = subprocess.Popen(
                [*PROGRAM, *command, "--cluster", address], stdout=subprocess.PIPE
            )
            processes.append(remote)
            deadline = time.monotonic() + 120
            while sum(map(bool, client.processing().values())) < 2:
                assert remote.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
        processes[1].kill()
        assert json.loads(remote.communicate(timeout=100)[0]) == cli(*command).json
    finally:
        for process in processes:
            process.kill()
            process.wait(timeout=60)


def test_unreachable_cluster_is_reported(cli, write, smooth, monkeypatch):
    monkeypatch.setattr("grnn_cli.parallel.CLUSTER_TIMEOUT", 0.3)
    run = cli(*GRNN, write(smooth), "--cluster", find_free_address())
    assert run.code == 2 and "No Dask scheduler" in run.err


def test_compare_reads_the_section_of_the_kernel_that_it_runs(cli, write, smooth, samples):
    text = '[grnn]\nsigma = 2\n[pnn]\nspread = 3\npriors = "equal"\n[ga-bp]\ngenerations = 1'
    flags = "--config", write(text, "c.toml"), "--hidden", 2, "--json"
    for data, widths in {write(smooth[:30]): [2, None], samples / "iris.csv": [None, 3]}.items():
        settings = cli("compare", data, *flags).json["settings"]
        assert [settings["sigma"], settings["spread"]] == widths
