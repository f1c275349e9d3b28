"""`bayesloom draw`: a model and its beliefs as a picture."""

from pathlib import Path
from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    CausalOption,
    DoOption,
    EvidenceOption,
    FindingsOption,
    ModelArgument,
    SeedOption,
    gather_evidence,
    open_network,
    parse_evidence,
)
from bayesloom.cli.terminal import quick_start


def draw(
    model: ModelArgument,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="An .svg, .png or .pdf file; by default, SVG on stdout."
        ),
    ] = None,
    evidence: EvidenceOption = None,
    do: DoOption = None,
    bars: Annotated[bool, Option(help="Show beliefs, or only names.")] = True,
    layout: Annotated[str, Option(metavar="auto|layered", help="auto keeps the file's positions.")] = "auto",
    findings: FindingsOption = False,
    causal: CausalOption = False,
    seed: SeedOption = 0,
) -> None:
    """Draw a model with its beliefs."""
    net = open_network(model, causal)
    observed, held = gather_evidence(net, evidence, findings=findings), parse_evidence(net, do)
    beliefs = None
    if bars or observed or held:
        with quick_start(net):
            beliefs = bl.query(net, observed, do=held, method="auto", seed=seed)
    picture = bl.draw(net, beliefs, bars=bars, layout=layout)
    if output is None:
        print(picture.svg.encode("ascii", "xmlcharrefreplace").decode(), end="")
    else:
        picture.save(output)
