"""What to find out next."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bayesloom.data.variable import as_number
from bayesloom.decisions.classes import discrete_target
from bayesloom.decisions.loss import Loss
from bayesloom.errors import OptionError
from bayesloom.inference.beliefs import Marginal
from bayesloom.inference.evidence import Evidence, read_evidence
from bayesloom.inference.exact.discrete import likelihood_factors, state_codes
from bayesloom.inference.exact.engine import engine_of
from bayesloom.inference.joint import joint
from bayesloom.inference.query import as_model, checked_names, query
from bayesloom.model.factor_graph import Model
from bayesloom.runtime.arrays import Floats, Ints, starts_of


def value_of_information(
    model: Any,
    target: str,
    evidence: Evidence | None = None,
    *,
    candidates: str | Iterable[str] | None = None,
    loss: Any = None,
    costs: Mapping[str, float] | None = None,
) -> dict[str, float]:
    """Rank the unobserved variables, best first, by what observing one would tell about the target.

    The value is their mutual information given the evidence, in nats. With a `loss` (as for `decide`) or
    `costs`, it is instead the expected fall in risk, less the variable's cost.

    >>> ranking = bl.value_of_information(bl.example("back_pain"), "Back", {"Chair": "yes"})
    >>> {name: round(nats, 3) for name, nats in ranking.items()}
    {'Ache': 0.151, 'Sport': 0.022, 'Worker': 0.0}
    """
    model, evidence = as_model(model), dict(evidence or {})
    prior = query(model, evidence, targets=target)[target]
    findings = read_evidence(model, evidence)
    known = {target, *findings.numbers, *(model.variables.discrete.at(at).name for at in findings.states)}
    names = [x for x in (model if candidates is None else checked_names(model, candidates)) if x not in known]
    if loss is not None or costs is not None:
        losses = Loss.of(loss, discrete_target(model, target).states).matrix
        table, starts = _joint_tables(model, prior, evidence, names, losses)
        falls = (losses @ prior.probabilities).min() - _by_variable((losses @ table).min(axis=0), starts)
        values = _denoised(falls, np.abs(losses).max()) - _checked_costs(model, costs or {}, names)
    elif isinstance(prior, Marginal):
        values = _denoised(_information(*_joint_tables(model, prior, evidence, names, None)), 1)
    else:
        values = _denoised(np.array([_about_a_number(model, target, name, evidence) for name in names]), 1)
    return dict(sorted(zip(names, values.tolist(), strict=True), key=lambda item: -item[1]))


def _joint_tables(
    model: Model, prior: Marginal, evidence: Evidence, names: Sequence[str], losses: Floats | None
) -> tuple[Floats, Ints]:
    """The target's joint with each candidate, side by side, and where each begins: one propagation for
    each of the target's states gives them all."""
    target, weights = prior.variable, prior.probabilities
    possible = np.flatnonzero(weights)
    if model.discrete:
        findings = read_evidence(model, evidence)
        codes = np.repeat(state_codes(model, findings), len(possible), axis=1)
        codes[model.variables.position(target.name)] = possible
        positions = np.array([model.variables.position(name) for name in names], np.int64)
        answer = engine_of(model).run(
            codes, positions[:, None].tolist(), factors=likelihood_factors(findings)
        )
        joints, sizes = (answer.beliefs * weights[possible]).T, model.variables.cardinalities[positions]
    else:
        from bayesloom.decisions.quadrature import cell_table

        given = [query(model, {**evidence, target.name: target.states[at]}, targets=names) for at in possible]
        parts = [
            weights[possible, None] * np.array([beliefs[name].probabilities for beliefs in given])
            if model.variables[name].discrete
            else cell_table(
                weights[possible],
                [beliefs[name] for beliefs in given],
                None if losses is None else losses[:, possible],
            )
            for name in names
        ]
        joints, sizes = (
            np.hstack([np.empty((len(possible), 0)), *parts]),
            np.array([part.shape[1] for part in parts]),
        )
    table = np.zeros((len(weights), joints.shape[1]))
    table[possible] = joints
    return table, starts_of(sizes)


def _information(table: Floats, starts: Ints) -> Floats:
    """Mutual information: the target's entropy, less what is left of it once the candidate is known."""
    prior = table[:, : starts[min(1, len(starts) - 1)]].sum(axis=1)
    return _entropy(prior).sum() - _by_variable(
        _entropy(table).sum(axis=0) - _entropy(table.sum(axis=0)), starts
    )


def _entropy(probabilities: Floats) -> Floats:
    return -probabilities * np.log(np.maximum(probabilities, 1e-300))


def _by_variable(cells: Floats, starts: Ints) -> Floats:
    return np.add.reduceat(cells, starts[:-1]) if len(cells) else cells


def _denoised(values: Floats, scale: float) -> Floats:
    """Rounding must not rank variables that tell nothing, nor make their value negative."""
    return np.where(values > 1e-13 * scale, values, 0.0)


def _checked_costs(model: Model, costs: Mapping[str, float], names: Sequence[str]) -> Floats:
    for name in checked_names(model, costs):
        if (cost := as_number(costs[name])) is None or math.isinf(cost):
            raise OptionError(f"The cost of {name!r} must be a finite number, not {costs[name]!r}.")
    return np.array([float(costs.get(name, 0)) for name in names])


def _about_a_number(model: Model, target: str, name: str, evidence: Evidence) -> float:
    """The mutual information of a continuous target and one other variable."""
    from scipy.special import logsumexp

    from bayesloom.inference.continuous.mixture import CountMixture

    beliefs = query(model, evidence, targets=[target, name])
    if isinstance(beliefs[name], Marginal):
        return _information(*_joint_tables(model, beliefs[name], evidence, [target], None)).item()
    if any(isinstance(marginal, CountMixture) for marginal in beliefs.values()):
        raise OptionError(
            f"The information between a count and another number, {target!r} and {name!r}, is not offered."
        )
    pair = joint(model, [target, name], evidence)
    variances = np.diag(pair.covariance)
    if not variances.all():
        return 0.0
    if len(pair.weights) == 1:
        unexplained = 1 - pair.covariance[0, 1] ** 2 / variances.prod()
        return -math.log(unexplained) / 2 if unexplained > 1e-14 else math.inf

    # Gauss-Hermite quadrature of log p(x, y) / (p(x) p(y)) under each component
    nodes, shares = np.polynomial.hermite_e.hermegauss(40)
    grid, shares = (
        np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2),
        np.outer(shares, shares).ravel() / math.tau,
    )
    covariances = pair.covariances + 1e-12 * np.diag(variances)

    def log_density(points: Floats, axes: slice) -> Floats:
        misses, spreads = points[:, None, axes] - pair.means[:, axes], covariances[:, axes, axes]
        distances = np.einsum("pki,kij,pkj->pk", misses, np.linalg.inv(spreads), misses)
        return logsumexp(-(distances + np.linalg.slogdet(math.tau * spreads)[1]) / 2, axis=1, b=pair.weights)

    total = 0.0
    for weight, mean, root in zip(pair.weights, pair.means, np.linalg.cholesky(covariances), strict=True):
        both, x, y = (log_density(mean + grid @ root.T, axes) for axes in (slice(2), slice(1), slice(1, 2)))
        total += weight * shares @ (both - x - y)
    return total
