"""Networks with far more combinations of discrete parents than could be listed."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

import bayesloom as bl
from tests.inference.continuous.oracle import random_mixed


def switched(parent_of, count=80):
    """X0, X1, ... each with a coin of its own, which adds 0 or 2."""
    coins = [bl.Table(f"D{i}", [0, 1], [0.5, 0.5]) for i in range(count)]
    weights = [{f"X{parent_of(i)}": 1} if i else {} for i in range(count)]
    return bl.BayesNet(
        [*coins, *(bl.Gaussian(f"X{i}", [0, 2], 1, weights[i], f"D{i}") for i in range(count))]
    )


def test_unobserved_children_do_not_link_their_discrete_parents():
    beliefs = bl.query(switched(lambda i: 0))
    assert (beliefs["X79"].mean, beliefs["X79"].variance) == approx((2, 4))
    assert beliefs["X79"].weights == approx([0.25, 0.5, 0.25])


def test_observed_nodes_cut_a_chain():
    beliefs = bl.query(switched(lambda i: i - 1), {f"X{i}": i + 1.0 for i in range(1, 80, 2)})
    step = norm.pdf(2, [0, 2, 4], 2**0.5) @ [0.25, 0.5, 0.25]
    assert (beliefs.log_evidence, beliefs["X40"].mean) == approx((40 * np.log(step), 41))


def test_rows_whose_gaps_together_would_be_too_many_are_planned_apart():
    values = np.tile(np.arange(1.0, 81), (80, 1))
    np.fill_diagonal(values, np.nan)
    rows = bl.query_rows(switched(lambda i: i - 1), {f"X{i}": values[:, i] for i in range(80)})
    assert [rows[f"X{i}.mean"][i] for i in range(80)] == approx(np.arange(1, 81))


@pytest.mark.parametrize("count", [40, 2000])
def test_a_hopeless_question_is_refused_and_a_narrow_one_is_not(count):
    net = switched(lambda i: i - 1, count)
    with pytest.raises(bl.TooLarge, match=f"{count} discrete parents"):
        bl.query(net)
    with pytest.raises(bl.TooLarge):
        bl.joint(net, ["X0", "X39"])
    assert bl.query(net, targets="X9")["X9"].variance == approx(20)


def test_auxiliary_variables_of_a_noisy_max_are_summed_out():
    causes = [bl.Table(f"C{i}", ["no", "yes"], [0.8 - 0.02 * i, 0.2 + 0.02 * i]) for i in range(9)]
    effect = bl.NoisyMax("E", ["no", "yes"], {cause.name: {"yes": [0.6, 0.4]} for cause in causes})
    net = bl.BayesNet([*causes, effect, bl.Gaussian("X", [0, 5], 1, parents="E")])
    plain = net.with_nodes(bl.Table("E", ["no", "yes"], net["E"].probabilities, net["E"].parents))
    assert len(net.flat.cardinalities) > len(plain.flat.cardinalities)
    ours, theirs = (bl.most_probable(model, {"X": 4}) for model in (net, plain))
    assert (ours.states, ours.log_probability) == (theirs.states, approx(theirs.log_probability))


@pytest.mark.parametrize(
    ("limit", "message"), [("memory_limit", "densely linked"), ("operation_limit", "operations")]
)
def test_a_dense_gaussian_network_past_a_limit_is_refused(monkeypatch, limit, message):
    net = random_mixed(len(limit), discrete=0, gaussian=200, counts=0, most_parents=8)
    monkeypatch.setattr(bl.settings, limit, 20_000)
    with pytest.raises(bl.TooLarge, match=message):
        bl.query(net)
