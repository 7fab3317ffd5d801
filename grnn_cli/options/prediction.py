"""Options for what is predicted: new rows, prediction intervals and class decisions."""

from dataclasses import dataclass
from typing import Literal

from grnn_cli.errors import InputError
from grnn_cli.options.base import OptionGroup, copy_option, declare_jobs_option, declare_option
from grnn_cli.options.output import FileOptions


@dataclass(frozen=True)
class DecisionOptions(OptionGroup):
    help_title = "Classes and weights"

    positive: str | None = declare_option(
        None, "The positive class. Default: 1, true or yes; else the rarer of two.", "LABEL"
    )
    threshold: str | None = declare_option(
        None, "Decision threshold: a probability, f1, recall=0.8 or precision=0.9.", "RULE"
    )
    priors: Literal["frequency", "equal"] = declare_option(
        "frequency", "Prior probabilities of the classes."
    )
    weights: str | None = declare_option(None, "The column of sample weights.", "COL")

    def validate(self) -> None:
        _ = self.threshold_rule  # parsing raises for a malformed value

    @property
    def is_weighted(self) -> bool:
        return bool(self.get_non_default("priors", "weights"))

    @property
    def threshold_rule(self) -> tuple[str, float] | None:
        """The metric of --threshold and its required value. The metric of a probability is ""."""
        if self.threshold is None:
            return None
        metric, _, value = self.threshold.lower().replace(" ", "").rpartition("=")
        if (metric, value) == ("", "f1"):
            return "f1", 1.0
        try:
            if metric in ("", "recall", "precision") and 0 < float(value) <= 1:
                return metric, float(value)
        except ValueError:
            pass
        raise InputError(
            "--threshold takes a probability such as 0.3, or f1, recall=0.8 or precision=0.9; "
            f"got {self.threshold!r}."
        )


class IntervalOptions(OptionGroup):
    """Base class of the groups that have --interval."""

    interval: str | None

    def validate(self) -> None:
        _ = self.confidence_levels  # parsing raises for a malformed value

    @property
    def confidence_levels(self) -> tuple[float, ...]:
        if self.interval is None:
            return ()
        try:
            levels = [float(text) for text in str(self.interval).split(",")]
        except ValueError:
            levels = []
        if not levels or not all(0 < level < 1 for level in levels):
            raise InputError(f"--interval must be above 0 and below 1; got {self.interval}.")
        return tuple(dict.fromkeys(levels))

    @property
    def confidence_level(self) -> float | None:
        """The first level. Only a forecast can have more than one."""
        return next(iter(self.confidence_levels), None)


@dataclass(frozen=True)
class PredictionOptions(IntervalOptions):
    """The prediction options of the training commands."""

    help_title = "Prediction"

    predict: str | None = declare_option(None, "Predict the rows of this file.", "FILE")
    at: tuple[str, ...] = declare_option(
        (), "Predict a row (3,4,5 or age=28) or a grid (age=1:7:365); repeatable.", "VALUES"
    )
    keep: str | None = declare_option(None, "Copy these columns to the predictions.", "A,B")
    interval: str | None = declare_option(
        None, "Add a prediction interval with this coverage; for series, also 0.8,0.95.", "0.9"
    )
    importance: bool = declare_option(False, "Compute permutation importance on held-out rows.")
    rows: Literal["test", "all"] = declare_option(
        "test", "Which rows -o writes; all adds a column named set."
    )
    refit: bool = declare_option(
        True,
        "Refit on all rows for --save and new rows, or keep the model that was tested.",
        option_names="--refit/--no-refit",
    )

    def validate(self) -> None:
        super().validate()
        if self.predict:
            self.reject_if_set("with --predict", "at")
        if self.predict or self.at:
            self.reject_if_set("with --predict or --at, where -o writes the new rows", "rows")


@dataclass(frozen=True)
class PredictCommandOptions(IntervalOptions):
    """The options of `predict`."""

    help_title = "Prediction"

    output: str | None = copy_option(FileOptions, "output")
    at: tuple[str, ...] = copy_option(PredictionOptions, "at")
    keep: str | None = copy_option(PredictionOptions, "keep")
    interval: str | None = copy_option(PredictionOptions, "interval")
    positive: str | None = copy_option(DecisionOptions, "positive")
    threshold: str | None = declare_option(
        None, "Predict the positive class where its probability is at least this.", "0.3"
    )
    jobs: int | None = declare_jobs_option()
