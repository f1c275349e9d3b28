"""Which numeric columns a conditional Gaussian would describe badly.

The tests look past skew and several peaks, which parents often explain. They are blind to units, and their
thresholds were chosen by how well learned networks predict held-out classes (see docs/continuous.md).
"""

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.runtime.arrays import Array, Codes, Floats
from bayesloom.stats.histogram import Histogram, histograms

SPIKE_SHARE = 0.2  # a spike holds this much of a column,
SPIKE_HEIGHT = 3  # and is this many times as common as the values beside it
MOST_KURTOSIS = 3.0  # in excess of the normal's: as much as a Laplace distribution has
EXPLAINERS = 2  # how many discrete columns may be tried together to explain heavy tails


def far_from_normal(data: Dataset) -> list[str]:
    """The columns with a spike or, beside discrete columns, with heavy tails that those do not explain."""
    names = data.variables.continuous.names
    weights = np.ones(data.rows) if data.weights is None else data.weights
    keys = data.codes[data.variables.discrete.cardinalities > 1]
    return [
        name
        for name, histogram in zip(names, histograms(data, names), strict=True)
        if _has_spike(histogram) or (len(keys) and _has_heavy_tails(data.column(name), weights, keys))
    ]


def _has_spike(histogram: Histogram) -> bool:
    weights = histogram.weights[:, 0]
    return any(
        weights[cell]
        >= SPIKE_HEIGHT * weights[[x for x in (cell - 1, cell + 1) if 0 <= x < len(weights)]].max(initial=0)
        for cell in np.flatnonzero(weights >= SPIKE_SHARE * weights.sum())
    )


def _has_heavy_tails(column: Floats, weights: Floats, keys: Codes) -> bool:
    """Split the rows by whichever discrete column lightens the tails most, until they are light."""
    rows = np.flatnonzero(~np.isnan(column) & (weights > 0))
    column, weights, groups = column[rows], weights[rows], np.zeros(len(rows), np.int64)
    column = column / (np.abs(column).max(initial=0) or 1)  # so that no unit makes a fourth power overflow
    if not len(rows) or _kurtosis(column, weights, groups) < MOST_KURTOSIS:
        return False
    for _ in range(EXPLAINERS):
        count = groups.max() + 1
        tails = [_kurtosis(column, weights, (key[rows] + np.int64(1)) * count + groups) for key in keys]
        if min(tails) < MOST_KURTOSIS:
            return False
        best = keys[np.argmin(tails), rows] + np.int64(1)
        groups = np.unique(best * count + groups, return_inverse=True)[1]
    return True


def _kurtosis(column: Floats, weights: Floats, groups: Array) -> float:
    """The mean over groups, by weight, of their excess kurtosis; a constant group counts as normal."""
    if groups.max() > 8 * len(groups):
        groups = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(groups, weights)
    origins = np.zeros(len(totals))
    origins[groups] = column  # any one value of each group, so that a constant one has no spread at all
    shifted = column - origins[groups]
    squares = (shifted - np.bincount(groups, weights * shifted)[groups] / totals[groups]) ** 2
    second, fourth = np.bincount(groups, weights * squares), np.bincount(groups, weights * squares**2)
    varied = second > 0
    excess = fourth[varied] / second[varied] * totals[varied] / second[varied] - 3
    return float(excess @ totals[varied] / totals.sum())
