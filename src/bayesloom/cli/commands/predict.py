"""bayesloom predict"""

from typing import Annotated

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import ModelArgument, OutputOption, TargetsOption, open_network
from bayesloom.cli.tables import TableArgument, reads_table


@reads_table
def predict(
    model: ModelArgument,
    data: TableArgument,
    targets: TargetsOption = None,
    output: OutputOption = "-",
    impute: Annotated[bool, Option("--impute", help="Fill the gaps instead of adding beliefs.")] = False,
) -> None:
    """Add the beliefs in the targets to each row of a table."""
    net = open_network(model)
    if not impute:
        bl.query_rows(net, data, targets or None, out=output, keep=True)
    elif targets:
        raise bl.OptionError("--impute fills every gap, so it takes no targets.")
    else:
        bl.impute(net, data, out=output)
