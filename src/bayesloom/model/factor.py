"""A table of weights over named discrete variables."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bayesloom.data.variable import State, Variable, Variables
from bayesloom.errors import ModelError, listing
from bayesloom.model.display import Displayed, text_grid
from bayesloom.model.node import Immutable, numbers, row_key, shape_of
from bayesloom.runtime.arrays import Floats


class Factor(Immutable, Displayed):
    """Weights that are not negative, with an axis for each variable.

    `variables` maps names to states; with names alone, the states are 0, 1, and so on.

    >>> agree = bl.Factor({"A": ["x", "y"], "B": ["x", "y"]}, [[3, 1], [1, 3]])
    >>> agree["x", "y"], agree[{"B": "y", "A": "y"}], agree.marginal("A").normalised()["x"]
    (1.0, 3.0, 0.5)
    """

    variables: Variables
    values: Floats

    def __init__(
        self, variables: Mapping[str, Iterable[State]] | Iterable[str | Variable], values: Any
    ) -> None:
        listed: list[Any] = [variables] if isinstance(variables, str) else list(variables)
        over = listing(getattr(item, "name", item) for item in listed)
        array = numbers(values, f"The weights of the factor over {over}")
        if isinstance(variables, Mapping):
            listed = [Variable(name, states) for name, states in variables.items()]  # type: ignore[arg-type]
        elif len(listed) == array.ndim:
            sized = zip(listed, array.shape, strict=True)
            listed = [x if isinstance(x, Variable) else Variable(x, tuple(range(size))) for x, size in sized]
        if len(listed) != array.ndim or array.shape != shape_of(listed) or not array.size:
            raise ModelError(
                f"The factor over {over} has shape {array.shape}; it needs an axis for each variable, "
                "with a weight for each state."
            )
        if array.min() < 0:
            raise ModelError(f"The factor over {over} has the negative weight {array.min():g}.")
        self._set(variables=Variables(listed), values=array)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.variables.names)

    def marginal(self, *names: str) -> "Factor":
        """Sum over every other variable."""
        kept = [self.variables.position(name) for name in dict.fromkeys(names)]
        front = np.moveaxis(self.values, kept, range(len(kept)))
        return Factor(map(self.variables.at, kept), front.sum(tuple(range(len(kept), front.ndim))))

    def normalised(self) -> "Factor":
        """Scale the weights to sum to 1."""
        if not self.values.any():
            raise ModelError(f"The factor over {listing(self.names)} is zero everywhere.")
        scaled = self.values / self.values.max()
        return Factor(self.variables, scaled / scaled.sum())

    def items(self) -> Iterable[tuple[tuple[State, ...], float]]:
        """Each combination of states with its weight."""
        combinations = itertools.product(*(variable.states for variable in self.variables))
        return zip(combinations, map(float, self.values.flat), strict=True)

    def __getitem__(self, states: Any) -> float:
        if isinstance(states, Mapping) and set(states) == set(self.names):
            states = tuple(states[name] for name in self.names)
        states = row_key(states, "factor", self.names) if len(self.names) == 1 else states
        if not isinstance(states, tuple) or len(states) != len(self.names):
            raise ModelError(f"Give one state for each of {listing(self.names)}, not {states!r}.")
        return float(self.values[*map(Variable.code, self.variables, states)])

    def __eq__(self, other: object) -> bool:
        same_scope = isinstance(other, Factor) and self.variables == other.variables
        return same_scope and np.array_equal(self.values, other.values)  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        rows = ([*states, f"{weight:.6g}"] for states, weight in self.items())
        return text_grid([*self.names, "value"], rows, self.values.size)
