"""Exports agree with `predict` over units, missing codes, blanks and label variants.

Each scenario is a seeded random table. A cell has three forms: its text in a CSV file, its value in
a worksheet, and the number that is passed to an exported function.
"""

import json
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest

from grnn_cli.cli.main import run
from grnn_cli.data.labels import encode_categories
from grnn_cli.serialization.format import read_model
from tests.export.consumers import CONSUMERS, ExportCase

SCENARIO_COUNT = 12
TRAINING_ROW_COUNT = 50
NEW_ROW_COUNT = 25
UNITS = ["%", " kg", "K", "°C", ""]
MISSING_CODES = [["-999"], ["9999", "-1.5", "absent"], [], ["-200", "1900-01-01"]]
LABEL_SETS = [
    ["Steel", "Brass", "cast iron"],
    ["CO", "Co", "Nickel"],
    ["a", "B", "Other"],
    ["yes", "no"],
    ["1.0", "2.5", "high", ""],
    ["Straße", "Wh?t*", "etc.", ""],
]
MODELS = ["linear", "grnn", "bp"]


class Cell(NamedTuple):
    text: str
    worksheet_value: object
    number: float | None  # None for a label, whose index depends on the model


BLANK = Cell("", None, np.nan)


@dataclass
class Scenario:
    model: Path
    rows: list[list[Cell]]
    expected: np.ndarray
    unit: str
    codes: list[str]


def draw_number(rng, unit):
    value = round(rng.uniform(1, 30), 1)
    text = f"{value}{unit}"
    if unit == "%":
        return Cell(text, value / 100, value)
    return Cell(text, text if rng.random() < 0.5 else value, value)


def draw_date(rng):
    day = date(2020, 1, 1) + timedelta(int(rng.integers(900)))
    return Cell(str(day), day, (day - date(1970, 1, 1)).days)


def draw_missing_number(rng, unit, codes):
    cells = [BLANK, Cell("NA", "NA", np.nan), Cell("?", " ? ", np.nan)]
    for code in codes:
        if re.fullmatch(r"-?[\d.]+", code):
            typed = float(code) / 100 if unit == "%" else f"{code}{unit}"
            cells += [Cell(code, float(code), float(code)), Cell(code + unit, typed, float(code))]
        else:
            cells.append(Cell(code, code, np.nan))
    return cells[rng.integers(len(cells))]


def draw_missing_date(codes):
    if "1900-01-01" in codes:  # a spreadsheet would need its own day number for it
        return Cell("1900-01-01", -25_567 + 25_569, -25_567)
    return BLANK


def draw_label_variant(rng, labels, codes):
    label = str(rng.choice(labels))
    variants = [label.upper(), label.lower(), f" {label} ", f"{label}.", label.removesuffix(".0")]
    text = str(rng.choice([*variants, "unseen", "", *codes]))
    return Cell(text, text or None, None)


def draw_row(rng, unit, codes, labels, irregular_fraction):
    label = str(rng.choice(labels))
    regular = [draw_number(rng, unit), draw_number(rng, ""), draw_date(rng)]
    regular.append(Cell(label, label or None, None))
    irregular = [draw_missing_number(rng, own_unit, codes) for own_unit in (unit, "")]
    irregular += [draw_missing_date(codes), draw_label_variant(rng, labels, codes)]
    is_irregular = rng.random(len(regular)) < irregular_fraction
    return [
        pair[flag] for *pair, flag in zip(regular, irregular, is_irregular.tolist(), strict=True)
    ]


def to_frame(rows):
    texts = [[cell.text for cell in row] for row in rows]
    return pd.DataFrame(texts, columns=["rate", "load", "day", "material"])


def build_scenario(seed, directory):
    rng = np.random.default_rng(seed)
    unit = UNITS[seed % len(UNITS)]
    codes = MISSING_CODES[seed % len(MISSING_CODES)]
    labels = LABEL_SETS[seed % len(LABEL_SETS)]
    fractions = np.array([rng.choice([0, 0.2]), 0.05, 0, 0])
    training = [draw_row(rng, unit, codes, labels, fractions) for _ in range(TRAINING_ROW_COUNT)]
    target = [
        np.nansum(np.clip([rate.number, load.number], 0, 30))
        + day.number / 100
        + 9 * labels.index(label.text)
        for rate, load, day, label in training
    ]
    data = directory / f"train_{seed}.csv"
    to_frame(training).assign(y=target).to_csv(data, index=False)
    rows = [draw_row(rng, unit, codes, labels, 0.4) for _ in range(NEW_ROW_COUNT)]
    to_frame(rows).to_csv(new_rows := directory / f"new_{seed}.csv", index=False)
    model = directory / f"model_{seed}.model"
    name = MODELS[seed % len(MODELS)]
    flags = ["--models", name, "--features", "rate,load,day,material", "--shuffle", "--quiet"]
    flags += ["--hidden", "3", "--epochs", "20"] if name == "bp" else []
    flags += ["--degree", "0"] if name == "grnn" else []
    flags += [f"--missing={code}" for code in codes]
    assert run(["compare", str(data), *flags, "--save", str(model)]) == 0
    predictions = directory / f"predictions_{seed}.csv"
    assert run(["predict", str(model), str(new_rows), "-q", "-o", str(predictions)]) == 0
    expected = pd.read_csv(predictions)[["prediction"]].to_numpy()
    return Scenario(model, rows, expected, unit.strip(), codes)


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scenarios")
    return [build_scenario(seed, directory) for seed in range(SCENARIO_COUNT)]


