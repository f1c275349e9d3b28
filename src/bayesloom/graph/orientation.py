"""Giving directions to the edges of a partly directed graph."""

import heapq
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from bayesloom.graph.separation import reachable

Node = TypeVar("Node", int, str)


class Pattern(Generic[Node]):
    """A partly directed graph that is being worked on. Nodes must sort, which is how ties are broken."""

    def __init__(
        self, nodes: Iterable[Node], arcs: Iterable[tuple[Node, Node]], edges: Iterable[tuple[Node, Node]]
    ) -> None:
        self.parents: dict[Node, set[Node]] = {node: set() for node in sorted(nodes)}
        self.children: dict[Node, set[Node]] = {node: set() for node in self.parents}
        self.neighbours: dict[Node, set[Node]] = {node: set() for node in self.parents}
        for a, b in edges:
            self.join(a, b)
        for parent, child in arcs:
            self.direct(parent, child)

    def copy(self) -> "Pattern[Node]":
        other = Pattern[Node]((), (), ())
        other.parents, other.children, other.neighbours = (
            {node: set(linked) for node, linked in links.items()}
            for links in (self.parents, self.children, self.neighbours)
        )
        return other

    def component(self, node: Node) -> set[Node]:
        """The nodes that edges join to this one, and itself."""
        return {node, *reachable(self.neighbours, [node])}  # type: ignore[arg-type, list-item]

    def adjacent(self, a: Node, b: Node) -> bool:
        return b in self.neighbours[a] or b in self.parents[a] or b in self.children[a]

    def edges(self) -> list[tuple[Node, Node]]:
        """Each undirected edge, both ways round."""
        return [(a, b) for a, others in self.neighbours.items() for b in sorted(others)]

    def join(self, a: Node, b: Node) -> None:
        self.neighbours[a].add(b)
        self.neighbours[b].add(a)

    def direct(self, parent: Node, child: Node) -> None:
        """Add an arc, in place of an edge if there is one."""
        self.neighbours[parent].discard(child)
        self.neighbours[child].discard(parent)
        self.parents[child].add(parent)
        self.children[parent].add(child)

    def reaches(
        self, start: Node, goal: Node, undirected: bool = False, avoiding: Iterable[Node] = ()
    ) -> bool:
        """Whether a path follows arcs forward, and optionally edges, from `start` to `goal`."""
        seen, waiting = {start, *avoiding}, [start]
        while waiting and goal not in seen:
            node = waiting.pop()
            found = (
                self.children[node] | self.neighbours[node] if undirected else self.children[node]
            ) - seen
            seen |= found
            waiting += found
        return goal in seen

    def direct_where(self, forced: Callable[[Node, Node], bool]) -> None:
        """Direct each edge a — b as a → b where `forced(a, b)`, unless that would close a cycle."""
        for a, b in self.edges():
            if b in self.neighbours[a] and forced(a, b) and not self.reaches(b, a):
                self.direct(a, b)

    def propagate(self) -> None:
        """Direct every edge that has only one direction without a cycle or a new collider (Meek 1995)."""
        before = None
        while before != (before := sum(map(len, self.neighbours.values()))):
            self.direct_where(self._implied)

    def _implied(self, a: Node, b: Node) -> bool:
        if any(not self.adjacent(c, b) for c in self.parents[a]) or self.children[a] & self.parents[b]:
            return True
        between = self.neighbours[a] & self.parents[b]
        return any(
            not self.adjacent(c, d) if d in between else d in self.parents[c] and not self.adjacent(d, b)
            for c in between
            for d in self.neighbours[a] - {b, c}
        )

    def extension(self, rank: Callable[[Node], Any] = lambda node: 0) -> tuple[dict[Node, set[Node]], bool]:
        """Each node's parents in a DAG with these arcs and edges, and whether it has no new collider.

        Nodes are taken off as sinks (Dor and Tarsi 1992): of those that can be, the last by `rank` and name.
        """
        order = sorted(self.parents, key=rank)[::-1]
        place = {node: index for index, node in enumerate(order)}
        waiting = {node: len(children) for node, children in self.children.items()}
        parents: dict[Node, set[Node]] = {}
        ready, consistent = [place[node] for node in order if not waiting[node]], True
        while len(parents) < len(order):
            stuck = not ready
            sinks = (node for node in order if node not in parents and not waiting[node])
            node = min(sinks, key=lambda x: len(self.neighbours[x])) if stuck else order[heapq.heappop(ready)]
            if node in parents:
                continue
            loose = {other for other in self.neighbours[node] if other not in parents}
            family = loose | self.parents[node]
            if stuck or all(a == b or self.adjacent(a, b) for a in loose for b in family):
                consistent &= not stuck
                parents[node] = family
                for other in family:
                    waiting[other] -= other not in loose
                    if not waiting[other]:
                        heapq.heappush(ready, place[other])
        return dict(reversed(parents.items())), consistent
