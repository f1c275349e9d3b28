"""Running a program on a block of rows: collect to the root, then distribute derivatives to the leaves.

The posterior over a leaf's variables is the leaf times the derivative of the log evidence with respect
to it (Darwiche 2003), so one backward pass gives every marginal and every expected count.

Numbers stay linear for speed. Each tensor carries bounds on its entries, and is rescaled only when they
drift far from 1. Scaling cannot save a tensor whose own entries differ by more than a double's range,
so it also carries a bound on what underflow may have cost; if that could show in the answer, the block
runs again in logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesloom.inference.exact.contraction import at, contract
from bayesloom.inference.exact.leaves import PROBE, TABLE
from bayesloom.inference.exact.program import OUT, STAMP, A, B, Program
from bayesloom.inference.exact.tree import UNIT
from bayesloom.runtime.arrays import Codes, Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel

HIGH, LOW, LOST, RESCALED = 0, 1, 2, 3  # the columns of `Scaling.bounds`; LOW bounds what is not zero
_TINY = 1e-300


class Rows(NamedTuple):
    """What differs from call to call.

    values: the tables, with their `extremes`.
    codes: (the first variables, rows), with −1 for a gap.
    factors: (entries, rows), the row factors as logs. weights: (rows,), or empty for ones.
    stop: (1,), set by another thread to abandon the work.
    stamp: if not 0, a number for this pair of program and tables, which need not be loaded twice in a row.
    """

    values: Floats
    extremes: tuple[float, float]
    codes: Codes
    factors: Floats
    weights: Floats
    stop: Flags
    stamp: float = 0.0


class Results(NamedTuple):
    """log_evidence: (rows,). beliefs: (entries, rows), zeroed. counts: like the tables, added to.

    With `derivatives`, `counts` gets the derivatives of the log evidence, not multiplied by the tables.
    With `peaks`, each belief is scaled so that its largest entry is 1, and otherwise its sum.
    """

    log_evidence: Floats
    beliefs: Floats
    counts: Floats
    derivatives: bool
    peaks: bool


class Scaling(NamedTuple):
    """bounds: (tensors, 4). scales: (tensors, lanes). log_scale, shifts: (lanes,)."""

    bounds: Floats
    scales: Floats
    log_scale: Floats
    shifts: Ints


@kernel
def propagate(program: Program, work: Floats, rows: Rows, results: Results, start: int, stop: int) -> None:
    """Answer rows `start:stop`, a block of lanes at a time."""
    scaling = new_scaling(program)
    root = program.tensors[-1]
    for first in range(start, stop, root["lanes"]):
        used = min(root["lanes"], stop - first)
        for logs in (False, True):
            if not collect(program, work, rows, scaling, first, used, logs):
                continue
            for lane in range(used):
                results.log_evidence[first + lane] = log_root(program, work, scaling, lane, logs)
            if root["gradient"] < 0:
                break
            if _distribute(program, work, rows, scaling, first, used, logs):
                _write(program, work, rows, results, scaling, first, used, logs)
                break


@kernel(inline=True)
def new_scaling(program: Program) -> Scaling:
    tensors, lanes = len(program.tensors), program.tensors[-1]["lanes"]
    return Scaling(
        np.empty((tensors, 4)), np.empty((tensors, lanes)), np.empty(lanes), np.empty(lanes, np.int64)
    )


@kernel(inline=True)
def log_root(program: Program, work: Floats, scaling: Scaling, lane: int, logs: bool) -> float:
    value = work[program.tensors[-1]["start"] + lane]
    return (value if logs else _log(value)) + scaling.log_scale[lane]


@kernel(borrowed=True)
def collect(
    program: Program, work: Floats, rows: Rows, scaling: Scaling, first: int, used: int, logs: bool
) -> bool:
    """Compute every tensor for the `used` rows from `first`, and say whether the root can be trusted."""
    tensors, bounds, leaves = program.tensors, scaling.bounds, len(program.leaves)
    _fill(scaling.log_scale, 0, len(scaling.log_scale), 0.0)
    _load(program, work, rows, scaling, first, used, logs)
    for out in range(len(tensors)):
        start, size = tensors[out]["start"], tensors[out]["entries"] * tensors[out]["lanes"]
        if out >= leaves:
            step = program.steps[out - leaves]
            a, b = step["a"], step["b"]
            _fill(work, start, size, -math.inf if logs else 0.0)
            x, y = (tensors[a]["start"], A, step["a_advances"]), (tensors[b]["start"], B, step["b_advances"])
            contract(work, program.offsets, step, (start, OUT, step["advances"]), x, y, logs, rows.stop)
            bounds[out, HIGH] = step["terms"] * bounds[a, HIGH] * bounds[b, HIGH]
            bounds[out, LOW] = bounds[a, LOW] * bounds[b, LOW]
            lost = bounds[a, LOST] * (bounds[b, HIGH] + bounds[b, LOST]) + bounds[b, LOST] * bounds[a, HIGH]
            risk = bounds[out, LOW] < _TINY or bounds[a, LOST] > 0 or bounds[b, LOST] > 0
            bounds[out, LOST] = step["terms"] * (lost + _TINY) if risk and not logs else 0.0
        bounds[out, RESCALED] = not logs and _drifted(bounds[out, HIGH], bounds[out, LOW])
        if bounds[out, RESCALED]:
            _rescale(program, work, scaling, out)
        if not logs and bounds[out, LOST] > bounds[out, HIGH]:
            return False
    trusted = True
    for lane in range(used):
        trusted &= logs or bounds[-1, LOST] <= 1e-15 * work[tensors[-1]["start"] + lane] < math.inf
    return trusted


@kernel(borrowed=True)
def _load(
    program: Program, work: Floats, rows: Rows, scaling: Scaling, first: int, used: int, logs: bool
) -> None:
    """Fill in the leaves. Lanes past the last row repeat it."""
    gather, shifts, bounds, codes = program.gather, scaling.shifts, scaling.bounds, rows.codes
    zero, one = (-math.inf, 0.0) if logs else (0.0, 1.0)
    stamp = 0.0 if logs or _drifted(rows.extremes[0], rows.extremes[1]) else rows.stamp
    loaded = stamp != 0 and work[STAMP] == stamp
    work[STAMP] = stamp
    for index in range(len(program.leaves)):
        leaf, tensor = program.leaves[index], program.tensors[index]
        start, entries, lanes, offsets = tensor["start"], tensor["entries"], tensor["lanes"], leaf["gather"]
        bounds[index, HIGH], bounds[index, LOW], bounds[index, LOST] = 1.0, 1.0, 0.0
        if leaf["kind"] == PROBE:
            variable, filled = leaf["variable"], min(lanes, used)
            if not 0 <= variable < len(codes):
                filled = 0
            for entry in range(entries):
                for lane in range(filled):
                    code = codes[at(variable), at(first + lane)]
                    work[at(start + entry * lanes + lane)] = one if (code < 0) | (code == entry) else zero
                for lane in range(filled, lanes):
                    work[at(start + entry * lanes + lane)] = one
            continue

        _shift(program, index, codes, first, used, leaf["source"], shifts)
        if leaf["kind"] == TABLE:
            bounds[index, HIGH], bounds[index, LOW] = rows.extremes[0], rows.extremes[1]
            if lanes == 1 and loaded and leaf["pins"] == leaf["last_pin"]:
                continue
            if lanes == 1:
                for entry in range(entries):
                    work[at(start + entry)] = rows.values[at(shifts[0] + gather[at(offsets + entry)])]
            else:
                for entry in range(entries):
                    for lane in range(lanes):
                        source = shifts[at(lane)] + gather[at(offsets + entry)]
                        work[at(start + entry * lanes + lane)] = rows.values[at(source)]
            for i in range(start, start + entries * lanes if logs else start):
                work[i] = _log(work[i])
            continue

        least = 0.0
        for lane in range(lanes):
            row, peak = first + min(lane, used - 1), -1e308
            for entry in range(entries):
                peak = max(peak, rows.factors[shifts[lane] + gather[offsets + entry], row])
            peak = peak if peak > -1e308 else 0.0
            scaling.log_scale[lane] += peak
            for entry in range(entries):
                value = rows.factors[shifts[lane] + gather[offsets + entry], row] - peak
                work[start + entry * lanes + lane] = value if logs else math.exp(value)
                least = min(least, value) if value > -math.inf else least
        bounds[index, LOW] = math.exp(least)
        bounds[index, LOST] = _TINY if bounds[index, LOW] < _TINY else 0.0


@kernel(inline=True)
def _shift(
    program: Program, index: int, codes: Codes, first: int, used: int, base: int, shifts: Ints
) -> None:
    """For each lane, where the slice of a leaf's table at its fixed variables' states begins."""
    leaf, lanes = program.leaves[index], program.tensors[index]["lanes"]
    for lane in range(lanes):
        shifts[at(lane)] = base
    for pin in range(leaf["pins"], leaf["last_pin"]):
        variable, stride = program.pins[pin, 0], program.pins[pin, 1]
        for lane in range(lanes):
            shifts[at(lane)] += stride * codes[at(variable), at(first + min(lane, used - 1))]


@kernel(borrowed=True)
def _rescale(program: Program, work: Floats, scaling: Scaling, index: int) -> None:
    """Bring the largest entry of each lane to 1, and measure the smallest."""
    tensor, scales = program.tensors[index], scaling.scales
    start, entries, lanes = tensor["start"], tensor["entries"], tensor["lanes"]
    for lane in range(lanes):
        scales[index, lane] = 0.0
    if lanes == 1:
        scales[index, 0], least = extremes(work[start : start + entries])
    else:
        least = extremes(work[start : start + entries * lanes])[1]
        for entry in range(entries):
            for lane in range(lanes):
                value = work[at(start + entry * lanes + lane)]
                scales[at(index), at(lane)] = max(scales[at(index), at(lane)], value)
    smallest, largest = math.inf, 0.0
    for lane in range(lanes):
        scale = scales[index, lane] = 1 / max(scales[index, lane], _TINY) if scales[index, lane] > 0 else 1.0
        smallest, largest = min(smallest, scale), max(largest, scale)
    for lane in range(len(scaling.log_scale)):
        scaling.log_scale[lane] -= math.log(scales[index, lane % lanes])
    _multiply(work, start, entries, lanes, scales[index])
    bounds = scaling.bounds[index]
    bounds[HIGH], bounds[LOW] = 1.0, min(least * smallest, 1.0)
    bounds[LOST] = bounds[LOST] * largest + (_TINY if bounds[LOW] < _TINY else 0.0)


@kernel(borrowed=True)
def _distribute(
    program: Program, work: Floats, rows: Rows, scaling: Scaling, first: int, used: int, logs: bool
) -> bool:
    """Compute the derivatives of the weighted log evidence, and say whether all came out finite."""
    tensors, leaves, zero = program.tensors, len(program.leaves), -math.inf if logs else 0.0
    root = tensors[-1]
    for lane in range(root["lanes"]):
        weight = 0.0 if lane >= used else rows.weights[first + lane] if len(rows.weights) else 1.0
        value = work[root["start"] + lane]
        work[root["gradient"] + lane] = (
            zero if value == zero else _log(weight) - value if logs else weight / value
        )
    finite = True
    for out in range(len(tensors) - 1, -1, -1):
        gradient, entries, lanes = tensors[out]["gradient"], tensors[out]["entries"], tensors[out]["lanes"]
        if gradient < 0:
            continue
        if out < leaves:
            for i in range(gradient, gradient + entries * lanes):
                finite &= work[at(i)] < math.inf
            continue
        if scaling.bounds[out, RESCALED]:
            _multiply(work, gradient, entries, lanes, scaling.scales[out])
        step = program.steps[out - leaves]
        a, b = (step["a"], A, step["a_advances"]), (step["b"], B, step["b_advances"])
        for (this, role, advances), (other, other_role, other_advances) in ((b, a), (a, b)):
            target = tensors[this]["gradient"]
            if target >= 0:
                _fill(work, target, tensors[this]["entries"] * tensors[this]["lanes"], zero)
                x, y = (
                    (gradient, OUT, step["advances"]),
                    (tensors[other]["start"], other_role, other_advances),
                )
                contract(work, program.offsets, step, (target, role, advances), x, y, logs, rows.stop)
    return finite or logs


@kernel(borrowed=True)
def _write(
    program: Program,
    work: Floats,
    rows: Rows,
    results: Results,
    scaling: Scaling,
    first: int,
    used: int,
    logs: bool,
) -> None:
    """Hand out the posterior of each leaf that has an output."""
    shifts, gather, beliefs, totals = scaling.shifts, program.gather, results.beliefs, scaling.scales[UNIT]
    for index in range(len(program.leaves)):
        leaf, tensor = program.leaves[index], program.tensors[index]
        if leaf["output"] < 0:
            continue
        start, gradient, lanes = tensor["start"], tensor["gradient"], tensor["lanes"]
        counting, size = leaf["kind"] == TABLE, tensor["entries"] * lanes
        if counting and results.derivatives:
            if scaling.bounds[index, RESCALED]:
                _multiply(work, gradient, tensor["entries"], lanes, scaling.scales[index])
        elif logs:
            for i in range(size):
                work[gradient + i] += work[start + i]
        else:
            for i in range(size):
                work[at(gradient + i)] *= work[at(start + i)]
        for i in range(gradient, gradient + size if logs else gradient):
            work[i] = math.exp(min(work[i], 700.0))

        _shift(program, index, rows.codes, first, used, leaf["output"], shifts)
        if counting and lanes == 1:
            for entry in range(size):
                results.counts[at(shifts[0] + gather[at(leaf["gather"] + entry)])] += work[
                    at(gradient + entry)
                ]
            continue
        if not counting:
            _fill(totals, 0, lanes, 5e-324)  # the least double, so that an impossible row gets 0 and not NaN
            for entry in range(tensor["entries"]):
                for lane in range(used):
                    value, total = work[at(gradient + entry * lanes + lane)], totals[at(lane)]
                    totals[at(lane)] = max(total, value) if results.peaks else total + value
        for entry in range(tensor["entries"]):
            offset, source = gather[at(leaf["gather"] + entry)], gradient + entry * lanes
            if counting:
                for lane in range(used):
                    results.counts[at(shifts[at(lane)] + offset)] += work[at(source + lane)]
            elif leaf["pins"] == leaf["last_pin"]:
                place = at(leaf["output"] + offset)
                for lane in range(used):
                    beliefs[place, at(first + lane)] = work[at(source + lane)] / totals[at(lane)]
            else:
                for lane in range(used):
                    place = at(shifts[at(lane)] + offset)
                    beliefs[place, at(first + lane)] = work[at(source + lane)] / totals[at(lane)]


@kernel(inline=True)
def _drifted(high: float, low: float) -> bool:
    return high > 1e60 or low < 1e-140


@kernel(inline=True)
def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


@kernel(inline=True)
def _fill(work: Floats, start: int, size: int, value: float) -> None:
    for i in range(start, start + size):
        work[at(i)] = value


@kernel(borrowed=True)
def _multiply(work: Floats, start: int, entries: int, lanes: int, scales: Floats) -> None:
    if lanes == 1:
        scale = scales[0]
        for i in range(start, start + entries):
            work[at(i)] *= scale
    else:
        for entry in range(entries):
            for lane in range(lanes):
                work[at(start + entry * lanes + lane)] *= scales[at(lane)]


@kernel(borrowed=True)
def extremes(values: Floats) -> tuple[float, float]:
    """The largest of some numbers that are not negative, and the smallest above 0 (at most 1)."""
    # Such doubles sort like their bit patterns, and comparing integers vectorises.
    bits = values.view(np.int64)
    largest, smallest = 0, 0x3FF0000000000000
    for i in range(len(bits)):
        largest = max(largest, bits[i])
        smallest = min(smallest, bits[i] if bits[i] > 0 else 0x3FF0000000000000)
    return np.int64(largest).view(np.float64), np.int64(smallest).view(np.float64)
