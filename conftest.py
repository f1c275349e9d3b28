"""Set-up shared by the tests and by the examples in docstrings and docs."""

import os
import sys

import pytest
from hypothesis import HealthCheck, Phase, settings

import bayesloom

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def examples_run_in_an_empty_folder(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace["bl"] = bayesloom
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(autouse=True)
def figures_are_closed():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
