"""Structural EM (Friedman 1998): structure from rows with gaps, around any search that wants complete ones.

Each round fits the current graph by EM, and searches on the counts that it expects. A search may ask about any
family, so those counts reach it as rows: several posterior draws of each row's gaps, sharing the row's weight.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from bayesloom.data.dataset import Dataset, concatenate
from bayesloom.data.source import Source
from bayesloom.graph.dag import DAG
from bayesloom.parameters.completion import Completion
from bayesloom.parameters.expectation import has_gaps
from bayesloom.parameters.priors import DEFAULT_PRIOR
from bayesloom.parameters.problem import Options, check_columns, pose
from bayesloom.parameters.solving import estimate
from bayesloom.parameters.template import open_template
from bayesloom.runtime.progress import progress

Search: TypeAlias = Callable[[Source, DAG | None, bool], tuple[DAG, dict[str, Any]]]

QUICK_ROUNDS = 4
THOROUGH_ROUNDS = 4


def structural_em(
    source: Source, search: Search, start: DAG | None = None, seed: int = 0
) -> tuple[DAG, dict[str, Any]]:
    check_columns(source.gaps, source.rows)
    dag = DAG(source.variables.names) if start is None else start
    rounds = 0
    with progress("Structural EM") as advance:
        for thorough, most in ((False, QUICK_ROUNDS), (True, THOROUGH_ROUNDS)):
            seen = [dag.cpdag()]
            for _ in range(most):
                dag, facts = search(expected_rows(source, dag, seed), dag, thorough)
                rounds += 1
                advance(1)
                if settled := dag.cpdag() in seen:
                    break
                seen.append(dag.cpdag())
    return dag, facts | {"structural_em": {"rounds": rounds, "converged": settled}}


def expected_rows(source: Source, dag: DAG, seed: int) -> Source:
    """Complete, weighted rows whose statistics estimate those expected under the graph, fitted by EM."""
    problem = pose(*open_template(dag, source), DEFAULT_PRIOR, informed=False)
    found = estimate(problem, "auto", Options(max_iterations=60, tolerance=1e-5, seed=seed))
    repeats = min(max(40_000 // source.rows, 4), 32)
    completion = Completion(problem.layout, found.parameters, found.exact, seed, repeats)
    return problem.source.mapped(partial(_completed, completion), problem.source.variables)


def _completed(completion: Completion, data: Dataset) -> Dataset:
    gappy = has_gaps(data)
    return concatenate([data.take(~gappy), completion.rows(data.take(gappy))])
