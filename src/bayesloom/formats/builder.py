"""What every reader fills in: declared nodes and their arcs first, and their numbers only on demand."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesloom.data.variable import State
from bayesloom.errors import FormatError, ModelError, listing, suggestion, warn
from bayesloom.formats.limits import check_entries
from bayesloom.formats.locating import Misread, at_line
from bayesloom.graph.dag import DAG
from bayesloom.model.causes import Deterministic, NoisyMax
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node, condition
from bayesloom.model.table import MOST_TABLE_PARENTS, SUM_TOLERANCE, Table
from bayesloom.runtime.arrays import Floats
from bayesloom.runtime.progress import progress

ROUNDING = 0.0201  # how far from 1 a few numbers with two decimals may sum
_MOST_FAULTS = 20  # to name in one message
DYNAMIC = "is part of a dynamic network; unroll the network in its own tool first"


def not_chance(kind: str) -> str:
    """The refusal of a decision, a utility or the like."""
    return f"is a {kind} node, and a Bayesian network holds only chance nodes"


class Incomplete(FormatError):
    """A node's probabilities are unknown or absent."""

    def __init__(self, name: str, fault: str) -> None:
        super().__init__(
            f"{name!r} {fault}. The graph alone can be read with load_structure, and given to fit."
        )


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
    source: str = ""  # the text that `build` reads, from `line` on
    compact: bool = False  # it may be a noisy-MAX node, whose table is never made
    refusal: str = ""  # why no Bayesian network can hold it, as the rest of a sentence about it


