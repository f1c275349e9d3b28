import numpy as np
import pytest

import bayesloom as bl
from bayesloom.stats.binning import default_edges
from tests.support import corpus


def columns(rows=4000):
    rng = np.random.default_rng(0)
    rare, normal = rng.random(rows) < 0.05, rng.normal(size=rows)
    return {
        "rare": rare,
        "normal": normal,
        "rounded": (1.5 * normal).round() + 0.5,
        "explained tail": normal + 50 * rare,
        "mostly zeros": np.maximum(normal - 0.5, 0),
        "heavy tail": np.exp(normal),
    }


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-120, 0), (1e120, 0), (1, 1e9)])
def test_spikes_and_unexplained_tails_are_binned_in_any_unit(unit, offset):
    table = {name: x if name == "rare" else x * unit + offset for name, x in columns().items()}
    data = bl.as_dataset(table, kinds=dict.fromkeys(list(table)[1:], "continuous"))
    assert list(default_edges(data)) == ["mostly zeros", "heavy tail"]


def test_tails_stay_in_a_table_of_numbers_alone():
    table = columns()
    del table["rare"]
    assert list(default_edges(bl.as_dataset(table))) == ["mostly zeros"]


def test_a_declared_kind_overrides_the_rule():
    net = bl.learn(columns(), kinds={"heavy tail": "continuous"}, method="hc")
    assert isinstance(net["heavy tail"], bl.Gaussian)
    assert net.report["discretised"] == ["mostly zeros"]


@pytest.mark.parametrize(
    ("file", "parents"),
    [
        ("gaussian.test.csv.gz", {"C": "AB", "D": "B", "F": "ADEG"}),
        ("clgaussian.test.csv", {"D": "AH", "F": "BC", "E": "BD", "G": "ADEF"}),
    ],
)
def test_conditional_gaussian_tables_keep_their_numbers_and_give_their_structure(file, parents):
    net = bl.learn(corpus(f"tables/structure/{file}"))
    assert not any(variable.edges for variable in net.variables)
    assert bl.shd(net, bl.DAG.from_parents({name: list(parents.get(name, "")) for name in net})) == 0


@pytest.mark.parametrize("file", ["glass.csv", "hepatitis.csv", "australian.csv"])
def test_a_network_learned_without_preparation_answers_exactly(file):
    net = bl.learn(corpus(f"tables/{file}"), method="hc")
    assert bl.query(net).exact
    assert np.isfinite(bl.query_rows(net, corpus(f"tables/{file}")).to_numpy()).all()
