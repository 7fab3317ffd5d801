"""The result of a training command, which every report and output file is made from.

`DatasetMetadata`, `SeriesMetadata`, `IntervalCoverage`, `ConfusionMatrix`, `PositiveClass` and
`ModelResult` are written as JSON, so their field names and field order are public.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.evaluation.metrics import SPLIT_NAMES, Scores
from grnn_cli.evaluation.significance import PairedComparison
from grnn_cli.evaluation.thresholds import ThresholdMetrics
from grnn_cli.experiment.chart_data import ChartData
from grnn_cli.models.base import ModelDescription
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.options.registry import MODELS
from grnn_cli.serialization.format import ModelFile

ScoresBySplit = dict[str, Scores | None]


@dataclass(frozen=True)
class RequestedOutputs:
    """The optional outputs of a command. Work that none of them needs is skipped."""

    model: bool = False
    plots: bool = False
    importance: bool = False
    timings: bool = False
    backtest: bool = False
    all_scores: bool = True  # False allows validation to be skipped where it is not displayed
    labels: dict[str, str] = field(default_factory=dict)  # display names from --label


@dataclass(frozen=True)
class DatasetMetadata:
    rows: int
    rows_dropped: int
    features: list[str]
    targets: tuple[str, ...]
    file: str
    sha256: str
    layout: dict[str, str]  # how the file was parsed
    test_sha256: str | None


@dataclass(frozen=True)
class SeriesMetadata:
    count: int
    id: str | None  # the column that identifies each series
    time: tuple[str, ...]  # the time columns
    frequency: str
    season: int
    seasons: tuple[int, ...]
    horizon: int | None
    method: str  # "automatic", or "windows" for tabular models on lag features
    lags: tuple[int, ...] | None = None  # this and the next two are for "windows" only
    transform: str | None = None
    strategy: str | None = None
    known_inputs: tuple[str, ...] | None = None  # exogenous variables with future values
    input_gains: list[Scores] | None = None  # backtest MAE with and without each of them


@dataclass(frozen=True)
class IntervalCoverage:
    level: float  # nominal
    coverage: float | None  # measured on the test rows
    mean_width: float | None
    levels: list[IntervalCoverage] | None = None  # with several levels: all, this one first


class ConfusionMatrix(NamedTuple):
    labels: list[str]
    counts: np.ndarray  # by actual class (rows) and predicted class (columns)


@dataclass(frozen=True)
class PositiveClass:
    label: str
    # Of the selected model on validation rows. Empty for balanced classes without --threshold.
    thresholds: list[ThresholdMetrics]


@dataclass(frozen=True)
class ModelResult:
    """One model's results, aggregated over all runs."""

    scores: ScoresBySplit
    details: dict[str, Any]  # hyperparameters and training history of the first run
    description: ModelDescription
    runs: list[ScoresBySplit] | None = None  # only if there are several
    test_sd: Scores | None = None  # sample standard deviation over the runs
    confusion: ConfusionMatrix | None = None
    importance: dict[str, float] | None = None  # permutation importance by feature
    importance_by_target: dict[str, dict[str, float]] | None = None  # for several targets
    threshold: float | None = None  # for the positive class, in the first run
    by_horizon: list[Scores] | None = None
    seconds: float | None = None

    @property
    def reported_split(self) -> str:
        """The first of test, validation and train that has scores."""
        return next((split for split in reversed(SPLIT_NAMES) if self.scores[split]), "train")


@dataclass(frozen=True, kw_only=True)
class ExperimentResult:
    config: ExperimentConfig
    task: str
    data: DatasetMetadata
    series: SeriesMetadata | None = None
    scored_on: str  # describes the test rows; `check` compares this text
    models: dict[str, ModelResult]
    metric: str  # ranks the models
    best_model: str  # by validation error
    selected_model: str  # its predictions are written and it is saved
    comparisons: list[PairedComparison]
    interval: IntervalCoverage | None
    positive: PositiveClass | None = None
    predictions: pd.DataFrame  # for -o
    backtest_frame: pd.DataFrame | None = None  # for --backtest
    neighbors: list[dict[str, Any]] | None = None  # for --explain on a table
    similar_windows: list[dict[str, Any]] | None = None  # for --explain on series
    model_file: ModelFile | None  # for --save
    chart_data: ChartData
    labels: dict[str, str]  # display names from --label
    warnings: list[str]

    @property
    def reported_split(self) -> str:
        return self.models[self.selected_model].reported_split

    @property
    def run_count(self) -> int:
        runs = self.models[self.selected_model].runs
        return len(runs) if runs else 1

    @property
    def is_single_model_command(self) -> bool:
        return self.config.primary_model is not None

    @property
    def roles(self) -> dict[str, str]:
        """Model names by role, if both "before" and "after" were trained."""
        roles = get_model_roles(self.models)
        return roles if {"before", "after"} <= roles.keys() else {}

    @property
    def featured_models(self) -> list[str]:
        return get_featured_models(self.config, self.models, self.selected_model)

    @property
    def predicts_new_rows(self) -> bool:
        config = self.config
        return bool(config.series.horizon or config.prediction.predict or config.prediction.at)

    def get_scores(self, model: str) -> Scores:
        """Return the scores of `model` on the reported split."""
        return self.models[model].scores[self.reported_split] or {}


def get_model_roles(models: Iterable[str]) -> dict[str, str]:
    """Return names by role: "before" (BP), "after" (GA-BP or PSO-BP) and "control" (restarts)."""
    return {role: name for name in models if (role := MODELS[name].role)}


def get_featured_models(
    config: ExperimentConfig, models: Iterable[str], selected_model: str
) -> list[str]:
    """Return the models that charts show: the selected one, preceded by BP in `ga-bp train`."""
    roles = get_model_roles(models)
    if config.primary_model is not None and {"before", "after"} <= roles.keys():
        return [roles["before"], selected_model]
    return [selected_model]
