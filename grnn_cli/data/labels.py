"""Merging variants of a category label: Yes and yes are one category, but CO and Co are two."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

MAX_VARIANT_RATIO = 0.2  # variants this rare, relative to the most frequent one, are typos


def normalize_label(label: str) -> str:
    """Convert to Unicode form NFKC, with single spaces and without a final period."""
    label = " ".join(unicodedata.normalize("NFKC", label).split())
    return label.removesuffix(".") or label


def fold_label(label: str) -> str:
    """Normalize and casefold, so that Yes equals YES. Single letters keep their case."""
    label = normalize_label(label)
    return label.casefold() if len(label) > 1 else label


def find_categories(cells: pd.Series) -> tuple[str, ...]:
    """Return the categories that occur in `cells`, each as its most frequent variant."""
    counts = [(label, count) for label, count in cells.value_counts(sort=False).items() if count]
    representatives: dict[str, str] = {}  # by normalized label
    # By folded label, the count of each case variant, most frequent first.
    variant_counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for label, count in sorted(counts, key=lambda item: (-item[1], item[0])):
        variant = representatives.setdefault(normalize_label(label), label)
        group = variant_counts[fold_label(label)]
        group[variant] = group.get(variant, 0) + count
    ignores_case = any(map(_are_cases_of_one_word, variant_counts.values()))
    categories: list[str] = []
    for _, group in sorted(variant_counts.items()):
        main_variant, *others = group
        other_count = sum(group[other] for other in others)
        are_typos = (
            len(variant_counts) > 1 and other_count <= MAX_VARIANT_RATIO * group[main_variant]
        )
        categories += [main_variant] if ignores_case or are_typos else sorted(group)
    return tuple(categories)


def _are_cases_of_one_word(variants: dict[str, int]) -> bool:
    """Return whether `variants` are a word in several standard cases, unlike AaBb or mPa."""
    if len(variants) < 2:
        return False
    have_standard_case = all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in variants
    )
    words = re.findall(r"[^\W\d_]+", next(iter(variants)).casefold())
    return have_standard_case and any(len(set(word)) > 2 for word in words)


def encode_categories(cells: pd.Series, categories: tuple[str, ...]) -> np.ndarray:
    """Return each cell's index in `categories`, or -1. 1.0 matches 1, unless both occur."""
    return _match_labels(list(cells.cat.categories), categories)[cells.cat.codes.to_numpy()]


def find_label_variants(cells: pd.Series, categories: tuple[str, ...]) -> dict[str, str]:
    """Map each label that matches a category inexactly to that category."""
    labels = sorted(set(cells.unique()) - set(categories))
    matches = zip(labels, _match_labels(labels, categories), strict=True)
    return {label: categories[index] for label, index in matches if index >= 0}


def _match_labels(labels: list[str], categories: tuple[str, ...]) -> np.ndarray:
    exact = {normalize_label(category): index for index, category in enumerate(categories)}
    folded: dict[str, int] = {}
    for index, key in enumerate(map(fold_label, categories)):
        folded[key] = -1 if key in folded else index  # if case distinguishes them, it must match
    for key, index in list(folded.items()):
        folded.setdefault(key[:-2] if key.endswith(".0") else key + ".0", index)
    for key, index in list(exact.items()):
        if key.startswith(("=", "+", "-", "@")):  # CSV outputs escape these with an apostrophe
            exact.setdefault(f"'{key}", index)
    return np.array(
        [exact.get(normalize_label(label), folded.get(fold_label(label), -1)) for label in labels],
        int,
    )
