"""Selection of the kernel structure by nested validation.

Each structure is tuned on the training rows of every fold and evaluated on its validation rows.
The simplest local linear structure is used unless another is significantly better.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grnn_cli import parallel
from grnn_cli.data.scaling import quantize
from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_FULL_METRIC_INPUTS
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.grnn.leave_one_out import (
    BandwidthData,
    BandwidthMode,
    KernelStructure,
    compute_linear_basis,
    scan_bandwidths,
    tune_parameters,
)
from grnn_cli.models.grnn.regressor import KernelParameters, KernelRegressor, to_probabilities
from grnn_cli.options.models import KernelOptions

MAX_SEARCH_CELLS = 400_000  # rows × columns; larger datasets are subsampled for tuning
MIN_SEARCH_ROWS = 4000
MAX_LINEAR_TERMS = 16
MAX_SUMMAND_CELLS = 5e7  # rows × the sums that a local linear fit needs
MAX_LOCAL_LINEAR_OUTPUTS = 50  # for --degree auto to try a local linear fit
MAX_AUTO_FULL_METRIC_COLUMNS = 24  # for --widths auto to try a full metric
SIGNIFICANCE_MARGIN = 1.0  # standard errors by which a structure must beat the simplest one
INITIAL_BANDWIDTH = 0.3  # in total standard deviations; smaller ones can stall at nearest neighbor
LOCAL_LINEAR_BANDWIDTH_FACTOR = 2.0  # a linear fit to few rows overshoots, so it starts wider
INITIAL_RIDGE = 0.03  # relative to the mean variance of the linear terms
INITIAL_PROBABILITY_FLOOR = 0.03
# A bandwidth that was tuned on a sample is multiplied by (sample rows / all rows) ** exponent.
SAMPLE_SIZE_EXPONENTS = np.linspace(0, 0.45, 4)


@dataclass(frozen=True)
class KernelSelection:
    """The selected structure, with its parameters for all training rows."""

    structure: KernelStructure
    parameters: KernelParameters
    estimates: np.ndarray  # out-of-fold, before conversion to probabilities
    losses: dict[KernelStructure, float]  # the validation loss of each structure that was tried


class StructureTrial(NamedTuple):
    """The validation results of one structure."""

    parameters: KernelParameters  # of the first fold
    estimates: np.ndarray
    oof_predictions: np.ndarray  # `estimates`, as probabilities for classification


class BandwidthTuner:
    """Tunes structures on one training set. A complex structure starts from a simpler one.

    `fixed_sigma` is a bandwidth from the options. Tuning uses `data`: a sample of the rows,
    centered and divided by `unit` so that their total variance is 1.
    """

    def __init__(
        self, training: TrainingSet, fixed_sigma: float | None, max_linear_terms: int
    ) -> None:
        self.training = training
        self.fixed_sigma = fixed_sigma
        self.max_linear_terms = max_linear_terms
        max_rows = max(MIN_SEARCH_ROWS, MAX_SEARCH_CELLS // training.x.shape[1])
        self.sample = training.subsample(max_rows)
        self.center = self.sample.x.mean(axis=0)
        magnitude = np.abs(self.sample.x - self.center).max() or 1.0  # avoids overflow in squares
        total_std = magnitude * np.sqrt((self.sample.x / magnitude).var(axis=0).sum()) or 1.0
        # The unit scales every initial value, so it is quantized like the rows.
        mantissa, exponent = np.frexp(total_std)
        self.unit = float(np.ldexp(quantize(mantissa[None])[0], exponent))
        self.data = self._normalize_rows(self.sample)
        self._tuned: dict[KernelStructure, KernelParameters] = {}

    @property
    def is_subsampled(self) -> bool:
        return self.sample is not self.training

    def tune(self, structure: KernelStructure) -> KernelParameters:
        """Return the parameters of `structure` that are best for `sample`."""
        if structure == KernelStructure("fixed", 0):
            return KernelParameters.from_sigma(self.fixed_sigma or 1.0, len(self.center))
        return self._tune_normalized(structure).rescale(1 / self.unit)

    def adapt_to_all_rows(self, parameters: KernelParameters) -> KernelParameters:
        """Adapt `parameters` from the sample: more rows favor less smoothing and fewer features."""
        if not self.is_subsampled or self.fixed_sigma:
            return parameters
        factors = (len(self.training) / len(self.sample)) ** -SAMPLE_SIZE_EXPONENTS
        data = self._normalize_rows(self.training)
        return scan_bandwidths(data, parameters.rescale(self.unit), factors).rescale(1 / self.unit)

    def _tune_normalized(self, structure: KernelStructure) -> KernelParameters:
        if structure not in self._tuned:
            initial = self._get_initial_parameters(structure)
            self._tuned[structure] = tune_parameters(self.data, structure, initial)
        return self._tuned[structure]

    def _normalize_rows(self, training: TrainingSet) -> BandwidthData:
        x = quantize((training.x - self.center) / self.unit)
        if training is not self.sample:  # halves the memory of a large dataset's copies
            x = x.astype(np.float32)
        return BandwidthData(
            x=x,
            y=quantize(training.y),
            group_ids=training.constraints.group_ids,
            embargo=training.constraints.embargo,
            feature_index=training.feature_index,
            is_classification=training.is_classification,
            sample_weight=training.sample_weight,
        )

    def _get_initial_parameters(self, structure: KernelStructure) -> KernelParameters:
        if structure.bandwidth_mode == "full":
            return self._tune_normalized(KernelStructure("per-feature", structure.degree))
        x = self.data.x
        column_count = x.shape[1]
        is_per_feature = structure.bandwidth_mode == "per-feature"
        initial = KernelParameters.from_sigma(INITIAL_BANDWIDTH, column_count)
        if self.training.is_classification:
            initial = replace(initial, probability_floor=INITIAL_PROBABILITY_FLOOR)
        if is_per_feature:
            uniform_std = 1 / math.sqrt(column_count)
            std = x.std(axis=0)
            std = np.where(self.training.is_indicator | (std == 0), uniform_std, std)
            initial = replace(initial, metric=uniform_std / std)
        elif self.fixed_sigma:
            initial = replace(initial, sigma=min(max(self.fixed_sigma / self.unit, 1e-9), 1e9))
        if not structure.degree:
            return initial

        pilot = initial
        if is_per_feature and column_count > self.max_linear_terms:
            # A local constant fit shows which features need a linear term.
            pilot = self._tune_normalized(KernelStructure("per-feature", 0))
        basis = compute_linear_basis(x, self.data.y, pilot, self.max_linear_terms)
        ridge = INITIAL_RIDGE * float((x @ basis).var(axis=0).mean())
        sigma = initial.sigma if self.fixed_sigma else initial.sigma * LOCAL_LINEAR_BANDWIDTH_FACTOR
        return replace(initial, sigma=sigma, linear_basis=basis, ridge=ridge)


def select_kernel(training: TrainingSet, options: KernelOptions) -> KernelSelection:
    """Select among the structures that `options` allow, and tune the result for all rows."""
    structures = _list_structures(training, options)
    max_linear_terms = _get_max_linear_terms(training)

    def create_tuner(rows: TrainingSet) -> BandwidthTuner:
        return BandwidthTuner(rows, options.fixed_sigma, max_linear_terms)

    def tune_on_all_rows(structure: KernelStructure) -> KernelParameters:
        tuner = create_tuner(training)
        return tuner.adapt_to_all_rows(tuner.tune(structure))

    if not training.folds:
        best = min(structures, key=lambda structure: structure.degree)
        return KernelSelection(best, tune_on_all_rows(best), estimates=training.y[:0], losses={})

    tuners = [create_tuner(fold) for fold in training.get_train_folds()]
    trials = _evaluate_structures(training, tuners, structures)
    losses = {
        structure: training.compute_validation_error(trial.oof_predictions)
        for structure, trial in trials.items()
    }
    best = min(losses, key=lambda structure: losses[structure])
    simplest = structures[0]
    if not training.is_significantly_better(
        trials[best].oof_predictions, trials[simplest].oof_predictions, SIGNIFICANCE_MARGIN
    ):
        best = simplest
    if tuners[0].is_subsampled:  # tuning on all rows would only use another sample
        parameters = tuners[0].adapt_to_all_rows(trials[best].parameters)
        regressor = build_regressor(tuners[0].training, parameters)
        estimates, _ = regressor.estimate(training.x[training.validation_indices])
    else:
        parameters = tune_on_all_rows(best)
        estimates = trials[best].estimates
    return KernelSelection(best, parameters, estimates=estimates, losses=losses)


def build_regressor(training: TrainingSet, parameters: KernelParameters) -> KernelRegressor:
    return KernelRegressor(training.x, training.y, parameters, training.sample_weight)


def _evaluate_structures(
    training: TrainingSet, tuners: list[BandwidthTuner], structures: list[KernelStructure]
) -> dict[KernelStructure, StructureTrial]:
    """Tune and validate `structures` in each fold, in stages so that later ones can warm-start."""
    trials: dict[KernelStructure, StructureTrial] = {}

    def evaluate_fold(task: tuple[KernelStructure, int]) -> StructureTrial:
        structure, fold_index = task
        tuner = tuners[fold_index]
        parameters = tuner.tune(structure)
        queries = training.x[training.folds[fold_index].test]
        estimates, _ = build_regressor(tuner.sample, parameters).estimate(queries)
        predictions = estimates
        if training.is_classification:
            predictions = to_probabilities(estimates, parameters)
        return StructureTrial(parameters, estimates, oof_predictions=predictions)

    def run_stage(stage: list[KernelStructure]) -> None:
        tasks = [(structure, index) for structure in stage for index in range(len(tuners))]
        results = iter(parallel.parallel_map(evaluate_fold, tasks, "Tuning bandwidths"))
        for structure in stage:
            folds = [next(results) for _ in tuners]
            trials[structure] = StructureTrial(
                parameters=folds[0].parameters,
                estimates=np.concatenate([fold.estimates for fold in folds]),
                oof_predictions=np.concatenate([fold.oof_predictions for fold in folds]),
            )

    first_structures = [item for item in structures if item.bandwidth_mode != "full"] or structures
    for degree in (0, 1):
        run_stage([item for item in first_structures if item.degree == degree])
    if first_structures != structures:  # a full metric is expensive: try only the best degree
        best = min(
            trials, key=lambda item: training.compute_validation_error(trials[item].oof_predictions)
        )
        run_stage([KernelStructure("full", best.degree)])
    return trials


def _get_max_linear_terms(training: TrainingSet) -> int:
    """Return the largest number of linear terms whose sums fit in MAX_SUMMAND_CELLS."""
    max_summands = MAX_SUMMAND_CELLS / len(training)
    output_count = training.y.shape[1]
    for term_count in range(MAX_LINEAR_TERMS, 1, -1):
        if (term_count + 1) * (term_count / 2 + 1 + output_count) <= max_summands:
            return term_count
    return 1


def _list_structures(training: TrainingSet, options: KernelOptions) -> list[KernelStructure]:
    """Return the structures that `options` allow. The first is the default."""
    column_count = training.x.shape[1]
    if options.degree != "auto":
        degrees = [int(options.degree)]
    else:
        degrees = [1, 0] if training.y.shape[1] <= MAX_LOCAL_LINEAR_OUTPUTS else [0]
    if options.fixed_sigma:
        return [KernelStructure("fixed", min(degrees))]
    if options.widths == "full" and column_count > MAX_FULL_METRIC_INPUTS:
        raise InputError(
            f"--widths full supports at most {MAX_FULL_METRIC_INPUTS:,} encoded features, but "
            f"there are {column_count:,}. Use --widths per-feature."
        )
    modes: list[BandwidthMode]
    if options.widths != "auto":
        modes = [options.widths]
    elif column_count <= 1:
        modes = ["single"]
    elif column_count <= MAX_AUTO_FULL_METRIC_COLUMNS:
        modes = ["single", "per-feature", "full"]
    else:
        modes = ["single", "per-feature"]
    return [KernelStructure(mode, degree) for mode in modes for degree in degrees]
