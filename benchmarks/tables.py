"""The public datasets, their train/test splits, and cached runs on each split."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    load_or_compute,
    run_for_json,
    run_task,
)

FOLD_COUNT = 10  # for a dataset without published splits
SMALL_FOLD_COUNT = 3  # row i is in fold i mod SMALL_FOLD_COUNT


def write_split(train: pd.DataFrame, test: pd.DataFrame) -> tuple[Path, Path]:
    train.to_csv(OUTPUT_DIRECTORY / "train.csv", index=False)
    test.to_csv(OUTPUT_DIRECTORY / "test.csv", index=False)
    return OUTPUT_DIRECTORY / "train.csv", OUTPUT_DIRECTORY / "test.csv"


def list_small_tables() -> list[str]:
    return sorted(path.stem for path in (DATA_DIRECTORY / "small").glob("*.csv"))


def is_classification(name: str) -> bool:
    return bool(pd.to_numeric(read_dataset(name).iloc[:, -1], errors="coerce").isna().any())


@cache
def read_dataset(name: str) -> pd.DataFrame:
    if name in list_small_tables():
        # Read as text, so that the split files hold the cells unchanged.
        return pd.read_csv(
            DATA_DIRECTORY / "small" / f"{name}.csv", dtype=str, keep_default_na=False
        )
    return pd.read_csv(DATA_DIRECTORY / "tables" / f"{name}.csv")


def get_test_indices(name: str) -> list[list[int]]:
    """Return the test row indices of each split of the dataset `name`."""
    if name in list_small_tables():
        return [
            list(range(fold, len(read_dataset(name)), SMALL_FOLD_COUNT))
            for fold in range(SMALL_FOLD_COUNT)
        ]
    if (published := DATA_DIRECTORY / "splits" / f"{name}.json").exists():
        return json.loads(published.read_text())
    shuffled = read_dataset(name).sample(frac=1, random_state=0)
    by_class = shuffled.sort_values(shuffled.columns[-1], kind="stable").index
    return [by_class[fold::FOLD_COUNT].tolist() for fold in range(FOLD_COUNT)]


def map_splits(
    name: str, label: str, run: Callable[[Path, Path], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Call `run(train_path, test_path)` on each split of `name`, cached under `label`."""

    def run_split(test_indices: list[int]) -> dict[str, Any]:
        frame = read_dataset(name)
        train_path, test_path = write_split(frame.drop(test_indices), frame.loc[test_indices])
        return run(train_path, test_path)

    splits = enumerate(get_test_indices(name))
    return [
        load_or_compute(f"{label}-{name}-{index}", partial(run_split, test_indices))
        for index, test_indices in splits
    ]


def run_on_splits(name: str, *command_args: Any) -> list[dict[str, Any]]:
    def run(train: Path, test: Path) -> dict[str, Any]:
        return run_for_json(*command_args, train, "--test", test)

    return map_splits(name, "-".join(map(str, command_args)), run)


def run_peer(name: str, task_name: str) -> pd.DataFrame:
    """Return the scores of the peer `task_name`, with one row for each split of `name`."""
    return pd.DataFrame(map_splits(name, task_name, partial(run_task, "peers", task_name)))


def get_scores(runs: list[dict[str, Any]], model: str, metric: str = "rmse") -> np.ndarray:
    """Return the test `metric` of each run. The `model` "best" is selected on validation rows."""
    return np.array(
        [run["models"][run["best"] if model == "best" else model]["test"][metric] for run in runs]
    )


def run_compare(name: str) -> list[dict[str, Any]]:
    return run_on_splits(name, "compare", *(() if is_classification(name) else ("--interval", 0.9)))


def compute_geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))
