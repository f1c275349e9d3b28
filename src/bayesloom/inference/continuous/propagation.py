"""Mixed propagation: continuous evidence becomes factors for the discrete engine, whose beliefs then
weigh each block's normal components."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from bayesloom.inference.continuous.batches import Batch, over_rows
from bayesloom.inference.continuous.blocks import Block
from bayesloom.inference.continuous.sweeps import Cases, Outputs, draw, sweep
from bayesloom.inference.exact.engine import Answer, RowFactors
from bayesloom.runtime.arrays import Codes, Flags, Floats
from bayesloom.runtime.random import random_key

Result = TypeVar("Result")

# An observation that a zero variance makes certain outweighs any density. This stands in for infinity.
CERTAINTY = 1e5

_NO_TABLE, _NO_LIST = np.empty((0, 0)), np.empty(0)
_NOTHING = Outputs(_NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_LIST)


class Posterior(NamedTuple):
    """For a batch of rows. An impossible row has log evidence −inf, and no other answer that holds.

    beliefs: the (entries, rows) of each discrete scope asked for.
    means, variances: (continuous nodes, rows), for those that are wanted or observed.
    shares: each block that answers, with the posterior (entries, rows) of its scope.
    """

    log_evidence: Floats
    beliefs: list[Floats]
    means: Floats
    variances: Floats
    shares: list[tuple[Block, Floats]]


def posterior(batch: Batch, scopes: Sequence[Sequence[int]] = (), factors: RowFactors = ()) -> Posterior:
    """Exact beliefs over discrete `scopes`, and moments of the wanted continuous nodes."""
    out = Outputs(_NO_TABLE, batch.values.copy(), np.zeros(batch.values.shape), _NO_LIST)
    certain = _unconditional(batch, out)
    if not len(batch.codes):
        return Posterior(certain, [], out.means, out.variances, [])
    blocks = [block for block in batch.plan.blocks if block.answers and block.scope]
    wanted = [*scopes, *(block.scope for block in blocks)]
    solver = batch.solver

    def run(weighed: RowFactors) -> tuple[list[Floats], Floats]:
        answer = solver.engine.run(batch.codes, wanted, factors=[*factors, *weighed], values=solver.tables)
        return [answer.belief(index) for index in range(len(wanted))], answer.log_evidence

    beliefs, log_evidence = _weighed(batch, run)
    shares = list(zip(blocks, beliefs[len(scopes) :], strict=True))
    for block, share in shares:
        _sweep(batch, block, out, share)
    return Posterior(certain + log_evidence, beliefs[: len(scopes)], out.means, out.variances, shares)


def expectations(
    batch: Batch, weights: Floats, tallies: Floats, factors: RowFactors = ()
) -> tuple[Floats, Floats]:
    """Add every planned family's expected moments to `tallies`. Returns log evidence and expected counts."""
    solver, log_evidence = batch.solver, _unconditional(batch, _NOTHING)
    weights = np.where(log_evidence > -np.inf, weights, 0)
    scopes = [block.scope for block in batch.plan.blocks if block.scope]

    def run(weighed: RowFactors) -> tuple[Answer, Floats]:
        answer = solver.engine.run(
            batch.codes,
            scopes,
            factors=[*factors, *weighed],
            values=solver.tables,
            counts=True,
            weights=weights,
        )
        return answer, answer.log_evidence

    counts = _NO_LIST
    if len(batch.codes):
        answer, discrete = _weighed(batch, run)
        log_evidence, counts = log_evidence + discrete, answer.counts
        weights[discrete == -np.inf] = 0
    places = itertools.count()
    for block in batch.plan.blocks:
        shares = answer.belief(next(places)) * weights if block.scope else weights[None]
        _sweep(batch, block, _NOTHING._replace(tallies=tallies), shares)
    return log_evidence, counts


