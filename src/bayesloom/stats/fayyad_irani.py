"""Supervised discretisation by minimum description length (Fayyad and Irani 1993)."""

import math

import numpy as np

from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel

TIE = 1e-10  # splits whose entropies differ by less, for each row, are tied, and the lowest wins


def mdl_splits(weights: Floats) -> Ints:
    """The cells that begin a new bin, given the weight of each class in each cell: (cells, classes)."""
    running = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=running[1:])
    splits = np.zeros(len(running), np.bool_)
    _split(running, splits)
    return np.flatnonzero(splits[1:-1]) + 1


@kernel
def _entropy(running: Floats, start: int, stop: int) -> tuple[float, float, int]:
    """Of the cells from `start` to `stop`: weight × class entropy, weight, and the classes present."""
    weight, terms, present = 0.0, 0.0, 0
    for state in range(running.shape[1]):
        part = running[stop, state] - running[start, state]
        if part > 0:
            weight += part
            terms += part * math.log(part)
            present += 1
    return (weight * math.log(weight) - terms if present > 1 else 0.0), weight, present


@kernel
def _split(running: Floats, splits: Flags) -> None:
    """Halve the leftmost unfinished bin at its best cut for as long as the gain pays for the cut."""
    start, stop = 0, len(splits) - 1
    splits[stop] = True
    while start < len(splits) - 1:
        stop = start + 1
        while not splits[stop]:
            stop += 1
        whole, weight, k = _entropy(running, start, stop)
        best, least = -1, whole
        for cut in range(start + 1, stop):
            present = 0  # the best cut is never inside a run of one class
            for state in range(running.shape[1]):
                present += running[cut + 1, state] > running[cut - 1, state]
            if present > 1:
                entropy = _entropy(running, start, cut)[0] + _entropy(running, cut, stop)[0]
                if entropy < least - TIE * weight:
                    best, least = cut, entropy
        if best >= 0:
            left, left_weight, left_k = _entropy(running, start, best)
            right, right_weight, right_k = _entropy(running, best, stop)
            codes = k * math.log(3) + math.log1p(-2 * math.exp(-k * math.log(3)))  # log(3^k − 2)
            saved = k * whole / weight - left_k * left / left_weight - right_k * right / right_weight
            if whole - least > math.log(max(weight - 1, 1.0)) + codes - saved:
                splits[best] = True
                continue
        start = stop
