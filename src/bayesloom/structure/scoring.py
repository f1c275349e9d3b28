"""The score of a graph on a table."""

import math
from typing import Any

from bayesloom.data.opening import open_table
from bayesloom.errors import listing
from bayesloom.graph.dag import DAG
from bayesloom.model.network import BayesNet
from bayesloom.runtime.settings import check_memory
from bayesloom.structure.knowledge import arc_matrix, check_kinds
from bayesloom.structure.scores.choice import scorer_for


def score(
    dag: DAG | BayesNet,
    table: Any,
    score: str = "bic",
    *,
    equivalent_sample_size: float = 1.0,
    arc_probability: float | None = None,
    **reading: Any,
) -> float:
    """How well a graph explains a complete table, in nats; higher is better.

    `score` is "loglik", "bic" (or "mdl") or "aic" for any columns; "k2", "bdeu", "bds" or "qnml" for
    discrete ones; "bge" for continuous ones. BDeu and BDs take an `equivalent_sample_size`. An
    `arc_probability` adds the prior log odds of each arc. A network brings its states and bin edges.

    >>> round(bl.score(bl.DAG(["Weather", "Dinner"], [("Weather", "Dinner")]), bl.example("dinner")), 3)
    -22.783
    """
    if isinstance(dag, BayesNet):
        source, dag = open_table(table, dag.variables, **reading), dag.dag
    else:
        source = open_table(table, columns=list(dag), **reading)
    scorer = scorer_for(source, score, equivalent_sample_size, arc_probability)
    arcs = arc_matrix(scorer.names, dag.arcs)
    check_kinds(scorer.names, scorer.sizes, arcs)
    check_tables(source, dag)
    return scorer.of(arcs)


def check_tables(source: Any, dag: DAG) -> None:
    """Refuse a given graph with a family too large to count."""
    for name in dag:
        cells = math.prod(len(source.variables[x].states) or 1 for x in (name, *dag.parents(name)))
        if cells > 1 << 20:
            check_memory(24 * cells, f"The table of {name!r} given {listing(dag.parents(name))}")
