"""Tables and charts in a terminal."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from grnn_cli.report.elements import (
    build_trace,
    get_model_color,
)
from grnn_cli.report.renderers import terminal
from grnn_cli.report.renderers.terminal_charts import HEIGHT, render_traces
from grnn_cli.section import Section
from tests.report.helpers import SMALL_GA_BP, TRAINING_CURVE_TITLES


@pytest.fixture
def run_on_terminal(cli, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        outcome = cli(*arguments, "--quiet")
        assert outcome.code == 0, outcome.err
        return outcome.out

    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    return run


def render_lines(x, y, style="line", log_y=False):
    drawing = render_traces([build_trace("bp", x, y, get_model_color("bp"), style)], 50, log_y)
    lines = re.sub(r"\x1b\[[\d;]*m", "", drawing).splitlines()
    assert [len(line) for line in lines] == [50] * HEIGHT
    return lines


def test_terminal_charts_fit_width_and_respect_no_color(
    run_on_terminal, write, smooth, monkeypatch
):
    arguments = ("ga-bp", "train", write(smooth), *SMALL_GA_BP)
    monkeypatch.setenv("COLUMNS", "50")
    assert "\x1b[38;5;" in run_on_terminal(*arguments)
    monkeypatch.setenv("NO_COLOR", "1")
    text = re.sub(r"\x1b\[[012]m", "", run_on_terminal(*arguments))  # bold and dim are not colors
    assert "\x1b" not in text
    assert all(title in text for title in TRAINING_CURVE_TITLES)
    assert {len(line) for line in text.splitlines() if "┤" in line} == {50}


@pytest.mark.parametrize(
    ("y", "log_y", "top_label", "bottom_label"),
    [
        ([1, None, 4], False, "4.000", "1.000"),
        ([1000.001, 1000.002, 1000.004], False, "1000.004", "1000.001"),
        ([1e300, 2e300, 4e300], False, "4.000e+300", "1.000e+300"),
        ([1e-9, 1e-3, 1], True, "1.000", "1.000e-09"),
    ],
)
def test_terminal_curve_spans_the_frame(y, log_y, top_label, bottom_label):
    lines = render_lines([0, 1, 2], y, log_y=log_y)
    assert re.fullmatch(rf" *{re.escape(top_label)}┤.*\S│", lines[1])
    assert re.fullmatch(rf" *{re.escape(bottom_label)}┤\S.*│", lines[-3])
    assert lines[-1].split() == ["0", "2"]


def test_terminal_charts_accept_one_point_and_one_sided_interval():
    assert "".join(render_lines([7], [3], "dots")).count("o") == 1
    assert "·" in "".join(render_lines([0, 1], [[1, None], [2, None]], "band"))


def test_terminal_dots_are_not_joined():
    assert "".join(render_lines([0, 1, 2], [1, 3, 2], "dots")).count("o") == 3


def test_terminal_date_axis_labels_both_ends():
    dates = np.array(["1949-01-01", "1961-12-01"], "M8[s]")
    assert render_lines(dates, [1, 2])[-1].split() == ["1949-01", "1961-12"]


def test_piped_output_has_no_charts(cli, write, smooth):
    outcome = cli("bp", "train", write(smooth), "--hidden", 2, "--epochs", 5)
    assert outcome.code == 0
    assert "by epoch" not in outcome.out


def test_terminal_charts_import_plotting_library_lazily():
    code = "import sys, grnn_cli.report.renderers.terminal_charts; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120).split()
    assert not {"matplotlib", "plotext"} & set(loaded)


def test_terminal_chart_titles_escape_series_names(run_on_terminal, write):
    days = [*pd.date_range("2020-01-01", periods=20)] * 2
    shops = np.repeat(["[red]x", "y\x1b[2J"], 20)
    data = write({"shop": shops, "day": days, "sold": [*range(20), *[5] * 20]})
    text = run_on_terminal("forecast", data, "--id", "shop", "--horizon", 2, "--models", "grnn")
    assert "Forecast of [red]x: sold" in text
    assert "Forecast of y\\x1b[2J: sold" in text
    assert "2020-01-08" in text


def test_table_wraps_long_names_but_not_numbers():
    headings = ["Input", "Other", "Mean impact value", "Share of the whole"]
    row = ["a" * 40, "b" * 40, "+0.1234", "56%"]
    terminal.render_page(
        Console(file=(screen := io.StringIO()), width=80), [Section("", headings, [row])]
    )
    assert {"impact", "whole", "+0.1234", "56%"} < set(screen.getvalue().split())
