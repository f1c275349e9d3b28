"""Search over orders of the variables."""

import os
import numpy as np

from bayesloom.runtime.arrays import Flags
from bayesloom.runtime.progress import progress
from bayesloom.structure.problem import Problem, parent_sets
from bayesloom.structure.searches.insertion import CHOSEN, Walk, choose_parents, explore
from bayesloom.structure.searches.pool import Pool
import time

P = dict(trials=2, per=3, patience=5, kind=3, restrict=1)
LOG = []


def order_search(problem: Problem) -> Flags:
    scorer, n = problem.scorer, len(problem.start)
    pool, everyone = Pool(n), np.arange(n)
    order = np.array(list(parent_sets(problem.start)))
    state = np.array([order, np.argsort(order), everyone])
    random = np.random.default_rng(problem.seed).integers(1 << 62, size=1)
    children, parents = everyone, problem.constraints.required
    if (problem.start != parents).any():
        children, parents = np.tile(everyone, 2), np.vstack([parents, problem.start])
    candidates = problem.constraints.candidates(children, parents)
    best, stale = -np.inf, 0
    T = [0, 0, 0]
    ex = 0
    rounds = 0
    with progress("Searching") as advance:
        while True:
            t0 = time.perf_counter()
            if len(children):
                scores = scorer.toggled(children, parents, candidates)
                t1 = time.perf_counter()
                T[0] += t1 - t0
                t0 = t1
                pool.add(children, parents, scores, scorer.tolerance)
                index = pool.sort()
            ex += len(children)
            rounds += 1
            t1 = time.perf_counter()
            T[1] += t1 - t0
            t0 = t1
            entries = pool.entries
            choose_parents(entries, index, state)
            walk = Walk(state, np.full(len(entries.scores), np.inf), random, scorer.tolerance)
            explore(entries, index, walk, True, int(P["trials"] * n), P["kind"])
            t1 = time.perf_counter()
            T[2] += t1 - t0
            t0 = t1
            chosen = state[CHOSEN]
            total = entries.scores[chosen].sum()
            stale = 0 if total > best + scorer.tolerance else stale + 1
            best = total
            advance(1)
            if stale >= P["patience"] or problem.out_of_time():
                LOG[:] = [rounds, ex, len(entries.scores), *np.round(T, 3).tolist()]
                return pool.families(chosen)[1]
            whole = chosen[pool.expanded[chosen] < 2]
            pool.expanded[whole] = 2
            wanted = np.flatnonzero((walk.regrets < np.inf) & (pool.expanded == 0))
            wanted = wanted[np.lexsort((walk.regrets[wanted], entries.children[wanted]))]
            owners = entries.children[wanted]
            wanted = wanted[np.arange(len(wanted)) - np.searchsorted(owners, owners) < P["per"]]
            pool.expanded[wanted] = 1
            children, parents = pool.families(np.append(whole, wanted))
            candidates = problem.constraints.candidates(children, parents)
            if P["restrict"]:
                likely = np.zeros((n, n + 1), bool)
                likely[entries.children[:, None], entries.parents] = True
                arcs = pool.families(chosen)[1]
                likely = likely[:, :n] | arcs | arcs.T
                a, b = np.nonzero(arcs)
                np.logical_or.at(likely, b, arcs[a])
                candidates[len(whole) :] &= likely[children[len(whole) :]]
