"""Training a candidate network as the options specify: trainer, length and early stopping."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from grnn_cli import parallel
from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_TRAINER_BYTES, MAX_WEIGHTS
from grnn_cli.models.base import Model, TrainingSet
from grnn_cli.models.composite import AverageModel
from grnn_cli.models.mlp.candidate import NetworkCandidate
from grnn_cli.models.mlp.config import (
    TrainingConfig,
    estimate_second_order_bytes,
    estimate_second_order_flops,
    get_adam_step_count,
    get_default_config,
    get_large_network_step_count,
    get_max_second_order_rows,
    make_adam_config,
)
from grnn_cli.models.mlp.details import MlpDetails
from grnn_cli.models.mlp.model import MlpModel, build_architecture
from grnn_cli.models.mlp.network import Architecture
from grnn_cli.models.mlp.training import TrainingRun, train_network
from grnn_cli.models.transforms import TransformedModel
from grnn_cli.options.models import MlpOptions
from grnn_cli.options.registry import TRAINERS, TRAINERS_BY_OPTION

SECOND_ORDER_FLOP_BUDGET = 1.2e9  # per epoch, for --trainer auto to select `bayes` or `lm`
SUFFICIENT_ROWS_PER_WEIGHT = 200  # a small network may train on a sample of this size
FULL_BUDGET_COLUMNS = 150  # inputs plus outputs; with more, Adam takes proportionally fewer steps
MIN_ADAM_STEPS = 400
# If Adam ends within this factor of its best validation error, it is fine-tuned on all rows.
OVERFITTING_TOLERANCE = 1.1
FINE_TUNING_EPOCH_DIVISOR = 4
FINE_TUNING_RATE_DIVISOR = 3


class TrainedNetwork(NamedTuple):
    """A trained network, or an ensemble. All but `model` describe its first member."""

    model: Model
    details: MlpDetails
    validation_error: float  # the lowest during training; 0 if no rows were held out
    weights: np.ndarray  # as trained, before the input scales are folded in


@dataclass(frozen=True)
class Backpropagation:
    """Trains networks on standardized targets, as `options` specify."""

    options: MlpOptions
    error_unit: float  # converts a standardized squared error to the target's units

    def build_architecture(
        self, training: TrainingSet, hidden_sizes: tuple[int, ...], input_count: int = 0
    ) -> Architecture:
        """Raise InputError above MAX_WEIGHTS. `input_count` defaults to the column count."""
        input_count = input_count or training.x.shape[1]
        activation = self.options.activation or "tanh"
        architecture = build_architecture(training, input_count, hidden_sizes, activation)
        if architecture.weight_count > MAX_WEIGHTS:
            raise InputError(
                f"The network has {architecture.weight_count:,} weights; the limit is "
                f"{MAX_WEIGHTS:,}. Use smaller --hidden sizes."
            )
        return architecture

    def select_trainer(self, architecture: Architecture, row_count: int) -> str:
        """Return --trainer; for auto, the best in budget that accepts all explicit options."""
        options = self.options
        required_bytes = estimate_second_order_bytes(architecture)
        if options.trainer != "auto":
            if TRAINERS[options.trainer].is_second_order and required_bytes > MAX_TRAINER_BYTES:
                raise InputError(
                    f"--trainer {options.trainer} would need {required_bytes / 2**30:,.1f} GB of "
                    f"memory for {architecture.weight_count:,} weights. Use --trainer adam, or "
                    "smaller --hidden sizes."
                )
            return options.trainer
        sample_size = min(row_count, SUFFICIENT_ROWS_PER_WEIGHT * architecture.weight_count)
        flops = estimate_second_order_flops(architecture, sample_size)
        is_in_budget = flops <= SECOND_ORDER_FLOP_BUDGET and required_bytes <= MAX_TRAINER_BYTES
        explicit_options = options.get_non_default(*TRAINERS_BY_OPTION)
        return next(
            trainer
            for trainer in (("bayes", "lm", "adam") if is_in_budget else ("adam",))
            if all(trainer in TRAINERS_BY_OPTION[option] for option in explicit_options)
        )

    def make_config(self, trainer: str, row_count: int, adam_steps: int) -> TrainingConfig:
        """Return the defaults of `trainer`, overridden by the options."""
        options = self.options
        if trainer == "adam":
            config = make_adam_config(row_count, adam_steps, batch_size=options.batch_size)
            # Its best weights come late in the learning rate decay, so it does not stop early.
            config = replace(config, early_stopping_epochs=1 + (options.epochs or config.epochs))
        else:
            config = get_default_config(trainer)
        return replace(
            config,
            epochs=options.epochs or config.epochs,
            learning_rate=options.learning_rate or config.learning_rate,
            goal=(options.goal or 0.0) / (self.error_unit or 1.0),
            early_stopping_epochs=options.patience or config.early_stopping_epochs,
        )

    def train(self, training: TrainingSet, candidate: NetworkCandidate) -> TrainedNetwork:
        """Train `candidate`. Further members of an ensemble start from new random weights."""
        runs = parallel.parallel_map(
            lambda index: self._train_member(training, candidate, index),
            range(self.options.ensemble),
        )
        first_run = runs[0]
        architecture = candidate.architecture
        details = MlpDetails(
            hidden=list(architecture.layer_sizes[1:-1]),
            activation=architecture.activation,
            ramps=len(candidate.feature_map.bin_columns) if candidate.feature_map else 0,
            weights=architecture.weight_count,
            trainer=candidate.trainer,
            epochs=len(first_run.training_curve) - 1,
            stop_reason=first_run.stop_reason,
            ensemble=len(runs),
            training_curve=self.to_target_units(first_run.training_curve),
            validation_curve=self.to_target_units(first_run.validation_curve),
        )
        if candidate.synthetic_samples:
            details["virtual_rows"] = len(candidate.synthetic_samples.x)
        members = [MlpModel(candidate.to_network(run.weights)) for run in runs]
        model = AverageModel.from_members(members)
        if candidate.feature_map:
            model = TransformedModel((candidate.feature_map,), model)
        return TrainedNetwork(
            model=model,
            details={**details, **candidate.details},
            validation_error=min(first_run.validation_curve, default=0.0),
            weights=first_run.weights,
        )

    def resume(
        self, training: TrainingSet, candidate: NetworkCandidate, pilot: TrainedNetwork
    ) -> TrainedNetwork:
        """Continue on all rows from a `pilot` run on fewer, and report the epochs of both.

        With --epochs, training restarts instead, so that the total respects that limit.
        """
        if self.options.epochs:
            return self.train(training, candidate)
        network = self.train(training, replace(candidate, initial_weights=pilot.weights))
        first = pilot.details
        details = network.details.copy()
        details["epochs"] += first["epochs"]
        details["training_curve"] = first["training_curve"][:-1] + details["training_curve"]
        details["validation_curve"] = first["validation_curve"][:-1] + details["validation_curve"]
        return network._replace(details=details)

    def without_ensemble(self) -> Self:
        return replace(self, options=replace(self.options, ensemble=1))

    def to_target_units(self, errors: list[float]) -> list[float]:
        return [error * self.error_unit for error in errors]

    def _train_member(
        self, training: TrainingSet, candidate: NetworkCandidate, member_index: int
    ) -> TrainingRun:
        architecture = candidate.architecture
        trainer = candidate.trainer
        is_augmented = candidate.synthetic_samples is not None
        # Weight decay or synthetic samples prevent overfitting; otherwise the first fold does.
        relies_on_augmentation = trainer == "adam" and is_augmented and not self.options.patience
        needs_holdout = TRAINERS[trainer].stops_early and not relies_on_augmentation
        fold = training.folds[0] if training.folds and needs_holdout else None
        row_indices = fold.train if fold else np.arange(len(training))
        if trainer != "adam" and self.options.trainer == "auto":
            max_rows = max(
                get_max_second_order_rows(architecture, SECOND_ORDER_FLOP_BUDGET),
                SUFFICIENT_ROWS_PER_WEIGHT * architecture.weight_count,
            )
            row_indices = sample_rows(training, row_indices, max_rows)
        objective = candidate.build_objective(training, row_indices, augment=True)

        adam_steps = get_adam_step_count(len(training))
        if candidate.is_large:
            adam_steps = limit_adam_steps(training, get_large_network_step_count(len(training)))
        row_count = objective.row_count if is_augmented else len(training)
        config = self.make_config(trainer, row_count, adam_steps)
        config = replace(config, seed=training.seed + member_index)
        weights = candidate.initial_weights
        if member_index:
            weights = architecture.initialize_weights(training.make_rng("member", member_index))
        validation_objective = candidate.build_objective(training, fold.test) if fold else None
        real_objective = candidate.build_objective(training, row_indices) if is_augmented else None
        run = train_network(objective, weights, config, validation_objective, real_objective)
        if trainer != "adam" or not _is_safe_to_fine_tune(run):
            return run

        del objective  # frees memory before the next one is built
        objective = candidate.build_objective(training, np.arange(len(training)), augment=True)
        config = replace(
            config,
            epochs=math.ceil(config.epochs / FINE_TUNING_EPOCH_DIVISOR),
            learning_rate=config.learning_rate / FINE_TUNING_RATE_DIVISOR,
        )
        return replace(run, weights=train_network(objective, run.weights, config).weights)


def _is_safe_to_fine_tune(run: TrainingRun) -> bool:
    """Return True if `run` had validation rows and reached its last epoch without overfitting."""
    errors = run.validation_curve
    if not errors or run.stop_reason != "epoch limit":
        return False
    return errors[-1] <= OVERFITTING_TOLERANCE * min(errors)


def limit_adam_steps(training: TrainingSet, step_count: int) -> int:
    """Reduce `step_count` if `training` has so many columns that each step is expensive."""
    column_count = training.x.shape[1] + training.y.shape[1]
    reduced_count = step_count * FULL_BUDGET_COLUMNS // max(column_count, FULL_BUDGET_COLUMNS)
    return max(min(step_count, MIN_ADAM_STEPS), reduced_count)


def sample_rows(training: TrainingSet, row_indices: np.ndarray, max_rows: int) -> np.ndarray:
    """Return at most `max_rows` of `row_indices`, drawn with the seed of `training`."""
    if len(row_indices) <= max_rows:
        return row_indices
    return training.make_rng("trial").choice(row_indices, max_rows, replace=False)
