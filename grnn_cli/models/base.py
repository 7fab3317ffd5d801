"""The interfaces that all models share: training data, learners, fitted models and predictions.

Throughout the package, `x` has shape (rows, columns) and holds encoded features, of which one may
span several columns. `y` and predictions have shape (rows, outputs), with one output for each
target or class.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from grnn_cli.data.scaling import Scaler
from grnn_cli.graph.nodes import Node
from grnn_cli.section import Section
from grnn_cli.validation.duplicates import Duplicates
from grnn_cli.validation.splits import Split, SplitConstraints, make_validation_folds

MIN_ROW_WEIGHT = 1e-9
MIN_PROBABILITY = 1e-15  # keeps the log loss finite


@dataclass(frozen=True)
class Prediction:
    """Point predictions with their diagnostics."""

    mean: np.ndarray
    ood_score: np.ndarray  # (rows,): the distance from the training data; 1 is its boundary
    std: np.ndarray | None = None  # the predictive standard deviation, if the model has one
    lower: np.ndarray | None = None  # the bounds of a prediction interval
    upper: np.ndarray | None = None

    @property
    def is_out_of_distribution(self) -> np.ndarray:
        return self.ood_score > 1


class Model:
    """A fitted function from features to targets or class probabilities.

    A subclass overrides `predict`, `predict_with_diagnostics` or both.
    """

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_with_diagnostics(x).mean

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        return Prediction(self.predict(x), ood_score=np.zeros(len(x)))

    def without_quantization(self) -> Model:
        """Return this model without input rounding and duplicate lookup, for use of gradients."""
        return self

    def without_std(self) -> Model:
        """Return a model with the same point predictions that does not compute `std`."""
        return self

    def get_sample_contributions(self, row: np.ndarray) -> np.ndarray:
        """Return each training row's weight in the prediction for `row` (kernel models only)."""
        raise NotImplementedError

    def to_graph(self, x: Node) -> Node:
        """Build the computation graph of `predict` for the single row `x`."""
        raise NotImplementedError


