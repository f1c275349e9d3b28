"""Models that the tests of several formats share."""

import math

import numpy as np

import bayesloom as bl

NETWORK_FORMATS = ["bif", "xml", "net", "xdsl", "dne", "dsc"]
AWKWARD = [
    *[
        "a b",
        "a_b",
        "a-b",
        " a",
        "A",
        "a",
        "<5",
        ">=7.5",
        "12+",
        "1e3",
        "-1",
        "01",
        "1.0",
        "é",
        "中",
        "文",
        "'q'",
    ],
    *[
        'say "x"',
        "back\\",
        "{;}",
        "(0-1]",
        "[0;1[",
        "//",
        "/*",
        "%",
        "]]>",
        "-->",
        "&amp;",
        "a\nb",
        "\x00",
        "#0",
    ],
    *["table", "default", "node", "x" * 40, "x" * 41, "=1+1", "a|b:c", "@imposs", "*", "x", "x_2"],
]


def awkward_network(seed):
    """Random tables under names, states and descriptions that mean something in one format or another."""
    rng = np.random.default_rng(seed)

    def pick(count):
        return [AWKWARD[index] for index in rng.permutation(len(AWKWARD))[:count]]

    nodes = []
    for name in pick(5):
        states = [pick(rng.integers(1, 5)), [3, 1, 2], [False, True], [0.5, "x"]][
            rng.choice([0, 0, 0, 1, 2, 3])
        ]
        parents = [nodes[index] for index in rng.permutation(len(nodes))[: rng.integers(3)]]
        rows = rng.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
        edges = [-math.inf, *np.sort(rng.normal(size=len(states)))] if rng.random() < 0.3 else None
        nodes.append(bl.Table(name, states, rows, [parent.name for parent in parents], edges=edges))
    prose = [f"the {' variable '.join(pick(4))} end".replace("\x00", "") for _ in range(4)]
    notes = {
        nodes[0].name: bl.Annotation(*prose[:2], (10.0, 20.0)),
        nodes[1].name: bl.Annotation("T", "", (30.0, 90.0)),
    }
    return bl.BayesNet(nodes, name="My network", description=prose[2], annotations=notes)


def compact_network():
    """Noisy-MAX with its off state first and last, and functions given by rule and by table."""
    return bl.BayesNet(
        [
            bl.Table("A", ["no", "mild", "bad"], [0.5, 0.3, 0.2]),
            bl.Table("B", ["yes", "no"], [0.4, 0.6]),
            bl.NoisyMax("C", ["no", "yes"], {"A": {"mild": 0.3, "bad": 0.9}, "B": {"yes": 0.5}}, leak=0.1),
            bl.NoisyMax("D", ["high", "low", "none"], {"C": {"yes": [0.5, 0.3, 0.2]}}, leak=[0, 0.1, 0.9]),
            bl.NoisyMax("E", ["no", "yes"], {"B": {"yes": 0.5, "no": 0.2}}),
            bl.Deterministic("F", ["no", "yes"], "and", ["B", "C"]),
            bl.Deterministic("G", ["x", "y"], [["x", "y"], ["y", "y"], ["x", "x"]], ["A", "C"]),
            bl.Table("H", ["x", "y"], [[0.1, 0.9], [0.7, 0.3]], ["C"]),
        ]
    )


def mixed_network():
    return bl.BayesNet(
        [
            bl.Table("A", ["a0", "a1"], [0.3, 0.7]),
            bl.Table("B", ["b0", "b1", "b2"], [0.2, 0.3, 0.5]),
            bl.Gaussian("X", 1, 16),
            bl.Gaussian("Y", -5, 16, {"X": 0.5}),
            bl.Gaussian(
                "Z",
                [[1, 2, 3], [4, 5, -6]],
                [[1, 4, 9], [0.25, 0, 1]],
                {"Y": [[0, 1, 2], [-3, 4, 5e-9]], "X": -2},
                ["A", "B"],
            ),
        ]
    )


def assert_same_tables(first, second, tolerance=1e-12):
    """By name and state, whatever the order of parents or the kind of node."""
    assert first.dag == second.dag
    for name in first:
        ours, theirs = first[name], second[name]
        assert ours.states == theirs.states
        axes = [*map(theirs.parents.index, ours.parents), -1]
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities.transpose(axes), atol=tolerance)
