"""Trainers that use only the gradient. `training.train_network` decides when they stop."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from grnn_cli.models.mlp.config import EpochIterator, TrainingConfig
from grnn_cli.models.mlp.loops import ADAM_BETA1, ADAM_BETA2, run_adam_steps
from grnn_cli.models.mlp.network import NetworkObjective
from grnn_cli.numerics.lane_blocks import aligned_zeros
from grnn_cli.numerics.lbfgs import iterate_steps

MOMENTUM = 0.9
MAX_WEIGHT = 1e30  # keeps diverging weights finite in float32
MIN_STEPS_PER_CALL = 256  # short epochs are run together, or threads would contend for the GIL
SCHEDULE_BATCH_SIZE = 4096  # steps whose learning rates are computed at once
WARMUP_FRACTION = 0.05  # of Adam's steps


def run_gradient_descent(
    objective: NetworkObjective, weights: np.ndarray, config: TrainingConfig, momentum: float = 0.0
) -> EpochIterator:
    """Run full-batch gradient descent. The learning rate applies to the mean squared error."""
    step_size = config.learning_rate * 2 / objective.target_count
    velocity = np.zeros(len(weights))
    _, gradient = objective.compute_loss_and_gradient(weights)
    while True:
        velocity = momentum * velocity - gradient * step_size
        weights = np.clip(weights + velocity, -MAX_WEIGHT, MAX_WEIGHT)
        loss, gradient = objective.compute_loss_and_gradient(weights)
        yield weights, loss


run_momentum = partial(run_gradient_descent, momentum=MOMENTUM)


def run_lbfgs(
    objective: NetworkObjective, weights: np.ndarray, config: TrainingConfig
) -> EpochIterator:
    iterates = iterate_steps(objective.compute_loss_and_gradient, weights)
    next(iterates)  # the initial weights
    yield from iterates


def run_adam(
    objective: NetworkObjective, weights: np.ndarray, config: TrainingConfig
) -> EpochIterator:
    """Run AdamW (Loshchilov and Hutter, 2019) on shuffled mini-batches."""
    rng = np.random.default_rng(config.seed)
    row_count = objective.row_count
    batch_size = min(config.batch_size, row_count)
    weights = weights.astype(objective.dtype)
    gradient = np.zeros(len(weights))
    moments = np.zeros((2, len(weights)), np.float32)
    _, column_count, lane_count = objective.data.shape
    rows = np.ascontiguousarray(objective.data.transpose(0, 2, 1).reshape(-1, column_count))
    batch = aligned_zeros(objective.dtype, math.ceil(batch_size / lane_count), column_count)
    steps_per_epoch = math.ceil(row_count / batch_size)
    steps_per_call = math.ceil(objective.blocks_per_call / len(batch))
    epochs_per_group = 1 if config.is_monitored else math.ceil(MIN_STEPS_PER_CALL / steps_per_epoch)
    for schedule in _iterate_schedules(config, steps_per_epoch, epochs_per_group):
        # One permutation for each epoch, padded with -1 to fill its last batch.
        orders = np.full((len(schedule) // steps_per_epoch, steps_per_epoch * batch_size), -1)
        for order in orders:
            order[:row_count] = rng.permutation(row_count)
        for start in range(0, len(schedule), steps_per_call):
            objective.run_loop(
                run_adam_steps,
                weights,
                batch,
                rows,
                orders.ravel()[start * batch_size :],
                batch_size,
                gradient,
                moments,
                schedule[start : start + steps_per_call],
            )
        snapshot = weights.copy()
        for epoch_loss in schedule[:, 2].reshape(-1, steps_per_epoch).sum(axis=1).tolist():
            yield snapshot, epoch_loss


def _iterate_schedules(
    config: TrainingConfig, steps_per_epoch: int, epochs_per_group: int
) -> Iterator[np.ndarray]:
    """Yield the `schedule` of `run_adam_steps` for each group of epochs.

    The learning rate has a linear warmup and a cosine decay.
    """
    step_count = config.epochs * steps_per_epoch
    group_size = epochs_per_group * steps_per_epoch
    chunk_size = group_size * math.ceil(SCHEDULE_BATCH_SIZE / group_size)
    for chunk_start in range(0, step_count, chunk_size):
        steps = 1 + np.arange(chunk_start, min(chunk_start + chunk_size, step_count))
        fraction = steps / (step_count + 1)
        cosine = (1 + np.cos(np.pi * fraction)) / 2
        rates = config.learning_rate * np.minimum(fraction / WARMUP_FRACTION, cosine)
        step_sizes = rates * np.sqrt(1 - ADAM_BETA2**steps) / (1 - ADAM_BETA1**steps)
        decay_factors = 1 - rates * config.weight_decay
        schedule = np.column_stack([step_sizes, decay_factors, np.zeros(len(steps))])
        for start in range(0, len(schedule), group_size):
            yield schedule[start : start + group_size]
