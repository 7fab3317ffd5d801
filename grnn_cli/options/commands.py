"""Options of `check`, `export`, `explain` and `optimize`."""

from dataclasses import dataclass

from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_ROWS
from grnn_cli.options.base import (
    OptionGroup,
    copy_option,
    declare_jobs_option,
    declare_option,
    is_positive_integer,
)
from grnn_cli.options.data import EvaluationOptions
from grnn_cli.options.output import FileOptions

DEFAULT_CONFIDENCE_LEVEL = 0.9
MAX_TOLERANCE_PERCENT = 1e9


@dataclass(frozen=True)
class CheckOptions(OptionGroup):
    help_title = "Checks"

    baseline: str | None = declare_option(
        None, "An earlier result, compared model by model.", "RESULT"
    )
    tolerance: str = declare_option("1%", "How much worse than the baseline may pass.", "5%")
    metric: str | None = declare_option(
        None, "The metric to compare. Default: test rmse, or accuracy and log_loss.", "NAME"
    )
    model: str | None = declare_option(
        None,
        "Check only this model. Default: the best for limits; for --baseline, all but the naive "
        "baselines and restarts.",
        "NAME",
    )
    max: tuple[str, ...] = declare_option((), "An upper limit; repeatable.", "rmse=5")
    min: tuple[str, ...] = declare_option((), "A lower limit; repeatable.", "r2=0.9")

    def validate(self) -> None:
        if not self.get_non_default("baseline", "max", "min"):
            raise InputError("Nothing to check. Give --baseline, --max or --min.")
        if not self.baseline:
            self.reject_if_set("without --baseline", "tolerance", "metric")

    @property
    def tolerance_fraction(self) -> float:
        """A bare 5 could mean 5% or 500%, so a value without % must be below 1."""
        text = self.tolerance.strip()
        try:
            value = float(text.removesuffix("%"))
        except ValueError:
            pass
        else:
            if text.endswith("%") and 0 <= value < MAX_TOLERANCE_PERCENT:
                return value / 100
            if 0 <= value < 1:
                return value
        raise InputError(f"--tolerance takes a value such as 5% or 0.05; got {self.tolerance!r}.")


@dataclass(frozen=True)
class ExportOptions(OptionGroup):
    help_title = "Export"

    compact: str | None = declare_option(
        None, "Distill the model into a small network, on and near these rows.", "DATA"
    )
    result: str | None = copy_option(FileOptions, "result")


@dataclass(frozen=True)
class ExplainOptions(OptionGroup):
    help_title = "Explanation"

    pair: tuple[str, ...] = declare_option(
        (), "Add the joint effect of two features; repeatable.", "A,B"
    )
    target: tuple[str, ...] = declare_option(
        (), "Explain only this target or class; repeatable.", "NAME", option_names="--target -t"
    )
    background: str | None = declare_option(
        None, "Background rows for the Shapley values. Default: those of DATA.", "FILE"
    )
    rows: str | None = declare_option(
        None, "Number of rows to explain. Default: all, or a sample if that is slow.", "N|all"
    )
    effort: float = declare_option(
        1.0, "Multiply the sampling budget, for a smaller sampling error.", "FACTOR", gt=0, le=100
    )
    seed: int = copy_option(EvaluationOptions, "seed")
    jobs: int | None = declare_jobs_option()

    def validate(self) -> None:
        if self.rows is not None and not self.row_count:
            raise InputError(f"--rows takes a positive integer, or all; got {self.rows!r}.")

    @property
    def row_count(self) -> int | None:
        if self.rows == "all":
            return MAX_ROWS
        return int(self.rows) if self.rows and is_positive_integer(self.rows) else None


@dataclass(frozen=True)
class ObjectiveOptions(OptionGroup):
    help_title = "Objectives (repeatable; several give a Pareto front)"

    maximize: tuple[str, ...] = declare_option(
        (), "A target, p_<label>, or an expression in those and the features.", "EXPR"
    )
    minimize: tuple[str, ...] = declare_option(
        (), "As --maximize. Either can be named, as in cost=2*a+b.", "EXPR"
    )
    match: tuple[str, ...] = declare_option(
        (), "Minimize the distance from this value.", "NAME=VALUE"
    )

    def validate(self) -> None:
        if not self.get_non_default():
            raise InputError(
                "Give an objective: --maximize NAME, --minimize NAME or --match NAME=VALUE."
            )


@dataclass(frozen=True)
class ConstraintOptions(OptionGroup):
    help_title = "Constraints"

    where: tuple[str, ...] = declare_option(
        (), "A constraint with <=, >= or ==; repeatable.", "RULE"
    )
    bounds: tuple[str, ...] = declare_option(
        (), "The range of a feature; repeatable. Default: its range in DATA.", "NAME=LOW:HIGH"
    )
    fix: tuple[str, ...] = declare_option(
        (), "Hold a feature at one value; repeatable.", "NAME=VALUE"
    )
    continuous: tuple[str, ...] = declare_option(
        (), "Allow any value for a feature that is an integer in DATA; repeatable.", "NAME"
    )
    candidates: str | None = declare_option(None, "Choose among the rows of this file.", "FILE")
    anywhere: bool = declare_option(False, "Allow extrapolation, away from the rows of DATA.")

    def validate(self) -> None:
        if self.candidates:
            self.reject_if_set("with --candidates, whose rows are not changed", "continuous")


@dataclass(frozen=True)
class SolutionOptions(OptionGroup):
    help_title = "Solutions"

    count: int | None = declare_option(
        None, "Number of solutions. Default: 1, or 20 on a Pareto front.", "N", ge=1, le=500
    )
    explore: bool = declare_option(False, "Propose experiments, by expected improvement.")
    cautious: bool = declare_option(
        False, "Evaluate objectives and constraints at the worse end of the prediction interval."
    )
    interval: float | None = declare_option(
        None,
        f"Coverage of the prediction interval. Default: {DEFAULT_CONFIDENCE_LEVEL}.",
        "LEVEL",
        gt=0,
        lt=1,
    )
    seed: int = copy_option(EvaluationOptions, "seed")
    jobs: int | None = declare_jobs_option()

    def validate(self) -> None:
        if self.explore:
            self.reject_if_set("with --explore, which prefers uncertain points", "cautious")

    @property
    def confidence_level(self) -> float:
        return self.interval or DEFAULT_CONFIDENCE_LEVEL
