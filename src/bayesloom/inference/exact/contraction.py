"""The one hot loop of exact inference: accumulate the products of two tensors into a third."""

import math
from typing import Any

import numpy as np

from bayesloom.runtime.arrays import Array, Flags, Floats
from bayesloom.runtime.kernel import kernel

at = np.uint64  # an unsigned index spares Numba's check for negative ones, which would stop vectorising

Operand = tuple[Any, Any, Any]


@kernel(inline=True)
def log_add(x: float, y: float) -> float:
    high, low = max(x, y), min(x, y)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@kernel(reassociate=True, borrowed=True)
def contract(
    work: Floats,
    offsets: Array,
    step: Any,
    result: Operand,
    first: Operand,
    second: Operand,
    logs: bool,
    stop: Flags,
) -> None:
    """Add `first` × `second` to `result`, in the semiring that `logs` and the step select.

    Each tensor is (start in `work`, row of `offsets`, advance along a run). The same step, with the
    tensors in other roles, is the forward product or either derivative.
    """
    z_start, z_role, z_advances = result
    x_start, x_role, x_advances = first
    y_start, y_role, y_advances = second
    if not x_advances:
        x_start, x_role, x_advances = second
        y_start, y_role, y_advances = first
    z_offsets, x_offsets, y_offsets = offsets[z_role], offsets[x_role], offsets[y_role]
    run, inner, end, maximising = step["run"], step["inner"], step["end"], step["maximising"]
    plain = not logs and not maximising
    for i in range(step["outer"], inner):
        if stop[0]:
            return
        z0, x0, y0 = z_start + z_offsets[at(i)], x_start + x_offsets[at(i)], y_start + y_offsets[at(i)]
        if plain and run == 1:
            for j in range(inner, end):
                z, x, y = z0 + z_offsets[at(j)], x0 + x_offsets[at(j)], y0 + y_offsets[at(j)]
                work[at(z)] += work[at(x)] * work[at(y)]
            continue
        for j in range(inner, end):
            z, x, y = z0 + z_offsets[at(j)], x0 + x_offsets[at(j)], y0 + y_offsets[at(j)]
            if not plain:
                for _ in range(run):
                    term = work[at(x)] + work[at(y)] if logs else work[at(x)] * work[at(y)]
                    work[at(z)] = max(work[at(z)], term) if maximising else log_add(work[at(z)], term)
                    z, x, y = z + z_advances, x + x_advances, y + y_advances
            elif not z_advances:
                total = 0.0
                for k in range(run):
                    total += work[at(x + k)] * work[at(y + k)]
                work[at(z)] += total
            elif y_advances:
                for k in range(run):
                    work[at(z + k)] += work[at(x + k)] * work[at(y + k)]
            elif work[at(y)] != 0:  # large networks are often half zeros
                weight = work[at(y)]
                for k in range(run):
                    work[at(z + k)] += weight * work[at(x + k)]
