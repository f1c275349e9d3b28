"""`bayesloom learn`: a network's arcs and parameters from a table."""

from pathlib import Path
from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import JsonOption, SeedOption
from bayesloom.cli.tables import TableArgument, reads_table
from bayesloom.cli.terminal import print_json, print_rows, say


@reads_table
def learn(
    data: TableArgument,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save the network.")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, order, hc, tabu, ges, chow-liu, exact, pc or mmhc.")
    ] = "auto",
    score: Annotated[
        str, Option(metavar="NAME", help="auto, bic, mdl, aic, loglik, k2, bdeu, bds, qnml or bge.")
    ] = "auto",
    knowledge: Annotated[
        Path | None,
        Option(metavar="FILE", help="TOML with any of required, forbidden, tiers and max_parents."),
    ] = None,
    max_parents: Annotated[int | None, Option(min=0, help="The most parents that a node may have.")] = None,
    start: Annotated[Path | None, Option(metavar="MODEL", help="A graph to search from.")] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Then stop, with the best graph so far.")
    ] = None,
    test: Annotated[
        str, Option(metavar="NAME", help="For pc and mmhc: auto, g2, chi2, fisher-z or mixed.")
    ] = "auto",
    alpha: Annotated[float, Option(help="The level of those tests.")] = 0.05,
    prior: Annotated[
        str,
        Option(metavar="SIZE", help="For the parameters: an equivalent sample size, laplace or jeffreys."),
    ] = "1",
    counts: Annotated[
        list[str] | None, Option("--count", metavar="COLUMN", help="A Poisson count; repeat for more.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")] = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Learn a network's arcs and parameters from a table."""
    from bayesloom.data.variable import as_number
    from bayesloom.formats.files import check_savable

    if output is not None:
        check_savable(output)
    net = bl.learn(
        data,
        method=method,
        score=score,
        knowledge=knowledge,
        max_parents=max_parents,
        start=None if start is None else bl.load_structure(start),
        time_limit=time_limit,
        test=test,
        alpha=alpha,
        prior=prior if (size := as_number(prior)) is None else size,
        counts=counts or (),
        weights=weights,
        seed=seed,
    )
    report = dict(net.report or {})
    if output is not None:
        bl.save(net, output)
    if json:
        print_json({"nodes": list(net), "arcs": net.dag.arcs, "report": report})
    elif output is None:
        undirected = set(net.undirected)
        print_rows((a, "—" if (a, b) in undirected else "→", b) for a, b in net.dag.arcs)
    if binned := report.get("discretised"):
        say(f"Cut into bins: {', '.join(binned)}. To keep a column's numbers, use --continuous.")
    say(
        f"Learned {len(net.dag.arcs):,} arcs among {len(net):,} nodes; the data cannot tell the direction of "
        f"{len(net.undirected):,}. Score ({report['score']}): {report['score_value']:,.2f}."
    )
    if filling := report.get("structural_em"):
        ending = "" if filling["converged"] else ", and had not converged"
        say(f"Structural EM filled the gaps for {filling['rounds']} rounds{ending}.")
    if report.get("timed_out"):
        say("The time limit stopped the search.")
    say(f"Saved {output}." if output else "To keep the network, add -o MODEL.")