@dataclass
class Draft:
    """A network while it is being read."""

    name: str = ""
    description: str = ""
    nodes: dict[str, Declared] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    experience: dict[str, dict[str, Floats]] = field(default_factory=dict)
    _entries: int = 0
    _rescaled: list[str] = field(default_factory=list)

    def declare(self, name: str, line: int | None, states: Sequence[State] = ()) -> Declared:
        if not name or name in self.nodes:
            raise FormatError(f"Two nodes are named {name!r}." if name else "A node has no name.")
        self.nodes[name] = Declared(name, line, states)
        return self.nodes[name]

    def define(
        self, family: Sequence[str], line: int | None, build: Callable[[Declared], Node], source: str = ""
    ) -> None:
        """Attach a distribution that the file gives apart from the declaration. The child is first."""
        node = self[family[0] if family else ""]
        if node.build is not None:
            raise FormatError(f"{node.name!r} has two tables.")
        node.parents, node.line, node.build, node.source = family[1:], line, build, source
        node.compact = "function" in source

    def __getitem__(self, name: str) -> Declared:
        if name not in self.nodes:
            raise Misread(
                f"The node {name[:80]!r} is not declared. {suggestion(name[:80], self.nodes)}", name
            )
        return self.nodes[name]

    def shape(self, node: Declared, parents: Sequence[str] | None = None) -> tuple[int, ...]:
        """The number of states of each parent, checked against the limits on a table."""
        parents = node.parents if parents is None else parents
        shape = tuple([len(self[parent].states) for parent in parents])
        if 0 in shape:
            raise FormatError(
                f"{node.name!r} has a table, and the continuous parent {parents[shape.index(0)]!r}."
            )
        if len(shape) > MOST_TABLE_PARENTS:
            raise FormatError(f"{node.name!r} has more than the limit of {MOST_TABLE_PARENTS} parents.")
        check_entries(
            self._entries + math.prod(shape) * (len(node.states) or 1), f"The table of {node.name!r}"
        )
        return shape

    def spend(self, node: Declared, entries: int) -> None:
        """Count numbers that a node is about to hold against the limit on the whole file."""
        self._entries += entries
        check_entries(self._entries, f"The table of {node.name!r}")

    def table(self, node: Declared, values: Floats, child_first: bool = False, counts: bool = False) -> Table:
        """A table from numbers in which the child varies fastest or, with `child_first`, slowest.

        Rounded rows are rescaled and reported. With `counts`, so are rows of counts or percentages.
        """
        shape, count = self.shape(node), len(node.states)
        if not values.size:
            raise Incomplete(node.name, "has no probabilities")
        if values.size != (needed := math.prod(shape) * count):
            raise FormatError(
                f"The table of {node.name!r} has {values.size:,} numbers, and needs {needed:,}."
            )
        self.spend(node, needed)
        rows = (values.reshape(count, -1).T if child_first else values).reshape(*shape, count)
        try:
            return Table(node.name, node.states, rows, node.parents, edges=node.edges)
        except ModelError:
            return Table(
                node.name, node.states, self._mended(node, rows, counts), node.parents, edges=node.edges
            )

    def _mended(self, node: Declared, rows: Floats, counts: bool) -> Floats:
        sums = rows.sum(-1)
        unknown = (np.isnan(rows) | (rows == -1)).any(-1)
        usable = (abs(sums - 1) <= ROUNDING) | (counts & (sums > 1.5) & (sums < math.inf))
        if (wrong := unknown | ~usable | (rows < 0).any(-1)).any():
            row = tuple(np.argwhere(wrong)[0])
            states = [self[parent].states[code] for parent, code in zip(node.parents, row, strict=True)]
            given = condition(node.parents, states)
            if unknown[row]:
                raise Incomplete(node.name, f"has unknown or missing probabilities{given}")
            raise FormatError(
                f"The probabilities of {node.name!r}{given} are {listing(rows[row].tolist())} and sum to "
                f"{sums[row]:.6g}; they must not be negative, and sum to 1."
            )
        if abs(sums - 1).max() > SUM_TOLERANCE:
            self._rescaled.append(node.name)
        return rows / sums[..., None]

    def deterministic(self, node: Declared, outcomes: Sequence[State]) -> Deterministic:
        """A node from its state for each combination of its parents' states, the last varying fastest."""
        shape = self.shape(node)
        if len(outcomes) != math.prod(shape):
            raise FormatError(
                f"{node.name!r} has {len(outcomes):,} outcomes, and needs {math.prod(shape):,}."
            )
        if unknown := sorted(set(outcomes).difference(node.states), key=str):
            raise Misread(f"{node.name!r} has no state {unknown[0]!r}.", str(unknown[0]))
        self.spend(node, len(outcomes) * len(node.states))
        nested = np.array(outcomes, object).reshape(shape).tolist()
        return Deterministic(node.name, node.states, nested, node.parents, edges=node.edges)

    def noisy_max(
        self, node: Declared, effects: Sequence[Mapping[int, Floats]], leak: Floats | None, off: int
    ) -> NoisyMax:
        """`effects` has, for each parent, the distribution that each state code gives the node alone."""
        if len(set(node.parents)) < len(node.parents) or not node.states:
            raise FormatError(f"{node.name!r} needs states, and distinct parents.")
        causes = {
            parent: {self[parent].states[code]: row for code, row in sorted(rows.items()) if row[off] != 1}
            for parent, rows in zip(node.parents, effects, strict=True)
        }
        return NoisyMax(node.name, node.states, causes, leak, off=node.states[off], edges=node.edges)

    def remember(self, table: Table, cases: Floats) -> None:
        """Keep the number of cases behind each row, or behind all alike, so that learning can go on."""
        rows = table.probabilities.shape[:-1]
        if cases.size in (1, math.prod(rows)) and np.isfinite(cases).all() and cases.min() >= 0:
            self.experience[table.name] = {"counts": np.resize(cases, (*rows, 1)) * table.probabilities}

    def structure(self) -> DAG:
        self._check_declarations()
        return DAG.from_parents({name: node.parents for name, node in self.nodes.items()})

    def network(self, blanks: bool = False) -> BayesNet:
        """With `blanks`, a table whose probabilities are unknown or absent is uniform."""
        self._check_declarations()
        # Refusals come first, since they explain whatever else is wrong with their children.
        nodes = [node for node in self.nodes.values() if node.refusal] or list(self.nodes.values())
        self._check_size()
        built, faults = [], {}
        with progress("Reading", len(nodes)) as advance, np.errstate(all="ignore"):
            for node in nodes:
                try:
                    with at_line(node.line, node.source):
                        built.append(self._built(node, blanks))
                except FormatError as error:
                    faults[node.name] = error
                    if len(faults) > _MOST_FAULTS:
                        break
                advance(1)
        if faults:
            first, *others = faults
            also = f" Other nodes at fault include {listing(others, _MOST_FAULTS)}." if others else ""
            raise FormatError(f"{faults[first]}{also}") from faults[first]
        notes = {name: Annotation(n.title, n.description, n.position) for name, n in self.nodes.items()}
        net = BayesNet(
            built,
            name=self.name,
            description=self.description,
            annotations={name: note for name, note in notes.items() if any(note)},
            findings=self.findings,
            experience=self.experience,
        )
        if self._rescaled:
            warn(f"Some rows of {listing(self._rescaled)} did not sum to 1, and were rescaled.")
        return net

    def _built(self, node: Declared, blanks: bool) -> Node:
        if node.refusal:
            raise FormatError(f"{node.name!r} {node.refusal}.")
        try:
            if node.build is None:
                raise Incomplete(node.name, "has no probabilities")
            return node.build(node)
        except Incomplete:
            if not blanks or not node.states:
                raise
            return self.table(node, np.full((*self.shape(node), len(node.states)), 1 / len(node.states)))

    def _check_size(self) -> None:
        entries = 0
        for node in self.nodes.values():
            if not node.compact:
                entries += math.prod(
                    [len(self.nodes[name].states) or 1 for name in (*node.parents, node.name)]
                )
                check_entries(entries, f"The table of {node.name!r}")

    def _check_declarations(self) -> None:
        if not self.nodes:
            raise FormatError("The file declares no nodes.")
        for node in self.nodes.values():
            for parent in node.parents:
                if parent not in self.nodes:
                    with at_line(node.line):
                        hint = suggestion(parent[:80], self.nodes)
                        raise FormatError(
                            f"The parent {parent[:80]!r} of {node.name!r} is not declared. {hint}"
                        )
