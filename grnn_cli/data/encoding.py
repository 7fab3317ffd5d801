"""Encoding features as a numeric matrix: one-hot categories and imputed missing values."""

from typing import Self

import numpy as np
import pandas as pd

from grnn_cli.data.labels import encode_categories, find_categories, find_label_variants
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_count, format_list
from grnn_cli.limits import MAX_CATEGORIES, MAX_CELLS
from grnn_cli.serializable import serializable

# A numeric feature gets a missing-value indicator if both thresholds are reached.
MIN_MISSING_INDICATOR_FRACTION = 0.05
MIN_MISSING_INDICATOR_COUNT = 5


@serializable(
    "Input",
    keys={"fill_values": "fill", "categories": "levels", "min_value": "low", "max_value": "high"},
)
class FeatureEncoder:
    """The encoding of one feature.

    A number has one column, and optionally a missing-value indicator. A categorical feature has
    one indicator for each category, or a single indicator if it has two categories.

    Attributes:
        fill_values: The encoded columns of a missing number (the median, and 1 for the indicator)
            or of an unseen category (the frequencies of the categories).
        categories: Empty for a numeric feature.
    """

    name: str
    fill_values: np.ndarray
    categories: tuple[str, ...] = ()
    min_value: float = 0.0
    max_value: float = 0.0

    @classmethod
    def fit(cls, name: str, cells: pd.Series) -> Self:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls._fit_categorical(name, cells)
        values = cells.to_numpy()
        observed = values[~np.isnan(values)]
        if not len(observed):
            return cls(name, fill_values=np.zeros(1))
        fill_values = [np.median(observed)]
        min_missing = max(MIN_MISSING_INDICATOR_COUNT, MIN_MISSING_INDICATOR_FRACTION * len(values))
        if len(values) - len(observed) >= min_missing:
            fill_values.append(1.0)
        return cls(
            name,
            fill_values=np.array(fill_values, float),
            min_value=float(observed.min()),
            max_value=float(observed.max()),
        )

    @classmethod
    def _fit_categorical(cls, name: str, cells: pd.Series) -> Self:
        categories = find_categories(cells)
        if len(categories) > MAX_CATEGORIES:
            raise InputError(
                f"Column {name!r} has {len(categories):,} categories; the limit is "
                f"{MAX_CATEGORIES:,}. Merge the rare ones, or exclude the column with --drop."
            )
        frequencies = np.bincount(encode_categories(cells, categories)) / len(cells)
        fill_values = frequencies[:1] if len(categories) == 2 else frequencies
        return cls(name, fill_values=fill_values, categories=categories)

    @property
    def is_constant(self) -> bool:
        if self.categories:
            return len(self.categories) == 1
        magnitude = max(abs(self.min_value), abs(self.max_value))
        return self.max_value - self.min_value <= 1e-14 * magnitude

    def encode_into(self, cells: pd.Series, out: np.ndarray) -> int:
        """Fill `out`, of shape (rows, len(fill_values)). Return the number of imputed cells."""
        if self.categories:
            codes = encode_categories(cells, self.categories)
            out[:] = codes[:, None] == np.arange(len(self.fill_values))
            is_imputed = codes < 0
        else:
            out[:, 0] = cells.to_numpy()
            is_imputed = np.isnan(out[:, 0])
        out[is_imputed] = self.fill_values
        return int(is_imputed.sum())


@serializable("Encoder", keys={"features": "inputs"})
class Encoder:
    """The encodings of a model's features, fitted on the training rows."""

    features: tuple[FeatureEncoder, ...]

    @classmethod
    def fit(cls, cells: pd.DataFrame, needs_variety: bool = True) -> Self:
        """Drop constant features. If all are constant, raise if `needs_variety`, or keep them."""
        features = [FeatureEncoder.fit(name, cells[name]) for name in cells]
        if varying := [feature for feature in features if not feature.is_constant]:
            if constant_names := [feature.name for feature in features if feature.is_constant]:
                warn(f"Excluded as constant: {format_list(constant_names)}.")
            features = varying
        elif needs_variety:
            raise InputError(
                f"All features are constant in the {format_count(len(cells), 'training row')}. "
                "Give more rows, or select other columns with --features."
            )
        encoder = cls(tuple(features))
        column_count = len(encoder.feature_index)
        if len(cells) * column_count > MAX_CELLS:
            raise InputError(
                f"{len(cells):,} rows of {column_count:,} encoded columns exceed the limit of "
                f"{MAX_CELLS:,} cells. Exclude columns with --drop."
            )
        return encoder

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def feature_index(self) -> np.ndarray:
        """For each encoded column, the index of its feature."""
        widths = [len(feature.fill_values) for feature in self.features]
        return np.repeat(np.arange(len(self.features)), widths)

    @property
    def is_indicator(self) -> np.ndarray:
        """For each encoded column, whether it is a one-hot or missing-value indicator."""
        masks = [
            np.arange(len(feature.fill_values)) >= (0 if feature.categories else 1)
            for feature in self.features
        ]
        return np.concatenate(masks)

    def encode(self, cells: pd.DataFrame, dataset_name: str = "the data") -> np.ndarray:
        """Return a matrix of shape (rows, encoded columns). Warnings mention `dataset_name`."""
        x = np.zeros((len(cells), len(self.feature_index)))
        missing_counts: list[str] = []
        unseen_counts: list[str] = []
        start = 0
        for feature in self.features:
            stop = start + len(feature.fill_values)
            if imputed_count := feature.encode_into(cells[feature.name], x[:, start:stop]):
                counts = unseen_counts if feature.categories else missing_counts
                counts.append(f"{feature.name!r} ({imputed_count:,})")
            if feature.categories:
                _warn_about_variants(feature, cells[feature.name], dataset_name)
            start = stop
        if missing_counts:
            warn(
                f"Missing values in {dataset_name} were imputed with the training median: "
                f"{format_list(missing_counts, quoted=False)}."
            )
        if unseen_counts:
            warn(
                f"Unseen categories in {dataset_name} were encoded as the average category: "
                f"{format_list(unseen_counts, quoted=False)}."
            )
        return x


def _warn_about_variants(feature: FeatureEncoder, cells: pd.Series, dataset_name: str) -> None:
    if variants := find_label_variants(cells, feature.categories):
        pairs = [f"{variant!r} as {category!r}" for variant, category in variants.items()]
        warn(
            f"Label variants of {feature.name!r} in {dataset_name} were merged: "
            f"{format_list(pairs, 5, quoted=False)}."
        )
