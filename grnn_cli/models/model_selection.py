"""Fitting several learners to one training set, and selecting the best by validation error."""

import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

from grnn_cli import parallel
from grnn_cli.models.base import FitResult, Learner, TrainingSet
from grnn_cli.models.composite import DuplicateLookup
from grnn_cli.options.registry import MODELS

SIGNIFICANCE_MARGIN = 2.0  # standard errors; the best of many models often leads by one by chance


def fit_models(training: TrainingSet, learners: Mapping[str, Learner]) -> dict[str, FitResult]:
    """Fit `learners`, keyed by model name: families in parallel, and then the stacked models."""

    def fit_in_sequence(
        names: list[str], previous_fits: Mapping[str, FitResult]
    ) -> dict[str, FitResult]:
        fits = dict(previous_fits)
        for name in names:
            start_time = time.perf_counter()
            fit = learners[name].fit(training, fits)
            fits[name] = replace(fit, seconds=time.perf_counter() - start_time)
        return fits

    stacked_names = [name for name in learners if MODELS[name].is_stacked]
    base_names = [name for name in learners if name not in stacked_names]
    groups = groupby(base_names, lambda name: learners[name].family or name)
    families = [list(names) for _, names in groups]
    # The registry lists the expensive models last, and they should start first.
    family_fits = parallel.parallel_map(
        lambda names: fit_in_sequence(names, {}), reversed(families)
    )
    base_fits = {name: fit for family in family_fits[::-1] for name, fit in family.items()}
    fits = fit_in_sequence(stacked_names, base_fits)
    for name, fit in fits.items():
        if training.duplicates and learners[name].uses_duplicate_lookup:
            fit = replace(fit, model=DuplicateLookup(fit.model, training.duplicates))
        fits[name] = replace(fit, context=None)
    return fits


def select_best_model(training: TrainingSet, fits: Mapping[str, FitResult]) -> str | None:
    """Return the name of the selected model, or None if there are no validation rows.

    It is the blend, unless the model with the lowest validation error is significantly better.
    """
    if not training.folds or not training.needs_validation:
        return None
    best = min(fits, key=lambda name: training.compute_validation_error(fits[name].oof_predictions))
    blend = next((name for name in fits if MODELS[name].is_stacked), best)
    is_significant = training.is_significantly_better(
        fits[best].oof_predictions, fits[blend].oof_predictions, SIGNIFICANCE_MARGIN
    )
    return best if is_significant else blend
