"""Models in the format of the UAI inference competitions."""

import re
from itertools import islice

import numpy as np

from bayesloom.data.variable import MOST_STATES, Variable, Variables
from bayesloom.errors import CycleError, FormatError, warn
from bayesloom.formats.fields import factor_graph, scopes_and_sizes
from bayesloom.formats.limits import check_entries
from bayesloom.formats.locating import at_line, line_at
from bayesloom.formats.numerals import numbers
from bayesloom.formats.writing import check_network, check_tables
from bayesloom.model.factor_graph import FactorGraph, Model
from bayesloom.model.network import BayesNet
from bayesloom.model.table import Table
from bayesloom.runtime.files import to_text

# Rows printed with six digits come this near to 1. Further off, rescaling would change published answers.
_NORMALISED = 1e-5
_SPARE_STATES = 1_000_000  # beyond one for each word of the file, so that a short file cannot fill the memory
_AGRUM_SCOPE = re.compile(rb"\n(?:\d++ ){4,}+ +# ")


class Words:
    """The words of a file, taken in order."""

    def __init__(self, data: bytes) -> None:
        self.text = re.sub(r"#[^\r\n]*", "", to_text(data))
        self._words = self.text.split()
        self._taken = 0

    @property
    def left(self) -> int:
        return len(self._words) - self._taken

    def take(self, count: int, what: str) -> list[str]:
        start, self._taken = self._taken, self._taken + count
        if self._taken > len(self._words):
            raise self.error(f"The file ends before the end of {what}.", len(self._words))
        return self._words[start : self._taken]

    def counts(self, count: int, what: str) -> list[int]:
        taken = self.take(count, what)
        for index, word in enumerate(taken):
            if not word.isdecimal() or len(word) > 18:
                message = f"A whole number is expected in {what}, not {word[:40]!r}."
                raise self.error(message, self._taken - count + index + 1)
        return list(map(int, taken))

    def counted(self, what: str) -> list[int]:
        """A count, and then that many whole numbers."""
        return self.counts(self.counts(1, what)[0], what)

    def end(self) -> None:
        if self.left:
            raise self.error(f"The file should end here, and has {self.left:,} more words.")

    def error(self, message: str, place: int | None = None) -> FormatError:
        """An error at the last word taken, or at the word in that `place`, counted from 1."""
        word = next(islice(re.finditer(r"\S+", self.text), max((place or self._taken) - 1, 0), None), None)
        return FormatError(f"line {line_at(self.text, word.start() if word else 0)}: {message}")


def read(data: bytes) -> Model:
    """A BAYES file gives a network if its tables are those of one, and otherwise a factor graph."""
    words = Words(data)
    kind = words.take(1, "its first line")[0].upper()
    if kind not in ("BAYES", "MARKOV"):
        raise words.error(f"A UAI model starts with BAYES or MARKOV, not {kind[:40]!r}.")
    cardinalities = words.counted("the numbers of states")
    if (
        not 0 < max(cardinalities, default=0) <= MOST_STATES
        or sum(cardinalities) > words.left + _SPARE_STATES
    ):
        raise words.error(
            f"A model needs variables, within the limit of {MOST_STATES:,} states, and their tables."
        )
    scopes = [words.counted("the scopes") for _ in range(words.counts(1, "the number of factors")[0])]
    sizes: list[int] = []
    entries: list[str] = []
    for factor in range(len(scopes)):
        sizes += words.counts(1, f"the size of table {factor}")
        check_entries(len(entries) + sizes[-1], f"Table {factor}")
        entries += words.take(sizes[-1], f"table {factor}")
    words.end()
    with at_line(1, words.text):
        values = numbers(entries)
    variables = Variables(
        Variable(str(index), tuple(range(size))) for index, size in enumerate(cardinalities)
    )
    graph = factor_graph(variables, scopes, range(len(scopes)), sizes, values)
    if kind == "MARKOV":
        return graph
    if b"#" in data and _AGRUM_SCOPE.search(data):
        warn(
            "This UAI file has comments like aGrUM's, whose tables have the first parent varying fastest. "
            "It was read as the format prescribes, with the last fastest. If aGrUM wrote it, use BIF instead."
        )
    return _as_network(graph, scopes)


def _as_network(graph: FactorGraph, scopes: list[list[int]]) -> Model:
    factors = {scope[-1]: factor for factor, scope in enumerate(scopes) if scope}
    if not len(factors) == len(scopes) == len(graph):
        return graph
    nodes = []
    for child, variable in enumerate(graph.variables):
        table = graph.flat.table(factors[child])
        if table.max() > 2 or np.abs(table.sum(-1) - 1).max() > _NORMALISED:
            return graph
        nodes.append(Table(variable.name, variable.states, table, map(str, scopes[factors[child]][:-1])))
    try:
        return BayesNet(nodes)
    except CycleError:
        return graph


def write(model: Model) -> str:
    if isinstance(model, FactorGraph):
        kind, flat = "MARKOV", model.flat
    else:
        check_tables(check_network(model, "UAI").nodes)
        kind, flat = "BAYES", model.flattened(chains=False)
    scopes, sizes = scopes_and_sizes(flat)
    check_entries(sizes.sum(), "The tables")
    if not len(model):
        raise FormatError("UAI cannot hold a model without variables.")
    if any(
        v.name != str(at) or v.states != tuple(range(len(v.states))) for at, v in enumerate(model.variables)
    ):
        warn(
            "UAI holds no names, so the variables and their states were renamed 0, 1, 2 and so on, in order."
        )
    lines = [kind, str(len(model)), " ".join(map(str, flat.cardinalities.tolist())), str(len(scopes))]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope in scopes]
    for start, size in zip(flat.table_starts.tolist(), sizes.tolist(), strict=True):
        lines += ["", str(size), " ".join(map(repr, flat.values[start : start + size].tolist()))]
    return "\n".join([*lines, ""])
