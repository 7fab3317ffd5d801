"""Baselines, validation and model selection, through the commands."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.options.registry import get_default_models
from tests.models.helpers import QUICK_GA, make_frame, run_models


@pytest.mark.parametrize(
    "command", [("grnn", "fit-predict", "--widths", "full"), ("ga-bp", "train", *QUICK_GA)]
)
def test_tuning_does_not_leak_into_validation_on_noise(cli, write, command):
    rng = np.random.default_rng(0)
    data = write(make_frame(rng.normal(size=(150, 12)), rng.normal(size=150)))
    assert run_models(cli, *command, data)[command[0]]["validation"]["r2"] < 0.07


def test_groups_are_not_split_by_letter_case(cli, write, smooth):
    sites = [f"{'SITE' if row % 2 else 'Site'} {row // 10}" for row in range(120)]
    options = "--models", "linear", "-t", "y", "--group", "site", "--keep", "site", "--cv", 4
    output = cli("compare", write(smooth.assign(site=sites)), *options, "-o", "-").csv
    assert (output.groupby(output.site.str.lower()).run.nunique() == 1).all()


def test_additional_model_changes_only_blend(cli, write, smooth):
    command = "compare", write(smooth), "--models"
    fewer = run_models(cli, *command, "mean,linear,bp,blend")
    more = run_models(cli, *command, "mean,linear,grnn,rbf,bp,blend")
    assert [fewer[name] == more[name] for name in fewer] == [True, True, True, False]
    weights = more["blend"]["details"]["shares"].values()
    assert min(weights) >= 0
    assert sum(weights) == pytest.approx(1)


def test_compare_outputs_model_selected_on_validation(cli, write, smooth, tmp_path):
    result = cli("compare", write(smooth), *QUICK_GA, "--json", "-o", tmp_path / "p.csv").json
    models = result["models"]
    output = pd.read_csv(tmp_path / "p.csv")
    assert list(models) == list(get_default_models("regression"))
    lowest_error = min(models, key=lambda name: models[name]["validation"]["rmse"])
    assert result["best"] in (lowest_error, "blend")
    assert (output.prediction == output[result["best"]]).all()
    assert all(models[name]["test"]["r2"] > 0.9 for name in list(models)[2:])


def test_compare_fits_all_classifiers(cli, samples):
    models = run_models(cli, "compare", samples / "penguins.csv", "-t", "species", *QUICK_GA)
    assert all(models[name]["test"]["accuracy"] > 0.95 for name in models if name != "mean")
    assert np.sum(models["pnn"]["confusion"]["counts"], axis=1).tolist() == [30, 14, 25]


def test_baselines_match_scikit_learn(cli, write, smooth, samples):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    data = write(smooth)
    x = smooth[["a", "b", "c"]]
    output = cli("compare", data, "--models", "mean,linear", "--predict", data, "-o", "-").csv
    np.testing.assert_allclose(output.linear, LinearRegression().fit(x, smooth.y).predict(x))
    np.testing.assert_allclose(output["mean"], smooth.y.mean())

    data = samples / "iris.csv"
    iris = pd.read_csv(data)
    x = iris.iloc[:, :4]
    x = (x - x.mean()) / x.std(ddof=0)
    output = cli("compare", data, "--models", "linear", "--predict", data, "-o", "-").csv
    expected = LogisticRegression(tol=1e-8).fit(x, iris.species).predict_proba(x)
    np.testing.assert_allclose(output.filter(like="p_"), expected, atol=2e-3)
