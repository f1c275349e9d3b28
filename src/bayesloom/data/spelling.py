"""How cells are spelled in text files: numbers in local styles, and labels that must not run as formulas."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_GROUPS = {".": "[,'’ \u00a0\u202f]", ",": "[.'’ \u00a0\u202f]"}
NUMBER_STYLES = {
    mark: rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{mark}][0-9]+)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    for mark, group in _GROUPS.items()
}

# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first. Labels
# that already start that way get one more, so that reading can always take one off.
_SIGN = r"[=+\-@\t\r]"
_FORMULA = rf"^'*{_SIGN}"
_HARMLESS = r"^[-+](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)?$"
_ESCAPED = rf"^'('*{_SIGN})"
MAYBE_ESCAPED = re.compile(rf"'{_SIGN}".encode())


def plain_numbers(cells: "pl.Expr", mark: str) -> "pl.Expr":
    """Rewrite the cells that are numbers with this decimal mark, such as "1.234,5", as Python would."""
    import polars as pl

    bare = cells.str.strip_chars()
    plain = bare.str.replace_all(_GROUPS[mark], "").str.replace_many({",": ".", "−": "-"})
    return pl.when(bare.str.contains(f"^{NUMBER_STYLES[mark]}$")).then(plain).otherwise(cells)


def escape(cells: "pl.Series") -> "pl.Series":
    """Text that a spreadsheet will not run.

    >>> import polars as pl
    >>> escape(pl.Series(["=1+1", "-", "-2.5", "a"])).to_list()
    ["'=1+1", '-', '-2.5', 'a']
    """
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def unescape(cells: "pl.Expr") -> "pl.Expr":
    return cells.str.replace(_ESCAPED, "${1}")


def unescaped(cell: str) -> str:
    return re.sub(_ESCAPED, r"\1", cell)
