"""`bayesloom fit`: parameters for a given structure, and how sure they are."""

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
from bayesloom.cli.estimates import show_answers, show_parameters, summary
from bayesloom.cli.tables import TableArgument, reads_table
from bayesloom.cli.terminal import say
from bayesloom.errors import check_choice

Names = list[str] | None
POSTERIORS = ("posterior", "gibbs", "gaussian")
METHODS = ("auto", "em", "monte-carlo-em", *POSTERIORS, "bounds")


@reads_table
def fit(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model or graph file, an example, or '[A][B|A]'.")
    ],
    data: TableArgument,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save it.")
    ] = None,
    prior: Annotated[str, Option(metavar="SIZE", help="A number (0 for none), laplace or jeffreys.")] = "1",
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")] = "auto",
    hidden: Annotated[Names, Option(metavar="NAME[=STATES]", help="A node without a column.")] = None,
    fixed: Annotated[Names, Option(metavar="NAME", help="A node to keep as it is.")] = None,
    experience: Annotated[
        float | None, Option(metavar="CASES", help="Take the model's tables as a prior of this weight a row.")
    ] = None,
    update: Annotated[bool, Option("--update", help="Add the rows to those learned from before.")] = False,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")] = None,
    counts: Annotated[Names, Option("--count", metavar="COLUMN", help="A Poisson count.")] = None,
    max_iterations: Annotated[int, Option(help="The most passes of EM, or of each Gibbs chain.")] = 2000,
    tolerance: Annotated[float, Option(help="EM stops when it gains less than this many nats a row.")] = 1e-8,
    restarts: Annotated[int | None, Option(help="How many random starts to try for hidden nodes.")] = None,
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
    Repeat --hidden, --fixed and --count for more nodes.
    """
    from bayesloom.data.variable import as_number
    from bayesloom.formats.files import check_savable
    from bayesloom.parameters.distributions import tails
    from bayesloom.parameters.layout import numbers_of

    check_choice("method", method, METHODS)
    tails(level)
    if output:
        check_savable(output)
    if (asked := targets or evidence) and method not in (*POSTERIORS, "bounds"):
        raise bl.OptionError("An interval on a query needs --method posterior, gibbs, gaussian or bounds.")
    structure, size = _structure(model, blanks=not (fixed or experience or update)), as_number(prior)
    problem: dict[str, Any] = {"prior": prior if size is None else size, "fixed": fixed or ()}
    if method == "bounds":
        _refuse("--method bounds", output=output, hidden=hidden, experience=experience, update=update)
        _refuse("--method bounds", count=counts)
        bounds = bl.fit_bounds(structure, data, weights=weights, **problem)
        if asked:
            show_answers(bounds.query(parse_evidence(bounds.network, evidence), targets=targets), json)
        else:
            show_parameters(bounds.network, {name: bounds[name]._asdict() for name in bounds.ranking()}, json)
        return

    options: dict[str, Any] = {"method": method, "experience": experience, "weights": weights, "seed": seed}
    options |= {"max_iterations": max_iterations, "tolerance": tolerance, "restarts": restarts}
    if update:
        _refuse("--update", prior=size != 1, hidden=hidden, fixed=fixed, count=counts)
        net = bl.update(structure, data, draws=draws, chains=chains, **options)
    else:
        problem |= {"hidden": dict(_hidden(structure, one) for one in hidden or ()), "counts": counts or ()}
        net = bl.fit(structure, data, draws=draws, chains=chains, **problem, **options)

    report = dict(net.report or {})
    posterior = bl.fit_posterior(net, draws=draws, seed=seed) if method in POSTERIORS else None
    if posterior and asked:
        show_answers(posterior.query(parse_evidence(net, evidence), targets=targets, level=level), json)
    elif posterior and (json or not output):
        intervals = {name: own.interval(level)._asdict() for name, own in posterior.items()}
        show_parameters(net, intervals, json, report=report)
    elif json or not output:
        estimates = {name: {"estimate": numbers_of(net[name])} for name in net if net[name].free_parameters}
        show_parameters(net, estimates, json, report=report)
    if output:
        bl.save(net, output)
    for line in (*summary(report), f"Saved {output}." if output else "To keep the network, add -o MODEL."):
        say(line)


def _structure(model: str, blanks: bool) -> Any:
    """With `blanks`, a file's probabilities may be unknown."""
    from bayesloom.formats.files import load_for_fitting

    if model.startswith("[") or (blanks and Path(model).suffix):
        return load_for_fitting(model)
    return open_model(model)


def _refuse(option: str, **others: Any) -> None:
    if given := [name for name, value in others.items() if value]:
        raise bl.OptionError(f"{option} does not go with --{given[0]}.")


def _hidden(structure: Any, given: str) -> tuple[str, Any]:
    """Read NAME=3, NAME=a,b,c or NAME=continuous. A network's own node needs only its name."""
    if isinstance(structure, bl.BayesNet) and given in structure:
        return given, structure[given].states or "continuous"
    name, sign, states = given.rpartition("=")
    if not sign:
        raise bl.OptionError(f"Say how many states a hidden node has, as in --hidden {given}=2.")
    if "," in states:
        return name, states.split(",")
    return name, int(states) if states.isdecimal() else states
