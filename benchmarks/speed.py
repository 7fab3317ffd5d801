"""Time and peak memory of grnn-cli and of the peers, measured in the same run."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    Measurement,
    Rows,
    measure_process,
    run_cli,
    run_sections,
    run_task,
)
from benchmarks.tables import get_test_indices, read_dataset, write_split

PROGRAM = (sys.executable, "-m", "grnn_cli")
GRNN = ("grnn", "fit-predict")
PNN = ("pnn", "fit-predict")
ROW_COUNTS = (100, 10_000, 100_000)
Run = Callable[[Path, Path], str]  # maps the training and test paths to a table cell
GENERATORS = {
    "3 inputs": synthetic.generate_regression,
    "100 inputs": lambda row_count: synthetic.generate_regression(row_count, 100),
    "3 classes": synthetic.generate_classification,
    "series": synthetic.generate_monthly_sales,
    "8 inputs": lambda row_count: synthetic.generate_friedman(row_count, 8),
    "with a category": lambda row_count: synthetic.generate_categorical(row_count, 6),
    "1,000 categories": lambda row_count: synthetic.generate_categorical(row_count, 1000),
    "1,000 classes": synthetic.generate_clusters,
    "hours": synthetic.generate_hourly_load,
}


def write_dataset(dataset: str, row_count: int) -> tuple[Path, Path]:
    """Write the training and test files of `dataset`: an 80/20 split, except for time series."""
    paths = [
        OUTPUT_DIRECTORY / f"{dataset}-{row_count}-{split}.csv".replace(" ", "-")
        for split in ("train", "test")
    ]
    if not paths[1].exists():
        frame = GENERATORS[dataset](row_count)
        train_count = row_count if dataset in ("series", "hours") else row_count * 4 // 5
        frame[:train_count].to_csv(paths[0], index=False)
        frame[train_count:].to_csv(paths[1], index=False)
    return paths[0], paths[1]


def measure_min_process_seconds(*command: Any) -> float:
    return min(measure_process(*command).seconds for _ in range(5))


def measure_small_tables() -> Rows:
    """Whole processes on small tables: seconds, and multiples of a pandas and CatBoost script"""
    commands = {"ga-bp train": ("ga-bp", "train"), "compare": ("compare",)}
    for dataset in ("3 inputs", "8 inputs", "with a category", "3 classes"):
        for row_count in (125, 625):
            train, test = write_dataset(dataset, row_count)
            rounds = [  # interleaved, so that varying machine load affects all commands equally
                [run_task("peers", "catboost", train, test)["process_seconds"]]
                + [
                    run_cli(*command_args, train, "--test", test, "-q").seconds
                    for command_args in commands.values()
                ]
                for _ in range(3)
            ]
            peer_seconds, *our_seconds = np.min(rounds, axis=0)
            times = [f"{seconds:.2f} ({seconds / peer_seconds:.2f}×)" for seconds in our_seconds]
            row = {
                "Data": dataset,
                "Training rows": row_count * 4 // 5,
                "CatBoost script": peer_seconds,
            }
            yield row | dict(zip(commands, times, strict=True))


def measure_wide_tables() -> Rows:
    """Many categories, classes or columns: seconds and peak memory"""
    # Without these flags, the 1,000 categories would be detected as groups and held out.
    group_flags = "--group", "none"
    for dataset, kernel_command in {"1,000 categories": GRNN, "1,000 classes": PNN}.items():
        for command_args in (kernel_command, ("bp", "train"), ("ga-bp", "train"), ("compare",)):
            run = run_cli(*command_args, write_dataset(dataset, 7500)[0], *group_flags, "--quiet")
            yield {
                "Work": f"`{' '.join(command_args)}`",
                "Data": f"6,000 rows, {dataset}",
                "Takes": _format_cost(run),
            }
    synthetic.generate_regression(40, 9999).to_csv(
        wide_path := OUTPUT_DIRECTORY / "wide.csv", index=False
    )
    yield {
        "Work": "`inspect`",
        "Data": "40 × 10,000",
        "Takes": _format_cost(run_cli("inspect", wide_path, "-q")),
    }


def _format_cost(run: Measurement) -> str:
    return f"{run.seconds:.3g} s, {run.megabytes:.0f} MB"


def _build_ratio_row(
    work: str, our_seconds: float, peer: str, peer_seconds: float
) -> dict[str, Any]:
    return {
        "Work": work,
        "Ours": our_seconds,
        "Peer": peer,
        "Its time": peer_seconds,
        "Ratio": f"{peer_seconds / our_seconds:.1f}×",
    }


def _compare_grnn() -> Rows:
    for feature_count in (8, 100):
        work = f"GRNN prediction, 20,000 × 10,000 × {feature_count}"
        our_seconds = run_task("ours", "kernel_prediction", feature_count)["seconds"]
        for peer in ("JAX", "pyGRNN"):
            peer_seconds = run_task("peers", "kernel_prediction", peer, feature_count)["seconds"]
            yield _build_ratio_row(work, our_seconds, peer, peer_seconds)
    concrete = read_dataset("concrete")
    test_indices = get_test_indices("concrete")[0]
    train, test = write_split(concrete.drop(test_indices), concrete.loc[test_indices])
    our_result = run_task("ours", "bandwidth_search", train, test)
    peer_result = run_task("peers", "pygrnn", train, test)
    yield _build_ratio_row(
        f"Per-feature search, concrete (RMSE {our_result['rmse']:.2f})",
        our_result["seconds"],
        f"pyGRNN (RMSE {peer_result['rmse']:.2f})",
        peer_result["seconds"],
    )
    yield _build_ratio_row(
        "Tuned GRNN on concrete, whole process",
        measure_min_process_seconds(*PROGRAM, *GRNN, train, "--test", test, "--quiet"),
        "pyGRNN script",
        peer_result["process_seconds"],
    )


def _compare_training() -> Rows:
    for name in ("concrete", "energy", "kin8nm"):
        path = DATA_DIRECTORY / "tables" / f"{name}.csv"
        peer_result = run_task("peers", "lbfgs", path)
        our_result = run_task("ours", "levenberg_marquardt", path, peer_result["error"])
        yield _build_ratio_row(
            f"10 tanh units to the peer's error, {name}",
            our_result["seconds"],
            "scikit-learn L-BFGS",
            peer_result["seconds"],
        )
    for work, task_name, peer in (
        ("Adam, 1,000 × 8, batches of 32, 200 epochs", "adam", "scikit-learn"),
        ("GA, 50 × 100 generations, untrained fitness", "genetic", "PyGAD"),
    ):
        our_seconds = run_task("ours", task_name)["seconds"]
        peer_seconds = run_task("peers", task_name)["seconds"]
        yield _build_ratio_row(work, our_seconds, peer, peer_seconds)


def _compare_reading() -> Rows:
    path = OUTPUT_DIRECTORY / "long.csv"
    synthetic.generate_regression(1_000_000).to_csv(path, index=False)
    # The peer runs in this environment, so that both sides use the same version of pandas.
    peer_run = measure_process(sys.executable, "-m", "benchmarks.peers", "read", path)
    yield _build_ratio_row(
        "Reading 1,000,000 rows",
        run_task("ours", "read", path)["seconds"],
        "pandas.read_csv",
        json.loads(peer_run.output)["seconds"],
    )


def _compare_startup() -> Rows:
    yield _build_ratio_row(
        "`--help`",
        measure_min_process_seconds(*PROGRAM, "--help"),
        "`import pandas`",
        measure_min_process_seconds(sys.executable, "-c", "import pandas"),
    )
    path = OUTPUT_DIRECTORY / "short.csv"
    synthetic.generate_friedman(300, 8).to_csv(path, index=False)
    imports = "import pandas, sklearn.neural_network"
    yield _build_ratio_row(
        "Tuned GRNN on 300 rows, whole process",
        measure_min_process_seconds(*PROGRAM, *GRNN, path, "--quiet"),
        f"`{imports}`",
        measure_min_process_seconds(sys.executable, "-c", imports),
    )


def measure_equal_work() -> Rows:
    """The same work on both sides, in seconds"""
    yield from _compare_grnn()
    yield from _compare_training()
    yield from _compare_reading()
    yield from _compare_startup()


def measure_compilation() -> Rows:
    """Seconds of compilation in the first run after installation"""
    for command in (GRNN, ("ga-bp", "train"), ("compare",)):
        with tempfile.TemporaryDirectory() as cache:
            arguments = *command, "sample_data/penguins.csv", "--quiet"
            cold, warm = (run_cli(*arguments, NUMBA_CACHE_DIR=cache).seconds for _ in range(2))
        yield {"Command": " ".join(command), "Added": cold - warm}


def _run_each_size(
    work: str, dataset: str, run: Run, row_counts: tuple[int, ...] = ROW_COUNTS
) -> dict[str, str]:
    cells = {
        f"{row_count:,} rows": run(*write_dataset(dataset, row_count)) for row_count in row_counts
    }
    return {"Work": work, "Data": dataset} | cells


def _build_scored_run(*command_args: str) -> Run:
    def run(train: Path, test: Path) -> str:
        measurement = run_cli(*command_args, train, "--test", test, "--json", "--quiet")
        result = json.loads(measurement.output)
        scores = result["models"][result["written"]]["test"]
        return f"{_format_cost(measurement)}, {scores.get('rmse') or 1 - scores['accuracy']:.3f}"

    return run


def _build_script_run(module: str, *command_args: Any) -> Run:
    def run(train: Path, test: Path) -> str:
        result = run_task(module, *command_args, train, test)
        cost = _format_cost(
            Measurement(seconds=result["process_seconds"], megabytes=result["megabytes"], output="")
        )
        if "rmse" in result or "accuracy" in result:
            return f"{cost}, {result.get('rmse') or 1 - result['accuracy']:.3f}"
        return cost

    return run


def _build_unscored_run(*command_args: Any) -> Run:
    """Build a run in which the training path replaces each None in `command_args`."""
    return lambda train, _: _format_cost(
        run_cli(*(train if argument is None else argument for argument in command_args), "-q")
    )


def _compare_with_catboost(dataset: str, row_counts: tuple[int, ...]) -> Rows:
    kernel_command = PNN if "classes" in dataset else GRNN
    for command_args in (kernel_command, ("bp", "train"), ("ga-bp", "train"), ("compare",)):
        yield _run_each_size(
            f"`{' '.join(command_args)}`", dataset, _build_scored_run(*command_args), row_counts
        )
    yield _run_each_size(
        "peer: CatBoost script", dataset, _build_script_run("peers", "catboost"), row_counts
    )


def measure_commands() -> Rows:
    """Commands at their defaults: time, peak memory, and test RMSE or misclassification rate"""
    for dataset in ("3 inputs", "100 inputs", "3 classes"):
        yield from _compare_with_catboost(dataset, ROW_COUNTS[1:])


def measure_million_rows() -> Rows:
    """A million rows: time, peak memory, and test RMSE"""
    yield from _compare_with_catboost("3 inputs", (1_000_000,))


def measure_forecasts() -> Rows:
    """`forecast`: time and peak memory"""
    flags = "--id", "unique_id", "--time", "ds", "--season", 12, "--horizon", 12
    row_counts = (1000, 10_000, 100_000)
    run_theta = _build_script_run("peers", "statsforecast", "AutoTheta", 12, 12)
    yield _run_each_size(
        "`forecast`", "series", _build_unscored_run("forecast", None, *flags), row_counts
    )
    yield _run_each_size(
        "peer: AutoTheta script",
        "series",
        lambda path, _: run_theta(path, OUTPUT_DIRECTORY / "peer.csv"),
        row_counts,
    )
    yield _run_each_size(
        "with an exogenous variable",
        "hours",
        _build_unscored_run("forecast", None, "--horizon", 24),
        row_counts,
    )


def measure_other_commands() -> Rows:
    """Other commands and outputs: time and peak memory. The model is from `ga-bp train`"""
    linear = ("compare", None, "--models", "linear")
    model = OUTPUT_DIRECTORY / "speed.model"
    commands = {
        "`compare --models gp`": ("compare", None, "--models", "gp"),
        "`compare --models linear`": linear,
        "with `--interval`": (*linear, "--interval", 0.9),
        "with `--plot`": (*linear, "--plot", OUTPUT_DIRECTORY / "plot.png"),
        "with `--report`": (*linear, "--report", OUTPUT_DIRECTORY / "report.html"),
        "`ga-bp train --save`": ("ga-bp", "train", None, "--save", model),
        "`predict` to CSV": ("predict", model, None, "-o", OUTPUT_DIRECTORY / "out.csv"),
        "`predict` to a workbook": ("predict", model, None, "-o", OUTPUT_DIRECTORY / "out.xlsx"),
        "`inspect` of that workbook": ("inspect", OUTPUT_DIRECTORY / "out.xlsx"),
        "`optimize`": ("optimize", model, None, "--maximize", "y"),
        "`optimize --explore`": ("optimize", model, None, "--maximize", "y", "--explore"),
        "`explain`": ("explain", model, None),
    }
    commands |= {
        f"`export` to .{extension}": ("export", model, OUTPUT_DIRECTORY / f"f.{extension}")
        for extension in ("xlsx", "c")
    }
    columns = {
        f"{row_count:,} rows": [
            _build_unscored_run(*command_args)(*write_dataset("8 inputs", row_count))
            for command_args in commands.values()
        ]
        for row_count in (250, 50_000)
    }
    for index, work in enumerate(commands):
        yield {"Work": work} | {row_count: cells[index] for row_count, cells in columns.items()}


def measure_estimators() -> Rows:
    """A script that imports, reads, fits and predicts with an estimator"""
    for name in ("GRNNRegressor", "GPRegressor", "GABPRegressor", "PNNClassifier", "BPClassifier"):
        dataset = "3 inputs" if name.endswith("Regressor") else "3 classes"
        yield _run_each_size(
            f"`{name}`", dataset, _build_script_run("ours", "estimator", name), ROW_COUNTS[:2]
        )


SECTIONS = {
    "small": measure_small_tables,
    "targets": measure_equal_work,
    "compiling": measure_compilation,
    "commands": measure_commands,
    "million": measure_million_rows,
    "extremes": measure_wide_tables,
    "series": measure_forecasts,
    "features": measure_other_commands,
    "estimators": measure_estimators,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
