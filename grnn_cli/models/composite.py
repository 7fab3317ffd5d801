"""Models that wrap other models: a weighted average, and a lookup of duplicate rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grnn_cli import parallel
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model, Prediction
from grnn_cli.serializable import serializable
from grnn_cli.validation.duplicates import Duplicates


@serializable("Average")
class AverageModel(Model):
    """The weighted mean of its members' predictions. Its OOD score is their maximum."""

    members: tuple[Model, ...]
    weights: np.ndarray

    @classmethod
    def from_members(cls, members: Sequence[Model]) -> Model:
        """Average `members` with equal weights."""
        return cls(tuple(members), np.full(len(members), 1 / len(members)))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._combine(parallel.parallel_map(lambda member: member.predict(x), self.members))

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        predictions = parallel.parallel_map(
            lambda member: member.predict_with_diagnostics(x), self.members
        )
        return Prediction(
            mean=self._combine([prediction.mean for prediction in predictions]),
            ood_score=np.max([prediction.ood_score for prediction in predictions], axis=0),
        )

    def without_quantization(self) -> Model:
        members = tuple(member.without_quantization() for member in self.members)
        return AverageModel(members, self.weights)

    def to_graph(self, x: Node) -> Node:
        if len(self.members) == 1:
            return self.members[0].to_graph(x)
        terms = [
            weight * member.to_graph(x).with_name("member")
            for weight, member in zip(self.weights, self.members, strict=True)
        ]
        return nodes.add_all(terms)

    def _combine(self, predictions: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self.weights, predictions, strict=True)
        return np.sum([weight * prediction for weight, prediction in pairs], axis=0)


@serializable("Recall")
class DuplicateLookup(Model):
    """Shrinks the prediction for an exact copy of a training row toward that row's mean target."""

    model: Model
    duplicates: Duplicates

    def predict_with_diagnostics(self, x: np.ndarray) -> Prediction:
        prediction = self.model.predict_with_diagnostics(x)
        is_match, indices = self.duplicates.find_matches(x)
        stored_targets = self.duplicates.mean_targets[indices[is_match]]
        mean = prediction.mean.copy()
        mean[is_match] += self.duplicates.agreement * (stored_targets - mean[is_match])
        return replace(prediction, mean=mean)

    def without_quantization(self) -> Model:
        return self.model.without_quantization()

    def get_sample_contributions(self, row: np.ndarray) -> np.ndarray:
        return self.model.get_sample_contributions(row)

    def to_graph(self, x: Node) -> Node:
        duplicates = self.duplicates
        y = self.model.to_graph(x).with_name("estimate")
        index = nodes.find_fingerprint(duplicates.hashes, x)
        table = nodes.make_constant(
            duplicates.mean_targets.ravel(), "mean targets", contains_training_rows=True
        )
        offsets = nodes.apply("maximum", index, 0) * y.size + np.arange(y.size)
        is_match = nodes.apply("greater", index, -1)
        return y + is_match * duplicates.agreement * (nodes.take(table, offsets) - y)
