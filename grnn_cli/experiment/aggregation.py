"""Aggregation of an experiment's runs into the parts of its result, for tables and series."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn
from grnn_cli.evaluation.data import EvaluationData, pool_folds
from grnn_cli.evaluation.metrics import METRICS, Scores, aggregate_scores, compute_scores
from grnn_cli.evaluation.significance import PairedComparison, compare_search_with_controls
from grnn_cli.experiment.model_description import describe_model
from grnn_cli.experiment.result import (
    ConfusionMatrix,
    IntervalCoverage,
    ModelResult,
    get_model_roles,
)
from grnn_cli.options.experiment import NAIVE_MODELS
from grnn_cli.options.registry import CLASSIFICATION


@dataclass(frozen=True, kw_only=True)
class ModelRun:
    """One model's results in one run. Test predictions are retained so that folds can be pooled."""

    train: Scores | None
    validation: Scores | None
    test: EvaluationData | None
    details: dict[str, Any]
    seconds: float | None
    threshold: float | None = None
    importance: dict[str, float] | None = None  # by feature
    importance_by_target: list[dict[str, float]] | None = None


class IntervalSample(NamedTuple):
    """Actual values with their prediction intervals, in arrays of one shape."""

    y_true: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, kw_only=True)
class RunAggregator:
    """Combines the runs of each model in one experiment."""

    task: str
    targets: tuple[str, ...]
    fold_count: int  # runs per repeat
    is_time_ordered: bool  # whether the folds are consecutive periods
    includes_timings: bool
    forecast_method: str | None = None

    def aggregate(
        self, name: str, runs: list[ModelRun], by_horizon: list[Scores] | None = None
    ) -> ModelResult:
        """`runs` are ordered by repeat, then by fold."""
        first_run = runs[0]
        run_scores = [
            {"train": run.train, "validation": run.validation, "test": compute_scores(run.test)}
            for run in runs
        ]
        scores = aggregate_scores(run_scores)
        tests = [run.test for run in runs if run.test is not None]
        if self.fold_count > 1:
            scores["test"] = self._score_pooled_folds(tests)
        test_std = None
        if len(runs) > 1:
            test_scores = [item["test"] for item in run_scores]
            test_std = aggregate_scores(test_scores, partial(np.std, ddof=1))
        has_confusion = tests and self.task == CLASSIFICATION
        has_seconds = self.includes_timings and first_run.seconds is not None
        importances = [run.importance for run in runs if run.importance]
        return ModelResult(
            scores=scores,
            details=first_run.details,
            description=describe_model(name, first_run.details, self.task, self.forecast_method),
            runs=run_scores if len(runs) > 1 else None,
            test_sd=test_std,
            confusion=_build_confusion_matrix(pool_folds(tests)) if has_confusion else None,
            importance=_average_importances(importances) if importances else None,
            importance_by_target=self._average_importances_by_target(runs),
            threshold=first_run.threshold,
            by_horizon=by_horizon,
            seconds=sum(run.seconds or 0.0 for run in runs) if has_seconds else None,
        )

    def _score_pooled_folds(self, tests: list[EvaluationData]) -> Scores | None:
        """Score each repeat's pooled out-of-fold predictions, and average over the repeats.

        A mean of per-fold scores would be unreliable: R² on six rows is mostly noise.
        """
        repeats = batched(tests, self.fold_count, strict=False)
        return aggregate_scores(
            [compute_scores(pool_folds(list(folds), self.is_time_ordered)) for folds in repeats]
        )

    def _average_importances_by_target(
        self, runs: list[ModelRun]
    ) -> dict[str, dict[str, float]] | None:
        by_run = [run.importance_by_target for run in runs if run.importance_by_target]
        if not by_run:
            return None
        return {
            target: _average_importances(importances[index] for importances in by_run)
            for index, target in enumerate(self.targets)
        }


def _average_importances(runs: Iterable[dict[str, float]]) -> dict[str, float]:
    """A feature that a run did not use has importance 0 in that run."""
    return pd.DataFrame(runs).fillna(0.0).mean().to_dict()


def _build_confusion_matrix(data: EvaluationData) -> ConfusionMatrix:
    counts = data.confusion_matrix
    if counts[-1].any():
        return ConfusionMatrix([*data.names, "(not in training)"], counts)
    return ConfusionMatrix(list(data.names), counts[:-1, :-1])


def compare_models(
    models: dict[str, ModelResult], metric: str, overlap: float
) -> list[PairedComparison]:
    """Test GA-BP against BP and its control, if it was trained.

    `overlap` is the ratio of test rows to training rows, or 0 if all runs have the same split.
    """
    test_scores = {
        name: [run["test"] for run in model.runs or [model.scores]]
        for name, model in models.items()
    }
    return compare_search_with_controls(test_scores, get_model_roles(models), metric, overlap)


def compute_coverage(level: float, samples: list[IntervalSample]) -> IntervalCoverage:
    """Measure the empirical coverage and mean width of intervals with the nominal `level`."""
    if not samples:
        return IntervalCoverage(level=level, coverage=None, mean_width=None)
    y_true = np.concatenate([sample.y_true for sample in samples])
    lower = np.concatenate([sample.lower for sample in samples])
    upper = np.concatenate([sample.upper for sample in samples])
    is_covered = (lower <= y_true) & (y_true <= upper)
    return IntervalCoverage(
        level=level, coverage=is_covered.mean(), mean_width=(upper - lower).mean()
    )


def warn_about_scores(models: dict[str, ModelResult], selected_model: str) -> None:
    """Warn about undefined metrics, and about naive models that beat the selected one."""
    split = models[selected_model].reported_split
    scores = models[selected_model].scores[split] or {}
    for name, metric in METRICS.items():
        if metric.undefined_when and np.isnan(scores.get(name, 0.0)):
            title = metric.title.removesuffix(" %")
            warn(f"{title} is undefined, because {metric.undefined_when}.")
    if split != "test":
        return
    for name, model in models.items():
        other = model.scores[split] or {}
        if name in NAIVE_MODELS and other["mae"] < scores["mae"] and other["rmse"] < scores["rmse"]:
            warn(
                f"{name} had lower errors than {selected_model} on the test data, so "
                f"{selected_model} may be no better than this baseline."
            )
