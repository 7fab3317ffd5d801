"""Outputs have the format that their name implies, replace no data, and can be read back."""

import gzip
import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from tests.conftest import ROOT

LINEAR = ("--models", "linear")


@pytest.fixture
def train(cli, tmp_path):
    def train_linear_model(data, *flags):
        outcome = cli("compare", data, *LINEAR, *flags, "--save", tmp_path / "linear.model")
        assert outcome.code == 0, outcome.err
        return tmp_path / "linear.model"

    return train_linear_model


def assert_refused(cli, protected, *arguments):
    content = protected.read_bytes()
    outcome = cli(*arguments)
    assert outcome.code == 2 and f"{protected} would be overwritten" in outcome.err
    assert protected.read_bytes() == content


def test_export_does_not_replace_the_training_workbook(cli, train, smooth, tmp_path):
    smooth.to_excel(data := tmp_path / "mixes.xlsx", index=False)
    assert_refused(cli, data, "export", train(data), data)


@pytest.mark.parametrize("flag", ["-o", "--result", "--save", "--report"])
@pytest.mark.parametrize("name", ["notes.xlsx", "notes.mat", "notes.bak"])
def test_no_output_replaces_a_workbook_or_matlab_file(cli, write, smooth, tmp_path, flag, name):
    protected = tmp_path / name
    if name == "notes.mat":
        savemat(protected, {"x": np.eye(3)})
    else:
        smooth.to_excel(tmp_path / "notes.xlsx")
        protected = (tmp_path / "notes.xlsx").rename(protected)
    assert_refused(cli, protected, "compare", write(smooth), *LINEAR, flag, protected)


def test_output_workbook_is_replaced_until_it_is_edited(cli, train, write, smooth, tmp_path):
    data = write(smooth)
    model = train(data)
    workbook = tmp_path / "out.xlsx"
    for _ in range(2):
        assert cli("export", model, workbook).code == 0
        assert cli("predict", model, data, "-o", workbook).code == 0
    edited = openpyxl.load_workbook(workbook)
    edited.active["J2"] = "measured: 4.2"
    edited.save(workbook)
    assert_refused(cli, workbook, "export", model, workbook)


