"""The syntax that BIF, DSC, NET and DNE share: comments, strings, and `header { statement; ... }` blocks.

Comments are dropped and each string is swapped for a short word such as `"7"`. What is left can be cut up
with `str.split`, a whole table at a time, which is what lets Python keep up with parsers written in C++.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesloom.errors import FormatError
from bayesloom.formats.limits import MOST_NESTING, check_nesting
from bayesloom.formats.locating import Misread, line_at
from bayesloom.formats.numerals import words
from bayesloom.runtime.files import to_text

C_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r'"((?:[^"\\]++|\\.)*+)("?)'
_ESCAPE = re.compile(r'\\(["\\nrt]|\n[ \t]*|u00[0-9a-f]{2})')
_ESCAPED = {"\\": "\\", '"': '"', "n": "\n", "r": "\r", "t": "\t"}


@dataclass(slots=True)
class Block:
    """`header { body }`. The blocks within it are taken out of `body`, but for their line breaks."""

    header: str
    line: int
    body: str = ""
    blocks: list["Block"] = field(default_factory=list)

    def split_header(self) -> tuple[str, str]:
        """The header's keyword, and what follows it."""
        found = re.match(r"\w*", self.header)
        keyword = found[0] if found else ""
        return keyword, self.header[len(keyword) :].strip()

    def fields(self, sign: str = "=") -> dict[str, str]:
        """The statements, each of the form `name = value`."""
        fields = {}
        for statement in self.body.split(";"):
            name, found, value = statement.partition(sign)
            if found:
                fields[name.strip()] = value.strip()
            elif name and not name.isspace():
                raise Misread(
                    f"{name.strip()[:40]!r} should have the form 'name {sign} value;'.", name.strip()
                )
        return fields

    def unexpected(self, expected: str) -> FormatError:
        return FormatError(
            f"line {self.line}: A block starts with {self.header[:40]!r}, not with {expected}."
        )


class Document:
    """A file's blocks, and the strings that were taken out of it."""

    def __init__(self, data: bytes, comments: str) -> None:
        text = to_text(data)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        numbered: dict[str, int] = {}

        def mask(match: re.Match[str]) -> str:
            breaks = "\n" * match[0].count("\n")
            if match[1] is None:
                return breaks or " "
            if not match[2]:
                raise FormatError(f"line {line_at(text, match.start())}: A quotation is not closed.")
            return f' "{numbered.setdefault(match[1], len(numbered))}" {breaks}'

        plain = not any(mark in text for mark in '"/%')  # much quicker than a search that finds nothing
        self.root = _parse(text if plain else re.sub(f"(?s){_STRING}|{comments}", mask, text))
        self._strings = {f'"{number}"': _ESCAPE.sub(_unescape, string) for string, number in numbered.items()}

    def names(self, items: Sequence[str]) -> list[str]:
        """Words, bare or quoted, as the names that they spell."""
        return list(map(self._strings.get, items, items))

    def text(self, value: str) -> str:
        """A value with its strings put back. Strings side by side are joined."""
        parts = value.split()
        return ("" if all(part in self._strings for part in parts) else " ").join(self.names(parts))

    def listed(self, value: str) -> list[str]:
        """The names in a list in round brackets."""
        if value and (value[0] + value[-1] != "()" or "=" in value):
            raise Misread("A list must be in round brackets, and end with ';'.", value)
        return self.names(words(value))


def _unescape(match: re.Match[str]) -> str:
    """A backslash at the end of a line continues the string."""
    return chr(int(match[1][1:], 16)) if match[1][0] == "u" else _ESCAPED.get(match[1], "")


def quoted(text: object, hazards: str = "(?!)") -> str:
    """A string on one line. Characters that match `hazards` would upset other readers, so go by number."""

    def escape(found: re.Match[str]) -> str:
        return f"\\u{ord(found[0]):04x}" if found[1] else json.dumps(found[0])[1:-1]

    return '"' + re.sub(rf'({hazards})|["\\\n\r\t]', escape, str(text)) + '"'


def _parse(text: str) -> Block:
    path: list[tuple[Block, list[str]]] = [
        (Block("", 1), [])
    ]  # the open blocks, and the parts of their bodies
    line = 1
    pieces = text.split("}", text.count("{") + 1)  # the bounds only save memory: past them is an error
    for count, piece in enumerate(pieces, 1):
        *openings, tail = piece.split("{", MOST_NESTING + 1)
        for opening in openings:
            before, semicolon, header = opening.rpartition(";")
            line += opening.count("\n")
            breaks = header.lstrip().count("\n")
            block = Block(header.strip(), line - breaks)
            path[-1][0].blocks.append(block)
            path[-1][1].append(before + semicolon + "\n" * (header.count("\n") - breaks))
            path.append((block, ["\n" * breaks]))
            check_nesting(len(path) - 1)
        line += tail.count("\n")
        block, parts = path.pop()
        block.body = "".join([*parts, tail])
        if count < len(pieces):
            if not path:
                raise FormatError(f"line {line}: This '}}' closes nothing.")
            path[-1][1].append("\n" * (line - block.line))
    if path:
        raise FormatError(f"line {block.line}: The file ends before this block is closed with '}}'.")
    if stray := re.search(r"[^\s;\x00\x1a].{0,39}", block.body):
        raise FormatError(f"line {line_at(block.body, stray.start())}: {stray[0]!r} is outside any block.")
    return block
