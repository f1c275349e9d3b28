"""Distributions as BIF and DSC give them: rows labelled with parent states, in any order."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product, repeat
from typing import Any, TypeAlias

import numpy as np

from bayesloom.data.variable import Variable
from bayesloom.errors import FormatError, suggestion
from bayesloom.formats.blocks import Block, Document
from bayesloom.formats.builder import Declared, Draft
from bayesloom.formats.locating import Misread
from bayesloom.formats.numerals import numbers, spelt_rows, words
from bayesloom.model.node import Node
from bayesloom.runtime.arrays import Floats, Ints

_TYPE = re.compile(r"\btype\s*+[:=]?\s*+(?:is\s+)?discrete\s*\[\s*(\d{1,9})\s*\]")

Spelling: TypeAlias = Callable[[Declared | Variable], Sequence[object]]  # the labels for a parent's states


def separated(document: Document, text: str, count: int) -> list[str]:
    """Names, hopefully `count` of them. Commas may be left out, and bnlearn leaves spaces in bare names."""
    parts = text.split(",")
    items = list(map(str.strip, parts)) if len(parts) == count else text.replace(",", " ").split()
    return document.names(items)


def declared_states(document: Document, block: Block, name: str) -> list[str]:
    """The states in a node's `type` statement. A wrong count is common, and harmless if the tables fit."""
    types = [(int(found[1]), inner.body) for inner in block.blocks if (found := _TYPE.search(inner.header))]
    states = separated(document, types[0][1], types[0][0]) if len(types) == 1 else []
    if not states or "" in states:
        raise FormatError(f"{name!r} needs one discrete type, with a name for each state.")
    return states


def family(document: Document, draft: Draft, header: str) -> list[str]:
    """The names in `(child | parent, parent)`, where JavaBayes writes neither bar nor commas."""
    if header[:1] + header[-1:] != "()":
        raise FormatError("A table's node and its parents must be in round brackets.")
    parts = [part.strip() for part in header[1:-1].replace("|", ",").split(",")]
    return document.names(
        [name for part in parts for name in ([part] if part in draft.nodes else part.split())]
    )


@dataclass
class Rows:
    """The statements of one probability block, still as text."""

    labels: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    default: str = ""
    noisy_max: bool = False

    def add(self, statements: Sequence[str]) -> None:
        """Take statements of the form `(label) numbers`."""
        parts = [statement[1:].rpartition(")") for statement in statements]
        self.labels += [label for label, _, _ in parts]
        self.rows += [row for _, _, row in parts]

    def node(
        self,
        document: Document,
        draft: Draft,
        node: Declared,
        spelling: Spelling,
    ) -> Node:
        codes, values = self._codes(document, draft, node, spelling), self._values(node, self.rows)
        if self.noisy_max and node.parents and ((codes > 0).sum(0) <= 1).all():
            return _noisy_max(draft, node, codes, values)
        shape = draft.shape(node)
        table = np.full(
            (*shape, len(node.states)), self._values(node, [self.default])[0] if self.default else np.nan
        )
        places = np.ravel_multi_index(tuple(codes), shape) if shape else np.zeros(len(values), np.int64)
        if len(set(places.tolist())) < len(places):
            label = self.labels[np.bincount(places)[places].argmax()]
            raise Misread(f"{node.name!r} has the row ({document.text(label)}) more than once.", f"({label})")
        table.reshape(-1, len(node.states))[places] = values
        return draft.table(node, table)

    def _codes(
        self,
        document: Document,
        draft: Draft,
        node: Declared,
        spelling: Spelling,
    ) -> Ints:
        """(parents, rows)."""
        count = len(node.parents)
        codes = np.empty((count, len(self.labels)), np.int64)
        labels = self._label_words(document, node)
        for axis in range(count):
            column = labels[axis::count]
            parent = draft[node.parents[axis]]
            known = {str(label): code for code, label in enumerate(spelling(parent))}
            try:
                codes[axis] = list(map(known.__getitem__, column))
            except KeyError as error:
                label = error.args[0]
                message = f"{parent.name!r} has no state {label[:80]!r}. {suggestion(label[:80], known)}"
                raise Misread(message, f"({self.labels[column.index(label)]})") from None
        return codes

    def _label_words(self, document: Document, node: Declared) -> list[str]:
        """The states in all labels, end to end."""
        count = len(node.parents)
        if set(map(str.count, self.labels, repeat(","))) == {count - 1}:  # as is usual, so cut all at once
            return separated(document, ",".join(self.labels), count * len(self.labels))
        labels = [separated(document, label, count) for label in self.labels]
        for text, label in zip(self.labels, labels, strict=True):
            if len(label) != count:
                raise Misread(
                    f"Each row of {node.name!r} needs a state for each of {count} parents.", f"({text})"
                )
        return list(chain.from_iterable(labels))

    @staticmethod
    def _values(node: Declared, texts: Sequence[str]) -> Floats:
        """(rows, states)."""
        count, rows = len(node.states), [text.replace(",", " ").split() for text in texts]
        if set(map(len, rows)) - {count}:
            wrong = next(text.strip() for text in texts if len(words(text)) != count or "(" in text)
            raise Misread(f"Each row of {node.name!r} needs {count} numbers, and not {wrong[:60]!r}.", wrong)
        return numbers(list(chain.from_iterable(rows))).reshape(-1, count)


def _noisy_max(draft: Draft, node: Declared, codes: Ints, values: Floats) -> Node:
    """Microsoft's `function max`: first states are off, and a row is the leak or the effect of one cause."""
    leak: Floats | None = None
    effects: list[dict[int, Floats]] = [{} for _ in node.parents]
    for label, row in zip(codes.T, values, strict=True):
        if label.any():
            effects[label.argmax()][label.max()] = row
        else:
            leak = row
    if len(values) != (leak is not None) + sum(len(draft[parent].states) - 1 for parent in node.parents):
        raise FormatError(f"The noisy-MAX node {node.name!r} needs one row for each state that is a cause.")
    return draft.noisy_max(node, effects, leak, off=0)


def probability_block(node: Any, spelling: Spelling, row: str, only_row: str) -> Iterator[str]:
    """The lines of a discrete node's table. `only_row` is the pattern for a node without parents."""
    yield f"probability ( {node.name}{' | ' * bool(node.parents)}{', '.join(node.parents)} ) {{"
    labels = product(*(map(str, spelling(parent)) for parent in node.parent_variables))
    for label, values in zip(labels, spelt_rows(node.probabilities, ", "), strict=True):
        yield "  " + (row.format(", ".join(label), values) if label else only_row.format(values))
    yield "}"
