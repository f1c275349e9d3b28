"""Scores of conditional Gaussian networks: a regression for each combination of discrete parents."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Codes, Flags, Floats, Ints, starts_of
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.threads import in_threads, spans
from bayesloom.stats.extensions import Families
from bayesloom.stats.moments import moments
from bayesloom.structure.scores.discrete import DiscreteScorer
from bayesloom.structure.scores.gaussian import GaussianScorer, Groups, Rule, regress, score_regressions
from bayesloom.structure.scores.scorer import Score

MOST_GROUPS = 4096  # combinations of a candidate family's discrete parents
KEPT_NUMBERS = 1 << 23  # in the moments that are remembered, and in the sums that one pass returns


class Columns(NamedTuple):
    """sizes, lines: (n,), each variable's states and its line in `codes` or `values`. means, spreads: (n,)."""

    sizes: Ints
    lines: Ints
    means: Floats
    spreads: Floats


class MixedScorer(GaussianScorer):
    """A discrete child is scored from counts. A continuous one takes its continuous candidates from the
    moments under its discrete parents, and its discrete candidates from sums split by each of them."""

    def __init__(self, source: Source, score: Score) -> None:
        super().__init__(source, score)
        self.source = source
        self.discrete = DiscreteScorer(source, score, score.parameter_penalty)
        kinds = source.variables.continuous, source.variables.discrete
        lines = np.array([kinds[name in kinds[1]].position(name) for name in self.names])
        self.columns = Columns(
            self.sizes, lines, self.means[self.whole.columns], self.spreads[self.whole.columns]
        )
        self.most_groups = min(MOST_GROUPS, KEPT_NUMBERS // len(self.continuous) ** 2, self.total / 3)
        self._groups: dict[bytes, Groups] = {}

    def fill(self, families: Families, scores: Floats) -> None:
        discrete = self.sizes[families.children] > 0
        for rows, fill in ((discrete, self.discrete.fill), (~discrete, self._fill_continuous)):
            if rows.any():
                part = scores[rows]
                fill(families.part(rows), part)
                scores[rows] = part

    def ceiling(self, children: Ints, parents: Flags) -> Floats:
        return np.where(self.sizes[children] > 0, self.discrete.ceiling(children, parents), np.inf)

    def _fill_continuous(self, families: Families, scores: Floats) -> None:
        discrete = self.sizes > 0
        groups = np.where(families.parents & discrete, self.sizes, 1).prod(axis=1)
        affordable = families.parents | (groups[:, None] * self.sizes <= self.most_groups)
        splits = families._replace(candidates=families.candidates & discrete & affordable)
        slopes = (families.parents > discrete).sum(axis=1)
        widths = (slopes + 2) * (slopes + 3) // 2
        # The sums of one family: unsplit, then by each candidate that is not a parent.
        sizes = groups * (1 + (splits.candidates > splits.parents) @ self.sizes) * widths
        numbers = np.cumsum(sizes + groups * len(self.continuous) ** 2) // KEPT_NUMBERS
        starts = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
        for rows in map(slice, starts, starts[1:]):
            sums = self.source.sum(partial(_sums_of_chunk, self.columns, splits.part(rows), sizes[rows]))
            _score_splits(self.rule, self.sizes, self.unit_terms, splits.part(rows), sums, scores[rows])
            self._fill_slopes(families.part(rows), scores[rows])

    def _fill_slopes(self, families: Families, scores: Floats) -> None:
        """Score the continuous candidates."""
        rows = np.flatnonzero(families.candidates[:, self.sizes == 0].any(axis=1)).tolist()
        keys = {row: (families.parents[row] & (self.sizes > 0)).tobytes() for row in rows}
        if sum(known.scatter.size for known in self._groups.values()) > KEPT_NUMBERS:
            self._groups.clear()
        if new := [key for key in dict.fromkeys(keys.values()) if key not in self._groups]:
            asked = [
                ([name for name, flag in zip(self.names, key, strict=True) if flag], self.continuous)
                for key in new
            ]
            for key, found in zip(new, moments(self.source, asked), strict=True):
                scatter = found.scatter.reshape(-1, *found.scatter.shape[-2:]) / np.outer(
                    self.spreads, self.spreads
                )
                self._groups[key] = Groups(found.weight.ravel(), scatter, self.whole.columns)
        for row, key in keys.items():
            one = slice(row, row + 1)
            score_regressions(self.rule, self._groups[key], self.unit_terms, families.part(one), scores[one])


def _sums_of_chunk(columns: Columns, families: Families, sizes: Ints, data: Dataset) -> Floats:
    starts, n = starts_of(sizes), len(columns.sizes)
    weights = np.ones(data.rows) if data.weights is None else data.weights
    block = max(20_000_000 // n, 1024)  # rows in one kernel call
    step = max(20_000 // max(data.rows, 1), 1)  # families in one kernel call

    def summed(job: tuple[tuple[int, int], tuple[int, int]]) -> Floats:
        (first, last), (start, stop) = job
        sums = np.zeros(starts[last] - starts[first])
        _sum_products(
            columns, data.codes, data.values, weights, start, stop, families.part(slice(first, last)), sums
        )
        return sums

    jobs = [(some, rows) for some in spans(len(sizes), step) for rows in spans(data.rows, block)]
    total = np.zeros(starts[-1])
    for ((first, last), _), sums in zip(jobs, in_threads(summed, jobs), strict=True):
        total[starts[first] : starts[last]] += sums
    return total


@kernel
def _sum_products(
    columns: Columns,
    codes: Codes,
    values: Floats,
    weights: Floats,
    start: int,
    stop: int,
    families: Families,
    sums: Floats,
) -> None:
    """Sum the pairwise products of 1, the standardised continuous parents and the child, by group.

    A family's sums are (groups, products), then (candidate states, groups, products) for each candidate.
    """
    sizes, lines, means, spreads = columns
    members, group, offset = np.empty(len(sizes), np.int64), np.empty(512, np.int64), 0
    for index in range(len(families.children)):
        k, groups, states = 0, 1, 1
        for variable in range(len(sizes)):
            if families.parents[index, variable] and sizes[variable] == 0:
                members[k] = variable
                k += 1
            elif families.parents[index, variable]:
                groups *= sizes[variable]
            elif families.candidates[index, variable]:
                states += sizes[variable]
        members[k], width = families.children[index], (k + 2) * (k + 3) // 2
        table = sums[offset : offset + states * groups * width].reshape(states * groups, width)
        offset += table.size
        standard, products = np.ones((k + 2, len(group))), np.empty((len(group), width))
        for first in range(start, stop, len(group)):
            rows, product, line = min(len(group), stop - first), 0, 1
            for i in range(k + 2):
                if i:
                    column, mean = values[lines[members[i - 1]], first:], means[members[i - 1]]
                    scale = 1 / spreads[members[i - 1]]
                    for row in range(rows):
                        standard[i, row] = (column[row] - mean) * scale
                for j in range(i + 1):
                    for row in range(rows):
                        products[row, product] = (
                            weights[np.uint64(first + row)] * standard[i, row] * standard[j, row]
                        )
                    product += 1
            for row in range(rows):
                group[row] = 0
            for variable in range(len(sizes)):
                if families.parents[index, variable] and sizes[variable]:
                    for row in range(rows):
                        group[row] = group[row] * sizes[variable] + codes[lines[variable], first + row]
            _add_rows(products, group[:rows], codes[0, first:], 0, 0, table)
            for variable in range(len(sizes)):
                if families.candidates[index, variable] and not families.parents[index, variable]:
                    _add_rows(
                        products, group[:rows], codes[lines[variable], first:], line * groups, groups, table
                    )
                    line += sizes[variable]


@kernel
def _add_rows(products: Floats, group: Ints, column: Codes, base: int, stride: int, table: Floats) -> None:
    for row in range(len(group)):
        cell = np.uint64(base + column[row] * stride + group[row])
        for product in range(products.shape[1]):
            table[cell, product] += products[row, product]


@kernel
def _score_splits(
    rule: Rule, sizes: Ints, unit_terms: Floats, families: Families, sums: Floats, scores: Floats
) -> None:
    """Score what `_sum_products` summed. A family less a discrete parent comes from summing that parent out."""
    start = 0
    for index in range(len(scores)):
        child, k, groups, arcs = families.children[index], 0, 1, 0
        for variable in range(len(sizes)):
            if families.parents[index, variable]:
                k, groups, arcs = k + (sizes[variable] == 0), groups * max(sizes[variable], 1), arcs + 1
        inner = cells = groups * (k + 2) * (k + 3) // 2
        own, start = sums[start : start + cells], start + cells
        base = unit_terms[child] - rule.arc_penalty * arcs
        scores[index, child] = base + _score_sums(rule, own, k)
        for variable in range(len(sizes)):
            size = sizes[variable]
            if families.parents[index, variable] and size:
                inner //= size
                if families.candidates[index, variable]:
                    smaller = np.zeros(cells // size)
                    for cell in range(cells):
                        smaller[cell // (inner * size) * inner + cell % inner] += own[cell]
                    scores[index, variable] = base + rule.arc_penalty + _score_sums(rule, smaller, k)
            elif families.candidates[index, variable]:
                local = _score_sums(rule, sums[start : start + cells * size], k)
                scores[index, variable] = base - rule.arc_penalty + local
                start += cells * size


@kernel
def _score_sums(rule: Rule, sums: Floats, k: int) -> float:
    width = (k + 2) * (k + 3) // 2
    scatter, members, totals = np.empty((k + 1, k + 1)), np.arange(k + 1), np.zeros(k + 1)
    for first in range(0, len(sums), width):
        if sums[first] > 0:
            for i in range(k + 1):
                row = first + (i + 1) * (i + 2) // 2  # the products with member i begin with its sum
                for j in range(i + 1):
                    mean = sums[first + (j + 1) * (j + 2) // 2] / sums[first]
                    scatter[i, j] = scatter[j, i] = sums[row + 1 + j] - sums[row] * mean
            regress(rule, sums[first], scatter, members, members, k, totals)
    return totals[k] - rule.parameter_penalty * (len(sums) // width) * (k + 2)
