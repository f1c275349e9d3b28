"""Learning a network from a table."""

import os
import time
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bayesloom.data.opening import open_table
from bayesloom.data.options import reading_of
from bayesloom.data.source import Source
from bayesloom.errors import OptionError, check_choice
from bayesloom.graph.dag import DAG, Names, as_names
from bayesloom.model.network import BayesNet
from bayesloom.structure.knowledge import Knowledge
from bayesloom.structure.search import Found, Strategy, search


def learn(
    table: Any,
    *,
    method: str = "auto",
    score: str = "auto",
    seed: int = 0,
    prior: Any = 1.0,
    counts: Names = (),
    **options: Any,
) -> BayesNet:
    """Learn a network's arcs and parameters. `net.report` says how, and which directions the data cannot tell.

    method: "auto", "order", "hc", "tabu", "ges", "chow-liu", "exact", "pc" or "mmhc".
    score: "auto", or a name that `score` takes, with its `equivalent_sample_size` and `arc_probability`.
    required, forbidden, tiers, max_parents: see `Knowledge`. Or give `knowledge`: one of those, or its file.
    start: a graph or network to search from.
    time_limit: seconds, after which the search returns the best graph so far.
    test, alpha: for "pc" and "mmhc": "auto", "g2", "chi2", "fisher-z" or "mixed", and its level, 0.05.
    prior, counts, kinds, weights: as in `fit`.

    Gaps bring structural EM. Numeric columns that are far from normal are cut into bins, unless `kinds`
    says that they are "continuous".

    >>> net = bl.learn(bl.sample(bl.example("back_pain"), 20_000))
    >>> net.dag.parents("Back"), bl.shd(net, bl.example("back_pain"))
    (('Chair', 'Sport'), 0)
    """
    from bayesloom.parameters.fitting import fit

    source, strategy, start = prepare(table, method=method, score=score, seed=seed, counts=counts, **options)
    dag, facts = find_structure(source, strategy, start)
    net = fit(dag, source, prior=prior, counts=counts, seed=seed)
    binned = [variable.name for variable in source.variables if variable.edges]
    columns = {"left_out": source.left_out, "discretised": binned}
    return net.replace(report={**facts, **{key: x for key, x in columns.items() if x}, **(net.report or {})})


def learn_structure(
    table: Any, *, method: str = "auto", score: str = "auto", seed: int = 0, **options: Any
) -> DAG:
    """Learn only the graph. The options are `learn`'s.

    >>> bl.learn_structure(bl.sample(bl.example("jars"), 1000), tiers=[["Jar"], ["Ball"]]).arcs
    (('Jar', 'Ball'),)
    """
    options.pop("prior", None)
    return find_structure(*prepare(table, method=method, score=score, seed=seed, **options)).dag


def prepare(
    table: Any,
    *,
    knowledge: Any = None,
    start: DAG | BayesNet | None = None,
    kinds: Mapping[str, Any] | None = None,
    weights: Any = None,
    counts: Names = (),
    **options: Any,
) -> tuple[Source, Strategy, DAG | None]:
    """Check `learn`'s options, open the table, and cut into bins the columns that need it."""
    constraints, settings = ([field.name for field in fields(kind)] for kind in (Knowledge, Strategy))
    for option in options:
        check_choice("option", option, [*settings, *constraints, "start", "kinds", "weights", "counts"])
    known = Knowledge(**{name: options.pop(name) for name in constraints if options.get(name) is not None})
    if isinstance(knowledge, str | os.PathLike):
        knowledge = Knowledge.read(knowledge)
    if not isinstance(knowledge, Knowledge | None):
        raise OptionError(f"knowledge must be a Knowledge or the path of its file, not {knowledge!r}.")
    if not isinstance(start, DAG | BayesNet | None):
        raise OptionError(f"start must be a DAG or a BayesNet, not {start!r}.")
    known = known + knowledge if knowledge else known
    strategy = Strategy(knowledge=known, **{name: x for name, x in options.items() if name in settings})
    leaves = as_names(counts)
    kinds = {**reading_of(table).kinds, **(kinds or {}), **dict.fromkeys(leaves, "continuous")}
    source = open_table(table, kinds=kinds, weights=weights)
    if strategy.score != "bge" and strategy.test != "fisher-z":
        source = _discretised(source, kinds)
    if leaves:  # a count has only discrete parents, and no children
        variables = source.variables
        banned = [(leaf, name) for leaf in leaves for name in variables.names]
        banned += [(name, leaf) for leaf in leaves for name in variables.continuous.names]
        strategy = replace(strategy, knowledge=known + Knowledge(forbidden=banned))
    return source, strategy, start.dag if isinstance(start, BayesNet) else start


def find_structure(source: Source, strategy: Strategy, start: DAG | None) -> Found:
    """Search complete rows; with gaps, alternate between completing them and searching."""
    if not source.gaps:
        return search(source, strategy, start)
    from bayesloom.structure.structural_em import structural_em

    began = time.perf_counter()

    def search_completed(completed: Source, current: DAG | None, thorough: bool) -> Found:
        limit = strategy.time_limit
        left = None if limit is None else max(limit - (time.perf_counter() - began), 0)
        method = "hc" if not thorough and strategy.method in ("auto", "order", "exact") else strategy.method
        return search(completed, replace(strategy, method=method, time_limit=left), current)

    return Found(*structural_em(source, search_completed, start=start, seed=strategy.seed))


def _discretised(source: Source, kinds: Mapping[str, Any]) -> Source:
    if all(name in kinds for name in source.variables.continuous.names):
        return source
    from bayesloom.stats.binning import binned, default_edges

    return binned(source, {name: edges for name, edges in default_edges(source).items() if name not in kinds})
