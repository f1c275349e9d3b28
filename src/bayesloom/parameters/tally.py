"""The first pass through a table: all that complete rows need, and a start for EM where there are gaps."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.parameters.layout import Layout, Statistics
from bayesloom.parameters.regression import family_of
from bayesloom.runtime.arrays import Ints
from bayesloom.stats.counts import count
from bayesloom.stats.moments import Moments, moments


class Tally(NamedTuple):
    """`available` covers each family over the rows where it is complete; `columns` each continuous column."""

    available: Statistics
    columns: dict[str, Moments]
    gaps: dict[str, int]
    rows: int
    weight: float


def tally(layout: Layout, source: Source) -> Tally:
    """One pass, so that a streamed table is read once."""
    available, columns, gaps, rows, weight = source.sum(partial(_tally, layout))
    named = {name: int(cells) for name, cells in zip(source.variables.names, gaps, strict=True) if cells}
    return Tally(available, columns, named, rows, weight)


def _tally(layout: Layout, data: Dataset) -> tuple[Statistics, dict[str, Moments], Ints, int, float]:
    names = data.variables.continuous.names
    columns = moments(data, [((), [name]) for name in names])
    gaps = np.array([data.gaps.get(name, 0) for name in data.variables.names], np.int64)
    return (
        observed_statistics(layout, data),
        dict(zip(names, columns, strict=True)),
        gaps,
        data.rows,
        data.total_weight,
    )


def observed_statistics(layout: Layout, data: Dataset) -> Statistics:
    """Each family's statistics over the rows where it is complete. Noisy-MAX effects are never seen."""
    counts = np.zeros(layout.size)
    tables = count(data, [(*node.parents, node.name) for node in layout.tables])
    for node, table in zip(layout.tables, tables, strict=True):
        counts[layout.places[node.name]] = table.ravel()
    return Statistics(counts, moments(data, [family_of(node) for node in layout.continuous]))
