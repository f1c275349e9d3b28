"""Exact answers against pyAgrum and against the UAI competition's."""

import gzip
import math

import numpy as np
import pytest

import bayesloom as bl
from bayesloom.formats.uai_queries import load_evidence
from tests.support import corpus

SOLVED = (
    "Promedus_24 Promedus_11 Grids_12 Segmentation_11 Pedigree_11 DBN_11 ObjectDetection_74 Alchemy_11 CSP_12"
)


def problem(name):
    path = corpus(f"uai/{name}.uai")
    model = bl.load(path)
    return (
        model,
        load_evidence(f"{path}.evid", model),
        lambda task: path.with_suffix(f".uai.{task}").read_text().split()[1:],
    )


@pytest.mark.parametrize("name", SOLVED.split())
def test_marginals_and_partition_functions(name):
    model, evidence, published = problem(f"mar-pr/{name}")
    beliefs = bl.query(model, evidence)
    assert beliefs.log_evidence / math.log(10) == pytest.approx(float(published("PR")[0]), rel=1e-5)
    ours = [
        len(model),
        *(number for marginal in beliefs.values() for number in (len(marginal), *marginal.values())),
    ]
    assert np.allclose(ours, np.array(published("MAR"), float), rtol=0, atol=2e-6)


@pytest.mark.parametrize(("name", "score"), [("Segmentation_12", -22.2145), ("Promedas_70", -4.1216)])
def test_best_explanations_match_or_beat_the_published(name, score):
    model, evidence, _ = problem(f"map/{name}")
    best = bl.most_probable(model, evidence)
    assert best.log_probability / math.log(10) >= score - 1e-4
    assert bl.query(model, evidence | best.states, targets=()).log_evidence == pytest.approx(
        best.log_probability
    )


@pytest.mark.parametrize(
    "name", ["alarm", "hailfinder", "water", "barley", "andes", "pigs", "link", "munin1"]
)
def test_marginals_agree_with_pyagrum(name, tmp_path):
    pyagrum, path = pytest.importorskip("pyagrum"), corpus(f"networks/{name}.bif.gz")
    (tmp_path / "net.bif").write_bytes(gzip.decompress(path.read_bytes()))
    net, peer = bl.load(path), pyagrum.loadBN(str(tmp_path / "net.bif"))
    evidence = dict(list(bl.sample(net, 1).row(0, named=True).items())[::4])
    engine = pyagrum.LazyPropagation(peer)
    engine.setEvidence({name: net[name].states.index(state) for name, state in evidence.items()})
    for name, marginal in bl.query(net, evidence).items():
        assert np.allclose(marginal.probabilities, engine.posterior(name).toarray(), rtol=0, atol=1e-6)
