"""Model selection, refitting and saving on tables."""

import numpy as np
import pandas as pd

LINEAR = "compare", "--models", "linear"


def test_no_refit_saves_the_scored_model(cli, write, smooth, tmp_path):
    data = write(smooth)
    rows = cli(
        *LINEAR, data, "--no-refit", "--save", tmp_path / "m", "--rows", "all", "-o", "-"
    ).csv
    assert rows["set"].value_counts().to_dict() == {"train": 96, "test": 24}
    reloaded = cli("predict", tmp_path / "m", data, "-o", "-").csv
    np.testing.assert_allclose(reloaded.prediction, rows.prediction, rtol=1e-12)
    assert "--no-refit is not supported" in cli(*LINEAR, data, "--no-refit").err


def test_selection_intervals_and_model_file_are_independent_of_test_rows(
    cli, write, smooth, tmp_path
):
    command = "compare", "--models", "linear,grnn,blend"
    data = write(smooth[:90])
    test = smooth[90:]
    with_outlier = pd.concat([test, pd.DataFrame([[1e9, -1e9, 1e9, 1e12]], columns=test.columns)])
    outputs = set()
    for item in (test, test.assign(y=-test.y), with_outlier):
        files = "--save", tmp_path / "m", "-o", tmp_path / "p.csv", "--interval", 0.8
        best = cli(*command, data, "--test", write(item, "test.csv"), *files, "--json").json["best"]
        predictions = pd.read_csv(tmp_path / "p.csv")[:30].drop(columns="actual").to_csv()
        outputs.add((best, predictions, (tmp_path / "m").read_bytes()))
    assert len(outputs) == 1


def test_restarts_control_is_saved_if_selected(cli, write, smooth, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "grnn_cli.experiment.tabular.fitting.select_best_model", lambda *_: "restarts"
    )
    options = "--models", "ga-bp,restarts", "--population", 3, "--generations", 1, "--hidden", 2
    assert cli("compare", write(smooth[:30]), *options, "--save", tmp_path / "m").code == 0
    assert cli("inspect", tmp_path / "m", "--json").json["model"] == "restarts"
