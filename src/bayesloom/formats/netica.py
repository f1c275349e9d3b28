"""DNE, Netica's text format DNET-1."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayesloom.data.variable import State, Variable
from bayesloom.errors import FormatError
from bayesloom.formats.blocks import C_COMMENTS, Block, Document, quoted
from bayesloom.formats.builder import DYNAMIC, Declared, Draft, Incomplete, not_chance
from bayesloom.formats.intervals import interval_labels, rising
from bayesloom.formats.locating import at_line
from bayesloom.formats.numerals import centre, nested, numbers, spelt, spelt_rows, words
from bayesloom.formats.writing import Dialect, prepare
from bayesloom.inference.evidence import Likelihood
from bayesloom.model.causes import Deterministic
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node, shape_of

_NAME = r"[A-Za-z][A-Za-z0-9_]{0,29}"
DIALECT = Dialect("DNE", node=_NAME, state=_NAME, comment="// {}", edges=True)

Fields = Mapping[str, str]


def read(data: bytes) -> Draft:
    document, draft = Document(data, C_COMMENTS), Draft()
    nets = [block for block in document.root.blocks if block.header.startswith("bnet")]
    if len(nets) != 1:
        raise FormatError(f"A DNE file holds one 'bnet' block, and this has {len(nets)}.")
    with at_line(nets[0].line, nets[0].body):
        fields = nets[0].fields()
    draft.name = document.text(fields.get("title") or nets[0].split_header()[1])
    draft.description = document.text(fields.get("comment", ""))
    classes: dict[str, Fields] = {}
    for block in [*document.root.blocks, *nets[0].blocks]:
        with at_line(block.line, block.body):
            match words(block.header):
                case ["define", "node", name, *bases]:
                    classes[name] = _inherited(block, bases, classes)
                case ["node" | "param", name, *bases]:
                    _declare(document, draft, block, name, _inherited(block, bases, classes))
    return draft


def _inherited(block: Block, bases: list[str], classes: Mapping[str, Fields]) -> Fields:
    """A block's own fields, over those of the classes that it names."""
    if unknown := [base for base in bases if base not in classes]:
        raise FormatError(f"The class {unknown[0]!r} is not defined.")
    return {key: value for base in bases for key, value in classes[base].items()} | block.fields()


def _declare(document: Document, draft: Draft, block: Block, name: str, fields: Fields) -> None:
    kind = fields.get("kind", "NATURE")
    if kind in ("CONSTANT", "ASSUME"):  # a parameter of equations, or a caption
        return
    if set(words(fields.get("delays", ""))) - {"0"}:
        raise FormatError(f"{name!r} {DYNAMIC}.")
    node = draft.declare(name, block.line)
    node.parents = document.listed(fields.get("parents", ""))
    node.title = document.text(fields.get("title", ""))
    node.description = document.text(fields.get("comment", ""))
    if visual := next((inner for inner in block.blocks if inner.header.startswith("visual")), None):
        node.position = centre(visual.fields().get("center", ""))
    levels = numbers(words(fields.get("levels", ""))).tolist()
    node.states = _states(document, fields, levels, most=len(block.body))
    if fields.get("discrete") == "FALSE" and levels:
        node.edges = rising(levels)
    if kind == "DISCONNECTED":
        node.refusal = "is a disconnected input, so the file is only a fragment of a network"
    elif kind != "NATURE":
        node.refusal = not_chance(kind.lower())
    elif not node.states:
        node.refusal = "has no states; discretise it in Netica first"
    else:
        node.build, node.source = partial(_node, draft, fields, levels), block.body
        if (finding := _finding(node, fields)) is not None:
            draft.findings[name] = finding


def _states(document: Document, fields: Fields, levels: list[float], most: int) -> list[str]:
    """Names or, where a node has none, its states' titles, ranges, values or numbers (up to `most`)."""
    if names := document.listed(fields.get("states", "")):
        return names
    unnamed = interval_labels(levels) if fields.get("discrete") == "FALSE" else list(map(spelt, levels))
    titles = document.listed(fields.get("statetitles", ""))
    if not unnamed and (count := float(numbers([fields.get("numstates", "0")])[0])) <= most:
        unnamed = list(map(str, range(int(max(count, 0)))))
    return titles if len(set(titles) - {""}) >= max(len(unnamed), len(titles)) else unnamed


