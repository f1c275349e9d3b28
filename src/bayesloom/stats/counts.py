"""Weighted counts of the combinations of states in families of discrete variables."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.data.tallying import tally
from bayesloom.errors import DataError, TooLarge, listing
from bayesloom.runtime.arrays import Codes, Floats, Ints, starts_of
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.settings import check_memory
from bayesloom.runtime.threads import for_each, spans

_BLOCK = 4096
_MOST_CELLS = 2**31 - 1
_CELLS_PER_CALL = 4_000_000


class _Families(NamedTuple):
    """Family f has the variables `members[starts[f]:starts[f + 1]]`, and its table begins at `offsets[f]`."""

    starts: Ints
    members: Ints
    offsets: Ints
    cardinalities: Ints


def count(source: Source, families: Sequence[Sequence[str]]) -> list[Floats]:
    """A table for each family, with an axis per name, over the rows in which that family has no gap.

    >>> data = bl.as_dataset({"A": ["x", "x", "y", "y"], "B": [0, 1, 1, None]})
    >>> [table.tolist() for table in count(data, [["A"], ["A", "B"]])]
    [[2.0, 2.0], [[1.0, 1.0], [0.0, 1.0]]]
    """
    discrete = source.variables.discrete
    for name in (name for family in families for name in family if name not in discrete):
        raise DataError(f"{source.variables[name].name!r} is continuous, so it has no states to count.")
    members = [[discrete.position(name) for name in family] for family in families]
    cardinalities = discrete.cardinalities.tolist()
    shapes = [[cardinalities[member] for member in family] for family in members]
    sizes = [math.prod(shape) for shape in shapes]
    if sizes:
        check_memory(8 * sum(sizes), f"Counting the states of {listing(families[sizes.index(max(sizes))])}")
    if max(sizes, default=0) > _MOST_CELLS:
        raise TooLarge(f"A table of counts would have {max(sizes):,} cells; the limit is {_MOST_CELLS:,}.")
    flat = np.array([member for family in members for member in family], np.int64)
    layout = _Families(starts_of(list(map(len, members))), flat, starts_of(sizes), discrete.cardinalities)
    counts = source.sum(partial(_count_chunk, layout))
    offsets = layout.offsets.tolist()
    return [counts[offsets[f] : offsets[f + 1]].reshape(shape) for f, shape in enumerate(shapes)]


def _count_chunk(families: _Families, data: Dataset) -> Floats:
    counts = np.zeros(families.offsets[-1])
    weights = np.empty(0) if data.weights is None else data.weights
    number = len(families.starts) - 1

    def count_part(rows: tuple[int, int], group: tuple[int, int]) -> None:
        _count_rows(data.codes, weights, families, counts, *group, *rows)

    # Threads take whole families, so each table is summed in row order however many there are.
    for start, stop in spans(data.rows, _CELLS_PER_CALL):
        groups = spans(number, max(1, _CELLS_PER_CALL // 4 // (stop - start)))
        for_each(partial(count_part, (start, stop)), groups)
    return counts


@kernel
def _count_rows(
    codes: Codes,
    weights: Floats,
    families: _Families,
    counts: Floats,
    first: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Add rows `start` to `stop` to the tables of families `first` to `last`. No weights means 1 each."""
    cells, signs = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.int16)
    for low in range(start, stop, _BLOCK):
        rows = min(_BLOCK, stop - low)
        for family in range(first, last):
            for row in range(rows):
                cells[row], signs[row] = 0, 0
            for member in families.members[families.starts[family] : families.starts[family + 1]]:
                column, states = codes[member, low : low + rows], np.int32(families.cardinalities[member])
                for row in range(rows):
                    cells[row] = cells[row] * states + column[row]
                    signs[row] |= column[row]
            for row in range(rows):
                cells[row] |= signs[row] >> 15  # −1 where any member has a gap
            table = counts[families.offsets[family] : families.offsets[family + 1]]
            tally(cells[:rows], weights[low : low + rows], table)
