"""Any kind of node as a grid of numbers, and back. Edits are then operations on arrays."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesloom.errors import ModelError, TooLarge
from bayesloom.model.causes import NoisyMax
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.node import Node, numbers, shape_of
from bayesloom.model.table import Table
from bayesloom.runtime.arrays import Floats
from bayesloom.workbench import limits


def check_cells(cells: float, name: str) -> None:
    if cells > limits.GRID_CELLS:
        raise TooLarge(
            f"The table of {name!r} would have more than {limits.GRID_CELLS:,} cells, the most that can be edited here."
        )


def array_of(node: Any) -> Floats:
    """A node's numbers, with an axis for each discrete parent and a last one for the grid's columns."""
    if isinstance(node, Gaussian):
        return np.stack([node.intercept, *node.weights.values(), node.variance], axis=-1)
    if isinstance(node, Poisson):
        return node.rate[..., None]
    check_cells(math.prod(shape_of(node.parent_variables)) * len(node.states), node.name)
    return node.probabilities


def from_array(node: Node, array: Floats, parents: Sequence[str]) -> Node:
    """The inverse of `array_of`, with these discrete parents. A deterministic node becomes a table."""
    if isinstance(node, Gaussian):
        intercept, *weights, variance = np.moveaxis(array, -1, 0)
        return Gaussian(
            node.name, intercept, variance, dict(zip(node.weights, weights, strict=True)), parents
        )
    if isinstance(node, Poisson):
        return Poisson(node.name, array[..., 0], parents)
    return Table(node.name, node.states, array, parents, edges=node.variable.edges)


def with_causes(node: NoisyMax, causes: Any, leak: Any = None) -> NoisyMax:
    leak = node.leak if leak is None else leak
    return NoisyMax(node.name, node.states, causes, leak, off=node.off, edges=node.variable.edges)


def grid_of(node: Node) -> dict[str, Any]:
    """`heads` name the columns of `labels`, and `columns` those of `rows`."""
    labels: list[tuple[Any, ...]]
    if isinstance(node, NoisyMax):
        heads, labels = ["cause", "state"], [*_causes(node), ("(leak)", "")]
        nothing = np.array([float(state == node.off) for state in node.states])
        array = np.array(
            [*(node.causes[cause].get(state, nothing) for cause, state in labels[:-1]), node.leak]
        )
    else:
        heads, array = list(node.parents), array_of(node)
        labels = list(itertools.product(*(parent.states for parent in node.parent_variables)))
    if isinstance(node, Gaussian):
        columns = ["intercept", *(f"× {parent}" for parent in node.weights), "variance"]
    else:
        columns = [str(state) for state in node.states] or ["rate"]
    return {
        "heads": heads,
        "labels": [[str(label) for label in row] for row in labels],
        "columns": columns,
        "rows": array.reshape(len(labels), -1).tolist(),
    }


def from_grid(node: Node, rows: list[list[float]]) -> Node:
    noisy = isinstance(node, NoisyMax)
    shape = (len(_causes(node)) + 1, len(node.states)) if noisy else array_of(node).shape
    array, needed = numbers(rows, f"The rows of {node.name!r}"), (math.prod(shape[:-1]), shape[-1])
    if array.shape != needed:
        raise ModelError(f"The table of {node.name!r} needs {needed[0]:,} rows of {needed[1]:,} numbers.")
    if not isinstance(node, NoisyMax):
        return from_array(node, array.reshape(shape), node.parents)
    causes: dict[str, dict[Any, Floats]] = {parent: {} for parent in node.parents}
    for (cause, state), row in zip(_causes(node), array, strict=False):
        if row[node.states.index(node.off)] != 1 or row.sum() != 1:
            causes[cause][state] = row
    return with_causes(node, causes, array[-1])


def _causes(node: Node) -> list[tuple[str, Any]]:
    return [(parent.name, state) for parent in node.parent_variables for state in parent.states]
