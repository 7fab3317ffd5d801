"""Synthetic samples, through which the teacher GP is distilled into an MLP.

Each one combines two neighboring rows, and is labeled by the teacher. They constrain the network
between the rows of a small dataset.
"""

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.ga_bp.genome import (
    Genome,
    decode_warp_strength,
    drop_zero_weight_rows,
    unwarp_target,
    warp_target,
)
from grnn_cli.models.ga_bp.teacher import TeacherGP
from grnn_cli.models.linear import fit_logistic
from grnn_cli.models.probabilities import softmax

NEIGHBOR_COUNT = 15
INTERPOLATION_PROBABILITY = 0.5
INTERPOLATION_BOUNDS = (-0.1, 0.5)  # of the fraction of the way to the neighbor
INTERPOLATION_NOISE_STD = 0.15  # added to that fraction for each feature
LINK_RIDGE = 0.04
MAX_LOGISTIC_LINK_CLASSES = 30  # it has classes² weights; more classes get temperature scaling
INVERSE_TEMPERATURES = 2.0 ** np.arange(1, 6, 0.5)


def generate_synthetic_samples(
    training: TrainingSet, genome: Genome, chromosome: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y for `count` rows, labeled by the teacher that `chromosome` encodes."""
    training = drop_zero_weight_rows(training)
    hyperparameters = genome.decode(chromosome[None])
    min_target = training.y.min()
    strength = decode_warp_strength(chromosome)
    teacher = TeacherGP(
        x=genome.to_teacher_inputs(training.x),
        y=warp_target(training.y - min_target, strength) if genome.is_warped else training.y,
        parameters=hyperparameters.to_variogram_parameters(genome.max_distances)[0],
        noise_variances=hyperparameters.noise_variances / training.row_weights,
    )
    x = _interpolate_neighbors(training, teacher.variograms, count)
    y = teacher.predict(genome.to_teacher_inputs(x))
    if training.is_classification:
        y = _calibrate_scores(y, teacher.predict_leave_one_out(), training)
    elif genome.is_warped:
        y = min_target + unwarp_target(y, strength, np.ptp(training.y))
    return x, y


def _calibrate_scores(
    scores: np.ndarray, loo_scores: np.ndarray, training: TrainingSet
) -> np.ndarray:
    """Convert `scores` to probabilities, with a link fitted to the leave-one-out `loo_scores`."""
    if scores.shape[1] <= MAX_LOGISTIC_LINK_CLASSES:
        return softmax(fit_logistic(loo_scores, training.y, LINK_RIDGE).predict(scores))
    losses = [
        training.compute_losses(softmax(factor * loo_scores), training.y)
        for factor in INVERSE_TEMPERATURES
    ]
    best = training.compute_weighted_mean(np.transpose(losses)).argmin()
    return softmax(INVERSE_TEMPERATURES[best] * scores)


def _interpolate_neighbors(training: TrainingSet, distances: np.ndarray, count: int) -> np.ndarray:
    """Return `count` combinations of a row and one of its nearest neighbors by `distances`.

    Each feature is copied from one of the two at random. With INTERPOLATION_PROBABILITY, a sample's
    numeric features are interpolated instead, as in SMOTE.
    """
    rng = training.make_rng("virtual")
    x = training.x
    feature_count = len(training.feature_names)
    # Systematic sampling, in proportion to the row weights.
    positions = np.linspace(0, len(x), count, endpoint=False)
    rows = np.searchsorted(training.row_weights.cumsum(), positions, "right").clip(max=len(x) - 1)
    first_rank = min(1, len(x) - 1)  # rank 0 is the row itself
    nearest = np.argsort(distances, axis=1, kind="stable")[:, first_rank : NEIGHBOR_COUNT + 1]
    neighbors = nearest[rows, rng.integers(nearest.shape[1], size=count)]

    binary_fractions = rng.integers(2, size=(count, feature_count)).astype(float)
    row_fractions = rng.uniform(*INTERPOLATION_BOUNDS, (count, 1))
    noise = rng.normal(0, INTERPOLATION_NOISE_STD, (count, feature_count))
    is_numeric = np.bincount(training.feature_index, training.is_indicator) == 0
    is_interpolated = (rng.random((count, 1)) < INTERPOLATION_PROBABILITY) & is_numeric
    fractions = np.where(is_interpolated, row_fractions + noise, binary_fractions)
    return x[rows] + fractions[:, training.feature_index] * (x[neighbors] - x[rows])
