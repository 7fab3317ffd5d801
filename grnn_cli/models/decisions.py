"""From class probabilities to predicted classes: prior correction and decision thresholds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import FitResult
from grnn_cli.models.probabilities import normalize_rows
from grnn_cli.models.transforms import TransformedModel
from grnn_cli.serializable import serializable


@serializable("Reweighting")
class PriorCorrection:
    """An output transform that adjusts probabilities to other class priors, by Bayes' rule."""

    factors: np.ndarray  # (classes,): proportional to the new prior over the training frequency

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return normalize_rows(values * self.factors)

    def apply_to_fit(self, fit: FitResult) -> FitResult:
        """Correct both the model and the out-of-fold predictions of `fit`."""
        model = TransformedModel(input_transforms=(), model=fit.model, output_transforms=(self,))
        oof_predictions = self.inverse_transform(fit.oof_predictions)
        return replace(fit, model=model, oof_predictions=oof_predictions)

    def to_graph(self, values: Node) -> Node:
        scores = values * nodes.make_constant(self.factors, "priors")
        return nodes.normalize(scores.with_name("class scores"))


@serializable("Decision", keys={"positive_index": "positive"})
class DecisionRule:
    """Predicts the positive class where its probability is at least `threshold`.

    Other rows get the most probable other class. Without a threshold, the rule is the argmax.
    """

    positive_index: int | None = None
    threshold: float | None = None

    def predict_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the class index for each row of `probabilities`."""
        if self.threshold is None or self.positive_index is None:
            return probabilities.argmax(axis=1)
        is_positive_class = np.arange(probabilities.shape[1]) == self.positive_index
        best_negative = np.where(is_positive_class, -1, probabilities).argmax(axis=1)
        is_positive = probabilities[:, self.positive_index] >= self.threshold
        return np.where(is_positive, self.positive_index, best_negative)


class PrecisionRecallCurve(NamedTuple):
    """Cumulative counts at each distinct predicted probability, in descending order."""

    thresholds: np.ndarray
    predicted_positives: np.ndarray
    true_positives: np.ndarray

    @classmethod
    def from_probabilities(
        cls, is_positive: np.ndarray, probabilities: np.ndarray
    ) -> PrecisionRecallCurve:
        """Build the curve from each row's true label and its probability of being positive."""
        negated, indices = np.unique(-probabilities, return_inverse=True)
        return cls(
            thresholds=-negated,
            predicted_positives=np.bincount(indices).cumsum(),
            true_positives=np.bincount(indices, is_positive).cumsum(),
        )

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / self.predicted_positives

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / (self.true_positives[-1] or np.nan)

    def find_threshold(self, metric: str, target: float) -> float:
        """Return the threshold that maximizes "f1", or attains `target` "recall" or "precision".

        It lies halfway to the next lower probability. An unattainable precision is replaced by
        the highest attainable one.
        """
        true_positives = self.true_positives
        if metric == "f1":
            index = np.argmax(true_positives / (self.predicted_positives + true_positives[-1]))
        elif metric == "recall":
            index = np.argmax(self.recall >= target)
        else:
            is_precise = self.precision >= min(target, self.precision.max())
            index = np.argmax(true_positives * is_precise)
        return float(np.append(self.thresholds, 0.0)[index : index + 2].mean())
