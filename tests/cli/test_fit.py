import json
from pathlib import Path

import numpy as np
import pytest

import bayesloom as bl
from tests.support import corpus


@pytest.fixture
def gaps(shell):
    Path("gaps.csv").write_text("A,B\n0,0\n0,0\n0,1\n1,1\n0,?\n?,0\n?,1\n?,?\n")
    return "gaps.csv"


def test_fit_saves_what_the_library_fits(shell, gaps):
    done = shell("fit", "[A][B|A]", gaps, "-o", "net.json", "--prior", "laplace")
    assert (done.code, done.out) == (0, "") and "method em" in done.err
    assert bl.load("net.json") == bl.fit(bl.DAG("AB", ["AB"]), gaps, prior="laplace")


def test_update_expert_tables_and_fixed_nodes(shell):
    Path("draws.csv").write_text("Jar,Ball,n\nfirst,red,10\n")
    shell("fit", "jars", "draws.csv", "--experience", 10, "--weights", "n", "--fixed", "Ball", "-o", "a.json")
    shown = json.loads(shell("fit", "a.json", "draws.csv", "--update", "--weights", "n", "--json").out)
    assert shown["parameters"]["Jar"]["estimate"] == pytest.approx([25 / 30, 5 / 30])
    assert shown["parameters"]["Ball"]["estimate"] == bl.example("jars")["Ball"].probabilities.tolist()


def test_a_mixture_is_shown_by_hidden_state(shell):
    np.savetxt("x.csv", np.repeat([0, 50], 100) + np.tile([-1.5, 1.5], 100), header="X", comments="")
    done = shell("fit", "[X]", "x.csv", "--hidden", "K=low,high", "--restarts", 2, "--continuous", "X")
    means = [float(line.split()[-1]) for line in done.out.splitlines() if "intercept" in line]
    assert sorted(means) == pytest.approx([0, 50], abs=0.01) and "K=high" in done.out


def test_bounds_on_parameters_and_on_a_query(shell, gaps):
    command = "fit", "[A][B|A]", gaps, "--method", "bounds", "--prior", "laplace"
    assert shell(*command).out.splitlines()[1].split() == ["B", "A=0", "0", "0.375", "0.75"]
    assert shell(*command, "-e", "A=0", "-t", "B").out.splitlines()[1].split() == [
        "B",
        "0",
        "0.375",
        "0.75",
        "yes",
    ]


@pytest.mark.parametrize("method", ["posterior", "gaussian"])
def test_credible_intervals(shell, gaps, method):
    command = "fit", "[A][B|A]", gaps, "--method", method, "--prior", "laplace", "--draws", 200, "--json"
    table = json.loads(shell(*command).out)["parameters"]["B"]
    answer = json.loads(shell(*command, "-e", "A=0", "-t", "B").out)["beliefs"]["B"]["0"]
    assert answer == pytest.approx({end: rows[0][0] for end, rows in table.items()})
    assert answer["lower"] < 0.6 < answer["upper"]


def test_a_file_without_probabilities_keeps_its_states(shell):
    from bayesloom.formats.files import load_for_fitting

    path = corpus("formats/bif/alarm_unknown_entries.bif")
    bl.sample(load_for_fitting(path), 2, out="rows.parquet")
    assert shell("fit", path, "rows.parquet", "-o", "net.json").code == 0
    assert bl.load("net.json").variables == load_for_fitting(path).variables


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--hidden", "H"], "--hidden H=2"),
        (["--prior", "-1"], "from 0"),
        (["-t", "A"], "needs --method"),
        (["--method", "bounds"], "does not go with --output"),
        (["--update"], "For a graph, use fit"),
        (["--method", "gaussian", "-t", "Z"], "no variable 'Z'"),
    ],
)
def test_mistakes_are_one_line_and_write_nothing(shell, gaps, arguments, message):
    done = shell("fit", "[A][B|A]", gaps, "-o", "net.json", *arguments)
    assert done.code == 1 and message in done.err.splitlines()[-1] and not Path("net.json").exists()


def test_the_iteration_limit_is_reported(shell, gaps):
    assert "reached its limit" in shell("fit", "[A][B|A]", gaps, "--max-iterations", 1).err


def test_an_unknown_extension_is_refused_before_the_table_is_read(shell):
    assert "Cannot write net.foo" in shell("fit", "[A][B|A]", "absent.csv", "-o", "net.foo").err
