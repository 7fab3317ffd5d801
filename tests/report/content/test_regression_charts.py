"""The chart files and CSV data of --plot DIR/."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.section import format_value
from tests.report.helpers import read_svg_texts


@pytest.fixture
def plot_directory(tmp_path):
    return tmp_path / "figures"


@pytest.fixture
def run_linear(cli, plot_directory):
    def run(data, *options):
        plot_options = "--plot", f"{plot_directory}/", "--plot-format", "svg"
        return cli("compare", data, "--models", "linear", "--json", *plot_options, *options)

    return run


def test_chart_files_match_output_rows_and_scores(run_linear, write, smooth, plot_directory):
    options = (
        "--label",
        "y=Strength (MPa)",
        "--rows",
        "all",
        "-o",
        plot_directory / "importance.csv",
    )
    scores = run_linear(write(smooth), "--importance", *options).json["models"]["linear"]
    stems = {path.stem for path in plot_directory.glob("*.svg")}
    assert {path.stem for path in plot_directory.glob("*.csv")} == stems | {"importance"}
    assert {"predictions-test", "errors-test", "error-histogram-test", "importance-2"} < stems
    output_rows = pd.read_csv(plot_directory / "importance.csv")
    for split in ("train", "test"):
        chart_rows = pd.read_csv(plot_directory / f"regression-linear-{split}.csv")
        expected = output_rows[output_rows["set"] == split].sort_values("row")[list(chart_rows)]
        np.testing.assert_allclose(chart_rows, expected)
        slope, intercept = np.polyfit(chart_rows["actual"], chart_rows["prediction"], 1)
        expected_texts = {
            f"R² = {format_value(scores[split]['r2'])}",
            f"y = {slope:.3f}x + {intercept:.3g}",
        }
        assert expected_texts | {"Actual Strength (MPa)"} < set(
            read_svg_texts(plot_directory / f"regression-linear-{split}.svg")
        )
    assert list(pd.read_csv(plot_directory / "predictions-test.csv")["sample"]) == list(
        range(1, 25)
    )


def test_charts_pool_all_rows_of_all_folds(run_linear, write, plot_directory):
    rows = pd.DataFrame(np.random.default_rng(0).random((4000, 3)), columns=list("aby"))
    scores = run_linear(write(rows), "--cv", 3).json["models"]["linear"]["test"]
    chart_rows = pd.read_csv(plot_directory / "regression-linear-test.csv")
    np.testing.assert_allclose(chart_rows["actual"], rows["y"])
    assert f"R² = {format_value(scores['r2'])}" in read_svg_texts(
        plot_directory / "regression-linear-test.svg"
    )
    assert pd.read_csv(plot_directory / "error-histogram-test.csv")["linear"].sum() == 4000


def test_each_target_gets_charts_with_safe_file_names(run_linear, write, smooth, plot_directory):
    data = write(smooth.assign(**{"../Y": 100 * smooth.c + smooth.a}))
    result = run_linear(data, "-t", "y", "-t", "../Y", "--importance").json["models"]["linear"]
    for target, stem, top_feature in (("y", "y-importance", "b"), ("../Y", "y-importance-2", "c")):
        chart_rows = pd.read_csv(plot_directory / f"{stem}.csv").set_index("input")["rise"]
        assert chart_rows.index[0] == top_feature
        assert chart_rows.to_dict() == pytest.approx(result["importance_by_target"][target])


def test_series_predictions_are_plotted_over_time(run_linear, samples, plot_directory):
    options = "--window", 12, "--label", "passengers=Thousands"
    scores = run_linear(samples / "airline.csv", *options).json["models"]["linear"]["test"]
    chart_rows = pd.read_csv(plot_directory / "predictions-test.csv")
    assert chart_rows.iloc[-1][["Date", "actual"]].tolist() == ["1960-12-01", 432]
    assert (chart_rows["linear"] - chart_rows["actual"]).abs().mean() == pytest.approx(
        scores["mae"]
    )
    assert "Thousands" in read_svg_texts(plot_directory / "predictions-test.svg")
    assert run_linear(samples / "airline.csv", "--window", 12, "--label", "z=Z").code == 2
