"""A continuous variable as a table: the probability of each narrow cell of its range, in each class."""

from collections.abc import Sequence

import numpy as np

from bayesloom.inference.continuous.mixture import CountMixture, Mixture
from bayesloom.runtime.arrays import Floats

_CELLS = 8_000
_REACH = 9  # standard deviations


def cell_table(priors: Floats, mixtures: Sequence[Mixture], losses: Floats | None = None) -> Floats:
    """The joint probabilities, (classes, cells).

    With `losses` (actions, classes), cells also end where the best action changes, so the least risk that
    the table allows is the variable's own.
    """
    means = np.concatenate([mixture.means for mixture in mixtures])
    spreads = np.sqrt(np.concatenate([mixture.variances for mixture in mixtures]))
    steps = np.linspace(-_REACH, _REACH, max(4 * _CELLS // len(means), 37))
    edges = np.unique(means[:, None] + spreads[:, None] * steps)
    edges = edges[:: len(edges) // _CELLS + 1]
    if isinstance(mixtures[0], CountMixture):
        edges = np.union1d(np.floor(edges), np.arange(100.0))
    else:
        points = means[spreads == 0]
        changes = np.empty(0) if losses is None else _changes(losses * priors, mixtures, edges)
        edges = np.unique(np.concatenate([edges, changes, points, np.nextafter(points, -np.inf)]))
    below = np.array([mixture.cdf(edges) for mixture in mixtures])
    return priors[:, None] * np.maximum(np.diff(below, prepend=0, append=1), 0)


def _changes(weights: Floats, mixtures: Sequence[Mixture], edges: Floats) -> Floats:
    """Bisect each cell whose two ends call for different actions."""

    def best(x: Floats) -> np.ndarray:
        return (weights @ np.minimum([mixture.density(x) for mixture in mixtures], 1e200)).argmin(axis=0)

    actions = best(edges)
    cells = np.flatnonzero(np.diff(actions))
    low, high = edges[cells], edges[cells + 1]
    for _ in range(30 if len(cells) else 0):
        middle = (low + high) / 2
        same = best(middle) == actions[cells]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return low
