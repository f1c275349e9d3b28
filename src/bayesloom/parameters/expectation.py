"""The E-step: the statistics that rows with gaps are expected to have, by exact inference."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.errors import DataError, ImpossibleEvidence
from bayesloom.inference.conflict import explained
from bayesloom.inference.exact.engine import engine_of
from bayesloom.inference.query import query
from bayesloom.model.continuous import Poisson, poisson_log_mass
from bayesloom.model.network import BayesNet
from bayesloom.model.node import Node
from bayesloom.parameters.faults import first_fault
from bayesloom.parameters.layout import Layout, Parameters, Statistics
from bayesloom.parameters.priors import weighted_logs
from bayesloom.parameters.regression import expected_log_likelihood
from bayesloom.parameters.tally import observed_statistics
from bayesloom.runtime.arrays import Flags, Floats


class Expectation:
    """A function from parameters to the expected statistics and log-likelihood of all the rows.

    Complete rows are counted once, into `settled`. Only the `open` rows go through inference at each call.
    """

    def __init__(self, layout: Layout, source: Source) -> None:
        self.layout = layout
        self.settled = source.sum(partial(_settled_statistics, layout))
        self.open = source.mapped(partial(_open_rows, bool(layout.noisy)), source.variables)

    def __call__(self, parameters: Parameters) -> Statistics:
        likelihood = self.settled.log_likelihood + log_likelihood(self.settled, parameters)
        expected = self.open.sum(partial(expected_statistics, self.layout, parameters))
        return replace(self.settled, log_likelihood=likelihood) + expected

    def distinct(self) -> "Expectation":
        """Merge equal rows, where they are in memory and so need merging only once."""
        if isinstance(self.open, Dataset) and self.layout.net.discrete:
            self.open = self.open.distinct()[0]
        return self


def log_likelihood(statistics: Statistics, parameters: Parameters) -> float:
    """The part of the log-likelihood of complete rows that depends on the parameters."""
    continuous = sum(map(expected_log_likelihood, parameters.continuous, statistics.moments))
    return weighted_logs(statistics.counts, parameters.probabilities) + continuous


def expected_statistics(layout: Layout, parameters: Parameters, data: Dataset) -> Statistics:
    """The E-step on one chunk of rows."""
    if layout.net.discrete:
        values = layout.flat_values(parameters)
        answer = engine_of(layout.net).run(data.codes, values=values, counts=True, weights=data.weights)
        return Statistics(
            layout.counts_from_flat(answer.counts, parameters), [], _total(answer.log_evidence, data)
        )
    from bayesloom.inference.continuous import queries

    rows, counts, moments = queries.expected_statistics(layout.network(parameters), data)
    return Statistics(
        layout.counts_from_flat(counts, parameters),
        [moments[node.name] for node in layout.continuous],
        _total(rows, data),
    )


def has_gaps(data: Dataset) -> Flags:
    return (data.codes.min(axis=0, initial=0) < 0) | np.isnan(data.values).any(axis=0)


def _open_rows(every: bool, data: Dataset) -> Dataset:
    kept = has_gaps(data) | every
    if data.weights is not None:
        kept &= data.weights > 0
    return data if kept.all() else data.take(kept)


def _settled_statistics(layout: Layout, data: Dataset) -> Statistics:
    """The statistics of the complete rows, with the part of their log-likelihood that no parameter moves."""
    data = data.take(~has_gaps(data) & (not layout.noisy))
    constant = _fixed_log_probabilities(layout, data)
    for node in layout.continuous:
        if isinstance(node, Poisson):
            constant += poisson_log_mass(data.column(node.name), 1.0) + 1  # −log k!
    return replace(observed_statistics(layout, data), log_likelihood=_total(constant, data))


def _fixed_log_probabilities(layout: Layout, data: Dataset) -> Floats:
    return sum((_where_known(node, data) for node in layout.fixed), np.zeros(data.rows))


def _where_known(node: Node, data: Dataset) -> Floats:
    """A node's log probability in each row, or 0 where its family has a gap."""
    unknown = np.any([data.missing(name) for name in (*node.all_parents, node.name)], axis=0)
    return np.where(unknown, 0, node.log_probabilities(data))


def _total(rows: Floats, data: Dataset) -> float:
    return float(
        rows.sum() if data.weights is None else (np.where(data.weights > 0, rows, 0) * data.weights).sum()
    )


def _log_evidence(net: BayesNet, data: Dataset) -> Floats:
    if net.discrete:
        return engine_of(net).run(data.codes).log_evidence
    from bayesloom.inference.continuous import queries

    return queries.expected_statistics(net, data)[0]


def _impossible(log_probabilities: Callable[[Dataset], Floats], data: Dataset) -> Flags:
    return np.isneginf(log_probabilities(data)) & (data.weights is None or data.weights > 0)


def check_possible(layout: Layout, source: Source, parameters: Parameters, by_inference: bool) -> None:
    """Name the first row that the nodes held fixed rule out, and the cells at fault.

    Without inference, only a row that shows the whole family of such a node can be found out.
    """
    net = layout.network(parameters)
    test = partial(_log_evidence, net) if by_inference else partial(_fixed_log_probabilities, layout)
    if (found := first_fault(source, partial(_impossible, test))) is None:
        return
    number, row = found
    cells = {
        variable.name: variable.states[cell] if variable.discrete else cell
        for variable in row.variables
        if not row.missing(variable.name)[0]
        for cell in row.column(variable.name).tolist()
    }
    if not by_inference:
        node = next(node for node in layout.fixed if np.isneginf(_where_known(node, row)[0]))
        conflict = {name: cells[name] for name in (*node.all_parents, node.name)}
    else:
        conflict = explained(ImpossibleEvidence(""), cells, partial(query, net, targets=[])).conflict
    shown = ", ".join(f"{name}={value}" for name, value in conflict.items())
    raise DataError(f"Row {number:,} is impossible under the nodes held fixed: it has {shown}.")
