"""The search of `bp` for the size of its hidden layer, by short trial runs."""

import math
from dataclasses import replace

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.mlp.backpropagation import Backpropagation, limit_adam_steps, sample_rows
from grnn_cli.models.mlp.candidate import NetworkCandidate
from grnn_cli.models.mlp.config import estimate_second_order_flops, get_adam_step_count
from grnn_cli.models.mlp.details import HiddenSizeTrial
from grnn_cli.models.mlp.training import train_network
from grnn_cli.options.registry import TRAINERS

EXTRA_UNITS = range(1, 11)
MAX_TRIAL_ROWS = 1600  # for full-batch trainers
TRIAL_FLOP_BUDGET = 5e9  # a second-order trial above it is shortened
MAX_TRIAL_REDUCTION = 6  # by at most this factor


def select_hidden_size(training: TrainingSet, backpropagation: Backpropagation) -> NetworkCandidate:
    """Use --hidden, or select the best of ⌊√(inputs + outputs)⌋ + EXTRA_UNITS on the first fold."""
    base_size = math.isqrt(training.x.shape[1] + training.y.shape[1])
    fixed_sizes = backpropagation.options.hidden_sizes
    sizes = [fixed_sizes] if fixed_sizes else [(base_size + extra,) for extra in EXTRA_UNITS]
    architectures = [backpropagation.build_architecture(training, hidden) for hidden in sizes]
    trainer = backpropagation.select_trainer(architectures[-1], len(training))
    candidates = [
        NetworkCandidate(item, item.initialize_weights(training.make_rng("bp")), trainer)
        for item in architectures
    ]
    if fixed_sizes or not training.folds:
        return candidates[0]
    errors = parallel.parallel_map(
        lambda candidate: run_trial(training, backpropagation, candidate),
        candidates,
        "Hidden sizes",
    )
    trials = []
    for (size,), trial_errors in zip(sizes, errors, strict=True):
        train_error, validation_error = backpropagation.to_target_units(list(trial_errors))
        trials.append(HiddenSizeTrial(hidden=size, train=train_error, validation=validation_error))
    validation_errors = [validation_error for _, validation_error in errors]
    best = np.argmin(validation_errors)
    return replace(
        candidates[best], details={"sizes_tried": trials}, validation_error=validation_errors[best]
    )


def run_trial(
    training: TrainingSet, backpropagation: Backpropagation, candidate: NetworkCandidate
) -> tuple[float, float]:
    """Train `candidate` briefly on the first fold; return its training and validation errors."""
    fold = training.folds[0]
    trainer = TRAINERS[candidate.trainer]
    adam_steps = get_adam_step_count(len(training))
    config = backpropagation.make_config(candidate.trainer, len(training), adam_steps)
    if candidate.trainer == "adam":  # its `trial_epochs` counts steps
        step_count = limit_adam_steps(training, min(trainer.trial_epochs, adam_steps))
        sample_count = step_count * config.batch_size
        row_indices = sample_rows(training, fold.train, sample_count)
        epochs = math.ceil(sample_count / len(row_indices))
    else:
        row_indices = sample_rows(training, fold.train, MAX_TRIAL_ROWS)
        epochs = trainer.trial_epochs
    if trainer.is_second_order:
        flops = estimate_second_order_flops(candidate.architecture, len(row_indices))
        epochs = round(np.clip(TRIAL_FLOP_BUDGET / flops, epochs / MAX_TRIAL_REDUCTION, epochs))
    objective = candidate.build_objective(training, row_indices)
    validation_objective = candidate.build_objective(training, fold.test)
    weights = train_network(
        objective,
        candidate.initial_weights,
        replace(config, epochs=min(epochs, config.epochs)),
        validation_objective if trainer.stops_early else None,
    ).weights
    return objective.compute_mean_error(weights), validation_objective.compute_mean_error(weights)
