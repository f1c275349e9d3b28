"""Files as their authors saved them."""

import math
import re

import numpy as np
import pytest

import bayesloom as bl
from tests.formats.models import assert_same_tables
from tests.support import corpus, enumerated

REFUSED = {
    "bif/alarm_unknown_entries.bif": "'Hypovolemia' has unknown",
    "bif/carpo.bif": "'N117' has no probabilities",
    "dne/CostOfTesting.dne": "'Test' is a decision",
    "dne/EMTask1a.dne": "'X_Skill2_2' .* fragment",
    "dsc/BN15a_genie.dsc": "'vars' has the row .* more than once",
    "net/mildew3.net": "'U' is a utility",
    "xdsl/Bunces_Farm.xdsl": "'Irrigate' is a decision",
    "xdsl/Continuous_Test.xdsl": "'LongLived' is not linear Gaussian",
    "xdsl/Pinball.xdsl": "'BusinessDecision' is a decision",
    "xdsl/RS_Latch.xdsl": "'R' is part of a dynamic network",
    "xdsl/tutorial8_hybrid.xdsl": "'u_d' .* not Gaussian",
    "xmlbif/OilWildcatter.xml": "'Testing' is a decision",
    "xmlbif/carpo.bifxml": "sum to 0.*'N117'",
}


def load(name):
    return bl.load(corpus(f"formats/{name}"))


@pytest.mark.filterwarnings("ignore:This UAI file has comments")
def test_every_complete_model_loads():
    paths = [path for path in corpus("formats").glob("*/*") if path.suffix not in (".evid", ".query")]
    models = [bl.load(path) for path in paths if f"{path.parent.name}/{path.name}" not in REFUSED]
    assert len(models) == len(paths) - len(REFUSED) >= 60
    assert all(len(model) >= 3 for model in models)


@pytest.mark.parametrize("name", REFUSED)
def test_the_rest_are_refused_with_reason_and_node(name):
    with pytest.raises(bl.FormatError, match=rf"line \d+: .*{REFUSED[name]}"):
        load(name)


def test_the_repository_networks_load():
    sizes = {path.name.split(".")[0]: len(bl.load(path)) for path in corpus("networks").glob("*.bif.gz")}
    assert (len(sizes), sizes["child"], sizes["diabetes"], sizes["munin"]) == (21, 20, 413, 1041)


def test_bif_files_agree_with_pyagrum():
    pyagrum = pytest.importorskip("pyagrum")
    for name in ("Water.bif", "Pigs.bif", "Brain_Tumor.bif", "WaterSprinkler.bif"):
        peer = pyagrum.loadBN(str(corpus(f"formats/bif/{name}")))
        assert_same_tables(load(f"bif/{name}"), bl.from_pyagrum(peer), 1e-6)


@pytest.mark.parametrize(
    "names",
    [
        ["xdsl/LandUseChange.xdsl", "net/LandUseChange.net", "dne/LandUseChange.dne"],
        ["xdsl/NF_V1.xdsl", "dne/NF_V1.dne"],
        ["bif/dog-problem.bif", "xmlbif/dog-problem_v02.xml", "xmlbif/dog-problem_v03.xml"],
        ["bif/asia_javabayes.bif", "xmlbif/asia_javabayes.xml", "dne/asia.dnet"],
        ["../networks/asia.bif.gz", "dsc/asia.dsc", "xdsl/Asia.xdsl"],
        ["../networks/sachs.bif.gz", "dsc/sachs.dsc"],
        ["../networks/pigs.bif.gz", "bif/Pigs.bif", "net/Pigs.net"],
        ["bif/lizards.bif", "dsc/lizards.dsc"],
    ],
)
def test_a_network_saved_by_several_tools_has_equal_tables(names):
    def tables(net):
        named = {re.sub("[-_]", "", name): net[name] for name in net}
        return {
            name: node.probabilities.transpose([*np.argsort(node.parents), -1])
            for name, node in named.items()
        }

    first, *others = (tables(load(name)) for name in names)
    for other in others:
        assert other.keys() == first.keys()
        for name in first:
            np.testing.assert_allclose(other[name], first[name], atol=1e-6)


