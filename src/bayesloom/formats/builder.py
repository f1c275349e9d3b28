"""What every reader fills in: declared nodes and their arcs first, and their numbers only on demand."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesloom.data.variable import State
from bayesloom.errors import BayesloomError, FormatError, MissingExtra, listing, suggestion, warn
from bayesloom.formats.limits import check_entries
from bayesloom.graph.dag import DAG
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node
from bayesloom.model.table import MOST_TABLE_PARENTS, SUM_TOLERANCE, Table
from bayesloom.runtime.arrays import Floats
from bayesloom.runtime.files import PathLike
from bayesloom.runtime.progress import progress

ROUNDING = 0.0201  # how far from 1 a row of a few numbers with two decimals may sum
STRUCTURE_ADVICE = "The graph alone can be read with load_structure, and given to fit."


@contextmanager
def at_line(line: int | None) -> Iterator[None]:
    """Say where the enclosed work failed, unless its error already does."""
    try:
        yield
    except BayesloomError as error:
        located = line is None or str(error).startswith("line ")
        raise FormatError(str(error) if located else f"line {line}: {error}") from error


@contextmanager
def in_file(path: PathLike) -> Iterator[None]:
    """Make whatever is wrong with a file's contents a `FormatError` that names the file."""
    try:
        yield
    except MissingExtra:
        raise
    except BayesloomError as error:
        raise FormatError(f"{path}{', ' if str(error).startswith('line ') else ': '}{error}") from error


@dataclass(slots=True)
class Declared:
    """A node as a file declares it. `build` makes the real node, once every node is declared."""

    name: str
    line: int | None
    states: Sequence[State] = ()
    edges: Sequence[float] | None = None
    parents: Sequence[str] = ()
    title: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    build: Callable[["Declared"], Node] | None = None
    refusal: str = ""  # why no Bayesian network can hold it, as the rest of a sentence about it


@dataclass
class Draft:
    """A network while it is being read."""

    name: str = ""
    description: str = ""
    nodes: dict[str, Declared] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    _entries: int = 0
    _rescaled: list[str] = field(default_factory=list)

    def declare(self, name: str, line: int | None, states: Sequence[State] = ()) -> Declared:
        if name in self.nodes:
            raise FormatError(f"Two nodes are named {name!r}.")
        self.nodes[name] = Declared(name, line, states)
        return self.nodes[name]

    def define(
        self, name: str, parents: Sequence[str], line: int | None, build: Callable[[Declared], Node]
    ) -> None:
        """Attach a distribution that the file gives apart from the node's declaration."""
        node = self[name]
        if node.build is not None:
            raise FormatError(f"{name!r} has two tables.")
        node.parents, node.line, node.build = parents, line, build

    def __getitem__(self, name: str) -> Declared:
        if name not in self.nodes:
            raise FormatError(f"The node {name!r} is not declared. {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def shape(self, node: Declared, parents: Sequence[str] | None = None) -> tuple[int, ...]:
        """The number of states of each parent, checked against the limits on a table."""
        parents = node.parents if parents is None else parents
        shape = tuple([len(self[parent].states) for parent in parents])
        if 0 in shape:
            raise FormatError(
                f"{node.name!r} has a table, but its parent {parents[shape.index(0)]!r} has no states."
            )
        if len(shape) > MOST_TABLE_PARENTS:
            raise FormatError(f"{node.name!r} has more than the limit of {MOST_TABLE_PARENTS} parents.")
        check_entries(
            self._entries + math.prod(shape) * (len(node.states) or 1), f"The table of {node.name!r}"
        )
        return shape

    def table(
        self, node: Declared, values: Floats, child_first: bool = False, rounding: float = ROUNDING
    ) -> Table:
        """A table from numbers in which the child varies fastest or, with `child_first`, slowest.

        Rows that sum to within `rounding` of 1 are rescaled, and reported.
        """
        shape, count = self.shape(node), len(node.states)
        if not values.size:
            raise FormatError(f"{node.name!r} has no probabilities. {STRUCTURE_ADVICE}")
        if values.size != math.prod(shape) * count:
            raise FormatError(
                f"The table of {node.name!r} has {values.size:,} numbers, and needs {math.prod(shape) * count:,}."
            )
        self._entries += values.size
        rows = (values.reshape(count, -1).T if child_first else values).reshape(*shape, count)
        try:
            return Table(node.name, node.states, rows, node.parents, edges=node.edges)
        except BayesloomError:
            return Table(
                node.name, node.states, self._mended(node, rows, rounding), node.parents, edges=node.edges
            )

    def _mended(self, node: Declared, rows: Floats, rounding: float) -> Floats:
        if (np.isnan(rows) | (rows == -1)).any():
            raise FormatError(f"The table of {node.name!r} has unknown entries. {STRUCTURE_ADVICE}")
        with np.errstate(all="ignore"):
            sums = rows.sum(-1, keepdims=True)
            wrong = (
                ~np.isfinite(sums)
                | (sums <= 0)
                | (abs(sums - 1) > rounding)
                | (rows < 0).any(-1, keepdims=True)
            )
        if wrong.any():
            row = tuple(np.argwhere(wrong)[0][:-1])
            states = (
                f"{name}={self[name].states[code]}" for name, code in zip(node.parents, row, strict=True)
            )
            raise FormatError(
                f"The probabilities of {node.name!r}{' given ' * bool(row)}{', '.join(states)} are "
                f"{listing(rows[row].tolist())} and sum to {sums[row][0]:.6g}; they must not be negative, and sum to 1."
            )
        if abs(sums - 1).max() > SUM_TOLERANCE:
            self._rescaled.append(node.name)
        return rows / sums

    def structure(self) -> DAG:
        if not self.nodes:
            raise FormatError("The file declares no nodes.")
        for node in self.nodes.values():
            if unknown := [parent for parent in node.parents if parent not in self.nodes]:
                with at_line(node.line):
                    self[unknown[0]]
        return DAG.from_parents({name: node.parents for name, node in self.nodes.items()})

    def network(self) -> BayesNet:
        if not self.nodes:
            raise FormatError("The file declares no nodes.")
        built = []
        with progress("Reading", len(self.nodes)) as advance:
            # Refusals come first, since they explain whatever else is wrong with their children.
            for node in sorted(self.nodes.values(), key=lambda node: not node.refusal):
                with at_line(node.line):
                    if node.refusal:
                        raise FormatError(f"{node.name!r} {node.refusal}.")
                    if node.build is None:
                        raise FormatError(f"{node.name!r} has no probabilities. {STRUCTURE_ADVICE}")
                    built.append(node.build(node))
                advance(1)
        notes = {name: Annotation(n.title, n.description, n.position) for name, n in self.nodes.items()}
        net = BayesNet(
            built,
            name=self.name,
            description=self.description,
            annotations={name: note for name, note in notes.items() if any(note)},
            findings=self.findings,
        )
        if self._rescaled:
            warn(f"Some rows of {listing(self._rescaled)} did not sum to 1, and were rescaled.")
        return net
