"""DSC, the format of Microsoft's MSBN, as bnlearn and GeNIe write it."""

import re
from collections.abc import Iterator
from functools import partial

from bayesloom.data.variable import Variable
from bayesloom.errors import FormatError
from bayesloom.formats.blocks import C_COMMENTS, Block, Document, quoted
from bayesloom.formats.builder import Declared, Draft
from bayesloom.formats.locating import at_line, line_at
from bayesloom.formats.numerals import centre
from bayesloom.formats.rows import Rows, declared_states, family, probability_block
from bayesloom.formats.writing import IDENTIFIER, Dialect, prepare
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node

_BANNER = re.compile(r"(?:belief\s+)?network\b[ \t]*(.*)\s*")  # need not have a block of its own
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
    node = draft.declare(name, block.line, declared_states(document, block, name))
    fields = dict(re.findall(r"(?:^|;)\s*+(\w++)\s*+[:=]([^;]*)", block.body))
    node.title = document.text(fields.get("name", ""))
    node.description = document.text(fields.get("description", ""))
    node.position = centre(fields.get("position", ""))


def _indices(parent: Declared | Variable) -> range:
    return range(len(parent.states))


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
                rows.add([statement.strip()])
            case [_, *_]:
                rows.add([f"(){statement}"])  # a node without parents has no label
    return rows.node(document, draft, node, _indices)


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
    for node in net.nodes:
        yield from probability_block(node, _indices, row="({}) : {};", only_row="{};")
