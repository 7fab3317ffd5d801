"""The `trees` learner, which selects the number of trees by early stopping."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from grnn_cli import parallel
from grnn_cli.formatting import format_count
from grnn_cli.models.base import FitResult, Learner, ModelDescription, TrainingSet
from grnn_cli.models.transforms import TrainingScaler
from grnn_cli.models.trees.boosting import Booster, BoostingConfig, SplitCandidates

SMALL_DATASET_CONFIG = BoostingConfig(depth=4, learning_rate=0.05, batches_per_level=1)
LARGE_DATASET_CONFIG = BoostingConfig(depth=6, learning_rate=0.08, batches_per_level=2)
LARGE_DATASET_ROWS = 1500
MAX_TRAINING_ROWS = 20_000  # in addition to the validation rows
MAX_TREE_COUNT = 600
UNVALIDATED_TREE_COUNT = 60  # when there are too few rows for validation
FLOP_BUDGET = 4e7  # rows × outputs × trees
VALIDATION_INTERVAL = 20  # trees
EARLY_STOPPING_TREES = 2 * VALIDATION_INTERVAL
MIN_RELATIVE_IMPROVEMENT = 0.002


class TreesDetails(TypedDict):
    """The `details` of `trees`."""

    trees: int
    depth: int


@dataclass(frozen=True)
class TreesLearner(Learner[TreesDetails]):
    """Boosts in every fold to select the tree count, and then on all rows."""

    scale: str | None = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[TreesDetails]:
        scaler = TrainingScaler.fit(training, self.scale)
        random_indices = training.make_rng("trees").permutation(len(training))[:MAX_TRAINING_ROWS]
        sample_indices = np.union1d(random_indices, training.validation_indices)
        sample = scaler.transform(training.take(sample_indices))
        candidates = SplitCandidates(sample)
        config = SMALL_DATASET_CONFIG if len(sample) < LARGE_DATASET_ROWS else LARGE_DATASET_CONFIG

        def create_booster(training_indices: np.ndarray) -> Booster:
            row_indices = np.flatnonzero(np.isin(sample_indices, training_indices))
            return Booster(sample, candidates, row_indices, config)

        tree_count = UNVALIDATED_TREE_COUNT
        oof_predictions = sample.y[:0]
        if training.folds:
            tree_count, oof_predictions = _select_tree_count(
                sample,
                boosters=[create_booster(fold.train) for fold in training.folds],
                fold_indices=[
                    np.searchsorted(sample_indices, fold.test) for fold in training.folds
                ],
            )
        booster = create_booster(sample_indices)
        booster.add_trees(tree_count)
        details = TreesDetails(trees=tree_count, depth=config.depth)
        return scaler.inverse_transform(FitResult(booster.to_model(), oof_predictions, details))

    @staticmethod
    def describe(details: TreesDetails, loss_name: str) -> ModelDescription:
        trees = format_count(details["trees"], "boosted tree")
        return ModelDescription(f"{trees} of depth {details['depth']}")


def _select_tree_count(
    sample: TrainingSet, boosters: list[Booster], fold_indices: list[np.ndarray]
) -> tuple[int, np.ndarray]:
    """Grow all `boosters` together until their pooled validation loss stops improving.

    `fold_indices` holds each one's validation rows in `sample`. Return the best tree count and
    the out-of-fold predictions at that count.
    """
    indices = np.concatenate(fold_indices)

    def evaluate_boosters() -> tuple[float, np.ndarray]:
        pairs = zip(boosters, fold_indices, strict=True)
        predictions = np.concatenate([booster.predictions[rows] for booster, rows in pairs])
        losses = sample.compute_losses(predictions, sample.y[indices])
        return sample.row_weights[indices] @ losses, predictions

    best_count = 0
    best_loss, best_predictions = evaluate_boosters()
    max_count = min(MAX_TREE_COUNT, int(FLOP_BUDGET / sample.y.size))
    for count in range(VALIDATION_INTERVAL, max_count + 1, VALIDATION_INTERVAL):
        parallel.parallel_map(lambda booster: booster.add_trees(VALIDATION_INTERVAL), boosters)
        loss, predictions = evaluate_boosters()
        if loss < best_loss * (1 - MIN_RELATIVE_IMPROVEMENT):
            best_count = count
            best_loss = loss
            best_predictions = predictions
        elif count >= best_count + EARLY_STOPPING_TREES:
            break
    return best_count, best_predictions
