"""Options that cannot be combined with each other, with the data or with a saved model.

An option that would have no effect is an error; it is never ignored. Conflicts within one option
group are checked by that group's `validate`. All others are defined here: as a `Conflict` where the
condition is known only after a file is read, and otherwise in a `validate_*` function.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from grnn_cli.errors import InputError
from grnn_cli.options.base import OptionGroup
from grnn_cli.options.registry import MODELS, OPTIMIZERS

if TYPE_CHECKING:
    from grnn_cli.options.experiment import ExperimentConfig
    from grnn_cli.options.output import TrainingFileOptions


@dataclass(frozen=True)
class Conflict:
    """Options that are not supported under one condition."""

    condition: str  # completes "--option is not supported ..."
    option_names: tuple[str, ...]  # if empty, every option of the group

    def reject(self, *groups: OptionGroup) -> None:
        """Raise an InputError if any of `groups` sets one of the options."""
        for group in groups:
            group.reject_if_set(self.condition, *self.option_names)


# Conditions on the training data.
CLASSIFICATION_TARGET = Conflict("for classification, which gives probabilities", ("interval",))
REGRESSION_TARGET = Conflict("for a numeric target", ("positive", "threshold", "priors"))
SHORT_SERIES = Conflict("for a series that is too short for a backtest", ("cv", "test_size"))
NO_EXOGENOUS_INPUTS = Conflict("without features; give --window or --features", ("importance",))
LAG_MODELS = Conflict("for models of lagged values", ("holidays",))

# Conditions on the commands that do not train.
SAVED_MODEL = Conflict("with a saved model, which is not tested", ("test_sheet",))
NO_DISTILLATION = Conflict("without --compact, since no table is read", ())
INSPECTED_TABLE = Conflict("by inspect, which tests nothing", ("test_sheet",))
INSPECTED_MODEL = Conflict("with a saved model", ())
SAVED_FORECASTER = Conflict("for a forecaster", ("at", "keep", "positive", "threshold"))

# Conditions on the problem that `optimize` is given.
CLASSIFIER_OBJECTIVE = Conflict(
    "for classification, which gives probabilities", ("interval", "cautious")
)
UNCALIBRATED_INTERVAL = Conflict(
    "for a model with too few validation rows for that interval", ("cautious",)
)
NO_TARGET_OBJECTIVE = Conflict(
    "where no objective or constraint names a target", ("explore", "cautious")
)


def validate_experiment(config: ExperimentConfig) -> None:
    """Check the options of a training command against each other."""
    if config.is_series:
        _validate_series_experiment(config)
    else:
        config.series.reject_if_set("for a table; give --horizon or --window to read a series")
        validate_single_interval(config.prediction.confidence_levels)
    if config.reader.test_sheet:
        config.evaluation.reject_if_set(
            "with --test-sheet, which gives the test rows", "test_size", "cv"
        )
    if config.evaluation.cv:
        config.prediction.reject_if_set("with --cv, where each row is a test row once", "rows")
    if config.evaluation.cv or config.evaluation.repeats > 1:
        config.prediction.reject_if_set(
            "with several runs, each of which tests its own model", "refit"
        )
    # This raises for --evolve hidden with --hidden.
    config.genetic.get_gene_groups(bool(config.backprop.hidden_sizes))
    validate_standard_input(config.data, config.evaluation.test, config.prediction.predict)


def _validate_series_experiment(config: ExperimentConfig) -> None:
    if config.command == "forecast" and not config.series.horizon:
        raise InputError("forecast needs --horizon H: the number of steps to forecast.")
    if (
        "pnn" in (config.primary_model, *config.model_selection.names)
        or config.columns.task == "classification"
    ):
        raise InputError("PNN and classification are not supported for a series.")
    config.decision.reject_if_set("for a series")
    config.prediction.reject_if_set("for a series", "rows", "refit", "at", "keep")
    config.reader.reject_if_set("for a series, which is tested on its latest points", "test_sheet")
    config.evaluation.reject_if_set("for a series; --id identifies each series", "group")
    if config.evaluation.shuffle:
        config.evaluation.reject_if_set("for a series, whose latest points are held out", "shuffle")
    if not config.series.horizon:
        config.series.reject_if_set("without --horizon", "strategy")
        config.prediction.reject_if_set("for a series without --horizon", "predict")
        config.kernel.reject_if_set("for a series without --horizon", "explain")


def validate_training_outputs(config: ExperimentConfig, files: TrainingFileOptions) -> None:
    if not config.is_series:
        files.reject_if_set("for a table; give --horizon or --window to read a series", "backtest")
    if not (files.save or config.prediction.predict or config.prediction.at):
        config.prediction.reject_if_set("without --save, --predict or --at", "refit")


def validate_model_selection(config: ExperimentConfig, model_names: tuple[str, ...]) -> None:
    """Check that the models can run together, and that every model option applies to one."""
    used_groups = {group for name in model_names for group in MODELS[name].option_groups}
    for name, group in config.model_option_groups.items():
        if name not in used_groups:
            reject_for_models(group, model_names)
    if "blend" in model_names and len(model_names) < 3:
        raise InputError("blend needs at least two other --models to blend.")
    optimizers = [optimizer for name in model_names if (optimizer := MODELS[name].optimizer)]
    specific_options = {name for spec in OPTIMIZERS.values() for name in spec.option_names}
    used_options = {name for optimizer in optimizers for name in OPTIMIZERS[optimizer].option_names}
    if unused_options := specific_options - used_options:
        searched_models = ", ".join(f"{optimizer}-bp" for optimizer in optimizers)
        config.genetic.reject_if_set(f"for {searched_models}", *unused_options)
    if "restarts" in model_names and not optimizers:
        raise InputError("restarts uses the evaluation budget of ga-bp, so --models needs both.")


def reject_for_models(group: OptionGroup, model_names: tuple[str, ...]) -> None:
    """Raise an InputError if `group`, which none of the models uses, sets any option."""
    group.reject_if_set(f"for the models {', '.join(model_names)}")


def reject_exploration(group: OptionGroup, min_row_count: int) -> None:
    group.reject_if_set(f"with fewer than {min_row_count} measured rows", "explore")


def reject_for_standard_output(group: OptionGroup, output: str) -> None:
    """Nothing else may be printed while `output`, such as "--result -", uses standard output."""
    group.reject_if_set(f"with {output}, which uses standard output", "format", "json")


def validate_single_interval(confidence_levels: tuple[float, ...]) -> None:
    if len(confidence_levels) > 1:
        raise InputError("--interval takes one level for a table; several are for series.")


def validate_standard_input(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise InputError("Only one file can come from standard input.")
