"""NET, the language of Hugin, which SamIam, UnBBayes, GeNIe, bnlearn and aGrUM write too."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from bayesloom.errors import FormatError
from bayesloom.formats.blocks import Block, Document, quoted
from bayesloom.formats.builder import DYNAMIC, Declared, Draft, Incomplete, not_chance
from bayesloom.formats.intervals import interval_labels, rising
from bayesloom.formats.locating import at_line
from bayesloom.formats.numerals import centre, nested, numbers, spelt, spelt_rows, words
from bayesloom.formats.writing import IDENTIFIER, Dialect, gaussian_rows, prepare
from bayesloom.model.continuous import Gaussian
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node

_NODE = re.compile(r"(?:(discrete|continuous)\s+)?(node|decision|utility|function)\s+(.+)", re.DOTALL)
_NORMAL = re.compile(r"normal\s*\(([^(),]*),([^(),]*)\)")
_KEYWORD = r"(?!(?:net|node|potential|class|instance|discrete|continuous|decision|utility|function|normal)$)"
_HAZARDS = '["{}]'
# States are kept to ASCII, since aGrUM cuts a label short at anything else.
DIALECT = Dialect(
    "NET",
    node=_KEYWORD + IDENTIFIER,
    state=r'(?:(?!["\\%;{}()=])[ -~])+',
    comment="% {}",
    gaussian=True,
    edges=True,
)

Point = tuple[float, float]


def read(data: bytes) -> Draft:
    document, draft = Document(data, comments=r"%[^\n]*"), Draft()
    blocks, potentials = document.root.blocks, []
    if any(block.header.startswith("class") for block in blocks):
        blocks = [Block("net", blocks[0].line, blocks[0].body), *_only_class(blocks).blocks]
    for block in blocks:
        keyword, rest = block.split_header()
        with at_line(block.line, block.body):
            if keyword == "net":
                fields = block.fields()
                draft.name = document.text(fields.get("name") or fields.get("label", ""))
                draft.description = document.text(fields.get("HR_Desc", ""))
            elif keyword == "potential":
                potentials.append((block, rest))
            elif found := _NODE.fullmatch(block.header):
                _declare(document, draft, block, *found.groups())
            else:
                raise block.unexpected("net, node or potential")
    for block, rest in potentials:
        with at_line(block.line):
            family = document.listed(rest.replace("|", " "))
            draft.define(family, block.line, partial(_node, draft, block), block.body)
    placed = {name: node.position for name, node in draft.nodes.items() if node.position}
    for name, position in _upside_down(placed).items():
        draft[name].position = position
    return draft


def _only_class(blocks: list[Block]) -> Block:
    """Hugin's editor saves a plain network as a class that has no instances."""
    for outer in blocks:
        for text in (outer.body, *(block.header for block in outer.blocks)):
            if found := re.search(r"(?:^|;)\s*+instance\s+(\w+)", text):
                raise FormatError(
                    f"{found[1]!r} is an instance, and object-oriented networks cannot be read."
                )
        for block in (outer, *outer.blocks):
            if re.search(r"\btemporal_clone", block.body):
                raise FormatError(f"line {block.line}: {block.header[:60]!r} {DYNAMIC}.")
    if len(blocks) > 1:
        raise blocks[1].unexpected("the end of the file: only one class can be read")
    return blocks[0]


def _upside_down(positions: Mapping[str, Point]) -> dict[str, Point]:
    """In NET files y grows upward."""
    heights = [y for _, y in positions.values()] or [0]
    mirror = min(heights) + max(heights)
    return {name: (x, mirror - y) for name, (x, y) in positions.items()}


