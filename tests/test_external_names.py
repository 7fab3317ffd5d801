"""Pins every name that users' scripts, stored files or random seeds depend on.

external_names.json is the expected list. Add new names to it by hand. Removing or changing one
breaks compatibility, and needs a migration or an upgrade step in the changelog.
"""

import ast
import json
from pathlib import Path

import pytest
import typer.main

from grnn_cli import estimators
from grnn_cli.cli.commands import app
from grnn_cli.cli.config_file import SECTION_GROUPS
from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.export.formats import FORMATS
from grnn_cli.options.registry import MODELS, OPTIMIZERS, TRAINERS, get_learner_class
from grnn_cli.serializable import KEYS_BY_CLASS
from grnn_cli.serialization.tags import TAGS_BY_MODULE, import_class
from tests.conftest import ROOT
from tests.reference import list_commands

EXPECTED = json.loads(Path(__file__).with_name("external_names.json").read_text("utf-8"))
MODEL = "tests/fixtures/format_1/bp.model"
MODEL_DATA = "tests/fixtures/format_1/table.csv"
RESULT = "tests/fixtures/format_2/result.json"
QUICK_BP = "--hidden 2 --epochs 5"
COMMANDS = {
    "grnn": "grnn fit-predict sample_data/curve.csv --interval 0.9",
    "pnn": "pnn fit-predict sample_data/iris.csv",
    "bp": f"bp train sample_data/curve.csv {QUICK_BP}",
    "ga-bp": f"ga-bp train sample_data/curve.csv {QUICK_BP} --population 2 --generations 1",
    "compare": "compare sample_data/curve.csv --models linear,gp --importance",
    "forecast": "forecast sample_data/airline.csv --horizon 3 --interval 0.9",
    "predict": f"predict {MODEL} {MODEL_DATA}",
    "explain": f"explain {MODEL} {MODEL_DATA}",
    "optimize": f"optimize {MODEL} {MODEL_DATA} --maximize y",
    "inspect data": f"inspect {MODEL_DATA}",
    "inspect model": f"inspect {MODEL}",
    "check": f"check {RESULT} --baseline {RESULT}",
}


def list_flags():
    return {
        name: sorted(
            flag
            for option in command.params
            if option.param_type_name == "option"
            for flag in (*option.opts, *option.secondary_opts)
        )
        for name, command in list_commands(typer.main.get_command(app))
    }


def list_choices():
    return {
        "config sections": sorted(SECTION_GROUPS),
        "models": sorted(MODELS),
        "trainers": sorted(TRAINERS),
        "optimizers": sorted(OPTIMIZERS),
        "metrics": sorted(METRICS),
        "export formats": sorted(FORMATS),
    }


def list_estimator_parameters():
    return {
        name: sorted(estimator_class().get_params())
        for name, estimator_class in vars(estimators).items()
        if name.endswith(("Regressor", "Classifier")) and not name.startswith("_")
    }


def list_model_file_keys():
    tags = [tag for module_tags in TAGS_BY_MODULE.values() for tag in module_tags]
    return {tag: list(KEYS_BY_CLASS[import_class(tag)].values()) for tag in tags}


def list_seed_keys():
    """Return the string literals that are passed to `make_rng`, and each learner's `rng_key`."""
    literals = {
        node.args[0].value
        for path in (ROOT / "grnn_cli").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", None) == "make_rng"
        and isinstance(node.args[0], ast.Constant)
    }
    searches = [get_learner_class(name).rng_key for name in ("ga-bp", "restarts")]
    return {"literals": sorted(literals), "searches": searches}


def list_key_paths(value, prefix=""):
    """Yield the dotted path of each key in a JSON value, descending into lists."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield prefix + key
            yield from list_key_paths(child, f"{prefix}{key}.")
    elif isinstance(value, list):
        for child in value:
            yield from list_key_paths(child, prefix)


def list_output_names(cli, name):
    arguments = COMMANDS[name].split()
    document = cli(*arguments, "--json").json
    names = {"json keys": sorted(set(list_key_paths(document)))}
    if not name.startswith(("inspect", "check")):
        names["columns"] = list(cli(*arguments, "-o", "-").csv.columns)
    return names


COLLECTORS = {
    "flags": list_flags,
    "choices": list_choices,
    "estimator parameters": list_estimator_parameters,
    "model file keys": list_model_file_keys,
    "seed keys": list_seed_keys,
}


@pytest.mark.parametrize("category", COLLECTORS)
def test_declared_names_are_unchanged(category):
    assert COLLECTORS[category]() == EXPECTED[category]


@pytest.mark.parametrize("name", COMMANDS)
def test_output_names_are_unchanged(cli, monkeypatch, name):
    monkeypatch.chdir(ROOT)
    assert list_output_names(cli, name) == EXPECTED["outputs"][name]