def encode_label(text, categories, codes):
    if not text.strip() or text in codes:
        return float(text) if text in ("-999", "9999", "-200") else np.nan
    return encode_categories(pd.Series([text], dtype="category"), categories)[0]


def build_case(cli, scenario, file):
    assert cli("export", scenario.model, file).code == 0
    categories = read_model(str(scenario.model)).predictor.encoder.features[-1].categories
    numbers = [
        [*(cell.number for cell in cells), encode_label(label.text, categories, scenario.codes)]
        for *cells, label in scenario.rows
    ]
    values = [[cell.worksheet_value for cell in row] for row in scenario.rows]
    return ExportCase(file, np.array(numbers, float), values, scenario.expected)


@pytest.mark.xdist_group("export_conventions")
@pytest.mark.parametrize("suffix", CONSUMERS)
def test_exports_agree_with_predict_on_irregular_cells(cli, scenarios, tmp_path, suffix):
    run_exports, is_installed = CONSUMERS[suffix]
    if not is_installed:
        pytest.skip(f"no installed program runs {suffix}")
    cases = [
        build_case(cli, scenario, tmp_path / f"{scenario.model.stem}{suffix}")
        for scenario in scenarios
    ]
    for case, actual in zip(cases, run_exports(cases, tmp_path), strict=True):
        differs = ~np.isclose(actual, case.expected, rtol=0, atol=1e-4 * np.ptp(case.expected))
        assert [case.cells[row] for row in np.flatnonzero(differs)] == [], case.file.name


def read_description(file):
    if file.suffix == ".xlsx":
        rows = openpyxl.load_workbook(file)["About"].values
        return "\n".join(" ".join(map(str, row)) for row in rows)
    if file.suffix == ".onnx":
        import onnx

        return onnx.load(file).doc_string
    return file.read_text("utf-8")


@pytest.mark.xdist_group("export_conventions")
@pytest.mark.parametrize("suffix", [*CONSUMERS, ".md"])
def test_exports_state_units_and_missing_codes(cli, scenarios, tmp_path, suffix):
    if suffix == ".onnx":
        pytest.importorskip("onnx")
    for scenario in scenarios[: len(UNITS)]:
        file = tmp_path / f"model{suffix}"
        document = cli("export", scenario.model, file, "--json").json
        assert document["units"] == ({"rate": scenario.unit} if scenario.unit else {})
        assert document["missing_codes"] == scenario.codes
        description = read_description(file)
        assert re.search(rf"\brate\b.* {scenario.unit}", description)
        assert all(repr(code) in description for code in scenario.codes)


@pytest.mark.xdist_group("export_conventions")
def test_markdown_example_agrees_with_predict(cli, scenarios, tmp_path):
    for scenario in scenarios:
        file = tmp_path / "model.md"
        assert cli("export", scenario.model, file).code == 0
        example = file.read_text("utf-8").partition("A worked example")[2].replace("\\", "")
        values = dict(re.findall(r"^\| (\w+) \| (.*) \|$", example, re.MULTILINE))
        day = datetime(1970, 1, 1) + timedelta(float(values["day"]))
        row = f"{values['rate']}{scenario.unit},{values['load']},{day},{values['material']}"
        (prediction,) = cli("predict", scenario.model, "--at", row, "--json").json["predictions"]
        assert float(values["prediction"]) == pytest.approx(prediction["prediction"], rel=1e-4)


@pytest.mark.xdist_group("export_conventions")
def test_workbook_formats_a_percent_input_as_a_percentage(cli, scenarios, tmp_path):
    cli("export", scenarios[0].model, file := tmp_path / "model.xlsx")
    sheet = openpyxl.load_workbook(file).worksheets[0]
    assert sheet["A2"].number_format.endswith("%")
    assert 0.01 < sheet["A2"].value < 0.3


@pytest.mark.xdist_group("export_conventions")
def test_onnx_metadata_lists_units(cli, scenarios, tmp_path):
    onnx = pytest.importorskip("onnx")
    cli("export", scenarios[0].model, file := tmp_path / "model.onnx")
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(file).metadata_props}
    assert (metadata["units"], metadata["missing_codes"]) == ({"rate": "%"}, ["-999"])
