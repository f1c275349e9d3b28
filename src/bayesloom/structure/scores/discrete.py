"""Scores of discrete families, from their counts."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel
from bayesloom.stats.extensions import ExtensionCounter, Families
from bayesloom.structure.scores.scorer import Score, Scorer

LIKELIHOOD, QNML, K2, BDEU, BDS = range(5)
FORMULAS = {"qnml": QNML, "k2": K2, "bdeu": BDEU, "bds": BDS}
MOST_CELLS = 1 << 20  # in a candidate family's table
MOST_CELLS_IN_ALL = 1 << 24  # in the tables of one family with each other variable


class Rule(NamedTuple):
    """A score for kernels. `n_log_n` and `regrets` are look-up tables, by count and by number of cells."""

    formula: int
    parameter_penalty: float
    arc_penalty: float
    prior: float
    total: float
    n_log_n: Floats
    regrets: Floats


@cache
def _n_log_n() -> Floats:
    counts = np.arange(1 << 15, dtype=np.float64)
    return counts * np.log(np.maximum(counts, 1))


class DiscreteScorer(Scorer):
    """Scores discrete families. A candidate is ruled out if its table would be too large to hold, or if even
    a perfect fit could not pay `least_penalty` for each of its parameters."""

    def __init__(self, source: Source, score: Score, least_penalty: float) -> None:
        super().__init__(source, score)
        self.counter = ExtensionCounter(source, self.names)
        formula = FORMULAS.get(score.name, LIKELIHOOD)
        penalties = score.parameter_penalty, self.arc_penalty
        regrets = _exact_regrets(self.total) if formula == QNML else np.zeros(2)
        self.rule = Rule(formula, *penalties, score.equivalent_sample_size, self.total, _n_log_n(), regrets)
        n = len(self.names)
        self.most_cells = np.full(n, float(min(MOST_CELLS, MOST_CELLS_IN_ALL // n)))
        if least_penalty > 0 and self.arc_penalty >= 0:
            states = np.maximum(self.sizes, 2)
            combinations = self.total * np.log(states) / (least_penalty * (states - 1)) + 1
            self.most_cells = np.minimum(self.most_cells, combinations * states)

    def fill(self, families: Families, scores: Floats) -> None:
        def consume(rows: slice, some: Families, tables: Floats) -> None:
            _score_tables(self.rule, self.sizes, some, tables, scores[rows])

        self.counter.visit(families, self.most_cells, consume)

    def ceiling(self, children: Ints, parents: Flags) -> Floats:
        if self.rule.formula != LIKELIHOOD or self.arc_penalty < 0:
            return super().ceiling(children, parents)
        combinations = np.exp(parents @ np.log(np.maximum(self.sizes, 1)))
        return -self.rule.parameter_penalty * 2 * combinations * (self.sizes[children] - 1)


@kernel
def _score_tables(rule: Rule, sizes: Ints, families: Families, tables: Floats, scores: Floats) -> None:
    """Score what `ExtensionCounter` counted. A family less a parent comes from summing that parent out."""
    start = 0
    for index in range(len(scores)):
        child, parents = families.children[index], 0
        states = cells = sizes[child]
        for variable in range(len(sizes)):
            if families.parents[index, variable]:
                cells *= sizes[variable]
                parents += 1
        own, start, inner = start, start + cells, cells
        penalty = rule.arc_penalty * parents
        scores[index, child] = _local(rule, tables, own, cells, states) - penalty
        smaller = np.empty(cells)
        for variable in range(len(sizes)):
            size = sizes[variable]
            if families.parents[index, variable]:
                inner //= size
                if families.candidates[index, variable]:
                    for outer in range(cells // (size * inner)):
                        for cell in range(inner):
                            count = 0.0
                            for state in range(size):
                                count += tables[own + (outer * size + state) * inner + cell]
                            smaller[outer * inner + cell] = count
                    local = _local(rule, smaller, np.int64(0), cells // size, states)  # type: ignore[arg-type]
                    scores[index, variable] = local - penalty + rule.arc_penalty
            elif families.candidates[index, variable]:
                local = _local(rule, tables, start, cells * size, states)
                scores[index, variable] = local - penalty - rule.arc_penalty
                start += cells * size


@kernel
def _local(rule: Rule, counts: Floats, start: int, cells: int, states: int) -> float:
    """The score of the table (parent combinations, states) that begins at `counts[start]`."""
    combinations = cells // states
    if rule.formula >= K2:
        return _dirichlet(rule.formula, rule.prior, counts[start : start + cells], states)
    table, joint, margin = rule.n_log_n, 0.0, 0.0
    for combination in range(combinations):
        total = 0.0
        for state in range(states):
            count = counts[np.uint64(start + combination * states + state)]
            total += count
            whole = np.int64(count)
            joint += (
                table[np.uint64(whole)] if whole == count and whole < len(table) else count * math.log(count)
            )
        whole = np.int64(total)
        margin += (
            table[np.uint64(whole)] if whole == total and whole < len(table) else total * math.log(total)
        )
    if rule.formula == QNML:
        return joint - margin - _regret(rule, cells) + _regret(rule, combinations)
    return joint - margin - rule.parameter_penalty * (cells - combinations)


@kernel
def _dirichlet(formula: int, prior: float, counts: Floats, states: int) -> float:
    """The marginal likelihood. K2 puts 1 in each cell; BDeu shares `prior` among all, BDs among seen rows."""
    combinations = seen = len(counts) // states
    if formula == BDS:
        for combination in range(combinations):
            total = 0.0
            for state in range(states):
                total += counts[combination * states + state]
            seen -= total == 0
    each = 1.0 if formula == K2 else prior / (seen * states)
    cell_base, row_base, score = math.lgamma(each), math.lgamma(each * states), 0.0
    for combination in range(combinations):
        total = 0.0
        for state in range(states):
            count = counts[combination * states + state]
            if count > 0:
                total += count
                score += math.lgamma(each + count) - cell_base
        if total > 0:
            score -= math.lgamma(each * states + total) - row_base
    return score


@kernel
def _regret(rule: Rule, cells: int) -> float:
    """The multinomial's minimax regret: exact where that is known, else the lesser of the expansions for
    many rows (Szpankowski 2001) and for many cells (Szpankowski and Weinberger 2012)."""
    if cells < len(rule.regrets):
        return rule.regrets[cells]
    rows, half = rule.total, cells / 2
    gammas = cells * math.exp(math.lgamma(half) - math.lgamma(half - 0.5)) / 3
    many_rows = (half - 0.5) * math.log(rows / 2) + math.log(math.pi) / 2 - math.lgamma(half)
    many_rows += (
        gammas * math.sqrt(2 / rows) + ((3 + cells * (cells - 2.0) * (2 * cells + 1)) / 36 - gammas**2) / rows
    )
    ratio = cells / rows
    root = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    many_cells = (
        rows * (math.log(ratio) + (ratio + 2) * math.log(root) - 1 / root) - math.log(root + 2 / ratio) / 2
    )
    return min(many_rows, many_cells)


def _exact_regrets(total: float) -> Floats:
    """Regrets of 0 to 100 cells for up to 1,000 rows, by the recurrence of Kontkanen and Myllymäki (2007)."""
    rows = round(total)
    if rows != total or rows > 1000:
        return np.zeros(2)
    sums = [1.0, 1.0, 1 + np.cumprod(np.arange(rows, 0, -1) / rows).sum()]
    for cells in range(3, 101):
        sums.append(sums[-1] + rows / (cells - 2) * sums[-2])
    return np.log(sums)
