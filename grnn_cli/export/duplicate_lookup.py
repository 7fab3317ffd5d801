"""The lookup of duplicate rows, for the formats that cannot hash a row's bits."""

from dataclasses import dataclass, replace

import numpy as np

from grnn_cli.data.scaling import Scaler
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model
from grnn_cli.models.composite import DuplicateLookup
from grnn_cli.models.grnn.model import Grnn
from grnn_cli.models.transforms import TransformedModel

# In scaled units. It is not 0, because a spreadsheet keeps only 15 significant digits.
MAX_DUPLICATE_SQUARED_DISTANCE = 1e-12


def find_duplicate_lookup(model: Model) -> DuplicateLookup | None:
    while isinstance(model, TransformedModel):
        model = model.model
    return model if isinstance(model, DuplicateLookup) else None


def replace_hash_lookup(model: Model) -> Model:
    """Look up a GRNN's duplicates by distance to its training rows. Other models are unchanged."""
    match model:
        case DuplicateLookup(
            TransformedModel(model=Grnn() as grnn, output_transforms=[Scaler()]) as transformed,
            duplicates,
        ):
            return replace(transformed, model=_DistanceLookup(grnn, duplicates.agreement))
        case TransformedModel():
            return replace(model, model=replace_hash_lookup(model.model))
    return model


@dataclass(frozen=True)
class _DistanceLookup(Model):
    """For a training row, moves the estimate toward the mean target of its duplicates."""

    grnn: Grnn
    agreement: float  # the fraction of that distance

    def to_graph(self, x: Node) -> Node:
        regressor = self.grnn.regressor
        estimate = self.grnn.to_graph(x).with_name("estimate")
        distinct_rows, group_ids, group_sizes = np.unique(
            regressor.x, return_inverse=True, return_counts=True, axis=0
        )
        mean_targets = np.array(
            [np.bincount(group_ids.ravel(), target) / group_sizes for target in regressor.y.T]
        )
        rows = nodes.make_constant(distinct_rows, "distinct rows", contains_training_rows=True)
        squared_distances = nodes.compute_squared_distances(rows, x)
        is_match = nodes.apply("greater", MAX_DUPLICATE_SQUARED_DISTANCE, squared_distances)
        match_count = nodes.reduce_sum(is_match)
        target_sum = nodes.matmul(nodes.make_constant(mean_targets, "mean targets"), is_match)
        correction = self.agreement * (target_sum - match_count * estimate)
        return estimate + correction / nodes.apply("maximum", match_count, 1)
