"""`bayesloom fit`: parameters for a given structure, and how sure they are."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    EvidenceOption,
    JsonOption,
    SeedOption,
    TargetsOption,
    open_model,
    parse_evidence,
)
from bayesloom.cli.tables import TableArgument, reads_table
from bayesloom.cli.terminal import print_json, print_rows, say
from bayesloom.errors import check_choice

Names = list[str] | None
_POSTERIORS = ("posterior", "gibbs", "gaussian")
_METHODS = ("auto", "em", "monte-carlo-em", *_POSTERIORS, "bounds")


@reads_table
def fit(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model or graph file, an example's name, or '[A][B|A]'.")
    ],
    data: TableArgument,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save the network.")
    ] = None,
    prior: Annotated[
        str, Option(metavar="SIZE", help="An equivalent sample size (0 for none), laplace or jeffreys.")
    ] = "1",
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(_METHODS)}.")] = "auto",
    hidden: Annotated[
        Names, Option(metavar="NAME[=STATES]", help="A node without a column; repeat for more.")
    ] = None,
    fixed: Annotated[Names, Option(metavar="NAME", help="A node to keep as it is; repeat for more.")] = None,
    experience: Annotated[
        float | None, Option(metavar="CASES", help="Take the model's tables as a prior of this weight a row.")
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Add the rows to those the model has learned from.")
    ] = False,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")] = None,
    counts: Annotated[
        Names, Option("--count", metavar="COLUMN", help="A Poisson count; repeat for more.")
    ] = None,
    max_iterations: Annotated[int, Option(help="The most passes of EM, or of each Gibbs chain.")] = 1000,
    tolerance: Annotated[float, Option(help="EM stops when it gains less than this many nats a row.")] = 1e-8,
    restarts: Annotated[int | None, Option(help="Random starts for hidden nodes.")] = None,
    draws: Annotated[int, Option(help="How many posterior draws to keep.")] = 1000,
    chains: Annotated[int, Option(help="How many Gibbs chains to run.")] = 4,
    level: Annotated[float, Option(help="The probability within a credible interval.")] = 0.9,
    targets: TargetsOption = None,
    evidence: EvidenceOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Learn the parameters of a given structure from a table, with or without gaps.

    The methods posterior, gibbs and gaussian show a credible interval on each parameter, and bounds shows
    what holds however the gaps came about. With -t or -e they show an interval on that query instead.
    """
    from bayesloom.data.variable import as_number

    check_choice("method", method, _METHODS)
    if (targets or evidence) and method not in (*_POSTERIORS, "bounds"):
        raise bl.OptionError("An interval on a query needs --method posterior, gibbs, gaussian or bounds.")
    structure, size = _structure(model), as_number(prior)
    shared: dict[str, Any] = {
        "prior": prior if size is None else size,
        "fixed": fixed or (),
        "weights": weights,
    }
    if method == "bounds":
        _refuse(
            "--method bounds",
            output=output,
            hidden=hidden,
            experience=experience,
            update=update,
            count=counts,
        )
        bounds = bl.fit_bounds(structure, data, **shared)
        if targets or evidence:
            return _show_answers(
                bounds.query(parse_evidence(bounds.network, evidence), targets=targets), json
            )
        return _show_parameters(bounds.network, {x: bounds[x]._asdict() for x in bounds.ranking()}, {}, json)
    options: dict[str, Any] = {"method": method, "experience": experience, "seed": seed, "draws": draws}
    options |= {
        "max_iterations": max_iterations,
        "tolerance": tolerance,
        "restarts": restarts,
        "chains": chains,
    }
    if update:
        _refuse("--update", prior=size != 1, hidden=hidden, fixed=fixed, count=counts)
        net = bl.update(structure, data, weights=weights, **options)
    else:
        net = bl.fit(
            structure, data, hidden=_hidden(structure, hidden), counts=counts or (), **shared, **options
        )
    report = dict(net.report or {})
    posterior = bl.fit_posterior(net, draws=draws, seed=seed) if method in _POSTERIORS else None
    if posterior and (targets or evidence):
        _show_answers(posterior.query(parse_evidence(net, evidence), targets=targets, level=level), json)
    elif json or output is None:
        _show_parameters(net, dict(_columns(net, posterior, level)), {"report": report}, json)
    if output is not None:
        bl.save(net, output)
    for line in (*_summary(report), f"Saved {output}." if output else "To keep the network, add -o MODEL."):
        say(line)


