"""BIF, the Bayesian Interchange Format 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

from collections.abc import Iterator, Sequence
from functools import partial

from bayesloom.data.variable import Variable
from bayesloom.errors import FormatError
from bayesloom.formats.blocks import C_COMMENTS, Block, Document, quoted
from bayesloom.formats.builder import Declared, Draft
from bayesloom.formats.locating import Misread, at_line
from bayesloom.formats.numerals import numbers, spelt, words
from bayesloom.formats.properties import apply_property, describe_network
from bayesloom.formats.rows import Rows, declared_states, family, probability_block
from bayesloom.formats.writing import Dialect, prepare
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node

_KEYWORD = r"(?!(?:network|variable|probability|property|type|discrete|default|table)$)"
# What aGrUM's reader takes, which is the strictest. To it, 1e3 is a number and no state.
_NAME = rf"{_KEYWORD}(?:[A-Za-z_]|[0-9]+[A-DF-Za-df-z_])[A-Za-z0-9_.\-]*"
_HAZARDS = '[";{}/]|v(?=ariable)|p(?=robability)'
DIALECT = Dialect("BIF", node=_NAME, state=rf"{_NAME}|-?[0-9]+", comment="// {}")


def read(data: bytes) -> Draft:
    if data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):  # Weka gives XMLBIF this extension
        from bayesloom.formats import xmlbif

        return xmlbif.read(data)
    document, draft = Document(data, C_COMMENTS), Draft()
    tables = []
    for block in document.root.blocks:
        keyword, rest = block.split_header()
        if keyword == "network":
            draft.name = document.text(rest)
            describe_network(draft, _properties(document, block))
        elif keyword == "variable":
            with at_line(block.line):
                _declare(document, draft, block, document.text(rest))
        elif keyword == "probability":
            tables.append((block, rest))
        else:
            raise block.unexpected("network, variable or probability")
    for block, rest in tables:
        with at_line(block.line):
            draft.define(
                family(document, draft, rest), block.line, partial(_node, document, draft), block.body
            )
    return draft


def _properties(document: Document, block: Block) -> list[str]:
    statements = map(str.strip, block.body.split(";"))
    return [
        document.text(text.removeprefix("property")) for text in statements if text.startswith("property")
    ]


def _declare(document: Document, draft: Draft, block: Block, name: str) -> None:
    node = draft.declare(name, block.line, declared_states(document, block, name))
    for text in _properties(document, block):
        apply_property(draft, node, text)


def _states(parent: Declared | Variable) -> Sequence[object]:
    return parent.states


def _node(document: Document, draft: Draft, node: Declared) -> Node:
    rows, table = Rows(), None
    statements = list(filter(None, map(str.strip, node.source.split(";"))))
    rows.add([statement for statement in statements if statement[0] == "("])
    for statement in [statement for statement in statements if statement[0] != "("]:
        if statement.startswith("table") and table is None:
            table = numbers(words(statement.removeprefix("table")))
        elif statement.startswith("default"):
            rows.default = statement.removeprefix("default")
        elif statement.startswith("property"):
            rows.noisy_max |= statement.replace("=", " ").split() == ["property", "function", "max"]
        else:
            raise Misread(f"A row of {node.name!r} is expected in place of {statement[:40]!r}.", statement)
    if table is None:
        return rows.node(document, draft, node, _states)
    if rows.labels:
        raise FormatError(f"{node.name!r} has both a whole table and single rows.")
    return draft.table(node, table, child_first=True)


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    return "\n".join([*_lines(net), ending])


def _lines(net: BayesNet) -> Iterator[str]:
    yield f"network {quoted(net.name, _HAZARDS) if net.name else 'unknown'} {{"
    if net.description:
        yield f"  property description = {quoted(net.description, _HAZARDS)};"
    yield "}"
    for node in net.nodes:
        title, description, position = net.annotations.get(node.name, Annotation())
        yield f"variable {node.name} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(map(str, node.states))} }};"
        for key, text in (("label", title), ("description", description)):
            if text:
                yield f"  property {key} = {quoted(text, _HAZARDS)};"
        if position:
            yield f"  property position = ({spelt(position[0])}, {spelt(position[1])});"
        yield "}"
    for node in net.nodes:
        yield from probability_block(node, _states, row="({}) {};", only_row="table {};")
