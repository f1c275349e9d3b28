"""Discretisation that preserves the mutual information between columns (Hartemink 2001)."""

from collections.abc import Sequence

import numpy as np

from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Floats, starts_of
from bayesloom.runtime.progress import progress
from bayesloom.runtime.settings import check_memory
from bayesloom.stats.counts import count


def merged_levels(source: Source, names: Sequence[str], bins: int) -> list[list[int]]:
    """For each finely binned column in `names`, the levels that begin its last `bins` bins.

    In turn, each column merges the two neighbouring bins that cost the least information about all the
    other columns, as they are binned by then.
    """
    variables = source.variables.discrete
    starts = variables.state_starts
    check_memory(32 * float(starts[-1]) ** 2, "Hartemink's discretisation", "Use quantiles instead.")
    pairs = sorted({tuple(sorted((x, y))) for x in names for y in variables.names if x != y})
    place = {x: slice(starts[index], starts[index + 1]) for index, x in enumerate(variables.names)}
    together = np.zeros((starts[-1], starts[-1]))
    for (x, y), table in zip(pairs, count(source, pairs), strict=True):
        together[place[x], place[y]], together[place[y], place[x]] = table, table.T
    levels = [list(range(place[name].start, place[name].stop)) for name in names]
    with progress("Merging bins", sum(max(len(kept) - bins, 0) for kept in levels)) as advance:
        while crowded := [kept for kept in levels if len(kept) > bins]:
            for kept in crowded:
                rows = together[kept]
                totals = np.add.reduceat(rows, starts_of(variables.cardinalities)[:-1], axis=1)
                loss = _mixing(totals) - _mixing(rows)
                lower = int(np.argmax(loss <= loss.min() + 1e-10 * totals.sum()))
                gone = kept.pop(lower + 1)
                for lines in (together, together.T):
                    lines[kept[lower]] += lines[gone]
                    lines[gone] = 0
                advance(1)
    return [[level - kept[0] for level in kept] for kept in levels]


def _mixing(rows: Floats) -> Floats:
    """By how much Σ n·log n grows when each row is merged with the next."""
    own, merged = ((n * np.log(np.where(n > 0, n, 1))).sum(1) for n in (rows, rows[:-1] + rows[1:]))
    return merged - own[:-1] - own[1:]
