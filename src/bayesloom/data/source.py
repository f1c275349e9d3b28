"""What a learner may ask of a table, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from bayesloom.data.variable import Variables

if TYPE_CHECKING:
    from bayesloom.data.dataset import Dataset

Total = TypeVar("Total")


class Source(ABC):
    """Encoded rows: in memory, streamed from files, or spread over a cluster."""

    variables: Variables

    @cached_property
    def left_out(self) -> Mapping[str, str]:
        """The table's columns that suit no variable, and what each holds."""
        return {}

    @cached_property
    def unseen(self) -> Mapping[str, object]:
        """For each column in which undeclared values were taken as gaps, one of them."""
        return {}

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows there are."""

    @property
    @abstractmethod
    def total_weight(self) -> float:
        """The sum of the row weights: the sample size."""

    @property
    @abstractmethod
    def gaps(self) -> Mapping[str, int]:
        """The number of missing cells in each column that has any."""

    @abstractmethod
    def sum(self, statistic: "Callable[[Dataset], Total]") -> Total:
        """Apply a picklable `statistic` to each chunk of rows, and merge the results with `add`."""

    @abstractmethod
    def mapped(self, function: "Callable[[Dataset], Dataset]", variables: Variables) -> "Source":
        """The source whose chunks are a picklable `function` of these, and have `variables`."""

    @abstractmethod
    def subsample(self, most: int, seed: int = 0) -> "Dataset":
        """Up to `most` rows at random, in memory."""

    def spread(self, function: "Callable[[Source, Any], Total]", items: Iterable[Any]) -> Iterator[Total]:
        """`function(source, item)` for each item in order: on a cluster, many items at once."""
        return (function(self, item) for item in items)


def add(a: Any, b: Any) -> Any:
    """Merge two statistics: with `+`, or part by part for lists, tuples and dictionaries."""
    if isinstance(a, dict):
        return {key: add(a[key], b[key]) for key in a}
    if type(a) in (list, tuple):
        return type(a)(add(x, y) for x, y in zip(a, b, strict=True))
    return a + b
