"""A table file as a tidy frame."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayesloom.data.adapters import chunk_of
from bayesloom.data.columns import Origin, Request, Unusable
from bayesloom.data.encoding import Encoder
from bayesloom.data.files import Files
from bayesloom.data.frames import to_frame
from bayesloom.data.kinds import choose_variable
from bayesloom.data.opening import Wanted
from bayesloom.data.options import Reading, reading_of
from bayesloom.data.survey import survey
from bayesloom.data.variable import Variables
from bayesloom.runtime.settings import check_memory

if TYPE_CHECKING:
    import polars as pl


def read_table(path: Any, **options: Any) -> "pl.DataFrame":
    """Read CSV, TSV, Parquet, Arrow, Excel or ARFF, from a path, a glob or "-". The options are `Reading`'s.

    Gaps become nulls, numerals become numbers, and labels lose their padding, just as when learning. A
    column that would be left out then, such as one of names or dates, is kept as it is.

    >>> _ = open("shops.csv", "w").write("Town;Rent\\nUlm;9,5\\nBonn;?\\nUlm;12,25\\n")
    >>> bl.read_table("shops.csv").rows()
    [('Ulm', 9.5), ('Bonn', None), ('Ulm', 12.25)]
    """
    import polars as pl

    reading = replace(reading_of(path), **options)
    files = Files(reading.table, reading)
    wanted = Wanted(reading)
    request = wanted.request(wanted.names(files.names))
    frames, origins, size = [], [], 0.0
    for frame, origin in files.frames(request):
        size += frame.estimated_size() + 8 * frame.width * frame.height
        check_memory(size, f"Reading {origin.name} whole", "Pass the path itself, to have it streamed.")
        frames.append(frame.select(pl.selectors.by_name(list(request.forms))))
        origins.append(origin)
    whole = pl.concat(frames, how="vertical_relaxed")
    origin = origins[0] if len(origins) == 1 else Origin(str(reading.table), 0, origins[0].textual)
    return pl.DataFrame([_tidied(column, origin, request, wanted) for column in whole])


def _tidied(column: "pl.Series", origin: Origin, request: Request, wanted: Wanted) -> "pl.Series":
    import polars as pl

    name, reading = column.name, wanted.reading
    if not (origin.textual or column.dtype == pl.String or reading.gaps or name in reading.kinds):
        return column
    chunk = chunk_of(column.to_frame(), request, origin)
    variable = wanted.known.get(name) or choose_variable(name, survey(chunk, [name])[name], reading, False)
    if isinstance(variable, Unusable):
        return column
    tidy = to_frame(Encoder(Variables([variable]), reading)(chunk)).to_series()
    if (
        tidy.dtype == pl.Float64
        and not variable.discrete
        and (tidy % 1 == 0).all()
        and (tidy.abs() < 2**53).all()
    ):
        return tidy.cast(pl.Int64)
    # An Enum keeps what the options have settled from being doubted again.
    settled = (
        column.dtype == pl.Enum or name in reading.kinds or any(map(Reading(None).is_gap, variable.states))
    )
    return tidy.cast(pl.String) if tidy.dtype == pl.Enum and not settled else tidy
