"""The configuration of a training command: everything that determines its result."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from grnn_cli.options import compatibility
from grnn_cli.options.base import OptionGroup, format_flag
from grnn_cli.options.data import ColumnOptions, EvaluationOptions, SeriesOptions
from grnn_cli.options.models import (
    GeneticOptions,
    KernelOptions,
    MlpOptions,
    ModelSelectionOptions,
)
from grnn_cli.options.prediction import DecisionOptions, PredictionOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.options.registry import MODELS, create_learner

if TYPE_CHECKING:
    from grnn_cli.models.base import Learner

NAIVE_MODELS = ("naive", "seasonal-naive")
NAIVE_BASELINES = ("mean", *NAIVE_MODELS)
MODEL_NAMES = tuple(MODELS)


class CommandModels(NamedTuple):
    """The models of a command that has no --models."""

    names: tuple[str, ...]
    primary: str  # the model whose predictions are written


COMMAND_MODELS = {
    "grnn fit-predict": CommandModels(("grnn",), primary="grnn"),
    "pnn fit-predict": CommandModels(("pnn",), primary="pnn"),
    "bp train": CommandModels(("bp",), primary="bp"),
    "ga-bp train": CommandModels(("bp", "ga-bp", "restarts"), primary="ga-bp"),
}


@dataclass(frozen=True)
class ExperimentConfig:
    """A command, the path of its data, and its options, checked against each other."""

    command: str
    data: str = ""
    model_selection: ModelSelectionOptions = field(default_factory=ModelSelectionOptions)
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    kernel: KernelOptions = field(default_factory=KernelOptions)
    backprop: MlpOptions = field(default_factory=MlpOptions)
    genetic: GeneticOptions = field(default_factory=GeneticOptions)
    evaluation: EvaluationOptions = field(default_factory=EvaluationOptions)
    prediction: PredictionOptions = field(default_factory=PredictionOptions)
    decision: DecisionOptions = field(default_factory=DecisionOptions)
    series: SeriesOptions = field(default_factory=SeriesOptions)
    reader: ReaderOptions = field(default_factory=ReaderOptions)
    # Replaces `kernel` and `decision` for a classification target, as [pnn] in --config does.
    classification_options: tuple[KernelOptions, DecisionOptions] | None = None

    def __post_init__(self) -> None:
        compatibility.validate_experiment(self)

    def with_task(self, is_classification: bool) -> ExperimentConfig:
        """Return the configuration that applies once the type of the target has been read."""
        if not is_classification or not self.classification_options:
            return self
        kernel, decision = self.classification_options
        return replace(self, kernel=kernel, decision=decision)

    @property
    def is_series(self) -> bool:
        series_options = self.series.get_non_default("horizon", "window", "lags")
        return self.command == "forecast" or bool(series_options)

    @property
    def primary_model(self) -> str | None:
        """The model whose predictions are written; None if it is selected by validation."""
        if self.command not in COMMAND_MODELS:
            return None
        return self._apply_optimizer(COMMAND_MODELS[self.command].primary)

    @property
    def model_option_groups(self) -> dict[str, OptionGroup]:
        """By the names in `ModelSpec.option_groups`, which are also the learners' fields."""
        return {"kernel": self.kernel, "backprop": self.backprop, "genetic": self.genetic}

    @property
    def option_groups(self) -> list[OptionGroup]:
        """The groups whose options are recorded in a result, in order."""
        return [
            self.model_selection,
            self.columns,
            self.kernel,
            self.backprop,
            self.genetic,
            self.evaluation,
            self.prediction,
            self.decision,
            self.series,
            self.reader,
        ]

    def resolve_models(self, default_names: tuple[str, ...]) -> tuple[str, ...]:
        """Return the models to run. Raises an InputError for an option that none of them uses."""
        if self.command in COMMAND_MODELS:
            names = COMMAND_MODELS[self.command].names
        else:
            names = self.model_selection.names or default_names
        names = tuple(dict.fromkeys(map(self._apply_optimizer, names)))
        compatibility.validate_model_selection(self, names)
        return names

    def create_learners(self, names: Iterable[str]) -> dict[str, Learner]:
        groups = self.model_option_groups
        return {name: create_learner(name, scale=self.columns.scale, **groups) for name in names}

    def get_settings(self) -> dict[str, Any]:
        """Return every option's value by name, for the `settings` of a JSON result."""
        settings: dict[str, Any] = {}
        for group in self.option_groups:
            settings |= asdict(group)
        levels = self.prediction.confidence_levels
        settings["interval"] = levels if len(levels) > 1 else self.prediction.confidence_level
        return settings

    def format_command_line(self) -> str:
        """Return a POSIX shell command that reproduces the result."""
        arguments = ["grnn-cli", *self.command.split(), self.data]
        for group in self.option_groups:
            for name in group.get_non_default():
                arguments += _format_option(name, getattr(group, name))
        return shlex.join(arguments)

    def _apply_optimizer(self, model_name: str) -> str:
        """Replace ga-bp by the model of --optimizer."""
        return f"{self.genetic.optimizer}-bp" if model_name == "ga-bp" else model_name


def _format_option(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [format_flag(name if value else f"no_{name}")]
    flag = format_flag(name)
    arguments = []
    for text in map(str, value if isinstance(value, tuple) else [value]):
        # A separate argument that starts with - would be read as a flag.
        arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return arguments