@pytest.mark.parametrize(
    "command",
    [("predict",), ("explain",), ("optimize", "--maximize", "y")],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize("flags", [(), ("--no-refit",)])
def test_no_output_replaces_the_training_table(cli, train, write, smooth, command, flags):
    data = write(smooth[:100])
    model = train(data, *flags)
    arguments = (command[0], model, write(smooth[100:], "new.csv"), *command[1:], "-o", data)
    assert_refused(cli, data, *arguments)
    write(smooth)  # rows were added after training
    assert_refused(cli, data, *arguments)


@pytest.mark.parametrize("layout", ["headerless", "transposed", "compressed"])
def test_training_tables_of_any_layout_are_protected(cli, train, smooth, tmp_path, layout):
    data = tmp_path / ("data.csv.gz" if layout == "compressed" else "data.csv")
    if layout == "transposed":
        smooth.T.to_csv(data, header=False)
        model = train(data, "--transpose")
    else:
        smooth.to_csv(data, index=False, header=layout != "headerless")
        model = train(data, "--no-refit")
    assert_refused(cli, data, "predict", model, "--at", "0,0,0", "-o", data)


@pytest.mark.parametrize(("model", "table"), [("linear", "table"), ("forecast", "series")])
def test_training_table_of_an_old_model_is_protected(cli, tmp_path, model, table):
    fixtures = ROOT / "tests/fixtures/format_1"
    shutil.copy(fixtures / f"{table}.csv", data := tmp_path / "data.csv")
    arguments = ("predict", fixtures / f"{model}.model", fixtures / f"{table}.csv")
    assert_refused(cli, data, *arguments, "-o", data)


def test_earlier_outputs_are_replaced_without_a_flag(cli, train, write, smooth, tmp_path):
    data = write(smooth)
    model = train(data)
    output = tmp_path / "out.csv"
    for _ in range(2):
        assert cli("predict", model, data, "--keep", "a,b,c,y", "-o", output).code == 0
        assert cli("optimize", model, data, "--maximize", "y", "-o", output).code == 0
        assert cli("explain", model, data, "-o", output, "--result", tmp_path / "r.json").code == 0
        for suffix in (".md", ".c", ".m"):
            assert cli("export", model, tmp_path / f"model{suffix}").code == 0


@pytest.mark.parametrize("name", ["x.tsv", "x.csv.gz", "X.TSV.GZ", "x.gz", "x.txt"])
def test_rows_are_written_in_the_format_of_their_name(cli, write, smooth, tmp_path, name):
    arguments = ("compare", write(smooth), *LINEAR, "-o")
    assert cli(*arguments, tmp_path / name).code == 0
    content = (tmp_path / name).read_bytes()
    assert cli(*arguments, tmp_path / name).code == 0
    assert (tmp_path / name).read_bytes() == content
    text = (gzip.decompress(content) if name.lower().endswith(".gz") else content).decode()
    expected = cli(*arguments, "-").out
    assert text == (expected.replace(",", "\t") if ".tsv" in name.lower() else expected)


def test_compressed_result_is_json_that_check_reads(cli, write, smooth, tmp_path):
    result = tmp_path / "result.json.gz"
    assert cli("compare", write(smooth), *LINEAR, "--result", result).code == 0
    assert json.loads(gzip.decompress(result.read_bytes()))["best"] == "linear"
    assert cli("check", result, "--baseline", result).code == 0


@pytest.mark.parametrize(
    "output",
    [
        *(f"-o x{suffix}" for suffix in [".parquet", ".jsonl", ".json", ".xls", ".mat", ".zip"]),
        *(f"-o x{suffix}" for suffix in [".xlsx.gz", ".csv.bz2", ".parquet.gz", ".csv.gz.gz"]),
        *("--result x.csv", "--report x.pdf", "--save x.onnx", "--save x.model.gz"),
    ],
)
def test_name_of_an_unsupported_format_is_refused(cli, write, smooth, tmp_path, output):
    flag, name = output.split()
    outcome = cli("compare", write(smooth), *LINEAR, flag, tmp_path / name)
    assert outcome.code == 2 and "cannot write the format" in outcome.err
    assert not (tmp_path / name).exists()


def build_percent_table(names):
    rng = np.random.default_rng(0)
    rate = rng.uniform(1, 9, 40).round(1)
    load = rng.uniform(0, 1, 40).round(2)
    sign = rng.choice(["+", "-"], 40)
    y = 10 * rate + load + 5 * (sign == "+") + rng.normal(0, 0.1, 40)
    columns = [[f"{value}%" for value in rate], load, sign, y.round(3)]
    return pd.DataFrame(dict(zip([*names, "y"], columns, strict=True)))


@pytest.mark.parametrize(
    ("names", "output", "csv_options"),
    [
        (["rate", "load", "sign"], "best.csv", {}),
        (["rate", "load", "sign"], "best.xlsx", {}),
        (["rate", "load", "sign"], "best.tsv", {"sep": "\t", "decimal": ","}),
        (["upper", "prediction", "-sign"], "best.csv", {}),
        (["rate", "load", "sign"], "best.csv", {"header": False}),
    ],
)
def test_predict_reads_the_rows_of_optimize(cli, train, tmp_path, names, output, csv_options):
    data = tmp_path / "data.txt"
    build_percent_table(names).to_csv(data, index=False, **csv_options)
    model = train(data)
    goal = "y" if csv_options.get("header", True) else "4"
    flags = ("--maximize", goal, "--count", "3", "-o", tmp_path / output, "--json")
    answers = cli("optimize", model, data, *flags).json["answers"]
    predictions = cli("predict", model, tmp_path / output, "--format", "csv").csv
    expected = [answer["prediction"] for answer in answers]
    assert predictions["prediction"].tolist() == pytest.approx(expected)
