"""Local search over orders of the variables, each taking its best known parent set among those before it."""

from typing import NamedTuple

import numpy as np

from bayesloom.runtime.arrays import Floats, Ints
from bayesloom.runtime.kernel import kernel
from bayesloom.structure.hashing import scramble
from bayesloom.structure.searches.pool import Entries, Index

ORDER, POSITION, CHOSEN = range(3)  # a state's lines: variables by place; places and entries by variable
LARGEST_REGION = 8  # variables whose order is disturbed together


class Walk(NamedTuple):
    """state: (3, n). regrets: (e,), how near each entry has come to being in the best graph. random: (1,)."""

    state: Ints
    regrets: Floats
    random: Ints
    tolerance: float


class Scratch(NamedTuple):
    """Work space, (n + 1,) each.

    By place, for one move: `other`, the entry that the variable there takes if the mover passes it, or −1;
    `own`, the mover's entry if it lands there; `totals`, the change in score. `queue` is a ring of the
    variables to look at again, `queued` says which they are, and `ends` holds its head and tail.
    """

    other: Ints
    own: Ints
    totals: Floats
    queue: Ints
    queued: Ints
    ends: Ints


@kernel
def explore(entries: Entries, index: Index, walk: Walk, first: int, last: int) -> None:
    """Iterated local search. Trial 0 repairs the whole order; each other disturbs a region, repairs that,
    and is undone if it ends worse."""
    state, n = walk.state, walk.state.shape[1]
    ints = np.zeros((5, n + 1), np.int64)
    scratch = Scratch(ints[0], ints[1], np.empty(n + 1), ints[2], ints[3], ints[4])
    saved = state.copy()
    for trial in range(first, last):
        change = 0.0
        if trial == 0:
            for variable in range(n):
                state[CHOSEN, variable] = _best_entry(entries, index, state, variable, index.starts[variable])
                _enqueue(scratch, variable)
        else:
            change = _disturb(entries, index, walk, scratch)
        while scratch.ends[0] < scratch.ends[1]:
            variable = scratch.queue[scratch.ends[0] % len(scratch.queue)]
            scratch.ends[0] += 1
            if change > -np.inf:
                change += _move(entries, index, walk, scratch, variable, change)
            scratch.queued[variable] = 0
        source, target = (saved, state) if trial and change < -walk.tolerance else (state, saved)
        for line in range(3):
            for variable in range(n):
                target[line, variable] = source[line, variable]


@kernel
def _move(entries: Entries, index: Index, walk: Walk, scratch: Scratch, mover: int, ahead: float) -> float:
    """Move one variable to one of its best places, and return the gain. `ahead` is the trial's gain so far."""
    state, scores, regrets = walk.state, entries.scores, walk.regrets
    other, own, totals = scratch.other, scratch.own, scratch.totals
    here, current = state[POSITION, mover], state[CHOSEN, mover]
    high = _choices_of_others(entries, index, state, mover, other)
    # Going down the mover's own list, each entry serves the places that no better one can.
    low, entry = len(state[ORDER]), index.starts[mover]
    while low > 0 and entry < index.starts[mover + 1]:
        last = _last_parent(entries, state, entry)
        while low > last + (last < here):
            low -= 1
            own[low] = entry
        entry += 1
    best = totals[here] = 0.0
    for step in (-1, 1):
        passed = total = 0.0
        for place in range(here + step, low - 1 if step < 0 else high + 1, step):
            entry = other[place]
            if entry >= 0 or own[place] != own[place - step]:
                if entry >= 0:
                    passed += scores[entry] - scores[state[CHOSEN, state[ORDER, place]]]
                total = passed + scores[own[place]] - scores[current]
                best = max(best, total)
                for used in (own[place], entry if entry >= 0 else current):
                    regrets[used] = min(regrets[used], -ahead - total)
            totals[place] = total
    # A random choice among ties lets the order drift through equivalent graphs.
    ties = 0
    for place in range(low, high + 1):
        ties += totals[place] > best - walk.tolerance
    target, skipped = low - 1, _draw(walk.random, ties)
    while skipped >= 0:
        target += 1
        skipped -= totals[target] > best - walk.tolerance
    step = 1 if target > here else -1
    for place in range(here, target + step, step):
        variable = state[ORDER, place + step] if place != target else mover
        entry = other[place + step] if place != target else own[target]
        state[ORDER, place], state[POSITION, variable] = variable, place
        if entry >= 0 and entry != state[CHOSEN, variable]:
            if totals[target] > walk.tolerance:
                _enqueue_family(entries, scratch, state[CHOSEN, variable])
                _enqueue_family(entries, scratch, entry)
            state[CHOSEN, variable] = entry
    return totals[target]


