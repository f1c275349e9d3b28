"""Counting a family together with each of many further variables: the inner loop of structure search.

Each state of each variable is a bitset over the rows. A cell of the family is the AND of its states, and its
count with a further state is one more AND and a popcount, 512 rows to an instruction on recent processors.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Array, Codes, Flags, Floats, Ints, starts_of
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.threads import for_each, in_threads, spans

BLOCK_WORDS = 512  # the bitsets of this many words of rows stay in cache while a family is counted
BITSET_CELLS = 3000  # past this many cells for each candidate, visiting the rows is faster
MOST_REPEATS = 32  # weights become repeated rows where that multiplies the rows by no more than this
MOST_REPEATED_CELLS = 1 << 27
SPAN_ENTRIES = 1 << 16  # the tables that one kernel call fills and its consumer reads, while in cache
PASS_ENTRIES = 1 << 23  # the tables that one pass over a streamed source fills


class Families(NamedTuple):
    """A batch of m families among n variables.

    children: (m,). parents: (m, n). candidates: (m, n), the variables to add to each family or take from it.
    """

    children: Ints
    parents: Flags
    candidates: Flags

    def part(self, rows: slice | Array) -> "Families":
        return Families(self.children[rows], self.parents[rows], self.candidates[rows])


class Packed(NamedTuple):
    """Complete rows, ready for counting.

    sizes: (n,) states, 0 for a continuous variable. columns: (n,) each variable's line in `codes`.
    bits: (blocks, states, words), with variable v's states from `starts[v]`; no blocks if rows differ in weight.
    weights: (rows,).
    """

    sizes: Ints
    columns: Ints
    starts: Ints
    codes: Codes
    bits: Array
    weights: Floats


Consumer = Callable[[slice, Families, Floats], None]


class ExtensionCounter:
    """Counts batches of families in any complete source. Variables are numbered as in `names`.

    A family's tables lie end to end: its own, (parent combinations, child states), then one for each
    candidate that is not a parent, (candidate states, parent combinations, child states).
    """

    def __init__(self, source: Source, names: Sequence[str]) -> None:
        self.source, self.names = source, names
        self.sizes = np.array([len(source.variables[name].states) for name in names], np.int64)
        self._packed = pack(source, names) if isinstance(source, Dataset) else None

    def visit(self, families: Families, most_cells: Floats, consume: Consumer) -> None:
        """Call `consume(rows, their families, their tables)` on threads, for every part of the batch.

        A candidate whose table would have more than `most_cells[child]` cells is first struck off, in place.
        """
        entries = np.empty(len(families.children), np.int64)
        most = min(SPAN_ENTRIES, SPAN_ENTRIES * 40_000 // max(self.source.rows, 1))
        cuts = _plan(self.sizes, families, most_cells, most, entries)
        parts = [(slice(start, stop), size) for start, stop, size in cuts]
        if (packed := self._packed) is not None:

            def count_and_consume(part: tuple[slice, int]) -> None:
                some = families.part(part[0])
                consume(part[0], some, _tables(packed, (some, part[1])))

            for_each(count_and_consume, parts)
            return
        ends = np.cumsum(entries) // PASS_ENTRIES
        for _, group in groupby(parts, lambda part: ends[part[0].start]):
            jobs = [(rows, families.part(rows), size) for rows, size in group]
            tables = self.source.sum(partial(_tables_of_chunk, self.names, [job[1:] for job in jobs]))
            for (rows, some, _), table in zip(jobs, tables, strict=True):
                consume(rows, some, table)


def pack(data: Dataset, names: Sequence[str]) -> Packed:
    discrete = data.variables.discrete
    sizes = np.array([len(data.variables[name].states) for name in names], np.int64)
    columns = np.array([discrete.position(name) if name in discrete else 0 for name in names], np.int64)
    codes, weights = _equally_weighted(data)
    starts, words = starts_of(sizes), -(-len(weights) // 512) * 8
    blocks = -(-words // BLOCK_WORDS) if len(weights) and weights.min() == weights.max() else 0
    shape = (blocks, starts[-1], -(-words // (8 * max(blocks, 1))) * 8)
    packed = Packed(sizes, columns, starts, codes, _aligned(shape), weights)
    for_each(lambda span: _fill_bits(packed, *span), spans(blocks, 4))
    return packed


def _equally_weighted(data: Dataset) -> tuple[Codes, Floats]:
    """Repeat the rows, where their weights are small multiples of the least, as in a bootstrap."""
    if data.weights is None or not data.weights.any():
        return data.codes, np.full(data.rows, float(data.weights is None))
    unit = data.weights[data.weights > 0].min()
    repeats = np.rint(data.weights / unit)
    most = min(MOST_REPEATS * data.rows, MOST_REPEATED_CELLS // max(len(data.codes), 1))
    if repeats.sum() > most or not np.allclose(repeats * unit, data.weights, rtol=1e-14, atol=0):
        return data.codes, data.weights
    codes = np.repeat(data.codes, repeats.astype(np.int64), axis=1)
    return codes, np.full(codes.shape[1], unit)


def _aligned(shape: tuple[int, ...]) -> Array:
    """Zeroed words that begin on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    words = np.zeros(size + 8, np.uint64)
    return words[-words.ctypes.data % 64 // 8 :][:size].reshape(shape)


def _tables(packed: Packed, job: tuple[Families, int]) -> Floats:
    tables = np.zeros(job[1])
    _count(packed, job[0], tables)
    return tables


def _tables_of_chunk(names: Sequence[str], jobs: list[tuple[Families, int]], data: Dataset) -> list[Floats]:
    return list(in_threads(partial(_tables, pack(data, names)), jobs))


@kernel
def _plan(
    sizes: Ints, families: Families, most_cells: Floats, most: int, entries: Ints
) -> list[tuple[int, int, int]]:
    """Fill in each family's `entries`, and cut the batch into (start, stop, entries) of about `most`."""
    cuts, start, total = [], 0, 0
    for index in range(len(entries)):
        child, cells, states = families.children[index], 1, 1
        for variable in range(len(sizes)):
            if families.parents[index, variable] or variable == child:
                cells *= sizes[variable]
        for variable in range(len(sizes)):
            if families.candidates[index, variable] and not families.parents[index, variable]:
                if variable != child and 0 < cells * sizes[variable] <= most_cells[child]:
                    states += sizes[variable]
                else:
                    families.candidates[index, variable] = False
        entries[index] = cells * states
        total += cells * states
        if total >= most or index == len(entries) - 1:
            cuts.append((start, index + 1, total))
            start, total = index + 1, 0
    return cuts


@kernel
def _fill_bits(packed: Packed, first_block: int, last_block: int) -> None:
    width, rows = packed.bits.shape[2], len(packed.weights)
    matches = np.zeros(64 * width, np.uint8)
    eights = matches.view(np.uint64)
    for block in range(first_block, last_block):
        first = min(64 * width * block, rows)
        for row in range(rows - first, len(matches)):
            matches[row] = 0
        for variable in range(len(packed.sizes)):
            for state in range(packed.sizes[variable]):
                column = packed.codes[packed.columns[variable], first : first + len(matches)]
                for row in range(len(column)):
                    matches[row] = column[row] == np.int16(state)
                # The order of rows within a bitset is free, so each word takes a bit from eight far places.
                line = packed.bits[block, packed.starts[variable] + state]
                for shift in range(8):
                    flags = eights[shift * width : (shift + 1) * width]
                    for word in range(width):
                        line[word] |= flags[word] << np.uint64(shift)


@kernel
def _count(packed: Packed, families: Families, tables: Floats) -> None:
    n = len(packed.sizes)
    members, added = np.empty(n, np.int64), np.empty(n, np.int64)
    start = 0
    for index in range(len(families.children)):
        depth = extra = states = 0
        cells = packed.sizes[families.children[index]]
        for variable in range(n):
            if families.parents[index, variable]:
                members[depth] = variable
                depth += 1
                cells *= packed.sizes[variable]
            elif families.candidates[index, variable]:
                added[extra] = variable
                extra += 1
                states += packed.sizes[variable]
        members[depth] = families.children[index]
        table = tables[start : start + cells * (1 + states)].reshape(1 + states, cells)
        start += table.size
        if len(packed.bits) and cells * (1 + states - extra) <= BITSET_CELLS * (1 + extra):
            _count_bits(packed, members[: depth + 1], added[:extra], table)
        else:
            _count_rows(packed, members[: depth + 1], added[:extra], table)


@kernel
def _count_rows(packed: Packed, members: Ints, added: Ints, table: Floats) -> None:
    cells = np.empty(4096, np.uint32)
    for first in range(0, len(packed.weights), len(cells)):
        weights = packed.weights[first : first + len(cells)]
        for row in range(len(weights)):
            cells[row] = 0
        for variable in members:
            column, size = packed.codes[packed.columns[variable], first:], packed.sizes[variable]
            for row in range(len(weights)):
                cells[row] = cells[row] * size + column[row]
        for row in range(len(weights)):
            table[0, cells[row]] += weights[row]
        line = 1
        for variable in added:
            column = packed.codes[packed.columns[variable], first:]
            for row in range(len(weights)):
                table[np.uint64(line + column[row]), cells[row]] += weights[row]
            line += packed.sizes[variable]


@kernel
def _count_bits(packed: Packed, members: Ints, added: Ints, table: Floats) -> None:
    """Walk the family's cells depth first, past the empty ones, and count them four at a time."""
    sizes, starts, width, last = packed.sizes, packed.starts, packed.bits.shape[2], len(members) - 1
    # Lines 0 to 3 are the waiting cells; line 4 + d holds the rows that match the first d members.
    words = np.empty((5 + last) * width + 8, np.uint64)
    masks = words[-np.int64(words.ctypes.data) % 64 // 8 :][: (5 + last) * width].reshape(5 + last, width)
    for word in range(width):
        masks[4, word] = ~np.uint64(0)
    states, waiting = np.empty(len(members), np.int64), np.empty(4, np.int64)
    for block in range(len(packed.bits)):
        bits = packed.bits[block]
        depth = held = 0
        states[0] = -1
        while depth >= 0:
            states[depth] += 1
            if states[depth] == sizes[members[depth]]:
                depth -= 1
            else:
                line, source = np.uint64(held if depth == last else 5 + depth), np.uint64(4 + depth)
                state, rows = np.uint64(starts[members[depth]] + states[depth]), 0
                for word in range(width):
                    both = masks[source, word] & bits[state, word]
                    masks[line, word] = both
                    rows += _popcount(both)
                if rows and depth < last:
                    depth += 1
                    states[depth] = -1
                elif rows:
                    cell = 0
                    for level in range(last + 1):
                        cell = cell * sizes[members[level]] + states[level]
                    table[0, cell] += rows
                    waiting[held] = cell
                    held += 1
            if held == 4 or (held and depth < 0):
                _count_four(sizes, starts, bits, masks, waiting[:held], added, table)
                held = 0
    _complete(sizes, added, packed.weights[0], table)


@kernel(inline=True)
def _count_four(
    sizes: Ints, starts: Ints, bits: Array, masks: Array, cells: Ints, added: Ints, table: Floats
) -> None:
    """Count four cells against all but the last state of each candidate, which is thus loaded once."""
    line = 1
    for variable in added:
        for state in range(sizes[variable] - 1):
            source = np.uint64(starts[variable] + state)
            a = b = c = d = 0
            for word in range(bits.shape[1]):
                rows = bits[source, word]
                a += _popcount(masks[0, word] & rows)
                b += _popcount(masks[1, word] & rows)
                c += _popcount(masks[2, word] & rows)
                d += _popcount(masks[3, word] & rows)
            table[line + state, cells[0]] += a
            if len(cells) > 1:
                table[line + state, cells[1]] += b
            if len(cells) > 2:
                table[line + state, cells[2]] += c
            if len(cells) > 3:
                table[line + state, cells[3]] += d
        line += sizes[variable]


@kernel
def _complete(sizes: Ints, added: Ints, weight: float, table: Floats) -> None:
    """Give each candidate's last state the rows that its others leave, and turn rows into weight."""
    line, cells = 1, table.shape[1]
    for variable in added:
        rest = np.uint64(line + sizes[variable] - 1)
        for cell in range(cells):
            table[rest, cell] = table[0, cell]
        for other in range(np.uint64(line), rest):
            for cell in range(cells):
                table[rest, cell] -= table[other, cell]
        line += sizes[variable]
    if weight != 1:
        for line in range(len(table)):
            for cell in range(cells):
                table[line, cell] *= weight


@kernel
def _popcount(word: np.uint64) -> Any:
    """LLVM knows this idiom, and emits the processor's own instruction for it."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
