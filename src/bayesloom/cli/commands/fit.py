"""`bayesloom fit`: parameters for a given structure."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayesloom as bl
from bayesloom.cli.arguments import open_model
from bayesloom.cli.tables import TableArgument, reads_table


@reads_table
def fit(
    structure: Annotated[str, Argument(metavar="MODEL", help="A model file, or a built-in example's name.")],
    data: TableArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save the network.")],
) -> None:
    """Learn the parameters of a model's structure from a table."""
    bl.save(bl.fit(open_model(structure), data), output)
