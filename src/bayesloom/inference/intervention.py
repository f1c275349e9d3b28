"""Interventions: setting a variable, as opposed to seeing it (Pearl's do)."""

from collections.abc import Iterable

import numpy as np

from bayesloom.errors import EvidenceError, OptionError, UnsettledDirection
from bayesloom.graph.separation import reachable
from bayesloom.inference.evidence import Evidence, read_evidence
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.factor_graph import Model
from bayesloom.model.network import BayesNet
from bayesloom.model.node import Node
from bayesloom.model.table import Table

_REMEMBERED = 8


def intervened(
    net: Model, do: Evidence | None, targets: Iterable[str] | None = None, observed: Iterable[str] = ()
) -> BayesNet:
    """The network with each variable of `do` cut from its parents and held at its value.

    It is refused if what it says about `targets` (by default, everything) given `observed` could change
    with the direction of an arc that the data left open.
    """
    if not isinstance(net, BayesNet):
        raise OptionError("An intervention needs arcs, and a factor graph has none.")
    findings = read_evidence(net, do)
    discrete = net.variables.discrete
    for position in findings.likelihoods:
        raise EvidenceError(f"An intervention sets {discrete.at(position).name!r} to one state, not several.")
    for name, number in findings.numbers.items():
        if isinstance(net[name], Poisson) and (number < 0 or number % 1):
            raise EvidenceError(f"{name!r} is a count, so it cannot be set to {number:g}.")
    nodes: list[Node] = [Gaussian(name, number, 0) for name, number in findings.numbers.items()]
    for position, code in findings.states.items():
        variable = discrete.at(position)
        certain = np.arange(len(variable.states)) == code
        nodes.append(Table(variable.name, variable.states, certain, edges=variable.edges))
    if net.undirected:
        _check_settled(
            net, {node.name for node in nodes}, {*(net if targets is None else targets), *observed}
        )

    key = (*findings.states.items(), *findings.numbers.items())
    remembered = net.compiled.setdefault(intervened, {})
    if (changed := remembered.get(key)) is None:
        if len(remembered) >= _REMEMBERED:
            remembered.clear()
        changed = remembered[key] = net.with_nodes(*nodes).as_causal()
    return changed


def _check_settled(net: BayesNet, held: set[str], involved: set[str]) -> None:
    """An effect is the same in all equivalent graphs unless some path to it from a held variable could
    be causal and starts with an undirected arc (Perković 2020)."""
    reverse = [(child, parent) for parent, child in net.undirected]
    onward: dict[str, list[str]] = {name: [] for name in net}
    for start, end in (*net.dag.arcs, *reverse):
        if end not in held:
            onward[start].append(end)
    for parent, child in net.undirected:
        for start, end in ((parent, child), (child, parent)):
            if start in held and end not in held and involved & {end, *reachable(onward, [end])}:
                raise UnsettledDirection(
                    f"The effect of setting {start!r} depends on the arc {parent} → {child}, and the data fit "
                    "as well with it reversed. Give its direction with bayesloom.settle or as a required arc, "
                    "or declare every arc causal with net.as_causal() (in the shell, --causal)."
                )