def _structure(model: str) -> Any:
    try:
        return bl.load_structure(model) if model.startswith("[") else open_model(model)
    except bl.FormatError:
        return bl.load_structure(model)


def _refuse(option: str, **others: Any) -> None:
    for name in (name for name, value in others.items() if value):
        raise bl.OptionError(f"{option} does not go with --{name}.")


def _hidden(structure: Any, specifications: Names) -> dict[str, Any]:
    """NAME=3, NAME=a,b,c or NAME=continuous; a network's own node needs only its name."""
    hidden: dict[str, Any] = {}
    for specification in specifications or ():
        name, sign, states = specification.rpartition("=")
        if specification in structure and isinstance(structure, bl.BayesNet):
            hidden[specification] = structure[specification].states or "continuous"
        elif not sign:
            raise bl.OptionError(f"Say how many states a hidden node has, as in --hidden {specification}=2.")
        else:
            hidden[name] = (
                int(states) if states.isdecimal() else states.split(",") if "," in states else states
            )
    return hidden


def _columns(net: Any, posterior: Any, level: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each learned node, its numbers: their estimate, or their mean and interval."""
    from bayesloom.parameters.layout import numbers_of

    for name in posterior or net:
        if posterior:
            yield name, posterior[name].interval(level)._asdict()
        elif not isinstance(net[name], bl.Deterministic):
            yield name, {"estimate": numbers_of(net[name])}


def _labels(node: Any) -> Iterator[tuple[str, str]]:
    """The condition and the name of each of a node's numbers, in their order."""
    if isinstance(node, bl.NoisyMax):
        given = ["leak", *(f"{cause}={state}" for cause, acting in node.causes.items() for state in acting)]
    else:
        states = ([f"{parent.name}={state}" for state in parent.states] for parent in node.parent_variables)
        given = list(map(", ".join, itertools.product(*states)))
    own = node.states or (
        ["rate"]
        if isinstance(node, bl.Poisson)
        else ["intercept", "variance", *(f"× {x}" for x in node.weights)]
    )
    return itertools.product(given, map(str, own))


def _show_parameters(
    net: Any, columns: Mapping[str, Mapping[str, Any]], more: dict[str, Any], json: bool
) -> None:
    if json:
        return print_json(
            {"parameters": {x: {k: a.tolist() for k, a in arrays.items()} for x, arrays in columns.items()}}
            | more
        )
    rows = [["node", "given", "", *next(iter(columns.values()), ())]]
    for name, arrays in columns.items():
        for labels, *numbers in zip(
            _labels(net[name]), *(array.flat for array in arrays.values()), strict=True
        ):
            rows.append([name, *labels, *(f"{number:.4g}" for number in numbers)])
    return print_rows(rows)


def _show_answers(answers: Mapping[str, Mapping[Any, Any]], json: bool) -> None:
    named = {
        name: {str(state): ends._asdict() for state, ends in own.items()} for name, own in answers.items()
    }
    if json:
        return print_json({"beliefs": named})
    cells = [(name, state, ends) for name, own in named.items() for state, ends in own.items()]
    rows = (
        [name, state, *(x if isinstance(x, bool) else f"{x:.4g}" for x in ends.values())]
        for name, state, ends in cells
    )
    return print_rows([["target", "", *cells[0][2]], *rows])


def _summary(report: Mapping[str, Any]) -> Iterator[str]:
    facts = [f"{report['rows']:,} rows", f"method: {report['estimator']}"]
    for fact, form in {
        "iterations": ",",
        "log_likelihood": ",.2f",
        "r_hat": ".3f",
        "effective_sample_size": ".0f",
    }.items():
        if fact in report:
            facts.append(f"{fact.replace('_', ' ').replace('r hat', 'R-hat')}: {report[fact]:{form}}")
    yield f"Fitted {'; '.join(facts)}."
    if unseen := sum(report["unseen"].values()):
        yield f"{unseen:,} combinations of parents never occur in the table, and keep their prior."
    yield from report["regularised"]
