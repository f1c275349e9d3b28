"""Parsing and printing XML."""

import re
from typing import Any, TypeAlias

from lxml import etree

from bayesloom.errors import FormatError

Element: TypeAlias = Any

_NO_ENTITIES = "The file declares XML entities, which are never expanded or fetched."
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse(data: bytes) -> Element:
    """The root element. The parser gets bytes, so that it honours the declared encoding."""
    if b"<!ENTITY" in data.replace(b"\0", b""):  # the zero bytes are those of UTF-16
        raise FormatError(_NO_ENTITIES)
    # Old versions of JavaBayes wrote their declaration in capitals, which XML forbids.
    data = re.sub(rb"\A(?:\xef\xbb\xbf)?<\?XML[^>]*>", b"", data.lstrip(b" \t\r\n"))
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        fault = " ".join(str(error.msg).split())
        raise FormatError(f"line {error.lineno or 1}: This is not well-formed XML: {fault}.") from error
    dtd = root.getroottree().docinfo.internalDTD
    if (dtd is not None and dtd.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise FormatError(_NO_ENTITIES)
    return root


def texts(element: Element, path: str) -> list[str]:
    return [(found.text or "").strip() for found in element.iterfind(path)]


def text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def add(parent: Element, name: str, content: str | None = None, /, **attributes: str) -> Element:
    """A new last child, or with no parent a root. Characters that XML cannot hold become spaces."""
    element = etree.Element(name, {key: _NOT_XML.sub(" ", value) for key, value in attributes.items()})
    element.text = content and _NOT_XML.sub(" ", content)
    if parent is not None:
        parent.append(element)
    return element


def printed(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + etree.tostring(
        root, encoding="unicode", pretty_print=True
    )
