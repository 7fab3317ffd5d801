"""The properties that every model in the registry must have."""

import io
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

from grnn_cli.experiment.result import RequestedOutputs
from grnn_cli.experiment.tabular.experiment import run_tabular_experiment
from grnn_cli.experiment.tabular.fitting import fit_samples
from grnn_cli.experiment.tabular.setup import TabularSetup
from grnn_cli.options.data import EvaluationOptions
from grnn_cli.options.experiment import ExperimentConfig, ModelSelectionOptions
from grnn_cli.options.models import GeneticOptions
from grnn_cli.options.registry import CLASSIFICATION, MODELS, REGRESSION
from grnn_cli.serialization.format import ModelFile, read_model, write_model

pytestmark = pytest.mark.xdist_group("contract")  # the tests reuse cached fits
MODEL_TASKS = [(name, task) for name, spec in MODELS.items() for task in spec.tasks]
MODEL_TASKS.remove(("naive", REGRESSION))  # it needs ordered rows, and is tested with their splits
TRAINING_ROWS = 60


def make_dataset(task):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (100, 2)), columns=["a", "b"])
    frame["kind"] = rng.choice(["x", "y", "z"], 100)
    y = np.sin(frame.a) + frame.b + (frame.kind == "x") + rng.normal(0, 0.1, 100)
    frame.loc[::13, "a"] = np.nan
    return frame.assign(y=pd.qcut(y, 3, ["low", "middle", "high"]) if task == CLASSIFICATION else y)


def make_config(task, frame, directory):
    frame[:TRAINING_ROWS].to_csv(f"{directory}/data.csv", index=False)
    frame[TRAINING_ROWS:].to_csv(f"{directory}/test.csv", index=False)
    names = [name for name, model_task in MODEL_TASKS if model_task == task]
    return ExperimentConfig(
        "compare",
        f"{directory}/data.csv",
        ModelSelectionOptions(",".join(names)),
        genetic=GeneticOptions(population=6, generations=2),
        evaluation=EvaluationOptions(test=f"{directory}/test.csv"),
    )


@cache
def fit_all_models(task):
    """Return the fitted models of `task`, and the test samples."""
    with TemporaryDirectory() as directory:
        config = make_config(task, make_dataset(task), directory)
        setup = TabularSetup.from_config(config)
    learners = config.create_learners(setup.models)
    models = fit_samples(setup.data.samples, setup.constraints, setup.schema, learners, 0)
    return models, setup.test.samples


@cache
def run_modified_experiment(task, modification):
    frame = make_dataset(task)
    if modification == "units":
        frame = frame.assign(a=1000 * frame.a + 5e8, b=frame.b / 1000)
    if modification == "test rows":
        frame.loc[TRAINING_ROWS:, "y"] = frame.y[TRAINING_ROWS:].to_numpy()[::-1]
        frame.loc[99, ["a", "b", "kind"]] = 1e9, -1e9, "unseen"
    with TemporaryDirectory() as directory:
        return run_tabular_experiment(make_config(task, frame, directory), RequestedOutputs())


def predict_test_rows(name, task):
    models, test_samples = fit_all_models(task)
    return models.build_pipeline(name).predict(test_samples, "").mean


@pytest.mark.parametrize(("name", "task"), MODEL_TASKS)
def test_model_predicts_valid_shapes_and_beats_mean(name, task):
    models, test_samples = fit_all_models(task)
    training = models.training
    predictions = predict_test_rows(name, task)
    y_true = models.encode_targets(test_samples)
    assert predictions.shape == y_true.shape
    assert np.isfinite(predictions).all()
    expected_shape = len(training.validation_indices), y_true.shape[1]
    assert models.fits[name].oof_predictions.shape == expected_shape
    if task == CLASSIFICATION:
        np.testing.assert_allclose(predictions.sum(axis=1), 1)
    if name != "mean":
        baseline_error = training.compute_error(predict_test_rows("mean", task), y_true)
        assert training.compute_error(predictions, y_true) < 0.8 * baseline_error


@pytest.mark.parametrize(("name", "task"), MODEL_TASKS)
def test_model_predicts_equally_after_reload(name, task, tmp_path):
    models, test_samples = fit_all_models(task)
    stream = io.BytesIO()
    write_model(ModelFile(models.build_pipeline(name), {}), stream)
    (tmp_path / "model").write_bytes(stream.getvalue())
    reloaded = read_model(tmp_path / "model").predictor.predict(test_samples, "")
    np.testing.assert_array_equal(reloaded.mean, predict_test_rows(name, task))


@pytest.mark.parametrize(("name", "task"), MODEL_TASKS)
def test_model_without_quantization_is_same_function(name, task):
    models, test_samples = fit_all_models(task)
    prediction = models.build_pipeline(name).without_quantization().predict(test_samples, "")
    np.testing.assert_allclose(prediction.mean, predict_test_rows(name, task), atol=2e-3)


@pytest.mark.parametrize("modification", ["test rows", "units"])
@pytest.mark.parametrize(("name", "task"), MODEL_TASKS)
def test_model_is_independent_of_test_rows_and_units(name, task, modification):
    models, _ = fit_all_models(task)
    expected = predict_test_rows(name, task)[:-1]
    actual = run_modified_experiment(task, modification).predictions[name][:-1]
    if task == CLASSIFICATION:
        assert list(actual) == [models.labels[index] for index in expected.argmax(axis=1)]
    else:
        tolerance = 1e-6 if modification == "units" else 0
        np.testing.assert_allclose(actual, expected[:, 0], rtol=0, atol=tolerance)
