"""Classification of a feature's effect on the prediction, for `direction` in the JSON result."""

import numpy as np
import pandas as pd

MIN_SHAPE_FRACTION = 0.8  # of a curve's total variation, which its shape must account for
MIN_TREND_CORRELATION = 0.6


def is_interaction_dominated(effects: np.ndarray, importance: float) -> bool:
    """Return whether the range of the ALE curve `effects` is too small to explain `importance`.

    `importance` is the mean absolute Shapley value. The curve of a purely additive feature has
    a range of at least twice that. A much smaller range occurs with interactions, and between
    well-separated classes.
    """
    return len(effects) > 1 and bool(np.ptp(effects) < importance / 2)


def classify_curve_shape(effects: np.ndarray) -> str:
    """Return the simplest shape that describes the non-constant ALE curve `effects`."""
    first = effects[0]
    last = effects[-1]
    total_variation = np.abs(np.diff(effects)).sum()
    variation_by_shape = {
        "rises": last - first,
        "falls": first - last,
        "rises, then falls": 2 * effects.max() - first - last,
        "falls, then rises": first + last - 2 * effects.min(),
    }
    for shape, variation in variation_by_shape.items():
        if variation >= MIN_SHAPE_FRACTION * total_variation:
            return shape
    correlation = np.corrcoef(np.arange(len(effects)), effects / total_variation)[0, 1]
    if abs(correlation) >= MIN_TREND_CORRELATION:
        return "rises unevenly" if correlation > 0 else "falls unevenly"
    return "goes up and down"


def classify_rank_correlation(values: np.ndarray, shapley_values: np.ndarray) -> str:
    """Return the direction from Spearman's correlation, for an interaction-dominated feature."""
    correlation = pd.DataFrame(np.c_[values, shapley_values]).corr("spearman").to_numpy()[0, 1]
    if abs(correlation) >= MIN_TREND_CORRELATION:
        return "rises" if correlation > 0 else "falls"
    return "depends on others"
