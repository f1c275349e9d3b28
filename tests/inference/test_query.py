import itertools
import math
import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesloom as bl
from bayesloom.inference.exact.engine import engine_of
from tests.support import enumerated, full_joint, random_network

seeds = st.integers(0, 10_000)


def close(marginal, expected):
    return list(marginal.values()) == pytest.approx(expected, abs=1e-6)


def chain(length, states):
    rng, labels = np.random.default_rng(0), list(range(states))
    rest = (
        bl.Table(f"X{i}", labels, rng.dirichlet([1] * states, states), f"X{i - 1}") for i in range(1, length)
    )
    return bl.BayesNet([bl.Table("X0", labels, [1 / states] * states), *rest])


def complete_field(size):
    rng = np.random.default_rng(0)
    return bl.FactorGraph(
        bl.Factor([f"x{i}", f"x{j}"], rng.random((2, 2)) + 0.5) for i in range(size) for j in range(i)
    )


def test_fish():
    fish = bl.example("fish")
    prior = bl.query(fish)
    assert close(prior["FishAbundance"], [0.214172, 0.207765, 0.578063])
    assert close(prior["TreeCondition"], [0.5325, 0.3845, 0.083])
    assert (prior.log_evidence, prior.exact, prior.method) == (0, True, "exact")
    forward = bl.query(fish, {"PesticideUse": "High", "Rainfall": "Above", "Drought": "No"})
    assert close(forward["FishAbundance"], [0.31698, 0.3476, 0.33542])
    backward = bl.query(fish, {"FishAbundance": "High"})
    assert close(backward["Rainfall"], [0.080435, 0.625082, 0.294483])
    assert backward["RiverFlow"]["Good"] == pytest.approx(0.927619, abs=1e-6)
    assert dict(backward["FishAbundance"]) == {"High": 1, "Medium": 0, "Low": 0}


def test_back_pain_and_jars():
    ache = bl.query(bl.example("back_pain"), {"Ache": "yes"})
    assert (math.exp(ache.log_evidence), ache["Chair"]["yes"]) == pytest.approx(
        (0.206056, 0.886749), abs=1e-6
    )
    blue = bl.query(bl.example("jars"), {"Ball": "blue"})
    assert (math.exp(blue.log_evidence), blue["Jar"]["first"]) == pytest.approx((11 / 48, 8 / 11))


def test_two_tests_with_equal_tables_both_count():
    tests = [bl.Table(name, ["+", "-"], [[0.9, 0.1], [0.1, 0.9]], "Ill") for name in "AB"]
    net = bl.BayesNet([bl.Table("Ill", ["yes", "no"], [0.01, 0.99]), *tests])
    assert bl.query(net, {"A": "+"})["Ill"]["yes"] == pytest.approx(1 / 12)
    assert bl.query(net, {"A": "+", "B": "+"})["Ill"]["yes"] == pytest.approx(0.45)


@given(seeds)
def test_every_kind_of_evidence_against_enumeration(seed):
    net = random_network(seed)
    evidence = {"V1": "s0", "V3": {"s0", "s1"}, "V5": bl.Likelihood({"s0": 3, "s1": 0.5})}
    beliefs = bl.query(net, evidence)
    assert math.exp(beliefs.log_evidence) == pytest.approx(full_joint(net, evidence).sum())
    for name in net:
        assert np.allclose(beliefs[name].probabilities, enumerated(net, [name], evidence))
        assert np.allclose(
            bl.query(net, evidence, targets=name)[name].probabilities, beliefs[name].probabilities
        )
    names = ["V4", "V0", "V1"]
    assert np.allclose(bl.joint(net, names, evidence).values, enumerated(net, names, evidence))


@given(seeds)
def test_interventions_follow_the_truncated_product(seed):
    net = random_network(seed)
    uniform = np.full(len(net["V2"].states), 1 / len(net["V2"].states))
    randomised = net.with_nodes(bl.Table("V2", net["V2"].states, uniform))
    beliefs = bl.query(net, {"V5": "s1"}, do={"V2": "s0"})
    for name in net:
        assert np.allclose(
            beliefs[name].probabilities, enumerated(randomised, [name], {"V5": "s1", "V2": "s0"})
        )


