"""Table files: finding them, and reading them a chunk at a time."""

import os
from collections.abc import Iterator
from typing import Any

from bayesloom.data.adapters import Request, chunk_of
from bayesloom.data.columns import Chunk, Origin
from bayesloom.data.options import Reading


def is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


class Files:
    def __init__(self, path: Any, reading: Reading) -> None:
        import polars as pl

        self.path = str(path)
        self.frame = (
            pl.read_parquet(path) if self.path.endswith("parquet") else pl.read_csv(path, infer_schema=False)
        )
        self.names = self.frame.columns

    def frames(self) -> Iterator[tuple[Any, Origin]]:
        yield self.frame, Origin(self.path, 0, True)

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return (chunk_of(frame, request, origin) for frame, origin in self.frames())


def read_table(path: Any) -> Any:
    import polars as pl

    return pl.read_csv(path, null_values="?", infer_schema_length=None)
