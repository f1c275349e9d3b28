"""Plans: a question turned into a tree, with its cost known before anything is allocated."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from bayesloom.errors import TooLarge
from bayesloom.inference.exact.leaves import Leaves, Question, leaves_of
from bayesloom.inference.exact.ordering import WIDEST, elimination_order
from bayesloom.inference.exact.program import Program, lay_out
from bayesloom.inference.exact.tree import Tree, build_tree
from bayesloom.model.flat import Flat
from bayesloom.runtime.arrays import Flags, Floats, Ints, starts_of
from bayesloom.runtime.settings import readable_bytes, settings

_LARGEST_TENSOR = 2**32  # offsets are 32 bits
_ROOMY = 1e8  # bytes; touching more for the first time can cost more than the sums on it
_NEARLY_FREE = 1.3
_CACHE = 2.4e7  # bytes; lanes gain little once their workspace is larger
_LONG_STEP = 2_000  # operations; steps this long run well one row at a time


_stamps = map(float, itertools.count(1))


class Cost(NamedTuple):
    """What exact inference takes for one case.

    `operations` counts the multiplications on the way to the root, and `largest_clique` those of the
    largest step. `conditioned` is how many variables are fixed in turn to save memory.
    """

    operations: float
    bytes: float
    largest_clique: float
    conditioned: int = 0

    @property
    def feasible(self) -> bool:
        return self.operations <= settings.operation_limit and self.bytes <= settings.memory_limit

    def __str__(self) -> str:
        if math.isinf(self.operations):
            return f"a clique of over 2^{WIDEST:.0f} entries"
        conditioning = f", conditioning on {self.conditioned} variables" * bool(self.conditioned)
        return (
            f"{self.operations:.3g} operations and {readable_bytes(self.bytes)} "
            f"(largest clique {self.largest_clique:.3g} entries{conditioning})"
        )


class Plan:
    """How to answer one question, for any rows and any parameters. Threads share it.

    `cutset` holds the variables that are fixed only to save memory: the plan runs once for each of their
    combinations (Pearl's conditioning). A plan that is not feasible has a cost and cannot run.
    """

    def __init__(self, flat: Flat, question: Question, uses: float = 1) -> None:
        self.question = question
        self.cutset: list[int] = []
        self.cardinalities = flat.cardinalities
        self._values, self._stamps = flat.values, dict[int, float]()
        self._leaves = leaves_of(flat, question)
        self._fixed = question.fixed.copy()
        self._programs: dict[int, tuple[Program, int]] = {}

        starts, scopes = _without(self._leaves, self._fixed)
        present = np.flatnonzero(np.bincount(scopes, minlength=len(self._fixed)))
        local = np.empty(len(self._fixed), np.int64)
        local[present] = np.arange(len(present))
        order = elimination_order(
            flat.cardinalities[present], starts, local[scopes], question.maximised[present], uses
        )
        self.cost = Cost(math.inf, 8 * 2.0**WIDEST, math.inf)
        if order.entries < math.inf:
            self._grow(present[order.variables], starts, scopes)
            self._condition()

    def check(self) -> None:
        """Raise `TooLarge` unless the plan can run."""
        if not self.cost.feasible:
            raise TooLarge(
                f"Exact inference would need {self.cost}; the limits are {settings.operation_limit:.3g} "
                f"operations and {readable_bytes(settings.memory_limit)}. Observe more, name fewer targets, "
                'or use method="auto" for an approximation.',
                bytes=self.cost.bytes,
            )

    def lanes(self, rows: int) -> int:
        """How many rows to run side by side."""
        small_steps = self.cost.operations < _LONG_STEP * len(self.tree.cliques)
        for lanes, room in ((128, _CACHE), (32, _CACHE), (16, _CACHE * (16 if small_steps else 1))):
            if rows >= lanes / 2 and lanes * self.cost.bytes <= min(room, settings.memory_limit):
                return lanes
        return 1

    def program(self, lanes: int) -> tuple[Program, int]:
        """The program for this many lanes, and the size of its workspace."""
        if lanes not in self._programs:
            self._programs[lanes] = lay_out(self.cardinalities, self._leaves, self._fixed, self.tree, lanes)
        return self._programs[lanes]

    def stamp(self, lanes: int, values: Floats) -> float:
        """A number for this program with these tables. Only the model's own are known not to change."""
        fresh = next(_stamps)
        return self._stamps.setdefault(lanes, fresh) if values is self._values else fresh

    def _grow(self, order: Ints, starts: Ints, scopes: Ints) -> None:
        summed = len(order) - int(np.count_nonzero(self.question.maximised[order]))
        tree = self.tree = build_tree(self.cardinalities, starts, scopes, order, summed)
        leaves = len(self._leaves.kinds)
        # Values, a derivative for each smaller operand, and for each leaf a derivative and its offsets.
        numbers = (
            tree.entries.sum() + tree.entries[tree.operands[:, 1]].sum() + 1.5 * tree.entries[:leaves].sum()
        )
        passes = math.prod(self.cardinalities[self.cutset].tolist())
        operations = float(passes * (tree.cliques.sum() + tree.entries[:leaves].sum()))
        self.cost = Cost(operations, 8 * float(numbers), float(tree.cliques.max(initial=1)), len(self.cutset))

    def _condition(self) -> None:
        """Fix variables until the plan fits in memory or is hopeless, and then while that is nearly free."""
        unconditioned = self.cost
        while self.cost.bytes > settings.memory_limit or self.tree.entries.max() >= _LARGEST_TENSOR:
            if self.cost.operations > settings.operation_limit or not self._fix_heaviest(math.inf):
                break
        if not self.cost.feasible:
            self.cost = unconditioned
        elif not self.question.counts:  # counts would need further passes
            most = min(_NEARLY_FREE * self.cost.operations, settings.operation_limit)
            while self.cost.bytes > _ROOMY and self._fix_heaviest(most):
                pass

    def _fix_heaviest(self, most_operations: float) -> bool:
        """Add the variable that weighs most in memory to the cutset, if there is one that costs no more."""
        tree, cost = self.tree, self.cost
        weights = _memory_by_rank(tree)
        if self.question.maximised.any():  # a maximum of sums is no sum of maxima
            weights *= self.question.maximised[tree.order]
        if not weights.any():
            return False
        variable = int(tree.order[weights.argmax()])
        self.cutset.append(variable)
        self._fixed[variable] = True
        self._grow(tree.order[tree.order != variable], *_without(self._leaves, self._fixed))
        if self.cost.operations > most_operations:
            self.tree, self.cost, self._fixed[self.cutset.pop()] = tree, cost, False
        return self.cost is not cost


def _without(leaves: Leaves, fixed: Flags) -> tuple[Ints, Ints]:
    """The leaves' scopes less the fixed variables."""
    free = ~fixed[leaves.scopes.variables]
    return starts_of(free)[leaves.scopes.starts], leaves.scopes.variables[free]


def _memory_by_rank(tree: Tree) -> np.ndarray:
    """The entries saved by fixing each variable, for each doubling of the number of passes."""
    held = np.bincount(tree.ranks, np.repeat(tree.entries, np.diff(tree.scope_starts)), len(tree.states))
    return held * (1 - 1 / tree.states) / np.log2(np.maximum(tree.states, 2))
