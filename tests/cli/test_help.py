"""The layout of --help."""

import re

import pytest
import typer.main

from grnn_cli.cli.commands import app
from tests.reference import list_commands

COMMAND_NAMES = [name for name, _ in list_commands(typer.main.get_command(app))]


@pytest.mark.parametrize("command_name", ["", "grnn", *COMMAND_NAMES])
def test_help_shows_no_type_names(cli, command_name):
    run = cli(*command_name.split(), "--help")
    assert run.code == 0
    assert re.findall(r"<(?:bool|str|int|float|list)\b", run.out) == []


def test_choices_wrap_between_words(cli):
    words = set(cli("forecast", "--help").out.split())
    assert {"momentum", "lbfgs", "multiplicative", "quarter"} <= words


@pytest.mark.parametrize("command_name", ["compare", "forecast", "grnn fit-predict", "ga-bp train"])
def test_help_lists_main_options_first(cli, command_name):
    panels = cli(*command_name.split(), "--help").out.split("╭─ ")[1:]
    first = next(panel for panel in panels if not panel.startswith(("Arguments", "Options")))
    assert first.startswith("Main options")
    assert 6 <= len(re.findall(r"^│ +--", first, re.M)) <= 14
