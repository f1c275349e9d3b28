from itertools import product

import numpy as np
import pytest

from bayesloom.graph.branching import maximum_branching


def is_forest(parents):
    """A root is its own parent."""
    above = np.array(parents)
    for _ in parents:
        above = np.array(parents)[above]
    return all(parents[node] == node for node in above)


FORESTS = np.array([parents for parents in product(range(5), repeat=5) if is_forest(parents)])


@pytest.mark.parametrize("seed", range(60))
def test_no_forest_is_heavier(seed):
    rng, nodes = np.random.default_rng(seed), np.arange(5)
    weights = rng.integers(0, 9, (5, 5)).astype(float)
    weights = weights + weights.T if seed % 2 else np.where(rng.random((5, 5)) < 0.2, -np.inf, weights)
    np.fill_diagonal(weights, rng.integers(0, 4, 5))
    parents = maximum_branching(weights)
    parents = np.where(parents < 0, nodes, parents)
    assert is_forest(parents)
    assert weights[nodes, parents].sum() == weights[nodes, FORESTS].sum(axis=1).max()
