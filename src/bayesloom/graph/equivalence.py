"""Equivalence classes of graphs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple


class PDAG(NamedTuple):
    """A partly directed graph: `arcs` have a direction, and `edges`, each in order of name, have none."""

    nodes: frozenset[str]
    arcs: frozenset[tuple[str, str]]
    edges: frozenset[tuple[str, str]]


def cpdag(order: Sequence[Any], parents: Mapping[Any, Collection[Any]]) -> PDAG:
    """Label each arc compelled or reversible (Chickering 1995). `order` is topological."""
    position = {node: index for index, node in enumerate(order)}
    compelled: dict[Any, set[Any]] = {node: set() for node in order}
    for node in order:
        if family := set(parents[node]):
            last = max(family, key=position.__getitem__)
            inherited = compelled[last]
            forced = not inherited <= family or not family <= {last, *parents[last]}
            compelled[node] = family if forced else inherited
    arcs = frozenset((parent, node) for node in order for parent in compelled[node])
    edges = ((parent, node) for node in order for parent in parents[node] if (parent, node) not in arcs)
    return PDAG(frozenset(order), arcs, frozenset((min(edge), max(edge)) for edge in edges))
