"""Tables of many chunks: read once, kept compactly in memory or on disk, and encoded on each pass."""

import pickle
import tempfile
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property, reduce
from itertools import chain
from operator import attrgetter
from typing import IO, Any, NamedTuple

import numpy as np

from bayesloom.data.columns import Chunk, Origin
from bayesloom.data.dataset import Dataset, chosen_rows, concatenate
from bayesloom.data.encoding import Encoder
from bayesloom.data.source import Source, Total, add
from bayesloom.data.variable import Variables
from bayesloom.errors import TooLarge
from bayesloom.runtime.arrays import Ints, starts_of
from bayesloom.runtime.progress import progress
from bayesloom.runtime.settings import check_memory
from bayesloom.runtime.threads import in_threads

_LIGHT_SECONDS = 0.05


class Store(ABC):
    """Chunks in order, wherever they are kept. There is at least one."""

    @abstractmethod
    def each(self, function: Callable[..., Total], arguments: Iterable[Any] | None = None) -> Iterable[Total]:
        """`function` of each chunk, and of that chunk's item of `arguments` if there are any."""

    def then(self, function: Callable[[Any], Any]) -> "Store":
        """The store of `function` of each chunk."""
        return _Derived(self, function)

    def sum(self, statistic: Callable[[Any], Total]) -> Total:
        return reduce(add, self.each(statistic))

    def is_empty(self) -> bool:
        return not any(self.each(attrgetter("rows")))

    def encoded(self, encoder: Encoder) -> Source:
        return Chunked(self.then(encoder), encoder.variables)


class Spool(Store):
    """Chunks in memory while they fit in `room` bytes, and past that in a temporary file with no name."""

    def __init__(self, chunks: Iterable[Chunk], room: float = float("inf")) -> None:
        self._kept: list[Chunk | int] = []  # a chunk, or where it starts in the file
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        for chunk in chunks:
            room -= chunk.bytes
            self._kept.append(chunk if room >= 0 else self._spill(chunk))

    def _spill(self, chunk: Chunk) -> int:
        try:
            if self._file is None:
                closing = ExitStack()
                self._file = closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                weakref.finalize(self, closing.close)
            start = self._file.tell()
            pickle.dump(chunk, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise TooLarge(
                f"Cannot keep the encoded rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return start

    def _load(self, kept: Chunk | int) -> Chunk:
        if isinstance(kept, Chunk):
            return kept
        assert self._file
        with self._lock:
            self._file.seek(kept)
            return pickle.load(self._file)  # only this process can reach the file

    def each(self, function: Callable[..., Total], arguments: Iterable[Any] | None = None) -> Iterator[Total]:
        rests = [()] * len(self._kept) if arguments is None else list(zip(arguments))

        def run(index: int) -> Total:
            return function(self._load(self._kept[index]), *rests[index])

        if len(self._kept) == 1:
            yield run(0)
            return
        with progress("Passing over the rows", len(self._kept)) as advance:
            began = time.perf_counter()
            first = run(0)
            # Threads share out light chunks best; heavy ones share out their own work, and heed Ctrl-C.
            light = time.perf_counter() - began < _LIGHT_SECONDS
            for result in chain([first], in_threads(run, range(1, len(self._kept)), None if light else 1)):
                yield result
                advance(1)

    def encoded(self, encoder: Encoder) -> Source:
        return super().encoded(encoder) if self._file else encoder(*map(self._load, self._kept))


class _Derived(Store):
    """Chunks that are computed from another store's on each pass."""

    def __init__(self, store: Store, derive: Callable[[Any], Any]) -> None:
        self._store, self._derive = store, derive

    def each(self, function: Callable[..., Total], arguments: Iterable[Any] | None = None) -> Iterable[Total]:
        return self._store.each(lambda chunk, *rest: function(self._derive(chunk), *rest), arguments)


class _Census(NamedTuple):
    sizes: list[int]
    weight: float
    gaps: Mapping[str, int]
    unseen: Mapping[str, Any]


class Chunked(Source):
    """A source whose rows are never all in this process's memory."""

    def __init__(self, store: Store, variables: Variables) -> None:
        self.store = store
        self.variables = variables

    @cached_property
    def census(self) -> _Census:
        sizes, weights, gaps, unseen = zip(*self.store.each(_count_up), strict=True)
        total: Counter[str] = sum(map(Counter, gaps), Counter())
        found = {name: total[name] for name in self.variables.names if total[name]}
        return _Census(list(sizes), sum(weights), found, {k: v for part in unseen for k, v in part.items()})

    @property
    def rows(self) -> int:
        return sum(self.census.sizes)

    @property
    def total_weight(self) -> float:
        return self.census.weight

    @property
    def gaps(self) -> Mapping[str, int]:
        return self.census.gaps

    @cached_property
    def unseen(self) -> Mapping[str, object]:
        return self.census.unseen

    @property
    def row_bytes(self) -> int:
        return 2 * len(self.variables.discrete) + 8 * len(self.variables.continuous)

    def chunks(self) -> Iterator[tuple[Dataset, Origin]]:
        starts = starts_of(self.census.sizes).tolist()
        return zip(self.store.each(_itself), (Origin(start=start) for start in starts), strict=False)

    def sum(self, statistic: Callable[[Dataset], Total]) -> Total:
        return self.store.sum(statistic)

    def mapped(self, function: Callable[[Dataset], Dataset], variables: Variables) -> "Chunked":
        return type(self)(self.store.then(function), variables)

    def subsample(self, most: int, seed: int = 0) -> Dataset:
        check_memory(2 * self.row_bytes * min(most, self.rows), "Holding these rows in memory")
        if self.rows <= most:
            return concatenate(list(self.store.each(_itself)))
        chosen, starts = chosen_rows(self.rows, most, seed), starts_of(self.census.sizes)
        parts: list[Ints] = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        return concatenate(list(self.store.each(Dataset.take, map(np.subtract, parts, starts))))

    def __repr__(self) -> str:
        return f"<Source of {self.rows:,} rows in {len(self.census.sizes):,} chunks>"


def _count_up(data: Dataset) -> tuple[int, float, Mapping[str, int], Mapping[str, Any]]:
    return data.rows, data.total_weight, data.gaps, data.unseen


def _itself(data: Dataset) -> Dataset:
    return data
