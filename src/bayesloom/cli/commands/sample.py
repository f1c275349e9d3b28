"""bayesloom sample"""

from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    CausalOption,
    DoOption,
    EvidenceFileOption,
    EvidenceOption,
    FindingsOption,
    ModelArgument,
    SeedOption,
    gather_evidence,
    open_network,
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
    evidence_file: EvidenceFileOption = None,
    findings: FindingsOption = False,
    causal: CausalOption = False,
    seed: SeedOption = 0,
) -> None:
    """Draw random cases from a model, given any evidence."""
    net = open_network(model, causal)
    observed, held = gather_evidence(net, evidence, evidence_file, findings), parse_evidence(net, do)
    bl.sample(net, rows, evidence=observed, do=held, seed=seed, out=output)
