"""The default search: exact where that is cheap, and else order search, started and paced to suit the table."""

from dataclasses import replace

import numpy as np

from bayesloom.runtime.arrays import Flags
from bayesloom.structure.problem import Problem
from bayesloom.structure.searches.exact import FEW, exact_search
from bayesloom.structure.searches.ges import greedy_equivalence_search
from bayesloom.structure.searches.hill_climbing import tabu_search
from bayesloom.structure.searches.order import PATIENCE, TRIALS, improve_order

MOST_EXACT_WORK = 4e8  # families times rows
MANY = 48  # discrete variables, from which GES gives the start
NEAREST = 20  # partners of each variable that this GES considers


def automatic_search(problem: Problem) -> Flags:
    discrete, n = problem.scorer.sizes > 0, len(problem.start)
    if n <= FEW and (n << n) * problem.scorer.total <= MOST_EXACT_WORK:
        return exact_search(problem)
    if discrete.sum() >= MANY:
        start = _sketch(problem)
    elif discrete.all():
        start = tabu_search(problem)
    else:
        start = problem.start
    # Continuous variables have many good parent sets, which makes perturbations dear and seldom needed.
    trials = TRIALS * np.where(discrete, 1, min(0.1, 5 / n)).mean()
    patience = PATIENCE if discrete.mean() > 0.5 else 2
    return problem.canonical(improve_order(replace(problem, start=start), trials, patience))


def _sketch(problem: Problem) -> Flags:
    """GES among the strongest pairs. Orders are slow to turn a long chain of arcs round, while GES seldom
    points one the wrong way, since it directs an arc only when it must."""
    scores = problem.toggled(np.arange(len(problem.start)), problem.constraints.required)
    gains = (scores - np.diagonal(scores)[:, None]).astype(np.float32)  # so that rounding breaks no tie
    near = (gains >= np.sort(gains, axis=1)[:, -NEAREST, None]) | problem.start
    constraints = problem.constraints._replace(allowed=problem.constraints.allowed & (near | near.T))
    return greedy_equivalence_search(replace(problem, constraints=constraints))
