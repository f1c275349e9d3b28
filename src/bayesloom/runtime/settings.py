"""The limits that a process works within."""

import os
from dataclasses import dataclass

from bayesloom.errors import OptionError, TooLarge


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(slots=True)
class Settings:
    """`threads` is how many threads kernels use. `memory_limit` is the bytes that one job may take, and
    `operation_limit` the multiplications past which exact inference on one case counts as hopeless.

    >>> bl.settings.memory_limit
    4000000000
    """

    threads: int
    memory_limit: int = 4_000_000_000
    operation_limit: int = 200_000_000_000

    def __setattr__(self, name: str, value: float) -> None:
        if not isinstance(value, int | float) or not 1 <= value < float("inf"):
            raise OptionError(f"settings.{name} must be a number of at least 1, not {value!r}.")
        object.__setattr__(self, name, int(value))


settings = Settings(threads=_cores())


def readable_bytes(count: float) -> str:
    """A size for a message.

    >>> readable_bytes(1_500_000)
    '1.5 MB'
    """
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def check_memory(needed: float, job: str, advice: str = "") -> None:
    """Raise `TooLarge` if `job` needs more bytes than the limit. Call it before allocating."""
    if needed > settings.memory_limit:
        needed = float(min(needed, 1e300))
        raise TooLarge(
            f"{job} would need about {readable_bytes(needed)}, and the memory limit is "
            f"{readable_bytes(settings.memory_limit)}. {advice}".strip(),
            bytes=needed,
        )
