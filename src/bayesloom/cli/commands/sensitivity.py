"""bayesloom sensitivity"""

from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    EvidenceOption,
    JsonOption,
    LossOption,
    ModelArgument,
    TargetOption,
    open_network,
    parse_evidence,
)
from bayesloom.cli.terminal import print_json, print_rows


def sensitivity(
    model: ModelArgument,
    target: TargetOption,
    evidence: EvidenceOption = None,
    state: Annotated[str | None, Option(help="The target's state; by default the most probable.")] = None,
    loss: LossOption = None,
    top: Annotated[int, Option(min=1, help="How many table entries to show.")] = 10,
    within: Annotated[float, Option(min=0, max=1, help="How far each entry may move.")] = 0.1,
    as_json: JsonOption = False,
) -> None:
    """Show which table entries and observations an answer rests on, and what would flip the decision."""
    net = open_network(model)
    result = bl.sensitivity(net, target, parse_evidence(net, evidence), state=state)
    influences, flip, impacts = result.top(top, within), result.smallest_flip(loss), result.impacts()
    if as_json:
        entries = [one._asdict() | {"entry": one.entry._asdict()} for one in influences]
        flipping = flip._asdict() | {"entry": flip.entry._asdict()} if flip else None
        answer = {"state": result.state, "probability": result.probability}
        print_json(answer | {"entries": entries, "flip": flipping, "observations": impacts})
        return
    print_rows([[f"P({target}={result.state}) = {result.probability:.4f}"], [""]])
    print_rows(result.rows(top, within))
    if impacts:
        print()
        print_rows(
            [["observation", "moved it by"], *([name, f"{move:+.4f}"] for name, move in impacts.items())]
        )
    verdict = "No single entry can flip the decision."
    if flip:
        change = f"{flip.entry} goes from {flip.entry.value:.4g} to {flip.value:.4g}"
        verdict = f"The decision flips to {flip.action} if {change}."
    print_rows([[""], [verdict]])
