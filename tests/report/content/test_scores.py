"""The tables of metrics."""

from grnn_cli.section import format_value
from tests.report.helpers import SMALL_GA_BP

MEAN_AND_LINEAR = "compare", "--models", "mean,linear"


def test_screen_fits_80_columns_and_markdown_has_all_metrics(cli, write, smooth, monkeypatch):
    arguments = "ga-bp", "train", write(smooth.assign(y=smooth.y * 1e-7)), *SMALL_GA_BP
    monkeypatch.setenv("COLUMNS", "200")
    screen = cli(*arguments).out
    assert screen.startswith("data.csv: y")
    assert max(map(len, screen.splitlines())) <= 80
    assert screen.split("\n\n")[-1].startswith("ga-bp scores RMSE")
    scores = cli(*arguments, "--json").json
    markdown = cli(*arguments, "--format", "markdown").out
    for split in ("train", "test"):
        names = "mae", "mse", "rmse", "mape", "r2", "r", "mbe", "rpd"
        cells = [format_value(scores["models"]["bp"][split][name]) for name in names]
        assert f"| {' | '.join(['bp (before)', split, *cells])} |" in markdown


def test_classification_table_labels_f1_as_macro(cli, samples):
    assert "Macro-F1" in cli(*MEAN_AND_LINEAR, samples / "iris.csv").out
