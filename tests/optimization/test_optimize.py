"""`optimize`, mostly on exact linear models, whose optima are known."""

import io
import itertools
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from grnn_cli.cli.main import run
from grnn_cli.errors import InputError
from grnn_cli.optimization.equalities import find_mixture_constraints
from grnn_cli.optimization.expression import parse_expression
from grnn_cli.optimization.objectives import ObjectiveParser

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"
INTERNAL_ERROR = "The computation failed"  # the message for an unexpected exception


def train_model(frame, directory, model="linear", *options):
    """Train on `frame`, and return the paths of the model file and the data file."""
    data_path = directory / "rows.csv"
    model_path = directory / "rows.model"
    frame.to_csv(data_path, index=False)
    arguments = ["compare", str(data_path), "--models", model, "--save", str(model_path), "-q"]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        assert run([*arguments, *options]) == 0
    return model_path, data_path


@pytest.fixture(scope="module")
def linear_files(tmp_path_factory):
    """The model and data paths for yield = 2a - b + n/2, plus 1 if kind is blue."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(150), "b (%)": rng.random(150)}).round(3)
    frame = frame.assign(n=rng.integers(1, 6, 150), kind=rng.choice(["red", "blue", "grey"], 150))
    frame["yield"] = 2 * frame.a - frame["b (%)"] + frame.n / 2 + (frame.kind == "blue")
    frame["yield"] += rng.normal(0, 0.002, 150)
    return train_model(frame, tmp_path_factory.mktemp("linear"))


@pytest.fixture
def optimize(cli, linear_files):
    return partial(cli, "optimize", *linear_files)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*a + `b c`/4", 7),
        ("-a^2 + 2**3", -1),
        ("max(a, yield, 1e1) - abs(-A) + 007", 14),
        ("b c", 4),
        ("sqrt(`b c`) * log(exp(.5))", 1),
    ],
)
def test_parse_expression_evaluates_arithmetic(text, expected):
    values = {"a": np.array(3.0), "b c": np.array(4.0), "yield": np.array(5.0)}
    assert parse_expression(text, list(values)).evaluate(values) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    ["print(a)", "a.real", "a[0]", "a a", "a if a else a", "", "(a", "a,a", "a(1)", "min(a)",
     "abs(a, a)", "abs(*a)", "a // 2", "-" * 9000 + "a"],
    ids=lambda text: text[:15],
)  # fmt: skip
def test_parse_expression_rejects_other_syntax(text):
    with pytest.raises(InputError):
        parse_expression(text, ["a"])


def test_optimize_matches_linear_program(optimize, cli, linear_files, write):
    options = [
        "--where",
        "yield >= 3.5",
        "--where",
        "a <= 3 * `b (%)`",
        "--fix",
        "n=3",
        "--anywhere",
    ]
    solutions = optimize("--minimize", "cost=3*a+`b (%)`", *options, "-o", "-").csv
    assert list(solutions) == [
        "a",
        "b (%)",
        "n",
        "kind",
        "prediction",
        "lower",
        "upper",
        "far",
        "cost",
    ]
    expected = linprog([3, 1], [[-2, 1], [1, -3]], [-1, 0], bounds=(0, 1))
    assert solutions.cost[0] == pytest.approx(expected.fun, abs=0.01)
    assert (solutions.kind[0], solutions.n[0]) == ("blue", 3)
    predicted = cli(
        "predict", linear_files[0], write(solutions), "--interval", "0.9", "-o", "-"
    ).csv
    assert predicted.prediction[0] >= 3.5
    for column in "prediction", "lower", "upper":
        assert predicted[column][0] == pytest.approx(solutions[column][0])


def test_optimize_satisfies_equalities_with_integer_features(optimize):
    options = [
        "--where",
        "a + n == 3.4",
        "--where",
        "a * `b (%)` == 0.2",
        "--bounds",
        "kind=red,grey",
    ]
    (solution,) = optimize("--maximize", "yield", *options, "--json").json["answers"]
    assert [solution["a"], solution["b (%)"]] == pytest.approx([0.4, 0.5], abs=1e-7)
    assert solution["n"] == 3
    assert solution["kind"] != "blue"


def test_optimize_applies_continuous_match_and_cautious(optimize):
    options = ["--continuous", "n", "--where", "1 <= n <= 2.5", "--anywhere"]
    assert optimize("--maximize", "yield", *options, "-o", "-").csv.n[0] == pytest.approx(2.5, 1e-3)
    assert optimize("--match", "yield=2", "-o", "-").csv.prediction[0] == pytest.approx(2, abs=1e-3)
    cautious = optimize("--minimize", "a", "--where", "yield >= 4.5", "--cautious", "-o", "-").csv
    assert 4.5 <= cautious.lower[0] < 4.502


def test_count_returns_distinct_solutions_best_first(optimize):
    solutions = optimize("--maximize", "yield", "--count", "3", "-o", "-").csv
    assert solutions.prediction.is_monotonic_decreasing
    for first, second in itertools.combinations(solutions[["a", "b (%)", "n"]].to_numpy(), 2):
        assert np.abs(first - second).max() > 0.09


def test_pareto_front_is_written_plotted_and_printed_as_one_table(optimize, tmp_path):
    output_path = tmp_path / "front.csv"
    plot_path = tmp_path / "front.svg"
    report_path = tmp_path / "front.html"
    options = ["--maximize", "yield", "--minimize", "a", "--anywhere"]
    result = optimize(*options, "-o", output_path, "--plot", plot_path, "--report", report_path)
    front = pd.read_csv(output_path)
    assert len(front) == 20
    assert front.prediction.to_numpy() == pytest.approx(2 * front.a + 3.5, abs=0.04)
    assert np.ptp(front.a) > 0.95
    assert "Pareto front" in plot_path.read_text()
    assert "20 Pareto-optimal solutions" in report_path.read_text()
    last_section = result.out.split("\n\n")[-1]
    assert last_section.startswith("20 Pareto-optimal solutions")
    assert last_section.count("upper\n") == 1  # the table is not split


def test_nearest_and_best_observations_match_data_file(optimize, linear_files):
    rows = pd.read_csv(linear_files[1])
    document = optimize("--maximize", "yield", "--fix", "n=2", "--json").json
    assert document["best_measured"][0]["row"] == rows["yield"][rows.n == 2].idxmax() + 1
    nearest = document["nearest"][0][0]
    assert nearest["inputs"] == rows.drop(columns="yield").iloc[nearest["row"] - 1].to_dict()
    assert nearest["inputs"]["a"] > 0.6


def test_trust_region_limits_solutions_unless_anywhere(cli, tmp_path):
    rng = np.random.default_rng(0)
    a = rng.random(100)
    frame = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.03, 100)})
    files = train_model(frame.assign(y=frame.a - frame.b), tmp_path)
    near = cli("optimize", *files, "--maximize", "y", "-o", "-").csv
    anywhere = cli("optimize", *files, "--maximize", "y", "--anywhere", "-o", "-").csv
    assert near.prediction[0] < 0.15 < 0.9 < anywhere.prediction[0]
    assert (near.far[0], anywhere.far[0]) == (0, 1)


@pytest.mark.parametrize("row_count", [8, 200])
def test_find_mixture_constraints_tolerates_rounding(row_count):
    rng = np.random.default_rng(0)
    components = [
        rng.dirichlet([1] * 3, row_count).round(2),
        100 * rng.dirichlet([2] * 2, row_count),
    ]
    independent = rng.random((row_count, 2))
    features = dict(zip("abcdefg", np.hstack([*components, independent]).T, strict=True))
    constraints = find_mixture_constraints(features, ObjectiveParser(features, rng))
    assert {constraint.text.split(" (")[0] for constraint in constraints} == {
        "a + b + c == 1",
        "d + e == 100",
    }
    weighted_sum = {"f": independent[:, 0], "g": independent[:, 1], "h": 2 - 2 * independent[:, 0]}
    assert not find_mixture_constraints(weighted_sum, ObjectiveParser(weighted_sum, rng))


def test_optimize_preserves_sum_of_integer_mixture(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.multinomial(100, rng.dirichlet([1] * 3, 60)), columns=list("abc"))
    files = train_model(frame.assign(y=3 * frame.a + 2 * frame.b + frame.c), tmp_path)
    options = ["--bounds", "a=:40.5", "--where", "b <= 2 * c + 1", "--anywhere"]
    solutions = cli("optimize", *files, "--maximize", "y", *options, "-o", "-").csv
    assert solutions.iloc[0, :3].tolist() == [40, 40, 20]


def test_candidates_are_ranked_by_prediction(optimize, cli, linear_files, write):
    rows = pd.read_csv(linear_files[1]).drop(columns="yield").head(40)
    rows.loc[40] = [9.0, 0.0, 5, "blue"]
    predicted = cli("predict", linear_files[0], path := write(rows), "-o", "-").csv
    expected = predicted[(rows.n >= 3) & (rows.a < 9)].nlargest(3, "prediction").row.tolist()
    options = ["--maximize", "yield", "--candidates", path, "--bounds", "n=3:", "--count", "3"]
    result = optimize(*options, "-o", "-")
    assert result.csv.row.tolist() == expected
    assert "Excluded 1 of 27 candidates as too far" in result.err
    assert optimize(*options, "--anywhere", "-o", "-").csv.row[0] == 41


@pytest.mark.parametrize("model", ["linear", "grnn"])
def test_explore_proposes_unsampled_optimum_from_eight_rows(cli, tmp_path, write, model):
    x = np.array([0.0, 0.1, 0.2, 0.3, 0.35, 0.8, 0.9, 1.0])
    files = train_model(pd.DataFrame({"x": x, "y": -((x - 0.58) ** 2)}), tmp_path, model)
    explore = partial(cli, "optimize", *files, "--maximize", "y", "--explore", "-o", "-")
    experiments = explore("--count", "3").csv
    assert 0.45 < experiments.x[0] < 0.75
    assert np.diff(np.sort(experiments.x)).min() > 0.04
    assert (experiments.lower < experiments.upper).all()
    selected = explore(
        "--count", "9", "--candidates", write({"x": [0.8, 0.05, 0.6, 0.6, 0.35]})
    ).csv
    assert selected.row.tolist() == [3, 2]  # no duplicate, and no observed point


def test_explore_satisfies_constraint_on_another_target(cli, tmp_path):
    x = np.linspace(0, 1, 12)
    files = train_model(pd.DataFrame({"x": x, "y": x, "z": x**2}), tmp_path, "linear", "-t", "y,z")
    options = ["--maximize", "y", "--where", "z <= 0.36", "--explore", "-o", "-"]
    assert cli("optimize", *files, *options).csv.x[0] == pytest.approx(0.59, abs=0.04)


def test_optimize_maximizes_class_probability(cli, samples, tmp_path):
    files = train_model(pd.read_csv(samples / "iris.csv"), tmp_path)
    solutions = cli("optimize", *files, "--maximize", "p_versicolor", "-o", "-").csv
    assert solutions.prediction[0] == "versicolor"
    assert solutions.p_versicolor[0] > 0.95


def test_optimize_improves_on_training_rows_of_format_1_model(cli):
    files = FORMAT_1 / "blend.model", FORMAT_1 / "table.csv"
    solutions = cli("optimize", *files, "--maximize", "y", "-o", "-").csv
    assert solutions.prediction[0] >= cli("predict", *files, "-o", "-").csv.prediction.max()


@pytest.mark.parametrize(
    ("options", "expected_text", "absent_text"),
    [
        ("--where a>=.8 --where n<=4 --where a<=.2", "'a>=.8' together with --where 'a<=.2'", "n<"),
        (
            "--where yield>=50 --where a>=.1",
            "'yield>=50'. At the closest point, the left side is 5.",
            "a>=",
        ),
        ("--fix a=30", "--anywhere", "--bounds"),
        ("--where n==2.5", "--continuous", "--anywhere"),
        ("--where a<1", "<=, >= or ==", INTERNAL_ERROR),
        ("--where kind>=1", "is categorical", INTERNAL_ERROR),
        ("--bounds a=2:1", "above the upper bound", INTERNAL_ERROR),
        ("--bounds n=1.2:1.8", "no integer", INTERNAL_ERROR),
        ("--fix kind=pink", "'blue', 'grey', 'red'", INTERNAL_ERROR),
        ("--fix a=high", "not a number", "--at"),
        ("--fix a=1 --bounds a=0:1", "already set", INTERNAL_ERROR),
        ("--minimize yeild", "Did you mean 'yield'", INTERNAL_ERROR),
        ("--minimize yield", "already an objective", INTERNAL_ERROR),
        ("--explore --cautious", "--cautious is not supported", INTERNAL_ERROR),
    ],
)
def test_optimize_reports_invalid_or_infeasible_options(
    optimize, options, expected_text, absent_text
):
    result = optimize("--maximize", "yield", *options.split())
    assert result.code == 2
    assert expected_text in result.err
    assert absent_text not in result.err


def test_brackets_and_backticks_quote_names_identically(cli, write, smooth, tmp_path):
    data = write(smooth.rename(columns={"a": "T [°C] <in>", "b": "Fly ash"}))
    cli("compare", data, "--models", "linear", "--save", model := tmp_path / "linear.model")
    solutions = [
        cli("optimize", model, data, "--maximize", "y", "--where", constraint, "--json").json[
            "answers"
        ]
        for constraint in ("[T [°C] <in>] + [fly ash] <= 1", "`T [°C] <in>` + `Fly ash` <= 1")
    ]
    assert solutions[0] == solutions[1]
    assert solutions[0][0]["T [°C] <in>"] + solutions[0][0]["Fly ash"] <= 1 + 1e-9
