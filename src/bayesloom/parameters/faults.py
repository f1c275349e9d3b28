"""Finding the first row of a table that fails a test, wherever the rows are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.runtime.arrays import Flags


@dataclass(frozen=True)
class _Found:
    rows: int
    first: tuple[int, Dataset] | None

    def __add__(self, later: "_Found") -> "_Found":
        moved = later.first and (self.rows + later.first[0], later.first[1])
        return _Found(self.rows + later.rows, self.first or moved)


def first_fault(source: Source, faulty: Callable[[Dataset], Flags]) -> tuple[int, Dataset] | None:
    """The number, counting from 1, and the cells of the first row that a picklable test flags."""
    return source.sum(partial(_find, faulty)).first


def _find(faulty: Callable[[Dataset], Flags], data: Dataset) -> _Found:
    rows = np.flatnonzero(faulty(data))[:1]
    return _Found(data.rows, (int(rows[0]) + 1, data.take(rows)) if len(rows) else None)