@pytest.mark.parametrize("name", ["LangAss_3.dne", "IRT5P.dne", "Derm_7.9_A.dne"])
def test_marginals_are_the_beliefs_that_netica_cached(name):
    net, text = load(f"dne/{name}"), corpus(f"formats/dne/{name}").read_text("latin-1")
    cached = [re.search(r"^(\w+) .*?belief = \((.*?)\)", block, re.S) for block in text.split("\nnode ")[1:]]
    cached = [found for found in cached if found and found[1] in net]
    assert cached
    for found in cached:
        np.testing.assert_allclose(
            enumerated(net, [found[1]]), np.array(found[2].split(","), float), atol=1e-5
        )


def test_the_posterior_in_the_textbook():
    posterior = enumerated(load("xmlbif/aima-alarm.xml"), ["B"], {"J": "true", "M": "true"})
    assert posterior[0] == pytest.approx(0.284, abs=5e-4)


def test_findings_are_offered_and_not_applied():
    assert load("bif/car-starts.bif").findings == {"BatteryState": "Weak"}
    assert load("dne/curvnet.dne").findings == {"radius": "1000 to 2300", "phi": "0 to 18"}
    net = load("dne/NF_V1_learned.dne")
    assert net.findings == {"RiverFlow": bl.Likelihood({"Good": 0.12, "Poor": 0.04})}
    np.testing.assert_allclose(enumerated(net, ["Drought"]), [0.249985, 0.750015])
    np.testing.assert_allclose(enumerated(net, ["Drought"], net.findings), [0.1814173, 0.8185827], atol=1e-6)


def test_intervals():
    assert load("dne/curvnet.dne")["radius"].variable.edges[-2:] == (15000, math.inf)
    assert load("net/Robot_intervals.net")["r"].states == ("Inter0", "Inter1", "300 to 500")
    assert load("xmlbif/BN_with_name.bifxml")["E"].variable.code(1.4) == 1
    length = load("xmlbif/iris_weka.xml")["sepallength"].variable
    assert length.states == ("(-inf-5.55]", "(5.55-6.15]", "(6.15-inf)")
    assert [length.code(x) for x in (5.55, 5.56, 99)] == [0, 1, 2]


def test_noisy_max_follows_the_strengths():
    table = load("xdsl/CancerMAX.xdsl")["LungCancer"].probabilities
    np.testing.assert_allclose(table[2, 1, 1, :, -1], [0.33 * 0.98, 0.98, 0.65 * 0.98])
    assert len(load("xdsl/letters_noisymax.xdsl")["love_RESULT"].parents) == 20


def test_gaussians():
    pka = load("xdsl/sachs_gaussian.xdsl")["PKA"]
    assert (pka.intercept, pka.variance, pka.weights) == (659.3166504, 636.1786533**2, {"PKC": -1.106007934})
    node = load("net/huginNetworkFromAMIDST.net")["I"]
    assert (node.intercept[0, 1], node.weights["C"][0, 1], node.variance[0, 1]) == (-0.1, -0.5, 0.36)
    assert (node.intercept[2, 1], node.weights["C"][2, 1], node.weights["D"][2, 1]) == (0, 0, 0.3)
    assert bl.load(corpus("networks/gaussian/ecoli70.json"))["yjbO"] == bl.Gaussian(
        "yjbO", 1.591, 1.8512, {"fixC": -0.0706}
    )


def test_positions_point_the_same_way_in_every_format():
    genie, hugin = load("xdsl/LandUseChange.xdsl"), load("net/LandUseChange.net")
    shifts = [
        np.subtract(genie.annotations[name].position, hugin.annotations[name].position) for name in genie
    ]
    assert np.ptp(shifts, axis=0).max() <= 2


def test_structure_without_numbers():
    assert len(bl.load_structure(corpus("formats/bif/alarm_unknown_entries.bif")).arcs) == 46
    sachs = bl.load_structure(corpus("tables/structure/sachs-graph.txt"))
    assert (len(sachs), len(sachs.arcs), sachs.parents("erk")) == (11, 20, ("mek", "pka"))
