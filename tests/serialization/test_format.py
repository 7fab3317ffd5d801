import io
import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grnn_cli.serialization import format as storage

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"
STORED_MODELS = sorted(FIXTURES.parent.glob("format_*/*.model"))
PROPERTY_SETTINGS = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60
)


def get_data_path(name, directory=FIXTURES):
    if (named := directory / f"{name}.csv").exists():
        return named
    return directory / ("series.csv" if name.startswith("forecast") else "table.csv")


@pytest.mark.parametrize("model", STORED_MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_reproduce_their_predictions(cli, model):
    expected = pd.read_csv(model.with_suffix(".expected.csv"))
    flags = ["--interval", 0.8] * ("lower" in expected)
    actual = cli("predict", model, get_data_path(model.stem, model.parent), *flags, "-o", "-").csv
    # Rows that tie may be ranked either way by the last digit.
    columns = expected.columns.drop("rank", errors="ignore")
    pd.testing.assert_frame_equal(actual[columns], expected[columns], rtol=1e-4, atol=1e-5)
    assert f"format_{cli('inspect', model, '--json').json['format_version']}" == model.parent.name


def test_every_tag_has_a_fixture():
    source = "".join(
        path.read_text("utf-8") for path in Path(storage.__file__).parents[1].rglob("*.py")
    )
    examples = b"".join(
        zipfile.ZipFile(model).read("model.json") for model in STORED_MODELS
    ).decode()
    tags = re.findall(r'@serializable\(\s*"(\w+)"', source)
    assert tags and [tag for tag in tags if f'"part": "{tag}"' not in examples] == []


def test_model_of_format_1_still_takes_k_for_thousands(cli, write):
    rows = pd.read_csv(get_data_path("linear"))
    plain, short = (
        cli("predict", FIXTURES / "linear.model", write(rows.assign(a=a)), "-o", "-").csv
        for a in (1000 * rows.index + 1000, (rows.index + 1).astype(str) + "K")
    )
    assert short.equals(plain)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_result_is_still_checked(cli, version):
    stored = FIXTURES.with_name(f"format_{version}") / "result.json"
    assert len(cli("check", stored, "--baseline", stored, "--json").json["checks"]) == 2


@pytest.mark.parametrize("model", ["linear", "linear,grnn,blend"])
def test_reloaded_predictions_are_identical(cli, write, samples, tmp_path, model):
    rows = pd.read_csv(samples / "penguins.csv")[::3]
    data, shuffled = write(rows), write(rows[rows.columns[::-1]], "new.csv")
    flags = "--interval", 0.9, "-o", "-"
    fresh = cli(
        "compare", data, "--models", model, "--predict", data, "--save", tmp_path / "a", *flags
    ).csv
    reloaded = cli("predict", tmp_path / "a", shuffled, *flags).csv
    assert reloaded.equals(fresh[reloaded.columns])


def test_saved_model_is_a_refit_on_all_rows_with_the_same_bytes(cli, write, smooth, tmp_path):
    for name, flags in {"a": [], "b": ["--cv", 2], "c": ["--at", "0,0,0"]}.items():
        cli("grnn", "fit-predict", write(smooth), *flags, "--save", tmp_path / name)
    assert len({(tmp_path / name).read_bytes() for name in "abc"}) == 1
    assert cli("inspect", tmp_path / "a", "--json").json["rows"] == 120


def test_long_file_streams_to_the_same_predictions(cli, write, monkeypatch):
    data = write(pd.concat([pd.read_csv(get_data_path("grnn"))] * 60))
    original = cli("predict", FIXTURES / "blend.model", data, "-o", "-").out
    monkeypatch.setattr("grnn_cli.experiment.tabular.predictions.CELLS_PER_CHUNK", 1)
    assert cli("predict", FIXTURES / "blend.model", data, "-o", "-").out == original


def test_missing_column_is_named(cli, write):
    run = cli(
        "predict",
        FIXTURES / "grnn.model",
        write(pd.read_csv(get_data_path("grnn")).drop(columns="b")),
    )
    assert run.code == 2 and "lacks the column 'b'" in run.err


def edit_model(name, change):
    """The stored model with its description changed, in a valid zip archive."""
    stream = io.BytesIO()
    with zipfile.ZipFile(FIXTURES / f"{name}.model") as old, zipfile.ZipFile(stream, "w") as new:
        description = json.loads(old.read("model.json"))
        change(description)
        for member in old.namelist():
            new.writestr(
                member, json.dumps(description) if member == "model.json" else old.read(member)
            )
    return stream.getvalue()


def test_invalid_model_files_are_rejected(cli, tmp_path, monkeypatch):
    def get_error(content):
        (tmp_path / "m").write_bytes(content)
        run = cli("predict", tmp_path / "m", get_data_path("grnn"))
        assert run.code == 2
        return run.err

    original = (FIXTURES / "grnn.model").read_bytes()
    assert "damaged" in get_error(original[:-30]) and "not a grnn-cli model" in get_error(
        b"a,b\n1,2\n"
    )
    assert "newer" in get_error(edit_model("grnn", lambda item: item.update(format_version=99)))
    assert "damaged" in get_error(
        edit_model("grnn", lambda item: item["predictor"].update(part="Popen"))
    )
    assert "damaged" in get_error(edit_model("grnn", lambda item: item["about"].update(rows=1)))
    monkeypatch.setattr(storage, "MAX_MODEL_BYTES", 1000)
    assert "too large" in get_error(original)


@PROPERTY_SETTINGS
@given(fraction=st.floats(0, 1), junk=st.binary(min_size=1, max_size=8))
def test_corrupt_model_predicts_correctly_or_is_rejected(cli, tmp_path, fraction, junk):
    original = (FIXTURES / "bp.model").read_bytes()
    at = int(fraction * len(original))
    (tmp_path / "m").write_bytes(original[:at] + junk + original[at + len(junk) :])
    run, intact = (
        cli("predict", item, "--at", "1,1,red", "-o", "-")
        for item in (tmp_path / "m", FIXTURES / "bp.model")
    )
    assert run.code == 2 or run.out == intact.out


@PROPERTY_SETTINGS
@given(content=st.binary(max_size=200))
def test_arbitrary_bytes_are_refused(cli, tmp_path, content):
    (tmp_path / "m").write_bytes(b"PK\x03\x04" + content)
    assert cli("predict", tmp_path / "m", "--at", "1").code == 2
