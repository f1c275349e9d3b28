import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesloom as bl
from tests.support import enumerated, full_joint, random_network

seeds = st.integers(0, 10_000)


def test_fish():
    best = bl.most_probable(bl.example("fish"), {"FishAbundance": "High"})
    assert list(best.states.values()) == ["High", "No", "Average", "Low", "Good", "Good"]
    assert math.exp(best.log_probability) == pytest.approx(0.048384)


def test_the_best_pair_is_not_the_pair_of_the_best():
    field = bl.FactorGraph([bl.Factor(["A", "B"], [[0, 3], [2, 2]])])
    assert [bl.most_probable(field, targets=name).states for name in "AB"] == [{"A": 1}, {"B": 1}]
    assert bl.most_probable(field).states == {"A": 0, "B": 1}


@given(seeds, st.sampled_from([None, ["V4", "V0", "V2"]]))
def test_the_k_best_against_enumeration(seed, targets):
    net, evidence = random_network(seed, nodes=5, zeros=0.4), {"V3": bl.Likelihood({"s0": 1, "s1": 0.3})}
    if not (total := full_joint(net, evidence).sum()):
        return
    table = enumerated(net, targets or list(net), evidence) * total
    found = bl.best_explanations(net, 12, evidence, targets=targets)
    assert np.exp([one.log_probability for one in found]) == pytest.approx(
        np.sort(table[table > 0])[::-1][:12]
    )
    assert len({tuple(one.states.values()) for one in found}) == len(found)
    for one in found:
        codes = tuple(net[name].states.index(state) for name, state in one.states.items())
        assert table[codes] == pytest.approx(math.exp(one.log_probability))


@given(seeds)
def test_max_marginals_against_enumeration(seed):
    net, evidence = random_network(seed), {"V4": "s1"}
    joint, found = full_joint(net, evidence), bl.max_marginals(net, evidence)
    for axis, name in enumerate(net):
        assert np.allclose(
            np.exp(list(found[name].values())),
            np.moveaxis(joint, axis, 0).reshape(joint.shape[axis], -1).max(1),
        )


@given(seeds)
def test_auxiliary_variables_change_no_explanation(seed):
    rng = np.random.default_rng(seed)
    causes = [bl.Table(f"C{i}", [0, 1], rng.dirichlet([5, 5])) for i in range(8)]
    effects = {cause.name: {1: rng.dirichlet([3, 1, 1])} for cause in causes}
    net = bl.BayesNet([*causes, bl.NoisyMax("Y", [0, 1, 2], effects, [0.9, 0.05, 0.05])])
    assert len(net.flat.cardinalities) > len(net)
    assert math.exp(bl.most_probable(net, {"Y": 2}).log_probability) == pytest.approx(
        full_joint(net, {"Y": 2}).max()
    )


def test_marginal_map_over_many_targets_of_a_mixed_network():
    sticky = [[0.9, 0.1], [0.1, 0.9]]
    chain = [bl.Table(f"S{i}", [0, 1], sticky, f"S{i - 1}") for i in range(1, 60)]
    net = bl.BayesNet([bl.Table("S0", [0, 1], [0.5, 0.5]), *chain, bl.Gaussian("X", [0, 4], 1, parents="S0")])
    best = bl.most_probable(net, {"X": 4}, targets=[f"S{i}" for i in range(50)])
    assert set(best.states.values()) == {1}
    assert best.log_probability == pytest.approx(math.log(0.5 * 0.9**49 / math.sqrt(math.tau)))


def test_mixed_networks_that_differ_only_in_a_rule_share_no_plan():
    coins = [bl.Table(f"C{i}", [0, 1], [0.5, 0.5]) for i in range(8)]
    for rule, mean in (("sum", 4), ("max", 255 / 256)):
        combined = bl.Deterministic("D", range(9), rule, [coin.name for coin in coins])
        net = bl.BayesNet([*coins, combined, bl.Gaussian("X", range(9), 1, parents="D")])
        assert bl.query(net)["X"].mean == pytest.approx(mean)
