"""From a problem to a fitted network: choosing the method, and writing down what was done."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesloom.errors import check_choice, warn
from bayesloom.model.network import BayesNet
from bayesloom.parameters.em import Run
from bayesloom.parameters.expectation import Expectation, check_possible
from bayesloom.parameters.layout import Statistics
from bayesloom.parameters.priors import Priors
from bayesloom.parameters.problem import Options, Problem
from bayesloom.parameters.regression import regularisation_notes
from bayesloom.parameters.starts import run_em

METHODS = ("auto", "em", "monte-carlo-em", "posterior", "gibbs", "gaussian")


def solve(problem: Problem, method: str, options: Options, facts: Mapping[str, Any]) -> BayesNet:
    """The fitted network, with `facts` in its report."""
    check_choice("method", method, METHODS)
    layout, priors, first = problem.layout, problem.priors, problem.tally
    report = {"estimator": "closed form", "rows": first.rows, "gaps": sum(first.gaps.values()), **facts}
    if problem.complete:
        statistics = first.available
        parameters = priors.estimate(statistics)
        if layout.fixed:
            check_possible(layout, problem.source, parameters, complete=True)
        report["converged"] = True
    else:
        priors, run = run_em(problem, options, Expectation(layout, problem.source).distinct())
        parameters, statistics = run.parameters, run.statistics
        report |= {"estimator": "em", **_progress_of(run)}
        if not run.converged:
            warn(f"EM reached its limit of {options.max_iterations:,} iterations before it converged.")
    experience = priors.experience(statistics)
    for name, kept in experience.items():
        if not problem.complete:
            kept["expected"] = np.array(1.0)
    held = {
        node.name: layout.net.experience[node.name]
        for node in layout.fixed
        if node.name in layout.net.experience
    }
    report |= _weak_spots(priors, statistics)
    return layout.network(parameters, report=report, experience=experience | held)


def _progress_of(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in ("converged", "iterations", "log_likelihood", "trace")}


def _weak_spots(priors: Priors, statistics: Statistics) -> dict[str, Any]:
    """Where the rows alone could not settle the parameters."""
    layout = priors.layout
    empty = layout.over_rows(statistics.counts) == 0
    unseen = (
        {name: int(layout.part(empty, name)[..., 0].sum()) for name in layout.shapes} if empty.any() else {}
    )
    notes = [
        note
        for node, earlier, rows in zip(layout.continuous, priors.earlier, statistics.moments, strict=True)
        for note in regularisation_notes(node, earlier.with_rows(rows))
    ]
    return {"unseen": {name: rows for name, rows in unseen.items() if rows}, "regularised": notes}
