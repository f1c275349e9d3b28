"""The form in which kernels see continuous nodes: one noisy linear equation each, in a few flat arrays."""

import heapq
import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.runtime.arrays import Flags, Floats, Ints, starts_of
from bayesloom.stats.moments import Moments

Numbers: TypeAlias = tuple[int, ...]


class Equations(NamedTuple):
    """Node i has `parents[parent_starts[i]:parent_starts[i + 1]]`, and likewise its discrete `keys`.

    strides: beside `keys`; their product with the keys' states numbers the combination.
    poisson: (nodes,). A count has no children, so while unobserved it can pass for a normal variable
        whose mean and variance are its rate.
    parameter_starts: (nodes + 1,); each combination has an intercept, a variance and a weight per parent.
    tally_starts: (nodes + 1,); each combination has the weight, mean and scatter of (*parents, node).
    """

    parent_starts: Ints
    parents: Ints
    key_starts: Ints
    keys: Ints
    strides: Ints
    poisson: Flags
    parameter_starts: Ints
    tally_starts: Ints


class Structure(NamedTuple):
    """For each continuous node, by position: its continuous parents, discrete parents and kind."""

    cardinalities: Numbers
    parents: tuple[Numbers, ...]
    keys: tuple[Numbers, ...]
    poisson: tuple[bool, ...]

    def shape(self, node: int) -> Numbers:
        return tuple(self.cardinalities[key] for key in self.keys[node])

    def equations(self) -> Equations:
        shapes = [self.shape(node) for node in range(len(self.keys))]
        combinations = np.array([math.prod(shape) for shape in shapes], np.int64)
        widths = np.array([len(parents) + 1 for parents in self.parents], np.int64)
        strides = [math.prod(shape[axis + 1 :]) for shape in shapes for axis in range(len(shape))]
        return Equations(
            *ragged(self.parents),
            *ragged(self.keys),
            np.array(strides, np.int64),
            np.array(self.poisson, np.bool_),
            starts_of(combinations * (widths + 1)),
            starts_of(combinations * (1 + widths + widths**2)),
        )

    def moments(self, node: int, tally: Floats) -> Moments:
        """One node's part of the tallies, as moments."""
        shape, k = self.shape(node), len(self.parents[node]) + 1
        cells = tally.reshape(*shape, -1)
        return Moments(cells[..., 0], cells[..., 1 : k + 1], cells[..., k + 1 :].reshape(*shape, k, k))

    def order(self) -> list[int]:
        """Parents first, and side branches before long ones, so that evidence is absorbed near its source."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(node)
        heights = [0] * len(children)
        for _ in range(2):  # the first order finds the heights, and the second follows them
            waiting = [len(parents) for parents in self.parents]
            ready = sorted((heights[node], node) for node, count in enumerate(waiting) if not count)
            order = []
            while ready:
                order.append(heapq.heappop(ready)[1])
                for child in children[order[-1]]:
                    waiting[child] -= 1
                    if not waiting[child]:
                        heapq.heappush(ready, (heights[child], child))
            for node in reversed(order):
                heights[node] = max((heights[child] + 1 for child in children[node]), default=0)
        return order


def ragged(lists: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    """Where each list starts, and all of them end to end."""
    return starts_of([len(items) for items in lists]), np.fromiter(chain.from_iterable(lists), np.int64)


def parameter_table(node: Gaussian | Poisson) -> Floats:
    """The intercept, variance and weights along the last axis."""
    if isinstance(node, Poisson):
        return np.stack([node.rate, node.rate], -1)
    return np.stack([node.intercept, node.variance, *node.weights.values()], -1)
