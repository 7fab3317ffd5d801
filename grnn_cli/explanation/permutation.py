"""Permutation importance: the increase in held-out error when one feature is shuffled."""

from functools import partial
from typing import NamedTuple

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import FitResult, Model, TrainingSet

MAX_SAMPLE_ROWS = 2000
TARGET_PERMUTED_ROWS = 2000  # a small test set is repeated until it has this many rows
MAX_REPEATS = 10
NO_FEATURE = -1  # matches no column, so it gives the baseline error

FeatureImportances = dict[str, float]  # by feature name


class PermutationImportance(NamedTuple):
    """The increase in one model's error for each shuffled feature."""

    overall: FeatureImportances  # in the units of `TrainingSet.compute_error`
    by_target: list[FeatureImportances]  # in each target's RMSE; multi-output regression only


def compute_permutation_importance(
    training: TrainingSet, fits: dict[str, FitResult], x: np.ndarray, y: np.ndarray
) -> dict[str, PermutationImportance]:
    """Return the importances on the held-out rows `x` and `y`, by model name.

    All models and features use the same permutation. The encoded columns of one feature are
    shuffled together.
    """
    rng = training.make_rng("importance")
    sample_size = min(TARGET_PERMUTED_ROWS, MAX_REPEATS * len(x))
    row_indices = np.resize(rng.permutation(len(x))[:MAX_SAMPLE_ROWS], sample_size)
    sample_x = x[row_indices]
    sample_y = y[row_indices]
    shuffled_x = x[rng.permutation(row_indices)]

    def compute_errors(model: Model, feature: int) -> list[float]:
        """Return the overall error, then each target's RMSE if there are several targets."""
        is_shuffled = training.feature_index == feature
        predictions = model.predict(np.where(is_shuffled, shuffled_x, sample_x))
        overall_error = training.compute_error(predictions, sample_y)
        if training.is_classification or sample_y.shape[1] == 1:
            return [overall_error]
        scaled_residuals = (predictions - sample_y) / training.target_std
        target_rmse = training.target_std * np.sqrt((scaled_residuals**2).mean(axis=0))
        return [overall_error, *target_rmse]

    features = range(NO_FEATURE, len(training.feature_names))
    importance_by_model = {}
    for name, fit in fits.items():
        baseline_errors, *shuffled_errors = parallel.parallel_map(
            partial(compute_errors, fit.model), features, "Importance"
        )
        overall, *by_target = (
            dict(zip(training.feature_names, increases, strict=True))
            for increases in np.subtract(shuffled_errors, baseline_errors).T.tolist()
        )
        importance_by_model[name] = PermutationImportance(overall, by_target)
    return importance_by_model


def compute_overall_importance(
    training: TrainingSet, fits: dict[str, FitResult], x: np.ndarray, y: np.ndarray
) -> dict[str, FeatureImportances]:
    """Return the permutation importances over all targets together, by model name."""
    return {
        name: importance.overall
        for name, importance in compute_permutation_importance(training, fits, x, y).items()
    }
