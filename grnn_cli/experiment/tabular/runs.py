"""One run of a tabular experiment: fit every model on one split, and score it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grnn_cli.data.schema import Samples, Schema
from grnn_cli.diagnostics import collect_warnings, get_warnings, suppress_warnings, warn
from grnn_cli.evaluation.data import EvaluationData
from grnn_cli.evaluation.decision_policy import DecisionPolicy
from grnn_cli.evaluation.metrics import compute_scores
from grnn_cli.experiment.aggregation import ModelRun
from grnn_cli.experiment.common import MAX_TRAIN_SCORE_ROWS, get_run_seed
from grnn_cli.experiment.tabular.fitting import FittedModels, fit_samples
from grnn_cli.explanation.neighbors import find_influential_neighbors
from grnn_cli.explanation.permutation import PermutationImportance, compute_permutation_importance
from grnn_cli.formatting import format_count
from grnn_cli.models.base import Prediction
from grnn_cli.models.decisions import DecisionRule
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.serialization.pipeline import Pipeline
from grnn_cli.validation.duplicates import hash_rows
from grnn_cli.validation.splits import Split, SplitConstraints


@dataclass(frozen=True, kw_only=True)
class ModelPredictions:
    """Every model's predictions for the same rows."""

    row_indices: np.ndarray  # in their table
    pipeline: Pipeline  # of the selected model, without the model itself
    selected: Prediction  # with intervals and out-of-distribution scores
    by_model: dict[str, np.ndarray]  # shape (rows, targets or classes)
    decisions: dict[str, DecisionRule]
    neighbors: list[list[dict[str, Any]]]  # for --explain: influential training rows of each row


@dataclass(frozen=True, kw_only=True)
class TabularRun:
    models: dict[str, ModelRun]
    best_model: str
    warnings: list[str]
    test_predictions: ModelPredictions | None
    train_predictions: ModelPredictions | None  # for --rows all
    fitted: FittedModels | None  # only in the first run, to save memory


@dataclass(frozen=True, kw_only=True)
class TabularRunner:
    """A callable that performs one run. It is picklable, so it can be sent to a cluster."""

    config: ExperimentConfig
    schema: Schema
    models: tuple[str, ...]
    candidates: tuple[str, ...]  # the models that may be selected as the best
    samples: Samples
    constraints: SplitConstraints
    test: Samples | None  # from a separate test file
    needs_importance: bool
    needs_validation: bool
    policy: DecisionPolicy

    def fit(
        self, indices: np.ndarray | None, run_index: int, models: tuple[str, ...] = ()
    ) -> FittedModels:
        """Fit `models` (default: all) to the samples at `indices` (None: all samples)."""
        return fit_samples(
            samples=self.samples if indices is None else self.samples.take(indices),
            constraints=self.constraints if indices is None else self.constraints.take(indices),
            schema=self.schema,
            learners=self.config.create_learners(models or self.models),
            seed=get_run_seed(self.config, run_index),
            needs_validation=self.needs_validation,
            policy=self.policy,
        )

    @collect_warnings()
    def __call__(self, task: tuple[int, Split | None]) -> TabularRun:
        """`task` is the run's index and its split. Without a split, all samples train."""
        run_index, split = task
        fitted = self.fit(split.train if split else None, run_index)
        test = self.samples.take(split.test) if split else self.test
        best_model = fitted.select_best(self.candidates)
        selected_model = self.config.primary_model or best_model

        test_predictions = None
        test_data = {}
        if test is not None:
            y_true = fitted.encode_targets(test)
            test_predictions = predict_samples(
                fitted, test, self.config, selected_model, "the test rows"
            )
            _warn_about_test_rows(fitted, test, y_true)
            for name, y_pred in test_predictions.by_model.items():
                test_data[name] = fitted.build_evaluation_data(name, y_true, y_pred, test.weights)
        importances = self._compute_importances(fitted, test, run_index)

        train_predictions = None
        if self.config.prediction.rows == "all":
            training = self.samples.take(split.train) if split else self.samples
            with suppress_warnings():
                train_predictions = predict_samples(
                    fitted, training, self.config, selected_model, "the training rows"
                )
        return TabularRun(
            models={
                name: _build_model_run(fitted, name, test_data.get(name), importances.get(name))
                for name in fitted.fits
            },
            best_model=best_model,
            warnings=get_warnings(),
            test_predictions=test_predictions,
            train_predictions=train_predictions,
            fitted=fitted if run_index == 0 else None,
        )

    @suppress_warnings()
    def _compute_importances(
        self, fitted: FittedModels, test: Samples | None, run_index: int
    ) -> dict[str, PermutationImportance]:
        """Without test rows, refit on the first validation fold and use its held-out rows."""
        if not self.needs_importance or (test is None and not fitted.training.folds):
            return {}
        if test is None:
            fold = fitted.training.folds[0]
            fitted = self.fit(fold.train, run_index)
            test = self.samples.take(fold.test)
        x = fitted.encoder.encode(test.features)
        y = fitted.encode_targets(test)
        return compute_permutation_importance(fitted.training, fitted.fits, x, y)


