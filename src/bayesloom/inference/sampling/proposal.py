"""Importance sampling from a proposal that belief propagation has bent toward the evidence.

On a network's factor graph this is EPIS-BN (Yuan and Druzdzel 2003): each node is drawn from its own table
times the messages from its children. On a join graph it is IJGP-sampling (Gogate and Dechter 2005).
"""

from typing import NamedTuple

import numpy as np

from bayesloom.data.dataset import MISSING
from bayesloom.inference.loopy.estimates import cluster_belief
from bayesloom.inference.loopy.schedules import Run
from bayesloom.inference.reduction import Problem
from bayesloom.inference.sampling.forward import Cascade, cumulated, draw_forward
from bayesloom.inference.walks import parents_first, score
from bayesloom.model.flat import Flat, flatten
from bayesloom.runtime.arrays import Codes, Floats

_CAUTION = 0.02  # the share of each draw that ignores the messages, which can be sure and wrong


class Proposal(NamedTuple):
    """`log_ratios` are tables whose entries, with `log_scale`, sum to a case's log importance weight."""

    problem: Problem
    cascade: Cascade
    log_ratios: Flat
    log_scale: float

    def draw(self, key: np.uint64, rows: int) -> tuple[Codes, Floats]:
        """Codes (variables, rows) in the problem's numbering, and their log weights."""
        codes = np.full((len(self.cascade.order), rows), MISSING, np.int16)
        draw_forward(self.cascade, key, codes)
        return codes, score(self.log_ratios, codes) + self.log_scale


def proposal_from(run: Run) -> Proposal:
    """Draw each variable given the other members of one cluster that it closes, or else from its belief."""
    wiring, problem, clusters = run.wiring, run.wiring.problem, run.wiring.clusters
    count, closers = len(clusters.cardinalities), clusters.scopes[clusters.scope_starts[1:] - 1]
    if wiring.bucket_order is None:
        order, usable = parents_first(problem.original), np.flatnonzero(closers == problem.origins)
    else:
        order, usable = (
            problem.elimination_order[::-1].copy(),
            np.argsort(wiring.graph.table_sizes, stable=True),
        )
    sources = dict(zip(closers[usable].tolist(), usable.tolist(), strict=True))  # the largest comes last
    caution = 0.0 if run.exact else min(_CAUTION, 2 / max(len(sources), 1))
    scopes, tables, ratios = [], [], []
    with np.errstate(divide="ignore"):
        for variable in range(count):
            states = slice(*problem.state_starts[variable : variable + 2])
            scope, log_own, belief = [variable], problem.log_prior[states], run.messages.beliefs[states]
            if (source := sources.get(variable)) is not None:
                scope, belief = clusters.scope(source).tolist(), cluster_belief(run, source)
                log_own = log_own + np.log(clusters.table(source))
            table = _rows((1 - caution) * _rows(belief) + max(caution, 1e-12) * _rows(np.exp(log_own)))
            scopes.append(scope)
            tables.append(table)
            ratios.append(log_own - np.log(np.maximum(table, 1e-300)))
        rest = np.setdiff1d(np.arange(len(closers)), list(sources.values())).tolist()
        ratios += [np.log(clusters.table(cluster)) for cluster in rest]
    sizes, rest_scopes = clusters.cardinalities, [clusters.scope(cluster).tolist() for cluster in rest]
    cascade = Cascade(cumulated(flatten(sizes, scopes, tables, directed=True)), order)
    return Proposal(problem, cascade, flatten(sizes, scopes + rest_scopes, ratios, False), wiring.log_scale)


def _rows(weights: Floats) -> Floats:
    """Normalise the last axis. A row of zeros, which leads nowhere, becomes uniform."""
    sums = weights.sum(axis=-1, keepdims=True)
    return np.divide(weights, sums, out=np.full(weights.shape, 1 / weights.shape[-1]), where=sums > 0)
