import math

import numpy as np
import pytest

import bayesloom as bl
from bayesloom.formats import uai_queries
from tests.support import corpus, full_joint, random_network

BAYES = "# a comment\nBAYES 2  2 3  2\n2 0 1  1 0\n6 .1 .2 .7 .3 .3 .4\n2 .25 .75\n"


def test_bayes_files_give_networks(load_text):
    assert load_text(BAYES, "uai") == bl.BayesNet(
        [
            bl.Table("0", [0, 1], [0.25, 0.75]),
            bl.Table("1", [0, 1, 2], [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4]], ["0"]),
        ]
    )


def test_unnormalised_tables_stay_as_they_are(load_text):
    graph = load_text(BAYES.replace(".75", ".7499"), "uai")
    assert isinstance(graph, bl.FactorGraph)
    assert graph.factors[1].values.tolist() == [0.25, 0.7499]


def test_agrums_order_is_pointed_out(load_text):
    with pytest.warns(bl.BayesloomWarning, match="first parent varying fastest"):
        load_text("BAYES\n3\n1 1 1\n3\n1 0   # A\n1 1   # B\n3 0 1 2   # C\n1 1 1 1 1 1", "uai")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("BAYES", "BAYS", "line 2: .* starts with BAYES or MARKOV"),
        (".75", "", "line 5: The file ends before the end of table 1"),
        (".75", ".75 1", "should end here"),
        (".7 ", "x ", "line 4: A number is expected"),
        (".7 ", "-.7 ", "Table 0 holds -0.7"),
        ("2 0 1", "2 0 2", "Factor 0 needs distinct variables from 0 to 1"),
        ("2 0 1", "2 0 1.5", "line 3: A whole number"),
        ("2 3 ", "2 2 ", "Factor 0 needs a table of 4 entries"),
    ],
)
def test_faults(old, new, message, load_text):
    with pytest.raises(bl.FormatError, match=message):
        load_text(BAYES.replace(old, new), "uai")


def test_writing(round_trip):
    with pytest.warns(bl.BayesloomWarning, match="holds no names"):
        loaded = round_trip(random_network(0), "uai")
    np.testing.assert_array_equal(full_joint(loaded), full_joint(random_network(0)))
    graph = bl.FactorGraph([bl.Factor(["0", "1"], [[1, 2, 3], [4, 5, 1e-300]]), bl.Factor([], 2.5)])
    assert round_trip(graph, "uai") == graph


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 1 2 0 1", {"Ball": "green", "Jar": "second"}),
        ("1\n1 1 0", {"Ball": "blue"}),
        ("1 1 0", {"Ball": "blue"}),
        ("0", {}),
        ("1\n0", {}),
        ("", {}),
    ],
)
def test_evidence_in_both_layouts(text, expected, load_text):
    assert (
        load_text(text, "evid", lambda path: uai_queries.load_evidence(path, bl.example("jars"))) == expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0", "no variable 2"),
        ("1 0 2", "no state 2"),
        ("2 0 0 0 1", "two states"),
        ("2\n1 0 0\n1 0 1", "one sample"),
    ],
)
def test_faulty_evidence(text, message, load_text):
    with pytest.raises(bl.FormatError, match=message):
        load_text(text, "evid", lambda path: uai_queries.load_evidence(path, bl.example("jars")))


def test_the_competitions_files():
    model = bl.load(corpus("uai/mar-pr/relational_3.uai"))
    assert len(uai_queries.load_evidence(corpus("uai/mar-pr/relational_3.uai.evid"), model)) == 7
    assert uai_queries.load_targets(corpus("formats/uai/dw-nopr.query"), model) == ["37", "32", "2", "10"]
    assert isinstance(bl.load(corpus("formats/uai/pedigree1.uai")), bl.FactorGraph)


def test_results():
    net = bl.example("jars")
    beliefs = {"Jar": {"first": 0.25, "second": 0.75}, "Ball": {"blue": 1, "red": 0, "green": 0}}
    assert uai_queries.mar_result(net, beliefs) == "MAR\n2 2 0.25 0.75 3 1.0 0.0 0.0\n"
    assert uai_queries.map_result(net, {"Ball": "green", "Jar": "first"}) == "MAP\n2 0 2\n"
    assert uai_queries.mmap_result(net, {"Ball": "green"}) == "MMAP\n1 1 2\n"
    assert float(uai_queries.pr_result(700 * math.log(10)).split()[1]) == pytest.approx(700)
