"""The units, missing codes and label variants that `predict` applies, in forms for export."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grnn_cli.data.encoding import FeatureEncoder
from grnn_cli.data.labels import encode_categories, normalize_label
from grnn_cli.data.schema import Schema
from grnn_cli.io import dates
from grnn_cli.io.dialect import MAGNITUDE_SUFFIX_UNIT, UNRECORDED_UNIT
from grnn_cli.io.numeric_column import parse_missing_codes


def get_unit(schema: Schema, column: str) -> str:
    """The unit in the column's training cells, such as "kg" or "%"; "" if they had none."""
    unit = schema.dialect.units.get(column, "")
    return "" if unit in (MAGNITUDE_SUFFIX_UNIT, UNRECORDED_UNIT) else unit


def get_missing_codes(schema: Schema, feature: FeatureEncoder) -> list[float]:
    """The numbers that mean a missing value for this feature in an exported function."""
    tokens = schema.dialect.missing
    if schema.feature_types[feature.name] == "date":
        return _parse_date_codes(schema, feature.name)
    # A category is passed as its index, so a code that is a valid index keeps that meaning.
    return [
        code for code in parse_missing_codes(tokens) if code not in range(len(feature.categories))
    ]


def _parse_date_codes(schema: Schema, column: str) -> list[float]:
    """The missing codes that are dates, such as 1900-01-01, in days since 1970-01-01."""
    date_order = schema.dialect.date_orders.get(column)
    days = []
    for token in filter(dates.is_date, schema.dialect.missing):
        candidates = dates.parse_date_candidates(np.array([token], object), date_order)
        (date,) = candidates.get(date_order or "", next(iter(candidates.values())))
        if not np.isnat(date):
            days.append(float((date - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")))
    return days


@dataclass(frozen=True)
class LabelVariant:
    text: str
    index: int  # of the category that it stands for
    ignores_case: bool


def list_label_variants(categories: tuple[str, ...]) -> list[LabelVariant]:
    """The texts that `predict` accepts for each category, without those that only differ in case.

    Candidates are checked with `encode_categories`, so that its rules are not repeated here.
    """
    variants: dict[tuple[str, int], LabelVariant] = {}
    for index, category in enumerate(categories):
        normalized = normalize_label(category)
        stems = [
            normalized,
            normalized.casefold(),
            normalized.removesuffix(".0"),
            f"{normalized}.0",
        ]
        texts = (
            [" ".join(category.split()), *stems, *(f"{stem}." for stem in stems)]
            if category
            else [""]
        )
        candidates = [case for text in texts for case in (text, text.lower(), text.upper())]
        codes = encode_categories(pd.Series(candidates, dtype="category"), categories).reshape(
            -1, 3
        )
        for text, is_match in zip(texts, codes == index, strict=True):
            if is_match[0]:
                ignores_case = bool(is_match.all())
                key = text.lower() if ignores_case else text
                variants.setdefault((key, index), LabelVariant(text, index, ignores_case))
    return list(variants.values())
