"""Quality and speed of `optimize`: optima, Pareto fronts and Bayesian optimization."""

import io
import json
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution, minimize
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    PEER_PYTHON,
    Rows,
    measure_process,
    run_cli,
    run_sections,
)
from benchmarks.landscapes import (
    MULTI_OBJECTIVE_FUNCTIONS,
    SINGLE_OBJECTIVE_FUNCTIONS,
    sample_function,
)
from grnn_cli.cli.main import run
from grnn_cli.io.table import Table
from grnn_cli.optimization.solve import OptimizationOutcome, optimize_inputs
from grnn_cli.options.commands import ConstraintOptions, ObjectiveOptions, SolutionOptions
from grnn_cli.serialization.format import read_model
from grnn_cli.serialization.pipeline import Pipeline

SEED_COUNT = 20
INITIAL_ROW_COUNT = 10
ROUND_COUNT = 10
BATCH_SIZE = 2
# Dataset -> (direction, percentage of the best rows that the reference Gaussian process finds).
LABORATORY_DATASETS = {"crossed_barrel": ("maximize", 13), "perovskite": ("minimize", 59)}
MINIMIZE_Y = ObjectiveOptions(minimize=("y",))
DATA_PATH = OUTPUT_DIRECTORY / "optimization.csv"
MODEL_PATH = OUTPUT_DIRECTORY / "optimization.model"


@dataclass
class FittedModel:
    """A saved model and the data that it was trained on."""

    frame: pd.DataFrame
    path: Path
    pipeline: Pipeline

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, model: str, *flags: str) -> FittedModel:
        """Train `model` on `frame` in this process, and overwrite DATA_PATH and MODEL_PATH."""
        frame.to_csv(DATA_PATH, index=False)
        command_args = ["compare", str(DATA_PATH), "--models", model]
        command_args += ["--save", str(MODEL_PATH), "--jobs", "1"]
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            if run([*command_args, "--quiet", "--json", *flags]):
                raise SystemExit(f"The command failed: {command_args}")
        return cls(frame=frame, path=MODEL_PATH, pipeline=read_model(str(MODEL_PATH)).predictor)

    @property
    def bounds(self) -> np.ndarray:
        """The minimum and maximum of each feature, with shape (feature_count, 2)."""
        return self.frame[self.pipeline.encoder.feature_names].agg(["min", "max"]).to_numpy().T

    def find_solutions(
        self,
        objectives: ObjectiveOptions,
        anywhere: bool = False,
        candidates: Table | None = None,
        **options: Any,
    ) -> OptimizationOutcome:
        source = None if candidates is None else candidates.source
        constraints = ConstraintOptions(anywhere=anywhere, candidates=source)
        data = Table.from_frame(self.frame, "measured")
        return optimize_inputs(
            self.pipeline, data, candidates, objectives, constraints, SolutionOptions(**options)
        )

    def find_true_minimum(self) -> float:
        """Run local searches from the best 40 of 200,000 random points, and from the first 40."""
        model = self.pipeline.model.without_quantization()
        bounds = self.bounds
        points = np.random.default_rng(0).uniform(*bounds.T, (200_000, len(bounds)))
        starts = [*points[np.argsort(model.predict(points)[:, 0])[:40]], *points[:40]]
        perturbations = 1e-3 * np.vstack(
            [np.zeros(len(bounds)), np.eye(len(bounds)), -np.eye(len(bounds))]
        )

        def evaluate_with_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
            values = model.predict(x + perturbations)[:, 0]
            return values[0], np.subtract(*values[1:].reshape(2, -1)) / 2e-3

        return min(
            minimize(evaluate_with_gradient, start, jac=True, bounds=bounds).fun for start in starts
        )


def measure_optima() -> Rows:
    """Seeds of 20 that end within 1% of the model's true optimum, as a fraction of the range"""
    for name, (_, feature_count) in SINGLE_OBJECTIVE_FUNCTIONS.items():
        fitted = FittedModel.from_frame(sample_function(name, 60 * feature_count), "bp")
        true_minimum = fitted.find_true_minimum()
        target_range = np.ptp(fitted.frame.y)
        row: dict[str, Any] = {"function": name, "inputs": feature_count}
        for title, anywhere in ("--anywhere", True), ("default", False):
            outcomes = [
                fitted.find_solutions(MINIMIZE_Y, anywhere, seed=seed) for seed in range(SEED_COUNT)
            ]
            minima = np.array([outcome.prediction.mean.item() for outcome in outcomes])
            gaps = (minima - true_minimum) / target_range
            row |= {title: (gaps <= 0.01).sum(), f"{title}: worst gap %": 100 * gaps.max()}
        yield row


