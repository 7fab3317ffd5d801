"""The `blend` model: a stacked ensemble of the other fitted models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from grnn_cli.formatting import format_list
from grnn_cli.models.base import FitResult, Learner, ModelDescription, TrainingSet
from grnn_cli.models.ensembles.stacking import fit_stacking_weights
from grnn_cli.options.registry import MODELS

MIN_DISPLAYED_WEIGHT = 0.005  # a smaller weight would be displayed as 0%


class BlendDetails(TypedDict):
    """The `details` of `blend`."""

    shares: dict[str, float]  # the stacking weight of each model


@dataclass(frozen=True)
class BlendLearner(Learner[BlendDetails]):
    """Stacks the previous fits that have a nonzero prior weight, or all if none has."""

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[BlendDetails]:
        eligible = {name: fit for name, fit in previous_fits.items() if MODELS[name].prior_weight}
        fits = eligible or previous_fits
        stacking, oof_predictions = fit_stacking_weights(
            training,
            [fit.oof_predictions for fit in fits.values()],
            prior_factors=np.array([MODELS[name].prior_weight or 1.0 for name in fits]),
            fit_temperature=training.is_classification,
        )
        return FitResult(
            model=stacking.combine_models([fit.model for fit in fits.values()]),
            oof_predictions=oof_predictions,
            details={"shares": dict(zip(fits, stacking.weights.tolist(), strict=True))},
        )

    @property
    def uses_duplicate_lookup(self) -> bool:
        return True

    @staticmethod
    def describe(details: BlendDetails, loss_name: str) -> ModelDescription:
        ranked = sorted(details["shares"].items(), key=lambda item: -item[1])
        items = [
            f"{weight:.0%} {name}" for name, weight in ranked if weight >= MIN_DISPLAYED_WEIGHT
        ]
        return ModelDescription(format_list(items, quoted=False))
