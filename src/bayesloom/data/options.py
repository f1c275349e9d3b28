"""How a table is to be read, where the defaults are not right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from bayesloom.data.variable import Variable, as_number
from bayesloom.errors import OptionError, check_choice

Kinds: TypeAlias = Mapping[str, str | Variable]

KINDS = ("discrete", "continuous", "ignore")
USUAL_GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "*"})


@dataclass(frozen=True, eq=False)
class Reading:
    """A table together with how to read it. It goes wherever a table does.

    kinds: "discrete", "continuous", "ignore" or a whole `Variable`, for any of the columns.
    gaps, not_gaps: more cells that mean a missing value, and usual ones that do not.
    case: "merge" or "keep" labels that differ only in case.
    separator, decimal: those of a text file. header: the line that holds the names, counted from 1.
    sheet: the name of a workbook's sheet.
    scheduler: the address of a Dask scheduler whose workers are to read the files.
    report: called with lines of text on the kinds and gaps that were found.

    >>> table = bl.Reading({"Region": ["EU", "NA", "-"]}, gaps=["-"], not_gaps=["NA"])
    >>> bl.as_dataset(table).variables["Region"].states
    ('EU', 'NA')
    """

    table: Any = field(repr=False)
    _: KW_ONLY
    kinds: Kinds = field(default_factory=dict)
    gaps: Sequence[object] = ()
    not_gaps: Sequence[str] = ()
    case: str = "auto"
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None
    scheduler: str | None = None
    report: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        for option in ("gaps", "not_gaps"):
            if isinstance(cells := getattr(self, option), str | int | float):
                object.__setattr__(self, option, [cells])
        for kind in self.kinds.values():
            if not isinstance(kind, Variable):
                check_choice("kind of column", kind, KINDS)
        check_choice("way to treat case", self.case, ("auto", "merge", "keep"))
        check_choice("decimal mark", self.decimal or ".", ".,")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise OptionError(f"A separator is one ASCII character, such as ';', not {self.separator!r}.")
        if self.header is not None and self.header < 1:
            raise OptionError(f"The header's line is counted from 1, so it cannot be {self.header}.")

    @cached_property
    def gap_numbers(self) -> list[float]:
        """The numbers, such as −999, that the user calls gaps."""
        return [number for gap in self.gaps if (number := as_number(gap)) is not None]

    def calls_gap(self, label: object) -> bool:
        """Whether the user has said that this label is a gap."""
        return bool(self.gaps) and (str(label).strip() in self.gaps or as_number(label) in self.gap_numbers)

    def is_gap(self, label: object) -> bool:
        """Whether this label is a gap, by custom or by the user's word."""
        if isinstance(label, str):
            usual = label.strip() in USUAL_GAPS and label.strip() not in self.not_gaps
        else:
            usual = label is None or label != label
        return usual or self.calls_gap(label)


def reading_of(table: Any) -> Reading:
    return table if isinstance(table, Reading) else Reading(table)


def option(name: str, value: str) -> str:
    """How a user gives one of these options, in Python and in the shell, for a message.

    >>> option("not_gaps", "NA")
    "not_gaps=['NA'] in bl.Reading (--not-gap NA)"
    """
    shown = [value] if name.endswith("gaps") else int(value) if name == "header" else value
    flag = name.removesuffix("s").replace("_", "-")
    return f"{name}={shown!r} in bl.Reading (--{flag} {value if value.isalnum() else repr(value)})"


def kind_option(name: str, kind: str) -> str:
    """How a user sets a column's kind, for a message."""
    return f"kinds={ {name: kind}!r} (--{kind} {name if name.isidentifier() else repr(name)})"
