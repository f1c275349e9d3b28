import subprocess
import sys

import pytest

import bayesloom as bl
from tests.support import enumerated


@pytest.mark.parametrize(
    ("name", "evidence", "target", "expected"),
    [
        ("fish", {}, "FishAbundance", [0.214172, 0.207765, 0.578063]),
        ("fish", {}, "TreeCondition", [0.5325, 0.3845, 0.083]),
        ("fish", {"FishAbundance": "High"}, "Rainfall", [0.080435, 0.625082, 0.294483]),
        ("back_pain", {}, "Ache", [0.206056, 0.793944]),
        ("back_pain", {"Ache": "yes"}, "Chair", [0.886749, 0.113251]),
        ("back_pain", {}, "Worker", [0.722, 0.278]),
        ("jars", {"Ball": "blue"}, "Jar", [8 / 11, 3 / 11]),
    ],
)
def test_known_answers(name, evidence, target, expected):
    assert enumerated(bl.example(name), [target], evidence) == pytest.approx(expected, abs=1e-6)


def test_dinner():
    table = bl.example("dinner")
    assert (table.shape, table["Dinner"].to_list().count("Cooks")) == ((9, 4), 4)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(bl.UnknownName, match="Did you mean 'fish'"):
        bl.example("fsh")


def test_a_network_example_loads_no_heavy_library():
    heavy = {"numba", "polars", "lark", "lxml", "msgspec", "scipy"}
    code = f"import sys, bayesloom; bayesloom.example('fish'); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
