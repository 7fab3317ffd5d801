"""Shared benchmark code: subprocess measurement, the result cache and Markdown output."""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

DATA_DIRECTORY = Path(os.environ.get("GRNN_DATA", "../shared/data"))
OUTPUT_DIRECTORY = Path("out/bench")
CACHE_DIRECTORY = OUTPUT_DIRECTORY / "cache"
PEER_PYTHON = os.environ.get("PEER_PYTHON", ".venv-bench/bin/python")
# The omitted variables pin OpenBLAS to an older processor, which would slow the peers down.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}

# A child process inherits its parent's peak memory, so a small launcher starts each command.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - started
print(f"\\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
"""

Rows = Iterator[dict[str, Any]]


class Measurement(NamedTuple):
    """The wall-clock time, peak resident memory and standard output of a process."""

    seconds: float
    megabytes: float
    output: str


def measure_process(*command: Any, **environment: str) -> Measurement:
    """Measure `command` from start to exit, with the extra variables in `environment`."""
    command_args = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    run = subprocess.run(
        command_args, stdout=subprocess.PIPE, env=ENVIRONMENT | environment, text=True
    )
    if run.returncode:
        raise SystemExit(f"The command failed: {' '.join(command_args[3:])}")
    output, _, usage = run.stdout.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, usage.split())
    return Measurement(seconds=seconds, megabytes=kilobytes / 1024, output=output.rstrip())


def run_cli(*arguments: Any, **environment: str) -> Measurement:
    return measure_process(sys.executable, "-m", "grnn_cli", *arguments, **environment)


def run_for_json(*arguments: Any) -> dict[str, Any]:
    """Run grnn-cli, and return its JSON result with the process time under "seconds"."""
    run = run_cli(*arguments, "--json", "--quiet")
    return json.loads(run.output) | {"seconds": run.seconds}


def run_task(module: str, name: str, *arguments: Any) -> dict[str, Any]:
    """Run the task `name` from the `TASKS` of `module` ("peers" or "ours") in a new process."""
    python = PEER_PYTHON if module == "peers" else sys.executable
    run = measure_process(python, "-m", f"benchmarks.{module}", name, *arguments)
    process_cost = {"process_seconds": run.seconds, "megabytes": run.megabytes}
    return json.loads(run.output.splitlines()[-1]) | process_cost


def run_requested_task(tasks: Mapping[str, Callable[..., dict[str, float]]]) -> None:
    """Call the entry of `tasks` that the command line names, and print JSON for `run_task`."""
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))


def measure_min_seconds(function: Callable[[], Any], repeat_count: int = 3) -> float:
    """Return the minimum time of `repeat_count` calls of `function`, which excludes warm-up."""
    seconds = []
    for _ in range(repeat_count):
        started = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def load_or_compute(key: str, compute: Callable[[], Any]) -> Any:
    """Cache the result of `compute` under `key`, so that sections share runs and can resume."""
    path = CACHE_DIRECTORY / f"{key}.json"
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def _print_table_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def run_sections(description: str, sections: Mapping[str, Callable[[], Rows]]) -> None:
    """Run the `sections` that the command line names, and print each as a Markdown table.

    A section's docstring is the title of its table, and the keys of its first row are the headings.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default: all")
    parser.add_argument("--resume", action="store_true", help="continue an interrupted run")
    arguments = parser.parse_args()
    if not arguments.resume:
        shutil.rmtree(CACHE_DIRECTORY, ignore_errors=True)
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir("grnn_cli", quiet=1)  # pip has byte-compiled the peers too
    run_cli("compare", "sample_data/curve.csv", "--quiet")  # fills the JIT cache
    for name in arguments.sections or sections:
        print(f"\n### {sections[name].__doc__}\n")
        for index, row in enumerate(sections[name]()):
            if index == 0:
                _print_table_row(row)
                _print_table_row(["---"] * len(row))
            _print_table_row(
                f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values()
            )
