"""How values show themselves: in a notebook, and as plain text."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

MOST_ROWS = 24


class Displayed:
    """Shows as a picture in a notebook where the extra `plot` is installed, and as its repr otherwise."""

    __slots__ = ()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        from bayesloom.pictures.notebook import mime_bundle

        return mime_bundle(self)


def text_grid(header: Sequence[object], rows: Iterable[Sequence[object]], total: int) -> str:
    """Align the first of `total` rows in columns under a header."""
    lines = [[str(cell) for cell in row] for row in (header, *islice(rows, MOST_ROWS))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(text + [f"… and {total - MOST_ROWS:,} more rows"] * (total > MOST_ROWS))
