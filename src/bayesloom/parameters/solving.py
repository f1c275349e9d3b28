"""From a problem to a fitted network: choosing the method, and writing down what was done."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesloom.errors import OptionError, check_choice, listing, warn
from bayesloom.model.network import BayesNet
from bayesloom.parameters.completion import exact_is_affordable
from bayesloom.parameters.em import EM, Run
from bayesloom.parameters.expectation import Expectation, check_possible
from bayesloom.parameters.gibbs import gibbs
from bayesloom.parameters.laplace import gaussian_draws
from bayesloom.parameters.layout import Parameters, Statistics
from bayesloom.parameters.monte_carlo_em import monte_carlo_em
from bayesloom.parameters.priors import Priors
from bayesloom.parameters.problem import Options, Problem
from bayesloom.parameters.regression import regularisation_notes
from bayesloom.parameters.starts import choose_start, doubted, rescaled, smoothed
from bayesloom.runtime.arrays import Floats

POSTERIORS = ("posterior", "gibbs", "gaussian")
METHODS = ("auto", "em", "monte-carlo-em", *POSTERIORS)
_RESCALINGS = 3


class Estimate(NamedTuple):
    """`parameters` follow from `priors` and `statistics`. `exact` says whether inference was."""

    priors: Priors
    statistics: Statistics
    parameters: Parameters
    exact: bool
    facts: dict[str, Any]


def solve(problem: Problem, method: str, options: Options, facts: Mapping[str, Any]) -> BayesNet:
    """The fitted network, with `facts` in its report."""
    check_choice("method", method, METHODS)
    layout, first = problem.layout, problem.tally
    if method == "posterior" and not problem.complete:
        method = "gaussian" if layout.noisy else "gibbs"
    if method in ("gibbs", "gaussian"):
        found, draws = _posterior(problem, method, options)
    else:
        found, draws = estimate(problem, method, options), {}
    if not found.facts["converged"]:
        warn(_unconverged(found.facts))
    report = {"rows": first.rows, "gaps": sum(first.gaps.values()), **facts, **found.facts}
    learned = found.priors.experience(found.statistics)
    for name, array in draws.items():
        learned[name]["draws"] = array
    experience = {**layout.net.experience, **learned}
    return layout.network(
        found.parameters, report=report | _weak_spots(problem, found), experience=experience
    )


def estimate(problem: Problem, method: str, options: Options) -> Estimate:
    """The best parameters: in closed form, by EM, or by Monte Carlo EM where EM costs too much."""
    layout, priors, first = problem.layout, problem.priors, problem.tally
    if problem.complete:
        parameters = priors.estimate(first.available)
        if layout.fixed:
            check_possible(layout, problem.source, parameters, by_inference=False)
        facts: dict[str, Any] = {"estimator": "closed form", "converged": True}
        return Estimate(priors, first.available, parameters, True, facts)
    expect = Expectation(layout, problem.source)
    exact = method in ("em", "gaussian") or exact_is_affordable(
        layout.net, problem.source, first.gaps, first.rows
    )
    priors, start = choose_start(problem, options, exact)
    if exact and method != "monte-carlo-em":
        priors, run = _exact_em(problem, expect.distinct(), priors, start, options)
        facts = {"estimator": "em", "log_likelihood": run.expected.log_likelihood}
    else:
        start = doubted(problem, start)
        if layout.fixed:
            check_possible(layout, problem.source, start, by_inference=exact)
        run, facts = monte_carlo_em(expect, priors, start, options, exact), {"estimator": "monte-carlo-em"}
    facts |= {"converged": run.converged, "iterations": run.iterations, "trace": run.trace}
    return Estimate(priors, run.statistics, run.parameters, exact, facts)


def _exact_em(
    problem: Problem, expect: Expectation, priors: Priors, start: Parameters, options: Options
) -> tuple[Priors, Run]:
    layout, weight = problem.layout, problem.tally.weight
    expected = expect(start)
    if not math.isfinite(expected.log_likelihood):  # the start rules out a row, so loosen it
        expected = expect(start := smoothed(problem, expected))
    if not math.isfinite(expected.log_likelihood):
        check_possible(layout, problem.source, start, by_inference=True)
    if not problem.hidden:
        return priors, EM(expect, priors, weight).run(start, expected, options)
    # The spread within hidden states sets the units of continuous nodes' priors, and only EM can find it.
    # So where it proves to be far from what the start implied, go round again.
    used = 0
    for _ in range(_RESCALINGS):
        priors, left = rescaled(problem, expected), options.max_iterations - used
        run = EM(expect, priors, weight).run(start, expected, replace(options, max_iterations=left))
        start, expected, used = run.parameters, run.expected, used + run.iterations
        strain = rescaled(problem, expected).log_density(start) - priors.log_density(start)
        if run.iterations == left or abs(strain) < 1:
            break
    return priors, run._replace(iterations=used)


def _posterior(problem: Problem, method: str, options: Options) -> tuple[Estimate, Mapping[str, Floats]]:
    """The estimate that the network is to hold, and each node's draws."""
    layout = problem.layout
    if method == "gibbs" and layout.noisy:
        names = listing(node.name for node in layout.noisy)
        raise OptionError(
            f"Gibbs sampling cannot learn the noisy-MAX {names}. Use method='gaussian', or fixed."
        )
    # Chains need only be started near the mode.
    mode = estimate(problem, method, replace(options, tolerance=1e-6) if method == "gibbs" else options)
    unsupported = (mode.priors.counts + problem.tally.available.counts == 0) & (mode.statistics.counts > 1e-9)
    if improper := [name for name in layout.shapes if layout.part(unsupported, name).any()]:
        raise OptionError(
            f"Without a prior, what the rows do not show leaves {listing(improper)} no posterior. "
            "Give a prior above 0."
        )
    expect = Expectation(layout, problem.source)
    if method == "gaussian":
        draws = gaussian_draws(expect.distinct(), mode.priors, mode.parameters, options)
        return mode._replace(facts=mode.facts | {"estimator": method}), draws.arrays
    draws, mean, statistics, facts = gibbs(expect, mode.priors, mode.statistics, options, mode.exact)
    facts = {"estimator": method, "completions": "exact" if mode.exact else "approximate", **facts}
    return Estimate(mode.priors, statistics, mean, mode.exact, facts), draws.arrays


def _unconverged(facts: Mapping[str, Any]) -> str:
    spent = f"its limit of {facts['iterations']:,} iterations"
    if "r_hat" not in facts:
        return f"EM reached {spent} before it converged. Raise max_iterations."
    return (
        f"Gibbs sampling reached {spent}, and the chains still disagree (R-hat {facts['r_hat']:.2f}). "
        "Raise max_iterations, or give a stronger prior such as 'laplace'."
    )


def _weak_spots(problem: Problem, found: Estimate) -> dict[str, Any]:
    """Where the rows alone could not settle the parameters."""
    layout, statistics = problem.layout, found.statistics
    empty = layout.over_rows(statistics.counts) == 0
    novices = [name for name in layout.shapes if name not in problem.experienced]
    unseen = {name: np.count_nonzero(layout.part(empty, name)[..., 0]) for name in novices}
    notes = []
    for node, earlier, rows in zip(layout.continuous, found.priors.earlier, statistics.moments, strict=True):
        notes += regularisation_notes(node, earlier.with_rows(rows))
    return {"unseen": {name: rows for name, rows in unseen.items() if rows}, "regularised": notes}
