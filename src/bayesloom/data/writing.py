"""Writing a table file a chunk at a time."""

from collections.abc import Iterable
from typing import Any

from bayesloom.runtime.files import PathLike, extension, replacing


def write_chunks(frames: Iterable[Any], out: PathLike) -> None:
    import sys

    import polars as pl

    frame = pl.concat(frames)
    if out == "-":
        sys.stdout.write(frame.write_csv())
        return
    with replacing(out) as draft:
        frame.write_parquet(draft) if extension(out) == ".parquet" else frame.write_csv(draft)
