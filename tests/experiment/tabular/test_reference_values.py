"""Predictions on small datasets whose correct values are known."""

import numpy as np
import pandas as pd
import pytest

GRNN = ("grnn", "fit-predict")
PNN = ("pnn", "fit-predict")


def test_grnn_matches_published_curve(cli, samples):
    rows = cli(*GRNN, samples / "curve.csv", "--spread", 1, "--at=-9:0.2:8", "-o", "-").csv
    expected = pd.read_csv(samples.parent / "tests/fixtures/curve_spread_1.csv")
    np.testing.assert_allclose(rows[["x", "prediction"]], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "query", "expected"),
    [
        ("3,4,5,6,7,8\n", "3,4,5,6,7", 8),
        ("3,4,5,6,7,8\n3.8,4.8,5.8,6.8,7.8,8.8\n", "3.8,4.8,5.8,6.8,7.8", 8.768667),
    ],
)
def test_grnn_matches_published_series_values(cli, write, rows, query, expected):
    rows = cli(*GRNN, write(rows), "--beta", 1, "--at", query, "-o", "-").csv
    assert rows.prediction[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--sigma", 3.492783),
        ("--spread", 3.230630),
        ("--beta", 3.230630),
        ("--matlab-spread", 3.366667),
    ],
)
def test_bandwidth_options_follow_their_conventions(cli, write, option, expected):
    rows = cli(*GRNN, write("x,y\n1,2\n2,4.1\n3,5.9\n"), option, 1, "--at", 1.5, "-o", "-").csv
    assert rows.prediction[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("priors", "expected"), [("frequency", 0.730786), ("equal", 0.475021)])
def test_pnn_probabilities_follow_priors(cli, write, priors, expected):
    data = write("x,c\n0,A\n0,A\n0,A\n1,B\n")
    rows = cli(*PNN, data, "--sigma", 1, "--priors", priors, "--at", 0.6, "-o", "-").csv
    assert rows.p_A[0] == pytest.approx(expected, abs=1e-6)


def test_bp_interpolates_five_collinear_rows(cli, write):
    data = write("x,y\n1,2.1\n2,3.9\n3,6.1\n4,8\n5,9.9\n")
    rows = cli("bp", "train", data, "--hidden", 2, "--at", 1.5, "--at", 4.5, "-o", "-").csv
    np.testing.assert_allclose(rows.prediction, [3, 9], atol=0.4)


def test_bp_fits_published_curve(cli, samples):
    data = samples / "curve.csv"
    assert (
        cli("bp", "train", data, "--hidden", 10, "--test", data, "--json").json["models"]["bp"][
            "test"
        ]["r2"]
        > 0.98
    )
