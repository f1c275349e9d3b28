"""The best graph of all, by dynamic programming over sets of variables (Silander and Myllymäki 2006)."""

from typing import NamedTuple

import numpy as np

from bayesloom.errors import TooLarge
from bayesloom.runtime.arrays import Flags, Floats, Ints, starts_of
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.progress import Advance, progress
from bayesloom.runtime.settings import check_memory
from bayesloom.runtime.threads import spans
from bayesloom.structure.problem import Problem
from bayesloom.structure.searches.hill_climbing import hill_climbing
from bayesloom.structure.searches.order import order_search

FEW = 12  # variables, up to which the search needs no close bound
MOST_VARIABLES = 28
MOST_WORK = 1e11  # table cells over all the families that cannot be ruled out: some minutes


class Choices(NamedTuple):
    """Parent sets as bit masks with their scores: variable v's are `starts[v]:starts[v + 1]`, best first."""

    starts: Ints
    masks: Ints
    scores: Floats


def exact_search(problem: Problem) -> Flags:
    """A good graph found beforehand bounds the search, and is the answer if time runs out."""
    n, tolerance = len(problem.start), problem.scorer.tolerance
    if n > MOST_VARIABLES:
        raise TooLarge(f"Exact search takes up to {MOST_VARIABLES} variables, not {n:,}. Use method 'auto'.")
    check_memory(8 << n, f"Exact search over {n} variables", "Use method 'auto'.")
    arcs = order_search(problem) if n > FEW else hill_climbing(problem)
    problem.facts["optimal"] = False
    with progress("Scoring parent sets", n) as advance:
        lists = []
        for child in range(n):
            lists.append(_parent_sets(problem, child, advance))
            advance(1)
    masks, scores = zip(*lists, strict=True)
    choices = Choices(starts_of(list(map(len, masks))), np.concatenate(masks), np.concatenate(scores))
    best, to_beat = np.full(1 << n, -np.inf), problem.scorer.of(arcs) + tolerance
    best[0] = 0
    with progress("Searching", len(best)) as advance:
        for start, stop in spans(len(best), 1 << 14):
            if problem.out_of_time():
                return arcs
            _extend(choices, best, start, stop, to_beat)
            advance(stop - start)
    problem.facts["optimal"] = True
    return problem.canonical(_traced(choices, best, n) if best[-1] > to_beat else arcs)


def _flags(masks: Ints, n: int) -> Flags:
    return masks[:, None] >> np.arange(n) & 1 == 1


def _parent_sets(problem: Problem, child: int, advance: Advance) -> tuple[Ints, Floats]:
    """The parent sets that beat all their subsets, found size by size until bounds rule out the rest."""
    scorer, n = problem.scorer, len(problem.start)
    bits, required = 1 << np.arange(n), problem.constraints.required[child]
    fixed, states = int(bits @ required), np.maximum(scorer.sizes, 1)
    masks = np.array([fixed])
    scores = best = scorer.local(np.array([child]), required[None])  # `best` is over each set's subsets too
    kept, work = [(masks, scores)], 0.0
    while len(masks):
        larger = []
        for start, stop in spans(len(masks), 1 << 12):
            some, children = masks[start:stop], np.full(stop - start, child)
            parents = _flags(some, n)
            # Each set is made once, from the one without its last member.
            candidates = problem.constraints.candidates(children, parents) & ~parents
            candidates &= bits > (some - fixed)[:, None]
            candidates[scorer.ceiling(children, parents) <= best[start:stop]] = False
            if work * n > MOST_WORK:
                raise TooLarge(
                    f"Exact search cannot rule out enough parent sets of {scorer.names[child]!r}. "
                    f"Set max_parents below {parents[0].sum() + 1}, or use method 'auto'."
                )
            if problem.out_of_time():
                return kept[0]
            rows, added = np.nonzero(candidates)
            found = scorer.toggled(children, parents, candidates)[rows, added]
            larger.append((some[rows] | bits[added], found))
            cells = states[child] * np.exp(parents @ np.log(states))[rows] * states[added]
            work += cells[found > -np.inf].sum()
            advance(0)
        new, scores = map(np.concatenate, zip(*larger, strict=True))
        order = np.argsort(new)
        new, scores, below = new[order], scores[order], np.empty(len(new))
        for start, stop in spans(len(new), 1 << 16):
            _best_below(masks, best, fixed, new[start:stop], below[start:stop])
        better, alive = scores > below, (scores > -np.inf) & (below < np.inf)
        kept.append((new[better], scores[better]))
        masks, best = new[alive], np.maximum(scores, below)[alive]
    masks, scores = map(np.concatenate, zip(*kept, strict=True))
    order = np.argsort(-scores, kind="stable")
    return masks[order], scores[order]


@kernel
def _best_below(smaller: Ints, best: Floats, fixed: int, masks: Ints, below: Floats) -> None:
    """The best score among each set's subsets; infinite where one was ruled out, which rules the set out."""
    for index in range(len(masks)):
        rest, below[index] = masks[index] - fixed, -np.inf
        while rest:
            subset, low, size = masks[index] - (rest & -rest), 0, len(smaller)
            rest &= rest - 1
            while size > 1:
                low += size // 2 * (smaller[low + size // 2] <= subset)
                size -= size // 2
            below[index] = max(below[index], best[low] if smaller[low] == subset else np.inf)


@kernel
def _first_within(choices: Choices, variable: int, earlier: int) -> int:
    """The variable's best choice of parents among `earlier`, or −1."""
    for choice in range(choices.starts[variable], choices.starts[variable + 1]):
        if choices.masks[choice] & ~earlier == 0:
            return choice
    return -1


@kernel
def _extend(choices: Choices, best: Floats, start: int, stop: int, to_beat: float) -> None:
    """`best[s]` is the best score of a graph over the set s. Pass it on to the sets with one more."""
    for earlier in range(start, stop):
        if best[earlier] == -np.inf:
            continue
        hope, first, last = best[earlier], 0, len(choices.starts) - 1
        for variable in range(len(choices.starts) - 1):
            if not earlier >> variable & 1:
                top = choices.starts[variable]
                hope += choices.scores[top]
                if (
                    choices.masks[top] & ~earlier == 0
                ):  # it has nothing to wait for, so it may as well be next
                    first, last = variable, variable + 1
        for variable in range(first, last if hope > to_beat else first):
            if not earlier >> variable & 1:
                choice, later = _first_within(choices, variable, earlier), earlier | 1 << variable
                if choice >= 0:
                    best[later] = max(best[later], best[earlier] + choices.scores[choice])


def _traced(choices: Choices, best: Floats, n: int) -> Flags:
    masks, left = np.zeros(n, np.int64), len(best) - 1
    while left:
        for variable in (variable for variable in range(n) if left >> variable & 1):
            earlier = left - (1 << variable)
            choice = _first_within(choices, variable, earlier)
            if choice >= 0 and best[earlier] + choices.scores[choice] == best[left]:
                masks[variable], left = choices.masks[choice], earlier
                break
    return _flags(masks, n)
