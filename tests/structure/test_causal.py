import numpy as np
import pytest

import bayesloom as bl
from tests.structure.tables import table


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["discrete", "gaussian", "mixed"])
def test_reversing_every_open_arc_keeps_the_distribution(kind, seed):
    data = table(kind, seed, nodes=7)
    net = settled = bl.learn(data)
    while settled.undirected:
        arc = settled.undirected[-1][::-1]
        settled = bl.settle(settled, arc)
        assert arc in settled.dag.arcs
    assert bl.shd(net, settled) == 0
    np.testing.assert_allclose(
        *(sum(node.log_probabilities(data) for node in x.nodes) for x in (net, settled))
    )


def test_do_is_refused_until_the_direction_is_settled():
    net = bl.learn(bl.sample(bl.example("jars"), 2000))
    with pytest.raises(bl.UnsettledDirection):
        bl.query(net, do={"Jar": "first"})
    settled = bl.settle(net, ("Jar", "Ball"))
    seen = bl.query(net, {"Jar": "first"})["Ball"]["blue"]
    assert bl.query(settled, do={"Jar": "first"})["Ball"]["blue"] == pytest.approx(seen)


def test_only_open_arcs_can_be_turned():
    net = bl.learn(bl.sample(bl.example("back_pain"), 20_000))
    with pytest.raises(bl.ModelError, match="need Chair → Back"):
        bl.settle(net, ("Back", "Chair"))
    with pytest.raises(bl.ModelError, match="no arc between Ache and Chair"):
        bl.settle(net, ("Ache", "Chair"))
