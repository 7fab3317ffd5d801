"""Detecting target leakage: a feature that almost determines the target on its own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn

SAMPLE_SIZE = 20_000
MIN_ROWS = 5
MIN_R_SQUARED = 0.998  # between a numeric feature and target, or between their ranks
MAX_RELATIVE_ERROR = 0.01  # of predicting the target from a category, relative to its mode


def warn_about_leakage(
    features: Mapping[str, np.ndarray] | pd.DataFrame,
    target: np.ndarray | pd.Series,
    target_name: str,
) -> None:
    draws = np.random.default_rng(0).random(len(target))
    rows = np.flatnonzero(draws * len(target) < SAMPLE_SIZE)
    sampled_target = np.asarray(target)[rows]
    for name, values in features.items():
        if _is_leaking(np.asarray(values)[rows], sampled_target):
            warn(
                f"Column {name!r} almost equals the target {target_name!r}. If it is unknown at "
                "prediction time, this is target leakage: exclude it with --drop."
            )


def _is_leaking(feature: np.ndarray, target: np.ndarray) -> bool:
    is_observed = pd.notna(feature) & pd.notna(target)
    feature = feature[is_observed]
    target = target[is_observed]
    if len(feature) < MIN_ROWS or (feature == feature[0]).all() or (target == target[0]).all():
        return False
    if feature.dtype.kind == target.dtype.kind == "f":
        pearson = _compute_r_squared(feature, target)
        spearman = _compute_r_squared(_compute_ranks(feature), _compute_ranks(target))
        return max(pearson, spearman) >= MIN_R_SQUARED
    category_codes, categories = pd.factorize(feature)
    class_codes, classes = pd.factorize(target)
    if len(categories) > min(len(feature) / 4, 2 * len(classes)):
        return False
    pairs, pair_counts = np.unique(category_codes * len(classes) + class_codes, return_counts=True)
    majority_counts = np.zeros(len(categories), int)
    np.maximum.at(majority_counts, pairs // len(classes), pair_counts)
    error_count = len(feature) - majority_counts.sum()
    baseline_error_count = len(feature) - np.bincount(class_codes).max()
    return bool(error_count <= MAX_RELATIVE_ERROR * baseline_error_count)


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Ties get their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[inverse]


def _compute_r_squared(x: np.ndarray, y: np.ndarray) -> float:
    x = x / np.abs(x).max()  # prevents overflow
    y = y / np.abs(y).max()
    x = x - x.mean()
    y = y - y.mean()
    return float((x @ y) ** 2 / ((x @ x) * (y @ y) + 1e-300))
