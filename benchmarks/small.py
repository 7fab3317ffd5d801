"""Accuracy on small datasets. Each error is pooled over the dataset's three folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Rows
from benchmarks.tables import (
    compute_geometric_mean,
    get_scores,
    get_test_indices,
    is_classification,
    list_small_tables,
    run_compare,
    run_on_splits,
    run_peer,
)

INITIAL_WEIGHTS_FLAGS = ("--fitness", "initial", "--evolve", "weights")
INITIAL_WEIGHTS_TRAINERS = ("gd", "lm")


def _group_by_task() -> dict[str, list[str]]:
    names = list_small_tables()
    return {
        "regression": [name for name in names if not is_classification(name)],
        "classification": [name for name in names if is_classification(name)],
    }


def _get_metric(name: str) -> str:
    return "log_loss" if is_classification(name) else "rmse"


def _compute_weighted_mean(name: str, fold_scores: Any) -> float:
    fold_sizes = [len(indices) for indices in get_test_indices(name)]
    return float(np.average(fold_scores, weights=fold_sizes))


def _compute_pooled_error(name: str, fold_errors: Any) -> float:
    if is_classification(name):
        return _compute_weighted_mean(name, fold_errors)
    return _compute_weighted_mean(name, fold_errors**2) ** 0.5


def _compute_error(name: str, runs: list[dict[str, Any]], model: str) -> float:
    return _compute_pooled_error(name, get_scores(runs, model, _get_metric(name)))


def _compute_catboost_error(name: str) -> float:
    return _compute_pooled_error(name, run_peer(name, "catboost")[_get_metric(name)])


def _build_ratio_rows(task: str, ratios: dict[str, dict[str, float]]) -> Rows:
    """Yield the `ratios` of each dataset, then their geometric mean and their maximum."""
    frame = pd.DataFrame(ratios).T
    worst = frame.max()
    frame.loc[f"{task}: geometric mean"] = frame.apply(compute_geometric_mean)
    frame.loc[f"{task}: worst"] = worst
    for name, row in frame.iterrows():
        yield {"Set": name} | row.to_dict()


def _format_coverage(coverages: Sequence[float]) -> str:
    return f"{np.mean(coverages):.1%}" if coverages else ""


def measure_small_best_model() -> Rows:
    """Small tables: `compare`'s best model compared with CatBoost, by RMSE or log loss"""
    for task, names in _group_by_task().items():
        ratios = []
        seconds = []
        coverages = []
        for name in names:
            runs = run_compare(name)
            error = _compute_error(name, runs, "best")
            catboost_error = _compute_catboost_error(name)
            ratios.append(error / catboost_error)
            seconds.append(np.mean([run["seconds"] for run in runs]))
            if task == "regression":
                fold_coverages = [run["interval"]["coverage"] for run in runs]
                coverages.append(_compute_weighted_mean(name, fold_coverages))
            yield {
                "Set": name,
                "Rows": sum(map(len, get_test_indices(name))),
                "Best": error,
                "CatBoost": catboost_error,
                "Ratio": ratios[-1],
                "Whole command, s": seconds[-1],
                "90% interval covers": _format_coverage(coverages[-1:]),
            }
        means = (
            compute_geometric_mean(ratios),
            compute_geometric_mean(seconds),
            _format_coverage(coverages),
        )
        yield dict(enumerate([f"{task}: mean", "", "", "", *means]))


def measure_small_models() -> Rows:
    """Small tables: each model's error over CatBoost's; `grnn` is `pnn` for classification"""

    def compute_ratios(name: str) -> dict[str, float]:
        runs = run_compare(name)
        catboost_error = _compute_catboost_error(name)
        errors = {
            model.replace("pnn", "grnn"): _compute_error(name, runs, model)
            for model in runs[0]["models"]
        }
        ratios = {model: error / catboost_error for model, error in errors.items()}
        return ratios | {"grnn over linear": errors["grnn"] / errors["linear"]}

    for task, names in _group_by_task().items():
        yield from _build_ratio_rows(task, {name: compute_ratios(name) for name in names})


def measure_small_ga_bp() -> Rows:
    """Small tables: the error of `ga-bp` over that of `bp` and of its control"""

    def compute_ratio(name: str, baseline: str, *flags: str) -> float:
        runs = run_on_splits(name, "ga-bp", "train", *flags)
        return _compute_error(name, runs, "ga-bp") / _compute_error(name, runs, baseline)

    def compute_ratios(name: str) -> dict[str, float]:
        ratios = {f"Over {model}": compute_ratio(name, model) for model in ("bp", "restarts")}
        for trainer in INITIAL_WEIGHTS_TRAINERS:
            ratios[f"Initial weights over bp, {trainer}"] = compute_ratio(
                name, "bp", *INITIAL_WEIGHTS_FLAGS, "--trainer", trainer
            )
        return ratios

    for task, names in _group_by_task().items():
        yield from _build_ratio_rows(task, {name: compute_ratios(name) for name in names})
