"""A table to cut into parts, and checks that a learner gets from the parts what it gets from the whole."""

from itertools import pairwise

import numpy as np
import polars as pl

import bayesloom as bl

FISH = bl.example("fish")
CUTS = [0, 1500, 1500, 1501, 4000, 6000]  # an empty part, and a part of one row


def table(gaps=0.0, numbers=False):
    """Rows of the fish network. Only the last has the state "Flood"."""
    frame = bl.sample(FISH, CUTS[-1]).cast(pl.String)
    frame[-1, "Rainfall"] = "Flood"
    rng = np.random.default_rng(0)
    if numbers:
        level = rng.normal(size=len(frame)) + 2 * (frame["RiverFlow"] == "Good").to_numpy()
        frame = frame.with_columns(Level=level, Spill=np.maximum(level + rng.normal(size=len(frame)) - 2, 0))
    hidden = [column.set(pl.Series(rng.random(len(frame)) < gaps), None) for column in frame[:, :2]]
    return frame.with_columns(hidden)


def parts(frame):
    return [frame[start:stop] for start, stop in pairwise(CUTS)]


def saved(frame, folder, extension):
    """The glob of the frame's parts."""
    for index, part in enumerate(parts(frame)):
        getattr(part, f"write_{extension}")(folder / f"part-{8 + index}.{extension}")
    return str(folder / f"part-*.{extension}")


def assert_same_network(found, expected):
    assert found.variables == expected.variables
    assert set(found.dag.arcs) == set(expected.dag.arcs)
    for node in expected.nodes:
        for field in ["probabilities"] if isinstance(node, bl.Table) else ["intercept", "variance"]:
            np.testing.assert_allclose(
                getattr(found[node.name], field), getattr(node, field), atol=1e-9, rtol=0
            )


def assert_learns_alike(scatter):
    """`scatter` turns a Polars frame into the kind of table under test."""
    complete, gappy, mixed = table(), table(gaps=0.2), table(numbers=True)
    for frame in (complete, gappy):
        assert_same_network(bl.fit(FISH.dag, scatter(frame)), bl.fit(FISH.dag, frame))
    for frame in (complete, mixed):
        assert_same_network(bl.learn(scatter(frame)), bl.learn(frame))
    assert_same_network(bl.learn(bl.discretise(scatter(mixed))), bl.learn(bl.discretise(mixed)))
