"""The training rows with the largest weights in a kernel model's predictions, for --explain."""

from typing import Any

import numpy as np

from grnn_cli import parallel
from grnn_cli.diagnostics import warn
from grnn_cli.models.base import Model, TrainingSet
from grnn_cli.models.composite import DuplicateLookup

MAX_ROW_PAIRS = 2e8  # explained rows times training rows
MIN_EXPLAINED_ROWS = 10


def find_influential_neighbors(
    model: Model | None,
    training: TrainingSet,
    row_indices: np.ndarray,
    labels: tuple[str, ...],
    x: np.ndarray,
    count: int,
) -> list[list[dict[str, Any]]]:
    """Return, for each row of `x`, the `count` training rows with the largest absolute weights.

    `row_indices` maps the training rows to the 0-based rows of their table. `labels` is empty
    for regression. Rows of `x` beyond the `MAX_ROW_PAIRS` limit are omitted, with a warning.
    """
    max_rows = max(MIN_EXPLAINED_ROWS, int(MAX_ROW_PAIRS / len(training)))
    if len(x) > max_rows:
        warn(f"--explain covers the first {max_rows:,} rows; more would take too long.")

    def decode_target(y: np.ndarray) -> Any:
        return labels[y.argmax()] if labels else y.squeeze()

    def find_neighbors(row: np.ndarray) -> list[dict[str, Any]]:
        assert model
        weights = model.get_sample_contributions(row)
        if isinstance(model, DuplicateLookup):
            # The model shrinks its prediction toward the mean target of the row's duplicates.
            is_duplicate = (training.x == row).all(axis=1)
            if is_duplicate.any():
                duplicate_weights = is_duplicate / is_duplicate.sum()
                weights += model.duplicates.agreement * (duplicate_weights - weights)
        top_indices = np.argpartition(-np.abs(weights), min(count, len(weights)) - 1)[:count]
        order = np.lexsort((top_indices, -np.abs(weights[top_indices])))
        return [
            {
                "row": row_indices[index] + 1,
                "weight": weights[index],
                "actual": decode_target(training.y[index]),
            }
            for index in top_indices[order]
        ]

    return parallel.parallel_map(find_neighbors, x[:max_rows], "Explaining")
