"""A finished diagram."""

from functools import cached_property
from typing import Any

from bayesloom.errors import FormatError
from bayesloom.pictures.axes import Axes
from bayesloom.pictures.scene import Scene
from bayesloom.pictures.svg import to_svg
from bayesloom.runtime.files import PathLike, extension, write_bytes


class Picture:
    """A diagram that shows by itself in a notebook, and can be saved or put on Matplotlib axes.

    >>> picture = bl.draw(bl.example("jars"))
    >>> picture.save("jars.png")
    >>> picture.svg[:4]
    '<svg'
    """

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @cached_property
    def svg(self) -> str:
        return to_svg(self.scene)

    def save(self, path: PathLike) -> None:
        """Write an SVG, PNG or PDF file, as the extension says."""
        kind = extension(path)
        if kind == ".svg":
            write_bytes(path, self.svg.encode())
        elif kind in (".png", ".pdf"):
            from bayesloom.pictures.painting import to_file

            write_bytes(path, to_file(self.scene, kind[1:]))
        else:
            raise FormatError(f"A picture's name ends in .svg, .png or .pdf, and {path} does not.")

    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Put the picture on these axes, or on new ones, and return them."""
        from bayesloom.pictures.painting import paint

        return paint(self.scene, ax)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"image/svg+xml": self.svg}

    def __repr__(self) -> str:
        *_, width, height = self.scene.bounds()
        return f"<Picture of {width:,.0f} × {height:,.0f}>"
