"""What tests share: the public corpus, random small networks, and answers by enumeration."""

import os
from pathlib import Path

import numpy as np
import pytest

import bayesloom as bl

CORPUS = Path(os.environ.get("BAYESLOOM_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))


def corpus(path):
    """A file of the public corpus; the test is skipped where there is none."""
    if not CORPUS.is_dir():
        pytest.skip("needs the public corpus; set BAYESLOOM_CORPUS to its folder")
    return CORPUS / path


def random_network(seed, nodes=6, most_states=3, most_parents=3, zeros=0.0):
    """A discrete network on V0, V1, ... with states s0, s1, ..., its nodes in shuffled order."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most_states + 1, nodes)
    tables = []
    for index in range(nodes):
        parents = rng.permutation(index)[: rng.integers(most_parents + 1)]
        rows = rng.dirichlet(np.ones(sizes[index]), tuple(sizes[parents]))
        rows *= (rng.random(rows.shape) >= zeros) | (rows == rows.max(-1, keepdims=True))
        states = [f"s{state}" for state in range(sizes[index])]
        tables.append(
            bl.Table(f"V{index}", states, rows / rows.sum(-1, keepdims=True), [f"V{p}" for p in parents])
        )
    return bl.BayesNet(tables[index] for index in rng.permutation(nodes))


def full_joint(model, evidence=None):
    """The weight of every case that the evidence allows, with an axis for each variable in model order."""
    axis = {name: index for index, name in enumerate(model)}
    operands = []
    if isinstance(model, bl.BayesNet):
        for node in model.nodes:
            operands.append((node.probabilities, [*node.parents, node.name]))
    else:
        operands = [(factor.values, factor.names) for factor in model.factors]
    for name, value in (evidence or {}).items():
        weights = (
            value
            if isinstance(value, bl.Likelihood)
            else dict.fromkeys(value if isinstance(value, set) else [value], 1)
        )
        operands.append((np.array([weights.get(state, 0) for state in model.variables[name].states]), [name]))
    joint, every = np.ones(model.variables.cardinalities), list(axis.values())
    for table, names in operands:
        joint = np.einsum(joint, every, table, [axis[name] for name in names], every)
    return joint


def enumerated(model, names, evidence=None):
    """The posterior over `names`, with an axis for each."""
    joint, order = full_joint(model, evidence), list(model)
    return np.einsum(joint, range(len(order)), [order.index(name) for name in names]) / joint.sum()
