"""The free-text properties of BIF and XMLBIF, of which a few have a meaning by custom."""

import re
from collections.abc import Iterable

from bayesloom.formats.builder import Declared, Draft
from bayesloom.formats.numerals import centre


def _split(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"\s*(\w+)\s*=?\s*(.*)", text, re.DOTALL)
    return (found[1].lower(), found[2].rstrip()) if found else ("", "")


def apply_property(draft: Draft, node: Declared, text: str) -> None:
    match _split(text):
        case "position", value:
            node.position = centre(value)
        case "label" | "title", value:
            node.title = value
        case "description", value if value != node.name:  # aGrUM's default
            node.description = value
        case "observed", value if value in node.states:
            draft.findings[node.name] = value


def describe_network(draft: Draft, properties: Iterable[str]) -> None:
    draft.description = dict(map(_split, properties)).get("description", "")
