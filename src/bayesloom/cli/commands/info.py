"""bayesloom info"""

import math
from typing import Any

import bayesloom as bl
from bayesloom.cli.arguments import (
    EvidenceOption,
    JsonOption,
    ModelArgument,
    TargetsOption,
    open_network,
    parse_evidence,
)
from bayesloom.cli.terminal import print_json, print_rows, quick_start
from bayesloom.errors import listing
from bayesloom.runtime.settings import readable_bytes

_MOST_LISTED = 2_000


def info(
    model: ModelArgument,
    evidence: EvidenceOption = None,
    targets: TargetsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a model, how it was learned, and what an exact query would cost."""
    net = open_network(model)
    with quick_start(net):
        cost = bl.query_cost(net, parse_evidence(net, evidence), targets=targets or None)
    network = isinstance(net, bl.BayesNet)
    facts: dict[str, Any] = {"variables": len(net), "factors": len(net.flat.table_starts)}
    if network:
        facts = {"name": net.name, "description": net.description, "variables": len(net)}
        facts |= {"arcs": len(net.dag.arcs), "free_parameters": net.free_parameters}
        facts |= {"findings": {name: str(value) for name, value in net.findings.items()}}
    report = net.report if network and net.report else {}
    if as_json:
        plan = {key: value if math.isfinite(value) else None for key, value in cost._asdict().items()}
        nodes = {
            v.name: {"states": v.states, "parents": net.dag.parents(v.name) if network else ()}
            for v in net.variables
        }
        print_json(
            facts | {"plan": plan | {"feasible": cost.feasible}, "report": dict(report), "nodes": nodes}
        )
        return

    lines = [[key.replace("_", " "), value] for key, value in facts.items() if value or value == 0]
    if math.isfinite(cost.operations):
        lines.append(["largest clique", f"{cost.largest_clique:,.0f} entries"])
        lines += [["memory", readable_bytes(cost.bytes)], ["operations", f"{cost.operations:,.0f}"]]
    if cost.conditioned:
        lines.append(["conditioning on", f"{cost.conditioned} variables"])
    if not cost.feasible:
        lines.append(["exact inference", f"too large: {cost}"])
    print_rows(
        [*lines, *(line.split(": ", 1) for line in repr(report).split("\n") if report and ": " in line)]
    )
    if len(net) <= _MOST_LISTED:
        print()
        rows = (
            [
                v.name,
                listing(v.states) or type(net[v.name]).__name__,
                ", ".join(net.dag.parents(v.name)) if network else "",
            ]
            for v in net.variables
        )
        print_rows([["variable", "states", "parents" * network], *rows])
