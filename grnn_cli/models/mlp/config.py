"""The configuration of a training run, its default lengths, and estimates of its cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grnn_cli.models.mlp.network import Architecture
from grnn_cli.options.registry import TRAINERS

# What a trainer returns: the weights and the summed loss after each epoch.
EpochIterator = Iterator[tuple[np.ndarray, float]]

ADAM_WEIGHT_DECAY = 0.1
MIN_DEFAULT_ADAM_STEPS = 1000
MAX_DEFAULT_ADAM_STEPS = 12_000
MIN_LARGE_NETWORK_STEPS = 1200


@dataclass(frozen=True)
class TrainingConfig:
    """The trainer, its hyperparameters and the stopping criteria."""

    trainer: str  # a key of TRAINERS
    epochs: int
    learning_rate: float = 0.0
    batch_size: int = 0  # for Adam
    weight_decay: float = 0.0  # for Adam
    goal: float = 0.0  # stop at this mean training error
    early_stopping_epochs: int = 6
    seed: int = 0
    is_monitored: bool = True  # if False, an epoch may yield the weights of a later one


def get_default_config(trainer_name: str) -> TrainingConfig:
    trainer = TRAINERS[trainer_name]
    return TrainingConfig(
        trainer=trainer_name,
        epochs=trainer.epochs,
        learning_rate=trainer.learning_rate,
        early_stopping_epochs=trainer.early_stopping_epochs,
    )


def estimate_second_order_flops(architecture: Architecture, row_count: int) -> float:
    """Return the multiplications in one epoch of `lm` or `bayes`, by the smaller Gram matrix."""
    smaller, larger = sorted((architecture.weight_count, row_count * architecture.layer_sizes[-1]))
    return smaller * smaller * (larger + 3 * smaller)


def get_max_second_order_rows(architecture: Architecture, flop_budget: float) -> int:
    """Return about how many rows one epoch of `lm` or `bayes` can process in `flop_budget`."""
    return int(flop_budget / architecture.weight_count**2 / architecture.layer_sizes[-1])


def estimate_second_order_bytes(architecture: Architecture) -> int:
    """Return the memory for JᵀJ and its Cholesky factor, in float64."""
    return 16 * architecture.weight_count**2


def get_adam_step_count(row_count: int) -> int:
    """Return the default number of steps, which grows as the square root of `row_count`."""
    step_count = 120 * math.sqrt(row_count)
    return round(min(MAX_DEFAULT_ADAM_STEPS, max(MIN_DEFAULT_ADAM_STEPS, step_count)))


def get_large_network_step_count(row_count: int) -> int:
    """Return the number of Adam steps for several wide layers, which improve for longer."""
    step_count = max(MIN_LARGE_NETWORK_STEPS, row_count * row_count // 90)
    return min(2 * get_adam_step_count(row_count), step_count)


def make_adam_config(
    row_count: int, step_count: int, decay: float = ADAM_WEIGHT_DECAY, batch_size: int | None = None
) -> TrainingConfig:
    """Configure about `step_count` steps of AdamW with the weight `decay`.

    The default `batch_size` is from 64 to 256. A large dataset gets more steps, so that it is
    passed over up to 8 times.
    """
    batch_size = batch_size or 32 * min(8, max(2, round(math.sqrt(row_count) / 24)))
    steps_per_epoch = math.ceil(row_count / batch_size)
    min_epochs = max(min(8, step_count // 400), 1)
    return TrainingConfig(
        trainer="adam",
        epochs=max(round(step_count / steps_per_epoch), min_epochs),
        learning_rate=TRAINERS["adam"].learning_rate,
        batch_size=batch_size,
        weight_decay=decay,
    )
