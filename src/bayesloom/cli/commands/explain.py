"""bayesloom explain"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import (
    CausalOption,
    DoOption,
    EvidenceFileOption,
    EvidenceOption,
    FindingsOption,
    JsonOption,
    ModelArgument,
    SeedOption,
    TargetsOption,
    gather_evidence,
    open_network,
    parse_evidence,
)
from bayesloom.cli.methods import takes_tuning
from bayesloom.cli.terminal import print_json, print_rows, quick_start, say


@takes_tuning
def explain(
    model: ModelArgument,
    evidence: EvidenceOption = None,
    targets: TargetsOption = None,
    do: DoOption = None,
    best: Annotated[int, Option("--best", "-k", min=1, help="How many explanations to show.")] = 1,
    method: Annotated[str, Option(help="exact, auto, loopy or gibbs.")] = "exact",
    as_json: JsonOption = False,
    uai: Annotated[bool, Option("--uai", help="Print a UAI result file: MAP, or MMAP with targets.")] = False,
    evidence_file: EvidenceFileOption = None,
    targets_file: Annotated[Path | None, Option(metavar="FILE", help="Targets in a UAI query file.")] = None,
    findings: FindingsOption = False,
    causal: CausalOption = False,
    seed: SeedOption = 0,
    *,
    tuning: dict[str, Any],
) -> None:
    """Show the jointly most probable states of all that is unobserved, or of some targets."""
    from bayesloom.formats import uai_queries

    net = open_network(model, causal)
    observed, held = gather_evidence(net, evidence, evidence_file, findings), parse_evidence(net, do)
    wanted = [
        *(targets or ()),
        *(uai_queries.load_targets(targets_file, net) if targets_file else ()),
    ] or None
    if best > 1 and (method != "exact" or tuning or uai):
        raise bl.OptionError("Several explanations are found exactly, and have no UAI form.")
    with quick_start(net, method):
        if best > 1:
            found = bl.best_explanations(net, best, observed, targets=wanted, do=held)
        else:
            found = [
                bl.most_probable(net, observed, targets=wanted, do=held, method=method, seed=seed, **tuning)
            ]
    if not found[0].exact:
        say(f"Approximate, by {found[0].method}: a more probable explanation may exist.")
    if uai:
        states = found[0].states
        result = (
            uai_queries.mmap_result(net, states) if wanted else uai_queries.map_result(net, observed | states)
        )
        sys.stdout.write(result)
    elif as_json:
        explanations = [{key: value for key, value in vars(one).items() if key != "codes"} for one in found]
        print_json(explanations if best > 1 else explanations[0])
    else:
        states_shown = [[name, *(one.states[name] for one in found)] for name in found[0].states]
        means = [[name, f"{mean:.6g}"] for name, mean in found[0].means.items()]
        print_rows(
            [*states_shown, *means, ["log probability", *(f"{one.log_probability:.6g}" for one in found)]]
        )
