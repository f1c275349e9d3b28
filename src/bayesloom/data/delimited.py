"""CSV and its relatives, a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from bayesloom.data.ahead import one_ahead
from bayesloom.data.columns import Origin, Request
from bayesloom.data.layout import find_layout, split_rows
from bayesloom.data.options import Reading, option
from bayesloom.data.spelling import MAYBE_ESCAPED, plain_numbers, unescape
from bayesloom.data.text import blocks, occurrences
from bayesloom.errors import DataError, warn

_HEAD_BYTES = 400_000
_BLOCK_BYTES = 16_000_000


class Delimited:
    """A text table. Polars splits the regular blocks, and the csv module those with anything odd in them."""

    def __init__(self, source: Path | bytes, name: str, reading: Reading) -> None:
        self.source, self.name = source, name
        with closing(blocks(source, _HEAD_BYTES)) as head:
            self.layout = find_layout(next(head, b"").decode(), name, reading)
        self.names = list(self.layout.positions)
        if self.layout.row_numbers:
            warn(f"Column 1 of {name} has no name and holds row numbers, so it is left out.")

    def frames(self, request: Request) -> Iterator[tuple[pl.DataFrame, Origin]]:
        """Columns of text; or of numbers, where that is all they hold and all that is asked of them."""
        layout, rows, line = self.layout, 0, self.layout.header
        forms = request.forms
        numeric = {
            layout.positions[name]
            for name in layout.numeric
            if forms.get(name) != "labels" and not request.keep
        }
        marks = {name: mark for name, mark in layout.marks.items() if forms.get(name) != "labels"}
        size = min(max(_BLOCK_BYTES, 20_000 * layout.width), 8 * _BLOCK_BYTES)
        for index, block in enumerate(one_ahead(blocks(self.source, size))):
            if index == 0:
                block = b"".join(block.split(b"\n", layout.header)[layout.header :])
            frame = self._regular(block, numeric)
            if frame is None and numeric:  # perhaps a word among the numbers
                frame = self._regular(block, numeric := set())
            lines: Sequence[int]
            if frame is None:
                frame, lines, line = self._irregular(block, line, rows)
            else:
                lines, line = range(line + 1, line + 1 + len(frame)), line + len(frame)
            if not request.blank_rows and (filled := _filled_rows(frame)) is not None:
                frame, lines = frame.filter(filled), np.array(lines)[filled.to_numpy()]
            if b"'" in block and MAYBE_ESCAPED.search(block):
                frame = frame.with_columns(unescape(pl.col(pl.String)))
            if marks:
                frame = frame.with_columns(
                    plain_numbers(pl.nth(self.names.index(name)), mark).alias(name)
                    for name, mark in marks.items()
                )
            yield frame, Origin(self.name, rows, True, lines)
            rows += len(frame)

    def _regular(self, block: bytes, numeric: set[int]) -> pl.DataFrame | None:
        """The block's rows, if each is one line with the usual number of cells."""
        layout = self.layout
        if layout.loose:
            return None
        schema = {str(at): pl.Float64 if at in numeric else pl.String for at in range(layout.width)}
        try:
            frame = pl.read_csv(block, has_header=False, schema=schema, separator=layout.separator)
        except pl.exceptions.PolarsError:
            return None
        columns = frame.get_columns()
        if b'"' in block and occurrences(block, "\n") + (not block.endswith(b"\n")) != len(frame):
            return None
        if columns[-1].has_nulls():  # Polars fills out short rows without a word
            extra = occurrences(block, layout.separator) - len(frame) * (layout.width - 1)
            if extra and b'"' in block:
                texts = (column for column in columns if column.dtype == pl.String)
                extra -= sum(
                    int(text.str.count_matches(layout.separator, literal=True).sum()) for text in texts
                )
            if extra:
                return None
        if any(columns[at].count() for at in self._unnamed(layout.width)):
            return None
        return pl.DataFrame([columns[at].alias(name) for name, at in layout.positions.items()])

    def _irregular(self, block: bytes, before: int, rows: int) -> tuple[pl.DataFrame, list[int], int]:
        """The block's rows, their lines, and the last line."""
        positions = list(self.layout.positions.values())
        unnamed, needed = self._unnamed(positions[-1]), positions[-1] + 1
        kept: list[list[str]] = []
        lines, line = [], before
        for line, cells in split_rows(block.decode(), self.layout.separator, before):
            if len(cells) < needed and not any(map(str.strip, cells)):
                continue
            if len(cells) < needed or any(map(str.strip, cells[needed:])):
                raise DataError(
                    f"Line {line} of {self.name} (row {rows + len(kept) + 1}) has {len(cells)} cells, but the "
                    f"header in line {self.layout.header} has {needed}. Mend the row, and put quotes around cells "
                    f"that hold {self.layout.separator!r}. If the header is elsewhere or the separator is another, "
                    f"say so, as with {option('header', '2')} or {option('separator', ';')}."
                )
            for at in (at for at in unnamed if cells[at].strip()):
                raise DataError(
                    f"Column {at + 1} of {self.name} has no name, but holds {cells[at]!r} in line {line}."
                )
            kept.append(cells)
            lines.append(line)
        columns = {name: [cells[at] or None for cells in kept] for name, at in self.layout.positions.items()}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), lines, line

    def _unnamed(self, width: int) -> set[int]:
        """The columns that must be empty."""
        return set(range(self.layout.row_numbers, width)).difference(self.layout.positions.values())


def _filled_rows(frame: pl.DataFrame) -> pl.Series | None:
    """Which rows hold something, or None if all do."""
    filled = None
    for column in frame:
        text = column.dtype == pl.String
        # Only a cell that sorts before "!" can be blank, and that is far quicker to tell.
        if not column.has_nulls() and not (text and (column < "!").any()):
            return None
        here = (column.str.strip_chars() != "").fill_null(False) if text else column.is_not_null()
        filled = here if filled is None else filled | here
        if filled.all():
            return None
    return filled
