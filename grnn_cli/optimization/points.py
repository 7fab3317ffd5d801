"""Batches of points in feature space, and the observations (the measured rows of DATA)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.labels import encode_categories
from grnn_cli.data.schema import Samples
from grnn_cli.io.table import Table
from grnn_cli.optimization.trust_region import TrustRegion
from grnn_cli.serialization.pipeline import Pipeline


@dataclass(frozen=True)
class DesignPoints:
    """Points in two representations: by name for expressions, and encoded for the model."""

    values: dict[str, np.ndarray]  # by feature name: floats, or categories with dtype object
    x: np.ndarray  # (points, encoded columns)
    row_indices: np.ndarray  # 0-based in the source file; -1 for a generated point

    def __len__(self) -> int:
        return len(self.x)

    def take(self, indices: np.ndarray) -> DesignPoints:
        return DesignPoints(
            values={name: column[indices] for name, column in self.values.items()},
            x=self.x[indices],
            row_indices=self.row_indices[indices],
        )

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        return cls(
            values={
                name: np.concatenate([batch.values[name] for batch in batches])
                for name in batches[0].values
            },
            x=np.vstack([batch.x for batch in batches]),
            row_indices=np.concatenate([batch.row_indices for batch in batches]),
        )

    @classmethod
    def from_samples(cls, samples: Samples, pipeline: Pipeline, source: str) -> Self:
        """Encode `samples` for `pipeline`. `source` names their file in messages."""
        categories = {feature.name: feature.categories for feature in pipeline.encoder.features}
        values = {
            str(name): to_canonical_values(column, categories.get(str(name), ()))
            for name, column in samples.features.items()
        }
        x = pipeline.encoder.encode(samples.features, source)
        return cls(values=values, x=x, row_indices=samples.row_indices)


def to_canonical_values(column: pd.Series, categories: tuple[str, ...]) -> np.ndarray:
    """Return floats for a numeric column, and objects for a categorical one.

    A value that matches one of `categories` is replaced by it. Other values are unchanged.
    """
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(float)
    codes = encode_categories(column, categories)
    canonical = np.array([*categories, ""], object)[codes]  # the last element is for code -1
    return np.where(codes < 0, column.to_numpy(object), canonical)


def get_features_to_read(table: Table, pipeline: Pipeline) -> list[str]:
    """Return the model's features, and those dropped as constant if `table` contains them."""
    required = pipeline.encoder.feature_names
    return [
        name
        for name in pipeline.schema.feature_types
        if name in required or table.find_column(name)
    ]


def get_output_names(pipeline: Pipeline) -> list[str]:
    """Return the name of each prediction column: p_<label> for a class, otherwise the target."""
    return [f"p_{label}" for label in pipeline.labels] or list(pipeline.schema.targets)


@dataclass(frozen=True)
class Observations:
    """The rows of DATA, with their measured targets."""

    points: DesignPoints
    targets: dict[str, np.ndarray]  # numbers, or class labels
    outputs: dict[str, np.ndarray]  # by output name: the targets, one-hot encoded for a classifier
    trust_region: TrustRegion

    @classmethod
    def read(cls, table: Table, pipeline: Pipeline) -> Self:
        samples = pipeline.schema.read_labeled_samples(table, get_features_to_read(table, pipeline))
        points = DesignPoints.from_samples(samples, pipeline, table.source)
        targets = {
            str(name): to_canonical_values(column, pipeline.labels)
            for name, column in samples.targets.items()
        }
        columns = list(targets.values())
        if pipeline.labels:
            columns = [(columns[0] == label).astype(float) for label in pipeline.labels]
        return cls(
            points=points,
            targets=targets,
            outputs=dict(zip(get_output_names(pipeline), columns, strict=True)),
            trust_region=TrustRegion(points.x, pipeline.encoder.is_indicator),
        )

    @property
    def values(self) -> dict[str, np.ndarray]:
        """Every column that an expression can refer to."""
        return self.targets | self.points.values | self.outputs
