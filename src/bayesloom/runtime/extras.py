"""Importing what an optional part of Bayesloom needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayesloom.errors import MissingExtra


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the enclosed lines into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs {error.name}, which comes with Bayesloom's extra {extra!r}. "
            f'In a clone of Bayesloom, run: pip install ".[{extra}]"'
        ) from error