def measure_speed() -> Rows:
    """One objective, compared with SciPy's unvectorized differential evolution: 5 seeds"""
    tables = {name: sample_function(name, 400) for name in ("hartmann", "friedman")}
    concrete = pd.read_csv("sample_data/concrete.csv")
    tables["concrete"] = concrete.assign(y=-concrete.pop("compressive_strength")).astype(float)
    for name, frame in tables.items():
        for model in "bp", "gp":
            fitted = FittedModel.from_frame(frame, model)
            true_minimum = fitted.find_true_minimum()
            target_range = np.ptp(frame.y)
            our_seconds, our_minimum = _measure_optimizer(_find_our_minimum, fitted)
            scipy_seconds, scipy_minimum = _measure_optimizer(_find_scipy_minimum, fitted)
            process_seconds = min(
                run_cli("optimize", fitted.path, DATA_PATH, "--minimize", "y", "-q").seconds
                for _ in range(3)
            )
            yield {
                "table": name,
                "model": model,
                "ours s": our_seconds,
                "SciPy s": scipy_seconds,
                "times as fast": scipy_seconds / our_seconds,
                "our gap %": 100 * (our_minimum - true_minimum) / target_range,
                "SciPy's gap %": 100 * (scipy_minimum - true_minimum) / target_range,
                "whole process s": process_seconds,
            }


def _measure_optimizer(
    method: Callable[[FittedModel, int], float], fitted: FittedModel
) -> tuple[float, float]:
    """Return the mean CPU seconds and the mean minimum of `method` over five seeds."""
    started = time.process_time()
    minima = [method(fitted, seed) for seed in range(5)]
    return (time.process_time() - started) / 5, float(np.mean(minima))


def _find_our_minimum(fitted: FittedModel, seed: int) -> float:
    return fitted.find_solutions(MINIMIZE_Y, anywhere=True, seed=seed).prediction.mean.item()


def _find_scipy_minimum(fitted: FittedModel, seed: int) -> float:
    model = fitted.pipeline.model.without_quantization()
    return differential_evolution(
        lambda x: model.predict(x[None]).item(), fitted.bounds, rng=seed
    ).fun


def measure_pareto_fronts() -> Rows:
    """Hypervolume of 100 solutions over that of pymoo's NSGA-II, at equal evaluations: 3 seeds"""
    for name, (_, feature_count) in MULTI_OBJECTIVE_FUNCTIONS.items():
        frame = sample_function(name, 60 * feature_count)
        targets = tuple(frame.columns[feature_count:])
        fitted = FittedModel.from_frame(frame, "bp", "--target", ",".join(targets))
        outcomes = [
            fitted.find_solutions(
                ObjectiveOptions(minimize=targets), anywhere=True, count=100, seed=seed
            )
            for seed in range(3)
        ]
        task = {
            "model": str(fitted.path),
            "bounds": fitted.bounds.tolist(),
            "evaluations": outcomes[0].evaluation_count,
            "fronts": [outcome.prediction.mean.tolist() for outcome in outcomes],
        }
        path = OUTPUT_DIRECTORY / "fronts.json"
        path.write_text(json.dumps(task))
        ratios = json.loads(measure_process(PEER_PYTHON, "-m", "benchmarks.nsga", path).output)
        yield {
            "function": name,
            "inputs": feature_count,
            "goals": len(targets),
            "evaluations": task["evaluations"],
            "mean %": f"{100 * np.mean(ratios):.1f}",
            "worst %": f"{100 * min(ratios):.1f}",
        }


def measure_exploration() -> Rows:
    """Fraction of the best 5% of rows found by 10 random rows and 10 batches of 2: 20 seeds"""
    for name, (direction, baseline_percent) in LABORATORY_DATASETS.items():
        pool = pd.read_csv(DATA_DIRECTORY / "small" / f"{name}.csv")
        row = {
            "table": name,
            "random %": 3000 / len(pool),
            "reference Gaussian process %": baseline_percent,
        }
        for model in "gp", "grnn":
            fractions = [run_campaign(pool, direction, model, seed) for seed in range(SEED_COUNT)]
            standard_error = np.std(fractions, ddof=1) / SEED_COUNT**0.5
            row[f"--explore with {model} %"] = (
                f"{100 * np.mean(fractions):.0f} ± {100 * standard_error:.0f}"
            )
        yield row


def run_campaign(pool: pd.DataFrame, direction: str, model: str, seed: int) -> float:
    """Select rows of `pool` with `--explore`, and return the fraction of its best 5% found."""
    target = pool.columns[-1]
    candidates = Table.from_frame(pool.drop(columns=target), "candidates")
    selected = list(np.random.default_rng(seed).choice(len(pool), INITIAL_ROW_COUNT, replace=False))
    for _ in range(ROUND_COUNT):
        fitted = FittedModel.from_frame(pool.iloc[selected], model)
        objectives = ObjectiveOptions.from_mapping({direction: (target,)})
        outcome = fitted.find_solutions(
            objectives, candidates=candidates, explore=True, count=BATCH_SIZE
        )
        selected += list(outcome.solutions.row_indices)
    ranks = pool[target].rank(ascending=direction == "minimize").to_numpy()
    top_count = np.ceil(len(pool) / 20)
    return (ranks[selected] <= top_count).sum() / top_count


SECTIONS = {
    "optima": measure_optima,
    "speed": measure_speed,
    "fronts": measure_pareto_fronts,
    "experiments": measure_exploration,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(__doc__, SECTIONS)
