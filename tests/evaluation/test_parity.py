"""The data of parity plots and error histograms."""

import pandas as pd
import pytest

from grnn_cli.evaluation.parity import build_parity_data


@pytest.mark.parametrize("errors", [[0, 0, 0], [-1e-200, 0, 3e-200], [5, 6, 7], [-0.5, 0.5, 2]])
def test_histogram_counts_every_error_and_centers_a_bin_on_zero(errors):
    result = build_parity_data("y", "test", pd.DataFrame({"actual": 0.0, "bp": errors}), ["bp"])
    assert result.counts["bp"].sum() == 3
    assert 0 in result.bins.sum(axis=1)
