"""What every search is given."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesloom.graph.equivalence import cpdag
from bayesloom.graph.orientation import Pattern
from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.structure.independence import Tester
from bayesloom.structure.knowledge import Constraints
from bayesloom.structure.scores.scorer import Scorer


@dataclass(frozen=True)
class Problem:
    """A score to maximise within constraints, from the graph `start`. Searches add to `facts`, for the report."""

    scorer: Scorer
    constraints: Constraints
    start: Flags
    seed: int
    deadline: float
    tester: Callable[[], Tester]
    facts: dict[str, Any] = field(default_factory=dict)

    def toggled(self, children: Ints, parents: Flags) -> Floats:
        """The scores of m families, and of each change of one parent that the constraints allow."""
        return self.scorer.toggled(children, parents, self.constraints.candidates(children, parents))

    def out_of_time(self) -> bool:
        if time.perf_counter() > self.deadline:
            self.facts["timed_out"] = True
        return "timed_out" in self.facts


def parent_sets(arcs: Flags) -> dict[int, set[int]]:
    """Each variable's parents, in topological order."""
    return Pattern(range(len(arcs)), pairs(arcs), ()).extension()[0]


def pairs(arcs: Flags) -> list[tuple[int, int]]:
    """The (parent, child) arcs of a matrix."""
    return [divmod(flat, len(arcs))[::-1] for flat in np.flatnonzero(arcs).tolist()]


def as_matrix(parents: Mapping[int, Iterable[int]]) -> Flags:
    n = len(parents)
    arcs = np.zeros((n, n), bool)
    arcs.flat[[child * n + parent for child in parents for parent in parents[child]]] = True
    return arcs


def equivalence_class(parents: Mapping[int, set[int]], constraints: Constraints) -> Pattern[int]:
    """What all equivalent graphs within the constraints share. `parents` is in topological order."""
    pattern = Pattern(*cpdag(list(parents), parents))
    if any(constraints.directs(a, b) for a, b in pattern.edges()):
        pattern.direct_where(lambda a, b: a in parents[b] and constraints.directs(a, b))
        pattern.propagate()
    return pattern
