"""Models in the format of the UAI inference competitions."""

import re
from itertools import islice

import numpy as np

from bayesloom.data.variable import MOST_STATES, Variable, Variables
from bayesloom.errors import CycleError, FormatError
from bayesloom.formats.blocks import numbers
from bayesloom.formats.builder import at_line
from bayesloom.formats.fields import factor_graph
from bayesloom.formats.limits import check_entries
from bayesloom.model.factor_graph import FactorGraph, Model
from bayesloom.model.network import BayesNet
from bayesloom.model.table import Table
from bayesloom.runtime.files import to_text

# Rows printed with six digits come this near to 1. Further off, rescaling would change the published answers.
_NORMALISED = 1e-5


class Words:
    """The words of a file, taken in order."""

    def __init__(self, data: bytes) -> None:
        self._text = re.sub(r"#[^\r\n]*", "", to_text(data))
        self._words = self._text.split()
        self._taken = 0

    @property
    def left(self) -> int:
        return len(self._words) - self._taken

    def take(self, count: int, what: str) -> list[str]:
        if count > self.left:
            self._taken = len(self._words)
            raise self.error(f"The file ends before the end of {what}.")
        self._taken += count
        return self._words[self._taken - count : self._taken]

    def counts(self, count: int, what: str) -> list[int]:
        taken = self.take(count, what)
        if all(map(str.isdecimal, taken)) and max(map(len, taken), default=0) < 19:
            return list(map(int, taken))
        wrong = next(index for index, word in enumerate(taken) if not word.isdecimal() or len(word) >= 19)
        self._taken -= count - wrong - 1
        raise self.error(f"A whole number is expected in {what}, not {taken[wrong][:40]!r}.")

    def counted(self, what: str) -> list[int]:
        """A count, and then that many whole numbers."""
        return self.counts(self.counts(1, what)[0], what)

    def end(self) -> None:
        if self.left:
            raise self.error(f"The file should end here, and has {self.left:,} more words.")

    def error(self, message: str) -> FormatError:
        """An error at the last word taken."""
        word = next(islice(re.finditer(r"\S+", self._text), max(self._taken - 1, 0), None), None)
        return FormatError(f"line {self._text.count(chr(10), 0, word.start() if word else 0) + 1}: {message}")


def read(data: bytes) -> Model:
    """A BAYES file gives a network if its tables are those of one, and otherwise a factor graph."""
    words = Words(data)
    kind = words.take(1, "the word BAYES or MARKOV")[0].upper()
    if kind not in ("BAYES", "MARKOV"):
        raise words.error(f"A UAI model starts with BAYES or MARKOV, not {kind[:40]!r}.")
    cardinalities = words.counted("the numbers of states")
    if max(cardinalities, default=0) > MOST_STATES or not cardinalities:
        raise words.error(f"A model needs variables, with up to {MOST_STATES:,} states each.")
    scopes = [words.counted("the scopes") for _ in range(words.counts(1, "the number of factors")[0])]
    sizes, entries = [], []
    for factor in range(len(scopes)):
        sizes += words.counts(1, f"the size of table {factor}")
        entries += words.take(sizes[-1], f"table {factor}")
    words.end()
    variables = Variables(
        Variable(str(index), tuple(range(size))) for index, size in enumerate(cardinalities)
    )
    graph = factor_graph(variables, scopes, range(len(scopes)), sizes, numbers(entries))
    return _as_network(graph, scopes) if kind == "BAYES" else graph


def _as_network(graph: FactorGraph, scopes: list[list[int]]) -> Model:
    factors = {scope[-1]: factor for factor, scope in enumerate(scopes) if scope}
    if not len(factors) == len(scopes) == len(graph):
        return graph
    nodes = []
    for child, variable in enumerate(graph.variables):
        table = graph.flat.table(factors[child])
        if np.abs(table.sum(-1) - 1).max() > _NORMALISED:
            return graph
        nodes.append(Table(variable.name, variable.states, table, map(str, scopes[factors[child]][:-1])))
    try:
        return BayesNet(nodes)
    except CycleError:
        return graph
