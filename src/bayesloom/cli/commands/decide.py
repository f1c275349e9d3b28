"""bayesloom decide"""

from typing import Annotated

from typer import Argument, Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    EvidenceOption,
    JsonOption,
    LossOption,
    ModelArgument,
    OutputOption,
    TargetOption,
    open_model,
    open_network,
    parse_evidence,
)
from bayesloom.cli.tables import reads_table
from bayesloom.cli.terminal import print_json, print_rows


@reads_table
def decide(
    model: ModelArgument,
    target: TargetOption,
    data: Annotated[str | None, Argument(metavar="[DATA]", help="A table, to decide for each row.")] = None,
    evidence: EvidenceOption = None,
    loss: LossOption = None,
    abstain: Annotated[float | None, Option(metavar="COST", help="Allow abstaining, at this cost.")] = None,
    output: OutputOption = "-",
    as_json: JsonOption = False,
) -> None:
    """Choose the action of least expected loss, for one case or for each row of a table."""
    opened = open_model(model)
    if data is not None:
        if evidence or as_json:
            raise bl.OptionError(
                "A table's rows are the evidence and the result is a table; drop -e and --json."
            )
        bl.decide(opened, target, data, loss=loss, abstain=abstain, out=output, keep=True)
        return
    if output != "-":
        raise bl.OptionError("-o is for the decisions on a table; one case's decision is printed.")
    decision = bl.decide(
        opened, target, parse_evidence(open_network(model), evidence), loss=loss, abstain=abstain
    )
    if as_json:
        print_json(decision._asdict())
    else:
        ranked = sorted(decision.risks.items(), key=lambda item: item[1])
        lines = ([action, f"{risk:.6g}", "← best" * (action == decision.action)] for action, risk in ranked)
        print_rows([["action", "risk", ""], *lines])
