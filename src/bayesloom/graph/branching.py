"""The best forest of directed trees (Chu and Liu 1965, Edmonds 1967)."""

import numpy as np

from bayesloom.runtime.arrays import Floats, Ints


def maximum_branching(weights: Floats, tolerance: float = 0.0) -> Ints:
    """Each node's parent, or −1, in the forest of greatest weight.

    `weights[child, parent]` is the weight of an arc, or −inf to forbid it, and the diagonal is the weight
    of having no parent. Among weights within `tolerance`, no parent wins, and then the first.

    >>> maximum_branching(np.array([[0.0, 2, 1], [3, 0, 1], [1, 2, 0]])).tolist()
    [-1, 0, 1]
    """
    n = len(weights)
    # Column 0 is a root above all trees. Rows merge as cycles contract; columns stay the original nodes.
    entering = np.column_stack([np.diagonal(weights), np.where(np.eye(n, dtype=bool), -np.inf, weights)])
    heads = np.repeat(np.arange(n)[:, None], n + 1, axis=1)  # the original child of each entry
    group = np.arange(-1, n)  # the row that each column belongs to
    chosen: dict[int, tuple[int, int]] = {}  # row: (original child, column)
    history: list[tuple[int, int, Ints]] = []  # each choice, with the nodes that its row then stood for
    for row in range(n):
        while row not in chosen and group[row + 1] == row:
            best = entering[row].max()
            column = int(np.argmax(entering[row] >= best - tolerance))
            chosen[row] = (heads[row, column], column)
            history.append((*chosen[row], np.flatnonzero(group[1:] == row)))
            entering[row] -= best
            cycle = [row]
            while (above := int(group[chosen[cycle[-1]][1]])) in chosen and above != row:
                cycle.append(above)
            if above == row:
                cycle.sort()
                group[np.isin(group, cycle)] = row
                merged = entering[cycle].max(axis=0)
                source = np.argmax(entering[cycle] >= merged - tolerance, axis=0)
                heads[row] = heads[np.array(cycle)[source], np.arange(n + 1)]
                entering[row] = np.where(group == row, -np.inf, merged)
                del chosen[row]
    # An arc into a contracted cycle replaces the arc that had entered its part of that cycle.
    parents, entered = np.full(n, -1), np.zeros(n, bool)
    for child, column, members in reversed(history):
        if not entered[members].any():
            parents[child], entered[child] = column - 1, True
    return parents
