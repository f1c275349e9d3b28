"""Showing fitted parameters, intervals on them and on queries, and how the fit went."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import bayesloom as bl
from bayesloom.cli.terminal import print_json, print_rows

Columns = Mapping[str, Any]  # by title, such as "lower" and "upper"

_FACTS = {
    "rows": "{:,} rows",
    "estimator": "method {}",
    "iterations": "{:,} iterations",
    "log_likelihood": "log-likelihood {:,.2f}",
    "r_hat": "R-hat at most {:.3f}",
    "effective_sample_size": "effective sample size at least {:.0f}",
}


def show_parameters(net: Any, nodes: Mapping[str, Columns], json: bool, **more: Any) -> None:
    """A line for each parameter. Each column is an array laid out like the node's numbers."""
    if json:
        listed = {
            name: {title: array.tolist() for title, array in own.items()} for name, own in nodes.items()
        }
        print_json({"parameters": listed, **more})
        return
    lines = [["node", "given", "", *next(iter(nodes.values()), ())]]
    for name, own in nodes.items():
        arrays = (array.flat for array in own.values())
        for labels, *numbers in zip(_labels(net[name]), *arrays, strict=True):
            lines.append([name, *labels, *map(_cell, numbers)])
    print_rows(lines)


def show_answers(answers: Mapping[str, Mapping[Any, Any]], json: bool) -> None:
    """A line for each state of each target, whose answer is a named tuple."""
    if json:
        named = {x: {str(state): ends._asdict() for state, ends in own.items()} for x, own in answers.items()}
        print_json({"beliefs": named})
        return
    found = [(name, state, ends) for name, own in answers.items() for state, ends in own.items()]
    lines = ([name, state, *map(_cell, ends)] for name, state, ends in found)
    print_rows([["target", "", *found[0][2]._fields], *lines])


def summary(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"Fitted {', '.join(form.format(report[fact]) for fact, form in _FACTS.items() if fact in report)}."
    if unseen := sum(report["unseen"].values()):
        yield f"Combinations of parents that no row shows, and that keep their prior: {unseen:,}."
    yield from report["regularised"]


def _cell(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else f"{value:.4g}"


def _labels(node: Any) -> Iterator[tuple[str, Any]]:
    """The condition and the name of each of a node's numbers, in their order."""
    if isinstance(node, bl.NoisyMax):
        given = ["leak", *(f"{cause}={state}" for cause, acting in node.causes.items() for state in acting)]
    else:
        states = ([f"{parent.name}={state}" for state in parent.states] for parent in node.parent_variables)
        given = list(map(", ".join, itertools.product(*states)))
    if isinstance(node, bl.Gaussian):
        return itertools.product(given, ["intercept", "variance", *(f"× {x}" for x in node.weights)])
    return itertools.product(given, node.states or ["rate"])
