"""The `bayesloom` command: finds the subcommands, and turns a user's mistake into one line."""

import importlib
import pkgutil
import sys
import warnings

import typer

from bayesloom.cli import commands
from bayesloom.cli.terminal import explain_compiling, progress_bar, say
from bayesloom.errors import BayesloomError
from bayesloom.runtime.kernel import on_compiling
from bayesloom.runtime.progress import watching


def build(only: str | None = None) -> typer.Typer:
    """The application. Naming the subcommand about to run spares importing the others."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Bayesian networks: learn one from a table, then ask it questions.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name.replace("_", "-") == only] or names:
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    return app


def main(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    on_compiling.add(explain_compiling)
    try:
        with warnings.catch_warnings(), watching(progress_bar):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            return build(arguments[0])(arguments, prog_name="bayesloom", standalone_mode=False) or 0
    except BayesloomError as error:
        say(f"Error: {error}")
        return 1
    except typer.TyperException as error:
        say(f"Error: {error.format_message()}")
        return 2
