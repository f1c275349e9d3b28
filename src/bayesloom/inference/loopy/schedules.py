"""The orders in which nodes fire, and the loop that runs one until the messages settle."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayesloom.inference.loopy.messages import Graph, Messages, Projections, Rule, fire
from bayesloom.inference.loopy.wiring import Wiring, neighbours
from bayesloom.inference.options import Options
from bayesloom.inference.walks import Incidence
from bayesloom.model.flat import Flat
from bayesloom.runtime.arrays import Array, Floats
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.progress import progress
from bayesloom.runtime.settings import check_memory, settings
from bayesloom.runtime.threads import in_threads

_WORK_OF_A_CALL = 20_000_000
_WORK_WORTH_A_THREAD = 200_000
_LARGE = 20_000  # nodes; from here the default schedule uses threads
_SETTLED = 1e-15


class Run(NamedTuple):
    """`history` holds the messages after each iteration, if they were asked for."""

    wiring: Wiring
    messages: Messages
    iterations: int
    residual: float
    converged: bool
    exact: bool
    history: list[Messages]


def propagate(wiring: Wiring, options: Options, maximise: bool = False) -> Run:
    """Pass messages until none changes by `options.tolerance`; on a tree, to the roots and back."""
    schedule = options.schedule
    if schedule is None:
        large = wiring.nodes > _LARGE and wiring.projections is None and not wiring.is_tree
        schedule = "parallel" if large else "sequential"
    two_passes = schedule == "sequential" and wiring.is_tree
    sizes = np.diff(wiring.graph.message_starts)
    uniform = np.repeat(1 / sizes, sizes)
    messages = Messages(uniform, np.empty_like(uniform), np.zeros_like(wiring.graph.prior))
    rule = Rule(maximise, 0.0 if two_passes else float(options.damping))

    def fire_these(nodes: Array) -> float:
        return fire(wiring.graph, wiring.projections, messages, rule, nodes, np.empty(wiring.scratch_size))

    variables = pieces(wiring, np.arange(wiring.variables, dtype=np.uint32), settings.threads)
    max(in_threads(fire_these, variables))
    if schedule == "parallel":
        factors = pieces(wiring, np.arange(wiring.variables, wiring.nodes, dtype=np.uint32), settings.threads)
        residuals = _parallel(fire_these, factors, variables)
    elif schedule == "sequential":
        residuals = _sequential(fire_these, wiring)
    else:
        residuals = _by_residual(fire_these, wiring, messages, rule, options.tolerance)
    iterations, residual, history = 0, 0.0, []
    with progress("Passing messages", None) as advance:
        for residual in itertools.islice(residuals, 2 if two_passes else options.max_iterations):
            iterations += 1
            advance(1)
            if options.trace:
                check_memory(iterations * 3 * uniform.nbytes, "The trace", "Lower max_iterations.")
                history.append(Messages(*map(np.copy, messages)))
            if not two_passes and (residual < options.tolerance or options.out_of_time()):
                break
    if schedule != "parallel":
        max(in_threads(fire_these, variables))
    residual = 0.0 if two_passes else residual
    converged = residual < max(options.tolerance, _SETTLED)
    return Run(
        wiring, messages, iterations, residual, converged, residual < _SETTLED and wiring.is_tree, history
    )


def pieces(wiring: Wiring, nodes: Array, threads: int = 1) -> list[Array]:
    """Cut nodes into runs of equal work, each short enough for one kernel call."""
    if wiring.total_work < _WORK_WORTH_A_THREAD or not len(nodes):
        return [nodes]
    done = np.cumsum(wiring.work[nodes])
    threads = min(threads, 1 + done[-1] // _WORK_WORTH_A_THREAD)
    count = threads * (1 + done[-1] // (threads * _WORK_OF_A_CALL))
    return np.split(nodes, np.searchsorted(done, done[-1] * np.arange(1, count) // count))


def _parallel(
    fire_these: Callable[[Array], float], factors: list[Array], variables: list[Array]
) -> Iterator[float]:
    """All factors, then all variables. Nodes of one kind do not read each other, so threads can share them."""
    while True:
        yield max(*in_threads(fire_these, factors), *in_threads(fire_these, variables))


def _sequential(fire_these: Callable[[Array], float], wiring: Wiring) -> Iterator[float]:
    """One node after another, forward and backward by turns."""
    for runs in itertools.cycle([pieces(wiring, wiring.order), pieces(wiring, wiring.order[::-1].copy())]):
        yield max(map(fire_these, runs))


def _by_residual(
    fire_these: Callable[[Array], float], wiring: Wiring, messages: Messages, rule: Rule, tolerance: float
) -> Iterator[float]:
    """Always the node whose neighbours have changed most (after Elidan, McGraw and Koller 2006).

    An iteration is as many firings as there are nodes. When nothing is urgent, a full pass makes sure.
    """
    passes, urgency = _sequential(fire_these, wiring), np.zeros(2 * max(wiring.nodes, 1))
    graph, around, scratch = wiring.graph, (wiring.links, wiring.incidence), np.empty(wiring.scratch_size)
    turns = [len(nodes) for nodes in pieces(wiring, wiring.order)]
    while True:
        if urgency[1] <= tolerance:
            urgency[:] = next(passes)
        yield min(float(urgency[1]), 1.0)
        for count in turns:
            _fire_most_urgent(graph, wiring.projections, messages, rule, around, urgency, count, scratch)


@kernel
def _fire_most_urgent(
    graph: Graph, projections: Projections | None, messages: Messages, rule: Rule,
    around: tuple[Flat, Incidence], urgency: Floats, count: int, scratch: Floats,
) -> None:  # fmt: skip
    """`urgency` is a tournament: the nodes fill its second half, and place i holds the max of 2i and 2i + 1."""
    nodes = len(urgency) // 2
    chosen, room = np.empty(1, np.uint32), np.empty(nodes, np.int64)
    for _ in range(count):
        place = 1
        while place < nodes:
            place = 2 * place + (urgency[2 * place + 1] > urgency[2 * place])
        chosen[0] = place - nodes
        change = fire(graph, projections, messages, rule, chosen, scratch)
        _set_urgency(urgency, place, rule.damping * change)
        for node in neighbours(around[0], around[1], place - nodes, room):
            _set_urgency(urgency, nodes + node, urgency[nodes + node] + change)


@kernel(borrowed=True)
def _set_urgency(urgency: Floats, place: int, value: float) -> None:
    urgency[place] = value
    while place > 1:
        place //= 2
        urgency[place] = max(urgency[2 * place], urgency[2 * place + 1])
