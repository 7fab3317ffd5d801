"""Accuracy of the commands at their defaults on public datasets, compared with the peers."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import Rows, load_or_compute, run_for_json, run_sections
from benchmarks.small import measure_small_best_model, measure_small_ga_bp, measure_small_models
from benchmarks.tables import (
    compute_geometric_mean,
    get_scores,
    run_compare,
    run_on_splits,
    run_peer,
    write_split,
)
from grnn_cli.evaluation.significance import run_corrected_t_test

# The lowest mean test RMSE among MC dropout, concrete dropout, deep ensembles, NGBoost and WGBoost.
PUBLISHED_RMSE = {
    "yacht": 0.48,
    "energy": 0.42,
    "concrete": 4.15,
    "wine_quality_red": 0.60,
    "kin8nm": 0.07,
    "power_plant": 3.19,
    "naval": None,  # rounds to 0.00
    "protein": 3.62,
}
CLASSIFICATION_DATASETS = ("telco_churn", "wdbc", "wine", "iris")


def measure_best_model() -> Rows:
    """`compare`'s best model compared with CatBoost: mean test RMSE, and seconds for one split"""
    ratios = []
    for name, published_rmse in PUBLISHED_RMSE.items():
        runs = run_compare(name)
        catboost = run_peer(name, "catboost")
        rmse = get_scores(runs, "best").mean()
        seconds = np.mean([run["seconds"] for run in runs])
        ratios.append(rmse / catboost.rmse.mean())
        yield {
            "Set": name,
            "Best": rmse,
            "CatBoost": catboost.rmse.mean(),
            "Ratio": ratios[-1],
            "Published": published_rmse or "0.00",
            "Whole command, s": seconds,
            "In CatBoost fits": seconds / catboost.seconds.mean(),
            "90% interval covers": f"{np.mean([run['interval']['coverage'] for run in runs]):.1%}",
        }
    mean_ratio = compute_geometric_mean(ratios)
    yield dict(enumerate(["geometric mean", "", "", mean_ratio, "", "", "", ""]))


def measure_models() -> Rows:
    """Every model in `compare`: mean test RMSE"""
    for name in PUBLISHED_RMSE:
        runs = run_compare(name)
        yield {"Set": name} | {model: get_scores(runs, model).mean() for model in runs[0]["models"]}


def _build_ga_bp_row(name: str, runs: list[dict[str, Any]], overlap: float) -> dict[str, Any]:
    """`overlap` is the ratio of test rows to training rows, or 0 for independent `runs`."""
    errors = {model: get_scores(runs, model) for model in ("bp", "ga-bp", "restarts")}
    row = {"Set": name} | {model: rmse.mean() for model, rmse in errors.items()}
    for baseline in ("bp", "restarts"):
        test = run_corrected_t_test(errors[baseline], errors["ga-bp"], overlap)
        row[f"Over {baseline}"] = row["ga-bp"] / row[baseline]
        row[f"Against {baseline}"] = f"{test['verdict']} (won {test['won']} of {len(runs)})"
    return row


def _run_friedman(seed: int) -> dict[str, Any]:
    frame = synthetic.generate_friedman(2300, 40, seed)
    train, test = write_split(frame[:300], frame[300:])
    return run_for_json("ga-bp", "train", train, "--test", test)


def measure_ga_bp() -> Rows:
    """`ga-bp train`: mean test RMSE, and paired verdicts over the splits"""
    rows = []
    for name in PUBLISHED_RMSE:
        rows.append(_build_ga_bp_row(name, run_on_splits(name, "ga-bp", "train"), overlap=1 / 9))
        yield rows[-1]
    over_bp = compute_geometric_mean([row["Over bp"] for row in rows])
    over_restarts = compute_geometric_mean([row["Over restarts"] for row in rows])
    yield dict(enumerate(["geometric mean", "", "", "", over_bp, "", over_restarts, ""]))
    runs = [load_or_compute(f"friedman-{seed}", partial(_run_friedman, seed)) for seed in range(10)]
    yield _build_ga_bp_row("Friedman, 35 noise inputs", runs, overlap=0.0)


def measure_classification() -> Rows:
    """Classification: mean ± standard error over 10 folds"""
    for name in CLASSIFICATION_DATASETS:
        runs = run_on_splits(name, "compare", "--models", "pnn,bp,ga-bp")
        peers = {label: run_peer(name, label.lower()) for label in ("CatBoost", "Logistic")}
        for metric in ("accuracy", "log_loss"):
            scores = {model: get_scores(runs, model, metric) for model in runs[0]["models"]}
            scores |= {label: folds[metric].to_numpy() for label, folds in peers.items()}
            yield {"Set": name, "Metric": metric} | {
                model: f"{folds.mean():.3f} ± {folds.std(ddof=1) / len(folds) ** 0.5:.3f}"
                for model, folds in scores.items()
            }


SECTIONS = {
    "small": measure_small_best_model,
    "small_models": measure_small_models,
    "small_genetic": measure_small_ga_bp,
    "best": measure_best_model,
    "models": measure_models,
    "genetic": measure_ga_bp,
    "classes": measure_classification,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
