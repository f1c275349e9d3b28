"""XMLBIF 0.3 and its forerunner, and UnBBayes's unrelated schema of the same name."""

import re
from functools import partial

import numpy as np

from bayesloom.errors import FormatError
from bayesloom.formats import xdsl
from bayesloom.formats.builder import Declared, Draft, not_chance
from bayesloom.formats.intervals import edges_in
from bayesloom.formats.locating import at_line
from bayesloom.formats.markup import Element, add, parse, printed, text, texts
from bayesloom.formats.numerals import centre, numbers, spelt, spelt_rows, words
from bayesloom.formats.properties import apply_property, describe_network
from bayesloom.formats.writing import Dialect, prepare
from bayesloom.model.network import Annotation
from bayesloom.model.node import Node

_NAME = r"(?!'.*'$)[^\x00-\x1f\ufffe\uffff]+"
_EQUALS = r"\u003d"  # pgmpy takes only one equals sign in a property
DIALECT = Dialect("XMLBIF", node=_NAME, state=_NAME, comment="<!-- {} -->")


def read(data: bytes) -> Draft:
    """The extension .xml says nothing of the schema, so the root element does."""
    root = parse(data)
    readers = {"BIF": _read_xmlbif, "XMLBIF": _read_unbbayes, "smile": xdsl.read_tree}
    if (name := root.tag.rpartition("}")[2]) not in readers:
        raise FormatError(f"This XML is no model: its root element is {name!r}, and not BIF or smile.")
    return readers[name](root)


def _read_xmlbif(root: Element) -> Draft:
    networks = root.findall("NETWORK")
    if len(networks) != 1:
        raise FormatError(f"An XMLBIF file holds one NETWORK, and this has {len(networks)}.")
    [network], draft = networks, Draft(text(root, "NETWORK/NAME"))
    describe_network(draft, _properties(network))
    for element in network.iterchildren("VARIABLE"):
        with at_line(element.sourceline):
            states = [_unquoted(state.text or "") for state in element.iterchildren("OUTCOME", "VALUE")]
            node = draft.declare(_unquoted(text(element, "NAME")), element.sourceline, states)
        node.edges = edges_in(states)
        if (kind := element.get("TYPE", "nature").lower()) in ("decision", "utility"):
            node.refusal = not_chance(kind)
        for line in _properties(element):
            apply_property(draft, node, line)
    for element in network.iterchildren("DEFINITION", "PROBABILITY"):
        with at_line(element.sourceline):
            family = [_unquoted(name) for name in (text(element, "FOR"), *texts(element, "GIVEN"))]
            draft.define(family, element.sourceline, partial(_node, draft, element))
    return draft


def _properties(element: Element) -> list[str]:
    return [line.replace(_EQUALS, "=") for line in texts(element, "PROPERTY")]


def _unquoted(name: str) -> str:
    """Weka puts names in single quotes, and those of intervals twice."""
    name = name.strip()
    for _ in range(2):
        if len(name) > 2 and name[0] == name[-1] == "'":
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
    return name


def _node(draft: Draft, element: Element, node: Declared) -> Node:
    values = numbers(words(" ".join(texts(element, "TABLE"))))
    return draft.table(node, values, child_first=element.tag == "PROBABILITY")  # as it was before 0.3


def _read_unbbayes(root: Element) -> Draft:
    draft = Draft(text(root, "{*}header/{*}name"))
    for element in root.iterfind("{*}network/{*}variables/{*}variable"):
        with at_line(element.sourceline):
            states = [state.get("name", "") for state in element.iterfind("{*}state")]
            node = draft.declare(element.get("name", ""), element.sourceline, states)
        node.title, node.description = text(element, "{*}description"), text(element, "*/{*}description")
        node.position = centre(f"{element.get('xPos')} {element.get('yPos')}")
        if (kind := element.get("type", "")) != "DiscreteProbabilistic":
            node.refusal = f"has the type {kind!r}, and only discrete chance nodes can be read from UnBBayes"
    for element in root.iterfind("{*}network/*/{*}conditionalDistribution"):
        # The first parent varies fastest, so it is our last.
        named = [*element.iterfind("{*}owner"), *reversed(element.findall("{*}parents/{*}parent"))]
        with at_line(element.sourceline):
            build = partial(_unbbayes_node, draft, element)
            draft.define([member.get("name", "") for member in named], element.sourceline, build)
    return draft


def _unbbayes_node(draft: Draft, element: Element, node: Declared) -> Node:
    entries = element.findall("{*}CPT/*")
    order = np.argsort(numbers([entry.get("index", "0") for entry in entries]), kind="stable")
    return draft.table(node, numbers([entry.text or "" for entry in entries])[order])


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    root = add(None, "BIF", VERSION="0.3")
    network = add(root, "NETWORK")
    add(network, "NAME", net.name or "unknown")
    _add_properties(network, description=net.description)
    for node in net.nodes:
        title, description, position = net.annotations.get(node.name, Annotation())
        variable = add(network, "VARIABLE", TYPE="nature")
        add(variable, "NAME", node.name)
        for state in node.states:
            add(variable, "OUTCOME", str(state))
        place = f"({spelt(position[0])}, {spelt(position[1])})" if position else ""
        _add_properties(variable, label=title, description=description, position=place)
    for name in net:
        definition = add(network, "DEFINITION")
        add(definition, "FOR", name)
        for parent in net[name].parents:
            add(definition, "GIVEN", parent)
        add(definition, "TABLE", "\n        ".join(spelt_rows(net[name].probabilities)))
    return printed(root) + ending


def _add_properties(element: Element, **properties: str) -> None:
    for key, value in properties.items():
        if value:
            add(element, "PROPERTY", f"{key} = {value.replace('=', _EQUALS)}")
