"""The posterior over a network's parameters, and credible intervals on what follows from them."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayesloom.errors import ModelError, OptionError, UnknownName, check_choice
from bayesloom.graph.dag import DAG, Names
from bayesloom.inference.beliefs import Beliefs
from bayesloom.inference.evidence import Evidence, read_evidence
from bayesloom.inference.exact.discrete import likelihood_factors, state_codes, wanted_marginals
from bayesloom.inference.exact.engine import engine_of
from bayesloom.inference.query import exactly, query, under
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.network import BayesNet
from bayesloom.parameters.distributions import Dirichlet, Interval, Sampled, SampledRegression
from bayesloom.parameters.draws import Draws, Place
from bayesloom.parameters.fitting import fit
from bayesloom.parameters.layout import Layout, Statistics
from bayesloom.parameters.priors import choose_priors
from bayesloom.parameters.problem import Options
from bayesloom.runtime.progress import progress
from bayesloom.stats.moments import Moments


class Posterior(Mapping[str, Any]):
    """A mapping from each learned node to the posterior of its parameters. `network` is the fitted network.

    A discrete node gives a `Dirichlet` after complete rows and else `Sampled` draws; a Poisson node its
    rates; a Gaussian node its `.intercept`, `.variance` and `.weights`. Fixed nodes are taken as certain.
    """

    def __init__(self, network: BayesNet, draws: int = Options.draws, seed: int = 0) -> None:
        self.network = network
        self._options = Options(draws=draws, seed=seed)
        report: Mapping[str, Any] = network.report or {}
        learned = network.experience.keys() - set(report.get("fixed", ()))
        self._layout = Layout(network, set(network) - learned)
        self._kept = {name: network.experience[name] for name in network if name in learned}
        self._closed_form = any("draws" not in kept for kept in self._kept.values())
        if not self._kept:
            raise ModelError("The network does not record what it was learned from. Give a table too.")
        if self._closed_form and (report.get("gaps") or self._layout.noisy):
            raise ModelError(
                "The network holds only EM's estimate, whose expected counts would overstate how sure it is. "
                "Give the whole table too, or fit with method='gibbs' or 'gaussian'."
            )

    def query(
        self,
        evidence: Evidence | None = None,
        *,
        targets: Names | None = None,
        do: Evidence | None = None,
        level: float = 0.9,
    ) -> dict[str, dict[Any, Interval]]:
        """A credible interval on each answer of `query`: by target and state, or "mean" and "variance"."""
        names = list(query(self.network, evidence, targets=targets, do=do))
        net = under(self.network, do, names, evidence)
        assert isinstance(net, BayesNet)
        layout = Layout(
            net, {name for name in net if name not in self._kept or (do is not None and name in do)}
        )
        findings = read_evidence(net, evidence)
        codes, factors = state_codes(net, findings), likelihood_factors(findings)
        wanted = wanted_marginals(net, [name for name in names if net[name].states])
        draws = Draws(layout, self._draws.arrays, self._draws.shape)

        def answers(place: Place) -> list[float]:
            parameters = draws[place]
            if net.discrete:  # the network's own plan serves every draw
                answer = engine_of(net).run(
                    codes, wanted, factors=factors, values=layout.flat_values(parameters)
                )
                beliefs = Beliefs(net, names, answer.beliefs.ravel(), answer.log_evidence.item())
            else:
                beliefs = exactly(layout.network(parameters), findings, names)
            return [
                number
                for name, belief in beliefs.items()
                for number in (belief.probabilities if net[name].states else (belief.mean, belief.variance))
            ]

        intervals = map(Interval, *(part.tolist() for part in self._over_draws(answers).interval(level)))
        return {
            name: {key: next(intervals) for key in net[name].states or ("mean", "variance")} for name in names
        }

    def interval(self, function: Callable[[BayesNet], Any], level: float = 0.9) -> Interval:
        """A credible interval on any number, or array, that `function` works out from a network."""
        return self._over_draws(lambda place: function(self._network(place))).interval(level)

    def networks(self) -> Iterator[BayesNet]:
        """A network for each draw from the posterior."""
        return map(self._network, self._draws.places())

    def _network(self, place: Place) -> BayesNet:
        return self._layout.network(self._draws[place], report=None, experience=None)

    def _over_draws(self, function: Callable[[Place], Any]) -> Sampled:
        results = []
        with progress("Posterior draws", math.prod(self._draws.shape)) as advance:
            for place in self._draws.places():
                results.append(function(place))
                advance(1)
        values = np.array(results, np.float64)
        return Sampled(values.reshape(*self._draws.shape, *values.shape[1:]))

    @cached_property
    def _draws(self) -> Draws:
        if not self._closed_form:
            arrays = {name: kept["draws"] for name, kept in self._kept.items()}
            return Draws(self._layout, arrays, next(iter(arrays.values())).shape[:2])
        layout, rng = self._layout, self._options.random(0, 2)
        kept = (self._kept[node.name] for node in layout.continuous)
        nothing = [Moments(arrays["weight"], arrays["mean"], arrays["scatter"]).scaled(0) for arrays in kept]
        priors = choose_priors(layout, 0, dict.fromkeys(self._kept), nothing)
        draws = Draws.empty(layout, 1, self._options.draws)
        for place in draws.places():
            draws[place] = priors.draw(Statistics(np.zeros(layout.size), nothing), rng)
        return draws

    def __getitem__(self, name: str) -> Any:
        node = self.network[name]
        if name not in self._kept:
            raise UnknownName(f"{name!r} was not learned, so its parameters have no posterior.")
        if isinstance(node, Gaussian):
            return SampledRegression(node, self._draws.arrays[name])
        if isinstance(node, Poisson):
            return Sampled(self._draws.arrays[name][..., 0])
        if self._closed_form:
            return Dirichlet(node, self._kept[name]["counts"])
        return Sampled(self._draws.arrays[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)

    def __repr__(self) -> str:
        return f"<Posterior of {len(self):,} nodes, {'in closed form' if self._closed_form else 'as draws'}>"


def fit_posterior(
    structure: DAG | BayesNet, table: Any = None, *, method: str = "auto", **options: Any
) -> Posterior:
    """The posterior over parameters, and through it a credible interval on any answer.

    Complete rows give the closed form, and gaps bring Gibbs sampling, unless `method` is "gibbs" or
    "gaussian". The `options` are those of `fit`. Without a table, this opens what a fitted network holds.

    >>> posterior = bl.fit_posterior(bl.DAG(["Day", "Dinner"], [("Day", "Dinner")]), bl.example("dinner"))
    >>> posterior["Dinner"].counts.tolist()
    [[1.25, 3.25], [3.25, 2.25]]
    >>> cooks = posterior.query({"Day": "Weekend"}, level=0.9)["Dinner"]["Cooks"]
    >>> cooks.lower < 0.3 and cooks.upper > 0.85
    True
    """
    for option in options:
        check_choice("option", option, fit.__kwdefaults__ or ())
    drawing = {name: options[name] for name in ("draws", "seed") if name in options}
    if table is not None:
        check_choice("method", method, ("auto", "gibbs", "gaussian"))
        net = fit(structure, table, method="posterior" if method == "auto" else method, **options)
        return Posterior(net, **drawing)
    if not isinstance(structure, BayesNet) or method != "auto" or options != drawing:
        raise OptionError("Without a table, fit_posterior takes a fitted network, and only draws and seed.")
    return Posterior(structure, **drawing)