def _build_model_run(
    fitted: FittedModels,
    name: str,
    test: EvaluationData | None,
    importance: PermutationImportance | None,
) -> ModelRun:
    fit = fitted.fits[name]
    sample = fitted.training.subsample(MAX_TRAIN_SCORE_ROWS)
    y_pred = fit.model.predict(sample.x)
    train_data = fitted.build_evaluation_data(name, sample.y, y_pred, sample.sample_weight)
    return ModelRun(
        train=compute_scores(train_data),
        validation=compute_scores(fitted.get_validation_data(name)),
        test=test,
        details=fit.details,
        seconds=fit.seconds,
        threshold=fitted.decisions[name].threshold,
        importance=importance.overall if importance else None,
        importance_by_target=importance.by_target if importance else None,
    )


def predict_samples(
    fitted: FittedModels,
    samples: Samples,
    config: ExperimentConfig,
    selected_model: str,
    dataset_name: str,
) -> ModelPredictions:
    """Predict `samples` with every model. `dataset_name` names them in warnings."""
    level = config.prediction.confidence_level
    pipeline = fitted.build_pipeline(selected_model, with_interval=bool(level))
    x = fitted.encoder.encode(samples.features, dataset_name)
    selected = pipeline.predict_encoded(x, level)
    by_model = {
        name: selected.mean if name == selected_model else fit.model.predict(x)
        for name, fit in fitted.fits.items()
    }
    neighbors = []
    if count := config.kernel.explain:
        neighbors = find_influential_neighbors(
            fitted.kernel_model, fitted.training, fitted.row_indices, fitted.labels, x, count
        )
    return ModelPredictions(
        row_indices=samples.row_indices,
        pipeline=pipeline.without_model(),
        selected=selected,
        by_model=by_model,
        decisions=fitted.decisions,
        neighbors=neighbors,
    )


def _warn_about_test_rows(fitted: FittedModels, test: Samples, y_true: np.ndarray) -> None:
    """Warn about classes that training lacked, and about duplicates of training rows."""
    if fitted.labels and (unseen_count := int((~y_true.any(axis=1)).sum())):
        warn(
            f"In {format_count(unseen_count, 'test row')} the class was not in training. "
            "These rows count as misclassified."
        )
    if not (duplicates := fitted.training.duplicates):
        return
    with suppress_warnings():
        x = fitted.encoder.encode(test.features)
    if duplicate_count := int(np.isin(hash_rows(x), duplicates.hashes).sum()):
        warn(
            f"{duplicate_count:,} of {format_count(len(x), 'test row')} have the same features as "
            "a training row, so the test scores may overestimate performance."
        )
