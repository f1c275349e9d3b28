"""Markov random fields."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

from bayesloom.data.variable import Variable, Variables
from bayesloom.errors import ModelError, listing
from bayesloom.model.display import Displayed
from bayesloom.model.factor import Factor
from bayesloom.model.flat import Flat, flatten
from bayesloom.model.network import BayesNet
from bayesloom.model.node import Immutable


class FactorGraph(Immutable, Displayed):
    """A distribution proportional to a product of factors.

    `variables` fixes the order of the variables, and may add some that are in no factor. A query's
    `log_evidence` is the log of the partition function over the states that the evidence allows.

    >>> field = bl.FactorGraph([bl.Factor(["A", "B"], [[0, 3], [2, 2]])])
    >>> round(bl.query(field)["A"][1], 4)
    0.5714
    """

    variables: Variables
    flat: Flat
    discrete = True

    def __init__(self, factors: Iterable[Factor], variables: Iterable[Variable] = ()) -> None:
        factors, variables = list(factors), list(variables)
        if not all(isinstance(variable, Variable) for variable in variables):
            raise ModelError("A factor graph's `variables` must each be a Variable, with a name and states.")
        known = {variable.name: variable for variable in Variables(variables)}
        for factor in factors:
            if not isinstance(factor, Factor):
                raise ModelError(f"A factor graph is built from Factors, not {factor!r}.")
            for variable in factor.variables:
                first = known.setdefault(variable.name, variable)
                if first.states != variable.states:
                    raise ModelError(
                        f"{variable.name!r} has the states {listing(first.states)} in one place and "
                        f"{listing(variable.states)} in another."
                    )
        ordered = Variables(known.values())
        if len(ordered.continuous):
            raise ModelError(f"A factor graph needs states for {listing(ordered.continuous.names)}.")
        scopes = [[ordered.position(name) for name in factor.names] for factor in factors]
        tables = [factor.values for factor in factors]
        self._set(variables=ordered, flat=flatten(ordered.cardinalities, scopes, tables, directed=False))

    @classmethod
    def from_flat(cls, variables: Variables, flat: Flat) -> "FactorGraph":
        """Wrap arrays that the caller has validated, with no Python object for each factor."""
        graph = cls.__new__(cls)
        graph._set(variables=variables, flat=flat._replace(directed=False))
        return graph

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(
            Factor(map(self.variables.at, self.flat.scope(index).tolist()), self.flat.table(index))
            for index in range(len(self.flat.table_starts))
        )

    @cached_property
    def compiled(self) -> dict[Any, Any]:
        """Where inference keeps what it has worked out about this model, such as plans."""
        return {}

    def __contains__(self, name: object) -> bool:
        return name in self.variables

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables.names)

    def __len__(self) -> int:
        return len(self.variables)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FactorGraph) and (self.variables, self.factors) == (
            other.variables,
            other.factors,
        )

    def __hash__(self) -> int:
        return hash((len(self), len(self.flat.table_starts)))

    def __getstate__(self) -> dict[str, Any]:
        return {"variables": self.variables, "flat": self.flat}

    def __repr__(self) -> str:
        return f"<FactorGraph of {len(self):,} variables and {len(self.flat.table_starts):,} factors>"


Model: TypeAlias = BayesNet | FactorGraph
