import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import entropy, norm, poisson

import bayesloom as bl
from tests.support import enumerated, random_network


@given(st.integers(0, 10_000))
def test_information_and_risk_against_enumeration(seed):
    net, evidence = random_network(seed), {"V5": "s0", "V3": bl.Likelihood({"s0": 1, "s1": 0.4})}
    nats = bl.value_of_information(net, "V1", evidence)
    falls = bl.value_of_information(net, "V1", evidence, costs={"V0": 0.01})
    assert set(nats) == {"V0", "V2", "V3", "V4"}
    assert list(nats.values()) == sorted(nats.values(), reverse=True)
    for name in nats:
        pair = enumerated(net, ["V1", name], evidence)
        assert nats[name] == pytest.approx(
            entropy(pair.sum(0)) + entropy(pair.sum(1)) - entropy(pair.ravel()), abs=1e-10
        )
        assert falls[name] == pytest.approx(
            pair.max(0).sum() - pair.sum(1).max() - 0.01 * (name == "V0"), abs=1e-10
        )


def test_numbers():
    net = bl.BayesNet(
        [
            bl.Table("C", [0, 1], [0.5, 0.5]),
            bl.Gaussian("X", [0, 2], 1, parents="C"),
            bl.Gaussian("Y", 0, 1, {"X": 1}),
        ]
    )

    def spread(sd):
        def density(x):
            return (norm.pdf(x, 0, sd) + norm.pdf(x, 2, sd)) / 2

        return quad(lambda x: -density(x) * math.log(density(x)), -15, 15)[0]

    about_class = spread(1) - norm.entropy()
    assert bl.value_of_information(net, "C")["X"] == pytest.approx(about_class, abs=1e-5)
    assert bl.value_of_information(net, "C", costs={})["X"] == pytest.approx(0.5 - 0.158655, abs=1e-6)
    assert bl.value_of_information(net, "X") == pytest.approx(
        {"Y": spread(np.sqrt(2)) - norm.entropy(), "C": about_class}, abs=1e-5
    )
    assert bl.value_of_information(net, "X", {"C": 1}) == pytest.approx({"Y": math.log(2) / 2})


def test_a_count_against_a_number():
    net = bl.BayesNet(
        [
            bl.Table("A", ["a", "b"], [0.3, 0.7]),
            bl.Gaussian("X", [0, 3], 1, parents="A"),
            bl.Poisson("N", [1, 4], "A"),
        ]
    )
    x, counts = np.linspace(-8, 11, 2000)[:, None], np.arange(40)
    both = 0.3 * norm.pdf(x) * poisson.pmf(counts, 1) + 0.7 * norm.pdf(x, 3) * poisson.pmf(counts, 4)
    nats = entropy(both.sum(0)) + entropy(both.sum(1)) - entropy(both.ravel())
    assert bl.value_of_information(net, "X")["N"] == pytest.approx(nats, abs=1e-5)
    assert bl.value_of_information(net, "N")["X"] == pytest.approx(nats, abs=1e-5)


def test_a_gaussian_network_is_ranked_in_one_sweep():
    links = [bl.Gaussian(f"X{i}", 0, 0.36, {f"X{i - 1}": 0.8}) for i in range(1, 300)]
    net = bl.BayesNet([bl.Gaussian("X0", 5, 1), *links, bl.Gaussian("Copy", 1, 0, {"X0": 3})])
    nats = bl.value_of_information(net, "X0")
    assert nats["Copy"] == math.inf
    assert nats["X3"] == pytest.approx(-math.log(1 - 0.8**6) / 2)
    assert not any(bl.value_of_information(net, "X0", {"Copy": 2}).values())


def test_an_exact_copy_in_a_mixture_tells_everything():
    kind = bl.Table("A", ["a", "b"], [0.5, 0.5])
    net = bl.BayesNet([kind, bl.Gaussian("X", [0, 2], 1, parents="A"), bl.Gaussian("Y", 0, 0, {"X": 2})])
    assert bl.value_of_information(net, "X")["Y"] == math.inf
