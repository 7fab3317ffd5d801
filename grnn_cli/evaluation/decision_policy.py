"""The positive class, threshold rule and class weights that the options request of a classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.labels import encode_categories, find_categories, fold_label
from grnn_cli.data.schema import Samples
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.models.base import FitResult, TrainingSet
from grnn_cli.models.decisions import DecisionRule, PrecisionRecallCurve
from grnn_cli.options.prediction import DecisionOptions

MAX_RARE_CLASS_FRACTION = 1 / 3  # of the training rows
# Pairs of labels, in lower case, that are a negative and a positive class by convention.
BOOLEAN_LABELS = (
    *(("0", "1"), ("-1", "1"), ("-1", "+1"), ("-", "+"), ("false", "true"), ("f", "t")),
    *(("no", "yes"), ("n", "y"), ("negative", "positive"), ("neg", "pos")),
    *(("否", "是"), ("nein", "ja"), ("non", "oui"), ("no", "sí"), ("no", "si"), ("нет", "да")),
)


@dataclass(frozen=True)
class DecisionPolicy:
    """How probabilities become classes. The default predicts the most probable class.

    Attributes:
        positive: The label of the positive class.
        is_imbalanced: Whether the positive class, or the smaller of two classes, is rare.
        threshold_rule: A metric and its target value, or "" and a fixed threshold.
        class_weights: "equal" for equal priors, or one weight per class.
    """

    positive: str | None = None
    is_imbalanced: bool = False
    threshold_rule: tuple[str, float] | None = None
    class_weights: str | np.ndarray | None = None

    @classmethod
    def from_options(
        cls, options: DecisionOptions, training: Samples, is_classification: bool
    ) -> Self:
        if not is_classification:
            return cls()
        target = training.targets.iloc[:, 0]
        labels = find_categories(target)
        counts = np.bincount(encode_categories(target, labels))
        class_weights = "equal" if options.priors == "equal" else None
        default_index = find_affirmative_class(labels)
        if default_index is None and len(labels) == 2:
            default_index = int(counts[1] <= counts[0])  # the minority class
        index = resolve_positive_index(options, labels, default_index)
        if index is None:
            return cls(class_weights=class_weights)
        minority_count = int(counts.min() if len(labels) == 2 else counts[index])
        return cls(
            positive=labels[index],
            is_imbalanced=minority_count < MAX_RARE_CLASS_FRACTION * len(target),
            threshold_rule=options.threshold_rule,
            class_weights=class_weights,
        )

    @property
    def needs_threshold_metrics(self) -> bool:
        """Whether the result lists the validation metrics at several thresholds."""
        return self.is_imbalanced or bool(self.threshold_rule)

    def get_class_weights(self, training: TrainingSet) -> np.ndarray | None:
        if not isinstance(self.class_weights, str):
            return self.class_weights
        return 1 / np.average(training.y, axis=0, weights=training.sample_weight)

    def fit_decision(
        self, labels: tuple[str, ...], training: TrainingSet, fit: FitResult
    ) -> DecisionRule:
        """Return one model's rule. A threshold for a target metric is tuned on validation rows."""
        if self.positive is None or (index := _find_label_index(self.positive, labels)) < 0:
            return DecisionRule()
        if not self.threshold_rule:
            return DecisionRule(index)
        metric, value = self.threshold_rule
        if not metric:
            return DecisionRule(index, threshold=value)
        is_positive = training.y[training.validation_indices, index]
        if not is_positive.any():
            raise InputError(
                f"--threshold cannot be tuned for {metric}, because no validation row is "
                f"{self.positive!r}. Give more rows, or a probability such as 0.3."
            )
        curve = PrecisionRecallCurve.from_probabilities(is_positive, fit.oof_predictions[:, index])
        return DecisionRule(index, threshold=curve.find_threshold(metric, value))


def find_affirmative_class(labels: tuple[str, ...]) -> int | None:
    """Return the index of 1, true or yes, if `labels` are one of the pairs in BOOLEAN_LABELS."""
    keys = [fold_label(label).casefold().removesuffix(".0") for label in labels]
    for pair in BOOLEAN_LABELS:
        if sorted(keys) == sorted(pair):
            return keys.index(pair[1])
    return None


def resolve_positive_index(
    options: DecisionOptions, labels: tuple[str, ...], default: int | None
) -> int | None:
    """Return the index of --positive in `labels`, or `default` without that option."""
    index = default if options.positive is None else _find_label_index(options.positive, labels)
    if index == -1:
        raise InputError(
            f"--positive {options.positive} is not one of the classes: {format_list(labels)}."
        )
    if index is None and options.threshold_rule:
        raise InputError(f"--threshold needs --positive, one of {format_list(labels)}.")
    return index


def _find_label_index(label: str, labels: tuple[str, ...]) -> int:
    """Return the index of `label` or of a spelling variant of it, or -1."""
    return int(encode_categories(pd.Series([label], dtype="category"), labels)[0])
