"""The default chromosome, which encodes a teacher GP, and its fitness.

Genes have standard normal priors, and most are logarithms. Four are global: the noise variance,
the input scale, the target warp and the step variance. Each feature then has two adjacent genes:
its input scale and its step variance.
"""

import math
from dataclasses import dataclass

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.ga_bp.teacher import LikelihoodBlock, TeacherHyperparameters
from grnn_cli.optimizers.base import OptimizationProblem

NOISE_GENE, SCALE_GENE, WARP_GENE, STEP_GENE, FIRST_FEATURE_GENE = range(5)
GENE_BOUND = 5.0
LOG_VARIANCE_PRIOR_STD = 1.5  # of the noise variance and the step variance
LOG_NOISE_PRIOR_MEAN = -2.5
MIN_WARP_STRENGTH = 1e-9
CATEGORY_DISTANCE = 2.0  # between any two categories, in standard deviations of a numeric feature
# The likelihood treats blocks of rows as independent, which makes its cost linear.
BLOCK_ROWS = 160
MAX_BLOCK_COUNT = 6
MAX_BLOCK_COLUMNS = 600  # blocks × columns; a dataset with many columns gets fewer blocks
MAX_OUTPUT_COUNT = 16  # more outputs are reduced to this many by a random projection


@dataclass(frozen=True)
class HyperPriors:
    """The priors on the teacher's hyperparameters that depend on the task."""

    min_noise_variance: float
    feature_scale_std: float  # of a feature's log input scale
    log_step_variance: float  # the prior mean


REGRESSION_PRIORS = HyperPriors(
    min_noise_variance=1e-7, feature_scale_std=1.2, log_step_variance=-2.5
)
# One-hot targets resemble noiseless step functions, which a few features could always overfit.
CLASSIFICATION_PRIORS = HyperPriors(
    min_noise_variance=0.2, feature_scale_std=0.25, log_step_variance=-4.0
)


class Genome:
    """Decodes chromosomes for `training`. Genes outside the `gene_groups` of --evolve stay 0.

    The teacher reads a categorical feature as a single column of codes.

    Attributes:
        teacher_column_index: for each column of `training.x`, its column in the teacher's inputs.
        first_columns: for each column of the teacher, its first column in `training.x`.
        max_distances, column_scales: for each column of the teacher.
        is_evolved: for each gene.
        fitness_sample: the rows on which the fitness is computed.
    """

    def __init__(self, training: TrainingSet, gene_groups: list[str]) -> None:
        self.training = training
        is_classification = training.is_classification
        self.hyperpriors = CLASSIFICATION_PRIORS if is_classification else REGRESSION_PRIORS
        self.is_warped = not is_classification and training.y.shape[1] == 1

        feature_index = training.feature_index
        indicator_counts = np.bincount(feature_index, training.is_indicator)[feature_index]
        is_one_hot = training.is_indicator & (indicator_counts > 1)
        is_same_feature = np.diff(feature_index) == 0
        is_continuation = np.append(False, is_one_hot[1:] & is_one_hot[:-1] & is_same_feature)
        self.teacher_column_index = np.cumsum(~is_continuation) - 1
        self.first_columns = np.flatnonzero(~is_continuation)
        self.max_distances = np.where(is_one_hot[self.first_columns], CATEGORY_DISTANCE, np.inf)

        gene_count = FIRST_FEATURE_GENE + 2 * len(training.feature_names)
        self.is_evolved = np.full(gene_count, "inputs" in gene_groups)
        self.is_evolved[[NOISE_GENE, SCALE_GENE]] = "weights" in gene_groups
        self.is_evolved[WARP_GENE] = self.is_warped and "weights" in gene_groups
        self.is_evolved[STEP_GENE] = "hidden" in gene_groups

        self.fitness_sample = drop_zero_weight_rows(
            training.subsample(BLOCK_ROWS * MAX_BLOCK_COUNT)
        )
        std = self.fitness_sample.x[:, self.first_columns].std(axis=0)  # about 1 unless --scale
        is_unscaled = training.is_indicator[self.first_columns] | (std == 0)
        self.column_scales = np.where(is_unscaled, 1.0, std)

    def to_teacher_inputs(self, x: np.ndarray) -> np.ndarray:
        """Standardize the numeric columns of `x`, and replace one-hot columns by codes."""
        inputs = np.divide(x[:, self.first_columns], self.column_scales, dtype=float)
        for column in np.flatnonzero(self.max_distances < np.inf):
            codes = x[:, self.teacher_column_index == column].argmax(axis=1)
            inputs[:, column] = CATEGORY_DISTANCE * codes
        return inputs

    def decode(self, chromosomes: np.ndarray) -> TeacherHyperparameters:
        """Decode `chromosomes` of shape (population, genes)."""
        priors = self.hyperpriors
        feature_count = len(self.training.feature_names)
        genes = chromosomes[:, FIRST_FEATURE_GENE:].reshape(len(chromosomes), feature_count, 2)
        genes = priors.feature_scale_std * genes[:, self.training.feature_index[self.first_columns]]
        log_scales = chromosomes[:, [SCALE_GENE]] + genes[:, :, 0]
        log_steps = LOG_VARIANCE_PRIOR_STD * (chromosomes[:, [STEP_GENE]] + genes[:, :, 1])
        log_noise = LOG_VARIANCE_PRIOR_STD * chromosomes[:, NOISE_GENE] + LOG_NOISE_PRIOR_MEAN
        return TeacherHyperparameters(
            input_scales=np.exp(log_scales) / math.sqrt(feature_count),
            step_variances=np.exp(priors.log_step_variance + log_steps) / feature_count,
            noise_variances=priors.min_noise_variance + np.exp(log_noise),
        )

    def build_problem(self) -> OptimizationProblem:
        """Return the search problem, whose initial chromosomes are drawn from the prior."""
        bounds = GENE_BOUND * self.is_evolved
        fitness = MarginalLikelihoodFitness(self)

        def draw_chromosomes(count: int, rng: np.random.Generator) -> np.ndarray:
            return rng.normal(size=(count, len(bounds))).clip(-bounds, bounds)

        return OptimizationProblem(
            lower=-bounds,
            upper=bounds,
            evaluate=lambda chromosomes: (chromosomes, fitness(chromosomes)),
            sample=draw_chromosomes,
        )


