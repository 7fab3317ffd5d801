"""The specification of a network before training."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from grnn_cli.models.base import TrainingSet
from grnn_cli.models.feature_maps import FeatureMap
from grnn_cli.models.mlp.details import CandidateDetails
from grnn_cli.models.mlp.network import Architecture, Network, NetworkObjective


class SyntheticSamples(NamedTuple):
    """Generated rows that augment the training data."""

    x: np.ndarray
    y: np.ndarray
    real_row_ratio: float  # real rows are repeated to about this multiple of the synthetic count


@dataclass(frozen=True)
class NetworkCandidate:
    """The result of a search: the architecture, initial weights, trainer and input encoding."""

    architecture: Architecture
    initial_weights: np.ndarray
    trainer: str
    details: CandidateDetails = field(default_factory=lambda: CandidateDetails())
    input_scales: np.ndarray | None = None  # multiply the inputs, after `feature_map`
    feature_map: FeatureMap | None = None
    synthetic_samples: SyntheticSamples | None = None
    is_large: bool = False  # if True, Adam takes more steps
    validation_error: float = np.inf  # on the first fold, if the hidden size was searched

    def build_objective(
        self, training: TrainingSet, row_indices: np.ndarray, augment: bool = False
    ) -> NetworkObjective:
        """Return the objective on `row_indices`, with the synthetic samples if `augment`."""
        x = training.x[row_indices]
        y = training.y[row_indices]
        row_weights = training.row_weights[row_indices]
        if augment and (synthetic := self.synthetic_samples):
            repeat_count = max(1, round(synthetic.real_row_ratio * len(synthetic.x) / len(x)))
            repeated = np.tile(np.arange(len(x)), repeat_count)
            x = np.vstack([x[repeated], synthetic.x], dtype=x.dtype)
            y = np.vstack([y[repeated], synthetic.y])
            row_weights = np.append(row_weights[repeated], np.ones(len(synthetic.x)))
        if self.feature_map:
            x = self.feature_map.transform(x)
        if self.input_scales is not None:
            x *= self.input_scales
        return NetworkObjective(self.architecture, x, y, row_weights=row_weights)

    def to_network(self, weights: np.ndarray) -> Network:
        """Return the network for trained `weights`, with `input_scales` in its first layer."""
        input_count, unit_count = self.architecture.layer_sizes[:2]
        factors = np.ones(len(weights))
        if self.input_scales is not None:
            unit_factors = np.append(self.input_scales, 1)
            factors[: unit_count * (input_count + 1)] = np.tile(unit_factors, unit_count)
        return Network(self.architecture, weights * factors, input_columns=np.arange(input_count))
