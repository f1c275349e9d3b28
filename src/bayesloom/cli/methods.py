"""The options of the approximate methods, which `query` and `explain` share."""

from typing import Annotated, Any

from typer import Option

from bayesloom.cli.arguments import shared_options


def _tuning(
    *,
    schedule: Annotated[str | None, Option(help="loopy: sequential, parallel or residual.")] = None,
    damping: Annotated[
        float | None, Option(help="loopy: the share of each old message that is kept.")
    ] = None,
    max_iterations: Annotated[int | None, Option(help="loopy: the most sweeps.")] = None,
    tolerance: Annotated[
        float | None, Option(help="loopy: the change at which messages have converged.")
    ] = None,
    cluster_size: Annotated[
        int | None, Option(help="loopy: the most entries in a join-graph cluster.")
    ] = None,
    samples: Annotated[int | None, Option(help="Samplers: how many samples to draw.")] = None,
    precision: Annotated[float | None, Option(help="Samplers: the standard error to stop at.")] = None,
    chains: Annotated[int | None, Option(help="gibbs: how many chains to run.")] = None,
    time_limit: Annotated[float | None, Option(help="Approximate methods: seconds to stop after.")] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


takes_tuning = shared_options("tuning", _tuning)