@kernel
def _choices_of_others(entries: Entries, index: Index, state: Ints, mover: int, other: Ints) -> int:
    """Fill `Scratch.other`, which does not depend on where the mover lands. Return its last possible place."""
    n, here = len(state[ORDER]), state[POSITION, mover]
    for place in range(n):
        other[place] = -1
    high, run = n - 1, index.mention_starts[mover]
    while run < index.mention_starts[mover + 1]:
        child = entries.children[index.mentions[run]]
        place, held = state[POSITION, child], state[CHOSEN, child]
        state[POSITION, mover] = -1 if place < here else n
        for mention in range(run, index.run_ends[run]):
            entry = index.mentions[mention]
            if entry > held:
                break
            if place < here and _last_parent(entries, state, entry) < place:
                other[place] = entry
                break
            if entry == held:
                other[place] = _best_entry(entries, index, state, child, held)
                if other[place] < 0:  # a required arc
                    high = min(high, place - 1)
        run = index.run_ends[run]
    state[POSITION, mover] = here
    return high


@kernel
def _disturb(entries: Entries, index: Index, walk: Walk, scratch: Scratch) -> float:
    """Reverse or shuffle the order of a few linked variables, and return the change in score."""
    state, region, touched = walk.state, scratch.own, scratch.totals
    size = _grow_region(entries, index, walk, region)
    low, high = state[POSITION, region[0]], state[POSITION, region[size - 1]]
    reverse = _draw(walk.random, 4) > 0
    for first in range(size // 2 if reverse else size - 1):
        second = size - 1 - (first if reverse else _draw(walk.random, size - first - 1))
        a, b = region[first], region[second]
        state[POSITION, a], state[POSITION, b] = state[POSITION, b], state[POSITION, a]
        state[ORDER, state[POSITION, a]], state[ORDER, state[POSITION, b]] = a, b
    for place in range(low, high + 1):
        touched[place] = 0
    for variable in region[:size]:
        touched[state[POSITION, variable]] = 1
        run = index.mention_starts[variable]
        while run < index.mention_starts[variable + 1]:
            touched[state[POSITION, entries.children[index.mentions[run]]]] = 1
            run = index.run_ends[run]
    change = 0.0
    for place in range(low, high + 1):
        if touched[place]:
            variable = state[ORDER, place]
            held, entry = (
                state[CHOSEN, variable],
                _best_entry(entries, index, state, variable, index.starts[variable]),
            )
            if entry < 0:  # a required arc
                return -np.inf
            if entry != held:
                change += entries.scores[entry] - entries.scores[held]
                state[CHOSEN, variable] = entry
                _enqueue_family(entries, scratch, held)
    for variable in region[:size]:
        _enqueue(scratch, variable)
    return change


@kernel
def _grow_region(entries: Entries, index: Index, walk: Walk, region: Ints) -> int:
    """Collect, in order of place, variables that arcs link to a random one, and return how many."""
    state, size = walk.state, 1
    region[0] = _draw(walk.random, len(state[ORDER]))
    wanted = 2 + _draw(walk.random, LARGEST_REGION - 1)
    for _ in range(2 * wanted):
        variable = region[_draw(walk.random, size)]
        entry, linked, links = state[CHOSEN, variable], variable, entries.sizes[state[CHOSEN, variable]]
        if links:
            linked = entries.parents[entry, _draw(walk.random, links)]
        run = index.mention_starts[variable]
        while run < index.mention_starts[variable + 1]:
            child = entries.children[index.mentions[run]]
            for member in range(entries.sizes[state[CHOSEN, child]]):
                if entries.parents[state[CHOSEN, child], member] == variable:
                    links += 1
                    linked = child if _draw(walk.random, links) == 0 else linked
            run = index.run_ends[run]
        place = 0
        while place < size and state[POSITION, region[place]] < state[POSITION, linked]:
            place += 1
        if size < wanted and (place == size or region[place] != linked):
            for later in range(size, place, -1):
                region[later] = region[later - 1]
            region[place] = linked
            size += 1
    return size


@kernel
def _best_entry(entries: Entries, index: Index, state: Ints, variable: int, start: int) -> int:
    """The variable's first entry from `start` whose parents all come before it, or −1."""
    for entry in range(start, index.starts[variable + 1]):
        if _last_parent(entries, state, entry) < state[POSITION, variable]:
            return entry
    return -1


@kernel
def _last_parent(entries: Entries, state: Ints, entry: int) -> int:
    last = -1
    for member in range(entries.sizes[np.uint64(entry)]):
        last = max(last, state[POSITION, np.uint64(entries.parents[np.uint64(entry), member])])
    return last


@kernel
def _enqueue_family(entries: Entries, scratch: Scratch, entry: int) -> None:
    for member in range(entries.sizes[entry]):
        _enqueue(scratch, entries.parents[entry, member])
    _enqueue(scratch, entries.children[entry])


@kernel
def _enqueue(scratch: Scratch, variable: int) -> None:
    if not scratch.queued[variable]:
        scratch.queued[variable] = 1
        scratch.queue[scratch.ends[1] % len(scratch.queue)] = variable
        scratch.ends[1] += 1


@kernel
def _draw(random: Ints, below: int) -> int:
    random[0] += 1
    return (scramble(random[0]) >> 32) * below >> 31
