"""Options for the roles of columns, the test split and time series."""

from dataclasses import dataclass
from typing import Literal

from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_HORIZON, MAX_LAG
from grnn_cli.options.base import OptionGroup, declare_option, parse_positive_integers


@dataclass(frozen=True)
class ColumnOptions(OptionGroup):
    help_title = "Columns (by name or 1-based position)"

    target: tuple[str, ...] = declare_option(
        (),
        "The column to predict; a list, or repeatable. Default: the last column.",
        "COL",
        option_names="--target -t",
    )
    features: str | None = declare_option(None, "Use only these columns as features.", "A,B")
    drop: str | None = declare_option(None, "Do not use these columns.", "A,B")
    task: Literal["regression", "classification"] | None = declare_option(
        None, "Default: classification if the target is text, or only 0 and 1."
    )
    scale: Literal["standard", "minmax", "none"] | None = declare_option(
        None, "Feature scaling. Default: standard, after asinh for heavy-tailed features."
    )


@dataclass(frozen=True)
class EvaluationOptions(OptionGroup):
    help_title = "Evaluation"

    test: str | None = declare_option(None, "Test on this file, and train on all of DATA.", "FILE")
    test_size: float | None = declare_option(
        None, "Size of the test set: a fraction or a row count. Default: 0.2.", "SIZE", gt=0
    )
    shuffle: bool | None = declare_option(
        None,
        "Test on random rows, or on the last. Default: the last if rows have dates or drift.",
        option_names="--shuffle/--no-shuffle",
    )
    cv: int | None = declare_option(None, "Cross-validate on K folds.", "K", ge=2)
    repeats: int = declare_option(
        1, "Run N times, with different splits and seeds.", "N", ge=1, le=10_000
    )
    group: str | None = declare_option(
        None,
        "Keep rows with the same value here in one split; or none. Default: detected.",
        "COL",
    )
    seed: int = declare_option(0, "Random seed.", "N", ge=0, lt=2**63)

    def validate(self) -> None:
        if self.test:
            self.reject_if_set("with --test, which gives the test rows", "test_size", "cv")
        if self.cv:
            self.reject_if_set("with --cv, which tests on each fold in turn", "test_size")
        if self.test_size and self.test_size > 1 and self.test_size % 1:
            raise InputError(f"--test-size takes a fraction or an integer; got {self.test_size}.")


@dataclass(frozen=True)
class SeriesOptions(OptionGroup):
    help_title = "Time series"

    horizon: int | None = declare_option(
        None, "Number of steps to forecast.", "H", ge=1, le=MAX_HORIZON
    )
    window: int | None = declare_option(
        None, "Use the last N values as features.", "N", ge=1, le=MAX_LAG
    )
    lags: str | None = declare_option(None, "Use the values at these lags as features.", "1,2,12")
    time: str | None = declare_option(
        None, "The time column, or a list such as YEAR,MONTH. Default: detected.", "COL"
    )
    id: str | None = declare_option(None, "The column that identifies each series.", "COL")
    wide: bool = declare_option(False, "Each column is a series.")
    season: int | None = declare_option(
        None, "Season length in steps; 1 for none. Default: detected.", "N", ge=1, le=MAX_LAG
    )
    every: Literal["minute", "hour", "day", "week", "month", "quarter", "year"] | None = (
        declare_option(None, "Resample the rows to this period.")
    )
    aggregate: Literal["sum", "mean"] | None = declare_option(
        None, "How --every aggregates the rows. Default: sum."
    )
    holidays: str | None = declare_option(
        None, "Model the public holidays of a country or region: US, AU-VIC.", "COUNTRY"
    )
    floor: float | None = declare_option(
        None, "Lower bound of the forecast. Default: 0 for a nonnegative series.", "LOW"
    )
    cap: float | None = declare_option(None, "Upper bound of the forecast.", "HIGH")
    transform: Literal["none", "additive", "multiplicative", "log"] | None = declare_option(
        None, "How the level of each window is removed. Default: additive."
    )
    strategy: Literal["recursive", "direct"] | None = declare_option(
        None, "Forecast one step at a time, or all steps at once."
    )

    def validate(self) -> None:
        if self.window:
            self.reject_if_set("with --window", "lags")
        if self.wide:
            self.reject_if_set("with --wide, where each column is a series", "id")
        if not self.every:
            self.reject_if_set("without --every", "aggregate")
        if self.floor is not None and self.cap is not None and self.floor >= self.cap:
            raise InputError(f"--floor must be below --cap; got {self.floor:g} and {self.cap:g}.")
        if self.explicit_lags and self.explicit_lags[-1] > MAX_LAG:
            raise InputError(f"--lags must be at most {MAX_LAG}.")

    @property
    def explicit_lags(self) -> tuple[int, ...] | None:
        """The lags of --lags or --window, in ascending order."""
        if self.lags is not None:
            return tuple(sorted(set(parse_positive_integers("lags", self.lags, "1,2,12"))))
        return tuple(range(1, self.window + 1)) if self.window else None
