"""Splitting continuous nodes into blocks that depend on as few discrete variables as the evidence allows.

Integrating out linked unobserved nodes leaves one factor over all their discrete parents: the clique that
a strong junction tree has there (Lauritzen 1992). Observed nodes cut those links, and a node with nothing
observed below it makes none, so it brings in only the discrete parents of its own ancestry.
"""

import math
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from bayesloom.inference.continuous.elimination import System
from bayesloom.inference.continuous.equations import Structure
from bayesloom.inference.continuous.sparsity import sparsity
from bayesloom.inference.exact.engine import Engine

WIDEST = 60  # a scope of more variables than this is hopeless, and is not even listed
_KEPT_NODES = 20_000  # in the plans that a layout remembers, since large plans hold much memory
_TERM, _SYSTEM = 20, 150  # operations to read one term of an equation, and to start on a system


class Pattern(NamedTuple):
    """What some rows have in common, as the bytes of boolean arrays.

    hidden, seen: whether each continuous node is unobserved in any row, and whether observed in any.
    free: whether each discrete variable is unobserved in any row.
    wanted: whether each continuous node is asked about.
    """

    hidden: bytes
    seen: bytes
    free: bytes
    wanted: bytes


class Block(NamedTuple):
    """A system with the entries of its scope, and the operations to solve it for one of them.

    `informs` if it owns evidence, and `answers` if it owns a wanted node that may be unobserved.
    """

    system: System
    scope: tuple[int, ...]
    entries: int
    operations: float
    informs: bool
    answers: bool


class Layout:
    """What networks of one structure share, whatever their parameters: EM makes one for each step."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.equations = structure.equations()
        self.order = structure.order()
        self.ranks = np.argsort(self.order).tolist()
        self.keyed = np.isin(np.arange(len(structure.cardinalities)), self.equations.keys)
        self.plan = lru_cache(min(2 + _KEPT_NODES // len(self.order), 64))(partial(Plan, self))
        self.engines: dict[tuple[bytes, bytes], Engine] = {}


class Plan:
    """The blocks for one pattern. `entries`, their total, is known before any block is built.

    Scopes are the bits of integers here. Nodes with one scope share a block, which owns them.
    """

    def __init__(self, layout: Layout, pattern: Pattern) -> None:
        self._layout, self._pattern = layout, pattern
        cardinalities, parents, keys, _ = layout.structure
        self._links = [[parent for parent in listed if pattern.hidden[parent]] for listed in parents]
        self._components = self._informed_components()
        self._scopes = [sum(1 << k for k in own if pattern.free[k] and cardinalities[k] > 1) for own in keys]
        for node, component in self._components.items():
            self._scopes[component[0]] |= self._scopes[node]
        self._owners: dict[int, list[int]] = {}
        for node in layout.order:
            for source in self._components[node][:1] if node in self._components else self._links[node]:
                self._scopes[node] |= self._scopes[source]
            if node in self._components or pattern.wanted[node]:
                self._owners.setdefault(self._scopes[node], []).append(node)
        self.widest = max((scope.bit_count() for scope in self._owners), default=0)
        self.entries = math.inf
        if self.widest <= WIDEST:
            self.entries = sum(math.prod(float(cardinalities[k]) for k in _bits(s)) for s in self._owners)

    @cached_property
    def blocks(self) -> list[Block]:
        return [self._block(tuple(_bits(scope)), owned) for scope, owned in self._owners.items()]

    @cached_property
    def operations(self) -> float:
        """For a row that has every gap of the pattern."""
        return sum(block.entries * block.operations for block in self.blocks)

    def scope(self, node: int) -> tuple[int, ...]:
        """The unobserved discrete variables given which, and the evidence, a node is normal."""
        return tuple(_bits(self._scopes[node]))

    def _informed_components(self) -> dict[int, list[int]]:
        """For each node with evidence at or below it, the list of all that it is linked with."""
        components = {node: [node] for node in self._layout.order if self._pattern.seen[node]}
        for node in reversed(self._layout.order):
            for parent in self._links[node] if node in components else ():
                ours, theirs = components[node], components.setdefault(parent, [parent])
                if ours is not theirs:
                    small, large = sorted([ours, theirs], key=len)
                    large += small
                    components.update(dict.fromkeys(small, large))
        return components

    def _block(self, scope: tuple[int, ...], owned: list[int]) -> Block:
        structure, hidden = self._layout.structure, self._pattern.hidden
        members: set[int] = set()
        waiting = list(owned)
        while waiting:
            if (node := waiting.pop()) not in members:
                members.update(self._components.get(node, [node]))
                waiting += () if node in self._components else self._links[node]
        nodes = sorted(members, key=self._layout.ranks.__getitem__)
        places = {node: place for place, node in enumerate(node for node in nodes if hidden[node])}
        families = [[places[x] for x in (*self._links[node], node) if hidden[x]] for node in nodes]
        order, starts, columns = sparsity(len(places), [family for family in families if family])
        sizes = [structure.cardinalities[key] for key in scope]
        unknowns, ours = np.array(list(places), np.int64)[order], set(owned)
        system = System(
            np.array(nodes, np.int64),
            np.array([node in ours for node in nodes]),
            unknowns,
            starts,
            columns,
            np.array(scope, np.int64),
            np.array(sizes, np.int64),
        )
        terms = sum(len(structure.parents[node]) + 1 for node in nodes)
        return Block(
            system,
            scope,
            math.prod(sizes),
            operations=_SYSTEM + _TERM * terms + 2 * float((np.diff(starts) ** 2).sum()),
            informs=any(self._pattern.seen[node] for node in owned),
            answers=any(hidden[node] and self._pattern.wanted[node] for node in owned),
        )


def _bits(mask: int) -> list[int]:
    places = []
    while mask:
        places.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return places
