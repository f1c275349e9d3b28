"""Matching a structure with a table: a network of the right shape, and rows coded for it."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from bayesloom.data.opening import open_table
from bayesloom.data.source import Source
from bayesloom.data.variable import Variable, Variables
from bayesloom.errors import ModelError, OptionError, listing
from bayesloom.graph.dag import DAG, as_names
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.network import BayesNet
from bayesloom.model.node import Node
from bayesloom.model.table import Table
from bayesloom.runtime.settings import check_memory

Hidden: TypeAlias = Mapping[str, Any] | Iterable[str] | None

_BYTES_PER_ENTRY = 96  # a dozen arrays the size of a table are alive while it is fitted


def open_template(
    structure: DAG | BayesNet,
    table: Any,
    hidden: Hidden = None,
    counts: Collection[str] = (),
    kinds: Mapping[str, Any] | None = None,
    weights: Any = None,
    needs_tables: bool = False,
) -> tuple[BayesNet, Source]:
    """A network to fill in, and the table's rows over its variables, with hidden ones as gaps."""
    if not isinstance(structure, DAG | BayesNet):
        raise ModelError(f"The structure must be a DAG or a BayesNet, not a {type(structure).__name__}.")
    if needs_tables and isinstance(structure, DAG):
        raise OptionError(
            "fixed and experience need a network with tables, and this structure is only a graph."
        )
    unseen = _hidden_variables(structure, hidden)
    observed = [name for name in structure if name not in unseen]
    if not observed:
        raise ModelError("The structure has no node that is a column of the table.")
    if isinstance(structure, BayesNet):
        if kinds or counts:
            raise OptionError("A network declares the kinds of its nodes. To change them, fit its .dag.")
        net = structure
        source = open_table(table, Variables(net.variables[name] for name in observed), weights=weights)
    else:
        kinds = {**dict.fromkeys(counts, "continuous"), **(kinds or {})}
        source = open_table(table, columns=observed, kinds=kinds, weights=weights)
        classes = [name for name in unseen.names if name not in structure]
        dag = DAG([*classes, *structure], [*((h, x) for h in classes for x in observed), *structure.arcs])
        variables = Variables([*(source.variables[name] for name in observed), *unseen])
        net = BayesNet(_blank(name, dag, variables, name in counts) for name in dag)
    return net, open_table(source, net.variables, absent="missing")


def _hidden_variables(structure: DAG | BayesNet, hidden: Hidden) -> Variables:
    if isinstance(hidden, Mapping):
        variables = Variables(Variable(name, _states(name, states)) for name, states in hidden.items())
        if isinstance(structure, DAG):
            return variables
        for variable in variables:
            declared = structure.variables[variable.name].states
            if len(declared) != len(variable.states):
                raise OptionError(
                    f"The network gives {variable.name!r} {len(declared)} states, not {len(variable.states)}."
                )
    names = as_names(hidden or ())
    if isinstance(structure, BayesNet):
        return Variables(structure.variables[name] for name in names)
    if names:
        raise OptionError(f"Say how many states a hidden variable has, as in hidden={{{names[0]!r}: 2}}.")
    return Variables([])


def _states(name: str, states: Any) -> Any:
    if isinstance(states, int | np.integer) and 0 < states < 2**15:
        return range(states)
    if isinstance(states, list | tuple | range) and states:
        return states
    if states != "continuous":
        raise OptionError(
            f"The hidden {name!r} needs a number of states from 1, a list of them or 'continuous', not {states!r}."
        )
    return ()


def _blank(name: str, dag: DAG, variables: Variables, count: bool) -> Node:
    """A node of the right kind and shape, with parameters that say nothing."""
    variable, parents = variables[name], dag.parents(name)
    discrete = [parent for parent in parents if variables[parent].discrete]
    slopes = {parent: 0.0 for parent in parents if parent not in discrete}
    shape = [max(len(variables[parent].states), 1) for parent in parents]
    entries = math.prod(shape) * (len(variable.states) or (len(slopes) + 2) ** 2)
    check_memory(
        _BYTES_PER_ENTRY * entries, f"Fitting {name!r} given {listing(parents)}", "Give it fewer parents."
    )
    if variable.discrete:
        uniform = np.full((*shape, len(variable.states)), 1 / len(variable.states))
        return Table(name, variable.states, uniform, parents, edges=variable.edges)
    return Poisson(name, 1.0, parents) if count else Gaussian(name, 0.0, 1.0, slopes, discrete)
