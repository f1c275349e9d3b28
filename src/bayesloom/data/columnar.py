"""Parquet and Arrow files, a batch of rows at a time."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path

import polars as pl

from bayesloom.data.columns import Origin, Request
from bayesloom.runtime.files import extension
from bayesloom.runtime.threads import spans

_CELLS_PER_FRAME = 8_000_000
_FRAMES_PER_PART = 4


class Columnar:
    """Some consecutive rows of a file, or at first all of them."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.names = [name for name in self._scan().collect_schema() if not name.startswith("__index_level_")]
        self.span = (0, self._scan().select(pl.len()).collect().item())
        self.batch = max(1_000, min(_CELLS_PER_FRAME // max(len(self.names), 1), 500_000))

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if extension(self.path) in (".parquet", ".pq", ".parq") else pl.scan_ipc
        return scan(self.path, glob=False, hive_partitioning=False)

    def parts(self) -> list["Columnar"]:
        parts = []
        for span in spans(self.span[1], self.batch * _FRAMES_PER_PART):
            parts.append(copy(self))
            parts[-1].span = span
        return parts or [self]

    def frames(self, request: Request) -> Iterator[tuple[pl.DataFrame, Origin]]:
        start, stop = self.span
        columns = pl.selectors.by_name([name for name in self.names if request.keep or name in request.forms])
        frame = self._scan().select(columns).slice(start, stop - start).collect()
        for low in range(0, len(frame) or 1, self.batch):
            yield frame.slice(low, self.batch), Origin(self.name, start + low)