def test_an_intervention_that_depends_on_an_open_direction_is_refused():
    net = bl.example("back_pain").replace(report={"undirected": [("Chair", "Worker")]})
    with pytest.raises(bl.UnsettledDirection, match="Chair → Worker"):
        bl.query(net, do={"Worker": "yes"}, targets="Ache")
    assert bl.query(net, do={"Chair": "yes"}, targets="Back")["Back"]["yes"] == pytest.approx(0.214)
    assert bl.query(net.as_causal(), do={"Worker": "yes"})["Chair"]["yes"] == pytest.approx(0.8)


@given(seeds, st.sampled_from([1e-250, 1.0, 1e250]))
def test_factor_graphs_of_any_scale(seed, scale):
    rng = np.random.default_rng(seed)
    scopes = [rng.choice(list("ABCDE"), rng.integers(0, 4), replace=False).tolist() for _ in range(7)]
    factors = [bl.Factor(scope, rng.random([2] * len(scope))) for scope in scopes]
    lone = [bl.Variable("Lone", (0, 1, 2))]
    plain = bl.FactorGraph(factors, lone)
    beliefs = bl.query(bl.FactorGraph([bl.Factor(f.variables, f.values * scale) for f in factors], lone))
    assert beliefs.log_evidence == pytest.approx(math.log(full_joint(plain).sum()) + 7 * math.log(scale))
    for name in plain:
        assert np.allclose(beliefs[name].probabilities, enumerated(plain, [name]))


@pytest.mark.parametrize("interleaved", [False, True])
def test_thousands_of_observations_neither_underflow_nor_lose_a_state(interleaved):
    children = [bl.Table(f"X{i}", [0, 1], [[0.9, 0.1], [0.1, 0.9]], "C") for i in range(2001)]
    net = bl.BayesNet([bl.Table("C", [0, 1], [0.5, 0.5]), *children])
    evidence = {f"X{i}": int(i % 2 == 0 if interleaved else i <= 1000) for i in range(2001)}
    beliefs = bl.query(net, evidence)
    assert (beliefs["C"][1], beliefs.log_evidence) == pytest.approx((0.9, -2408.638756), abs=1e-6)
    assert bl.most_probable(net, evidence).states == {"C": 1}


def test_a_conflict_is_named_though_it_is_far_from_the_target():
    copy, fair = [[1, 0], [0, 1]], [[0.5, 0.5]] * 2
    tables = [bl.Table(name, [0, 1], table, "A") for name, table in {"B": copy, "C": fair, "D": fair}.items()]
    net = bl.BayesNet([bl.Table("A", [0, 1], [0.5, 0.5]), *tables])
    for ask in (bl.query, bl.most_probable):
        with pytest.raises(bl.ImpossibleEvidence, match="A=0 and B=1 cannot hold together") as caught:
            ask(net, {"A": 0, "D": 1, "B": 1}, targets=["C"])
        assert caught.value.conflict == {"A": 0, "B": 1}


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"X": 0}, "choices are 1, 2, 3"),
        ({"x": 1}, "Did you mean 'X'"),
        ({"X": set()}, "impossible"),
        ("X", "maps names"),
    ],
)
def test_bad_evidence(evidence, message):
    net = bl.BayesNet([bl.Table("X", [1, 2, 3], [0.2, 0.3, 0.5])])
    assert bl.query(net, {"X": 1}).log_evidence == pytest.approx(math.log(0.2))
    with pytest.raises(bl.BayesloomError, match=message):
        bl.query(net, evidence)


def test_a_long_chain_is_easy_and_its_full_joint_is_refused():
    net, evidence = chain(22, 5), {"X3": 1, "X20": 4}
    expected = np.linalg.multi_dot([net[f"X{i}"].probabilities for i in range(4, 11)])[1]
    expected *= np.linalg.multi_dot([net[f"X{i}"].probabilities for i in range(11, 21)])[:, 4]
    assert np.allclose(bl.query(net, evidence)["X10"].probabilities, expected / expected.sum())
    assert len(bl.most_probable(net, evidence).states) == 20
    with pytest.raises(bl.TooLarge) as caught:
        bl.joint(net, list(net))
    assert caught.value.bytes == pytest.approx(8 * 5**22)


