"""The syntax that BIF, DSC, NET and DNE share: comments, strings, and `header { statement; ... }` blocks.

Comments are dropped and each string is swapped for a short word, `"7"`. What is left can be cut up with
`str.split`, a whole table at a time, which is what lets Python keep up with a parser written in C++.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesloom.errors import FormatError
from bayesloom.formats.limits import check_nesting
from bayesloom.runtime.arrays import Floats

STRING = r'"((?:[^"\\]++|\\.)*+)("?)'
C_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_MASKED = re.compile(r'"(\d+)"')
_SEPARATORS = str.maketrans("(),", "   ")


@dataclass(slots=True)
class Block:
    """`header { body }`. The blocks within it are taken out of `body`, and leave their line breaks."""

    header: str
    line: int
    body: str = ""
    blocks: list["Block"] = field(default_factory=list)

    def statements(self) -> Iterator[str]:
        return filter(None, map(str.strip, self.body.split(";")))

    def fields(self) -> dict[str, str]:
        """The statements of the form `name = value`."""
        pairs = [statement.partition("=") for statement in self.body.split(";")]
        return {name.strip(): value.strip() for name, equals, value in pairs if equals}


class Document:
    """A text's blocks, and the strings that were taken out of it."""

    def __init__(
        self, text: str, comments: str, unescape: Callable[[str], str] = str, string: str = STRING
    ) -> None:
        numbered: dict[str, int] = {}

        def mask(match: re.Match[str]) -> str:
            breaks = "\n" * match[0].count("\n")
            if match[1] is None:
                return breaks or " "
            if not match[2]:
                raise FormatError(
                    f"line {text.count(chr(10), 0, match.start()) + 1}: A quotation is not closed."
                )
            return f' "{numbered.setdefault(match[1], len(numbered))}" {breaks}'

        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.root = _blocks(re.sub(f"(?s){string}|{comments}", mask, text))
        self._strings = {f'"{number}"': unescape(string) for string, number in numbered.items()}

    def names(self, words: Sequence[str]) -> list[str]:
        """Words, bare or quoted, as the names that they spell."""
        return list(map(self._strings.get, words, words))

    def text(self, value: str) -> str:
        """A value with its strings put back. Strings side by side are joined."""
        if value in self._strings:
            return self._strings[value]
        parts = value.split()
        return ("" if all(part in self._strings for part in parts) else " ").join(self.names(parts))


def _blocks(text: str) -> Block:
    path: list[tuple[Block, list[str]]] = [(Block("", 1), [])]
    line = 1
    *closed, rest = text.split("}")
    for closes, piece in [*((True, piece) for piece in closed), (False, rest)]:
        *openings, tail = piece.split("{")
        for opening in openings:
            before, semicolon, header = opening.rpartition(";")
            line += opening.count("\n")
            block = Block(header.strip(), line - header.lstrip().count("\n"))
            path[-1][0].blocks.append(block)
            path[-1][1].append(before + semicolon)
            path.append((block, []))
            check_nesting(len(path) - 1)
        line += tail.count("\n")
        block, parts = path.pop()
        block.body = "".join([*parts, tail])
        if closes and not path:
            raise FormatError(f"line {line}: This '}}' closes nothing.")
    if path:
        raise FormatError(f"line {block.line}: The file ends before this block is closed with '}}'.")
    if stray := tail.strip("; \t\n\x00\x1a"):
        raise FormatError(
            f"line {line - tail.lstrip().count(chr(10))}: {stray[:40]!r} is not followed by a block."
        )
    return block


def words(text: str) -> list[str]:
    """The items of a list, however it is bracketed and separated."""
    return text.replace(",", " ").replace("(", " ").replace(")", " ").split()


def numbers(items: Sequence[str]) -> Floats:
    try:
        return np.fromiter(map(float, items), np.float64, len(items))
    except ValueError as error:
        raise FormatError(
            f"A number is expected in place of {str(error).partition(': ')[2][:40]}."
        ) from error


def point(text: str) -> tuple[float, float] | None:
    """A position. One that makes no sense is no reason to refuse a file."""
    try:
        x, y = map(float, words(text))
    except ValueError:
        return None
    return (x, y) if abs(x) + abs(y) < 1e15 else None
