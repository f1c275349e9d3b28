"""Columns as they come from any kind of table, before their variables are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bayesloom.data.variable import MOST_STATES
from bayesloom.runtime.arrays import Array, Floats
from bayesloom.runtime.kernel import kernel

FEW_NUMBERS = 10  # as many different whole numbers as may be codes for categories
MANY_NUMERALS = 100  # past this many different numbers written as text, their spelling no longer matters
_SMALL = 127

Form: TypeAlias = Literal["labels", "numbers", "either"]


class Labels(NamedTuple):
    """A column of repeated values: cell i is `labels[codes[i]]`.

    A code of −1, or one past the last label, is a gap. `declared` says that the labels and their order
    belong to the column's type, whether or not they all occur.
    """

    codes: Array
    labels: Sequence[Any]
    declared: bool = False


class Numbers(NamedTuple):
    """A column of many different numbers; NaN is a gap. The cells at `word_rows` hold `words` instead."""

    values: Array
    word_rows: Array | None = None
    words: Labels | None = None


class Unusable(NamedTuple):
    """A column that cannot be a variable. `holds` says what is in it."""

    holds: str


DATES = Unusable("dates or times")
FREE_TEXT = Unusable(f"more than {MOST_STATES:,} different labels")

Column: TypeAlias = Labels | Numbers | Unusable


@dataclass(frozen=True)
class Request:
    """The columns wanted, each in some form. `few` is as many different numbers as are worth listing.

    `keep` asks a file for all its columns, as they are written, and `blank_rows` for its rows of only gaps.
    """

    forms: Mapping[str, Form]
    few: int = FEW_NUMBERS
    keep: bool = False
    blank_rows: bool = False


class Origin(NamedTuple):
    """Where some rows come from, and how many came before them there.

    In a `textual` origin, such as a CSV file, numbers are not told from text by their type. `lines` has
    the line of each row in such a file.
    """

    name: str | None = None
    start: int = 0
    textual: bool = False
    lines: Sequence[int] | None = None

    def after(self, rows: int) -> "Origin":
        return self._replace(start=self.start + rows, lines=None if self.lines is None else self.lines[rows:])

    def place(self, row: int) -> str:
        if self.name is None:
            return f"row {self.start + row} (counting from 0)"
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"row {self.start + row + 1} of {self.name}{line}"


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows of a table. `block`, if any, is an array of just the columns, which a dataset may take over."""

    columns: Mapping[str, Column]
    rows: int
    origin: Origin
    weights: Floats | None = None
    block: Floats | None = None

    @property
    def bytes(self) -> int:
        return sum(column[0].nbytes for column in self.columns.values() if not isinstance(column, Unusable))


def for_kernel(array: Array) -> Array:
    """A contiguous, read-only view: frames hand out both writable arrays and not, and each would compile."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def narrowed(codes: Array, labels: int) -> Array:
    """Codes in the fewest bytes that hold them."""
    kind = np.dtype(np.int8 if labels <= _SMALL else np.int16 if labels < 2**15 else np.int32)
    return codes.view(kind) if codes.itemsize == kind.itemsize else codes.astype(kind)


def number_column(values: Array, form: Form, few: int = FEW_NUMBERS) -> Labels | Numbers:
    """A numeric array as labels, if those are asked for or it has no more than `few` different values."""
    if values.dtype == bool:
        return Labels(values.view(np.int8), (False, True))
    if form == "numbers":
        return Numbers(values)
    if not values.dtype.isnative or values.dtype.char in "eg":  # types that kernels do not take
        values = values.astype(np.float64)
    codes = np.empty(len(values), np.int8)
    if (top := _copy_small(for_kernel(values), codes)) < _SMALL:
        return Labels(codes, range(top + 1))
    if form == "either" and len(np.unique(values[:256])) > few + 1:
        return Numbers(values)
    distinct = np.unique(values)
    distinct = distinct[distinct == distinct]
    if form == "either" and len(distinct) > few:
        return Numbers(values)
    # Through text, so that 0.1 in single precision is 0.1. NaN sorts last, which is the code of a gap.
    labels = (distinct.astype(str).astype(float) if values.dtype == np.float32 else distinct).tolist()
    return Labels(narrowed(np.searchsorted(distinct, values), len(labels)), labels)


@kernel
def _copy_small(values: Array, codes: Array) -> int:
    """Copy whole numbers from 0 to 126 as they are and NaN as −1, and return the largest; else 127."""
    top = -1
    for start in range(0, len(values), 1024):
        some, some_codes = values[start : start + 1024], codes[start : start + 1024]
        for row in range(len(some)):
            value = some[row]
            code = np.int8(value) if (value >= 0) & (value < _SMALL) else np.int8(-1)
            some_codes[row] = code
            top = max(top, int(code) if (value != value) | ((code >= 0) & (code == value)) else _SMALL)
        if top == _SMALL:
            break
    return top
