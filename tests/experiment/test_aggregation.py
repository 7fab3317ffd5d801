"""Aggregation of scores over folds, repeats and targets."""

import numpy as np
import pytest

MEAN_AND_LINEAR = "compare", "--models", "mean,linear"
LINEAR = ("compare", "--models", "linear")


@pytest.mark.parametrize("folds", [10, 30])
def test_cross_validation_scores_pooled_predictions(cli, write, smooth, tmp_path, folds):
    data = write(smooth[:30])
    options = ("--cv", folds)
    model = cli(*MEAN_AND_LINEAR, data, *options, "--json").json["models"]["linear"]
    rows = cli(*MEAN_AND_LINEAR, data, *options, "-o", "-").csv
    mse = ((rows.linear - rows.actual) ** 2).mean()
    assert model["test"]["rmse"] == pytest.approx(mse**0.5)
    assert len(model["runs"]) == folds
    assert model["test"]["r2"] == pytest.approx(1 - mse / rows.actual.var(ddof=0))
    assert model["test"]["rmse"] > model["test"]["mae"]
    assert model["test_sd"]["rmse"] > 0


def test_model_ranking_is_independent_of_target_units(cli, write, smooth):
    def rank_models(factor):
        data = write(smooth.assign(z=factor * (smooth.c + 0.1 * smooth.a**2)))
        arguments = "compare", data, "--models", "linear,grnn", "-t", "y", "-t", "z", "--importance"
        result = cli(*arguments, "--json").json
        page = cli(*arguments).out
        assert "errors for y" in page
        assert "errors for z" in page
        errors = {
            name: model["validation"][result["metric"]] for name, model in result["models"].items()
        }
        assert result["best"] == min(errors, key=errors.get)
        return result["best"], list(result["models"]["linear"]["importance"].values())

    (best, importances) = rank_models(1)
    (rescaled_best, rescaled_importances) = rank_models(0.001)
    assert best == rescaled_best
    assert importances == pytest.approx(rescaled_importances)


def test_folds_are_pooled_per_repeat_and_listed(cli, write, smooth):
    item = cli(*LINEAR, write(smooth), "--cv", 3, "--repeats", 2, "--json").json["models"]["linear"]
    errors = [run["test"]["rmse"] for run in item["runs"]]
    pooled = np.sqrt(np.square(errors).reshape(2, 3).mean(axis=1))
    assert len(set(errors)) == 6
    assert item["test"]["rmse"] == pytest.approx(pooled.mean())