def completions(
    batch: Batch,
    factors: RowFactors = (),
    seed: int | None = None,
    repeats: int = 1,
    maximised: Flags | None = None,
) -> tuple[Codes, Floats]:
    """The discrete gaps filled in: with the most probable states or, given a seed, with `repeats` draws.

    Beside them is each row's log probability: jointly with the best states, or by itself for draws.
    `maximised` limits the best states to some variables, and sums out the others.
    """
    solver, certain = batch.solver, _unconditional(batch, _NOTHING)
    maximised = solver.maximised if maximised is None else maximised
    if not len(batch.codes):
        return np.empty((0, len(certain) * repeats), np.int16), certain

    def run(weighed: RowFactors) -> tuple[Codes, Floats]:
        if seed is None:
            return solver.engine.best(
                batch.codes, factors=[*factors, *weighed], values=solver.tables, maximised=maximised
            )
        return solver.engine.draw(
            batch.codes, seed, repeats, factors=[*factors, *weighed], values=solver.tables
        )

    codes, logs = _weighed(batch, run)
    return codes[: len(batch.codes)], certain + logs


def derivatives(batch: Batch, factors: RowFactors = ()) -> Floats:
    """The derivative of the log evidence by each entry of the discrete tables."""

    def run(weighed: RowFactors) -> tuple[Floats, Floats]:
        answer = batch.solver.engine.run(
            batch.codes, factors=[*factors, *weighed], values=batch.solver.tables, derivatives=True
        )
        return answer.counts, answer.log_evidence

    return _weighed(batch, run)[0]


def conditional_moments(batch: Batch, block: Block) -> tuple[Floats, Floats]:
    """The means and variances, (nodes, rows), from one block for rows that have all the states it needs."""
    out = Outputs(_NO_TABLE, batch.values.copy(), np.zeros(batch.values.shape), _NO_LIST)
    _sweep(batch, block._replace(entries=1), out)
    return out.means, out.variances


def conditional_draws(batch: Batch, block: Block, seed: int) -> Floats:
    """A draw of every node for each row of complete codes; runs of those rows share a row of values."""
    count, random = batch.codes.shape[1], np.random.default_rng(random_key(seed))
    equations, system = batch.solver.layout.equations, block.system
    shocks = random.standard_normal((count, len(system.unknowns)))
    cases = Cases(batch.solver.parameters, batch.codes, batch.values, _NO_TABLE, 0.0, np.zeros(1, np.bool_))
    over_rows(partial(draw, equations, system, cases, shocks), count, block.operations, cases.stop)
    values = np.repeat(batch.values, count // batch.values.shape[1], axis=1)
    for place, node in enumerate(system.unknowns):
        drawn = random.poisson(shocks[:, place]) if equations.poisson[node] else shocks[:, place]
        np.copyto(values[node], drawn, where=np.isnan(values[node]))
    return values


def _unconditional(batch: Batch, out: Outputs) -> Floats:
    """Solve the block that depends on no unobserved state, and return its log density for each row."""
    log_densities = np.zeros((1, batch.values.shape[1]))
    for block in batch.plan.blocks:
        if not block.scope and (block.informs or len(out.means)):
            _sweep(batch, block, Outputs(log_densities, *out[1:]))
    return log_densities[0]


def _weighed(batch: Batch, run: Callable[[RowFactors], tuple[Result, Floats]]) -> tuple[Result, Floats]:
    """Call `run`, which returns something and each row's log probability, with the blocks' likelihoods."""

    def likelihoods(bonus: float) -> RowFactors:
        factors = []
        for block in batch.plan.blocks:
            if block.scope and block.informs:
                table = np.full((block.entries, batch.values.shape[1]), -np.inf)
                _sweep(batch, block, Outputs(table, *_NOTHING[1:]), bonus=bonus)
                factors.append((block.scope, table))
        return factors

    result, logs = run(likelihoods(CERTAINTY))
    if batch.solver.exact:  # doubling the bonus shows how many times it was given, so it can be taken out
        possible = logs > -np.inf
        given = run(likelihoods(2 * CERTAINTY))[1][possible] - logs[possible]
        logs[possible] -= CERTAINTY * np.rint(given / CERTAINTY)
    return result, logs


def _sweep(batch: Batch, block: Block, out: Outputs, shares: Floats = _NO_TABLE, bonus: float = 0.0) -> None:
    equations = batch.solver.layout.equations
    cases = Cases(batch.solver.parameters, batch.codes, batch.values, shares, bonus, np.zeros(1, np.bool_))
    over_rows(
        partial(sweep, equations, block.system, cases, out),
        batch.values.shape[1],
        block.entries * block.operations,
        cases.stop,
        most=1 if len(out.tallies) else None,
    )
