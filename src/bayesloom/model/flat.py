"""The form in which kernels see a discrete model: a product of tables, in a few flat arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesloom.runtime.arrays import Floats, Ints, starts_of


class Flat(NamedTuple):
    """Variables and factors by number. Treat the arrays as read-only.

    cardinalities: (variables,).
    scope_starts: (factors + 1,); factor f is over `scopes[scope_starts[f]:scope_starts[f + 1]]`.
    table_starts: (factors,); its table begins at `values[table_starts[f]]`, with the last variable
        changing fastest. Factors may share a table.
    directed: factor v is the conditional distribution of variable v, which is last in its scope.
    """

    cardinalities: Ints
    scope_starts: Ints
    scopes: Ints
    table_starts: Ints
    values: Floats
    directed: bool

    def scope(self, factor: int) -> Ints:
        return self.scopes[self.scope_starts[factor] : self.scope_starts[factor + 1]]

    def table(self, factor: int, values: Floats | None = None) -> Floats:
        """A view of a factor's table, or of its part of another array laid out like `values`."""
        shape, start = self.cardinalities[self.scope(factor)], self.table_starts[factor]
        return (self.values if values is None else values)[start : start + shape.prod()].reshape(shape)


def flatten(
    cardinalities: ArrayLike, scopes: Sequence[Sequence[int]], tables: Sequence[Floats], directed: bool
) -> Flat:
    return Flat(
        np.array(cardinalities, np.int64),
        starts_of([len(scope) for scope in scopes]),
        np.fromiter(chain.from_iterable(scopes), np.int64),
        starts_of([table.size for table in tables])[:-1],
        np.concatenate([np.empty(0), *(table.ravel() for table in tables)]),
        directed,
    )
