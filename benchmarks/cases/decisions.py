"""Information, sensitivity and decisions."""

import numpy as np
import pyagrum

import bayesloom as bl
from benchmarks.cases.exact import both, evidence_sets, path_of, peer_engine, peer_marginals
from benchmarks.harness import case, duration, timed, versus

TARGETS = {"hepar2": "Cirrhosis", "pathfinder": "Fault"}


def entropy(probabilities):
    return -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum()


@case("Ranking by information", TARGETS)
def information(name):
    """`value_of_information` of every variable about one target, against the faster of two ways in pyAgrum:
    `InformationTheory` for each variable, or all marginals given each of the target's states."""
    (net, peer), target = both(name), TARGETS[name]
    others, engine = [x for x in net if x != target], peer_engine(peer)

    def by_states():
        prior, *marginals = (x.toarray().copy() for x in peer_marginals(engine, net, {}, [target, *others]))
        nats = np.array([entropy(marginal) for marginal in marginals])
        for state, weight in zip(net[target].states, prior, strict=True):
            nats -= [
                weight * entropy(x.toarray()) for x in peer_marginals(engine, net, {target: state}, others)
            ]
        return nats

    def by_variables():
        return [pyagrum.InformationTheory(peer_engine(peer), target, x).mutualInformationXY() for x in others]

    ours, found = timed(lambda: bl.value_of_information(net, target))
    theirs, expected = timed(by_states, warm=False)
    assert np.allclose([found[x] for x in others], expected, rtol=0, atol=1e-6)
    return versus(ours, {"pyAgrum": min(theirs, timed(by_variables, warm=False)[0])})


@case("Sensitivity to every table entry", ["andes", "pigs", "diabetes", "mildew", "barley", "munin", "link"])
def sensitivity(name):
    """`sensitivity` of a root's belief, as a multiple of a `query` for all marginals, given leaves. Lower is
    better."""
    net = bl.load(path_of(name))
    [evidence], target = evidence_sets(net, "leaves", 1), net.dag.topological_order()[0]
    once, beliefs = timed(lambda: bl.query(net, evidence), budget=0.2)
    ours, result = timed(lambda: bl.sensitivity(net, target, evidence), budget=0.2)
    prior, p = (
        net[target].probabilities[net[target].states.index(result.state)],
        beliefs[target][result.state],
    )
    assert np.isclose(
        result[target][net[target].states.index(result.state)], p * (1 - p) / (prior * (1 - prior))
    )
    return {"sensitivity": duration(ours), "query": duration(once), "multiple": f"{ours / once:.1f}"}


@case("Deciding for every row", ["alarm", "hepar2"])
def decide(name):
    """What `decide` adds to `query_rows` for the same target, on 100,000 rows that observe the leaves."""
    net = bl.load(path_of(name))
    target = net.dag.topological_order()[0]
    table = bl.sample(net, 100_000).select(x for x in net if not net.dag.children(x))
    beliefs, found = timed(lambda: bl.query_rows(net, table, target), budget=1)
    ours, decided = timed(lambda: bl.decide(net, target, table), budget=1)
    assert np.allclose(decided.to_series(1), 1 - found.to_series(0))
    return {"decide": duration(ours), "query_rows": duration(beliefs), "added": f"{ours / beliefs - 1:.0%}"}
