"""Options for where results go and how the work is run. None of them changes a result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.options.base import OptionGroup, declare_jobs_option, declare_option, get_choices

ImageFormat = Literal["png", "svg", "pdf", "eps", "tiff"]


@dataclass(frozen=True)
class DisplayOptions(OptionGroup):
    help_title = "Display"

    format: Literal["table", "json", "csv", "markdown"] | None = declare_option(
        None, "Format of standard output. Default: table."
    )
    json: bool = declare_option(False, "Short for --format json.")
    quiet: bool = declare_option(False, "Show no progress or warnings.", option_names="--quiet -q")
    verbose: bool = declare_option(
        False, "Show more detail, and tracebacks.", option_names="--verbose -v"
    )

    def validate(self) -> None:
        if self.json and self.format != "json":
            self.reject_if_set("with --json", "format")
        if self.quiet:
            self.reject_if_set("with --quiet", "verbose")

    @property
    def output_format(self) -> str:
        return "json" if self.json else self.format or "table"


@dataclass(frozen=True)
class FileOptions(OptionGroup):
    help_title = "Output files"

    output: str | None = declare_option(
        None,
        "Write the rows as .csv, .tsv, .gz or .xlsx; - for standard output.",
        "FILE",
        option_names="--output -o",
    )
    backtest: str | None = declare_option(
        None, "Write every forecast of the backtest, in the formats of -o.", "FILE"
    )
    result: str | None = declare_option(None, "Write the result as JSON.", "FILE")
    plot: str | None = declare_option(
        None, "Write the plots as one figure, or each with its data to a directory.", "FILE|DIR/"
    )
    plot_format: ImageFormat | None = declare_option(
        None, "Image format for --plot DIR/. Default: png."
    )
    label: tuple[str, ...] = declare_option(
        (), 'Rename a column in plots, as in "strength=Strength (MPa)"; repeatable.', "NAME=TEXT"
    )
    report: str | None = declare_option(None, "Write a self-contained HTML report.", "FILE.html")

    def validate(self) -> None:
        if not self.plot_directory:
            self.reject_if_set("without --plot DIR/", "plot_format")
        if not self.has_plots:
            self.reject_if_set("without --plot or --report", "label")
        if self.image_format not in get_choices(ImageFormat):
            raise InputError(
                "--plot takes a name ending in .png, .svg, .pdf, .eps or .tiff, or a directory "
                f"ending in /; got {self.plot!r}."
            )
        for assignment in self.label:
            name, _, text = assignment.partition("=")
            if not name.strip() or not text.strip():
                raise InputError(
                    f'--label takes NAME=TEXT, as in "strength=Strength (MPa)"; got {assignment!r}.'
                )

    @property
    def has_plots(self) -> bool:
        return bool(self.plot or self.report)

    @property
    def plot_directory(self) -> str | None:
        return self.plot if self.plot and self.plot.endswith(("/", os.sep)) else None

    @property
    def image_format(self) -> str:
        if not self.plot or self.plot_directory:
            return self.plot_format or "png"
        suffix = PurePath(self.plot).suffix.lower().removeprefix(".")
        return "tiff" if suffix == "tif" else suffix

    @property
    def labels(self) -> dict[str, str]:
        """The display text of each name in --label."""
        assignments = (assignment.partition("=") for assignment in self.label)
        return {name.strip(): text.strip() for name, _, text in assignments}


@dataclass(frozen=True)
class TrainingFileOptions(FileOptions):
    """The output files of the training commands."""

    save: str | None = declare_option(None, "Write the fitted model, for `predict`.", "MODEL")
    timings: bool = declare_option(False, "Add run times to the result.")


@dataclass(frozen=True)
class RuntimeOptions(OptionGroup):
    help_title = "Configuration and cores"

    config: str | None = declare_option(
        None, "Read options from this file; flags take precedence.", "FILE.toml"
    )
    jobs: int | None = declare_jobs_option()
    cluster: str | None = declare_option(
        None, "Distribute runs and series with this Dask scheduler.", "ADDRESS"
    )


def validate_labels(labels: dict[str, str], plotted_names: Sequence[str]) -> None:
    """Raise an InputError if --label renames something that no plot can show."""
    for name in labels:
        if name not in plotted_names:
            names = format_list(plotted_names, 20)
            raise InputError(f"--label names {name!r}, which is none of {names}.")
