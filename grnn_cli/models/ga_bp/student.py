"""Training the student: the MLP that is configured from the best teacher GP, and then saved.

The teacher's relevance of each feature scales the student's inputs. Except on large datasets, the
student also trains on synthetic samples that the teacher labels.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.feature_maps import fit_piecewise_linear_encoding
from grnn_cli.models.ga_bp.genome import Genome
from grnn_cli.models.ga_bp.synthetic_samples import generate_synthetic_samples
from grnn_cli.models.mlp.backpropagation import Backpropagation, TrainedNetwork
from grnn_cli.models.mlp.candidate import NetworkCandidate, SyntheticSamples
from grnn_cli.models.mlp.details import CandidateDetails
from grnn_cli.optimizers.base import OptimizeResult

SMALL_DATASET_ROWS = 500
SMALL_DATASET_HIDDEN_SIZES = (48, 48)
LARGE_DATASET_HIDDEN_SIZES = (64, 64, 64)
SMALL_DATASET_BIN_COUNT = 48
LARGE_DATASET_BIN_COUNT = 96
MAX_BINNED_ROWS = 200_000  # bins multiply the memory of a dataset with few columns
BIN_SCALE_FACTOR = 1.5
MIN_INPUT_SCALE = 0.5  # a feature that is irrelevant in a sample may still have a small effect

SYNTHETIC_ROWS = 4000
FULL_BATCH_SYNTHETIC_ROWS = 1000
MAX_SYNTHETIC_CELLS = 4_000_000
REAL_ROW_RATIO = 0.3  # for regression; repeating real labels would make a classifier overconfident

LOW_NOISE_ERROR = 0.03  # a squared error, relative to the target variance
# Hidden sizes, and a factor on the input scales. A small factor starts the units in their linear
# range and makes weight decay penalize curvature, so the network is smooth between rows. In order,
# they suit smooth products and ratios, kinks and oscillations, and additive functions.
LOW_NOISE_NETWORKS = (((8, 8), 0.15), ((8, 8), 0.5), ((16,), 0.25))
LOW_NOISE_MIN_INPUT_SCALE = 0.3
LOW_NOISE_PARITY_ROWS = 170  # this many real rows get the same weight as all synthetic samples
TEACHER_ERROR_RATIO = 10.0  # a network with this much less error cannot gain from the teacher
SELECTION_BIAS_FACTOR = 2.0  # the baseline's error is the minimum of ten on the same rows


@dataclass(frozen=True)
class StudentTrainer:
    """Trains networks for the best chromosome of `search_result`."""

    genome: Genome
    search_result: OptimizeResult
    baseline: NetworkCandidate  # the network of `bp`
    backpropagation: Backpropagation
    evolves_hidden_sizes: bool  # if False, the student has the architecture of `baseline`

    def train_on_large_dataset(self, training: TrainingSet) -> TrainedNetwork:
        """Train with early stopping, and use the baseline unless the student is clearly better."""
        network = self.backpropagation.train(training, self._build_default_candidate(training))
        # The minimum validation error over many epochs is optimistically biased by about this.
        bias_factor = 1 + 1 / math.sqrt(len(training.folds[0].test))
        student_error = bias_factor * network.validation_error
        if self.evolves_hidden_sizes and self.baseline.validation_error < student_error:
            return self._train_baseline(training)
        return network

    def train(self, training: TrainingSet) -> TrainedNetwork:
        """Train with synthetic samples, which prevent overfitting but add the teacher's error."""
        error = min(self.search_result.best_cost, self.baseline.validation_error)
        if training.is_classification or not training.folds or error > LOW_NOISE_ERROR:
            real_row_ratio = 0.0 if training.is_classification else REAL_ROW_RATIO
            candidate = self._build_augmented_candidate(training, real_row_ratio)
            return self.backpropagation.train(training, candidate)
        return self._train_on_low_noise_data(training)

    def _train_on_low_noise_data(self, training: TrainingSet) -> TrainedNetwork:
        """Select the augmented student, a small network or the baseline, on the first fold.

        With little noise, the teacher's error can be most of the augmented student's error.
        """
        fold = training.folds[0]
        train_rows = training.take(fold.train)
        validation_rows = training.take(fold.test)
        real_row_ratio = len(training) / LOW_NOISE_PARITY_ROWS

        def run_pilot(candidate: NetworkCandidate) -> tuple[float, TrainedNetwork]:
            network = self.backpropagation.without_ensemble().train(train_rows, candidate)
            residuals = network.model.predict(validation_rows.x) - validation_rows.y
            error = validation_rows.compute_weighted_mean((residuals**2).mean(axis=1))
            return float(error), network

        candidates = [
            self._build_small_candidate(training, hidden_sizes, scale_factor)
            for hidden_sizes, scale_factor in LOW_NOISE_NETWORKS
        ]
        errors, pilots = zip(*parallel.parallel_map(run_pilot, candidates), strict=True)
        best = np.argmin(errors)
        augmented_error = math.inf
        if TEACHER_ERROR_RATIO * errors[best] > self.search_result.best_cost:
            augmented_error, _ = run_pilot(
                self._build_augmented_candidate(train_rows, real_row_ratio)
            )
        baseline_error = SELECTION_BIAS_FACTOR * self.baseline.validation_error
        if self.evolves_hidden_sizes and baseline_error < min(errors[best], augmented_error):
            return self._train_baseline(training)
        if augmented_error < errors[best]:
            candidate = self._build_augmented_candidate(training, real_row_ratio)
            return self.backpropagation.train(training, candidate)
        # From new initial weights, the error could be several times the validated one.
        return self.backpropagation.resume(training, candidates[best], pilots[best])

    def _train_baseline(self, training: TrainingSet) -> TrainedNetwork:
        candidate = replace(self.baseline, details={"kept_plain_bp": True})
        return self.backpropagation.train(training, candidate)

    def _build_augmented_candidate(
        self, training: TrainingSet, real_row_ratio: float
    ) -> NetworkCandidate:
        candidate = self._build_default_candidate(training)
        count = SYNTHETIC_ROWS if candidate.trainer == "adam" else FULL_BATCH_SYNTHETIC_ROWS
        count = min(count, MAX_SYNTHETIC_CELLS // training.x.shape[1])
        x, y = generate_synthetic_samples(
            training, self.genome, self.search_result.best_point, count
        )
        return replace(candidate, synthetic_samples=SyntheticSamples(x, y, real_row_ratio))

    def _build_default_candidate(self, training: TrainingSet) -> NetworkCandidate:
        """Return a large network with binned inputs, unless the options require the baseline's."""
        input_scales = np.hypot(self._relevance, MIN_INPUT_SCALE)
        # Full-batch trainers would be slow on a large network.
        allows_adam = self.backpropagation.options.trainer in ("auto", "adam")
        if not self.evolves_hidden_sizes or not allows_adam:
            architecture = self.baseline.architecture
            return NetworkCandidate(
                architecture=architecture,
                initial_weights=architecture.initialize_weights(training.make_rng("start")),
                trainer=self.baseline.trainer,
                details=self._details,
                input_scales=input_scales,
            )
        is_small = len(training) <= SMALL_DATASET_ROWS
        hidden_sizes = SMALL_DATASET_HIDDEN_SIZES if is_small else LARGE_DATASET_HIDDEN_SIZES
        bin_count = SMALL_DATASET_BIN_COUNT if is_small else LARGE_DATASET_BIN_COUNT
        if len(training) > MAX_BINNED_ROWS:
            bin_count = 0
        feature_map = fit_piecewise_linear_encoding(training, bin_count)
        # Bins get more weight if step functions explain more of the teacher's variance.
        smooth_variances, step_variances = self._variance_components
        step_fraction = step_variances.sum() / (smooth_variances + step_variances).sum()
        bin_scales = (
            BIN_SCALE_FACTOR * np.sqrt(step_fraction) * input_scales[feature_map.bin_columns]
        )
        input_scales = np.append(input_scales, bin_scales)
        architecture = self.backpropagation.build_architecture(
            training, hidden_sizes, input_count=len(input_scales)
        )
        return NetworkCandidate(
            architecture=architecture,
            initial_weights=architecture.initialize_weights(training.make_rng("start")),
            trainer="adam",
            details=self._details,
            input_scales=input_scales,
            feature_map=feature_map if len(feature_map.bin_columns) else None,
            is_large=True,
        )

    def _build_small_candidate(
        self, training: TrainingSet, hidden_sizes: tuple[int, ...], scale_factor: float
    ) -> NetworkCandidate:
        architecture = self.baseline.architecture
        if self.evolves_hidden_sizes:
            architecture = self.backpropagation.build_architecture(training, hidden_sizes)
        return NetworkCandidate(
            architecture=architecture,
            initial_weights=architecture.initialize_weights(training.make_rng("start")),
            trainer=self.backpropagation.select_trainer(architecture, len(training)),
            details=self._details,
            input_scales=scale_factor * np.hypot(self._relevance, LOW_NOISE_MIN_INPUT_SCALE),
        )

    @cached_property
    def _variance_components(self) -> tuple[np.ndarray, np.ndarray]:
        """The smooth and the step variance of each of the teacher's columns."""
        teacher = self.genome.decode(self.search_result.best_point[None])
        return teacher.smooth_variances[0] * teacher.input_scales[0] ** 2, teacher.step_variances[0]

    @cached_property
    def _relevance(self) -> np.ndarray:
        """The teacher's sensitivity to each column of x, normalized to about 1."""
        smooth_variances, step_variances = self._variance_components
        variances = smooth_variances + step_variances
        return np.sqrt(variances / variances.mean())[self.genome.teacher_column_index]

    @property
    def _details(self) -> CandidateDetails:
        training = self.genome.training
        scales = self._relevance[training.first_columns].tolist()
        return {"input_scales": dict(zip(training.feature_names, scales, strict=True))}
