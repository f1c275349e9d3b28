"""Elimination orders: greedy weighted min-fill with random restarts (Kjærulff 1990; Kask et al. 2011)."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel

WIDEST = 48.0  # log2 of the largest clique worth considering
_CLIQUE_LINKS = 1024  # room for fill edges to begin with
_MOST_ATTEMPTS = 200
_HOPELESS_EFFORT = 2e7  # what to spend on restarts while no order is usable, in pair look-ups
_ENTRIES_PER_LOOKUP = 30  # restarts stop at about a fifth of the time that the order will take to use


class Order(NamedTuple):
    """`variables` in order of elimination, and the entries of all cliques: infinite if one is too wide."""

    variables: Ints
    entries: float


class Graph(NamedTuple):
    """Adjacency twice over: linked lists to walk, and a hash table to ask.

    first: (variables,), each one's first link, or 0. links: (room, 2: target, next link); `links[0, 0]`
    counts those in use. pairs: (a power of two,), each edge's key, or 0. bits: log2 of each variable's
    states. width: log2 of the clique that eliminating it now would make.
    """

    first: Ints
    links: Ints
    pairs: Ints
    bits: Floats
    width: Floats
    eliminated: Flags


class Rule(NamedTuple):
    """A fill edge costs the product of its ends' `prices`, and a variable's score is scaled by its `noise`."""

    last: Flags
    prices: Floats
    noise: Floats


def elimination_order(
    cardinalities: Ints, scope_starts: Ints, scopes: Ints, last: Flags | None = None, uses: float = 1
) -> Order:
    """Order the variables, with effort in proportion to the cost of using the order `uses` times.

    Variables flagged in `last` come after all others. Effort is counted and not timed, so the same
    question always gets the same order.
    """
    count = len(cardinalities)
    last = np.zeros(count, np.bool_) if last is None else last
    best, effort = Order(np.arange(count), math.inf), 0.0
    noise, random, bits = np.ones(count), None, np.log2(cardinalities)
    lengths = scope_starts[1:] - scope_starts[:-1]
    for factor in np.flatnonzero(lengths > WIDEST):  # no order helps, and its edges alone could fill memory
        if bits[scopes[scope_starts[factor] : scope_starts[factor + 1]]].sum() > WIDEST:
            return best
    room = 2 << int(np.square(lengths).sum() + _CLIQUE_LINKS).bit_length() - 1
    for attempt in range(_MOST_ATTEMPTS):
        if attempt >= 2:
            random = random or np.random.default_rng(0)
            noise = 1 + random.random(count) * (0.02, 0.3, 0.1, 0.8)[attempt % 4]
        rule, variables = (
            Rule(last, np.exp2(bits * (1.0, 0.0, 0.5)[attempt % 3]).round(3), noise),
            np.empty(count, np.int64),
        )
        while True:
            lists = np.zeros(count, np.int64), np.zeros((room, 2), np.int64), np.zeros(2 * room, np.int64)
            graph = Graph(*lists, bits, bits.copy(), np.zeros(count, np.bool_))
            entries, lookups = _min_fill(graph, scope_starts, scopes, rule, best.entries, variables)
            if entries >= 0:
                break
            room *= 4
        if entries < best.entries:
            best = Order(variables, entries)
        effort += lookups
        worthwhile = (
            _HOPELESS_EFFORT if math.isinf(best.entries) else best.entries * uses / _ENTRIES_PER_LOOKUP
        )
        if effort + lookups > min(worthwhile, 10 * _HOPELESS_EFFORT):
            break
    return best


@kernel
def _min_fill(
    graph: Graph, scope_starts: Ints, scopes: Ints, rule: Rule, bound: float, order: Ints
) -> tuple[float, int]:
    """Fill in `order`, and return the total entries and the effort spent.

    The entries are infinite once past `bound`, and negative if the graph has no room for the fill edges.
    """
    count, bits, width = len(order), graph.bits, graph.width
    last, prices, noise = rule.last, rule.prices, rule.noise
    for factor in range(len(scope_starts) - 1):
        for i in range(scope_starts[factor], scope_starts[factor + 1]):
            for j in range(i + 1, scope_starts[factor + 1]):
                _join(graph, scopes[i], scopes[j])

    clique, around = np.empty(count, np.int64), np.empty(count, np.int64)
    fill, scores = np.empty(count), np.empty(count)
    queue = [(False, 0.0, 0)][:0]
    changed = list(range(count))
    stale = np.full(count, True)
    entries, effort, done = 0.0, 0, 0
    while done < count:
        for v in changed:
            if stale[v]:
                stale[v], fill[v] = False, math.inf
                if width[v] <= WIDEST:  # which also spares walking round a hub again and again
                    degree = _neighbours(graph, v, around)
                    fill[v] = _fill(graph, around, degree, prices)
                    effort += degree * degree // 2 + 20
            scores[v] = (max(fill[v], 0.0) + 1e-3 * width[v]) * noise[v]
            heapq.heappush(queue, (last[v], scores[v], v))
        changed.clear()

        _, score, v = heapq.heappop(queue)
        if graph.eliminated[v] or score != scores[v]:
            continue
        entries += 2.0 ** width[v] if width[v] <= WIDEST else math.inf
        if entries >= bound:
            return math.inf, effort
        order[done], graph.eliminated[v] = v, True
        done += 1
        size = _neighbours(graph, v, clique)
        if graph.links[0, 0] + size * size >= len(graph.links):
            return -1.0, effort
        for i in range(size):
            width[clique[i]] -= bits[v]
            stale[clique[i]] = True
            changed.append(clique[i])
        for i in range(size if fill[v] > 1e-6 else 0):
            for j in range(i):
                a, b = (
                    (clique[i], clique[j]) if width[clique[i]] < width[clique[j]] else (clique[j], clique[i])
                )
                if _join(graph, a, b):  # those next to both ends now lack one edge fewer
                    degree = _neighbours(graph, a, around)
                    effort += degree
                    for k in range(degree):
                        if not stale[around[k]] and graph.pairs[_slot(graph, around[k], b)]:
                            fill[around[k]] -= prices[a] * prices[b]
                            changed.append(around[k])
    return entries, effort


@kernel(borrowed=True)
def _slot(graph: Graph, a: int, b: int) -> int:
    """Where an edge is in the hash table, or would go."""
    low, high, mask = min(a, b), max(a, b), len(graph.pairs) - 1
    slot = (low * 2654435761 + high * 1540483477) >> 7 & mask
    while graph.pairs[slot] and graph.pairs[slot] != low * len(graph.first) + high:
        slot = (slot + 1) & mask
    return slot


@kernel(borrowed=True)
def _join(graph: Graph, a: int, b: int) -> bool:
    """Add an edge, and say whether it is new."""
    slot, links = _slot(graph, a, b), graph.links
    if graph.pairs[slot]:
        return False
    graph.pairs[slot] = min(a, b) * len(graph.first) + max(a, b)
    for here, there in ((a, b), (b, a)):
        link = links[0, 0] = links[0, 0] + 1
        links[link, 0], links[link, 1], graph.first[here] = there, graph.first[here], link
        graph.width[here] += graph.bits[there]
    return True


@kernel(borrowed=True)
def _neighbours(graph: Graph, v: int, found: Ints) -> int:
    """List v's remaining neighbours and count them, unlinking eliminated ones on the way."""
    count, previous, link, links = 0, 0, graph.first[v], graph.links
    while link:
        if not graph.eliminated[links[link, 0]]:
            found[count] = links[link, 0]
            count, previous = count + 1, link
        elif previous:
            links[previous, 1] = links[link, 1]
        else:
            graph.first[v] = links[link, 1]
        link = links[link, 1]
    return count


@kernel(borrowed=True)
def _fill(graph: Graph, neighbours: Ints, count: int, prices: Floats) -> float:
    """The cost of the edges that would make these variables a clique."""
    cost = 0.0
    for i in range(count):
        for j in range(i):
            if not graph.pairs[_slot(graph, neighbours[i], neighbours[j])]:
                cost += prices[neighbours[i]] * prices[neighbours[j]]
    return cost
