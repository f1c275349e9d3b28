"""Max-product questions about a discrete model: the best cases, and max-marginals."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from bayesloom.inference.evidence import Findings
from bayesloom.inference.exact.discrete import (
    check_possible,
    likelihood_factors,
    state_codes,
    wanted_marginals,
)
from bayesloom.inference.exact.engine import engine_of
from bayesloom.model.factor_graph import Model
from bayesloom.runtime.arrays import Codes, Flags, Floats


def maximised_variables(model: Model, targets: Sequence[str] | None = None) -> Flags:
    """The variables of `model.flat` to maximise over: the targets, or all that have names.

    An auxiliary variable is summed out, or it would change which case is best. The exception is one that
    is a function of maximised ones: then its sum has one term, and maximising keeps the plan small.
    """
    flat, variables = model.flat, model.variables.discrete
    flags = np.arange(len(flat.cardinalities)) < (len(variables) if targets is None else 0)
    flags[[variables.position(name) for name in targets or ()]] = True
    for auxiliary in range(len(variables), len(flags)):
        flags[auxiliary] = (
            flags[flat.scope(auxiliary)[:-1]].all() and np.isin(flat.table(auxiliary), (0, 1)).all()
        )
    return flags


def max_marginal_ratios(
    model: Model, findings: Findings, targets: Sequence[str] | None
) -> tuple[Floats, float]:
    """For each state, its best case's probability relative to the best of all; and the log of that one."""
    answer = engine_of(model).run(
        state_codes(model, findings),
        wanted_marginals(model, targets),
        factors=likelihood_factors(findings),
        maximised=maximised_variables(model, targets),
    )
    check_possible(answer.log_evidence.item())
    return answer.beliefs.ravel(), answer.log_evidence.item()


def best_case(model: Model, findings: Findings, targets: Sequence[str] | None) -> tuple[Codes, float]:
    codes, logs = engine_of(model).best(
        state_codes(model, findings),
        factors=likelihood_factors(findings),
        maximised=maximised_variables(model, targets),
    )
    check_possible(logs.item())
    return codes[: len(model.variables), 0], logs.item()


def best_cases(
    model: Model, findings: Findings, targets: Sequence[str] | None
) -> Iterator[tuple[Codes, float]]:
    """The possible cases from the best down, by max-marginals (Yanover and Weiss 2003).

    The cases are kept in disjoint parts, each with its best already given. A part's runner-up differs
    from its best in some variable's state, which splits the part in two.
    """
    starts, tickets = model.variables.state_starts, itertools.count()
    runners_up: list[tuple[float, int, Findings, Codes, int, int]] = []

    def add_part(part: Findings, best: Codes) -> None:
        ratios, log_best = max_marginal_ratios(model, part, targets)
        ratios[(starts[:-1] + best)[best >= 0]] = 0
        if ratios.any():
            entry = int(ratios.argmax())
            variable = int(np.searchsorted(starts, entry, "right")) - 1
            score = log_best + math.log(ratios[entry])
            heapq.heappush(
                runners_up, (-score, next(tickets), part, best, variable, entry - starts[variable])
            )

    def narrowed(part: Findings, variable: int, allowed: Flags) -> Findings:
        weights = np.where(allowed, part.likelihoods.get(variable, 1.0), 0.0)
        return part._replace(likelihoods=part.likelihoods | {variable: weights})

    first = best_case(model, findings, targets)
    yield first
    add_part(findings, first[0])
    while runners_up:
        _, _, part, best, variable, state = heapq.heappop(runners_up)
        chosen = np.arange(model.variables.cardinalities[variable]) == state
        case = best_case(model, narrowed(part, variable, chosen), targets)
        yield case
        add_part(narrowed(part, variable, chosen), case[0])
        add_part(narrowed(part, variable, ~chosen), best)
