import numpy as np
import pytest

import bayesloom as bl
from bayesloom.formats.xdsl import _LAST_AGRUM_CHECKED
from tests.formats.models import assert_same_tables, compact_network, mixed_network
from tests.support import enumerated, full_joint, random_network

FIELD = bl.FactorGraph(
    [
        bl.Factor({"A": ["x", "y"], "B": ["u", "v", "w"]}, [[1, 2, 3], [4, 5, 6]]),
        bl.Factor({"B": ["u", "v", "w"], "A": ["x", "y"]}, [[1, 2], [3, 4], [5, 7]]),
        bl.Factor([], 2.0),
    ],
    [bl.Variable("A", ("x", "y")), bl.Variable("B", ("u", "v", "w")), bl.Variable("Lone", ("a", "b"))],
)


def test_pyagrum():
    pyagrum = pytest.importorskip("pyagrum")
    for net in (random_network(1), compact_network()):
        peer = bl.to_pyagrum(net)
        for name in net:
            np.testing.assert_allclose(
                pyagrum.getPosterior(peer, target=name).toarray(), enumerated(net, [name])
            )
        assert_same_tables(net, bl.from_pyagrum(peer))
    np.testing.assert_allclose(full_joint(bl.from_pyagrum(bl.to_pyagrum(FIELD))), full_joint(FIELD))
    assert bl.from_pyagrum(pyagrum.fastBN("A[0,1.5,3]"))["A"].variable.edges == (0, 1.5, 3)
    for wrong in (lambda: bl.to_pyagrum(mixed_network()), lambda: bl.from_pyagrum(pyagrum.fastID("*D->$U"))):
        with pytest.raises(bl.FormatError, match="pyAgrum"):
            wrong()


@pytest.mark.filterwarnings("ignore:Some names were renamed")
@pytest.mark.parametrize("ending", ["bif", "net", "bifxml"])
def test_pyagrum_reads_what_we_write(ending, tmp_path):
    pyagrum = pytest.importorskip("pyagrum")
    net = random_network(2).replace(
        description='A "variable"; 5% = {x}', annotations={"V0": bl.Annotation("é", "//", (1, 2))}
    )
    bl.save(net.with_nodes(bl.Table("Odd one", ["<5", "é", 3], [1e-9, 0.5, 0.5])), tmp_path / f"net.{ending}")
    peer = bl.from_pyagrum(pyagrum.loadBN(str(tmp_path / f"net.{ending}")))
    assert_same_tables(net, peer.without_nodes(*set(peer) - set(net)), 1e-6)


@pytest.mark.parametrize("ending", ["bif", "net", "bifxml", "xdsl"])
def test_we_read_what_pyagrum_writes(ending, tmp_path):
    pyagrum = pytest.importorskip("pyagrum")
    if ending == "xdsl" and tuple(map(int, pyagrum.__version__.split(".")[:3])) > _LAST_AGRUM_CHECKED:
        pytest.skip("the order of this version's XDSL tables has not been checked")
    pyagrum.saveBN(bl.to_pyagrum(bl.example("fish")), str(tmp_path / f"fish.{ending}"))
    assert_same_tables(bl.example("fish"), bl.load(tmp_path / f"fish.{ending}"), 1e-6)


def test_pgmpy(tmp_path):
    inference, readwrite = pytest.importorskip("pgmpy.inference"), pytest.importorskip("pgmpy.readwrite")
    net = random_network(1).replace(annotations={"V0": bl.Annotation("A variable", "Its probability = 1")})
    peer = bl.to_pgmpy(net)
    for name in net:
        marginal = inference.VariableElimination(peer).query([name], show_progress=False).values
        np.testing.assert_allclose(marginal, enumerated(net, [name]))
    assert bl.from_pgmpy(peer) == net
    for ending in ("BIF", "NET", "XDSL", "XMLBIF"):
        bl.save(net, tmp_path / f"net.{ending}")
        reader = getattr(readwrite, f"{ending}Reader")(str(tmp_path / f"net.{ending}"))
        assert_same_tables(net, bl.from_pgmpy(reader.get_model()))

    gaussian = mixed_network().without_nodes("Z", "A", "B")
    np.testing.assert_allclose(bl.to_pgmpy(gaussian).to_joint_gaussian()[1], [[16, 8], [8, 20]])
    assert bl.from_pgmpy(bl.to_pgmpy(gaussian)) == gaussian
    np.testing.assert_allclose(full_joint(bl.from_pgmpy(bl.to_pgmpy(FIELD))), full_joint(FIELD))
    with pytest.raises(bl.FormatError, match="'X'"):
        bl.to_pgmpy(mixed_network())
