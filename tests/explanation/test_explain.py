"""Shapley values, ALE and permutation importance against known results; the `explain` command."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.encoding import Encoder
from grnn_cli.explanation import budget, row_sample
from grnn_cli.explanation.ale import AleExplainer
from grnn_cli.explanation.background import PredictedRows, select_background
from grnn_cli.explanation.permutation import compute_permutation_importance
from grnn_cli.explanation.shapley import ShapleyExplainer
from grnn_cli.models.base import FitResult, Model, TrainingSet
from grnn_cli.validation.splits import SplitConstraints

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"
TABLE = FIXTURES / "table.csv"


def predict_with_interactions(x):
    """Two outputs, with interactions of three features. Columns after the fourth are unused."""
    a, b, c, d = x[:, :4].T
    return np.column_stack([a * b * c + np.sin(d), np.maximum(a + b, c * d)])


def compute_shapley_values(
    predict, x, background, permutation_count=None, feature_index=None, background_size=10**6
):
    """Return the Shapley values of `x`, and the base value."""
    reference = PredictedRows(background, predict(background))
    explainer = ShapleyExplainer(
        predict=predict,
        feature_index=np.arange(x.shape[1]) if feature_index is None else np.array(feature_index),
        background=select_background(reference, background_size, seed=0),
        permutation_count=permutation_count,
    )
    rows = reference if x is background else PredictedRows(x, predict(x))
    return explainer.compute_values(rows), explainer.background.base_value


def compute_brute_force_values(predict, row, background, feature_index):
    """Average the marginal contributions over all permutations of the features."""
    all_permutations = list(permutations(set(feature_index)))
    values = np.zeros((max(feature_index) + 1, 2))
    for permutation in all_permutations:
        x = background.copy()
        for feature in permutation:
            previous_mean = predict(x).mean(axis=0)
            columns = np.equal(feature_index, feature)
            x[:, columns] = row[columns]
            values[feature] += predict(x).mean(axis=0) - previous_mean
    return values / len(all_permutations)


def sample_normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("feature_index", [[0, 1, 2, 3], [0, 1, 1, 2], [0, 0, 0, 0]])
def test_exact_shapley_values_equal_mean_over_all_permutations(feature_index):
    background = sample_normal(7, 4).round()  # so that rows share some values
    for x in (sample_normal(3, 4), background):
        expected = [
            compute_brute_force_values(predict_with_interactions, row, background, feature_index)
            for row in x
        ]
        values, _ = compute_shapley_values(
            predict_with_interactions, x, background, feature_index=feature_index
        )
        assert values == pytest.approx(np.array(expected))


@pytest.mark.parametrize("permutation_count", [None, 300])
def test_shapley_values_match_shap_package(permutation_count):
    shap = pytest.importorskip("shap")
    x = sample_normal(3, 5)
    background = sample_normal(20, 5)
    expected = shap.KernelExplainer(predict_with_interactions, background).shap_values(
        x, l1_reg=False, silent=True
    )
    tolerance = 0.03 if permutation_count else 1e-9
    values, _ = compute_shapley_values(predict_with_interactions, x, background, permutation_count)
    assert values == pytest.approx(expected, abs=tolerance)


def test_sampled_shapley_values_are_additive_ignore_unused_features_and_converge():
    x = sample_normal(40, 6).round(0)
    exact, _ = compute_shapley_values(predict_with_interactions, x, x)
    errors = []
    for permutation_count in (1, 16):
        values, base = compute_shapley_values(predict_with_interactions, x, x, permutation_count)
        assert base + values.sum(axis=1) == pytest.approx(predict_with_interactions(x))
        assert np.abs(values[:, 4:]).max() < 1e-12
        errors.append(np.linalg.norm(values - exact) / np.linalg.norm(exact))
    assert errors[1] < min(0.04, errors[0] / 3)


def test_small_background_is_exact_for_linear_model():
    x = np.exp(sample_normal(500, 12))
    coefficients = np.arange(12.0)
    values, base = compute_shapley_values(
        lambda x: x @ coefficients[:, None], x[:5], x, permutation_count=1, background_size=25
    )
    assert values[:, :, 0] == pytest.approx(coefficients * (x[:5] - x.mean(axis=0)))
    assert base == pytest.approx((x @ coefficients).mean())


def build_ale_explainer(predict, **columns):
    frame = pd.DataFrame(columns)
    encoder = Encoder.fit(frame)
    values = frame.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    sample = row_sample.RowSample(
        source="",
        total_row_count=len(frame),
        row_numbers=frame.index,
        x=encoder.encode(frame),
        values=values.to_numpy(float),
    )
    return AleExplainer(lambda x: predict(*x.T)[:, None], encoder, sample, output_count=1)


def test_ale_ignores_predictions_outside_correlated_data():
    a, noise = np.random.default_rng(0).uniform(-1, 1, (2, 500))

    def predict(a, b):
        return a**2 - b + 100 * (abs(a - b) > 0.4)

    explainer = build_ale_explainer(predict, a=a, b=a + 0.05 * noise)
    curve = explainer.compute_curve(0)
    assert curve.effects[:, 0] == pytest.approx(curve.points**2 - (a**2).mean(), abs=0.01)
    surface = explainer.compute_surface(0, 1).effects[:, :, 0]
    assert np.isnan(surface[0, -1]) and np.isfinite(surface.diagonal()).all()


def test_ale_compares_only_similar_categories():
    codes = np.arange(90) % 3
    size = np.array([0.0, 2.0, 1.0])[codes]

    def predict(p, q, r, size):
        return 5 * q + r + 100 * (abs(2 * q + r - size) > 1)

    kind = pd.Categorical.from_codes(codes, list("pqr"))
    curve = build_ale_explainer(predict, kind=kind, size=size).compute_curve(0)
    assert curve.effects[np.argsort(curve.points), 0] == pytest.approx([-2, 3, -1])


@pytest.mark.parametrize("strength", [0, 1])
def test_ale_surface_recovers_function_and_interaction(strength):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 2000))

    def predict(a, b):
        return a + strength * 3 * a * b

    surface = build_ale_explainer(predict, a=a, b=b).compute_surface(0, 1)
    expected = predict(*np.meshgrid(*surface.points, indexing="ij")) - predict(a, b).mean()
    assert surface.effects[:, :, 0] == pytest.approx(expected, abs=0.35 * strength + 1e-9)
    assert surface.interaction[0] == pytest.approx(0.75 * strength, abs=0.03)


def test_ale_surface_detects_interaction_with_binary_feature():
    a = np.linspace(-1, 1, 400)
    flag = np.arange(400) % 4 == 0
    surface = build_ale_explainer(
        lambda a, flag: a * (flag - 0.25), a=a, flag=flag * 1.0
    ).compute_surface(0, 1)
    assert surface.interaction[0] > 0.99


def test_direction_depends_on_others_for_pure_interaction(cli, write, tmp_path):
    a, b = (grid.ravel() for grid in np.mgrid[-1:1:7j, -1:1:7j])
    data = write({"a": a, "b": b, "y": a * b})
    model = tmp_path / "product.model"
    cli("grnn", "fit-predict", data, "--spread", 0.3, "--save", model)
    features = cli("explain", model, data, "--json").json["outputs"][0]["inputs"]
    assert [feature["direction"] for feature in features] == ["depends on others"] * 2
    assert features[0]["share"] == pytest.approx(0.5)


def test_permutation_importance_is_computed_per_target():
    class LinearModel(Model):
        def predict(self, x):
            return x * [1, 1000]

    x = sample_normal(300, 2)
    y = LinearModel().predict(x)
    training = TrainingSet(
        x, y, SplitConstraints(np.arange(300)), ("a", "b"), np.arange(2), np.zeros(2, bool)
    )
    fits = {"linear": FitResult(LinearModel(), y)}
    first, second = compute_permutation_importance(training, fits, x, y)["linear"].by_target
    assert first == pytest.approx({"a": 2**0.5, "b": 0}, rel=0.15)
    assert second == pytest.approx({"a": 0, "b": 1000 * 2**0.5}, rel=0.15)


@pytest.fixture
def linear_data():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(1, 2, (3, 60))
    kind = rng.choice(["p", "q", "r"], 60)
    return pd.DataFrame({"a": a, "b": -b, "c": c, "kind": kind, "y": 6 * a + 3 * b + (kind == "q")})


@pytest.fixture
def train_linear_model(cli, write, tmp_path):
    def train_model(frame, *arguments):
        data = write(frame)
        model = tmp_path / "linear.model"
        run = cli("compare", data, "--models", "linear", "--save", model, *arguments)
        assert run.code == 0, run.err
        return model, data

    return train_model


def test_explain_recovers_linear_effects(cli, train_linear_model, linear_data):
    model, data = train_linear_model(linear_data)
    values = cli("explain", model, data, "-o", "-").csv
    assert list(values) == ["row", "base", "a", "b", "c", "kind", "prediction"]
    assert values.row.tolist() == list(range(1, 61))
    assert values.b.to_numpy() == pytest.approx(
        -3 * (linear_data.b - linear_data.b.mean()), abs=0.01
    )
    is_q = linear_data.kind == "q"
    assert values.kind.to_numpy() == pytest.approx(is_q - is_q.mean(), abs=0.01)
    a, b, kind, c = cli("explain", model, data, "--json").json["outputs"][0]["inputs"]
    assert [feature["name"] for feature in (a, b, kind, c)] == ["a", "b", "kind", "c"]
    assert a["importance"] == pytest.approx(values.a.abs().mean())
    assert (a["direction"], b["direction"], kind["mean_impact"]) == ("rises", "falls", None)
    assert a["mean_impact"] == pytest.approx(6 * 0.2 * linear_data.a.mean(), rel=0.01)
    assert b["mean_impact"] == pytest.approx(-3 * 0.2 * linear_data.b.abs().mean(), rel=0.01)
    lines = cli("explain", model, data).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[-4] == "The predicted y depends most on a, then b, then kind."
    assert "higher where kind is q" in lines[-1]


@pytest.mark.parametrize(
    "name", ["grnn", "bp", "ga-bp", "rbf", "blend", "mean", "pnn", "bp-classes"]
)
def test_explain_values_sum_to_predictions_of_format_1_models(cli, write, name):
    frame = pd.read_csv(TABLE).head(12)
    frame.loc[2, "a"] = np.nan
    model = FIXTURES / f"{name}.model"
    data = write(frame)
    values = cli("explain", model, data, "-o", "-").csv
    predicted = cli("predict", model, data, "-o", "-").csv
    assert values.loc[:, "base":].iloc[:, :-1].sum(axis=1).to_numpy() == pytest.approx(
        values.prediction
    )
    columns = "p_" + values["class"] if "class" in values else ["prediction"] * len(values)
    expected = [predicted.at[row - 1, key] for row, key in zip(values.row, columns, strict=True)]
    assert values.prediction.tolist() == pytest.approx(expected)


def test_explain_reports_each_target_separately(cli, train_linear_model, write, linear_data):
    model, _ = train_linear_model(
        linear_data.assign(z=100 * linear_data.c).rename(columns={"a": "base"}), "-t", "y,z"
    )
    data = write(linear_data.rename(columns={"a": "base"}).drop(columns="y"), "new.csv")
    outputs = cli("explain", model, data, "--json").json["outputs"]
    top_features = [(output["target"], output["inputs"][0]["name"]) for output in outputs]
    assert top_features == [("y", "base"), ("z", "c")]
    values = cli("explain", model, data, "-o", "-", "-t", "z").csv
    assert list(values)[:4] == ["row", "target", "base", "base_input"]
    assert values.c.to_numpy() == pytest.approx(
        100 * (linear_data.c - linear_data.c.mean()), abs=0.1
    )


def test_explain_defaults_to_positive_class(cli, train_linear_model, linear_data):
    model, data = train_linear_model(
        linear_data.assign(y=np.where(linear_data.a > 1.7, "churned", "retained"))
    )
    (output,) = cli("explain", model, data, "--json").json["outputs"]
    assert (output["class"], output["inputs"][0]["direction"]) == ("churned", "rises")


def test_explain_requires_background_for_single_row(cli, train_linear_model, write, linear_data):
    model, data = train_linear_model(linear_data)
    single_row = write(linear_data.head(1), "one.csv")
    assert "--background" in cli("explain", model, single_row).err
    values = cli("explain", model, single_row, "--background", data, "-o", "-").csv
    pd.testing.assert_frame_equal(values, cli("explain", model, data, "-o", "-").csv.head(1))


def test_explain_samples_large_file_and_warns(
    cli, train_linear_model, write, linear_data, monkeypatch
):
    model, _ = train_linear_model(linear_data)
    large_data = pd.concat([linear_data] * 50, ignore_index=True).sort_values("a")
    data = write(large_data, "large.csv")
    monkeypatch.setattr(row_sample, "CELLS_PER_CHUNK", 1)
    monkeypatch.setattr(budget, "FLOP_BUDGET", 5e6)
    assert "a random 30 of the 3,000 rows" in cli("explain", model, data).out
    run = cli("explain", model, data, "-o", "-")
    assert "--rows all" in run.err and len(run.csv) < 500 and run.csv.row.max() > 2800
    a = large_data.a.to_numpy()[run.csv.row - 1]
    assert run.csv.a.to_numpy() == pytest.approx(6 * (a - large_data.a.mean()), abs=0.4)
    assert len(cli("explain", model, data, "-o", "-", "--rows", "all").csv) == 3000


def test_sampling_error_estimate_is_close_to_true_error(cli, monkeypatch):
    command = "explain", FIXTURES / "grnn.model", TABLE
    exact = cli(*command, "-o", "-").csv[["a", "b", "colour"]]
    monkeypatch.setattr(budget, "MIN_BACKGROUND_ROWS", 6)
    monkeypatch.setattr(budget, "FLOP_BUDGET", 1e6)
    approximate = cli(*command, "--rows", "all", "-o", "-").csv[["a", "b", "colour"]]
    reported_error = cli(*command, "--rows", "all", "--json").json["sampling"]["error"]
    high_effort = cli(*command, "--rows", "all", "--effort", 4, "--json").json["sampling"]
    assert high_effort["background_rows"] > 20 and high_effort["error"] < reported_error / 1.5
    assert 0.5 < reported_error / (np.linalg.norm(approximate - exact) / np.linalg.norm(exact)) < 2


def test_explain_writes_charts_and_their_data(cli, train_linear_model, linear_data, tmp_path):
    model, data = train_linear_model(linear_data[["a", "kind"]].assign(y=6 * linear_data.a))
    arguments = "--pair", "a,kind", "--label", "a=Dose (mg)", "--plot-format", "svg"
    run = cli("explain", model, data, *arguments, "--plot", f"{tmp_path}/charts/")
    assert run.code == 0, run.err
    stems = {"importance", "shapley", "mean-impact", "surface-a-kind", "effect-a", "effect-kind"}
    assert {path.stem for path in (tmp_path / "charts").glob("*.svg")} == stems
    assert "Dose (mg)" in (tmp_path / "charts/effect-a.svg").read_text(encoding="utf-8")
    curve = pd.read_csv(tmp_path / "charts/effect-a.csv")
    assert np.polyfit(curve.value, curve.effect, 1)[0] == pytest.approx(6, rel=0.01)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("forecast", (), "series"),
        ("linear", ("--pair", "a,a"), "two different features"),
        ("linear", ("--pair", "a,z"), "'colour'"),
        ("linear", ("--rows", "0"), "--rows"),
        ("pnn", ("--target", "mauve"), "classes"),
    ],
)
def test_explain_rejects_invalid_arguments(cli, model, arguments, message):
    run = cli("explain", FIXTURES / f"{model}.model", TABLE, *arguments)
    assert run.code == 2 and message in run.err
