"""BIF, the Bayesian Interchange Format 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import math
import re
from functools import partial

import numpy as np

from bayesloom.errors import FormatError
from bayesloom.formats.blocks import C_COMMENTS, Block, Document, numbers, words
from bayesloom.formats.builder import Declared, Draft, at_line
from bayesloom.model.node import Node
from bayesloom.runtime.files import to_text


def read(data: bytes) -> Draft:
    document, draft = Document(to_text(data), C_COMMENTS), Draft()
    for block in document.root.blocks:
        keyword, rest = re.match(r"(\w*)\s*(.*)", block.header, re.S).groups()
        with at_line(block.line):
            if keyword == "variable":
                node = draft.declare(document.text(rest), block.line)
                node.states = document.names(words(block.blocks[0].body))
            elif keyword == "probability":
                child, *parents = document.names(words(rest.replace("|", " ")))
                draft.define(child, parents, block.line, partial(_node, document, draft, block))
    return draft


def _node(document: Document, draft: Draft, block: Block, node: Declared) -> Node:
    table = np.full((*draft.shape(node), len(node.states)), math.nan)
    for statement in block.statements():
        if statement[0] == "(":
            labels, _, row = statement.rpartition(")")
            at = [draft[p].states.index(s) for p, s in zip(node.parents, document.names(words(labels)))]
            table[tuple(at)] = numbers(words(row))
        elif statement.startswith(("table", "default")):
            return draft.table(node, numbers(words(statement)[1:]), child_first=True)
    return draft.table(node, table)


def write(net) -> str:
    import itertools

    lines = ["network unknown {\n}"]
    for node in net.nodes:
        lines.append(
            f"variable {node.name} {{\n  type discrete [ {len(node.states)} ] {{ {', '.join(map(str, node.states))} }};\n}}"
        )
    for node in net.nodes:
        lines.append(f"probability ( {node.name}{' | ' * bool(node.parents)}{', '.join(node.parents)} ) {{")
        labels = itertools.product(*(map(str, p.states) for p in node.parent_variables))
        for label, row in zip(labels, node.probabilities.reshape(-1, len(node.states)).tolist()):
            lines.append(
                f"  {'(' + ', '.join(label) + ')' if label else 'table'} {', '.join(map(repr, row))};"
            )
        lines.append("}")
    return "\n".join(lines) + "\n"