def _state(node: Declared, word: str) -> State:
    """A state by its name, or by its index after a '#'."""
    index = word.removeprefix("#")
    indexed = index != word and index.isdecimal() and len(index) < 6 and int(index) < len(node.states)
    return node.states[int(index)] if indexed else word


def _finding(node: Declared, fields: Fields) -> Any:
    if (state := _state(node, fields.get("evidence", ""))) in node.states:
        return state
    weights = numbers(words(fields.get("likelihood", ""))).tolist()
    return (
        Likelihood(dict(zip(node.states, weights, strict=True))) if len(weights) == len(node.states) else None
    )


def _node(draft: Draft, fields: Fields, levels: list[float], node: Declared) -> Node:
    count = len(node.states)
    if "probs" in fields:
        # Any row will do for parent states that are marked as impossible.
        text = (
            fields["probs"].replace("@imposs", repr(1 / count)).replace("@undef", "nan").replace("*", "nan")
        )
        values, rows = numbers(words(text)), math.prod(draft.shape(node))
        if count > 1 and values.size == rows * (count - 1):  # old files leave out each row's last number
            values = values.reshape(rows, -1)
            values = np.column_stack([values, np.maximum(1 - values.sum(1), 0)])
        table = draft.table(node, values)
        draft.remember(
            table, numbers(words(fields.get("numcases", "").replace("@undef", "0").replace("*", "0")))
        )
        return table
    if "functable" in fields:
        return draft.deterministic(node, _outcomes(node, fields, levels))
    raise Incomplete(node.name, "has an equation but no table" if "equation" in fields else "has no table")


def _outcomes(node: Declared, fields: Fields, levels: list[float]) -> list[State]:
    """A function table holds states or, for a node with levels, numbers."""
    entries = words(fields["functable"])
    if {"*", "@undef"}.intersection(entries):
        raise Incomplete(node.name, "has unknown outcomes")
    variable = Variable(node.name, tuple(node.states), node.edges and tuple(node.edges))  # type: ignore[arg-type]
    values = (
        dict(zip(map(spelt, levels), node.states, strict=False)) if fields.get("discrete") != "FALSE" else {}
    )
    states = {"@imposs": node.states[0]} | values
    for entry in set(entries).difference(states):
        code = variable.find(_state(node, entry))
        states[entry] = entry if code is None else node.states[code]
    return [states[entry] for entry in entries]


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    return "\n".join([*_lines(net), ending])


def _lines(net: BayesNet) -> Iterator[str]:
    yield "// ~->[DNET-1]->~\n\nbnet Network {"
    yield from _texts(title=net.name, comment=net.description)
    yield "\tvisual V1 {\n\t\tdefdispform = BELIEFBARS;\n\t\tnodelabeling = TITLE;\n\t\t};"
    for name in net.dag.topological_order():
        node, (title, description, position) = net[name], net.annotations.get(name, Annotation())
        edges, shape = node.variable.edges, shape_of(node.parent_variables)
        function = isinstance(node, Deterministic) and not edges
        yield f"\nnode {name} {{\n\tkind = NATURE;\n\tdiscrete = {'FALSE' if edges else 'TRUE'};"
        yield f"\tchance = {'DETERMIN' if function else 'CHANCE'};\n\tstates = ({', '.join(node.states)});"
        if edges:
            yield f"\tlevels = ({', '.join(map(spelt, edges)).replace('inf', 'INFINITY')});"
        yield f"\tparents = ({', '.join(node.parents)});"
        if function:
            outcomes = [node.states[code] for code in node.probabilities.argmax(-1).flat]
            yield f"\tfunctable = {nested(outcomes, shape or (1,), ', ')};"
        else:
            rows = [f"({row})" for row in spelt_rows(node.probabilities, ", ")]
            yield "\tprobs =\n\t\t" + nested(rows, shape, ",\n\t\t") + ";"
        expected = net.report and net.report.get("gaps")  # such counts would read back as real cases
        if (counts := net.experience.get(name, {}).get("counts")) is not None and not (function or expected):
            yield f"\tnumcases = {nested(list(map(spelt, np.ravel(counts.sum(-1)))), shape, ', ')};"
        yield from _texts(title=title, comment=description)
        if position:
            yield f"\tvisual V1 {{\n\t\tcenter = ({round(position[0])}, {round(position[1])});\n\t\t}};"
        yield "\t};"
    yield "};"


def _texts(**fields: str) -> list[str]:
    return [f"\t{key} = {quoted(text)};" for key, text in fields.items() if text]
