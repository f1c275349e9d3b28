"""Boxes that hold just a name, and the links and captions around any boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesloom.pictures import palette
from bayesloom.pictures.layout import Layout, Link, check_size, from_first, layered, springs, straight
from bayesloom.pictures.picture import Picture
from bayesloom.pictures.scene import Scene, text_width
from bayesloom.runtime.arrays import Floats

_LINE = 17


def name_size(*lines: str) -> tuple[int, int]:
    return int(min(12 * max(text_width(line[:100]) for line in lines) + 25, 320)), _LINE * len(lines) + 13


def draw_name(
    scene: Scene, centre: Floats, size: Floats, name: str | Sequence[str], tone: palette.Tone | None = None
) -> None:
    """A box with one line of text, or several."""
    stroke, fill = tone or ("#9db4d9", "#f0f5fd")
    left, top = centre - size / 2
    scene.box(left, top, size[0], size[1], 7, fill=fill, stroke=stroke)
    lines = [name] if isinstance(name, str) else name
    for number, line in enumerate(lines):
        y = centre[1] + _LINE * (number - (len(lines) - 1) / 2)
        scene.text(line, centre[0], y, size[0] - 24, anchor="middle")


class Diagram:
    """A scene under construction, with a place for each box."""

    def __init__(self, layout: Layout, sizes: Floats) -> None:
        self.layout, self.sizes, self.scene = layout, sizes, Scene()

    @classmethod
    def of_names(cls, names: Sequence[str], links: Sequence[Link]) -> "Diagram":
        check_size(len(names), len(links))
        sizes = np.array([name_size(name) for name in names], float).reshape(-1, 2)
        return cls(layered(sizes, links), sizes)

    @classmethod
    def of_factors(cls, variable_sizes: list[tuple[int, int]], scopes: Sequence[Sequence[int]]) -> "Diagram":
        """The variables' boxes come first. Each factor is a small square, drawn here with its links."""
        first = len(variable_sizes)
        links = [(variable, first + factor) for factor, scope in enumerate(scopes) for variable in scope]
        check_size(first + len(scopes), len(links))
        sizes = np.array(variable_sizes + [(12, 12)] * len(scopes), float).reshape(-1, 2)
        tree = from_first(len(sizes), links)
        diagram = cls(springs(sizes, links) if tree is None else layered(sizes, tree), sizes)
        for link in tree or links:
            diagram.link(link, head=False)
        for x, y in diagram.layout.centres[first:]:
            diagram.scene.box(x - 6, y - 6, 12, 12, 1.5, fill=palette.INK)
        return diagram

    def link(self, link: Link, **style: Any) -> None:
        route = self.layout.routes.get(link)
        ends = list(link)
        self.scene.link(
            straight(self.layout.centres[ends], self.sizes[ends]) if route is None else route, **style
        )

    def caption(self, text: str, **sample: Any) -> None:
        """A line below all that is drawn so far, after a sample of a link if its style is given."""
        left, top, _, height = self.scene.bounds()
        x, y = left + 16, top + height - 4
        if sample:
            self.scene.link(np.array([(x + step, y) for step in (0, 0, 26, 26, 34)]), **sample)
        self.scene.text(text, x + 42 * bool(sample), y, size=11, colour=palette.MUTED)

    def with_names(self, names: Sequence[str]) -> Picture:
        for centre, size, name in zip(self.layout.centres, self.sizes, names, strict=False):
            draw_name(self.scene, centre, size, name)
        return Picture(self.scene)
