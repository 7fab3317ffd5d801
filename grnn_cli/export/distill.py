"""Distillation of a model into a small network, on real rows and synthetic samples near them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.scaling import Scaler
from grnn_cli.errors import InputError
from grnn_cli.export.duplicate_lookup import find_duplicate_lookup
from grnn_cli.models.base import Model
from grnn_cli.models.mlp.config import TrainingConfig, estimate_second_order_flops, make_adam_config
from grnn_cli.models.mlp.model import MlpModel
from grnn_cli.models.mlp.network import Architecture, Network, NetworkObjective
from grnn_cli.models.mlp.training import train_network
from grnn_cli.models.transforms import TransformedModel
from grnn_cli.serialization.pipeline import Pipeline

HIDDEN_SIZES = (4, 8, 16, 32)  # tried in this order
TARGET_RELATIVE_ERROR = 0.01  # RMS difference over the range of the teacher's predictions
MAX_ERROR_RATIO = 0.85  # a larger network is kept only if it reduces the error to this fraction
MIN_REAL_ROWS = 5
MAX_REAL_ROWS = 2000
MAX_REAL_ROW_REPEATS = 5
SYNTHETIC_TRAINING_ROWS = 4000
SYNTHETIC_HOLDOUT_ROWS = 1000  # for validation, and as many again for testing
NEIGHBOR_COUNT = 15
SECOND_ORDER_FLOP_BUDGET = 2e9
SECOND_ORDER_EPOCHS = 100
ADAM_STEPS = 8000
ADAM_WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class DistillationError:
    """The difference between student and teacher in one output. The fields are JSON keys."""

    rows: str  # on which it was measured
    output: str
    rms: float  # in the output's unit
    largest: float
    share: float  # `rms` over the range of the teacher's predictions, or over 1 for a probability


@dataclass(frozen=True)
class DistillationResult:
    pipeline: Pipeline  # with the student as its model
    hidden_size: int
    errors: list[DistillationError]
    notes: tuple[str, ...]  # for the recipient of the exported file


def distill(pipeline: Pipeline, x: np.ndarray) -> DistillationResult:
    """Train a network with one hidden layer on the pipeline's predictions near the rows `x`.

    `x` is encoded. The hidden size is selected on one set of synthetic samples, and the reported
    error is measured on another.
    """
    rng = np.random.default_rng(0)
    teacher = pipeline.model
    is_classification = bool(pipeline.labels)
    real_x = rng.permutation(np.unique(x, axis=0))[:MAX_REAL_ROWS]
    if len(real_x) < MIN_REAL_ROWS:
        raise InputError(
            f"--compact needs at least {MIN_REAL_ROWS} different rows, which cover the range in "
            "which the export will be used. Give it the training data."
        )
    synthetic_count = SYNTHETIC_TRAINING_ROWS + 2 * SYNTHETIC_HOLDOUT_ROWS
    synthetic_x = _interpolate_neighbors(real_x, pipeline.encoder, synthetic_count, rng)
    validation_x, test_x, synthetic_training_x = np.split(
        synthetic_x, [SYNTHETIC_HOLDOUT_ROWS, 2 * SYNTHETIC_HOLDOUT_ROWS]
    )
    # Repeating few real rows keeps them from being outweighed by the synthetic ones.
    repeat_count = min(1 + MAX_REAL_ROWS // len(real_x), MAX_REAL_ROW_REPEATS)
    training_x = np.vstack([np.tile(real_x, (repeat_count, 1)), synthetic_training_x])
    training_y = teacher.without_quantization().predict(training_x)
    validation_y = teacher.predict(validation_x)
    output_ranges = np.ones(training_y.shape[1])
    if not is_classification:
        output_ranges = np.ptp(training_y[: len(real_x)], axis=0)
        output_ranges[output_ranges == 0] = 1
    feature_scaler = Scaler.fit(real_x, None, pipeline.encoder.is_indicator)
    best_error = np.inf
    for hidden_size in HIDDEN_SIZES:
        candidate = _train_student(
            feature_scaler, training_x, training_y, hidden_size, is_classification, rng
        )
        error = (_compute_rms(candidate.predict(validation_x) - validation_y) / output_ranges).max()
        if error < MAX_ERROR_RATIO * best_error:
            student = replace(pipeline, name=f"compact {pipeline.name}", model=candidate)
            best_hidden_size = hidden_size
            best_error = error
        if best_error <= TARGET_RELATIVE_ERROR:
            break
    real_errors = _measure_errors(student, teacher, x, "the rows of DATA", output_ranges)
    test_errors = _measure_errors(student, teacher, test_x, "new rows between them", output_ranges)
    return DistillationResult(
        pipeline=student,
        hidden_size=best_hidden_size,
        errors=real_errors + test_errors,
        notes=_build_notes(best_hidden_size, real_errors, test_errors, teacher),
    )


def _measure_errors(
    student: Pipeline, teacher: Model, x: np.ndarray, dataset_name: str, output_ranges: np.ndarray
) -> list[DistillationError]:
    differences = student.model.predict(x) - teacher.predict(x)
    rms = _compute_rms(differences)
    output_names = [f"p_{label}" for label in student.labels] or student.schema.targets
    return [
        DistillationError(
            rows=dataset_name,
            output=name,
            rms=float(rms[index]),
            largest=float(abs(differences[:, index]).max()),
            share=float(rms[index] / output_ranges[index]),
        )
        for index, name in enumerate(output_names)
    ]


def _build_notes(
    hidden_size: int,
    real_errors: list[DistillationError],
    test_errors: list[DistillationError],
    teacher: Model,
) -> tuple[str, ...]:
    real_error = max(error.share for error in real_errors)
    test_error = max(error.share for error in test_errors)
    summary = (
        f"This network of {hidden_size} hidden units was distilled from a larger model. Their RMS "
        f"difference is {real_error:.1%} of the output's range on the given rows, and "
        f"{test_error:.1%} on new rows between them."
    )
    if find_duplicate_lookup(teacher):
        return summary, "The larger model also looks up its training rows; the network does not."
    return (summary,)


def _compute_rms(differences: np.ndarray) -> np.ndarray:
    return np.sqrt((differences**2).mean(axis=0))


def _interpolate_neighbors(
    x: np.ndarray, encoder: Encoder, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw rows near the line between two neighbors. Each category comes from one of the two."""
    scaled = Scaler.fit(x, None, encoder.is_indicator).transform(x)
    neighbors = np.argsort(cdist(scaled, scaled), axis=1)[:, 1 : NEIGHBOR_COUNT + 1]
    first = rng.integers(len(x), size=count)
    second = neighbors[first, rng.integers(neighbors.shape[1], size=count)]
    fractions = rng.uniform(0, 0.5, (count, 1)) + rng.normal(
        0, 0.25, (count, len(encoder.features))
    )
    fractions = fractions[:, encoder.feature_index]
    fractions = np.where(encoder.is_indicator, fractions > 0.5, fractions)
    return np.clip(x[first] + fractions * (x[second] - x[first]), x.min(axis=0), x.max(axis=0))


def _train_student(
    feature_scaler: Scaler,
    x: np.ndarray,
    y: np.ndarray,
    hidden_size: int,
    is_classification: bool,
    rng: np.random.Generator,
) -> Model:
    target_scaler = Scaler.fit(y, "none" if is_classification else "standard")
    output_size = y.shape[1] - is_classification  # one class has a fixed logit
    loss = "classes" if is_classification else "squared"
    architecture = Architecture((x.shape[1], hidden_size, output_size), "tanh", loss)
    config = TrainingConfig("bayes", SECOND_ORDER_EPOCHS)
    if estimate_second_order_flops(architecture, len(x)) > SECOND_ORDER_FLOP_BUDGET:
        config = make_adam_config(len(x), ADAM_STEPS, decay=ADAM_WEIGHT_DECAY)
    objective = NetworkObjective(
        architecture, feature_scaler.transform(x), target_scaler.transform(y)
    )
    run = train_network(objective, architecture.initialize_weights(rng), config)
    network = Network(architecture, run.weights, np.arange(x.shape[1]))
    return TransformedModel((feature_scaler,), MlpModel(network), (target_scaler,))
