"""Errors that say where in which file they arose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bayesloom.errors import BayesloomError, FormatError, MissingExtra
from bayesloom.runtime.files import PathLike


class Misread(FormatError):
    """An error about an excerpt, which `at_line` can look for. Readers need not count lines as they go."""

    def __init__(self, message: str, excerpt: str = "") -> None:
        super().__init__(message)
        self.excerpt = excerpt


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


@contextmanager
def at_line(line: int | None, text: str = "") -> Iterator[None]:
    """Say where the enclosed work failed: on `line`, or further down in the `text` that starts there."""
    try:
        yield
    except BayesloomError as error:
        if line is None or str(error).startswith("line "):
            raise
        excerpt = re.escape(error.excerpt[:200]) if isinstance(error, Misread) else ""
        found = re.search(rf"(?<![\w.]){excerpt}(?![\w.])", text) if excerpt else None
        raise FormatError(
            f"line {line - 1 + line_at(text, found.start() if found else 0)}: {error}"
        ) from error


@contextmanager
def in_file(path: PathLike) -> Iterator[None]:
    """Make whatever is wrong with a file's contents a `FormatError` that names the file."""
    try:
        yield
    except MissingExtra:
        raise
    except BayesloomError as error:
        raise FormatError(f"{path}{', ' if str(error).startswith('line ') else ': '}{error}") from error
