"""A network's open parameters, and the statistics that settle them, in a form that is cheap to iterate on."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.source import add
from bayesloom.model.causes import Deterministic, NoisyMax
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.network import BayesNet
from bayesloom.model.table import Table
from bayesloom.parameters.noisy_max import effect_counts, effect_rows, with_effects
from bayesloom.runtime.arrays import Array, Floats, Ints, starts_of
from bayesloom.stats.moments import Moments


class Parameters(NamedTuple):
    """The rows of the open discrete nodes, end to end; and the open continuous nodes."""

    probabilities: Floats
    continuous: list[Gaussian | Poisson]


@dataclass(frozen=True)
class Statistics:
    """What rows say about `Parameters`: a count for each probability, and moments for each continuous node."""

    counts: Floats
    moments: list[Moments]
    log_likelihood: float = 0.0

    def __add__(self, other: "Statistics") -> "Statistics":
        likelihood = self.log_likelihood + other.log_likelihood
        return Statistics(self.counts + other.counts, add(self.moments, other.moments), likelihood)

    def scaled(self, factor: float) -> "Statistics":
        moments = [part.scaled(factor) for part in self.moments]
        return Statistics(self.counts * factor, moments, self.log_likelihood * factor)


def numbers_of(node: Table | NoisyMax | Gaussian | Poisson) -> Floats:
    """A node's parameters as one array. Its last axis is a distribution; a rate; or the intercept, the
    variance and each weight."""
    if isinstance(node, Gaussian):
        return np.stack([node.intercept, node.variance, *node.weights.values()], -1)
    if isinstance(node, Poisson):
        return node.rate[..., None]
    return node.probabilities if isinstance(node, Table) else effect_rows(node)


def with_numbers(node: Any, numbers: Floats) -> Any:
    """The node whose `numbers_of` are these."""
    if isinstance(node, Table):
        return Table(node.name, node.states, numbers, node.parents, edges=node.variable.edges)
    if isinstance(node, NoisyMax):
        return with_effects(node, numbers)
    first, *rest = np.moveaxis(numbers, -1, 0)
    if isinstance(node, Poisson):
        return Poisson(node.name, first, node.parents)
    return Gaussian(node.name, first, rest[0], dict(zip(node.weights, rest[1:], strict=True)), node.parents)


class Layout:
    """Which nodes of `net` are open to learning, and where their parameters lie.

    Deterministic nodes and those named in `fixed` are not open.
    """

    def __init__(self, net: BayesNet, fixed: Collection[str] = ()) -> None:
        for name in fixed:
            net.variables.position(name)
        self.net = net
        nodes = [node for node in net.nodes if node.name not in fixed]
        self.discrete = [node for node in nodes if isinstance(node, Table | NoisyMax)]
        self.continuous = [node for node in nodes if isinstance(node, Gaussian | Poisson)]
        self.fixed = [node for node in net.nodes if node.name in fixed or isinstance(node, Deterministic)]
        self.tables = [node for node in self.discrete if isinstance(node, Table)]
        self.noisy = [node for node in self.discrete if isinstance(node, NoisyMax)]
        self.shapes = {node.name: numbers_of(node).shape for node in self.discrete}
        starts = starts_of([math.prod(shape) for shape in self.shapes.values()]).tolist()
        self.places = dict(zip(self.shapes, map(slice, starts, starts[1:]), strict=True))
        self.size = starts[-1]
        self.row_sizes: Ints = np.repeat(
            np.array([shape[-1] for shape in self.shapes.values()], np.int64),
            np.array([math.prod(shape[:-1]) for shape in self.shapes.values()], np.int64),
        )
        self.row_starts = starts_of(self.row_sizes)[:-1]

    def part(self, vector: Floats, name: str) -> Floats:
        """A view of one node's share of the last axis, in the shape of its rows."""
        return vector[..., self.places[name]].reshape(*vector.shape[:-1], *self.shapes[name])

    def joined(self, parts: Iterable[Floats]) -> Floats:
        """One vector from an array for each open discrete node."""
        return np.concatenate([np.empty(0), *(part.ravel() for part in parts)])

    def over_rows(self, vector: Array, reduction: Any = np.add) -> Array:
        """For each entry, the sum (or another reduction) of its row."""
        return np.repeat(reduction.reduceat(vector, self.row_starts), self.row_sizes)

    def normalised(self, vector: Floats) -> Floats:
        return vector / self.over_rows(vector)

    def softmax(self, logs: Floats) -> Floats:
        return self.normalised(np.exp(logs - self.over_rows(logs, np.maximum)))

    @cached_property
    def uniform(self) -> Floats:
        return self.normalised(np.ones(self.size))

    @cached_property
    def given(self) -> Parameters:
        """The parameters that `net` came with."""
        return Parameters(self.joined(map(numbers_of, self.discrete)), self.continuous)

    def network(self, parameters: Parameters, **changes: Any) -> BayesNet:
        """`net` with other parameters."""
        nodes: dict[str, Any] = {node.name: node for node in (*self.net.nodes, *parameters.continuous)}
        for node in self.discrete:
            nodes[node.name] = with_numbers(node, self.part(parameters.probabilities, node.name))
        return self.net.replace(nodes.values(), **changes)

    def flat_values(self, parameters: Parameters) -> Floats:
        """`network(parameters).flat.values`, without building the network where tables are all there is."""
        if self.noisy:
            return self.network(parameters).flat.values
        values = self.net.flat.values.copy()
        values[self._flat_places] = parameters.probabilities
        return values

    def counts_from_flat(self, flat_counts: Floats, parameters: Parameters) -> Floats:
        """Expected counts for the open parameters, from those laid out like `flat.values`."""
        counts = flat_counts[self._flat_places]
        for node in self.noisy:
            current = with_effects(node, self.part(parameters.probabilities, node.name))
            self.part(counts, node.name)[:] = effect_counts(current, self.net, flat_counts)
        return counts

    @cached_property
    def _flat_places(self) -> Ints:
        """Where each entry of a table lies in `flat.values`; 0 for the effects of a noisy-MAX node."""
        places = np.zeros(self.size, np.int64)
        for node in self.tables:
            start = self.net.flat.table_starts[self.net.variables.discrete.position(node.name)]
            places[self.places[node.name]] = np.arange(start, start + node.probabilities.size)
        return places
