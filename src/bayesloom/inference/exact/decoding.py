"""From the root back to the leaves, choosing each step's eliminated states: the best, or at random."""

import math
from typing import NamedTuple

import numpy as np

from bayesloom.inference.exact.contraction import log_add
from bayesloom.inference.exact.program import Program
from bayesloom.inference.exact.propagation import Rows, collect, log_root, new_scaling
from bayesloom.runtime.arrays import Codes, Floats
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.random import uniform


class Completions(NamedTuple):
    """codes: (variables, rows × repeats), with a row's repeats side by side. log_totals: (rows,).

    With `drawing`, states are drawn from the posterior by the stream `key`. Otherwise the maximised
    variables get their best states.
    """

    codes: Codes
    log_totals: Floats
    drawing: bool
    key: np.uint64


@kernel
def decode(program: Program, work: Floats, rows: Rows, results: Completions, start: int, stop: int) -> None:
    """Complete rows `start:stop`. An impossible row is left as it is."""
    scaling, lanes = new_scaling(program), program.tensors[-1]["lanes"]
    repeats = results.codes.shape[1] // len(results.log_totals)
    for first in range(start, stop, lanes):
        used = min(lanes, stop - first)
        for logs in (False, True):
            if collect(program, work, rows, scaling, first, used, logs):
                break
        for lane in range(used):
            results.log_totals[first + lane] = log_root(program, work, scaling, lane, logs)
            if results.log_totals[first + lane] > -math.inf:
                for column in range((first + lane) * repeats, (first + lane + 1) * repeats):
                    if not rows.stop[0]:
                        _trace_back(program, work, results, lane, column, logs)


@kernel(borrowed=True)
def _trace_back(
    program: Program, work: Floats, results: Completions, lane: int, column: int, logs: bool
) -> None:
    axes, codes = program.axes, results.codes
    key = results.key + np.uint64(column) * np.uint64(0xD1B54A32D192ED03)
    counter = 0
    for index in range(len(program.steps) - 1, -1, -1):
        step = program.steps[index]
        if not (results.drawing or step["maximising"]):
            continue
        a, b = program.tensors[step["a"]], program.tensors[step["b"]]
        x, y = a["start"] + lane % a["lanes"], b["start"] + lane % b["lanes"]
        for i in range(step["axes"], step["last_axis"]):
            if axes[i]["out"]:
                x += axes[i]["a"] * codes[axes[i]["variable"], column]
                y += axes[i]["b"] * codes[axes[i]["variable"], column]
            else:
                codes[axes[i]["variable"], column] = 0
        chosen, total = 0, -math.inf if logs else 0.0
        for term in range(step["terms"] if step["terms"] > 1 else 0):
            weight = work[x] + work[y] if logs else work[x] * work[y]
            if results.drawing:  # a reservoir of one
                total, counter = log_add(total, weight) if logs else total + weight, counter + 1
                if uniform(key, counter) < (math.exp(weight - total) if logs else weight / total):
                    chosen = term
            elif weight > total:
                chosen, total = term, weight
            for i in range(step["axes"], step["last_axis"]):  # count on through the eliminated states
                axis = axes[i]
                if not axis["out"]:
                    state = codes[axis["variable"], column]
                    move = 1 if state + 1 < axis["states"] else -state
                    codes[axis["variable"], column] = state + move
                    x, y = x + move * axis["a"], y + move * axis["b"]
                    if move == 1:
                        break
        for i in range(step["axes"], step["last_axis"] if chosen else 0):
            if not axes[i]["out"]:
                chosen, codes[axes[i]["variable"], column] = divmod(chosen, axes[i]["states"])
