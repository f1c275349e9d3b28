"""Filling the gaps of many rows by sampling, where exact inference costs too much."""

import numpy as np

from bayesloom.data.dataset import MISSING
from bayesloom.inference.reduction import log_of
from bayesloom.inference.sampling.forward import Cascade, cumulated, draw_forward
from bayesloom.inference.sampling.sweeps import Sites, branch, sites_of, sweep, walker_at
from bayesloom.inference.walks import parents_first, score
from bayesloom.model.flat import Flat
from bayesloom.runtime.arrays import Codes, Floats
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.random import random_key
from bayesloom.runtime.threads import for_each, spans

_CANDIDATES = 16
_WORK_OF_A_CALL = 20_000_000


def complete_rows(
    flat: Flat, codes: Codes, seed: int, sweeps: int, values: Floats | None = None, start: Codes | None = None
) -> Codes:
    """Complete each row of `codes` (a network's first variables, rows) by an approximate posterior draw.

    Each row has a chain of its own, which begins at `start` or else at one of a few likelihood-weighted
    cases, and takes `sweeps` Gibbs sweeps over the gaps. `values` stands in for `flat.values`.
    """
    flat = flat if values is None else flat._replace(values=np.array(values, np.float64))
    sites = sites_of(flat._replace(values=log_of(flat.values)))
    cascade = Cascade(cumulated(flat), parents_first(flat))
    given = np.full((len(flat.cardinalities), codes.shape[1]), MISSING, np.int16)
    given[: len(codes)] = codes
    completed = np.empty_like(given)

    def fill(span: tuple[int, int]) -> None:
        rows, key = slice(*span), random_key(seed, span[0])
        known = given[:, rows].copy()
        cases = _weighted_start(cascade, sites.logs, known, key) if start is None else start[:, rows]
        cases = np.array(cases.T, np.int16, order="C")
        _sweep_gaps(sites, known, cases, sweeps, key)
        completed[:, rows] = cases.T

    for_each(fill, spans(codes.shape[1], max(_WORK_OF_A_CALL // (sites.work * (sweeps + 4)), 1)))
    return completed


def _weighted_start(cascade: Cascade, logs: Flat, known: Codes, key: np.uint64) -> Codes:
    rows, cases = known.shape[1], np.tile(known, _CANDIDATES)
    draw_forward(cascade, ~key, cases)
    luck: Floats = np.random.default_rng(key).gumbel(size=(cases.shape[1],))
    for variable in np.flatnonzero(known.max(axis=1) >= 0):
        own = logs._replace(
            scope_starts=logs.scope_starts[variable : variable + 2],
            table_starts=logs.table_starts[variable : variable + 1],
        )
        luck += score(own, cases) * np.tile(known[variable] >= 0, _CANDIDATES)
    return cases[:, luck.reshape(_CANDIDATES, rows).argmax(axis=0) * rows + np.arange(rows)]


@kernel
def _sweep_gaps(sites: Sites, known: Codes, cases: Codes, sweeps: int, key: np.uint64) -> None:
    """`known` is (variables, rows), and `cases` (rows, variables)."""
    gaps = np.empty(len(known), np.int64)
    for row in range(len(cases)):
        count = 0
        for variable in range(len(known)):
            gaps[count] = variable
            count += known[variable, row] < 0
        walker = walker_at(sites.logs, cases[row], sites.logs.values)
        for step in range(sweeps):
            sweep(sites, walker, gaps[:count], 1.0, branch(branch(key, row), step))
