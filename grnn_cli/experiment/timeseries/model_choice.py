"""The choice of forecasting method and models, from the options of a command."""

from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.errors import InputError
from grnn_cli.forecasting.auto import AUTO_MODEL_NAMES
from grnn_cli.options import compatibility
from grnn_cli.options.experiment import MODEL_NAMES, NAIVE_BASELINES, NAIVE_MODELS, ExperimentConfig
from grnn_cli.options.registry import REGRESSION, get_default_models

EXOGENOUS_LAG_MODELS = ("linear", "grnn", "committee", "blend")


def needs_lag_features(config: ExperimentConfig, schema: SeriesSchema) -> bool:
    """Whether tabular models on lag features are used instead of the automatic forecaster.

    That takes any command but `forecast`, or any model, option or column that only they support.
    """
    return bool(
        config.command != "forecast"
        or not set(config.model_selection.names) <= {*NAIVE_BASELINES, *AUTO_MODEL_NAMES}
        or config.series.get_non_default("window", "lags", "transform", "strategy")
        or config.columns.get_non_default("scale")
        or set(config.kernel.get_non_default()) - {"explain"}
        or _get_implied_networks(config)
        or _get_past_only_exogenous(schema)
    )


def choose_automatic_models(config: ExperimentConfig, schema: SeriesSchema) -> tuple[str, ...]:
    names = config.model_selection.names
    if not (schema.exogenous_types or config.series.holidays):
        compatibility.NO_EXOGENOUS_INPUTS.reject(config.prediction)
    if names and "grnn" not in names:
        compatibility.reject_for_models(config.kernel, names)
    return names or AUTO_MODEL_NAMES


def choose_lag_models(config: ExperimentConfig, schema: SeriesSchema) -> tuple[str, ...]:
    compatibility.LAG_MODELS.reject(config.series)
    networks = _get_implied_networks(config)
    if config.command == "compare":
        defaults = (*NAIVE_MODELS, *get_default_models(REGRESSION))
    elif schema.exogenous_types and not (networks or config.kernel.fixed_sigma):
        defaults = EXOGENOUS_LAG_MODELS
    elif networks and not config.kernel.get_non_default():
        defaults = networks
    else:
        defaults = ("grnn", *networks)
    models = config.resolve_models(tuple(name for name in MODEL_NAMES if name in defaults))
    base_models = set(models) - {*NAIVE_MODELS, "blend"}
    if len(base_models) < (2 if "blend" in models else 1):
        raise InputError(
            "These options need a model that is trained on lag features, and blend needs two. "
            "Add one to --models."
        )
    return models


def count_model_outputs(config: ExperimentConfig, schema: SeriesSchema) -> int:
    """Return the steps that a lag model predicts at once: 1 if recursive, else the horizon."""
    horizon = config.series.horizon or 1
    past_only = _get_past_only_exogenous(schema)
    if past_only and horizon > 1 and config.series.strategy == "recursive":
        raise InputError(
            f"--strategy recursive needs future values of {min(past_only)!r}. "
            "Give them with --predict FILE, or use --strategy direct."
        )
    return horizon if past_only or config.series.strategy == "direct" else 1


def _get_implied_networks(config: ExperimentConfig) -> tuple[str, ...]:
    """Return the network models whose options are set."""
    if config.genetic.get_non_default():
        return ("bp", "ga-bp")
    return ("bp",) if config.backprop.get_non_default() else ()


def _get_past_only_exogenous(schema: SeriesSchema) -> set[str]:
    return set(schema.exogenous_types) - set(schema.future_exogenous)
