"""Parsing later rows like the training rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grnn_cli.io.loading import read_chunks, read_table
from tests.io.helpers import generate_lines


def test_saved_dialect_keeps_missing_codes(cli, write, train_model):
    data = "x,z,y\n-1,1,60\n" + generate_lines(lambda i: f"{10 * i},{i % 3},{2 * i}", 41)
    new = write("x,z\n-1,1\n,1\n", "new.csv")
    result = cli("predict", train_model(data, "--missing", "-1"), new, "-o", "-").csv.prediction
    assert result[0] == result[1] > 30


def test_saved_dialect_keeps_scale(cli, train_model):
    model = train_model("rate,y\n" + generate_lines(lambda i: f"{i}%,{i}", 12))
    assert cli("predict", model, "--at", "5%", "-o", "-").csv.prediction[0] == pytest.approx(
        5, 0.01
    )
    run = cli("predict", model, "--at", "0.05")
    assert run.code == 2 and "'0.05'" in run.err and "'5%'" in run.err
    model = train_model("n,y\n1.2M,1200\n" + generate_lines(lambda i: f"{100 * i}K,{100 * i}", 12))
    result = cli("predict", model, "--at", "500K", "-o", "-").csv.prediction
    assert result[0] == pytest.approx(500, 0.01)


@pytest.mark.parametrize(
    ("unit", "cells", "code"),
    [("K", "3K", 0), ("K", "3", 0), ("K", "3K\n2M", 2), ("", "3K", 2), (" kg", "3 lb", 2)],
)
def test_saved_dialect_rejects_other_units(cli, write, train_model, unit, cells, code):
    model = train_model("x,y\n" + generate_lines(lambda i: f"{i}{unit},{i}", 12))
    run = cli("predict", model, write(f"x\n{cells}\n"), "-o", "-")
    assert run.code == code
    assert "another scale" in run.err if code else run.csv.prediction[0] == pytest.approx(3, 0.01)


def test_saved_dialect_keeps_missing_codes_of_series(cli, write, tmp_path):
    data = write("y\n" + generate_lines(lambda i: str(-99 if i == 38 else 100 + i), 40))
    flags = "--horizon", 1, "--models", "linear", "--missing", "-99", "--save", tmp_path / "m"
    fresh = cli("forecast", data, *flags, "-o", "-").csv.prediction
    assert_allclose(cli("predict", tmp_path / "m", data, "-o", "-").csv.prediction, fresh)


def test_saved_dialect_keeps_date_order(cli, write, train_model):
    model = train_model(
        "day,y\n" + generate_lines(lambda i: f"{i + 1}/01/2020,{i}", 28), "--features", "day"
    )
    result = cli("predict", model, write("day\n02/01/2020\n01/02/2020\n"), "-o", "-").csv
    assert_allclose(result.prediction, [1, 31], atol=0.5)
    assert "%d/%m/%Y" in cli("predict", model, write("day\n01/13/2020\n")).err


@pytest.mark.parametrize("first", ["7", "TBD"])
def test_chunks_keep_output_columns(cli, write, train_model, monkeypatch, first):
    model = train_model("x,y\n" + generate_lines(lambda i: f"{i},{2 * i}", 12))
    monkeypatch.setattr("grnn_cli.experiment.tabular.predictions.CELLS_PER_CHUNK", 1)
    later = "TBD" if first == "7" else "7"
    data = write("x,y\n" + f"3,{first}\n" * 1500 + f"3,{later}\n" * 1500)
    result = cli("predict", model, data, "-o", "-").csv
    assert_allclose(result.prediction, np.full(3000, 6), atol=0.1)
    assert first == "TBD" or result.actual.count() == 1500


def test_chunks_keep_decimal_mark(write):
    path = write("x\ty\n" + "1\t1\n" * 250 + "2,5\t1\n" * 50 + "1,250\t1\n" * 300)
    chunks = [chunk.get_numbers("x") for chunk in read_chunks(str(path), chunk_size=300)]
    assert_array_equal(np.concatenate(chunks), read_table(str(path)).get_numbers("x"))
