import pytest

import bayesloom as bl
from tests.formats.models import AWKWARD

GRAPH = bl.DAG("ABCD", ["AB", "AC", "BC"])


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("txt", "[A][D][B|A]\n[C|A:B]\n"),
        ("txt", '[1] "[A][D][B|A][C|A:B]"'),
        ("txt", "# arcs\nA -> B -> C\nA→C\n\nD"),
        ("txt", "from to\nA B\nA\tC\nB, C\nD"),
        (
            "txt",
            "Graph Nodes:\nA;B;C;D\n\nGraph Edges:\n1. A --> B dd nl\n2. A --> C\n3. B --> C\n"
            "\nGraph Attributes:\nScore: 1",
        ),
        ("csv", '"","from","to"\r\n"1","A","B"\r\n"2","A","C"\r\n"3","B","C"\r\n"4","D",'),
        ("csv", "My arcs, by hand\n\nTo;From\nB;A\nC;A\n\nC;B\n;D"),
    ],
)
def test_spellings_of_a_graph(ending, text, load_text):
    assert load_text(text, ending, bl.load_structure) == GRAPH


@pytest.mark.parametrize(
    ("ending", "text", "message"),
    [
        ("txt", "A -> B\nB --- C", "line 2: 'B --- C' is no arc"),
        ("txt", "A <-> B", "is no arc"),
        ("txt", "A, B, C", "line 1: An arc looks like"),
        ("txt", "A -> B -> A", "cycle"),
        ("txt", "[A][B|C]", "no variable 'C'"),
        ("txt", "[A][B|A", "model string looks like"),
        ("csv", "Rain,Wet\nyes,no", "needs the columns 'from' and 'to'"),
    ],
)
def test_what_is_no_dag(ending, text, message, load_text):
    with pytest.raises(bl.FormatError, match=message):
        load_text(text, ending, bl.load_structure)


@pytest.mark.parametrize("ending", ["txt", "csv", "json"])
def test_graphs_come_back(ending, round_trip):
    dag = bl.DAG(["a b", "é", "lone", "NA"], [("a b", "é"), ("NA", "é")])
    assert round_trip(dag, ending) == dag


@pytest.mark.parametrize("ending", ["txt", "csv"])
def test_awkward_names_are_reported_and_never_merge(ending, round_trip):
    with pytest.warns(bl.BayesloomWarning, match="renamed"):
        loaded = round_trip(bl.DAG(AWKWARD, [(AWKWARD[0], name) for name in AWKWARD[1:]]), ending)
    assert len(loaded.children(AWKWARD[0])) == len(AWKWARD) - 1
    assert ending == "txt" or not any(name.startswith(("=", "@", "+", "-")) for name in loaded)


def test_graphviz_reads_our_dot(tmp_path):
    pygraphviz = pytest.importorskip("pygraphviz")
    names = AWKWARD
    bl.save(bl.DAG(names, [(names[0], name) for name in names[1:]]), tmp_path / "graph.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "graph.dot"))
    assert (len(graph), graph.out_degree("a b")) == (len(names), len(names) - 1)


def test_mermaid_labels_stay_text(tmp_path):
    bl.save(bl.DAG(['<b>"', "a_b"], [('<b>"', "a_b")]), tmp_path / "graph.mmd")
    lines = ["flowchart TD", '  n0["#60;b#62;#34;"]', '  n1["a_b"]', "  n0 --> n1"]
    assert (tmp_path / "graph.mmd").read_text().splitlines() == lines
