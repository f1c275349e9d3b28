from itertools import product

import pytest

import bayesloom as bl
from bayesloom.graph.orientation import Pattern
from tests.support import random_network


def members(pdag):
    """Every graph of an equivalence class, by trying all directions."""
    for edges in product(*([edge, edge[::-1]] for edge in sorted(pdag.edges))):
        try:
            dag = bl.DAG(sorted(pdag.nodes), [*pdag.arcs, *edges])
        except bl.CycleError:
            continue
        if dag.cpdag() == pdag:
            yield dag


@pytest.mark.parametrize("seed", range(40))
def test_propagation_finds_what_all_remaining_graphs_share(seed):
    dag = random_network(seed, nodes=5, most_parents=4).dag
    pdag = dag.cpdag()
    known = [arc for arc in dag.arcs if arc not in pdag.arcs][seed % 2 :: 3]
    pattern = Pattern(*pdag)
    for arc in known:
        pattern.direct(*arc)
    pattern.propagate()
    remaining = [set(member.arcs) for member in members(pdag) if set(known) <= set(member.arcs)]
    assert {(a, b) for b in dag for a in pattern.parents[b]} == set.intersection(*remaining)
    parents, consistent = pattern.extension()
    assert consistent and set(bl.DAG.from_parents(parents).arcs) in remaining


def test_a_square_has_no_consistent_extension_but_still_gets_a_dag():
    parents, consistent = Pattern("ABCD", (), ["AB", "BC", "CD", "DA"]).extension()
    assert not consistent and len(bl.DAG.from_parents(parents).arcs) == 4
