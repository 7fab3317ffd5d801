"""The `check` command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

MEAN_AND_LINEAR = "compare", "--models", "mean,linear"


@pytest.fixture
def write_result(write):
    def save(name, task="regression", settings=None, fields=None, **models):
        scores = {model: {"test": scores} for model, scores in models.items()}
        document = {
            "task": task,
            "models": scores,
            "best": next(iter(models)),
            "settings": settings,
        }
        return write(json.dumps(document | (fields or {})), name)

    return save


@pytest.mark.parametrize(("new", "code"), [(1.04, 0), (1.05, 0), (0.5, 0), (1.06, 1), (None, 1)])
def test_check_fails_beyond_tolerance(cli, write_result, new, code):
    old = write_result("old.json", bp={"rmse": 1.0})
    assert (
        cli(
            "check",
            write_result("new.json", bp={"rmse": new}),
            "--baseline",
            old,
            "--tolerance",
            "5%",
        ).code
        == code
    )


@pytest.mark.parametrize(("new", "code"), [(0.95, 0), (0.895, 0), (0.88, 1)])
def test_check_treats_higher_accuracy_as_better(cli, write_result, new, code):
    old, new = (
        write_result(f"{scores}.json", "classification", pnn={"accuracy": scores})
        for scores in (0.9, new)
    )
    assert cli("check", new, "--baseline", old).code == code


def test_missing_model_fails_unless_another_is_selected(cli, write_result):
    files = (
        write_result("new.json", bp={"rmse": 1}),
        "--baseline",
        write_result("old.json", bp={"rmse": 1}, grnn={"rmse": 1}),
    )
    run = cli("check", *files)
    assert run.code == 1
    assert "model missing" in run.out
    assert cli("check", *files, "--model", "bp").code == 0


def test_limits_apply_to_best_model(cli, write_result):
    new = write_result("new.json", bp={"rmse": 4, "r2": 0.91}, mean={"rmse": 9, "r2": 0})
    assert cli("check", new, "--max", "rmse=5", "--min", "r2=0.9").code == 0
    assert cli("check", new, "--min", "r2=0.95").code == 1
    assert cli("check", new, "--max", "rmse=5", "--model", "mean").code == 1


def test_check_reports_change_and_warns_about_different_settings(cli, write_result):
    old = write_result("old.json", settings={"seed": 0}, bp={"rmse": 2.0})
    run = cli(
        "check",
        write_result("new.json", settings={"seed": 1}, bp={"rmse": 1.0}),
        "--baseline",
        old,
        "--format",
        "csv",
    )
    assert run.csv[["old", "new", "change_percent"]].iloc[0].tolist() == [2, 1, -50]
    assert "settings differ from the baseline's: seed" in run.err


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--max", "rmse"],
        ["--max", "speed=1"],
        ["--max", "rmse=nan"],
        ["--baseline", "absent.json"],
    ],
)
def test_invalid_options_are_rejected(cli, write_result, options):
    assert cli("check", write_result("new.json", bp={"rmse": 1}), *options).code == 2


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"models": 3}', '{"models": {"a": {}}, "format_version": 9}']
)
def test_invalid_result_file_is_rejected(cli, write, text):
    assert cli("check", write(text, "r.json"), "--max", "rmse=1").code == 2


@pytest.mark.parametrize("reference_model", ["mean", "naive", "seasonal-naive", "restarts"])
def test_reference_model_is_compared_only_if_named(cli, write_result, reference_model):
    old = write_result("old.json", bp={"rmse": 2}, **{reference_model: {"rmse": 3}})
    new = write_result("new.json", bp={"rmse": 1}, **{reference_model: {"rmse": 4}})
    command = "check", new, "--baseline", old
    document = cli(*command, "--json").json
    assert [row["model"] for row in document["checks"]] == ["bp"]
    assert document["skipped_models"] == [reference_model]
    assert f"names them: {reference_model}" in cli(*command).out
    assert cli(*command, "--model", reference_model).code == 1


@pytest.mark.parametrize("limits", [[], ["--max", "rmse=9"]])
def test_baseline_with_only_reference_models_is_rejected(cli, write_result, limits):
    path = write_result("r.json", mean={"rmse": 1}, naive={"rmse": 1})
    run = cli("check", path, "--baseline", path, *limits)
    assert run.code == 2
    assert "--model mean" in run.err


@pytest.mark.parametrize(
    ("old_targets", "new_targets", "new_features", "expected_code"),
    [
        (["y"], ["z"], [], 2),
        (["y"], ["y", "z"], [], 2),
        (["t"], ["T"], ["t"], 2),
        (["y", "z"], ["z", "y"], [], 0),
        (["Net  Sales"], ["net sales"], [], 0),
    ],
)
def test_baseline_targets_must_match(
    cli, write_result, old_targets, new_targets, new_features, expected_code
):
    old = write_result("old.json", fields={"data": {"targets": old_targets}}, bp={"rmse": 1})
    new_data = {"targets": new_targets, "features": new_features}
    new = write_result("new.json", fields={"data": new_data}, bp={"rmse": 1})
    run = cli("check", new, "--baseline", old)
    assert run.code == expected_code
    if expected_code:
        assert all(repr(target) in run.err for target in old_targets + new_targets)


def test_baseline_task_must_match(cli, write_result):
    old = write_result("old.json", "forecast", grnn={"rmse": 1})
    run = cli("check", write_result("new.json", grnn={"rmse": 1}), "--baseline", old)
    assert run.code == 2
    assert "old.json is a forecast result" in run.err
    assert "new.json is a regression result" in run.err


def test_format_1_baseline_is_compared_with_current_result(cli, write):
    fixture_directory = Path(__file__).parents[1] / "fixtures" / "format_1"
    training = "compare", fixture_directory / "table.csv", "--models", "mean,linear,grnn", "--json"
    options = "--baseline", fixture_directory / "result.json", "--tolerance", "1000%", "--json"
    new = write(cli(*training, "--no-transpose").out, "r.json")
    document = cli("check", new, *options).json
    assert [row["model"] for row in document["checks"]] == ["linear", "grnn"]
    changed_keys = {item["key"] for item in document["differences"]}
    assert "transpose" in changed_keys
    assert "optimizer" not in changed_keys
    assert cli("check", write(cli(*training, "-t", "a").out, "r.json"), *options).code == 2


@pytest.mark.parametrize("output_format", ["table", "markdown", "csv", "json"])
def test_differences_appear_in_every_output_format(cli, write_result, output_format):
    def write_conditions(name, row_count, seed, frequency, label):
        fields = {
            "data": {"rows": row_count, "file": name},
            "series": {"frequency": frequency},
            "positive": {"label": label},
        }
        return write_result(name, settings={"seed": seed}, fields=fields, bp={"rmse": 1})

    old = write_conditions("old.json", 451, 707, "month", "stays")
    new = write_conditions("new.json", 482, 808, "week", "churns")
    run = cli("check", new, "--baseline", old, "--quiet", "--format", output_format)
    assert (run.code, run.err) == (0, "")
    for text in "rows", "451", "482", "seed", "707", "808", "month", "week", "stays", "churns":
        assert text in run.out
    assert "old.json" not in run.out


def test_identical_conditions_give_no_differences(cli, write_result):
    path = write_result("r.json", settings={"seed": float("nan")}, bp={"rmse": 1})
    assert cli("check", path, "--baseline", path, "--json").json["differences"] == []
    assert "Differences" not in cli("check", path, "--baseline", path).out


@pytest.mark.parametrize("metric", ["bias", "mbe"])
def test_signed_metric_is_checked_as_absolute_value(cli, write_result, metric):
    old = write_result("old.json", bp={metric: 4.0})
    new = write_result("new.json", bp={metric: -2.0})
    command = "check", new, "--baseline", old, "--metric", metric, "--format"
    assert f"abs({metric})" in cli(*command, "table").out
    assert f"abs({metric})" in cli(*command, "markdown").out
    for row in cli(*command, "json").json["checks"][0], cli(*command, "csv").csv.iloc[0]:
        assert row["absolute"]
        assert (row["metric"], row["new"], row["change_percent"]) == (metric, 2, -50)
    assert cli("check", new, "--max", f"{metric}=1").code == 1
    run = cli("check", new, "--min", f"{metric}=-1")
    assert run.code == 2
    assert f"--max {metric}=1" in run.err


def test_check_imports_no_heavy_library(write_result):
    path = write_result("r.json", bp={"rmse": 1})
    code = "import sys; from grnn_cli.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "check", path, "--baseline", path]
    words = set(subprocess.check_output(command, encoding="utf-8", timeout=120).split())
    assert "Passed" in words
    assert not {"pandas", "numba", "scipy", "grnn_cli.models.base"} & words


def test_format_1_mean_over_folds_is_valid_baseline(cli, write, smooth):
    new = cli(*MEAN_AND_LINEAR, write(smooth[:30]), "--cv", 10, "--json").json
    old = json.loads(json.dumps(new)) | {"format_version": 1}
    for model in old["models"].values():
        model["test"]["rmse"] = np.mean([run["test"]["rmse"] for run in model["runs"]])
    assert new["models"]["linear"]["test"]["rmse"] > 1.02 * old["models"]["linear"]["test"]["rmse"]
    files = write(json.dumps(new), "new.json"), "--baseline", write(json.dumps(old), "old.json")
    assert cli("check", *files).code == 0


def test_check_detects_worse_probabilities_of_rare_class(cli, write):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 1500))
    label = np.where(signal + rng.normal(size=1500) > 2.4, "churns", "stays")
    old, new = (
        cli("compare", write({"x": x, "c": label}), "--models", "linear", "--json")
        for x in (signal, 0.3 * signal + noise)
    )
    files = write(new.out, "new.json"), "--baseline", write(old.out, "old.json")
    assert cli("check", *files, "--metric", "accuracy", "--tolerance", "3%").code == 0
    assert cli("check", *files, "--tolerance", "3%").code == 1
