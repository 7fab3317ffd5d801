"""Which charts a training command draws."""

import re

import numpy as np

from tests.report.helpers import SMALL_GA_BP, TRAINING_CURVE_TITLES


def get_chart_titles(texts):
    return [text[4:] for text in texts if re.match(r"\([a-z]\) ", text)]


def test_ga_bp_plots_fitness_learning_curves_and_regressions(plot_texts, write, smooth):
    texts = plot_texts("ga-bp", "train", write(smooth), *SMALL_GA_BP, "--repeats", 2)
    regressions = [f"Predicted against actual: {split} rows" for split in ("training", "test")]
    by_row = ["Predictions on test rows", "Errors on test rows", *regressions, *regressions]
    assert [title.split(",")[0] for title in get_chart_titles(texts)] == [
        *TRAINING_CURVE_TITLES,
        "Scores of 2 runs",
        *by_row,
        "Error histogram: test rows",
    ]
    assert {"best", "population mean", "actual", "bp", "ga-bp"} <= set(texts)


def test_single_feature_gets_fitted_curve_without_test_rows(plot_texts, samples):
    chart_titles = get_chart_titles(
        plot_texts("grnn", "fit-predict", samples / "curve.csv", "--spread", 1, "--at", 0)
    )
    assert {"Fitted curve", "Errors on validation rows", "Error against bandwidth"} <= set(
        chart_titles
    )


def test_single_row_is_plotted(plot_texts, write):
    data = write("a,b,y\n1,2,3\n")
    assert "Training, n = 1" in plot_texts("grnn", "fit-predict", data, "--sigma", 1, "--at", "1,2")


def test_large_confusion_matrix_shows_worst_classes(plot_texts, write):
    class_indices = np.repeat(np.arange(200), 5)
    x = np.where(class_indices == 123, 122, class_indices) + np.random.default_rng(0).normal(
        0, 0.01, 1000
    )
    data = write({"x": x, "y": [f"k{kind}" for kind in class_indices]})
    texts = plot_texts("pnn", "fit-predict", data, "--sigma", 0.1, "--cv", 2, "--group", "none")
    assert "Confusion of pnn: worst 14 of 200 classes" in get_chart_titles(texts)
    assert {"k122", "k123", "(others)"} <= set(texts)


def test_forecast_chart_has_history_and_interval(plot_texts, samples):
    options = ("--horizon", 12, "--models", "grnn", "--interval", 0.8)
    texts = plot_texts("forecast", samples / "airline.csv", *options)
    expected = ["Forecast", "Error by horizon", "Model comparison", "Predictions on test rows"]
    assert get_chart_titles(texts) == expected
    assert {"history", "80% interval", "1961"} <= set(texts)


def test_series_without_backtest_is_plotted(plot_texts, write):
    assert "Forecast" in plot_texts("forecast", write("y\n1\n3\n2\n"), "--horizon", 1)
