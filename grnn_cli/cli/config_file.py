"""The TOML file of --config: shared options at the top level, and sections for the others."""

import difflib
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from grnn_cli.errors import InputError
from grnn_cli.options.base import OptionGroup, split_list
from grnn_cli.options.data import ColumnOptions, EvaluationOptions, SeriesOptions
from grnn_cli.options.models import (
    TO_SIGMA,
    GeneticOptions,
    KernelOptions,
    MlpOptions,
    ModelSelectionOptions,
)
from grnn_cli.options.output import DisplayOptions, RuntimeOptions, TrainingFileOptions
from grnn_cli.options.prediction import DecisionOptions, PredictionOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.options.registry import CLASSIFICATION, MODELS, REGRESSION, get_default_models

SHARED_GROUPS = (
    ColumnOptions,
    EvaluationOptions,
    PredictionOptions,
    DecisionOptions,
    SeriesOptions,
    TrainingFileOptions,
    DisplayOptions,
    ReaderOptions,
    RuntimeOptions,
)
# The option groups that each section accepts. A section is named after a model or a command.
SECTION_GROUPS: dict[str, tuple[type[OptionGroup], ...]] = {
    "grnn": (KernelOptions,),
    "pnn": (KernelOptions, DecisionOptions),
    "bp": (MlpOptions,),
    "ga-bp": (MlpOptions, GeneticOptions),
    "compare": (ModelSelectionOptions, *SHARED_GROUPS),
    "forecast": (ModelSelectionOptions, *SHARED_GROUPS),
}
DEFAULT_MODELS = {
    "compare": [*get_default_models(REGRESSION), *get_default_models(CLASSIFICATION)],
    "forecast": ["grnn"],
}
# A flag overrides the file's values of all options that are mutually exclusive with it.
EXCLUSIVE_OPTIONS = [
    {*TO_SIGMA, "widths"},
    {"test", "test_size", "cv"},
    {"predict", "at"},
    {"window", "lags"},
    {"format", "json"},
    {"quiet", "verbose"},
]
SCALAR_TYPE_NAMES = {bool: "true or false", int: "an integer", float: "a number"}

type OptionValues = dict[str, Any]


def read_config(path: str, command: str, flag_values: OptionValues) -> dict[str, OptionValues]:
    """Return the option values for `command`, in which `flag_values` take precedence.

    Which of [grnn] and [pnn] applies depends on the target, which has not been read yet. So the
    result has the values for both cases, under the keys "grnn" and "pnn".
    """
    document = _load_toml(path)
    sections = {
        name: _parse_section(path, f"[{name}]", document.pop(name), groups)
        for name, groups in SECTION_GROUPS.items()
        if isinstance(document.get(name), dict)
    }
    shared_values = _parse_section(path, "the top level", document, SHARED_GROUPS)
    shared_values |= sections.get(command, {})
    models = [command]
    if command in DEFAULT_MODELS:
        requested_models = (shared_values | flag_values).get("models", "")
        models = split_list(requested_models.lower()) or DEFAULT_MODELS[command]
    overridden = {
        name for names in EXCLUSIVE_OPTIONS if names & flag_values.keys() for name in names
    }
    values_by_kernel_model = {}
    for kernel_model in ("grnn", "pnn"):
        values = dict(shared_values)
        for section in _select_model_sections(models, kernel_model):
            values |= sections.get(section, {})
        values = {name: value for name, value in values.items() if name not in overridden}
        values_by_kernel_model[kernel_model] = values | flag_values
    return values_by_kernel_model


def _select_model_sections(models: list[str], kernel_model: str) -> list[str]:
    """A model's section applies if `models` use all of that model's option groups.

    [grnn] and [pnn] have the same group, so each applies only to the model of its name.
    """
    used_groups = {
        group for name in models if name in MODELS for group in MODELS[name].option_groups
    }
    used_groups.discard("kernel")
    sections = [
        name
        for name in SECTION_GROUPS
        if name in MODELS and used_groups.issuperset(MODELS[name].option_groups)
    ]
    return [kernel_model, *sections] if kernel_model in models else sections


def _load_toml(path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def _parse_section(
    path: str, section_name: str, section: dict[str, Any], groups: tuple[type[OptionGroup], ...]
) -> OptionValues:
    options = {option.name: option for group in groups for option in fields(group)}
    options.pop("config", None)
    values = {}
    for key, value in section.items():
        name = key.replace("-", "_")
        if name not in options:
            suggestion = _suggest_correction(name, list(options))
            raise InputError(f"{path}: unknown key {key!r} at {section_name}. {suggestion}")
        values[name] = _convert_value(options[name], value, f"{path}: {key} at {section_name}")
    return values


def _suggest_correction(name: str, valid_names: list[str]) -> str:
    def has_option(groups: tuple[type[OptionGroup], ...]) -> bool:
        return any(option.name == name for group in groups for option in fields(group))

    if name != "config" and has_option(SHARED_GROUPS):
        return "It belongs at the top level."
    for section, groups in SECTION_GROUPS.items():
        if name != "config" and has_option(groups):
            return f"It belongs in [{section}]."
    similar = difflib.get_close_matches(name, [*valid_names, *SECTION_GROUPS], n=1)
    return f"Did you mean {similar[0]!r}?" if similar else "Keys are the names of the flags."


def _convert_value(option: Field[Any], value: Any, location: str) -> Any:
    """Convert a TOML value to what the option's flag would give."""
    accepted_types = get_args(option.type) or (option.type,)
    if float in accepted_types and type(value) is int:
        return float(value)
    for scalar_type, type_name in SCALAR_TYPE_NAMES.items():
        if scalar_type in accepted_types:
            if type(value) is not scalar_type:
                raise InputError(f"{location} must be {type_name}; got {value!r}.")
            return value
    items = value if isinstance(value, list) else [value]
    if any(type(item) not in (str, int, float) for item in items):
        raise InputError(f"{location} must be text, or a list of names or numbers; got {value!r}.")
    texts = tuple(map(str, items))
    return texts if get_origin(option.type) is tuple else ",".join(texts)
