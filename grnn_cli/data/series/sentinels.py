"""Masking sentinel values, such as -999, that data loggers write for a missing reading."""

from dataclasses import replace

import numpy as np

from grnn_cli.data.series.panel import Panel
from grnn_cli.data.series.panel_builder import MAX_MISSING_FRACTION
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count

_NINES = (999, 999.9, 9999, 9999.9, 99_999, 999_999)
_NEGATIVE_MAGNITUDES = (9, 99, 99.9, 99.99, 200, *_NINES, 32_768)
DEFAULT_SENTINELS = (*_NINES, 32_767, 65_535, *(-value for value in _NEGATIVE_MAGNITUDES))
MIN_DISTINCT_VALUES = 10  # other than the candidates, to establish the normal range


def mask_sentinels(panel: Panel, candidates: tuple[float, ...], target: str) -> Panel:
    """Replace the `candidates` that are outliers with NaN, in the target and numeric variables."""

    def mask_column(name: str, values: np.ndarray) -> np.ndarray:
        sentinels = _find_sentinels(values[panel.is_history], candidates)
        for sentinel in sentinels:
            count = format_count(int((values == sentinel).sum()), "time")
            warn(
                f"{name!r} is {sentinel:g} {count}, far from all its other values. It is treated "
                "as a missing-value code, so it is not used for forecasting or scoring."
            )
        return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values

    actual = mask_column(target, panel.actual)
    missing_fraction = np.isnan(actual[panel.is_history]).mean()
    if missing_fraction > MAX_MISSING_FRACTION and actual is not panel.actual:
        sentinel = panel.actual[np.isnan(actual) & ~np.isnan(panel.actual)][0]
        raise InputError(
            f"{target!r} is missing at {missing_fraction:.0%} of its times, if {sentinel:g} is a "
            "missing-value code. Forecast from a range that has values."
        )
    exogenous = panel.exogenous.copy(deep=False)
    for name in exogenous.select_dtypes(float):
        exogenous[name] = mask_column(str(name), exogenous[name].to_numpy())
    return replace(panel, actual=actual, exogenous=exogenous)


def _find_sentinels(values: np.ndarray, candidates: tuple[float, ...]) -> list[float]:
    """A sentinel is the only negative value, or is further from the others than their range."""
    is_candidate = np.isin(values, candidates)
    if not is_candidate.any():
        return []
    others = np.unique(values[~is_candidate & ~np.isnan(values)])
    if len(others) < MIN_DISTINCT_VALUES:
        return []
    low = others[0]
    high = others[-1]
    # A series that comes close to zero may also fall slightly below it.
    floor = -np.inf if low < 0 else low - (high - low) / 20
    return [
        float(value)
        for value in np.unique(values[is_candidate])
        if value < min(floor, 0) or value < 2 * low - high or value > 2 * high - low
    ]
