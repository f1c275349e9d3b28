"""Robust bounds on parameters and on queries."""

import itertools

import numpy as np
import pytest

import bayesloom as bl
from bayesloom.parameters import credal
from tests.parameters.support import PAIR, mixed_network, pairs, with_gaps
from tests.support import enumerated, random_network

ROWS = pairs("00", "00", "01", "11", "0?", "?0", "?1", "??")


def test_the_worked_example():
    bounds = bl.fit_bounds(PAIR, ROWS, prior="laplace")
    assert (bounds["B"].lower[0, 0], bounds["B"].upper[0, 0]) == (0.375, 0.75)
    assert bounds.query({"A": 0})["B"][0] == pytest.approx((0.375, 0.75, True))
    assert list(bounds.ranking()) == ["B", "A"]


def completions(data, gaps):
    sizes = data.variables.cardinalities[gaps[0]]
    for states in itertools.product(*map(range, sizes)):
        data.codes[gaps] = states
        yield data.take(np.arange(data.rows))


@pytest.mark.parametrize("seed", range(6))
def test_bounds_are_the_extremes_over_all_completions(seed):
    truth, rng = random_network(seed, nodes=4), np.random.default_rng(seed)
    data = with_gaps(truth, 4, 0, seed).weighted(rng.random(4) + 0.5)
    gaps = np.unravel_index(rng.choice(16, 5, replace=False), (4, 4))
    data.codes[gaps] = -1
    bounds = bl.fit_bounds(truth, data)
    answers = bounds.query({"V3": "s0"})
    fits = [bl.fit(truth, completed) for completed in completions(data, gaps)]
    for name in truth:
        tables = [net[name].probabilities for net in fits]
        np.testing.assert_allclose(bounds[name], [np.min(tables, 0), np.max(tables, 0)])
        beliefs = np.array([enumerated(net, [name], {"V3": "s0"}) for net in fits])
        lower, upper, _ = np.transpose(list(answers[name].values()))
        assert (lower <= beliefs + 1e-12).all() and (beliefs <= upper + 1e-12).all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("most_entries", [1, 4096])
def test_query_bounds_hold_at_every_corner_and_tight_ones_are_reached(seed, most_entries, monkeypatch):
    monkeypatch.setattr(credal, "MOST_ENTRIES", most_entries)
    truth = random_network(seed, nodes=4, most_states=2, most_parents=2)
    bounds = bl.fit_bounds(truth, with_gaps(truth, 40, 0.2, seed))
    evidence = {f"V{seed % 4}": "s1" if seed % 3 else bl.Likelihood({"s0": 0.2, "s1": 0.7})}
    operands = []
    for index, name in enumerate(truth):  # a leading axis runs over the corners of each table
        lower, upper = (end[..., 0] for end in bounds[name])
        ends = np.array(list(itertools.product([0, 1], repeat=lower.size))).reshape(-1, *lower.shape)
        first = np.where(ends, upper, lower)
        given = evidence.get(name, bl.Likelihood({"s0": 1, "s1": 1}))
        weights = [0, 1] if given == "s1" else list(given.values())
        family = [int(member[1]) for member in (*truth[name].parents, name)]
        operands += [np.stack([first, 1 - first], -1) * weights, [4 + index, *family]]
    for name, answer in bounds.query(evidence).items():
        joint = np.einsum(*operands, [4, 5, 6, 7, int(name[1])])
        corners, (lower, upper, tight) = joint[..., 0] / joint.sum(-1), answer["s0"]
        assert lower <= corners.min() + 1e-12 and corners.max() <= upper + 1e-12
        assert tight == np.allclose([lower, upper], [corners.min(), corners.max()], atol=1e-7, rtol=0)


def test_bounds_contain_the_estimate_when_cells_go_missing_by_their_value():
    fish = bl.example("fish")
    data = with_gaps(fish, 3000, 0)
    complete = bl.fit(fish, data)
    hidden = (data.codes == 0) & (np.random.default_rng(0).random(data.codes.shape) < 0.2)
    bounds = bl.fit_bounds(fish, bl.Dataset(data.variables, np.where(hidden, -1, data.codes), data.values))
    for name, (lower, upper) in bounds.items():
        assert (lower - 1e-12 <= complete[name].probabilities).all()
        assert (complete[name].probabilities <= upper + 1e-12).all()
    for name, belief in bl.query(complete, {"FishAbundance": "High"}).items():
        for state, bound in bounds.query({"FishAbundance": "High"}, targets=name)[name].items():
            assert bound.lower - 1e-12 <= belief[state] <= bound.upper + 1e-12


def test_without_gaps_the_bounds_close_on_the_answer():
    data = with_gaps(random_network(7), 200, 0)
    belief = bl.query(bl.fit(random_network(7), data), {"V5": "s0"})["V0"]["s0"]
    bound = bl.fit_bounds(random_network(7), data).query({"V5": "s0"})["V0"]["s0"]
    assert bound == pytest.approx((belief, belief, True))


def test_a_row_without_cases_or_prior_could_be_anything():
    bounds = bl.fit_bounds(PAIR, pairs("00", "01", "1?"), prior=0)
    assert np.array(bounds["B"])[:, 1].tolist() == [[0, 0], [1, 1]]


def test_continuous_nodes_are_refused():
    with pytest.raises(bl.ModelError, match="Discretise"):
        bl.fit_bounds(mixed_network(), with_gaps(mixed_network(), 10, 0))


def test_a_row_that_contradicts_a_rule_is_named():
    net = bl.BayesNet([bl.Table("A", [0, 1], [0.5, 0.5]), bl.Deterministic("B", [0, 1], "or", ["A"])])
    with pytest.raises(bl.DataError, match="Row 2 is impossible"):
        bl.fit_bounds(net, pairs("00", "01", "?1"))
