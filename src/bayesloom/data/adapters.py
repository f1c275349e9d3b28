"""From pandas, Polars and Arrow frames, arrays and mappings to columns."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesloom.data.columns import (
    DATES,
    MANY_NUMERALS,
    Chunk,
    Column,
    Form,
    Labels,
    Numbers,
    Origin,
    Request,
    Unusable,
    for_kernel,
    narrowed,
    number_column,
)
from bayesloom.data.dataset import Dataset
from bayesloom.data.labelling import numbered_keys, physical_labels, text_column
from bayesloom.data.source import Source
from bayesloom.errors import DataError
from bayesloom.runtime.arrays import Array
from bayesloom.runtime.kernel import interpreted, kernel
from bayesloom.runtime.threads import for_each, in_threads, spans

if TYPE_CHECKING:
    import polars as pl

_NESTED = Unusable("neither labels nor numbers")


def is_a(table: object, library: str, kind: str = "DataFrame") -> bool:
    """Whether this is of a library's class, without importing that library."""
    return isinstance(table, getattr(sys.modules.get(library), kind, ()))


def threads_for(rows: int) -> int | None:
    """The most threads for work on each column: short columns cost more to hand over than to do."""
    return None if rows >= 50_000 else 1


def as_frame(table: Any) -> Any:
    """A table in memory as one of the types that `names_of` and `chunk_of` take."""
    if isinstance(table, Dataset) or is_a(table, "polars") or is_a(table, "pandas"):
        return table
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return table
    if isinstance(table, Mapping) and all(_is_sequence(cells) for cells in table.values()):
        if len(lengths := {len(cells) for cells in table.values()}) > 1:
            raise DataError(f"The columns differ in length, from {min(lengths)} to {max(lengths)} rows.")
        return table
    if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return {name: [row.get(name) for row in table] for name in names}
    if is_a(table, "polars", "LazyFrame"):
        return table.collect()
    if hasattr(table, "__arrow_c_stream__"):
        import polars as pl

        check_names(getattr(table, "column_names", ()))
        return pl.DataFrame(table)
    raise DataError(
        "A table is a pandas, Polars, Arrow or Dask frame, a path or glob, a mapping from names to columns, "
        f"or an array of rows, not this {type(table).__name__}."
    )


def _is_sequence(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str) and getattr(cells, "ndim", 1) == 1


def names_of(frame: Any) -> list[str]:
    """The column names. Those of an array are "x0", "x1", ..."""
    if isinstance(frame, Source):
        return list(frame.variables.names)
    if isinstance(frame, np.ndarray):
        return [f"x{index}" for index in range(frame.shape[1])]
    return check_names(frame if isinstance(frame, Mapping) else frame.columns)


def check_names(headers: Iterable[object], where: str = "the table") -> list[str]:
    names = [str(header) for header in headers]
    if "" in names:
        raise DataError(f"Column {names.index('') + 1} of {where} has no name. Name it or remove it.")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        first, second, *_ = (index + 1 for index, name in enumerate(names) if name == twice)
        raise DataError(f"Columns {first} and {second} of {where} are both named {twice!r}. Rename one.")
    return names


def length_of(frame: Any) -> int:
    if isinstance(frame, Mapping):
        return len(next(iter(frame.values()), ()))
    return frame.rows if isinstance(frame, Dataset) else len(frame)


def chunk_of(frame: Any, request: Request, origin: Origin = Origin()) -> Chunk:  # noqa: B008
    """The columns of a frame that are asked for and present."""
    cells: Iterable[Any]
    block = None
    if isinstance(frame, Dataset):
        cells = (
            Labels(frame.column(v.name), v.states, declared=True) if v.discrete else frame.column(v.name)
            for v in frame.variables
        )
    elif isinstance(frame, np.ndarray):
        cells = transposed = _transposed(frame)
        if (
            transposed.base is None
            and transposed.dtype == np.float64
            and len(request.forms) >= len(transposed)
        ):
            block = transposed
    else:
        cells = frame.get_columns() if is_a(frame, "polars") else (column for _, column in frame.items())
    wanted = {
        name: column for name, column in zip(names_of(frame), cells, strict=True) if name in request.forms
    }
    rows = length_of(frame)

    def convert(name: str) -> Column:
        return _column(wanted[name], request.forms[name], request.few)

    with interpreted(rows * len(wanted) < 2_000):
        columns = dict(zip(wanted, in_threads(convert, wanted, threads_for(rows)), strict=True))
    return Chunk(columns, rows, origin, frame.weights if isinstance(frame, Dataset) else None, block)


def _column(cells: Any, form: Form, few: int) -> Column:
    if isinstance(cells, Labels):
        return cells
    if is_a(cells, "polars", "Series"):
        return _polars_column(cells, form, few)
    if is_a(cells, "pandas", "Series"):
        return _pandas_column(cells, form, few)
    if isinstance(cells, np.ma.MaskedArray):
        cells = cells.tolist()
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return number_column(cells, form, few)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mMS":
        return (
            DATES if cells.dtype.kind != "S" and form != "labels" else _column(cells.astype(str), form, few)
        )
    if isinstance(cells, np.ndarray) and (shared := _shared_objects(cells, form)):
        return shared
    return _object_column(cells.tolist() if hasattr(cells, "tolist") else list(cells), form)


