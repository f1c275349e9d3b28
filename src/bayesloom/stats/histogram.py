"""Histograms of bounded size that come out the same however the rows are split into chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Array, Floats
from bayesloom.runtime.threads import in_threads

MOST_CELLS = 1 << 15


@dataclass(frozen=True, eq=False)
class Histogram:
    """A column's values in rising cells: one for each distinct value, up to `MOST_CELLS` of them.

    Past that, values share a cell when they agree but for their last `dropped` bits, the fewest that
    will do. That number depends only on the set of values, so histograms add in any order.

    lows, highs: (cells,), the least and greatest value in each. weights: (cells, classes).
    """

    lows: Floats
    highs: Floats
    weights: Floats
    dropped: int = 0

    def __add__(self, other: "Histogram") -> "Histogram":
        lows = np.concatenate([self.lows, other.lows])
        order = np.argsort(lows, kind="stable")
        starts, dropped = _cells(lows[order], max(self.dropped, other.dropped))
        highs = np.maximum.reduceat(np.concatenate([self.highs, other.highs])[order], starts)
        weights = np.add.reduceat(np.concatenate([self.weights, other.weights])[order], starts)
        return Histogram(lows[order[starts]], highs, weights, dropped)

    def cut(self, cell: int) -> float:
        """The number half way between a cell and the one below, without the noise of binary fractions."""
        below, above = float(self.highs[cell - 1]), float(self.lows[cell])
        middle = below / 2 + above / 2
        return next(cut for cut in (float(f"{middle:.14g}"), middle, above) if below < cut <= above)


def _cells(rising: Floats, dropped: int = 0) -> tuple[Array, int]:
    """Where each cell starts among sorted values, and how many bits are dropped: at least `dropped`."""
    bits = rising.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    if np.count_nonzero(changes) >= MOST_CELLS:
        dropped = max(dropped, int(np.partition(changes, -MOST_CELLS)[-MOST_CELLS]).bit_length())
    first = np.ones(len(rising), np.bool_)
    np.greater_equal(changes, 1 << dropped, out=first[1:])
    return np.flatnonzero(first), dropped


def histograms(source: Source, names: Sequence[str], target: str | None = None) -> list[Histogram]:
    """A histogram of each continuous column, by the states of `target` if there is one. Gaps are skipped."""
    return source.sum(partial(_histograms_of_chunk, names, target))


def _histograms_of_chunk(names: Sequence[str], target: str | None, data: Dataset) -> list[Histogram]:
    classes = np.zeros(data.rows, np.int16) if target is None else data.column(target)
    count = 1 if target is None else len(data.variables[target].states)
    used = classes >= 0 if data.weights is None else (classes >= 0) & (data.weights > 0)
    rows = slice(None) if used.all() else np.flatnonzero(used)
    classes, weights = classes[rows], None if data.weights is None else data.weights[rows]

    def histogram(name: str) -> Histogram:
        values = data.column(name)[rows]
        if target is None and weights is None:  # sorting values is far quicker than finding their order
            rising = np.sort(values[~np.isnan(values)])
        else:
            order = np.flatnonzero(~np.isnan(values))
            order = order[np.argsort(values[order])]
            rising = values[order]
        rising += 0.0  # makes −0 and 0 one value
        starts, dropped = _cells(rising)
        table = sizes = np.diff(starts, append=len(rising))
        if target is not None or weights is not None:
            entries = np.repeat(np.arange(len(starts)) * count, sizes) + classes[order]
            table = np.bincount(entries, None if weights is None else weights[order], len(starts) * count)
        return Histogram(rising[starts], rising[starts + sizes - 1], table.reshape(-1, count) * 1.0, dropped)

    return list(in_threads(histogram, names, most=None if data.rows > 10_000 else 1))
