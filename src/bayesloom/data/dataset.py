"""A table in memory, encoded for kernels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesloom.data.duplicates import find_duplicates
from bayesloom.data.source import Source, Total
from bayesloom.data.variable import Variables
from bayesloom.runtime.arrays import Array, Codes, Floats, Ints

MISSING = -1


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Source):
    """Columns of codes and numbers. Every array is C-contiguous and writable, so kernels compile once.

    codes: (discrete variables, rows), in the order of `variables.discrete`; −1 is a gap.
    values: (continuous variables, rows), in the order of `variables.continuous`; NaN is a gap.
    weights: (rows,), or None where each row counts once.
    """

    variables: Variables
    codes: Codes
    values: Floats
    weights: Floats | None = None

    @property
    def rows(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    @cached_property
    def gaps(self) -> Mapping[str, int]:
        counts = {name: int(np.count_nonzero(self.missing(name))) for name in self.variables.names}
        return {name: count for name, count in counts.items() if count}

    def sum(self, statistic: Callable[["Dataset"], Total]) -> Total:
        return statistic(self)

    def mapped(self, function: Callable[["Dataset"], "Dataset"], variables: Variables) -> "Dataset":
        return function(self)

    def subsample(self, most: int, seed: int = 0) -> "Dataset":
        return self if self.rows <= most else self.take(chosen_rows(self.rows, most, seed))

    def distinct(self) -> tuple["Dataset", Ints]:
        """Each different row once, weighted by all its copies; and for each row here, its position there."""
        firsts, positions = find_duplicates(self.codes, self.values)
        weights = np.bincount(positions, self.weights, len(firsts)).astype(np.float64)
        return self.take(firsts).weighted(weights), positions

    def column(self, name: str) -> Array:
        """One variable's codes or numbers."""
        if self.variables[name].discrete:
            return self.codes[self.variables.discrete.position(name)]
        return self.values[self.variables.continuous.position(name)]

    def missing(self, name: str) -> Array:
        """Which rows have a gap in this column."""
        column = self.column(name)
        return column < 0 if self.variables[name].discrete else np.isnan(column)

    def take(self, rows: Array | slice) -> "Dataset":
        """Some rows, by position, mask or slice."""
        weights = None if self.weights is None else self.weights[rows]
        codes: Any
        values: Any
        if isinstance(rows, slice):
            codes, values = (np.ascontiguousarray(block[:, rows]) for block in (self.codes, self.values))
        else:
            rows = np.asarray(rows)
            positions = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
            codes, values = (block.take(positions, axis=1) for block in (self.codes, self.values))
        return Dataset(self.variables, codes, values, weights)

    def select(self, names: Iterable[str]) -> "Dataset":
        """Some columns, in the order named."""
        variables = Variables(self.variables[name] for name in names)
        codes = self.codes[[self.variables.discrete.position(name) for name in variables.discrete.names]]
        values = self.values[
            [self.variables.continuous.position(name) for name in variables.continuous.names]
        ]
        return Dataset(variables, codes, values, self.weights)

    def weighted(self, weights: Floats | None) -> "Dataset":
        """The same rows with other weights."""
        return replace(self, weights=weights)

    def __repr__(self) -> str:
        return f"<Dataset of {self.rows:,} rows and {len(self.variables):,} variables>"


def chosen_rows(rows: int, most: int, seed: int) -> Ints:
    """The positions of a subsample, which are the same wherever the rows are kept."""
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """The rows of one or more datasets with the same variables."""
    codes, values = np.hstack([part.codes for part in parts]), np.hstack([part.values for part in parts])
    if all(part.weights is None for part in parts):
        return Dataset(parts[0].variables, codes, values)
    weights = np.hstack([np.ones(part.rows) if part.weights is None else part.weights for part in parts])
    return Dataset(parts[0].variables, codes, values, weights)
