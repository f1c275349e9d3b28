"""Counting how often each small number occurs."""

import numpy as np

from bayesloom.runtime.arrays import Array, Floats
from bayesloom.runtime.kernel import kernel

BLOCK = 4096


@kernel
def tally(codes: Array, weights: Floats, totals: Floats) -> None:
    """Add each row's weight, or 1 if `weights` is empty, to `totals[code]`. Other codes are skipped.

    Adding to one total row after row stalls the processor, and real columns have such runs. So a few totals
    are counted each by a vectorised comparison, and a moderate number in four copies that take turns.
    """
    size, weighted = len(totals), len(weights) > 0
    if not weighted and size * codes.itemsize <= 40:
        for start in range(0, len(codes), BLOCK):
            some = codes[start : start + BLOCK]
            for code in range(size):
                times, sought = np.int16(0), np.int8(code)
                for row in range(len(some)):
                    times = np.int16(times + (some[row] == sought))
                totals[code] += times
    elif 16 * size <= len(codes):
        copies = np.zeros(4 * (size + 1))
        for row in range(len(codes)):
            slot = min(np.uint64(np.int64(codes[row])), np.uint64(size))
            copies[np.uint64(4) * slot + np.uint64(row & 3)] += weights[row] if weighted else 1.0
        for copy in range(4 * size):
            totals[copy // 4] += copies[copy]
    else:
        for row in range(len(codes)):
            if 0 <= codes[row] < size:
                totals[codes[row]] += weights[row] if weighted else 1.0
