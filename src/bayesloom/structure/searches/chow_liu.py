"""The best tree or forest (Chow and Liu 1968)."""

import numpy as np

from bayesloom.errors import OptionError, listing
from bayesloom.graph.branching import maximum_branching
from bayesloom.runtime.arrays import Flags
from bayesloom.structure.problem import Problem


def chow_liu(problem: Problem) -> Flags:
    """Give each variable at most one parent. By "loglik" that is the classic tree; by BIC, weak arcs go."""
    required, nodes = problem.constraints.required, np.arange(len(problem.start))
    if crowded := [problem.scorer.names[node] for node in nodes[required.sum(axis=1) > 1]]:
        raise OptionError(f"In a tree a node has one parent, but several are required of {listing(crowded)}.")
    weights = problem.toggled(nodes, np.zeros_like(required))
    bound = required.any(axis=1)
    weights[bound] = np.where(required[bound], 0, -np.inf)
    return maximum_branching(weights, problem.scorer.tolerance)[:, None] == nodes
