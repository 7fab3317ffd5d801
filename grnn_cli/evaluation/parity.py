"""The data of parity plots (predicted against actual values) and of error histograms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.evaluation.data import EvaluationData
from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.options.registry import REGRESSION

MIN_BIN_COUNT = 5
MAX_BIN_COUNT = 41


class ParityFit(NamedTuple):
    """The least-squares line of predicted on actual values.

    `r2` and `rmse` score the predictions themselves, not this line.
    """

    slope: float
    intercept: float
    r2: float
    rmse: float


@dataclass(frozen=True)
class ParityData:
    """Actual and predicted values of one target on one split."""

    target: str
    split: str
    rows: pd.DataFrame  # row, actual and one column per model; for series also series and time
    fits: dict[str, ParityFit]  # by model
    bins: np.ndarray  # shape (bins, 2): the edges of the error histogram's bins
    counts: dict[str, np.ndarray]  # by model: the number of errors in each bin
    is_pooled: bool  # whether `rows` are the out-of-fold rows of all folds


def build_parity_data(
    target: str,
    split: str,
    rows: pd.DataFrame,
    models: list[str],
    periods: np.ndarray | None = None,
    is_pooled: bool = False,
) -> ParityData:
    """Fit a line and count the errors for each of `models`, which are columns of `rows`."""
    y_true = rows[["actual"]].to_numpy(float)
    data_by_model = {
        name: EvaluationData(
            task=REGRESSION,
            names=(target,),
            y_true=y_true,
            y_pred=rows[[name]].to_numpy(float),
            error_scale=np.ones_like(y_true),
            periods=periods,
        )
        for name in models
    }
    errors = {name: data.errors for name, data in data_by_model.items()}
    edges = _compute_bin_edges(np.concatenate(list(errors.values())), len(rows))
    return ParityData(
        target=target,
        split=split,
        rows=rows,
        fits={name: _fit_line(data) for name, data in data_by_model.items()},
        bins=np.column_stack([edges[:-1], edges[1:]]),
        counts={name: np.histogram(errors[name], edges)[0] for name in models},
        is_pooled=is_pooled,
    )


def _fit_line(data: EvaluationData) -> ParityFit:
    actual = data.y_true[:, 0]
    predicted = data.y_pred[:, 0]
    with np.errstate(all="ignore"):
        scale = np.ptp(actual)  # prevents overflow and underflow of the squares
        x = (actual - actual.mean()) / scale
        y = (predicted - predicted.mean()) / scale
        slope = x @ y / (x @ x)
        return ParityFit(
            slope=slope,
            intercept=predicted.mean() - slope * actual.mean(),
            r2=METRICS["r2"].compute(data),
            rmse=METRICS["rmse"].compute(data),
        )


def _compute_bin_edges(errors: np.ndarray, row_count: int) -> np.ndarray:
    """Return edges for about as many bins as the Rice rule gives, with one bin centered on 0."""
    errors = np.append(errors[np.isfinite(errors)], 0)
    bin_count = np.clip(2 * row_count ** (1 / 3), MIN_BIN_COUNT, MAX_BIN_COUNT)
    bin_width = np.ptp(errors) / bin_count or 1.0
    first_bin = np.rint(errors.min() / bin_width)
    last_bin = np.rint(errors.max() / bin_width)
    return bin_width * (np.arange(first_bin, last_bin + 2) - 0.5)