def _object_column(cells: list[Any], form: Form) -> Column:
    try:
        positions = {label: code for code, label in enumerate(dict.fromkeys(cells))}
    except TypeError:
        return _NESTED
    codes = np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells))
    return _labelled(codes, list(positions), form)


def _shared_objects(cells: Array, form: Form) -> Column | None:
    """Cells are often the same few objects over and over, and comparing their addresses is quickest."""
    if cells.dtype != object or len(cells) < 2_000:
        return None
    if (numbered := numbered_keys(np.frombuffer(cells.tobytes(), np.uintp))) is None:
        return None
    codes, firsts = numbered
    column = _object_column(cells[firsts].tolist(), form)
    if isinstance(column, Labels):
        return column._replace(codes=codes if len(column.labels) == len(firsts) else column.codes.take(codes))
    return column


def _pandas_column(series: Any, form: Form, few: int) -> Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Labels(series.array.codes, list(map(_plain, dtype.categories.tolist())), declared=True)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return number_column(series.values, form, few)
    if dtype.kind in "iuf":  # a type with its own mark for gaps
        return number_column(series.to_numpy(np.float64, na_value=np.nan), form, few)
    if dtype.kind in "mM" and form != "labels":
        return DATES
    if len(series) <= 16:
        return _object_column(np.asarray(series.array, object).tolist(), form)
    in_python = dtype == np.dtype(object) or getattr(dtype, "storage", None) == "python"
    if in_python and (shared := _shared_objects(np.asarray(series.array), form)):
        return shared
    try:
        codes, labels = series.array.factorize()
    except (TypeError, NotImplementedError):
        return _NESTED
    return _labelled(codes, labels.tolist(), form)


def _labelled(codes: Array, labels: list[Any], form: Form) -> Column:
    """A column from its different values, which may be of any types."""
    labels = list(map(_plain, labels))
    if form == "labels" or len(labels) <= MANY_NUMERALS:
        return Labels(narrowed(codes, len(labels)), labels)
    if set(map(type, labels)) <= {float, int, type(None)}:
        return Numbers(np.array([*labels, None], np.float64)[codes])
    import polars as pl

    texts = pl.Series([*(None if label is None else str(label) for label in labels), None], dtype=pl.String)
    return text_column(texts.gather(codes), form)


def _plain(label: Any) -> Any:
    """A label as text, a number, a boolean or None."""
    if type(label) in (str, int, float, bool) or label is None:
        return label
    if isinstance(label, np.generic | Decimal):
        return float(label) if isinstance(label, Decimal) else _plain(label.item())
    return None if str(label) in ("<NA>", "NaT") else str(label)


def _polars_column(series: "pl.Series", form: Form, few: int) -> Column:
    import polars as pl

    dtype = series.dtype
    if len(series) <= 16 and form != "either" and isinstance(dtype, pl.String | pl.Enum | pl.Categorical):
        return _object_column(series.to_list(), form)
    if isinstance(dtype, pl.Enum):
        return physical_labels(series, dtype.categories.to_list(), declared=True)
    if isinstance(dtype, pl.Boolean):
        return Labels(series.cast(pl.Int8).fill_null(-1).to_numpy(), (False, True))
    if dtype.is_numeric() or isinstance(dtype, pl.Null):
        plain = not isinstance(dtype, pl.Decimal | pl.Int128 | pl.Null)
        return number_column((series if plain else series.cast(pl.Float64)).to_numpy(), form, few)
    if dtype.is_temporal():
        return text_column(series.dt.to_string(), form) if form == "labels" else DATES
    if isinstance(dtype, pl.Categorical) and len(labels := dtype.categories.to_series()) <= MANY_NUMERALS:
        return physical_labels(series, labels.to_list())
    return text_column(series.cast(pl.String), form) if dtype in (pl.String, pl.Categorical) else _NESTED


def _transposed(array: Array) -> Array:
    """An array's columns, each contiguous, and in bytes if they fit. Tiles make this faster than NumPy's copy."""
    plain = type(array) is np.ndarray and array.dtype.char in "bhilqBHILQfd" and array.dtype.isnative
    if array.size < 100_000 or not plain or not array.flags.c_contiguous:
        return array.T
    rows, parts = for_kernel(array), spans(len(array), 2**21 // array.shape[1] + 1)
    if all(value % 1 == 0 and abs(value) < 128 for value in array.flat[:1000].tolist()):
        columns = np.empty(array.shape[::-1], np.int8)
        if all(in_threads(lambda span: _transpose(rows, columns, *span), parts)):
            return columns
    columns = np.empty(array.shape[::-1], array.dtype)
    for_each(lambda span: _transpose(rows, columns, *span), parts)
    return columns


@kernel
def _transpose(rows: Array, columns: Array, start: int, stop: int) -> bool:
    """Copy some rows into columns, and say whether every value came through equal."""
    equal = True
    for tile in range(start, stop, 64):
        some = rows[tile : min(tile + 64, stop)]
        for column in range(rows.shape[1]):
            target = columns[column, tile:]
            for row in range(len(some)):
                if columns.itemsize < rows.itemsize and not -128 < some[row, column] < 128:
                    return False
                target[row] = some[row, column]
                equal &= target[row] == some[row, column]
    return equal
