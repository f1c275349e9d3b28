"""What an expert knows of a graph before the data is seen."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from bayesloom.errors import CycleError, FormatError, OptionError, check_choice, listing, unknown_variable
from bayesloom.graph.dag import DAG, as_names
from bayesloom.runtime.arrays import Flags, Ints
from bayesloom.runtime.files import PathLike, read_bytes, to_text

LARGEST_FILE = 20_000_000


@dataclass(frozen=True)
class Knowledge:
    """Constraints that every search obeys.

    `required` and `forbidden` hold (parent, child) arcs. `tiers` lists groups of variables from earliest to
    latest: no arc points into an earlier tier, and a variable in no tier is free.

    >>> known = bl.Knowledge(required=[("Day", "Dinner")], tiers=[["Weather", "Time"], ["Dinner"]])
    >>> "Day" in bl.learn_structure(bl.example("dinner"), knowledge=known).parents("Dinner")
    True
    """

    required: Sequence[Sequence[str]] = ()
    forbidden: Sequence[Sequence[str]] = ()
    tiers: Sequence[Sequence[str]] = ()
    max_parents: int | None = None

    def __post_init__(self) -> None:
        for field in ("required", "forbidden"):
            arcs = tuple(dict.fromkeys(_groups(field, getattr(self, field))))
            if wrong := [arc for arc in arcs if len(arc) != 2]:
                raise OptionError(f"{field} must list (parent, child) pairs, and holds {listing(wrong[0])}.")
            object.__setattr__(self, field, arcs)
        object.__setattr__(self, "tiers", tuple(map(as_names, _groups("tiers", self.tiers))))
        most = self.max_parents
        if most is not None and (not isinstance(most, int | np.integer) or most < 0):
            raise OptionError(f"max_parents must be a whole number, 0 or more, not {most!r}.")
        self._check_agreement()

    @classmethod
    def read(cls, path: PathLike) -> "Knowledge":
        """Read a TOML file whose keys are this class's fields."""
        try:
            content = tomllib.loads(to_text(read_bytes(path, LARGEST_FILE)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise FormatError(f"{path} is not valid TOML: {error}.") from error
        for key in content:
            check_choice(f"key in {path} named", key, [field.name for field in fields(cls)])
        return cls(**content)

    def __add__(self, other: "Knowledge") -> "Knowledge":
        """Both sets of constraints together."""
        if self.tiers and other.tiers:
            raise OptionError("Tiers are given twice; give them once.")
        limits = [most for most in (self.max_parents, other.max_parents) if most is not None]
        arcs = [*self.required, *other.required], [*self.forbidden, *other.forbidden]
        return Knowledge(*arcs, self.tiers or other.tiers, min(limits, default=None))

    def _check_agreement(self) -> None:
        tier: dict[str, int] = {}
        for index, names in enumerate(self.tiers, 1):
            for name in names:
                if tier.setdefault(name, index) != index:
                    raise OptionError(
                        f"{name!r} is in tiers {tier[name]} and {index}; it can be in only one."
                    )
        forbidden = set(map(tuple, self.forbidden))
        for parent, child in self.required:
            if (parent, child) in forbidden:
                raise OptionError(f"The arc {parent} → {child} is both required and forbidden.")
            if parent in tier and child in tier and tier[parent] > tier[child]:
                raise OptionError(
                    f"The required arc {parent} → {child} points from tier {tier[parent]} "
                    f"back to tier {tier[child]}."
                )
        try:
            dag = DAG(dict.fromkeys(name for arc in self.required for name in arc), self.required)
        except CycleError as error:
            raise CycleError(str(error).replace("The arcs", "The required arcs", 1)) from None
        for name in dag:
            if self.max_parents is not None and len(dag.parents(name)) > self.max_parents:
                raise OptionError(
                    f"{name!r} has the required parents {listing(dag.parents(name))}, "
                    f"but max_parents is {self.max_parents}."
                )


def _groups(field: str, groups: Any) -> list[tuple[str, ...]]:
    if isinstance(groups, Iterable) and not isinstance(groups, str):
        lists = [tuple(g) if isinstance(g, Iterable) and not isinstance(g, str) else (g,) for g in groups]
        if all(isinstance(name, str) for names in lists for name in names):
            return lists
    raise OptionError(f"{field} must be a list of lists of names, not {groups!r}.")


class Constraints(NamedTuple):
    """Knowledge for searches: `allowed` and `required` are (n, n), by child and parent."""

    allowed: Flags
    required: Flags
    most_parents: int

    def candidates(self, children: Ints, parents: Flags) -> Flags:
        """The variables that each of m families may gain or lose."""
        free = self.allowed[children] > self.required[children]
        if self.most_parents < len(self.allowed):
            free &= parents | (parents.sum(axis=1) < self.most_parents)[:, None]
        return free

    def directs(self, parent: int, child: int) -> bool:
        """Whether a link between the two could only point this way."""
        return bool(self.required[child, parent] or not self.allowed[parent, child])

    def admit(self, arcs: Flags) -> bool:
        within = (self.required <= arcs).all() and (arcs <= self.allowed).all()
        return bool(within and arcs.sum(axis=1).max() <= self.most_parents)


def constraints_of(knowledge: Knowledge, names: Sequence[str], sizes: Ints, constant: Flags) -> Constraints:
    """Add what the columns imply: a constant has no arcs, and a category no continuous parent."""
    required = arc_matrix(names, knowledge.required)
    allowed = ~arc_matrix(names, knowledge.forbidden)
    np.fill_diagonal(allowed, False)
    position = {name: index for index, name in enumerate(names)}
    earlier: list[int] = []
    for tier in knowledge.tiers:
        members = [_position(position, name) for name in tier]
        allowed[np.ix_(earlier, members)] = False
        earlier += members
    allowed[constant] = allowed[:, constant] = False
    check_kinds(names, sizes, required)
    allowed &= (sizes[:, None] == 0) | (sizes > 0)
    most = len(names) if knowledge.max_parents is None else min(int(knowledge.max_parents), len(names))
    return Constraints(allowed | required, required, most)


def check_kinds(names: Sequence[str], sizes: Ints, arcs: Flags) -> None:
    if not sizes.all() and len(wrong := np.argwhere(arcs & (sizes[:, None] > 0) & (sizes == 0))):
        child, parent = (names[index] for index in wrong[0])
        raise OptionError(
            f"The arc {parent} → {child} gives a discrete variable a continuous parent. "
            f"Discretise {parent!r} (see bayesloom.discretise), or reverse the arc."
        )


def arc_matrix(names: Sequence[str], arcs: Iterable[Sequence[str]]) -> Flags:
    """Named (parent, child) arcs as flags, by child and parent."""
    position = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), bool)
    for parent, child in arcs:
        matrix[_position(position, child), _position(position, parent)] = True
    return matrix


def _position(position: dict[str, int], name: str) -> int:
    if name not in position:
        raise unknown_variable(name, position)
    return position[name]
