"""Time to compute Shapley values, compared with the `shap` package at an equal or lower error."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.harness import (
    OUTPUT_DIRECTORY,
    PEER_PYTHON,
    Rows,
    measure_process,
    run_cli,
    run_sections,
)
from benchmarks.synthetic import generate_friedman
from grnn_cli.explanation.background import PredictedRows, select_background
from grnn_cli.explanation.shapley import PredictFunction, ShapleyExplainer
from grnn_cli.serialization.format import read_model

ROW_COUNT = 40
# (background rows, permutations for each row). The first pair that reaches shap's error is used.
SAMPLE_SIZES = [*((round(8 * 1.3**step), 1) for step in range(19)), (10_000, 1), (10_000, 2)]
REFERENCE_PERMUTATION_COUNT = 3


def measure_shapley_values() -> Rows:
    """Shapley values of 40 rows on one core. Errors are against all rows as the background"""
    wide_path = OUTPUT_DIRECTORY / "friedman-20.csv"
    generate_friedman(200, 20).to_csv(wide_path, index=False)
    concrete = "sample_data/concrete.csv"
    cases = []
    for data, model in ((concrete, "bp"), (concrete, "grnn"), (wide_path, "grnn")):
        model_path = OUTPUT_DIRECTORY / f"explained-{len(cases)}.model"
        run_cli("compare", data, "--models", model, "--save", model_path, "--quiet")
        cases += [model_path, data]
    command = PEER_PYTHON, "-m", "benchmarks.explanation", "--compare", *cases
    run = measure_process(*command, OPENBLAS_NUM_THREADS="1")
    yield from map(json.loads, run.output.splitlines())


def compare_with_shap(model_path: str, data_path: str) -> Rows:
    """Time both implementations in one process, without the error estimate of `explain`."""
    pipeline = read_model(model_path).predictor
    x = pd.read_csv(data_path)[pipeline.encoder.feature_names].to_numpy(float)
    rows = x[np.random.default_rng(0).choice(len(x), ROW_COUNT, replace=False)]
    predict = pipeline.model.predict

    def compute_our_values(
        background_size: int, permutation_count: int, seed: int = 0
    ) -> np.ndarray:
        background = select_background(PredictedRows(x, predict(x)), background_size, seed)
        method = ShapleyExplainer(
            predict, pipeline.encoder.feature_index, background, permutation_count, seed
        )
        return method.compute_values(PredictedRows(rows, predict(rows)))[:, :, 0]

    reference_values = compute_our_values(len(x), REFERENCE_PERMUTATION_COUNT, seed=1)

    @cache
    def measure_method(
        compute_values: Callable[..., np.ndarray], *arguments: int
    ) -> tuple[float, float]:
        started = time.process_time()
        values = compute_values(*arguments)
        error = np.linalg.norm(values - reference_values) / np.linalg.norm(reference_values)
        return time.process_time() - started, float(error)

    def build_row(
        name: str, seconds: float, error: float, our_seconds: float, our_error: float
    ) -> dict:
        return {
            "Model": f"{pipeline.name}, {x.shape[1]} inputs",
            "shap's method": name,
            "Its error": error,
            "Our error": our_error,
            "Its seconds": seconds,
            "Our seconds": our_seconds,
            "Our speed over its": seconds / our_seconds,
        }

    for name, explainer in build_explainers(lambda rows: predict(rows)[:, 0], x).items():
        explainer(rows[:1])  # triggers JIT compilation
        seconds, error = measure_method(partial(explainer, rows))
        sample_size = next(
            (
                size
                for size in SAMPLE_SIZES
                if measure_method(compute_our_values, *size)[1] <= error
            ),
            SAMPLE_SIZES[-1],
        )
        yield build_row(name, seconds, error, *measure_method(compute_our_values, *sample_size))
    if x.shape[1] <= 10:
        yield build_row("exact, same background", *compare_exact(predict, x[:: len(x) // 50], rows))


def compare_exact(
    predict: PredictFunction, background: np.ndarray, rows: np.ndarray
) -> list[float]:
    """Return shap's seconds and error (0), then ours, for exact values on one `background`.

    Both implementations need the same predictions, so a slow model limits the speedup.
    """
    import shap

    explainer = shap.ExactExplainer(lambda x: predict(x)[:, 0], background)
    explainer(rows[:1])
    started = time.process_time()
    shap_values = explainer(rows, silent=True).values
    shap_finished = time.process_time()
    full_background = select_background(
        PredictedRows(background, predict(background)), len(background), 0
    )
    method = ShapleyExplainer(
        predict, np.arange(rows.shape[1]), full_background, permutation_count=None
    )
    values = method.compute_values(PredictedRows(rows, predict(rows)))[:, :, 0]
    relative_error = float(np.linalg.norm(values - shap_values) / np.linalg.norm(shap_values))
    return [shap_finished - started, 0.0, time.process_time() - shap_finished, relative_error]


def build_explainers(
    predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray
) -> dict[str, Callable]:
    """Build shap's default explainer, and its other model-agnostic ones at no higher cost."""
    import shap

    np.random.seed(0)
    feature_count = x.shape[1]
    masker = shap.maskers.Independent(x, max_samples=100)
    default = shap.Explainer(predict, masker)
    permutation = shap.PermutationExplainer(predict, masker)
    kernel = shap.KernelExplainer(predict, shap.kmeans(x, 30))
    sampling = shap.SamplingExplainer(predict, x)
    return {
        "default": lambda rows: default(rows, silent=True).values,
        "permutation": lambda rows: (
            permutation(rows, max_evals=4 * feature_count + 2, silent=True).values
        ),
        "kernel": partial(
            kernel.shap_values, nsamples=10 * feature_count, l1_reg=False, silent=True
        ),
        "sampling": partial(sampling.shap_values, nsamples=300 * feature_count, silent=True),
    }


if __name__ == "__main__":
    if sys.argv[1:2] == ["--compare"]:
        for case in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
            print(*map(json.dumps, compare_with_shap(*case)), sep="\n")
    else:
        run_sections(__doc__, {"shapley": measure_shapley_values})
