"""XDSL, the format of GeNIe and SMILE."""

import math
import re
from functools import partial

import numpy as np

from bayesloom.errors import FormatError, warn
from bayesloom.formats.builder import DYNAMIC, Declared, Draft, not_chance
from bayesloom.formats.intervals import edges_in
from bayesloom.formats.locating import at_line
from bayesloom.formats.markup import Element, add, parse, printed, text
from bayesloom.formats.numerals import centre, numbers, spelt, spelt_rows
from bayesloom.formats.writing import Dialect, gaussian_rows, prepare
from bayesloom.model.causes import Deterministic, NoisyMax
from bayesloom.model.continuous import Gaussian
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.model.node import Node, shape_of
from bayesloom.runtime.arrays import Floats

_NAME = r"[^\W\d_]\w*"
_LAST_AGRUM_CHECKED = (3, 3, 1)
_MOST_CASES = 100_000  # combinations of an equation's discrete parents; each operation is done for all


def read(data: bytes) -> Draft:
    return read_tree(parse(data))


def read_tree(root: Element) -> Draft:
    draft = Draft(root.get("id", ""))
    for element in root.iterfind("nodes/*"):
        with at_line(element.sourceline):
            _declare(draft, element, truncating=root.get("rejectoutliers") == "true")
    if (temporal := root.find("dynamic/*")) is not None:
        raise FormatError(f"line {temporal.sourceline}: {temporal.get('id')!r} {DYNAMIC}.")
    for genie in root.iterfind("extensions/genie"):
        draft.name, draft.description = genie.get("name", draft.name), text(genie, "comment")
        if agrum := re.match(r"aGrUM (\d{1,4})\.(\d{1,4})\.(\d{1,4})", genie.get("app", "")):
            _follow_agrum(draft, tuple(map(int, agrum.groups())))
        for element in genie.iter("node"):
            if node := draft.nodes.get(element.get("id")):
                node.title, node.description = text(element, "name"), text(element, "comment")
                node.position = centre(text(element, "position"))
    if len(cases := root.findall("cases/case")) == 1:
        for finding in cases[0].iterfind("evidence"):
            if (node := draft.nodes.get(finding.get("node"))) and finding.get("state") in node.states:
                draft.findings[node.name] = finding.get("state")
    return draft


def _follow_agrum(draft: Draft, version: tuple[int, ...]) -> None:
    """aGrUM lists parents with the first varying fastest, which is GeNIe's order backward."""
    if version <= _LAST_AGRUM_CHECKED:
        for node in draft.nodes.values():
            node.parents = node.parents[::-1]
    elif any(len(node.parents) > 1 for node in draft.nodes.values()):
        warn(
            "aGrUM wrote this file, and its earlier versions transposed XDSL tables. Check them, or use BIF."
        )


def _declare(draft: Draft, element: Element, truncating: bool) -> None:
    states = [state.get("id") or str(code) for code, state in enumerate(element.iterchildren("state"))]
    node = draft.declare(element.get("id", ""), element.sourceline, states)
    node.parents, node.edges = text(element, "parents").split(), edges_in(states)
    if element.get("dynamic", "contemporal") != "contemporal":
        raise FormatError(f"{node.name!r} {DYNAMIC}.")
    if element.tag in ("decision", "utility", "mau"):
        node.refusal = not_chance(element.tag.replace("mau", "utility"))
    elif element.tag not in _BUILDERS:
        node.refusal = f"is a {element.tag} node; change it to a general chance node in GeNIe first"
    else:
        node.build, node.compact = partial(_BUILDERS[element.tag], draft, element), element.tag == "noisymax"
    if truncating and any(_bounded(definition) for definition in element.iterchildren("definition")):
        node.refusal = "is an equation whose values outside its bounds are rejected, so it is not Gaussian"


def _bounded(definition: Element) -> bool:
    return any("inf" not in definition.get(end, "inf").lower() for end in ("lower", "upper"))


def _table(draft: Draft, element: Element, node: Declared) -> Node:
    return draft.table(node, numbers(text(element, "probabilities").split()))


def _deterministic(draft: Draft, element: Element, node: Declared) -> Node:
    return draft.deterministic(node, text(element, "resultingstates").split())


def _noisy_max(draft: Draft, element: Element, node: Declared) -> Node:
    """Each parent's rows are in the order of its `strengths`, the leak is last, and the last state is off."""
    sizes = [len(draft[parent].states) for parent in node.parents]
    strengths = numbers(text(element, "strengths").split()).tolist() or [
        c for size in sizes for c in range(size)
    ]
    values = numbers(text(element, "parameters").split())
    if not node.states or len(strengths) != sum(sizes) or values.size != (sum(sizes) + 1) * len(node.states):
        raise FormatError(
            f"{node.name!r} needs a strength and a row for each state of each parent, and a leak."
        )
    rows, start = values.reshape(-1, len(node.states)), 0
    effects = []
    for size in sizes:
        order = strengths[start : start + size]
        if sorted(order) != list(range(size)):
            raise FormatError(f"The strengths of {node.name!r} must list each state of each parent once.")
        effects.append(dict(zip(map(int, order), rows[start:], strict=False)))
        start += size
    return draft.noisy_max(node, effects, rows[-1], off=-1)


