"""The commands. Each imports its implementation only when it runs, so that --help is fast."""

from typing import Annotated

import typer

from grnn_cli import __version__
from grnn_cli.cli.config_file import SHARED_GROUPS
from grnn_cli.cli.option_binding import OptionGroups, with_options
from grnn_cli.options.base import OptionGroup
from grnn_cli.options.commands import (
    CheckOptions,
    ConstraintOptions,
    ExplainOptions,
    ExportOptions,
    ObjectiveOptions,
    SolutionOptions,
)
from grnn_cli.options.models import GeneticOptions, KernelOptions, MlpOptions, ModelSelectionOptions
from grnn_cli.options.output import DisplayOptions, FileOptions
from grnn_cli.options.prediction import PredictCommandOptions
from grnn_cli.options.reader import ReaderOptions

DataPath = Annotated[
    str, typer.Argument(metavar="DATA", help="The data file, or - for standard input.")
]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, from --save.")]

ALL_MODEL_GROUPS = (ModelSelectionOptions, KernelOptions, MlpOptions, GeneticOptions)
# The options that most runs need, which --help lists first.
MAIN_OUTPUT_OPTIONS = ("output", "save", "plot", "report")
MAIN_TABULAR_OPTIONS = ("target", "drop", "test", "cv", "predict", "at", *MAIN_OUTPUT_OPTIONS)
MAIN_FORECAST_OPTIONS = (
    *("horizon", "target", "time", "id", "season", "every", "holidays", "interval"),
    *MAIN_OUTPUT_OPTIONS,
)

app = typer.Typer(
    name="grnn-cli",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: grnn-cli compare sample_data/concrete.csv",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"grnn-cli {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Trustworthy predictions from a table or time series, in one line."""


def _format_example(arguments: str) -> str:
    return f"Example: grnn-cli {arguments}"


def _add_training_command(
    name: str,
    description: str,
    example: str,
    model_groups: tuple[type[OptionGroup], ...],
    main_options: tuple[str, ...],
) -> None:
    """Register a command. A `name` of two words, such as "bp train", is a subcommand."""

    @with_options(*model_groups, *SHARED_GROUPS, main_options=main_options)
    def run(data: DataPath, options: OptionGroups) -> None:
        from grnn_cli.cli.train import run_training

        run_training(name, data, options)

    group_name, _, command_name = name.rpartition(" ")
    parent = app
    if group_name:
        parent = typer.Typer(no_args_is_help=True, help=description)
        app.add_typer(parent, name=group_name)
    parent.command(command_name, help=description, epilog=_format_example(f"{name} {example}"))(run)


_add_training_command(
    "grnn fit-predict",
    description="Fit a general regression neural network, test it, and predict.",
    example="sample_data/curve.csv --spread 1 --at=-9:0.2:8",
    model_groups=(KernelOptions,),
    main_options=(*MAIN_TABULAR_OPTIONS, "interval", "spread"),
)
_add_training_command(
    "pnn fit-predict",
    description="Fit a probabilistic neural network for classification, test it, and predict.",
    example="sample_data/iris.csv --cv 5",
    model_groups=(KernelOptions,),
    main_options=(*MAIN_TABULAR_OPTIONS, "threshold", "spread"),
)
_add_training_command(
    "bp train",
    description="Train a back-propagation network (a multilayer perceptron).",
    example="sample_data/concrete.csv --hidden 12,12 --save concrete.model",
    model_groups=(MlpOptions,),
    main_options=(*MAIN_TABULAR_OPTIONS, "hidden", "trainer"),
)
_add_training_command(
    "ga-bp train",
    description="Train a BP network without and with a genetic algorithm, and compare the errors.",
    example="sample_data/penguins.csv --plot ga.png",
    model_groups=(MlpOptions, GeneticOptions),
    main_options=(*MAIN_TABULAR_OPTIONS, "hidden", "repeats"),
)
_add_training_command(
    "compare",
    description="Run every model and the baselines on the same splits.",
    example="sample_data/iris.csv --result result.json --report report.html",
    model_groups=ALL_MODEL_GROUPS,
    main_options=(*MAIN_TABULAR_OPTIONS, "interval", "models"),
)
_add_training_command(
    "forecast",
    description="Forecast one or more time series.",
    example="sample_data/airline.csv --horizon 12 --interval 0.9",
    model_groups=ALL_MODEL_GROUPS,
    main_options=MAIN_FORECAST_OPTIONS,
)


@app.command(epilog=_format_example("predict concrete.model sample_data/concrete.csv -o out.csv"))
@with_options(PredictCommandOptions, DisplayOptions, ReaderOptions)
def predict(
    model: ModelPath,
    options: OptionGroups,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="The rows to predict, or - for standard input."),
    ] = None,
) -> None:
    """Predict with a saved model."""
    from grnn_cli.cli.predict import run_predict

    run_predict(model, data, options)


@app.command(
    epilog=_format_example(
        "optimize concrete.model sample_data/concrete.csv --maximize compressive_strength"
    ),
)
@with_options(
    ObjectiveOptions, ConstraintOptions, SolutionOptions, FileOptions, DisplayOptions, ReaderOptions
)
def optimize(model: ModelPath, data: DataPath, options: OptionGroups) -> None:
    """Find the feature values with the best prediction, or the next experiments to run."""
    from grnn_cli.cli.optimize import run_optimize

    run_optimize(model, data, options)


@app.command(
    epilog=_format_example("explain concrete.model sample_data/concrete.csv --plot why.png")
)
@with_options(ExplainOptions, FileOptions, DisplayOptions, ReaderOptions)
def explain(model: ModelPath, data: DataPath, options: OptionGroups) -> None:
    """Show the effect of each feature on a saved model's predictions, overall and for each row."""
    from grnn_cli.cli.explain import run_explain

    run_explain(model, data, options)


@app.command(epilog=_format_example("export concrete.model concrete.xlsx"))
@with_options(ExportOptions, DisplayOptions, ReaderOptions)
def export(
    model: ModelPath,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A name ending in .md, .xlsx, .m, .c or .onnx.")
    ],
    options: OptionGroups,
) -> None:
    """Write a saved model as equations, a workbook or code that runs without grnn-cli."""
    from grnn_cli.cli.export import run_export

    run_export(model, file, options)


@app.command(epilog=_format_example("inspect sample_data/penguins.csv"))
@with_options(DisplayOptions, ReaderOptions)
def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file, or a saved model.")],
    options: OptionGroups,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COL", help="The target. Default: the last column."),
    ] = None,
) -> None:
    """Show how a data file is read, or what a saved model contains."""
    from grnn_cli.cli.inspect import run_inspect

    run_inspect(file, target, options)


@app.command(epilog=_format_example("check result.json --min accuracy=0.9"))
@with_options(CheckOptions, DisplayOptions)
def check(
    result: Annotated[
        str,
        typer.Argument(metavar="RESULT", help="A file from --result, or - for standard input."),
    ],
    options: OptionGroups,
) -> None:
    """Fail if a JSON result is worse than a baseline or a limit."""
    from grnn_cli.cli import console
    from grnn_cli.evaluation.baseline_check import check_result
    from grnn_cli.report.content.inspection import build_check_page, build_check_records

    display = options.get(DisplayOptions)
    document = check_result(result, options.get(CheckOptions))
    console.print_warnings(display, document["notices"])
    console.print_result(
        display, document, build_check_page(document), build_check_records(document)
    )
    raise typer.Exit(0 if document["passed"] else 1)