@dataclass(frozen=True)
class TrainingSet:
    """All that a learner sees. It never holds a test row. Classes are one-hot in `y`."""

    x: np.ndarray
    y: np.ndarray
    constraints: SplitConstraints
    feature_names: tuple[str, ...]
    feature_index: np.ndarray  # (columns,): the feature that each column of x encodes
    is_indicator: np.ndarray  # (columns,): True for one-hot and missing-value columns
    is_classification: bool = False
    seed: int = 0
    duplicates: Duplicates | None = None
    sample_weight: np.ndarray | None = None  # (rows,), with mean 1
    needs_validation: bool = True  # False if nothing will read `FitResult.oof_predictions`

    def __len__(self) -> int:
        return len(self.x)

    def make_rng(self, *key: object) -> np.random.Generator:
        """Return an independent generator for `key`, so that no model affects another's draws.

        The repr of `key` is part of the seed: changing it changes predictions.
        """
        return np.random.default_rng([self.seed, len(self), zlib.crc32(repr(key).encode())])

    @cached_property
    def row_weights(self) -> np.ndarray:
        """`sample_weight`, or ones. They are strictly positive, so they can be divisors."""
        if self.sample_weight is None:
            return np.ones(len(self))
        return np.maximum(self.sample_weight, MIN_ROW_WEIGHT)

    @property
    def first_columns(self) -> np.ndarray:
        """The index of each feature's first column in `x`."""
        return np.unique(self.feature_index, return_index=True)[1]

    @cached_property
    def target_std(self) -> np.ndarray:
        """The standard deviation of each target; ones for classification."""
        return fit_target_scaler(self).scale

    def compute_weighted_mean(self, values: np.ndarray) -> np.ndarray:
        """Average `values` over axis 0, by `sample_weight`."""
        return np.average(values, axis=0, weights=self.sample_weight)

    def take(self, indices: np.ndarray) -> TrainingSet:
        """Return the rows at `indices`, with their weights normalized to mean 1."""
        sample_weight = None
        if self.sample_weight is not None:
            sample_weight = self.sample_weight[indices] / self.sample_weight[indices].mean()
        return replace(
            self,
            x=self.x[indices],
            y=self.y[indices],
            constraints=self.constraints.take(indices),
            sample_weight=sample_weight,
        )

    def subsample(self, max_rows: int) -> TrainingSet:
        """Return `max_rows` random rows in their original order, or self if it has no more."""
        if len(self) <= max_rows:
            return self
        indices = self.make_rng("sample").choice(len(self), max_rows, replace=False)
        return self.take(np.sort(indices))

    @cached_property
    def folds(self) -> list[Split]:
        """The validation folds. All models share them, so their errors are comparable."""
        return make_validation_folds(self.constraints, self.make_rng("folds"))

    @property
    def validation_indices(self) -> np.ndarray:
        """The validation rows of all folds, in the order of `FitResult.oof_predictions`."""
        return np.concatenate([np.zeros(0, int), *(fold.test for fold in self.folds)])

    def get_train_folds(self) -> list[TrainingSet]:
        """Return the training rows of each fold."""
        return [self.take(fold.train) for fold in self.folds]

    def predict_out_of_fold(self, models: Sequence[Model]) -> np.ndarray:
        """Predict the validation rows of each fold with that fold's entry of `models`."""
        predictions = [
            model.predict(self.x[fold.test]) for model, fold in zip(models, self.folds, strict=True)
        ]
        return np.concatenate([self.y[:0], *predictions])

    def compute_losses(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return each row's log loss, or its mean squared error on standardized targets."""
        if self.is_classification:
            return -np.log(np.maximum((predictions * y).sum(axis=1), MIN_PROBABILITY))
        return (((predictions - y) / self.target_std) ** 2).mean(axis=1)

    def compute_error(self, predictions: np.ndarray, y: np.ndarray) -> float:
        """Return the log loss or the RMSE. With several targets, the RMSE is standardized."""
        loss = float(self.compute_losses(predictions, y).mean())
        if self.is_classification:
            return loss
        return loss**0.5 * (float(self.target_std[0]) if y.shape[1] == 1 else 1.0)

    def compute_validation_error(self, oof_predictions: np.ndarray) -> float:
        """Return the weighted mean loss of `oof_predictions`."""
        indices = self.validation_indices
        losses = self.compute_losses(oof_predictions, self.y[indices])
        return float(np.average(losses, weights=self.row_weights[indices]))

    def is_significantly_better(
        self, challenger: np.ndarray, incumbent: np.ndarray, margin: float
    ) -> bool:
        """Compare two sets of out-of-fold predictions by a paired test on their losses.

        Return True if `challenger` is better than `incumbent` by over `margin` standard errors.
        """
        indices = self.validation_indices
        y_true = self.y[indices]
        gains = self.compute_losses(incumbent, y_true) - self.compute_losses(challenger, y_true)
        gains *= self.row_weights[indices]
        return bool(gains.mean() > margin * gains.std() / len(gains) ** 0.5)


class FitContext:
    """Base class for intermediate results that a later learner of the same family reuses."""


@dataclass(frozen=True)
class FitResult[Details = Any]:
    """A fitted model, with its validation predictions and its selected hyperparameters."""

    model: Model
    oof_predictions: np.ndarray  # for `TrainingSet.validation_indices`, by models of the folds
    # The learner's TypedDict, which is written as `details` in JSON results and model files.
    details: Details = field(default_factory=dict)  # type: ignore[assignment]
    seconds: float = 0.0
    context: FitContext | None = None


@dataclass(frozen=True)
class ModelDescription:
    """A model's selected hyperparameters, formatted for display."""

    summary: str = ""
    tables: tuple[Section, ...] = ()


@dataclass(frozen=True)
class Learner[Details = Any]:
    """An algorithm that fits a model. Its fields are its options."""

    # Consecutive learners of one family are fitted in sequence, and can reuse each other's fits.
    family: ClassVar[str | None] = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[Details]:
        """Fit a model to `training`.

        `previous_fits` holds, by model name, the earlier fits of this learner's family. For a
        stacked model, it holds the fits of all other models.
        """
        raise NotImplementedError

    @property
    def uses_duplicate_lookup(self) -> bool:
        """True to apply `DuplicateLookup`; only for models that store training rows anyway."""
        return False

    @property
    def needs_varying_feature(self) -> bool:
        """True if fitting requires at least one feature that is not constant."""
        return True

    @staticmethod
    def describe(details: Details, loss_name: str) -> ModelDescription:
        """Format `details`, which may come from a model file. `loss_name` labels error columns."""
        return ModelDescription()


def fit_target_scaler(training: TrainingSet) -> Scaler:
    """Return a scaler that standardizes regression targets and leaves classes unchanged."""
    return Scaler.fit(training.y, "none" if training.is_classification else "standard")


def split_rows(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Split `rows` into views of at most `batch_size` rows. There is always at least one."""
    return np.split(rows, range(batch_size, len(rows), batch_size))
