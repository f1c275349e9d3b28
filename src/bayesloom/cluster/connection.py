"""Reaching a Dask cluster, and sending work to it."""

import pickle
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any, TypeVar

from bayesloom.errors import BayesloomError
from bayesloom.runtime.extras import needs_extra
from bayesloom.runtime.threads import alone

PATIENCE = 5  # seconds to wait for a scheduler that the user names, and for its first worker

Result = TypeVar("Result")


def client_for(scheduler: str | None) -> Any:
    """A client of the scheduler at this address. With none, the program's own client, if it has one."""
    with needs_extra("dask"):
        from distributed import Client

    if scheduler:
        return _connected(scheduler)
    try:
        return Client.current()
    except ValueError:
        return None


@cache
def _connected(address: str) -> Any:
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BayesloomError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        client.wait_for_workers(1, timeout=3 * PATIENCE)
    except TimeoutError as error:
        client.close()
        raise BayesloomError(f"The Dask scheduler at {address} has no workers; start some.") from error
    return client


def gathered(client: Any, futures: list[Any]) -> list[Any]:
    """The futures' results. What a task raises is raised here."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    address = client.scheduler.address
    try:
        return client.gather(futures)
    except (KilledWorker, CancelledError, OSError) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise BayesloomError(f"The cluster at {address} could not finish the work: {reason}") from error


class Sent:
    """A value pickled once, that a worker unpickles once however many partitions it serves.

    So a model's plan is also compiled once for each worker, and Dask never looks inside the value.
    """

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @classmethod
    def of(cls, value: Any) -> "Sent":
        import cloudpickle

        return cls(cloudpickle.dumps(value))

    @classmethod
    def to(cls, client: Any, value: Any) -> Any:
        """The value for a task's argument. A large one is a task of its own, to travel once to each worker."""
        sent = cls.of(value)
        return sent if len(sent.pickled) < 20_000 else client.submit(cls, sent.pickled, pure=False)

    def opened(self) -> Any:
        return _unpickled(self.pickled)


_unpickled = lru_cache(maxsize=4)(pickle.loads)


def alone_on_worker(task: Callable[..., Result]) -> Callable[..., Result]:
    """Keep a task's kernels on its own thread: Dask already runs one task on each thread that it has."""

    @wraps(task)
    def run(*arguments: Any, **named: Any) -> Result:
        with alone():
            return task(*arguments, **named)

    return run
