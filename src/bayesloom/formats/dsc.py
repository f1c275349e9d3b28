"""DSC, the format of Microsoft's MSBN, as bnlearn and GeNIe write it."""

import itertools
import re
from collections.abc import Iterator
from functools import partial

from bayesloom.errors import FormatError
from bayesloom.formats.blocks import C_COMMENTS, Block, Document, quoted
from bayesloom.formats.builder import Declared, Draft
from bayesloom.formats.locating import at_line, line_at
from bayesloom.formats.numerals import centre, spelt_rows, words
from bayesloom.formats.rows import Rows, family
from bayesloom.formats.writing import IDENTIFIER, Dialect, prepare
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node

_BANNER = re.compile(r"(?:belief\s+)?network\b[ \t]*(.*)\s*")  # need not have a block of its own
_TYPE = re.compile(r"type\s*[:=]?\s*(?:is\s+)?discrete\s*\[\s*(\d{1,9})\s*\]")
_HAZARDS = '["{}]'
DIALECT = Dialect(
    "DSC", node=f"(?!(?:node|probability)$){IDENTIFIER}", state=r'[^\x00-\x1f"\\,;{}()/=]+', comment="// {}"
)


def read(data: bytes) -> Draft:
    document, draft = Document(data, C_COMMENTS), Draft()
    tables = []
    for block in document.root.blocks:
        if banner := _BANNER.match(block.header):
            draft.name, block.header = document.text(banner[1]), block.header[banner.end() :]
            skipped = line_at(banner[0], banner.end()) - 1
            block.line, block.body = block.line + skipped, block.body[skipped:]
        keyword, rest = block.split_header()
        if keyword == "node":
            with at_line(block.line):
                _declare(document, draft, block, document.text(rest))
        elif keyword == "probability":
            tables.append((block, rest))
        elif keyword != "properties" and not banner:
            raise block.unexpected("node or probability")
    for block, rest in tables:
        with at_line(block.line):
            draft.define(
                family(document, draft, rest), block.line, partial(_node, document, draft), block.body
            )
    return draft


def _declare(document: Document, draft: Draft, block: Block, name: str) -> None:
    types = [(int(found[1]), inner) for inner in block.blocks if (found := _TYPE.search(inner.header))]
    if len(types) != 1:
        raise FormatError(
            f"""{name!r} needs one statement like 'type : discrete [2] = {{ "yes", "no" }};'."""
        )
    [(count, listed)] = types
    node = draft.declare(name, block.line, document.names(words(listed.body)))
    if not count or len(node.states) != count:
        raise FormatError(
            f"line {listed.line}: {name!r} declares {count} states, and lists {len(node.states)}."
        )
    fields = dict(re.findall(r"(?:^|;)\s*+(\w++)\s*+[:=]([^;]*)", block.body))
    node.title = document.text(fields.get("name", ""))
    node.description = document.text(fields.get("description", ""))
    node.position = centre(fields.get("position", ""))


def _node(document: Document, draft: Draft, node: Declared) -> Node:
    rows = Rows()
    for statement in node.source.replace(":", " ").replace("=", " ").split(";"):
        match statement.split(maxsplit=1):
            case ["function", function] if function.strip() == "max":
                rows.noisy_max = True
            case ["function", function]:
                raise FormatError(f"{node.name!r} uses the function {function[:40]!r}; only max can be read.")
            case ["default", row]:
                rows.default = row
            case [first, *_] if first.startswith("("):
                rows.add(statement.strip())
            case [_, *_]:
                rows.add(f"(){statement}")  # a node without parents has no label
    return rows.node(document, draft, node, lambda parent: range(len(parent.states)))


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    return "\n".join([*_lines(net), ending])


def _lines(net: BayesNet) -> Iterator[str]:
    yield f"belief network {quoted(net.name or 'unknown', _HAZARDS)}"
    for node in net.nodes:
        title, description, position = net.annotations.get(node.name, Annotation())
        yield f"node {node.name} {{"
        yield f"  type : discrete [ {len(node.states)} ] = {{ {', '.join(map(quoted, node.states))} }};"
        for key, text in (("name", title), ("description", description)):
            if text:
                yield f"  {key} : {quoted(text, _HAZARDS)};"
        if position:
            yield f"  position : ({round(position[0])}, {round(position[1])});"
        yield "}"
    for name in net:
        node = net[name]
        yield f"probability ( {name}{' | ' * bool(node.parents)}{', '.join(node.parents)} ) {{"
        labels = itertools.product(*(map(str, range(size)) for size in node.probabilities.shape[:-1]))
        for label, row in zip(labels, spelt_rows(node.probabilities, ", "), strict=True):
            yield f"  ({', '.join(label)}) : {row};" if label else f"   {row};"
        yield "}"
