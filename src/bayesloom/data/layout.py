"""What the first lines of a text table say about the rest: its separator, header and decimal marks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bayesloom.data.adapters import check_names
from bayesloom.data.columns import FEW_NUMBERS
from bayesloom.data.options import Reading, option
from bayesloom.data.spelling import NUMBER_STYLES, tidied, unescaped
from bayesloom.data.variable import as_number
from bayesloom.errors import DataError, FormatError, listing, warn
from bayesloom.runtime.files import extension

MOST_COLUMNS = 100_000
_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 400
_STYLES = {mark: re.compile(pattern) for mark, pattern in NUMBER_STYLES.items()}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_LOCAL_MARK = re.compile(r"[,'’ \u00a0\u202f−][0-9]")
_QUOTED = re.compile(r'"[^"]*"')
_DIGITS_AND_MARKS = re.compile(r"[\d.,]+")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """header: the number of its last line. width: the cells in a usual row, unnamed ones included.

    positions: where each named column is. row_numbers: the first column is unnamed, and numbers the rows.
    marks: the decimal mark of each column that is not written as Python writes numbers.
    numeric: the columns that begin with many different plain numbers.
    loose: cells are separated by spaces, or have them outside their quotes.
    """

    separator: str
    header: int
    width: int
    positions: dict[str, int]
    row_numbers: bool
    marks: dict[str, str]
    numeric: list[str]
    loose: bool


def split_rows(text: str, separator: str, before: int = 0) -> Iterator[tuple[int, Row]]:
    """Each row's last line and its cells. Slower than Polars, but it takes more and says what is wrong."""
    if separator != " ":
        text = re.sub(rf'" +(?={re.escape(separator)}|\r?$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = 0
    try:
        for cells in reader:
            yield before + (line := reader.line_num), cells
    except csv.Error as error:
        raise FormatError(f"the quotes in line {before + line + 1} do not pair up ({error})") from error


def find_layout(head: str, name: str, reading: Reading) -> Layout:
    lines = io.StringIO(head, newline="").readlines()
    above = (reading.header or 1) - 1
    separator = reading.separator or _sniff(lines[above:], name)
    numbered = islice(split_rows("".join(lines[above:]), separator, above), _SAMPLE_ROWS)
    rows = [(line, cells) for line, cells in numbered if any(map(str.strip, cells))]
    if not rows:
        raise DataError(f"{name} is empty; a table needs a line of column names, and rows.")
    widths = Counter(len(cells) for _, cells in rows[1:] or rows)
    width = max(widths, key=lambda width: (widths[width], width))
    if max(widths | Counter([len(rows[0][1])])) > MOST_COLUMNS:
        raise FormatError(f"it has more than the limit of {MOST_COLUMNS:,} columns")
    titles = 0 if reading.header else _count_titles(rows, width)
    (line, header), body = rows[titles], [[cell.strip() for cell in cells] for _, cells in rows[titles + 1 :]]
    header = [unescaped(tidied(cell)) for cell in header]
    columns = [[cells[at] for cells in body if at < len(cells) and cells[at]] for at in range(len(header))]
    if not reading.header:
        _doubt_header(header, columns, f"Line {line} of {name}", bool(titles))
    if titles and reading.report:
        reading.report(f"The column names of {name} are in line {line}; the lines above it are skipped.")
    index = columns[0]
    row_numbers = not header[0] and 0 < len(set(index)) == len(body) and all(map(str.isdecimal, index))
    unused = [not cell and (not columns[at] or (at == 0 and row_numbers)) for at, cell in enumerate(header)]
    check_names((f"\0{at}" if unused[at] else cell for at, cell in enumerate(header)), name)
    positions = {cell: at for at, cell in enumerate(header) if cell}
    samples = {column: set(columns[at]) for column, at in positions.items()}
    marks = _decimal_marks(samples, name, reading)
    numeric = [
        column
        for column, cells in samples.items()
        if len(cells) > FEW_NUMBERS and column not in marks and all(map(_PLAIN_NUMBER.fullmatch, cells))
    ]
    loose = separator == " " or f'{separator} "' in head or '\n "' in head
    return Layout(
        separator,
        line,
        max(width, max(positions.values()) + 1),
        positions,
        row_numbers,
        marks,
        numeric,
        loose,
    )


def _sniff(lines: Sequence[str], name: str) -> str:
    """CleverCSV chooses among the separators that most lines have. With none, there may be one column."""
    lines = [line for line in lines[:200] if line.strip()][:30]
    # Its time grows faster than the sample, and the start of a long line says as much as the whole.
    bare = [_QUOTED.sub("x", line.rstrip("\r\n"))[:500] for line in lines]
    usual = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in bare) >= len(bare) > 0]
    if len(usual) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(bare), delimiters=usual)
        if not dialect or dialect.delimiter not in usual:
            raise DataError(
                f"The cells of {name} could be separated by any of {listing(usual)}. "
                f"Say which, as with {option('separator', usual[-1])}."
            )
        return dialect.delimiter
    widths = {len(_QUOTED.sub("x", line).split()) for line in lines}
    spaced = len(widths) == 1 and min(widths) > (2 if extension(name) == ".csv" else 1)
    return usual[0] if usual else " " if spaced else ","


