import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grnn_cli.optimizers.operators import (
    apply_gaussian_mutation,
    apply_two_point_crossover,
    compute_roulette_probabilities,
    select_by_roulette,
    select_by_tournament,
)


def test_roulette_probabilities_are_inverse_to_costs():
    np.testing.assert_allclose(compute_roulette_probabilities(np.array([2.0, 2, 2])), 1 / 3)
    np.testing.assert_allclose(compute_roulette_probabilities(np.array([1.0, 3])), [0.75, 0.25])
    probabilities = compute_roulette_probabilities(np.array([0, 1, np.nan]))
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities[0] > probabilities[1] > probabilities[2] == 0


def test_selection_frequencies_match_probabilities():
    rng = np.random.default_rng(0)
    costs = np.array([1, np.nan, 3])
    frequencies = np.bincount(select_by_roulette(costs, 20_000, rng)) / 20_000
    np.testing.assert_allclose(frequencies, [0.75, 0, 0.25], atol=0.01)
    frequencies = np.bincount(select_by_tournament(costs, 20_000, rng)) / 20_000
    np.testing.assert_allclose(frequencies, np.array([19, 1, 7]) / 27, atol=0.01)


@given(parent_count=st.integers(1, 9), gene_count=st.integers(1, 30), seed=st.integers(0, 99))
def test_crossover_swaps_one_segment_and_preserves_genes(parent_count, gene_count, seed):
    parents = np.arange(parent_count * gene_count, dtype=float).reshape(parent_count, gene_count)
    children = apply_two_point_crossover(parents, 1.0, np.random.default_rng(seed))
    assert (np.sort(children, axis=0) == parents).all()
    assert (np.diff(children != parents, prepend=False, append=False).sum(axis=1) <= 2).all()


def test_mutation_adds_noise_with_rate_and_scale():
    genes = np.full((4000, 10), 7.0)
    rng = np.random.default_rng(0)
    noise = apply_gaussian_mutation(genes, np.full(10, 0.2), np.full(10, 0.5), rng) - genes
    assert (noise != 0).mean() == pytest.approx(0.2, abs=0.01)
    assert noise[noise != 0].std() == pytest.approx(0.5, abs=0.02)