def _declare(
    document: Document, draft: Draft, block: Block, prefix: str | None, kind: str, name: str
) -> None:
    fields, node = block.fields(), draft.declare(name, block.line)
    node.title = document.text(fields.get("label", ""))
    node.description = document.text(fields.get("HR_Desc", ""))
    node.position = centre(fields.get("position", ""))
    if kind != "node":
        node.refusal = not_chance(kind)
    elif prefix != "continuous":
        labels = [label.strip() for label in document.listed(fields.get("states", ""))]
        values = numbers(words(fields.get("state_values", ""))).tolist()
        match fields.get("subtype"):
            case "interval":
                unnamed, node.edges = interval_labels(values), rising(values)
            case "number" if values:
                unnamed = list(map(spelt, values))
            case "boolean":
                unnamed = ["false", "true"]
            case _:
                unnamed = list(map(str, range(len(labels))))
        if not unnamed or len(labels) not in (0, len(unnamed)):
            raise FormatError(f"{name!r} needs states, and state values that match them in number.")
        node.states = [label or default for label, default in zip(labels, unnamed, strict=False)] or unnamed


def _node(draft: Draft, block: Block, node: Declared) -> Node:
    fields = block.fields()
    if "data" not in fields:
        raise Incomplete(
            node.name, "has an expression but no table" if "model_data" in fields else "has no data"
        )
    if not node.states:
        return _gaussian(draft, node, fields["data"])
    table = draft.table(node, numbers(words(fields["data"])), counts=True)
    if "experience" in fields:
        draft.remember(table, numbers(words(fields["experience"])))
    return table


def _gaussian(draft: Draft, node: Declared, data: str) -> Gaussian:
    from bayesloom.formats.equations import evaluate

    discrete = [parent for parent in node.parents if draft[parent].states]
    continuous = {parent: () for parent in node.parents if not draft[parent].states}
    shape, normals = draft.shape(node, discrete), _NORMAL.findall(data)
    if len(normals) != math.prod(shape) or words(_NORMAL.sub(" ", data)):
        raise FormatError(f"{node.name!r} needs {math.prod(shape):,} entries like 'normal (mean, variance)'.")
    draft.spend(node, len(normals) * (2 + len(continuous)))
    means = [evaluate(mean, node.name, continuous) for mean, _ in normals]
    return Gaussian(
        node.name,
        np.reshape([mean.intercept for mean in means], shape),
        numbers([variance for _, variance in normals]).reshape(shape),
        {parent: np.reshape([mean.weights.get(parent, 0) for mean in means], shape) for parent in continuous},
        discrete,
    )


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    return "\n".join([*_lines(net), ending])


def _lines(net: BayesNet) -> Iterator[str]:
    positions = _upside_down({name: note.position for name, note in net.annotations.items() if note.position})
    yield "net\n{"
    yield from _texts(name=net.name, HR_Desc=net.description)
    yield "}"
    for node in net.nodes:
        yield f"node {node.name}\n{{" if node.states else f"continuous node {node.name}\n{{"
        if node.states:
            yield f"  states = ( {' '.join(map(quoted, node.states))} );"
        if edges := node.variable.edges:
            yield "  subtype = interval;"
            yield f"  state_values = ( {' '.join(map(spelt, edges)).replace('inf', 'infinity')} );"
        title, description, _ = net.annotations.get(node.name, Annotation())
        yield from _texts(label=title, HR_Desc=description)
        if position := positions.get(node.name):
            yield f"  position = ( {round(position[0])} {round(position[1])} );"
        yield "}"
    for name in net:
        node = net[name]
        if isinstance(node, Gaussian):
            rows = [f"normal ( {mean}, {spelt(variance)} )" for mean, variance in gaussian_rows(node)]
        else:
            rows = [f"({row})" for row in spelt_rows(node.probabilities)]
        yield f"potential ( {name}{' | ' * bool(node.all_parents)}{' '.join(node.all_parents)} )\n{{"
        yield (
            "  data = "
            + nested(rows, [len(parent.states) for parent in node.parent_variables], "\n    ")
            + ";"
        )
        yield "}"


def _texts(**fields: str) -> list[str]:
    return [f"  {key} = {quoted(text, _HAZARDS)};" for key, text in fields.items() if text]
