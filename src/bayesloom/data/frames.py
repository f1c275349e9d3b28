"""Answers for each row, as a frame of the caller's kind or streamed to a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bayesloom.data.adapters import Request, as_frame, chunk_of, is_a, names_of
from bayesloom.data.columns import Labels, Origin
from bayesloom.data.dataset import Dataset
from bayesloom.data.encoding import Encoder
from bayesloom.data.opening import Wanted, is_dask, warn_of_unseen
from bayesloom.data.options import reading_of
from bayesloom.data.files import Files, is_path
from bayesloom.data.source import Source
from bayesloom.data.variable import Variables
from bayesloom.data.writing import write_chunks
from bayesloom.runtime.arrays import Array
from bayesloom.runtime.files import PathLike

if TYPE_CHECKING:
    import polars as pl

Answers: TypeAlias = Mapping[str, Array | Labels]


def map_rows(
    table: Any,
    variables: Variables,
    function: Callable[[Dataset], Answers],
    *,
    out: PathLike | None = None,
    keep: bool = False,
    absent: str = "missing",
    unknown: str = "error",
) -> Any:
    """Code a table by `variables`, and give the columns that a picklable `function` makes of each chunk.

    The result is a frame of the kind that came in, or else Polars; with `out` it goes to that file ("-" is
    standard output). `keep` puts the table's own columns first, and an answer replaces its namesake.
    """
    import polars as pl

    reading = reading_of(table)
    table = reading.table
    wanted = Wanted(replace(reading, table=None), variables, absent=absent, unknown=unknown)
    frames: Iterable[tuple[Any, Origin]]
    if is_path(table):
        files = Files(table, reading)
        present, frames = files.names, files.frames({}, blank_rows=True)
    else:
        table = as_frame(table.subsample(table.rows) if isinstance(table, Source) else table)
        present, frames = names_of(table), [(table, Origin())]
    answer = Answering(wanted.request(wanted.names(present)), wanted.encoder(variables), function, keep)
    results = (answer(frame, origin) for frame, origin in frames)
    if out is not None:
        write_chunks(map(as_polars, results), out)
        result = None
    else:
        result = pl.concat(results) if is_path(table) else next(results)
    warn_of_unseen(answer.unseen)
    return result


@dataclass(frozen=True)
class Answering:
    request: Request
    encoder: Encoder
    function: Callable[[Dataset], Answers]
    keep: bool
    unseen: dict[str, object] = field(default_factory=dict)

    def __call__(self, frame: Any, origin: Origin) -> Any:
        data = self.encoder(chunk_of(frame, self.request, origin))
        self.unseen.update(data.unseen)
        answers = self.function(data)
        if is_a(frame, "pandas"):
            return _pandas_frame(answers, frame, self.keep)
        result = _polars_frame(answers)
        return as_polars(frame).with_columns(result) if self.keep else result


def to_frame(data: Dataset) -> "pl.DataFrame":
    """Decode a dataset. Text states make an Enum column; numbers and booleans keep their types."""
    return _polars_frame(columns_of(data))


def columns_of(data: Dataset) -> dict[str, Array | Labels]:
    """A dataset's columns as answers."""
    return {
        v.name: Labels(data.column(v.name), v.states) if v.discrete else data.column(v.name)
        for v in data.variables
    }


def as_polars(frame: Any) -> "pl.DataFrame":
    import polars as pl

    return to_frame(frame) if isinstance(frame, Dataset) else pl.DataFrame(frame)


def _typed(labels: Iterable[Any]) -> list[Any]:
    """Labels of one type, as a column needs: a mixture of text and numbers becomes text."""
    labels = list(labels)
    types = set(map(type, labels))
    return labels if len(types) == 1 else list(map(float if types == {int, float} else str, labels))


def _polars_frame(answers: Answers) -> "pl.DataFrame":
    import polars as pl

    def series(name: str, column: Array | Labels) -> pl.Series:
        if not isinstance(column, Labels):
            return pl.Series(name, column, nan_to_null=True)
        labels = _typed(column.labels)
        choices = pl.Series(name, [*labels, None], pl.Enum(labels) if isinstance(labels[0], str) else None)
        return choices.gather(column.codes)

    return pl.DataFrame([series(name, column) for name, column in answers.items()])


def _pandas_frame(answers: Answers, like: Any, keep: bool) -> Any:
    import pandas as pd

    def cells(column: Array | Labels) -> Any:
        if not isinstance(column, Labels):
            return column
        labels = _typed(column.labels)
        if isinstance(labels[0], str) or column.codes.min(initial=0) < 0:
            return pd.Categorical.from_codes(column.codes, labels)
        return np.array(labels)[column.codes]

    columns = {name: series.array for name, series in like.items()} if keep else {}
    headers = {str(name): name for name in columns}
    columns |= {headers.get(name, name): cells(column) for name, column in answers.items()}
    return pd.DataFrame(columns, index=like.index, copy=keep)