class MarginalLikelihoodFitness:
    """The teacher's marginal likelihood times the prior of the genes, expressed as a variance.

    Apart from the prior, it is the geometric mean of each target's predictive variance conditioned
    on the preceding rows. Lower is better, and it is comparable to a mean squared error.
    """

    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        sample = genome.fitness_sample
        rng = sample.make_rng("blocks")
        x = genome.to_teacher_inputs(sample.x)
        max_blocks = max(1, MAX_BLOCK_COLUMNS // x.shape[1])
        order = rng.permutation(len(x))
        self.block_indices = np.array_split(order, math.ceil(len(x) / BLOCK_ROWS))[:max_blocks]
        self.blocks = [
            LikelihoodBlock(x[indices], sample.row_weights[indices])
            for indices in self.block_indices
        ]
        self.min_target = genome.training.y.min()
        self.y = sample.y
        if self.y.shape[1] > MAX_OUTPUT_COUNT:
            projection = rng.normal(size=(self.y.shape[1], MAX_OUTPUT_COUNT))
            self.y = self.y @ projection / MAX_OUTPUT_COUNT**0.5

    def __call__(self, chromosomes: np.ndarray) -> np.ndarray:
        """Return the cost of each of `chromosomes`; infinite if it cannot be computed."""
        genome = self.genome
        hyperparameters = genome.decode(chromosomes)
        parameters = hyperparameters.to_variogram_parameters(genome.max_distances)
        strengths = decode_warp_strength(chromosomes)

        def evaluate_block(index: int) -> np.ndarray:
            y = self.y[None, self.block_indices[index]]
            if genome.is_warped:
                y = warp_target(y - self.min_target, strengths[:, None, None])
            log_jacobians = -strengths * y.mean(axis=(1, 2)) * (y.shape[1] - 1)
            y = y - y.mean(axis=1, keepdims=True)
            y = np.broadcast_to(y, (len(parameters), *y.shape[1:]))
            terms = self.blocks[index].compute_likelihood_terms(
                parameters, hyperparameters.noise_variances, y
            )
            return np.vstack([terms, log_jacobians])

        block_terms = parallel.parallel_map(evaluate_block, range(len(self.blocks)))
        log_determinants, quadratic_forms, log_jacobians = np.sum(block_terms, axis=0)
        # Each block loses one degree of freedom to its mean, and one class is redundant.
        row_count = max(1, sum(len(indices) - 1 for indices in self.block_indices))
        output_count = self.y.shape[1] - genome.training.is_classification
        prior_penalties = (chromosomes**2).sum(axis=1) / output_count
        penalties = log_determinants - 2 * log_jacobians + prior_penalties
        with np.errstate(over="ignore", invalid="ignore"):
            variances = (quadratic_forms + 1e-12) / (row_count * output_count)
            costs = variances * np.exp(penalties / row_count)
        return np.where(np.isfinite(costs), costs, np.inf)


def drop_zero_weight_rows(training: TrainingSet) -> TrainingSet:
    return training.take(np.flatnonzero(training.row_weights > 0))


def decode_warp_strength(chromosomes: np.ndarray) -> np.ndarray:
    """Return strengths in (0, 1]. Under the prior, half of all chromosomes have no warp.

    A stronger warp would gain likelihood on the lowest targets, and fit the highest badly.
    """
    return chromosomes[..., WARP_GENE].clip(0, 1) ** 2 + MIN_WARP_STRENGTH


def warp_target(values: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Map nonnegative `values` by a function between the identity and the logarithm."""
    return np.log1p(strength * values) / strength


def unwarp_target(warped: np.ndarray, strength: np.ndarray, max_value: float) -> np.ndarray:
    """Invert `warp_target`, with linear extrapolation outside the range from 0 to `max_value`."""
    clipped = warped.clip(0, warp_target(np.array(max_value), strength))
    return np.expm1(strength * clipped) / strength + (warped - clipped) * np.exp(strength * clipped)
