"""Numbers as files spell them."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from bayesloom.formats.locating import Misread
from bayesloom.runtime.arrays import Floats


def words(text: str) -> list[str]:
    """The items of a list, however it is bracketed and separated."""
    return text.replace(",", " ").replace("(", " ").replace(")", " ").split()


def numbers(items: Sequence[str]) -> Floats:
    remaining = iter(items)
    try:
        return np.fromiter(map(float, remaining), np.float64, len(items))
    except ValueError:
        wrong = items[-1 - sum(1 for _ in remaining)]
        raise Misread(f"A number is expected in place of {wrong[:40]!r}.", wrong) from None


def centre(text: str) -> tuple[float, float] | None:
    """A point, or the middle of a box given by two corners. A faulty one is no reason to refuse a file."""
    try:
        corners = list(map(float, words(text)))
    except ValueError:
        return None
    if len(corners) not in (2, 4) or not sum(map(abs, corners)) < 1e15:
        return None
    return (corners[0] + corners[-2]) / 2, (corners[1] + corners[-1]) / 2


def spelt(number: SupportsFloat) -> str:
    """The shortest text that reads back as the same number.

    >>> spelt(2.0), spelt(1 / 3), spelt(1e-7)
    ('2', '0.3333333333333333', '1e-07')
    """
    return repr(float(number)).removesuffix(".0")


def spelt_rows(table: Floats, separator: str = " ") -> list[str]:
    """A line for each row along the last axis, with every digit kept."""
    return [separator.join(map(repr, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def nested(rows: Sequence[str], shape: Sequence[int], separator: str) -> str:
    """Rows in brackets, with a level of brackets for each axis.

    >>> nested(["a", "b", "c", "d"], (2, 2), " ")
    '((a b) (c d))'
    """
    for size in reversed(shape):
        rows = [f"({separator.join(rows[start : start + size])})" for start in range(0, len(rows), size)]
    return rows[0]