def _count_titles(rows: Sequence[tuple[int, Row]], width: int) -> int:
    """How many rows come before the header: those that fill few of the columns, or stand apart."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    most = max(filled[: len(filled) // 2 + 1])
    for index, (line, cells) in enumerate(rows[:-1]):
        apart = rows[index + 1][0] > line + 1 or cells[0].startswith("#")
        unnamed_first = len(cells) == width == 2 and not cells[0].strip()
        few = 2 * filled[index] <= most and not unnamed_first and (filled[index] <= 2 or len(cells) != width)
        if most == 1 or not (few or (apart and filled[index] < most - (not cells[0].strip()))):
            return index
    return len(rows) - 1


def _doubt_header(header: Row, columns: Sequence[Row], place: str, after_titles: bool) -> None:
    """Speak up where the supposed names look like one more row."""
    named = [(cell, column) for cell, column in zip(header, columns, strict=True) if cell]
    numbers = [cell for cell, _ in named if as_number(cell) is not None]
    counting = len(set(numbers)) == len(numbers) and all(map(str.isdecimal, numbers)) and not after_titles
    alike = sum(
        cell in numbers or cell in column for cell, column in named if not (counting and cell in numbers)
    )
    if 2 * alike > len(named) or (after_titles and not any(columns)):
        message = (
            f"{place} should name the columns, but looks like a row: {listing(header, most=4)}. Add a line of "
            f"names with one for each column, or say which line holds them, as with {option('header', '1')}."
        )
        if after_titles:
            raise DataError(message)
        warn(message)


def _decimal_marks(samples: dict[str, set[str]], name: str, reading: Reading) -> dict[str, str]:
    """Each column's own numbers settle its mark if they can, and else those of the other columns."""
    if not reading.decimal and not _LOCAL_MARK.search(
        "\n".join(cell for cells in samples.values() for cell in cells)
    ):
        return {}
    evidence: dict[str, set[str]] = {}
    for column, cells in samples.items():
        cells = {cell for cell in cells if not reading.is_gap(cell)}
        styles = [{mark for mark, style in _STYLES.items() if style.fullmatch(cell)} for cell in cells]
        lists = any(_DIGITS_AND_MARKS.fullmatch(cell) for cell, s in zip(cells, styles, strict=True) if not s)
        if 2 * sum(map(bool, styles)) >= len(styles) and not lists:
            evidence[column] = {mark for marks in styles if len(marks) == 1 for mark in marks}
    overall = set().union(*evidence.values())
    marks = {}
    for column, own in evidence.items():
        possible = {reading.decimal} if reading.decimal else own or overall
        grouped = sorted(
            cell for cell in samples[column] if as_number(cell) is None and _STYLES["."].fullmatch(cell)
        )
        dotted = sorted(cell for cell in samples[column] if "." in cell and _STYLES[","].fullmatch(cell))
        if len(possible) != 1 and (
            doubtful := [c for c in grouped if "," in c] + (dotted if possible else [])
        ):
            raise DataError(
                f"{doubtful[0]!r} in the column {column!r} of {name} could have a decimal mark or a thousands "
                f"separator. Give the decimal mark: {option('decimal', ',')}, or '.'."
            )
        if possible == {","} or ("," in own and not reading.decimal):
            marks[column] = ","
        elif grouped:
            marks[column] = "."
    return marks
