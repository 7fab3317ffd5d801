import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from grnn_cli import estimators

QUICK_BP = {"hidden": 4, "epochs": 20}
QUICK_GA = QUICK_BP | {"population": 2, "generations": 1}


@pytest.mark.parametrize(
    "estimator",
    [
        estimators.GRNNRegressor(widths="single"),
        estimators.PNNClassifier(widths="single"),
        estimators.BPRegressor(**QUICK_BP),
        estimators.BPClassifier(**QUICK_BP),
        estimators.GPRegressor(),
        estimators.GPClassifier(),
        estimators.GABPRegressor(**QUICK_GA),
        estimators.GABPClassifier(**QUICK_GA),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_pass_scikit_learn_checks(estimator):
    outcomes = check_estimator(estimator, on_skip=None, on_fail=None)
    # Copies of a row are held out together, so a weight is not the same as repeating it.
    failed = [
        o for o in outcomes if o["status"] == "failed" and "weight_equiv" not in o["check_name"]
    ]
    assert [(o["check_name"], o["exception"]) for o in failed] == []


@pytest.mark.parametrize(
    ("estimator", "command"),
    [
        (estimators.GRNNRegressor(random_state=3), "grnn fit-predict --seed 3"),
        (estimators.BPRegressor(hidden=(4, 3)), "bp train --hidden 4,3"),
        (estimators.GABPRegressor(generations=1), "ga-bp train --generations 1"),
    ],
)
def test_regressors_predict_what_the_command_does(cli, write, smooth, estimator, command):
    data, x = write(smooth.round(6)), smooth.round(6)[["a", "b", "c"]]
    expected = cli(*command.split(), data, "--predict", data, "-o", "-").csv.prediction
    np.testing.assert_allclose(estimator.fit(x, smooth.y.round(6)).predict(x), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "command"),
    [(estimators.PNNClassifier(), "pnn fit-predict"), (estimators.BPClassifier(), "bp train")],
)
def test_classifiers_predict_what_the_command_does(cli, write, samples, estimator, command):
    iris = pd.read_csv(samples / "iris.csv")
    x, y = iris.iloc[:, :4], iris.species.map({"setosa": 10, "versicolor": 2, "virginica": 3})
    data = write(x.assign(y=y))
    expected = cli(
        *command.split(), data, "--task", "classification", "--predict", data, "-o", "-"
    ).csv
    np.testing.assert_allclose(
        estimator.fit(x, y).predict_proba(x), expected[["p_2", "p_3", "p_10"]], atol=1e-12
    )
    assert (estimator.predict(x) == expected.prediction).all()


def test_estimator_works_in_pipeline_and_grid_search(smooth):
    pipeline = make_pipeline(StandardScaler(), estimators.GRNNRegressor())
    search = GridSearchCV(pipeline, {"grnnregressor__sigma": [1e-3, 0.2, 30]}, cv=3)
    assert search.fit(smooth[["a", "b"]], smooth.y).best_params_ == {"grnnregressor__sigma": 0.2}


def test_random_state_follows_scikit_learn(smooth):
    def predictions(state):
        network = estimators.BPRegressor(hidden=2, epochs=2, random_state=state)
        return tuple(network.fit(smooth[["a", "b"]], smooth.y).predict(smooth[["a", "b"]][:2]))

    assert predictions(np.random.RandomState(0)) == predictions(np.random.RandomState(0))
    assert predictions(None) != predictions(None)


def fit_and_predict(estimator, table):
    features = table[["a", "b"]]
    return estimator.fit(features, table.y).predict(features[:3]).tolist()


@pytest.mark.parametrize("to_numpy", [np.int64, np.uint8, np.array])
def test_numpy_integers_equal_python_integers(smooth, to_numpy):
    parameters = QUICK_GA | {"random_state": 3, "n_jobs": 2}
    converted = {name: to_numpy(value) for name, value in parameters.items()}
    expected = fit_and_predict(estimators.GABPRegressor(**parameters), smooth)
    assert fit_and_predict(estimators.GABPRegressor(**converted), smooth) == expected


@pytest.mark.parametrize("to_numpy", [np.float32, np.longdouble, np.array])
def test_numpy_floats_equal_python_floats(smooth, to_numpy):
    expected = fit_and_predict(estimators.GRNNRegressor(sigma=0.5), smooth)
    assert fit_and_predict(estimators.GRNNRegressor(sigma=to_numpy(0.5)), smooth) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [("epochs", np.float64(2)), ("n_jobs", 1.5), ("n_jobs", "2"), ("random_state", np.int8(-1))],
)
def test_invalid_integer_parameter_is_named(smooth, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        fit_and_predict(estimators.BPRegressor(**{name: value}), smooth)
