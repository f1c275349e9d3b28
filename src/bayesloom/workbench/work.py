"""Running library calls off the event loop: briefly for a request, or as a job that can be watched."""

import asyncio
import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any

import msgspec
from starlette.responses import Response

from bayesloom.errors import BayesloomError, BayesloomWarning, TooLarge
from bayesloom.runtime.progress import Advance, Watcher, watching
from bayesloom.workbench import limits
from bayesloom.workbench.guard import refusal

_workers = ThreadPoolExecutor(limits.WORKERS, "workbench")
_encoder = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())
_heard: ContextVar[list[str]] = ContextVar("heard")


@contextmanager
def routing_warnings() -> Iterator[None]:
    """While the server runs, the library's warnings go into the answer of the work that raised them."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *place: Any) -> None:
            heard = _heard.get(None) if issubclass(category, BayesloomWarning) else None
            show(message, category, *place) if heard is None else heard.append(str(message))

        warnings.simplefilter("always", BayesloomWarning)
        warnings.showwarning = route  # type: ignore[assignment]
        yield


def _answer(work: Callable[[], dict[str, Any]], watcher: Watcher) -> dict[str, Any]:
    heard: list[str] = []
    _heard.set(heard)
    with watching(watcher):
        answer = work()
    return answer | {"warnings": list(dict.fromkeys(heard))} if heard else answer


def json_response(answer: dict[str, Any]) -> Response:
    """Infinities become null."""
    return Response(_encoder.encode(answer), media_type="application/json")


def computed(
    route: Callable[..., dict[str, Any]], quick: Callable[..., bool] | None = None
) -> Callable[..., Any]:
    """Make a route of a function that computes. It runs on a worker, within the time limit; or on the spot,
    if `quick` says of its arguments that handing it over would cost more than the work."""

    @wraps(route)
    async def on_a_worker(**arguments: Any) -> Response:
        deadline = time.monotonic() + limits.REQUEST_SECONDS

        def advance(amount: float) -> None:
            if time.monotonic() > deadline:
                raise TooLarge(f"The request took longer than the limit of {limits.REQUEST_SECONDS} seconds.")

        def respond() -> Response:
            return json_response(
                _answer(lambda: route(**arguments), lambda task, total: nullcontext(advance))
            )

        if quick and quick(**arguments):
            return respond()
        try:
            return await asyncio.get_running_loop().run_in_executor(_workers, respond)
        except asyncio.CancelledError:
            deadline = 0  # which ends the work too
            return refusal(503, "The server is stopping.")

    return on_a_worker


class Job:
    """Long work on a thread of its own. `attachment` is a file that it leaves, if any."""

    _slots = threading.BoundedSemaphore(limits.RUNNING_JOBS)

    def __init__(self, work: Callable[[], dict[str, Any]], attachment: Any = None) -> None:
        if not self._slots.acquire(blocking=False):
            raise TooLarge(
                f"{limits.RUNNING_JOBS} jobs are running, which is the limit. Wait, or cancel one."
            )
        self.attachment, self.cancelled = attachment, False
        self._outcome: dict[str, Any] | None = None
        self._progress: dict[str, Any] = {"task": "", "done": 0.0, "total": None}
        self._depth = 0
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def status(self) -> dict[str, Any]:
        return (
            {"state": "cancelled"}
            if self.cancelled
            else self._outcome or {"state": "running", **self._progress}
        )

    def _run(self, work: Callable[[], dict[str, Any]]) -> None:
        try:
            self._outcome = {"state": "done", "result": _answer(work, self._watch)}
        except KeyboardInterrupt:
            self.cancelled = True
        except BayesloomError as error:
            self._outcome = {"state": "failed", "error": str(error)}
        except Exception:
            logging.getLogger(__name__).exception("A job failed.")
            self._outcome = {"state": "failed", "error": "The job failed; the server's log has the details."}
        finally:
            self._slots.release()

    @contextmanager
    def _watch(self, task: str, total: float | None) -> Iterator[Advance]:
        """Only the outermost task is shown, but any can be cancelled."""
        progress = {"task": task, "done": 0.0, "total": total and float(total)}

        def advance(amount: float) -> None:
            if self.cancelled:
                raise KeyboardInterrupt  # the library stops cleanly on this, as it must for Ctrl-C
            progress["done"] += float(amount)  # type: ignore[operator]

        advance(0)
        if not self._depth:
            self._progress = progress
        self._depth += 1
        try:
            yield advance
        finally:
            self._depth -= 1
