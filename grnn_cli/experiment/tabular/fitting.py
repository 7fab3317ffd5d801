"""Encoding of training samples, and fitting of several models to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.labels import encode_categories, find_categories
from grnn_cli.data.schema import Samples, Schema
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.evaluation.data import EvaluationData
from grnn_cli.evaluation.decision_policy import DecisionPolicy
from grnn_cli.formatting import format_count, format_list
from grnn_cli.limits import MAX_CATEGORIES
from grnn_cli.models.applicability import ApplicabilityDomain
from grnn_cli.models.base import FitResult, Learner, Model, TrainingSet
from grnn_cli.models.conformal import ConformalInterval
from grnn_cli.models.decisions import DecisionRule, PriorCorrection
from grnn_cli.models.model_selection import fit_models, select_best_model
from grnn_cli.options.registry import CLASSIFICATION, MODELS, REGRESSION
from grnn_cli.serialization.pipeline import Pipeline
from grnn_cli.validation.duplicates import find_duplicates
from grnn_cli.validation.splits import SplitConstraints

DEFAULT_POLICY = DecisionPolicy()
FALLBACK_MODELS = ("gp", "grnn", "pnn")  # they can be tuned without validation rows
MIN_CALIBRATION_ROWS = 3  # for a prediction interval
MAX_SPARSE_CLASS_COUNT = 20  # more classes than this need two rows each on average


@dataclass(frozen=True, kw_only=True)
class FittedModels:
    """Several models fitted to the same training rows."""

    schema: Schema
    encoder: Encoder
    labels: tuple[str, ...]  # the classes; empty for regression
    training: TrainingSet
    row_indices: np.ndarray  # of the training rows in their table
    fits: dict[str, FitResult]
    decisions: dict[str, DecisionRule]
    class_weights: np.ndarray | None

    @property
    def kernel_model(self) -> Model | None:
        """The GRNN or PNN, if one was fitted."""
        names = (name for name in self.fits if "kernel" in MODELS[name].option_groups)
        return next((self.fits[name].model for name in names), None)

    def build_pipeline(self, name: str, with_interval: bool = False) -> Pipeline:
        """Combine the model `name` with everything needed to predict raw rows."""
        fit = self.fits[name]
        domain = ApplicabilityDomain.fit(self.training)
        interval = None
        if with_interval and not self.labels and len(fit.oof_predictions) >= MIN_CALIBRATION_ROWS:
            interval = ConformalInterval.fit(self.training, fit)
        return Pipeline(
            name=name,
            schema=self.schema,
            encoder=self.encoder,
            labels=self.labels,
            model=fit.model,
            domain=domain,
            interval=interval,
            decision=self.decisions[name],
        )

    def select_best(self, candidates: Sequence[str]) -> str:
        """Select by validation error, or without validation rows the first of FALLBACK_MODELS."""
        training = self.training
        weights = self._combine_weights(training.y, training.sample_weight)
        if weights is not None:
            training = replace(training, sample_weight=weights)
        if best := select_best_model(training, {name: self.fits[name] for name in candidates}):
            return best
        return next((name for name in FALLBACK_MODELS if name in candidates), candidates[0])

    def build_evaluation_data(
        self,
        name: str,
        y_true: np.ndarray,
        y_pred: np.ndarray,
        sample_weight: np.ndarray | None = None,
        periods: np.ndarray | None = None,
    ) -> EvaluationData:
        """Pair predictions of the model `name` with encoded targets, under its decision rule."""
        decision = self.decisions[name]
        positive_index = decision.positive_index
        return EvaluationData(
            task=CLASSIFICATION if self.labels else REGRESSION,
            names=self.labels or self.schema.targets,
            y_true=y_true,
            y_pred=y_pred,
            error_scale=np.broadcast_to(self.training.target_std, y_true.shape),
            periods=periods,
            sample_weight=self._combine_weights(y_true, sample_weight),
            predicted_class=decision.predict_classes(y_pred) if self.labels else None,
            positive=None if positive_index is None else self.labels[positive_index],
        )

    def get_validation_data(self, name: str) -> EvaluationData | None:
        """Return the out-of-fold predictions of the model `name`, if it was validated."""
        training = self.training
        indices = training.validation_indices
        if not training.needs_validation or not len(indices):
            return None
        periods = None
        if training.constraints.times is not None:
            fold_sizes = [len(fold.test) for fold in training.folds]
            periods = np.repeat(np.arange(len(fold_sizes)), fold_sizes)
        weights = training.sample_weight
        return self.build_evaluation_data(
            name,
            y_true=training.y[indices],
            y_pred=self.fits[name].oof_predictions,
            sample_weight=None if weights is None else weights[indices],
            periods=periods,
        )

    def encode_targets(self, samples: Samples) -> np.ndarray:
        return _encode_targets(samples.targets, self.labels)

    def _combine_weights(
        self, y_true: np.ndarray, sample_weight: np.ndarray | None
    ) -> np.ndarray | None:
        """Return sample weights times class weights, with mean 1; None if training had neither."""
        if self.class_weights is None and self.training.sample_weight is None:
            return None
        weights = np.ones(len(y_true)) if sample_weight is None else sample_weight
        if self.class_weights is not None:
            weights = weights * np.where(y_true.any(axis=1), y_true @ self.class_weights, 1.0)
        return weights / weights.mean()


def fit_samples(
    samples: Samples,
    constraints: SplitConstraints,
    schema: Schema,
    learners: Mapping[str, Learner],
    seed: int,
    needs_validation: bool = True,
    policy: DecisionPolicy = DEFAULT_POLICY,
) -> FittedModels:
    """Encode `samples`, which must contain no test row, and fit each of `learners` to them.

    If `needs_validation` is False, learners may skip their out-of-fold predictions.
    """
    needs_varying_feature = all(learner.needs_varying_feature for learner in learners.values())
    encoder = Encoder.fit(samples.features, needs_varying_feature)
    labels = _find_class_labels(samples.targets) if schema.is_classification else ()
    x = encoder.encode(samples.features, "the training rows")
    y = _encode_targets(samples.targets, labels)
    training = TrainingSet(
        x=x,
        y=y,
        constraints=constraints,
        feature_names=tuple(encoder.feature_names),
        feature_index=encoder.feature_index,
        is_indicator=encoder.is_indicator,
        is_classification=schema.is_classification,
        seed=seed,
        duplicates=find_duplicates(x, y) if constraints.times is None else None,
        sample_weight=None if samples.weights is None else samples.weights / samples.weights.mean(),
        needs_validation=needs_validation,
    )
    if not training.folds:
        warn(
            f"With {format_count(len(samples), 'training row')}, none could be held out for "
            "validation. The simplest hyperparameters are used, and there is no validation error."
        )
    fits = fit_models(training, learners)
    class_weights = policy.get_class_weights(training)
    if class_weights is not None:
        correction = PriorCorrection(class_weights)
        fits = {name: correction.apply_to_fit(fit) for name, fit in fits.items()}
    return FittedModels(
        schema=schema,
        encoder=encoder,
        labels=labels,
        training=training,
        row_indices=samples.row_indices,
        fits=fits,
        decisions={name: policy.fit_decision(labels, training, fit) for name, fit in fits.items()},
        class_weights=class_weights,
    )


def _find_class_labels(targets: pd.DataFrame) -> tuple[str, ...]:
    name = targets.columns[0]
    values = targets.iloc[:, 0]
    labels = find_categories(values)
    if not 2 <= len(labels) <= MAX_CATEGORIES:
        raise InputError(
            f"The target {name!r} has {format_count(len(labels), 'distinct value')} in the "
            f"training rows ({format_list(labels, 4)}), but classification needs from 2 to "
            f"{MAX_CATEGORIES:,} classes. Check --target and --task."
        )
    if len(labels) > max(MAX_SPARSE_CLASS_COUNT, len(values) / 2):
        raise InputError(
            f"The target {name!r} has {len(labels):,} distinct values in {len(values):,} rows, "
            "which is too many to be classes. Check --target and --task."
        )
    if variants := sorted(set(values.unique()) - set(labels)):
        warn(f"Merged these labels with classes of similar spelling: {format_list(variants)}.")
    return labels


def _encode_targets(targets: pd.DataFrame, labels: tuple[str, ...]) -> np.ndarray:
    """Return numeric targets, or one-hot classes. A class that is not in `labels` is all zeros."""
    if not labels:
        return targets.to_numpy(float)
    class_indices = encode_categories(targets.iloc[:, 0], labels)
    return (class_indices[:, None] == np.arange(len(labels))).astype(float)
