"""Drawing a network with its beliefs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesloom.errors import OptionError, check_choice
from bayesloom.graph.dag import DAG
from bayesloom.graph.equivalence import PDAG
from bayesloom.inference.beliefs import Beliefs
from bayesloom.inference.query import as_model, query
from bayesloom.model.factor_graph import FactorGraph, Model
from bayesloom.model.network import Annotation, BayesNet
from bayesloom.pictures import palette
from bayesloom.pictures.boxes import Diagram, draw_name, name_size
from bayesloom.pictures.cards import card_size, draw_card
from bayesloom.pictures.layout import Layout, Link, at_positions, check_size, layered
from bayesloom.pictures.picture import Picture
from bayesloom.runtime.arrays import Floats

LAYOUTS = ("auto", "layered")


def draw(
    model: Any,
    beliefs: Beliefs | None = None,
    *,
    bars: bool = True,
    layout: str = "auto",
    strengths: Any = None,
) -> Picture:
    """A picture of a network, a factor graph or a bare graph, with `beliefs` or else the prior ones.

    Without `bars` only names are shown, and no query is run. The "auto" layout keeps the positions that
    came with the model, if every node has one, and is otherwise "layered". `strengths` maps arcs to
    numbers that set their widths, or is the result of `bootstrap`.
    A dashed arc is one whose direction the data could not tell.

    >>> fish = bl.example("fish")
    >>> bl.draw(fish, bl.query(fish, {"FishAbundance": "High"})).save("fish.svg")
    """
    check_choice("layout", layout, LAYOUTS)
    if isinstance(model, DAG | PDAG):
        if beliefs is not None:
            raise OptionError("A bare graph has no beliefs to show; draw the network that they came from.")
        return _graph_picture(model, strengths)
    model = as_model(model)
    if isinstance(model, FactorGraph):
        check_size(len(model), len(model.flat.scopes))
    else:
        check_size(len(model), len(model.dag.arcs))
    if beliefs is None and bars:
        beliefs = query(model, method="auto")
    if beliefs is not None and not (
        isinstance(beliefs, Beliefs) and beliefs.model.variables == model.variables
    ):
        raise OptionError("The beliefs must come from a query of this model.")

    titles = [title_of(model, name) for name in model]
    with_bars = set(beliefs or ()) if bars else set()
    sizes = [
        card_size(variable, title) if variable.name in with_bars else name_size(title)
        for variable, title in zip(model.variables, titles, strict=True)
    ]
    if isinstance(model, FactorGraph):
        scopes = [model.flat.scope(factor).tolist() for factor in range(len(model.flat.table_starts))]
        diagram = Diagram.of_factors(sizes, scopes)
    else:
        diagram = _network_diagram(model, np.array(sizes, float).reshape(-1, 2), beliefs, layout, strengths)
    for box, (name, title) in enumerate(zip(model, titles, strict=True)):
        place = diagram.scene, diagram.layout.centres[box], diagram.sizes[box], title
        if beliefs is not None and name in with_bars:
            draw_card(*place, beliefs[name], _mark(beliefs, name))
        else:
            draw_name(*place, {"seen": palette.OBSERVED, "do": palette.INTERVENED}.get(_mark(beliefs, name)))
    if beliefs is not None and not beliefs.exact:
        diagram.caption(f"Approximate, by {beliefs.method}" + "; not converged" * (not beliefs.converged))
    return Picture(diagram.scene)


def title_of(model: Model, name: str) -> str:
    return (isinstance(model, BayesNet) and model.annotations.get(name, Annotation()).title) or name


def numbered(names: Sequence[str], arcs: Sequence[tuple[str, str]]) -> list[Link]:
    number = {name: index for index, name in enumerate(names)}
    return [(number[parent], number[child]) for parent, child in arcs]


def network_layout(net: BayesNet, sizes: Floats, layout: str = "auto") -> Layout:
    positions = [net.annotations.get(name, Annotation()).position for name in net]
    placed = layout == "auto" and positions and None not in positions
    links = numbered(list(net), net.dag.arcs)
    return (at_positions(np.array(positions, float), sizes, links) if placed else None) or layered(
        sizes, links
    )


def _mark(beliefs: Beliefs | None, name: str) -> str:
    for mark, given in () if beliefs is None else (("do", beliefs.do), ("seen", beliefs.evidence)):
        if (value := given.get(name)) is not None and value == value:  # None and NaN observe nothing
            return mark
    return ""


def _widths(arcs: Sequence[tuple[str, str]], strengths: Any) -> list[float]:
    if strengths is None:
        return [1.2] * len(arcs)
    if not isinstance(strengths, Mapping):
        strengths = {arc: strengths.strength(*arc) for arc in arcs}
    sizes = np.abs([strengths.get(arc, strengths.get(arc[::-1], 0)) for arc in arcs])
    if not np.isfinite(sizes).all():
        raise OptionError("The strength of an arc must be a finite number.")
    return (0.5 + 4.5 * sizes / (sizes.max(initial=0) or 1)).tolist()


def _network_diagram(
    net: BayesNet, sizes: Floats, beliefs: Beliefs | None, layout: str, strengths: Any
) -> Diagram:
    diagram, arcs, unsettled = (
        Diagram(network_layout(net, sizes, layout), sizes),
        net.dag.arcs,
        set(net.undirected),
    )
    for arc, link, width in zip(arcs, numbered(list(net), arcs), _widths(arcs, strengths), strict=True):
        cut = _mark(beliefs, arc[1]) == "do"
        diagram.link(
            link, colour=palette.INTERVENED.soft if cut else palette.ARC, width=width, dashed=arc in unsettled
        )
    return diagram


def _graph_picture(graph: DAG | PDAG, strengths: Any) -> Picture:
    directed, undirected = (graph.arcs, ()) if isinstance(graph, DAG) else (graph.arcs, graph.edges)
    arcs, names = [*sorted(directed), *sorted(undirected)], sorted(graph.nodes)
    links = numbered(names, arcs)
    diagram = Diagram.of_names(names, links)
    for number, (link, width) in enumerate(zip(links, _widths(arcs, strengths), strict=True)):
        diagram.link(link, width=width, head=number < len(directed))
    return diagram.with_names(names)
