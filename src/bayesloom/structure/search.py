"""Running a search on complete rows, and recording what it found."""

import importlib
import math
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.opening import open_table
from bayesloom.data.source import Source
from bayesloom.errors import CycleError, OptionError, check_choice, listing
from bayesloom.graph.dag import DAG
from bayesloom.runtime.arrays import Flags
from bayesloom.runtime.settings import check_memory
from bayesloom.structure.independence import TESTS, IndependenceTest
from bayesloom.structure.knowledge import Constraints, Knowledge, arc_matrix, check_kinds, constraints_of
from bayesloom.structure.problem import Problem, equivalence_class, pairs, parent_sets
from bayesloom.structure.scores.choice import SCORES, scorer_for
from bayesloom.structure.scores.scorer import Scorer
from bayesloom.structure.scoring import check_tables

SEARCHES = {  # each method's file and function
    "auto": ("automatic", "automatic_search"),
    "order": ("order", "order_search"),
    "hc": ("hill_climbing", "hill_climbing"),
    "tabu": ("hill_climbing", "tabu_search"),
    "ges": ("ges", "greedy_equivalence_search"),
    "chow-liu": ("chow_liu", "chow_liu"),
    "exact": ("exact", "exact_search"),
    "pc": ("pc", "pc_stable"),
    "mmhc": ("mmhc", "max_min_hill_climbing"),
}
BYTES_PER_PAIR = 60  # searches hold a few matrices over pairs of variables


@dataclass(frozen=True)
class Strategy:
    """How to search. The fields are `learn`'s options."""

    method: str = "auto"
    score: str = "auto"
    knowledge: Knowledge = field(default_factory=Knowledge)
    seed: int = 0
    equivalent_sample_size: float = 1.0
    arc_probability: float | None = None
    test: str = "auto"
    alpha: float = 0.05
    time_limit: float | None = None

    def __post_init__(self) -> None:
        check_choice("search method", self.method, SEARCHES)
        check_choice("score", self.score, SCORES)
        check_choice("test", self.test, TESTS)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise OptionError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        if not isinstance(self.alpha, float) or not 0 < self.alpha < 1:
            raise OptionError(f"alpha must be a number between 0 and 1, not {self.alpha!r}.")
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, int | float) and limit >= 0):
            raise OptionError(f"time_limit must be a number of seconds, not {limit!r}.")


class Found(NamedTuple):
    dag: DAG
    report: dict[str, Any]


def search(source: Source, strategy: Strategy, start: DAG | None = None) -> Found:
    """Search for a graph over all the variables of a source that has no gaps."""
    deadline = time.perf_counter() + (math.inf if strategy.time_limit is None else strategy.time_limit)
    n = len(source.variables)
    check_memory(BYTES_PER_PAIR * n * n, f"A search over {n:,} variables", "Learn from fewer columns.")
    scorer = scorer_for(source, strategy.score, strategy.equivalent_sample_size, strategy.arc_probability)
    constraints = constraints_of(strategy.knowledge, scorer.names, scorer.sizes, scorer.constant)
    first = _starting_arcs(source, scorer, constraints, start)
    problem = Problem(
        scorer, constraints, first, int(strategy.seed), deadline, partial(_test, source, strategy)
    )
    arcs = _run(strategy, source, problem)
    names, parents = scorer.names, parent_sets(arcs)
    edges = equivalence_class(parents, constraints).neighbours
    report = {
        "search": strategy.method,
        "score": scorer.score.name,
        "arc_probability": scorer.score.arc_probability,
        "score_value": scorer.of(arcs),
        **problem.facts,
        "undirected": [(names[a], names[b]) for a, b in pairs(arcs) if a in edges[b]],
    }
    return Found(DAG(source.variables.names, [(names[a], names[b]) for a, b in pairs(arcs)]), report)


def _test(source: Source, strategy: Strategy) -> IndependenceTest:
    return IndependenceTest(source, strategy.test, strategy.alpha)


def _run(strategy: Strategy, source: Source, problem: Problem) -> Flags:
    """Search without the constant columns, so that they do not even shift the random choices."""
    file, function = SEARCHES[strategy.method]
    run = getattr(importlib.import_module(f"bayesloom.structure.searches.{file}"), function)
    allowed, required, most_parents = problem.constraints
    kept = np.flatnonzero(~problem.scorer.constant | required.any(axis=0) | required.any(axis=1))
    if len(kept) in (0, len(allowed)):
        return run(problem)
    source, square = open_table(source, columns=[problem.scorer.names[x] for x in kept]), np.ix_(kept, kept)
    smaller = replace(
        problem,
        scorer=scorer_for(source, strategy.score, strategy.equivalent_sample_size, strategy.arc_probability),
        constraints=Constraints(allowed[square], required[square], most_parents),
        start=problem.start[square],
        make_test=partial(_test, source, strategy),
    )
    arcs = np.zeros_like(allowed)
    arcs[square] = run(smaller)
    return arcs


def _starting_arcs(source: Source, scorer: Scorer, constraints: Constraints, start: DAG | None) -> Flags:
    """The starting graph with the required arcs, checked against the other constraints."""
    names, arcs = scorer.names, constraints.required
    if start is not None:
        given = arc_matrix(names, start.arcs) & ~scorer.constant & ~scorer.constant[:, None]
        check_kinds(names, scorer.sizes, given)
        arcs = arcs | given
    if not arcs.any():
        return arcs
    if banned := pairs(arcs > constraints.allowed):
        parent, child = (names[index] for index in banned[0])
        raise OptionError(f"The starting graph has the arc {parent} → {child}, which the constraints forbid.")
    try:
        dag = DAG(names, [(names[a], names[b]) for a, b in pairs(arcs)])
    except CycleError as error:
        raise CycleError(f"The starting graph and the required arcs disagree. {error}") from None
    if crowded := [name for name in dag if len(dag.parents(name)) > constraints.most_parents]:
        raise OptionError(
            f"The starting graph gives {listing(crowded)} more parents than max_parents allows."
        )
    check_tables(source, dag)
    return arcs
