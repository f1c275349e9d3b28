"""Naming the observations that make evidence impossible."""

from collections.abc import Callable

from bayesloom.errors import ImpossibleEvidence, TooLarge
from bayesloom.inference.evidence import Evidence


def explained(
    error: ImpossibleEvidence, evidence: Evidence | None, attempt: Callable[[Evidence], object]
) -> ImpossibleEvidence:
    """An error that names a conflict from which no observation can be dropped."""
    observations = dict(error.conflict or ({} if evidence is None else evidence))

    def impossible(names: list[str]) -> bool:
        try:
            attempt({name: observations[name] for name in names})
        except ImpossibleEvidence:
            return True
        except TooLarge:  # unproven, so those observations stay in the conflict
            return False
        return False

    def needed(kept: list[str], candidates: list[str], check: bool) -> list[str]:
        """QuickXplain (Junker 2004): a few queries for each member, however much else is observed."""
        if check and impossible(kept):
            return []
        if len(candidates) <= 1:
            return candidates
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        from_second = needed(kept + first, second, True)
        return needed(kept + from_second, first, bool(from_second)) + from_second

    conflict = {name: observations[name] for name in needed([], list(observations), True)}
    if not conflict:
        return ImpossibleEvidence("The model gives every case probability zero.")
    *others, last = (f"{name}={value}" for name, value in conflict.items())
    fault = (
        f"{', '.join(others)} and {last} cannot hold together" if others else f"{last} has probability zero"
    )
    return ImpossibleEvidence(f"The evidence is impossible: {fault}.", conflict)
