"""Choosing plans for a question, and remembering them."""

from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

import numpy as np

from bayesloom.inference.exact.leaves import Question, relevant
from bayesloom.inference.exact.plan import Cost, Plan
from bayesloom.model.flat import Flat
from bayesloom.runtime.settings import settings

Value = TypeVar("Value")

_REMEMBERED = 16
_PLANNING_OPERATIONS = 300_000, 3_000  # planning takes as long as this many operations, and these a variable


class Planner:
    """Plans for one model's structure."""

    def __init__(self, flat: Flat) -> None:
        self._flat = flat
        self._memory: dict[Hashable, object] = {}
        self.planning_cost = _PLANNING_OPERATIONS[0] + _PLANNING_OPERATIONS[1] * len(flat.cardinalities)

    def plans(self, question: Question, rows: int) -> list[Plan]:
        """One plan, or several that share out the wanted scopes where that is cheaper."""
        uses = 8 ** int(np.log2(rows / 8 + 1) / 3)  # coarse, so that like batches share a plan
        flags = (array.tobytes() for array in (question.fixed, question.observed, question.maximised))
        key = (
            *flags,
            *question.factors.key(),
            *question.wanted.key(),
            question.everything,
            question.counts,
            uses,
        )
        return self.remembered(key, lambda: self._choose(question, uses))

    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """A small cache, least recently used out first. It takes no lock, so a fork cannot leave one held."""
        key = key, settings.memory_limit, settings.operation_limit
        value = self._memory.pop(key, None)
        self._memory[key] = value = make() if value is None else value
        for old in list(self._memory)[:-_REMEMBERED]:
            self._memory.pop(old, None)
        return value  # type: ignore[return-value]

    def _choose(self, question: Question, uses: int) -> list[Plan]:
        whole = Plan(self._flat, question, uses)
        budget = whole.cost.operations / 2 if whole.cost.feasible else settings.operation_limit
        if (
            question.everything
            or question.counts
            or not self._flat.directed
            or budget * uses < 20 * self.planning_cost
        ):
            return [whole]
        parts = []
        for part in self._by_ancestry(question, most=budget * uses / self.planning_cost):
            parts.append(Plan(self._flat, part, uses))
            budget -= parts[-1].cost.operations + self.planning_cost / uses
            if budget < 0 or not parts[-1].cost.feasible:
                return [whole]
        return parts or [whole]

    def _by_ancestry(self, question: Question, most: float) -> Iterator[Question]:
        """Questions about each wanted leaf and its ancestors, for which the other leaves are barren.

        Nothing is yielded unless there are from two to about `most` of them.
        """
        flat, wanted = self._flat, question.wanted
        owners, waiting = wanted.owners, np.ones(len(wanted.places), np.bool_)
        lengths = np.diff(flat.scope_starts)
        needed = relevant(flat, question)
        inner = relevant(flat, question._replace(wanted=wanted.chosen(~waiting)))
        inner |= np.bincount(flat.scopes[np.repeat(needed, lengths)], minlength=len(needed)) > 1
        leaves = np.bincount(owners, ~inner[wanted.variables], len(waiting)) > 0
        if not 2 <= np.count_nonzero(leaves) <= most:
            return
        for scope in np.argsort(~leaves, kind="stable"):
            if waiting[scope]:
                kept = relevant(
                    flat, question._replace(wanted=wanted.chosen(np.arange(len(waiting)) == scope))
                )
                covered = waiting & (np.bincount(owners, ~kept[wanted.variables], len(waiting)) == 0)
                waiting &= ~covered
                yield question._replace(wanted=wanted.chosen(covered))


def total_cost(plans: list[Plan]) -> Cost:
    costs = [plan.cost for plan in plans]
    return Cost(*map(max, zip(*costs, strict=True)))._replace(
        operations=sum(cost.operations for cost in costs)
    )