def _equation(draft: Draft, element: Element, node: Declared) -> Node:
    from bayesloom.formats.equations import evaluate

    parents = {parent: draft[parent].states for parent in node.parents}
    discrete = [parent for parent in parents if parents[parent]]
    shape = draft.shape(node, discrete)
    if math.prod(shape) > _MOST_CASES or len(shape) > 30:
        raise FormatError(f"{node.name!r} has more than the limit of {_MOST_CASES:,} cases in an equation.")
    draft.spend(node, math.prod(shape) * (2 + len(parents) - len(discrete)))
    term = evaluate(text(element, "definition").partition("=")[2], node.name, parents)
    weights = {
        name: np.broadcast_to(term.weights.get(name, 0.0), shape) for name in parents if not parents[name]
    }
    intercept, variance = np.broadcast_to(term.intercept, shape), np.broadcast_to(term.variance, shape)
    return Gaussian(node.name, intercept, variance, weights, discrete)


_BUILDERS = {"cpt": _table, "deterministic": _deterministic, "noisymax": _noisy_max, "equation": _equation}


def _stays_noisy(node: Node) -> bool:
    """GeNIe needs each cause to have a state in which it does nothing."""
    if not isinstance(node, NoisyMax):
        return False
    off = node.states.index(node.off)
    return all(_effects(node, index)[:, off].max() == 1 for index in range(len(node.parents)))


def _effects(node: NoisyMax, index: int) -> Floats:
    """(states of a parent, states of the node)."""
    nothing = [float(state == node.off) for state in node.states]
    rows = node.causes[node.parents[index]]
    return np.array([rows.get(state, nothing) for state in node.parent_variables[index].states])


DIALECT = Dialect("XDSL", node=_NAME, state=_NAME, comment="<!-- {} -->", gaussian=True, noisy=_stays_noisy)


def write(model: object) -> str:
    net, ending = prepare(model, DIALECT)
    root = add(None, "smile", version="1.0", id="Network", numsamples="10000")
    nodes = add(root, "nodes")
    for name in net.dag.topological_order():
        _add_node(nodes, net[name])
    _add_extension(add(root, "extensions"), net)
    return printed(root) + ending


def _add_node(nodes: Element, node: Node) -> None:
    if isinstance(node, Gaussian):
        kind, fields = "equation", {"definition": f"{node.name}={_definition(node)}"}
    elif isinstance(node, NoisyMax) and _stays_noisy(node):
        effects = [_effects(node, index) for index in range(len(node.parents))]
        orders = [np.argsort(rows[:, -1] == 1, kind="stable") for rows in effects]  # a harmless state is last
        rows = np.vstack([*(rows[order] for rows, order in zip(effects, orders, strict=True)), node.leak])
        strengths = " ".join(str(code) for order in orders for code in order)
        kind, fields = "noisymax", {"strengths": strengths, "parameters": " ".join(spelt_rows(rows))}
    elif isinstance(node, Deterministic):
        outcomes = (str(node.states[code]) for code in node.probabilities.argmax(-1).flat)
        kind, fields = "deterministic", {"resultingstates": " ".join(outcomes)}
    else:
        kind, fields = "cpt", {"probabilities": " ".join(spelt_rows(node.probabilities))}  # type: ignore[attr-defined]
    element = add(nodes, kind, id=node.name)
    for state in node.states:
        add(element, "state", id=str(state))
    for name, content in ({"parents": " ".join(node.all_parents)} | fields).items():
        if content:
            add(element, name, content)


def _definition(node: Gaussian) -> str:
    terms = [f"{mean} + Normal(0, {spelt(math.sqrt(v))})" if v else mean for mean, v in gaussian_rows(node)]
    for parent, size in zip(node.parents[::-1], shape_of(node.parent_variables)[::-1], strict=True):
        terms = [f"Choose({parent}, {', '.join(terms[at : at + size])})" for at in range(0, len(terms), size)]
    return terms[0]


def _add_extension(extensions: Element, net: BayesNet) -> None:
    """GeNIe's schema requires a look and a place for every node, so those without one go on a grid."""
    genie = add(extensions, "genie", version="1.0", app="Bayesloom", name=net.name)
    if net.description:
        add(genie, "comment", net.description)
    columns = math.isqrt(len(net)) + 1
    for index, name in enumerate(net.dag.topological_order()):
        title, description, position = net.annotations.get(name, Annotation())
        x, y = map(round, position or (80 + 140 * (index % columns), 50 + 100 * (index // columns)))
        element = add(genie, "node", id=name)
        add(element, "name", title or name)
        add(element, "interior", color="e5f6f7")
        add(element, "outline", color="000080")
        add(element, "font", color="000000", name="Arial", size="8")
        add(element, "position", f"{x - 45} {y - 20} {x + 45} {y + 20}")
        if description:
            add(element, "comment", description)
