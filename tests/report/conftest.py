"""Fixtures of the report tests."""

import pytest

from tests.report.helpers import read_svg_texts


@pytest.fixture
def plot_texts(cli, tmp_path):
    """Run a command with --plot, and return all text elements of the figure."""

    def read_texts(*arguments):
        outcome = cli(*arguments, "--quiet", "--plot", tmp_path / "plot.svg")
        assert (outcome.code, outcome.err) == (0, "")
        return read_svg_texts(tmp_path / "plot.svg")

    return read_texts