def test_conditioning_trades_time_for_memory_until_that_is_hopeless(monkeypatch):
    field = complete_field(14)
    free = bl.query(field)
    monkeypatch.setattr(bl.settings, "memory_limit", 30_000)
    cost, limited = bl.query_cost(field), bl.query(field)
    assert cost.conditioned and cost.bytes <= 30_000
    assert np.allclose(limited.probabilities, free.probabilities)
    assert limited.log_evidence == pytest.approx(free.log_evidence)
    for size in (45, 70):
        with pytest.raises(bl.TooLarge, match='method="auto"'):
            bl.query(complete_field(size))


def test_findings_that_share_causes_are_asked_about_apart():
    rng = np.random.default_rng(0)
    causes = [bl.Table(f"C{i}", [0, 1], [0.5, 0.5]) for i in range(80)]
    parents = [[f"C{i}" for i in rng.choice(80, 5, replace=False)] for _ in range(200)]
    effects = [
        bl.Table(f"E{i}", [0, 1], rng.dirichlet([1, 1], [2] * 5), own) for i, own in enumerate(parents)
    ]
    beliefs = bl.query(bl.BayesNet(causes + effects))
    for effect in effects:
        assert beliefs[effect.name][1] == pytest.approx(effect.probabilities[..., 1].mean())


def test_a_hundred_parents():
    causes = [bl.Table(f"C{i}", [0, 1], [0.99, 0.01]) for i in range(100)]
    names = [cause.name for cause in causes]
    noisy = bl.BayesNet([*causes, bl.NoisyMax("Y", [0, 1], {name: {1: 0.6} for name in names}, leak=0.1)])
    chance = 1 - 0.9 * 0.994**100
    assert bl.query(noisy)["Y"][1] == pytest.approx(chance)
    assert bl.query(noisy, {"Y": 1})["C7"][1] == pytest.approx(0.01 * (1 - 0.9 * 0.4 * 0.994**99) / chance)
    assert noisy.probability(dict.fromkeys(noisy, 0)) == pytest.approx(0.9 * 0.99**100)
    assert bl.sample(noisy, 20_000)["Y"].mean() == pytest.approx(chance, abs=0.015)
    with pytest.raises(bl.TooLarge):
        bl.most_probable(noisy, {"Y": 1})
    counted = bl.BayesNet([*causes, bl.Deterministic("N", range(101), "sum", names)])
    assert bl.query(counted)["N"][2] == pytest.approx(4950 * 0.01**2 * 0.99**98)
    assert sum(bl.most_probable(counted, {"N": 3}).states.values()) == 3


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_many_threads_and_a_fork():
    net = chain(300, 3)
    cases = [{f"X{i}": i % 3} for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda case: bl.query(net, case).probabilities, cases))
    assert all(
        np.array_equal(found, bl.query(net, case).probabilities)
        for found, case in zip(together, cases, strict=True)
    )

    codes = np.tile(np.int16([[0, 1]]), 30_000)
    expected = engine_of(net).run(codes, [(299,)]).beliefs  # starts the threads
    context = multiprocessing.get_context("fork")
    child = context.Process(
        target=lambda: sys.exit(not np.array_equal(engine_of(net).run(codes, [(299,)]).beliefs, expected))
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_ctrl_c_stops_a_long_query():
    program = """if True:
        import bayesloom as bl
        from tests.inference.test_query import complete_field
        bl.query(complete_field(3))
        field = complete_field(33)
        bl.settings.memory_limit = 5e8
        assert bl.query_cost(field).feasible
        print(flush=True)
        bl.query(field)
    """
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
    ) as child:
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate()[1]


@given(seeds)
def test_the_junction_tree_has_running_intersections(seed):
    import networkx

    net = random_network(seed, nodes=9)
    tree = bl.junction_tree(net)
    graph = networkx.Graph(edge[:2] for edge in tree.edges)
    graph.add_nodes_from(range(len(tree.cliques)))
    assert networkx.is_forest(graph)
    assert not any(set(a) <= set(b) for a, b in itertools.permutations(tree.cliques, 2))
    for name in net:
        assert any({name, *net[name].parents} <= set(clique) for clique in tree.cliques)
        assert networkx.is_connected(
            graph.subgraph(i for i, clique in enumerate(tree.cliques) if name in clique)
        )


def test_the_operation_limit_binds_a_plan_that_is_already_cached(monkeypatch):
    net = random_network(0)
    bl.query(net)
    monkeypatch.setattr(bl.settings, "operation_limit", 5)
    with pytest.raises(bl.TooLarge):
        bl.query(net)
