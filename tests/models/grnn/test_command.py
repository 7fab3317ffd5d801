"""What the GRNN learns, selects and reports, through its command."""

import numpy as np
import pandas as pd
import pytest

from tests.models.helpers import make_frame, run_models

GRNN = ("grnn", "fit-predict")


def fit_grnn(cli, *arguments):
    return run_models(cli, *GRNN, *arguments)["grnn"]


def test_irrelevant_features_get_low_relevance(cli, write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 22))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + rng.normal(0, 0.1, 400)
    result = fit_grnn(cli, write(make_frame(x, y)))
    assert result["details"]["widths"] != "single"
    assert result["test"]["r2"] > 0.93
    assert sum(feature["relevance"] for feature in result["details"]["inputs"][:2]) > 0.8


def test_oblique_function_selects_full_metric(cli, write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 4))
    y = np.sin(x @ [1, 1, -1, 1]) + rng.normal(0, 0.05, 400)
    result = fit_grnn(cli, write(make_frame(x, y)))
    assert result["details"]["widths"] == "full"
    assert result["test"]["r2"] > 0.95


def test_duplicate_rows_do_not_leak_into_validation(cli, write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    frame = make_frame(x, x[:, 0] + rng.normal(size=400))
    data = write(pd.concat([frame[:150]] * 2))
    result = fit_grnn(cli, data, "--test", write(frame[150:], "t.csv"))
    assert 0.75 < result["validation"]["rmse"] < 1.2
    assert result["test"]["rmse"] < 1.2


def test_noisy_replicates_are_averaged(cli, write):
    x = np.repeat(np.arange(12.0), 30)
    y = x + np.random.default_rng(0).normal(size=len(x))
    output = cli(*GRNN, write(make_frame(x, y)), "--at=0:1:11", "-o", "-").csv
    np.testing.assert_allclose(output.prediction, np.arange(12), atol=0.4)


def test_groups_are_not_split(cli, write):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 6)
    x = rng.normal(size=(30, 3))[groups] + rng.normal(0, 0.01, (180, 3))
    frame = make_frame(x, rng.normal(size=30)[groups])
    data = write(frame.assign(site=groups)[["site", *frame]])
    options = "--group", "site", "--cv", 3
    assert fit_grnn(cli, data, *options)["validation"]["r2"] < 0.3
    output = cli(*GRNN, data, *options, "--keep", "site", "-o", "-").csv
    assert (output.groupby("site").run.nunique() == 1).all()
    assert len(output) == 180


def test_heavy_tailed_features_are_fitted_accurately(cli, write):
    logs = np.random.default_rng(0).normal(0, 3, (400, 2))
    assert fit_grnn(cli, write(make_frame(np.exp(logs), logs.sum(axis=1))))["test"]["r2"] > 0.9


def test_reported_bandwidths_reproduce_prediction(cli, write, smooth):
    options = "--widths", "per-feature", "--degree", 0, "--at", "0.3,-1,0.5", "--explain", 3
    result = cli(*GRNN, write(smooth), *options, "--json").json
    bandwidths = [feature["width"] for feature in result["models"]["grnn"]["details"]["inputs"]]
    differences = (smooth[["a", "b", "c"]] - [0.3, -1, 0.5]) / bandwidths
    weights = np.exp(-(differences**2).sum(axis=1) / 2)
    weights /= weights.sum()
    assert result["predictions"][0]["prediction"] == pytest.approx(weights @ smooth.y, abs=1e-9)
    neighbors = result["explanations"][0]["neighbours"]
    reported = {neighbor["row"] - 1: neighbor["weight"] for neighbor in neighbors}
    assert reported == pytest.approx(weights.nlargest(3).to_dict())


@pytest.mark.parametrize("split", [(), ("--repeats", 2), ("--test",)])
def test_explanations_refer_to_test_rows_when_all_rows_are_output(
    cli, write, smooth, tmp_path, split
):
    if "--test" in split:  # one row is dropped, so that the row numbers are not consecutive
        split += (write(smooth.assign(y=smooth.y.drop(3))[:20] + 0.1, "test.csv"),)
    options = "--explain", 1, "--rows", "all", "-o", tmp_path / "out.csv", "--json"
    explanations = cli(*GRNN, write(smooth), *split, *options).json["explanations"]
    output = pd.read_csv(tmp_path / "out.csv")
    test_rows = output[(output["set"] == "test") & (output.get("run", 1) == 1)]
    nearest_rows = {query["row"]: query["neighbours"][0]["row"] for query in explanations}
    assert nearest_rows == dict(zip(test_rows["row"], test_rows["neighbour_1"], strict=True))


def test_query_between_clusters_is_out_of_distribution(cli, write):
    x = np.r_[np.linspace(0, 1, 40), np.linspace(99, 100, 40)]
    result = cli(*GRNN, write(make_frame(x, np.sin(6 * x))), "--at", 0.5, "--at", 50)
    assert "1 new row outside the training distribution (row 2;" in result.err


def test_large_dataset_is_tuned_on_sample(cli, write, monkeypatch):
    monkeypatch.setattr("grnn_cli.models.grnn.bandwidth.MAX_SEARCH_CELLS", 1)
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (12_000, 2))
    data = write(make_frame(x, np.sin(3 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, len(x))))
    result = fit_grnn(cli, data, "--widths", "per-feature")
    assert result["test"]["rmse"] < 0.115
    assert result["validation"]["rmse"] == pytest.approx(0.11, abs=0.01)


def test_irrelevant_features_are_pruned_on_large_dataset(cli, write, monkeypatch):
    monkeypatch.setattr("grnn_cli.models.grnn.bandwidth.MAX_SEARCH_CELLS", 1)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(7000, 30))
    data = write(make_frame(x, np.sin(3 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, len(x))))
    result = fit_grnn(cli, data, "--widths", "per-feature", "--degree", 0)
    bandwidths = [feature["width"] for feature in result["details"]["inputs"]]
    assert all(bandwidths[:2])
    assert bandwidths.count(None) > 20
    assert result["test"]["r2"] > 0.9
