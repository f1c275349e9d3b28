"""The binary junction tree: variable elimination, written as products of two tensors at a time.

Each step multiplies two tensors and sums out the variables that no other tensor holds, so a clique's
own table is never stored (Shenoy 1997). The steps form a tree whose root is one number.
"""

import heapq
from typing import NamedTuple

import numpy as np

from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel

UNIT = 0  # tensor 0 is the number 1, the partner of a tensor that only needs summing
_PARTNERS = 8  # how many of a bucket's smallest tensors are tried as a partner


class Tree(NamedTuple):
    """Tensors are numbered leaves first, then one for each step.

    order: (variables,), in order of elimination. A variable's place in it is its rank.
    states: (variables,), the number of states by rank.
    scope_starts, ranks: each tensor's variables, by rising rank.
    entries: (tensors,).
    operands: (steps, 2), the larger first.
    maximising: (steps,), whether the step takes a maximum instead of a sum.
    cliques: (steps,), the products that the step forms.
    """

    order: Ints
    states: Ints
    scope_starts: Ints
    ranks: Ints
    entries: Floats
    operands: Ints
    maximising: Flags
    cliques: Floats


def build_tree(cardinalities: Ints, scope_starts: Ints, scopes: Ints, order: Ints, summed: int) -> Tree:
    """Pair up the leaves with these scopes. The first `summed` variables are summed, the rest maximised."""
    rank = np.empty_like(cardinalities)
    rank[order] = np.arange(len(order))
    leaves = len(scope_starts) - 1
    most = 2 * leaves + len(order)
    starts = np.empty(most + 1, np.int64)
    starts[: leaves + 1] = scope_starts
    operands, maximising, cliques = np.empty((most, 2), np.int64), np.empty(most, np.bool_), np.empty(most)
    states, entries = cardinalities[order], np.empty(most)
    count, ranks = _pair_up(
        Tree(order, states, starts, rank[scopes], entries, operands, maximising, cliques), leaves, summed
    )
    steps = slice(count - leaves)
    return Tree(
        order,
        states,
        starts[: count + 1],
        ranks,
        entries[:count],
        operands[steps],
        maximising[steps],
        cliques[steps],
    )


@kernel
def _pair_up(tree: Tree, leaves: int, summed: int) -> tuple[int, Ints]:
    """Bucket elimination. A tensor waits in the bucket of its lowest rank, and numbers in the last."""
    starts, variables = tree.scope_starts, len(tree.states)
    ranks = [0][:0]
    holders = np.full(variables, 0)
    for leaf in range(leaves):
        for i in range(starts[leaf], starts[leaf + 1]):  # an insertion sort
            ranks.append(tree.ranks[i])
            holders[ranks[i]] += 1
            while i > starts[leaf] and ranks[i - 1] > ranks[i]:
                ranks[i - 1], ranks[i] = ranks[i], ranks[i - 1]
                i -= 1

    queue = [(0, 0.0, 0)][:0]
    partners = queue[:]
    queued, count = 0, leaves
    while True:
        for tensor in range(queued, count):
            tree.entries[tensor] = 1.0
            for i in range(starts[tensor], starts[tensor + 1]):
                tree.entries[tensor] *= tree.states[ranks[i]]
            if tensor != UNIT:
                bucket = ranks[starts[tensor]] if starts[tensor] < starts[tensor + 1] else variables
                heapq.heappush(queue, (bucket, tree.entries[tensor], tensor))
        queued = count

        bucket, _, a = heapq.heappop(queue)
        if bucket == variables and not queue:
            break
        b, clique = UNIT, tree.entries[a]
        partners.clear()
        while queue and queue[0][0] == bucket and len(partners) < _PARTNERS:
            partners.append(heapq.heappop(queue))
            other = partners[-1][2]
            union = tree.entries[other]
            for i in range(starts[a], starts[a + 1]):
                shared = False
                for j in range(starts[other], starts[other + 1]):
                    shared |= ranks[i] == ranks[j]
                union *= 1 if shared else tree.states[ranks[i]]
            if b == UNIT or union < clique:
                b, clique = other, union
            if union == tree.entries[other]:  # it holds all of a, and later partners are no smaller
                break
        for partner in partners:
            if partner[2] != b:
                heapq.heappush(queue, partner)

        maximising = bucket >= summed
        i, j = starts[a], starts[b]
        while i < starts[a + 1] or j < starts[b + 1]:
            in_a = ranks[i] if i < starts[a + 1] else variables
            in_b = ranks[j] if j < starts[b + 1] else variables
            rank = min(in_a, in_b)
            i, j = i + (in_a == rank), j + (in_b == rank)
            holders[rank] -= in_a == in_b
            if holders[rank] > 1 or (rank >= summed) != maximising:
                ranks.append(rank)
        step = count - leaves
        tree.operands[step, 0], tree.operands[step, 1] = (a, b) if b == UNIT else (b, a)
        tree.maximising[step], tree.cliques[step] = maximising and bucket < variables, clique
        count += 1
        starts[count] = len(ranks)

    packed = np.empty(len(ranks), np.int64)
    for i in range(len(ranks)):
        packed[i] = ranks[i]
    return count, packed
