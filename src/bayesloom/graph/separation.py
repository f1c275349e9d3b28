"""d-separation by the Bayes-ball walk (Shachter 1998)."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

Neighbours: TypeAlias = Mapping[str, Collection[str]]
Connection: TypeAlias = Literal["serial", "diverging", "converging"]
Visit: TypeAlias = tuple[str, bool]  # a node, and whether it was entered from a parent

_CONNECTIONS: dict[tuple[bool, bool], Connection] = {(True, False): "converging", (False, True): "diverging"}


class OpenPath(NamedTuple):
    """A path that carries information. `forward` says, for each arc, whether it points along the path."""

    nodes: tuple[str, ...]
    forward: tuple[bool, ...]

    @property
    def steps(self) -> list[tuple[str, Connection]]:
        """Each inner node, with how the arcs meet there."""
        return [
            (node, _CONNECTIONS.get((self.forward[i], self.forward[i + 1]), "serial"))
            for i, node in enumerate(self.nodes[1:-1])
        ]

    def __str__(self) -> str:
        stops = [f"{node} ({connection})" for node, connection in self.steps] + [self.nodes[-1]]
        hops = (f" {'→' if ahead else '←'} {stop}" for ahead, stop in zip(self.forward, stops, strict=True))
        return self.nodes[0] + "".join(hops)


def reachable(neighbours: Neighbours, starts: Iterable[str]) -> frozenset[str]:
    """The nodes one or more steps away from `starts`."""
    found: set[str] = set()
    waiting = list(starts)
    while waiting:
        for node in neighbours[waiting.pop()]:
            if node not in found:
                found.add(node)
                waiting.append(node)
    return frozenset(found)


def open_path(
    parents: Neighbours, children: Neighbours, starts: Iterable[str], goals: set[str], given: set[str]
) -> OpenPath | None:
    """Search breadth first, so that the walk found is a shortest one and visits no node twice."""
    opens_collider = given | reachable(parents, given)
    came_from: dict[Visit, Visit | None] = {(start, False): None for start in starts}
    waiting = deque(came_from)
    while waiting:
        node, from_parent = visit = waiting.popleft()
        if node in goals:
            return _traced(came_from, visit)
        onward = [] if node in given else [(child, True) for child in children[node]]
        if node in opens_collider if from_parent else node not in given:
            onward += [(parent, False) for parent in parents[node]]
        for step in onward:
            if step not in came_from:
                came_from[step] = visit
                waiting.append(step)
    return None


def _traced(came_from: Mapping[Visit, Visit | None], last: Visit) -> OpenPath:
    visits = [last]
    while (previous := came_from[visits[-1]]) is not None:
        visits.append(previous)
    nodes, forward = zip(*reversed(visits), strict=True)
    return OpenPath(nodes, forward[1:])
