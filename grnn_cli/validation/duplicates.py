"""Exact duplicate rows.

Duplicates on both sides of a split would reward memorization, so they are held out together.
They do show that a repeated feature vector repeats its target, which a model can look up.
"""

import numpy as np
import pandas as pd

from grnn_cli.errors import require_consistent
from grnn_cli.serializable import serializable

MIN_DISTINCT_ROWS = 10
MIN_AGREEMENT = 0.5  # below it, rows with equal features are replicates, not duplicates


def hash_rows(x: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row. It must never change, because model files store it."""
    hashes = np.zeros(len(x), np.uint64)
    for column in x.T:
        bits = (column + 0.0).view(np.uint64)  # adding 0.0 converts -0.0 to 0.0
        hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        hashes *= np.uint64(0xBF58476D1CE4E5B9)
        hashes ^= hashes >> np.uint64(32)
    return hashes


@serializable("Twins", keys={"mean_targets": "answers", "agreement": "trust"})
class Duplicates:
    """A lookup table of the distinct training rows.

    Attributes:
        hashes: The sorted hashes of the feature vectors.
        mean_targets: Shape (len(hashes), outputs).
        agreement: How often a repeated row repeats its target, corrected for chance as in
            Cohen's kappa.
    """

    hashes: np.ndarray
    mean_targets: np.ndarray
    agreement: float

    def __post_init__(self) -> None:
        require_consistent(len(self.hashes) == len(self.mean_targets) > 0)

    def find_matches(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each row of `x` is in the table, and its index there if so."""
        query_hashes = hash_rows(x)
        indices = np.searchsorted(self.hashes, query_hashes).clip(max=len(self.hashes) - 1)
        return self.hashes[indices] == query_hashes, indices


def find_duplicates(x: np.ndarray, y: np.ndarray) -> Duplicates | None:
    """Return a lookup table if at least 1% of the rows are repeats whose targets agree."""
    row_hashes = hash_rows(x)
    repeat_count = int((np.diff(np.sort(row_hashes)) == 0).sum())
    if repeat_count < max(2, len(x) / 100) or len(x) - repeat_count < MIN_DISTINCT_ROWS:
        return None
    hashes, first_rows, group_ids, group_sizes = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    target_codes = pd.factorize(hash_rows(y))[0]
    agreeing_count = (target_codes == target_codes[first_rows][group_ids]).sum() - len(hashes)
    chance_rate = ((np.bincount(target_codes) / len(x)) ** 2).sum()
    agreement = (agreeing_count / (repeat_count + 1) - chance_rate) / (1 - chance_rate + 1e-12)
    if agreement < MIN_AGREEMENT:
        return None
    means = np.column_stack([np.bincount(group_ids, column) / group_sizes for column in y.T])
    return Duplicates(hashes=hashes, mean_targets=means, agreement=float(agreement))
