"""Names for the few array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int16]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def starts_of(sizes: Any) -> Ints:
    """Where each of several runs begins when they are laid end to end, and then their total.

    >>> starts_of([2, 3]).tolist()
    [0, 2, 5]
    """
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:], dtype=np.int64)
    return starts


def frozen(array: Floats) -> Floats:
    """Make an array that nobody else holds read-only."""
    array.flags.writeable = False
    return array
