"""The training loop, which applies the same stopping criteria to every trainer."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from grnn_cli import progress
from grnn_cli.errors import ComputationError
from grnn_cli.models.mlp.config import TrainingConfig
from grnn_cli.models.mlp.network import NetworkObjective
from grnn_cli.options.registry import TRAINERS, import_object

DIVERGENCE_FACTOR = 1e6  # times the initial error
MIN_REFERENCE_ERROR = 1e-3  # replaces a smaller initial error in that test


@dataclass(frozen=True)
class TrainingRun:
    """The final weights, and the mean errors before the first epoch and after each epoch."""

    weights: np.ndarray
    stop_reason: str
    training_curve: list[float]
    validation_curve: list[float]  # empty without validation rows


def train_network(
    objective: NetworkObjective,
    initial_weights: np.ndarray,
    config: TrainingConfig,
    validation_objective: NetworkObjective | None = None,
    reported_objective: NetworkObjective | None = None,
) -> TrainingRun:
    """Minimize `objective` with the trainer of `config`.

    With `validation_objective`, stop early and restore the weights with its lowest error. The
    training curve and `config.goal` refer to `reported_objective`, which defaults to `objective`.
    """
    training_curve = [(reported_objective or objective).compute_mean_error(initial_weights)]
    validation_curve = []
    if validation_objective:
        validation_curve.append(validation_objective.compute_mean_error(initial_weights))
    max_error = DIVERGENCE_FACTOR * max(training_curve[0], MIN_REFERENCE_ERROR)
    is_monitored = bool(validation_objective or reported_objective or config.goal)
    config = replace(config, is_monitored=is_monitored)
    run_trainer = import_object(TRAINERS[config.trainer].function_path)
    epochs = islice(run_trainer(objective, initial_weights, config), config.epochs)
    best_weights = initial_weights
    best_epoch = 0
    with progress.track_task("Epochs", config.epochs) as advance:
        for epoch, (weights, loss) in enumerate(epochs, 1):
            if reported_objective:
                error = reported_objective.compute_mean_error(weights)
            else:
                error = objective.to_mean_error(loss)
            training_curve.append(error)
            if not math.isfinite(loss) or error > max_error:
                raise ComputationError(
                    f"Training diverged at epoch {epoch}. "
                    "Lower --learning-rate, or use --trainer auto."
                )
            has_improved = True
            if validation_objective:
                validation_curve.append(validation_objective.compute_mean_error(weights))
                has_improved = validation_curve[-1] < validation_curve[best_epoch]
            if has_improved or error <= config.goal:
                best_weights = weights
                best_epoch = epoch
            if error <= config.goal:
                stop_reason = "goal reached"
                break
            if epoch - best_epoch >= config.early_stopping_epochs:
                stop_reason = "validation stop"
                break
            advance()
        else:
            stop_reason = "epoch limit" if len(training_curve) > config.epochs else "converged"
    return TrainingRun(
        weights=best_weights.astype(float),
        stop_reason=stop_reason,
        training_curve=training_curve,
        validation_curve=validation_curve,
    )
