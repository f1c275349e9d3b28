"""Scores of a normal variable regressed on its parents, from the moments of standardised columns."""

import math
from typing import NamedTuple

import numpy as np

from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.threads import for_each, spans
from bayesloom.stats.extensions import Families
from bayesloom.stats.moments import moments
from bayesloom.structure.scores.scorer import Score, Scorer

LEAST_VARIANCE = 1e-11  # of a column's own: below this a relation counts as exact, so scores stay finite
BGE_SCALE = 0.5  # of the prior's precision matrix, for one imaginary row and n + 2 degrees of freedom


class Rule(NamedTuple):
    """A score for kernels: BGe, or the log-likelihood less `parameter_penalty` for each parameter."""

    bge: bool
    parameter_penalty: float
    arc_penalty: float


class Groups(NamedTuple):
    """The moments of c continuous columns, for each of g combinations of discrete parents.

    weights: (g,). scatter: (g, c, c). columns: (n,), each variable's place among the c, or −1.
    """

    weights: Floats
    scatter: Floats
    columns: Ints


class GaussianScorer(Scorer):
    """Scores continuous families, after one pass over the rows."""

    def __init__(self, source: Source, score: Score) -> None:
        super().__init__(source, score)
        self.rule = Rule(score.name == "bge", score.parameter_penalty, self.arc_penalty)
        continuous = self.sizes == 0
        self.continuous = [name for name, flag in zip(self.names, continuous, strict=True) if flag]
        (whole,) = moments(source, [((), self.continuous)])
        self.constant[continuous] = whole.variance == 0
        self.means, self.spreads = whole.mean, np.sqrt(np.where(whole.variance > 0, whole.variance, 1))
        scatter = whole.scatter / np.outer(self.spreads, self.spreads)
        # Likelihoods are those of the columns in their own units.
        self.unit_terms = np.zeros(len(self.names))
        if self.rule.bge:
            scatter = scatter * max(1 - 1 / self.total, 0) + BGE_SCALE * np.eye(len(scatter))
        else:
            self.unit_terms[continuous] = -self.total * np.log(self.spreads)
        columns = np.where(continuous, np.cumsum(continuous) - 1, -1)
        self.whole = Groups(np.array([self.total]), scatter[None], columns)

    def fill(self, families: Families, scores: Floats) -> None:
        def fill_span(span: tuple[int, int]) -> None:
            rows = slice(*span)
            score_regressions(self.rule, self.whole, self.unit_terms, families.part(rows), scores[rows])

        for_each(fill_span, spans(len(scores), 1 + 50_000 // len(self.names)))

    def ceiling(self, children: Ints, parents: Flags) -> Floats:
        if self.rule.bge or self.arc_penalty < 0:
            return super().ceiling(children, parents)
        n, each = len(self.names), self.rule.parameter_penalty + self.arc_penalty
        saturated = self.local(np.arange(n), ~np.eye(n, dtype=bool)) + each * (n - 1)
        return saturated[children] - each * (parents.sum(axis=1) + 1)


@kernel(reassociate=True)
def score_regressions(
    rule: Rule, groups: Groups, unit_terms: Floats, families: Families, scores: Floats
) -> None:
    """Score each family, and it with each continuous candidate toggled. Discrete parents made the groups."""
    n = len(groups.columns)
    members, others = np.empty(n, np.int64), np.empty(n, np.int64)
    for index in range(len(scores)):
        child, k, extra, arcs = families.children[index], 0, 0, 0
        for variable in range(n):
            arcs += families.parents[index, variable]
            if groups.columns[variable] >= 0 and variable != child:
                if families.parents[index, variable]:
                    members[k] = variable
                    k += 1
                elif families.candidates[index, variable]:
                    others[extra] = variable
                    extra += 1
        members[k] = child
        for place in range(extra):
            members[k + 1 + place] = others[place]
        totals = np.zeros(k + 1 + extra)
        for group in range(len(groups.weights)):
            if groups.weights[group] > 0:
                regress(
                    rule, groups.weights[group], groups.scatter[group], groups.columns, members, k, totals
                )
        for place in range(k + 1 + extra):
            if place == k or families.candidates[index, members[place]]:
                change = (place > k) - (place < k)
                parameters = len(groups.weights) * (k + change + 2)
                penalty = rule.parameter_penalty * parameters + rule.arc_penalty * (arcs + change)
                scores[index, members[place]] = totals[place] - penalty + unit_terms[child]


@kernel(reassociate=True)
def regress(
    rule: Rule, weight: float, scatter: Floats, columns: Ints, members: Ints, k: int, totals: Floats
) -> None:
    """Add one group's fit to `totals`, which like `members` runs over k parents, the child and the candidates.

    The rows of `factor` are the Cholesky factor of the parents' scatter, carried on through the other
    members and through an identity matrix, whose columns become the inverse that removals need.
    """
    m, floor = len(totals), LEAST_VARIANCE * weight
    factor, squares, products = np.zeros((k, m + k)), np.zeros(m + k), np.zeros(m + k)
    child, log_determinant = columns[members[k]], 0.0
    for row in range(k):
        for place in range(m):
            factor[row, place] = scatter[columns[members[row]], columns[members[place]]]
        factor[row, m + row] = 1
        for above in range(row):
            shared = factor[above, row]
            for place in range(m + k):
                factor[row, place] -= shared * factor[above, place]
        pivot = factor[row, row]
        scale = 1 / math.sqrt(pivot) if pivot > floor else 0.0  # a collinear parent explains nothing more
        log_determinant += math.log(max(pivot, floor))
        with_child = factor[row, k] * scale
        for place in range(m + k):
            factor[row, place] *= scale
            squares[place] += factor[row, place] ** 2
            products[place] += factor[row, place] * with_child
    residual = scatter[child, child] - squares[k]
    totals[k] += _fit(rule, weight, k, residual, log_determinant, 1.0)
    for place in range(k):
        inverse = squares[m + place]
        loss = products[m + place] ** 2 / inverse if inverse > 0 else 0.0
        totals[place] += _fit(rule, weight, k - 1, residual + loss, log_determinant, inverse)
    for place in range(k + 1, m):
        column = columns[members[place]]
        variance = scatter[column, column] - squares[place]
        gain = (scatter[child, column] - products[place]) ** 2 / variance if variance > floor else 0.0
        totals[place] += _fit(rule, weight, k + 1, residual - gain, log_determinant, variance)


@kernel
def _fit(rule: Rule, weight: float, k: int, residual: float, log_determinant: float, times: float) -> float:
    """The score of a regression on k parents, whose scatter has the determinant exp(log_determinant) × times."""
    if rule.bge:  # Kuipers, Moffa and Heckerman (2014)
        prior, posterior = (3 + k) / 2, (weight + 3 + k) / 2
        constant = math.lgamma(posterior) - math.lgamma(prior) + (k + 1.5) * math.log(BGE_SCALE)
        constant -= 0.5 * (weight * math.log(math.pi) + math.log(1 + weight))
        return constant - posterior * math.log(residual) - 0.5 * (log_determinant + math.log(times))
    # So few rows would fit any line exactly. They get the column's own variance, and no reward.
    variance = max(residual / weight, LEAST_VARIANCE) if weight >= k + 3 else 1.0
    return -0.5 * weight * (math.log(2 * math.pi * variance) + 1)
