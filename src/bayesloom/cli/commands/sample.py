"""`bayesloom sample`."""

from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    DoOption,
    EvidenceOption,
    ModelArgument,
    SeedOption,
    open_model,
    parse_evidence,
)


def sample(
    model: ModelArgument,
    rows: Annotated[int, Option("--rows", "-n", min=0, help="How many cases to draw.")] = 1000,
    evidence: EvidenceOption = None,
    do: DoOption = None,
    output: Annotated[
        str,
        Option("--output", "-o", metavar="FILE", help="A table file to write; by default, CSV on stdout."),
    ] = "-",
    seed: SeedOption = 0,
) -> None:
    """Draw random cases from a model, given any evidence."""
    net = open_model(model)
    bl.sample(
        net, rows, evidence=parse_evidence(net, evidence), do=parse_evidence(net, do), seed=seed, out=output
    )
