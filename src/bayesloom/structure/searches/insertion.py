"""Local search over orders of the variables, each taking its best known parent set among those before it."""

from typing import NamedTuple

import numpy as np

from bayesloom.runtime.arrays import Floats, Ints
from bayesloom.runtime.kernel import kernel
from bayesloom.structure.hashing import scramble
from bayesloom.structure.searches.pool import Entries, Index

ORDER, POSITION, CHOSEN = range(3)  # the lines of a state: variables by place, places and entries by variable


class Walk(NamedTuple):
    """state: (3, n). regrets: (e,), how near each entry has come to being in the best graph. random: (1,)."""

    state: Ints
    regrets: Floats
    random: Ints
    tolerance: float


class Scratch(NamedTuple):
    """Work space for one move, (n + 1,) each.

    By place: `other`, the entry that the variable there takes if the mover passes it, or −1; `own`, the
    mover's entry if it lands there; `totals`, the change in score. `queue` is a ring of the variables to look
    at again, `queued` says which they are, and `ends` holds its head and tail.
    """

    other: Ints
    own: Ints
    totals: Floats
    queue: Ints
    queued: Ints
    ends: Ints


@kernel
def choose_parents(entries: Entries, index: Index, state: Ints) -> None:
    for variable in range(state.shape[1]):
        entry = index.starts[variable]
        while _last_parent(entries, state, entry, -1) >= state[POSITION, variable]:
            entry += 1
        state[CHOSEN, variable] = entry


@kernel
def explore(entries: Entries, index: Index, walk: Walk, settle: bool, trials: int, kind: int) -> None:
    """Iterated local search: disturb the order around a random variable, repair it, and undo any loss."""
    state, n = walk.state, walk.state.shape[1]
    ints = np.zeros((5, n + 2), np.int64)
    scratch = Scratch(ints[0], ints[1], np.empty(n + 1), ints[2], ints[3], ints[4])
    saved = state.copy()
    for trial in range(-1 if settle else 0, trials):
        change = 0.0
        if trial < 0:
            for variable in range(n):
                _enqueue(scratch, variable)
        else:
            variable = _draw(walk.random, n)
            for _ in range(1 + _draw(walk.random, kind)):
                change += _move(entries, index, walk, scratch, variable, change, True)
                if scratch.ends[1] > scratch.ends[0]:
                    place = scratch.ends[0] + _draw(walk.random, scratch.ends[1] - scratch.ends[0])
                    variable = scratch.queue[place % len(scratch.queue)]
        while scratch.ends[0] < scratch.ends[1]:
            variable = scratch.queue[scratch.ends[0] % len(scratch.queue)]
            scratch.ends[0] += 1
            change += _move(entries, index, walk, scratch, variable, change, False)
            scratch.queued[variable] = 0
        source, target = (saved, state) if change < -walk.tolerance else (state, saved)
        for line in range(3):
            for variable in range(n):
                target[line, variable] = source[line, variable]


@kernel(inline=True)
def _last_parent(entries: Entries, state: Ints, entry: int, ignored: int) -> int:
    last = -1
    for member in range(entries.sizes[entry]):
        parent = entries.parents[np.uint64(entry), member]
        last = max(last, state[POSITION, np.uint64(parent)] if parent != ignored else -1)
    return last


@kernel
def _draw(random: Ints, below: int) -> int:
    random[0] += 1
    return scramble(random[0]) % below


@kernel(inline=True)
def _enqueue(scratch: Scratch, variable: int) -> None:
    if not scratch.queued[variable]:
        scratch.queued[variable] = 1
        scratch.queue[scratch.ends[1] % len(scratch.queue)] = variable
        scratch.ends[1] += 1


@kernel
def _move(
    entries: Entries, index: Index, walk: Walk, scratch: Scratch, mover: int, behind: float, kick: bool
) -> float:
    """Move one variable to its best place, or as a `kick` to a random one, and return the change in score."""
    state, scores, n = walk.state, entries.scores, walk.state.shape[1]
    other, own, totals, regrets = scratch.other, scratch.own, scratch.totals, walk.regrets
    here, current = state[POSITION, mover], state[CHOSEN, mover]
    for place in range(n):
        other[place] = own[place] = -1
    # What each variable would choose with the mover on its other side does not depend on where that lands.
    low, high, run = 0, n - 1, index.mention_starts[mover]
    while run < index.mention_starts[mover + 1]:
        child = entries.children[index.mentions[run]]
        place, held = state[POSITION, child], state[CHOSEN, child]
        for mention in range(run, index.run_ends[run]):
            entry = index.mentions[mention]
            if entry > held:
                break
            if place < here and _last_parent(entries, state, entry, mover) < place:
                other[place] = entry
                break
            if entry == held:
                state[POSITION, mover] = n
                while entry < index.starts[child + 1] and _last_parent(entries, state, entry, -1) >= place:
                    entry += 1
                state[POSITION, mover] = here
                other[place] = entry
                if entry == index.starts[child + 1]:  # a required arc
                    high = min(high, place - 1)
        run = index.run_ends[run]
    # Going down the mover's own list, each entry serves the places that no better one can.
    low = n
    for entry in range(index.starts[mover], index.starts[mover + 1]):
        last = _last_parent(entries, state, entry, -1)
        while low > last + (last < here):
            low -= 1
            own[low] = entry
        if low == 0:
            break
    best = totals[here] = 0.0
    for step in (-1, 1):
        passed = 0.0
        for place in range(here + step, low - 1 if step < 0 else high + 1, step):
            entry = other[place]
            if entry >= 0:
                passed += scores[entry] - scores[state[CHOSEN, state[ORDER, place]]]
            totals[place] = total = passed + scores[own[place]] - scores[current]
            if entry >= 0 or own[place] != own[place - step]:
                best = max(best, total)
                regrets[own[place]] = min(regrets[own[place]], -behind - total)
                if entry >= 0:
                    regrets[entry] = min(regrets[entry], -behind - total)
    target, choices = here, 0
    for turn in range(2):  # count the choices, then find the one drawn
        for place in range(low, high + 1):
            inner = place + (place < here) - (place > here)
            if (
                (other[place] >= 0 or own[place] != own[inner])
                if kick
                else totals[place] > best - walk.tolerance
            ):
                choices += 1 - 2 * turn
                if choices == 0:
                    target = place
        choices = 1 + _draw(walk.random, max(choices, 1))
    step = 1 if target > here else -1
    unsettled = kick or totals[target] > walk.tolerance
    for place in range(here, target + step, step):
        variable = state[ORDER, place + step] if place != target else mover
        entry = other[place + step] if place != target else own[target]
        state[ORDER, place], state[POSITION, variable] = variable, place
        if entry >= 0 and entry != state[CHOSEN, variable]:
            if unsettled:
                for family in (state[CHOSEN, variable], entry):
                    for member in range(entries.sizes[family]):
                        if entries.parents[family, member] != mover:
                            _enqueue(scratch, entries.parents[family, member])
                _enqueue(scratch, variable)
            state[CHOSEN, variable] = entry
    return totals[target]
