"""Choosing a split by time, drift, subjects or duplicates."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.column_roles import infer_schema
from grnn_cli.io.table import Table
from grnn_cli.options.data import ColumnOptions, EvaluationOptions
from grnn_cli.validation import splits
from grnn_cli.validation.splits import SplitConstraints
from grnn_cli.validation.strategy import choose_split_strategy
from tests.validation.datasets import (
    INDEPENDENT_DATASETS,
    LEAKY_DATASETS,
    build_frame,
    generate_subjects,
    generate_visits,
    generate_walk,
    shuffle_rows,
    to_dates,
)

GRNN = ("grnn", "fit-predict")
LINEAR = ("compare", "--models", "linear")
STEPS = np.arange(60)
TIMES = {
    "twice": {"date": to_dates(STEPS // 2)},
    "uneven": {"stamp": to_dates(STEPS**2 / 7).round("s")},
    "by store": {"date": to_dates(STEPS // 3), "store": list("ABC") * 20},
    "date and hour": {"date": to_dates(STEPS // 24), "hour": STEPS % 24},
    "year and month": {"year": 2000 + STEPS // 12, "month": 1 + STEPS % 12},
    "digits": {"day": to_dates(STEPS).strftime("%Y%m%d")},
    "years": {"year": 1950 + STEPS},
    "years by country": {"year": 1990 + STEPS // 3, "country": list("ABC") * 20},
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def choose_strategy(rows):
    table = Table.from_frame(rows, "rows")
    schema = infer_schema(table, ColumnOptions(), [], None)
    return choose_split_strategy(
        schema.read_labeled_samples(table), schema.is_classification, EvaluationOptions(), table
    )


def get_test_rows(run):
    return run.csv.row.to_numpy() - 1


def compute_nearest_neighbor_r2(rows, train, test):
    """A plain model that memorises, and so profits from every leak."""
    x = rows.select_dtypes("number").drop(columns="y").to_numpy(float)
    x, y = x / x.std(axis=0), rows.y.to_numpy()
    nearest = ((x[test, None] - x[train]) ** 2).sum(axis=2).argmin(axis=1)
    # A known store's level does carry over into its future, so only the rest is judged.
    latest = rows.iloc[test]
    level = latest.groupby("store").y.transform("mean") if "store" in rows else latest.y.mean()
    return 1 - ((y[test] - y[train][nearest]) ** 2).mean() / ((latest.y - level) ** 2).mean()


@pytest.mark.parametrize("name", LEAKY_DATASETS)
def test_strategy_prevents_leakage(name):
    chosen_scores, random_scores = [], []
    for seed in range(5):
        rows = LEAKY_DATASETS[name](np.random.default_rng(seed), 300)
        for scores, constraints in (
            (chosen_scores, choose_strategy(rows).constraints),
            (random_scores, SplitConstraints(np.arange(len(rows)))),
        ):
            scores.append(
                compute_nearest_neighbor_r2(
                    rows, *splits.make_test_splits(constraints, EvaluationOptions())[0]
                )
            )
    assert (
        np.median(chosen_scores) < 0.1 and np.median(chosen_scores) < np.median(random_scores) - 0.3
    )


@pytest.mark.parametrize("name", INDEPENDENT_DATASETS)
def test_strategy_is_random_for_sorted_and_designed_tables(name):
    for rows in (48, 120, 600):
        assert not choose_strategy(
            INDEPENDENT_DATASETS[name](np.random.default_rng(rows), rows)
        ).reasons


@pytest.mark.parametrize("name", ["walks", "numbered patients", "copies"])
def test_strategy_prevents_leakage_for_grnn(cli, write, rng, name):
    run = cli(*GRNN, write(LEAKY_DATASETS[name](rng, 200)), "--widths", "single", "--json")
    assert run.json["models"]["grnn"]["test"]["r2"] < 0.3
    assert run.err.count("overrides that") == 1


@pytest.mark.parametrize("form", TIMES)
def test_strategy_holds_out_latest_times_in_any_row_order(cli, write, rng, form):
    rows = shuffle_rows(build_frame(rng.normal(size=(60, 3)), **TIMES[form]), rng)
    run = cli(*LINEAR, write(rows), "-o", "-")
    assert sorted(rows.index[get_test_rows(run)]) == list(range(48, 60))
    assert "latest rows (12 of 60" in run.err and "--shuffle" in run.err


def test_ordered_split_adds_naive_baseline(cli, write, rng):
    rows = build_frame(generate_walk(rng, 100))
    naive = cli(*LINEAR, write(rows), "--json").json["models"]["naive"]
    assert naive["test"]["mae"] == pytest.approx((rows.y[80:] - rows.y[79]).abs().mean())
    assert "naive" not in cli(*LINEAR, write(rows), "--shuffle", "--json").json["models"]
    assert "no order" in cli("compare", write(rows), "--shuffle", "--models", "naive").err


def test_drift_is_detected_with_missing_features(rng):
    rows = build_frame(generate_walk(rng, 900))
    gaps = rows.drop(columns="y").mask(rng.random((900, 4)) < 0.15)
    assert choose_strategy(gaps.assign(y=rows.y)).constraints.times is not None


def test_blank_date_is_filled_forward(cli, write, rng):
    rows = build_frame(
        rng.normal(size=(60, 3)), date=to_dates(STEPS).where(~np.isin(STEPS, (7, 55)))
    )
    assert get_test_rows(cli(*LINEAR, write(rows), "-o", "-")).tolist() == list(range(48, 60))


def test_descriptive_year_is_not_a_time(rng):
    assert not choose_strategy(
        build_frame(rng.normal(size=(90, 3)), year=rng.integers(2000, 2012, 90))
    ).reasons


def test_repeated_identifier_is_group_and_not_feature(cli, write, rng):
    rows = shuffle_rows(generate_subjects(rng, 100, "patient_id", int), rng)
    result, requested = (cli(*LINEAR, write(rows), *f, "-o", "-") for f in ([], ["--group", 1]))
    assert result.out == requested.out and (result.csv.patient_id.value_counts() == 5).all()
    for flags in (["--group", "none"], ["--features", "patient_id,x0"]):
        result = cli(*LINEAR, write(rows), *flags, "--json").json
        assert "patient_id" in result["data"]["features"]
    assert "groups" in cli(*LINEAR, write(rows), "--drop", 1, "--json").json["scored_on"]


def test_consecutive_subjects_are_held_out_last(cli, write, rng):
    keys, values = generate_visits(rng, 100)
    rows = build_frame(values, subject=keys, date=to_dates(3 * keys + np.arange(100) % 5))
    assert get_test_rows(cli(*LINEAR, write(rows), "-o", "-")).tolist() == list(range(80, 100))


def test_flags_override_strategy(cli, write, rng):
    for rows, flags in (
        (build_frame(generate_walk(rng, 100)), ["--shuffle"]),
        (LEAKY_DATASETS["copies"](rng, 100), ["--group", "none"]),
    ):
        assert " ".join(flags) in cli(*LINEAR, write(rows)).err
        run = cli(*LINEAR, write(rows), *flags, "--json")
        assert run.json["scored_on"] == "20 random rows held out" and "overrides" not in run.err


@pytest.mark.parametrize(("name", "format_id"), [("id", int), ("no", int), ("tag", "t{}x".format)])
def test_column_roles_ignore_test_rows(cli, write, smooth, name, format_id):
    smooth.insert(0, name, [format_id(row) for row in range(len(smooth))])
    before = cli(*LINEAR, write(smooth), "-o", "-").csv
    smooth.loc[before.row[0] - 1, name] = smooth[name][before.row[1] - 1]
    assert cli(*LINEAR, write(smooth), "-o", "-").csv.prediction.equals(before.prediction)


def test_leakage_warning_names_feature(cli, write, smooth):
    assert "'c' almost equals the target" in cli(*LINEAR, write(smooth.assign(c=2 * smooth.y))).err


def test_binary_target_defaults_to_classification(cli, write, smooth):
    data = write(smooth.assign(y=(smooth.y > 5).astype(int)))
    run = cli(*LINEAR, data, "--json")
    assert run.json["task"] == "classification" and "--task regression" in run.err
    assert cli(*LINEAR, data, "--task", "regression", "--json").json["task"] == "regression"
    assert cli(*GRNN, data, "--sigma", 1, "--json").json["task"] == "regression"
    assert "--task regression" in cli(*GRNN, data).err


@pytest.mark.parametrize("times", [3, 4])
def test_ordered_split_works_with_few_times(cli, write, smooth, times):
    rows = pd.concat([pd.Series(to_dates(np.arange(120) % times), name="date"), smooth], axis=1)
    assert set(get_test_rows(cli(*GRNN, write(rows), "--widths", "single", "-o", "-")) % times) == {
        times - 1
    }


@pytest.mark.parametrize("name", ["rounded walks", "coarse walks", "numbered patients"])
def test_strategy_detects_dependence_in_few_rows(name):
    tables = (LEAKY_DATASETS[name](np.random.default_rng(seed), 30) for seed in range(10))
    assert sum(bool(choose_strategy(rows).reasons) for rows in tables) >= 8


def test_numeric_date_is_not_a_feature(cli, write, smooth):
    run = cli(*LINEAR, write({"date": 44197 + np.arange(120), **smooth}))
    assert "Excluded as dates: 'date'" in run.err and "dated by 'date'" in " ".join(run.err.split())
