"""A pipeline as one graph from raw features to outputs, with the text that documents it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from grnn_cli import __version__
from grnn_cli.data.encoding import FeatureEncoder
from grnn_cli.errors import InputError
from grnn_cli.export.input_conventions import get_missing_codes, get_unit
from grnn_cli.graph import nodes
from grnn_cli.graph.interpreter import evaluate_graph
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model
from grnn_cli.section import escape_control_characters
from grnn_cli.serialization.pipeline import Pipeline

TRAINING_ROWS_NOTE = (
    "This file holds training rows, which the model predicts from. "
    "Share it only with those who may see the data."
)
IMPUTATION_NOTES = (
    "A missing number is imputed with the training median.",
    "A category that is not listed is imputed with the training frequencies.",
)


@dataclass(frozen=True)
class Program:
    """What every exporter renders."""

    pipeline: Pipeline
    stem: str  # of the file's name, or the name of the exported function
    inputs: Node  # one number for each feature; for a categorical feature, its category's index
    encoded: Node  # the model's input, after imputation and one-hot encoding
    outputs: Node  # one value for each target, or one probability for each class
    extra_notes: tuple[str, ...] = ()

    @classmethod
    def from_pipeline(
        cls, pipeline: Pipeline, stem: str, extra_notes: tuple[str, ...] = ()
    ) -> Self:
        inputs = Node("inputs", len(pipeline.encoder.features), name="inputs")
        encoded = _build_encoding_graph(pipeline, inputs).with_name("encoded")
        return cls(
            pipeline=pipeline,
            stem=stem,
            inputs=inputs,
            encoded=encoded,
            outputs=pipeline.model.to_graph(encoded),
            extra_notes=extra_notes,
        )

    def with_model(self, model: Model) -> Self:
        return self.from_pipeline(replace(self.pipeline, model=model), self.stem, self.extra_notes)

    @property
    def features(self) -> tuple[FeatureEncoder, ...]:
        return self.pipeline.encoder.features

    @property
    def title(self) -> str:
        return f"The {self.pipeline.name} model, exported by grnn-cli {__version__}"

    @cached_property
    def contains_training_rows(self) -> bool:
        return any(node.contains_training_rows for node in nodes.sort_topologically(self.outputs))

    @property
    def notes(self) -> list[str]:
        """Caveats for the recipient of the file."""
        notes = list(self.extra_notes)
        if self.contains_training_rows:
            notes.append(TRAINING_ROWS_NOTE)
        return notes

    @property
    def output_names(self) -> list[str]:
        """The names of the same columns in the output of `predict`."""
        if self.pipeline.labels:
            return [f"p_{label}" for label in self.pipeline.labels]
        targets = self.pipeline.schema.targets
        return [f"prediction_{name}" for name in targets] if len(targets) > 1 else ["prediction"]

    @property
    def units(self) -> dict[str, str]:
        """The unit of each numeric feature and target whose training cells had one."""
        schema = self.pipeline.schema
        names = [feature.name for feature in self.features if not feature.categories]
        if not self.pipeline.labels:
            names += schema.targets
        return {name: unit for name in names if (unit := get_unit(schema, name))}

    @property
    def missing_codes(self) -> list[str]:
        return list(self.pipeline.schema.dialect.missing)

    @property
    def missing_code_notes(self) -> list[str]:
        if not self.missing_codes:
            return []
        return [f"These values also count as missing: {', '.join(map(repr, self.missing_codes))}."]

    @property
    def decision_notes(self) -> list[str]:
        """The rule from probabilities to a class. Empty for regression."""
        decision = self.pipeline.decision
        if not self.pipeline.labels:
            return []
        if decision.threshold is None or decision.positive_index is None:
            return ["The predicted class is the most probable one."]
        positive_label = self.pipeline.labels[decision.positive_index]
        return [
            f"The predicted class is {positive_label!r} where its probability is at least "
            f"{decision.threshold:.10g}, and otherwise the most probable other class."
        ]

    @property
    def encoded_names(self) -> list[str]:
        """A name for each element of `encoded`."""
        names = []
        for feature in self.features:
            suffixes = [f" = {category or '(blank)'}" for category in feature.categories]
            suffixes = suffixes or ["", " is missing"]
            names += [feature.name + suffix for suffix in suffixes[: len(feature.fill_values)]]
        return names

    @property
    def example(self) -> np.ndarray:
        """A value for `inputs`: the median of each numeric feature, and the mode of each other."""
        return np.array([_get_typical_value(feature) for feature in self.features], float)

    def predict(self, row: np.ndarray) -> np.ndarray:
        """Evaluate `outputs` for one value of `inputs`."""
        return evaluate_graph(self.outputs, {self.inputs: row})[self.outputs]

    def is_date(self, feature: FeatureEncoder) -> bool:
        return self.pipeline.schema.feature_types[feature.name] == "date"

    def describe_unit(self, name: str) -> str:
        """Return the unit in which a feature is passed as a number, or a target is returned."""
        if self.pipeline.schema.feature_types.get(name) == "date":
            return "days since 1970-01-01"
        unit = self.units.get(name, "the unit of the training data")
        return "% (5 means 5%)" if unit == "%" else unit

    def describe_interface(self) -> dict[str, Any]:
        """Return the inputs and outputs as JSON values, for --json and the ONNX metadata."""
        return {
            "inputs": self.pipeline.encoder.feature_names,
            "categories": {
                feature.name: list(feature.categories)
                for feature in self.features
                if feature.categories
            },
            "units": self.units,
            "missing_codes": self.missing_codes,
            "outputs": self.output_names,
        }

    def build_description(self, first_index: int = 0) -> list[str]:
        """Return the lines of a source comment, for a language that counts from `first_index`.

        Users' text is escaped, so that it cannot end the comment.
        """
        lines = [f"{self.title}.", *self.notes, "", "Inputs:"]
        for position, feature in enumerate(self.features, first_index):
            unit = escape_control_characters(self.describe_unit(feature.name))
            description = (
                f"in {unit}, trained on {feature.min_value:.10g} to {feature.max_value:.10g}"
            )
            if feature.categories:
                description = "a category"
            lines.append(f"{position:>4}  {feature.name!r}: {description}")
            lines += [f"{index:>10} = {label!r}" for index, label in enumerate(feature.categories)]
        outputs = [f"the probability of {label!r}" for label in self.pipeline.labels] or [
            f"{name!r}, in {escape_control_characters(self.describe_unit(name))}"
            for name in self.pipeline.schema.targets
        ]
        lines.append("Outputs:")
        lines += [f"{position:>4}  {text}" for position, text in enumerate(outputs, first_index)]
        lines += ["", *self.decision_notes, "Pass a missing value as NaN.", *IMPUTATION_NOTES]
        lines += self.missing_code_notes
        example_inputs = ", ".join(f"{value:.15g}" for value in self.example)
        example_outputs = ", ".join(f"{value:.7g}" for value in self.predict(self.example))
        return [*lines, f"For example, [{example_inputs}] gives [{example_outputs}]."]

    def build_unsupported_error(self, suffix: str, reason: str) -> InputError:
        return InputError(
            f"This {self.pipeline.name} model cannot be exported as {suffix}: {reason}. Add "
            "--compact DATA to distill it into a small network, or export to .c or .m."
        )


def _get_typical_value(feature: FeatureEncoder) -> float:
    if not feature.categories:
        return feature.fill_values[0]
    # A feature with two categories stores only the frequency of the first.
    frequencies = np.append(feature.fill_values, 1 - feature.fill_values.sum())
    return float(frequencies.argmax())


def _detect_missing(pipeline: Pipeline, values: Node, feature_index: np.ndarray) -> Node:
    """Return nonzero where a value is NaN or a missing code. `feature_index` is by element."""
    codes = [get_missing_codes(pipeline.schema, feature) for feature in pipeline.encoder.features]
    is_missing = nodes.apply("missing", values)
    for code in sorted(set().union(*codes)):
        has_code = nodes.make_constant(
            [code in codes[index] for index in feature_index], "has code"
        )
        is_missing = is_missing + nodes.apply("equal", values, code) * has_code
    return is_missing


def _build_encoding_graph(pipeline: Pipeline, inputs: Node) -> Node:
    """The graph of `Encoder.encode`.

    Each encoded column is computed both as numeric and as categorical, and a constant mask selects
    one. If a blank was a category in training, a missing category is that category.
    """
    features = pipeline.encoder.features
    feature_index = pipeline.encoder.feature_index
    is_indicator = pipeline.encoder.is_indicator
    fill_values = nodes.make_constant(
        np.concatenate([item.fill_values for item in features]), "fill"
    )
    if not is_indicator.any():
        is_missing = _detect_missing(pipeline, inputs, feature_index)
        return nodes.apply("where", is_missing, fill_values, inputs)
    values = nodes.take(inputs, feature_index).with_name("values")
    is_missing = _detect_missing(pipeline, values, feature_index)

    blank_indices = [
        item.categories.index("") if "" in item.categories else -1 for item in features
    ]
    blank_index = nodes.make_constant(np.take(blank_indices, feature_index), "blank")
    category = nodes.apply("where", is_missing, blank_index, values).with_name("category")
    category_counts = np.array([len(item.categories) for item in features])[feature_index]
    last_category = nodes.make_constant(category_counts - 1, "last category")
    nearest_category = nodes.clip(nodes.apply("round", category), 0, last_category)
    is_listed = nodes.apply("equal", category, nearest_category).with_name("is listed")
    first_columns = np.searchsorted(feature_index, feature_index)
    column_category = nodes.make_constant(
        np.arange(len(feature_index)) - first_columns, "column category"
    )
    one_hot = nodes.apply("equal", category, column_category)
    as_categorical = nodes.apply("where", is_listed, one_hot, fill_values)

    # A numeric feature's indicator column is 0 unless the value is missing.
    observed = nodes.apply("where", nodes.make_constant(is_indicator, "is indicator"), 0, values)
    as_numeric = nodes.apply("where", is_missing, fill_values, observed)
    return nodes.apply(
        "where",
        nodes.make_constant(category_counts > 0, "is categorical"),
        as_categorical.with_name("as categorical"),
        as_numeric.with_name("as numeric"),
    )
