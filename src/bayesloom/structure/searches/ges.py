"""Greedy equivalence search (Chickering 2002).

Each of its operators adds or removes one parent of a family that some graph in the current class has: a
node's directed parents with a clique of its undirected neighbours. So operators are read off the same
toggled scores that the other searches use.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesloom.graph.orientation import Pattern
from bayesloom.runtime.arrays import Flags
from bayesloom.runtime.progress import progress
from bayesloom.structure.problem import Problem, as_matrix, equivalence_class, parent_sets

MOST_CLIQUES = 512  # of one node's neighbours, smallest first

Graph: TypeAlias = dict[int, set[int]]  # parents, in topological order
Family: TypeAlias = tuple[int, frozenset[int]]


class Scored(NamedTuple):
    """A family's score, and the gain of each variable whose addition or removal improves it."""

    score: float
    additions: dict[int, float]
    removals: dict[int, float]


def greedy_equivalence_search(problem: Problem) -> Flags:
    """Insert arcs while that helps, then delete them, and repeat until neither does."""
    graph, known, adding, idle = parent_sets(problem.start), dict[Family, Scored](), True, 0
    with progress("Searching") as advance:
        while idle < 2 and not problem.out_of_time():
            if better := _best_neighbour(problem, graph, known, adding):
                graph, idle = better, 0
                advance(1)
            else:
                adding, idle = not adding, idle + 1
    return as_matrix(graph)


def _best_neighbour(
    problem: Problem, graph: Graph, known: dict[Family, Scored], adding: bool
) -> Graph | None:
    pattern, tolerance = equivalence_class(graph, problem.constraints), problem.scorer.tolerance
    families = [family for child in range(len(graph)) for family in _families(pattern, child)]
    _score(problem, families + _families_of(graph), known)
    operators = [
        (gain, other, family)
        for family in families
        for other, gain in (known[family].additions if adding else known[family].removals).items()
        if not (adding and pattern.adjacent(other, family[0]))
    ]
    operators.sort(key=lambda operator: -round(operator[0] / (16 * tolerance)))
    for _, other, family in operators:
        if not adding or _can_insert(pattern, other, *family):
            changed = _applied(problem, graph, other, *family)
            if changed is not None and problem.constraints.admit(as_matrix(changed)):
                # Scores such as K2 differ within a class, so the gain is checked on the whole graph.
                _score(problem, _families_of(changed), known)
                after, before = (sum(known[f].score for f in _families_of(g)) for g in (changed, graph))
                if after > before + tolerance:
                    return changed
    return None


def _families_of(graph: Graph) -> list[Family]:
    return [(child, frozenset(parents)) for child, parents in graph.items()]


def _families(pattern: Pattern[int], child: int) -> Iterator[Family]:
    neighbours, cliques = sorted(pattern.neighbours[child]), list[tuple[int, ...]]([()])
    for clique in islice(cliques, MOST_CLIQUES):  # the list grows as it is read
        yield child, frozenset(pattern.parents[child].union(clique))
        later = (other for other in neighbours if not clique or other > clique[-1])
        cliques += [(*clique, x) for x in later if all(pattern.adjacent(x, member) for member in clique)]


def _score(problem: Problem, families: list[Family], known: dict[Family, Scored]) -> None:
    if new := [family for family in dict.fromkeys(families) if family not in known]:
        parents = np.zeros((len(new), len(problem.start)), bool)
        for row, (_, members) in zip(parents, new, strict=True):
            row[list(members)] = True
        scores = problem.toggled(np.array([child for child, _ in new]), parents)
        for (child, members), row in zip(new, scores, strict=True):
            known[child, members] = scored = Scored(row[child], {}, {})
            for other in np.flatnonzero(row > row[child] + problem.scorer.tolerance).tolist():
                (scored.removals if other in members else scored.additions)[other] = row[other] - row[child]


def _can_insert(pattern: Pattern[int], other: int, child: int, parents: frozenset[int]) -> bool:
    """Whether the family blocks every way from the child to its new parent."""
    common = (node for node in pattern.neighbours[child] if pattern.adjacent(node, other))
    return parents.issuperset(common) and not pattern.reaches(child, other, undirected=True, avoiding=parents)


def _applied(problem: Problem, graph: Graph, other: int, child: int, parents: frozenset[int]) -> Graph | None:
    """Move to an equivalent graph in which the child has these parents, and toggle `other` there."""
    if graph[child] != parents:
        pattern = equivalence_class(graph, problem.constraints)
        for node in sorted(pattern.neighbours[child]):
            pattern.direct(*((node, child) if node in parents else (child, node)))
        graph, consistent = pattern.extension(rank={node: place for place, node in enumerate(graph)}.get)
        if not consistent:
            return None
    graph = graph | {child: graph[child] ^ {other}}
    return Pattern(graph, ((a, b) for b in graph for a in graph[b]), ()).extension()[0]
