"""Naive Bayes, with a distribution of its own kind for each feature."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesloom.classifiers.base import check_amount, log_posteriors
from bayesloom.classifiers.bins import check_bins, class_histograms, edges_for, is_numeric
from bayesloom.classifiers.densities import Density, check_shape, product
from bayesloom.classifiers.examples import Examples
from bayesloom.classifiers.gaussians import column_moments, fit_gaussians
from bayesloom.classifiers.tables import Tables, fit_tables
from bayesloom.classifiers.tabular import IncrementalClassifier
from bayesloom.data.dataset import Dataset
from bayesloom.data.options import Kinds
from bayesloom.data.variable import Variable, Variables
from bayesloom.errors import check_choice, unknown_variable
from bayesloom.model.continuous import Poisson
from bayesloom.model.node import Node
from bayesloom.parameters.regression import check_counts
from bayesloom.runtime.arrays import Floats
from bayesloom.stats.binning import Edges, binned_variable
from bayesloom.stats.histogram import Histogram
from bayesloom.stats.moments import Moments

DISTRIBUTIONS = ("auto", "categorical", "bernoulli", "gaussian", "poisson", "binned")


class NaiveBayes(IncrementalClassifier):
    """Features that are independent within each class.

    alpha: the count added to each cell: 1 is Laplace's rule, and 0 no smoothing. "auto" draws each class's
        distribution toward the feature's overall one, as far as the counts suggest.
    distributions: "categorical", "bernoulli" (whether it is above 0), "gaussian", "poisson" or "binned":
        one for all numeric features, or a mapping from features to these. With "auto", a feature of varied
        numbers is Gaussian unless bins predict the class clearly better.
    bins: "auto", "mdl" or a number of quantile bins.

    >>> model = bl.NaiveBayes(alpha=0).fit(bl.example("dinner"), "Dinner")
    >>> model.predict_proba({"Weather": ["Clear"], "Time": ["Evening"], "Day": ["Weekend"]}).round(4)
    array([[0.8755, 0.1245]])
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        distributions: str | Mapping[str, str] = "auto",
        bins: int | str = "auto",
        priors: Any = None,
        kinds: Kinds | None = None,
    ) -> None:
        self.alpha = alpha
        self.distributions = distributions
        self.bins = bins
        self.priors = priors
        self.kinds = kinds

    def _kinds(self, given: Kinds, columns: Sequence[str]) -> Kinds:
        named = self.distributions if isinstance(self.distributions, Mapping) else {}
        for distribution in named.values() if named else [self.distributions or "auto"]:
            check_choice("distribution", distribution, DISTRIBUTIONS)
        for name in named.keys() - set(columns):
            raise unknown_variable(name, columns)
        named = dict.fromkeys(columns, "categorical") if self.distributions == "categorical" else named
        return {name: "discrete" for name, kind in named.items() if kind == "categorical"} | dict(given)

    def _learn(self, examples: Examples) -> Density:
        return self._product(examples, "auto")

    def _begin(self, examples: Examples) -> Density:
        return self._product(examples, "gaussian")  # a first batch is too little to choose bins for all rows

    def _product(self, examples: Examples, numbers: str) -> Density:
        check_amount("alpha", self.alpha)
        check_bins(self.bins)
        chosen = {v.name: self._distribution(v, examples, numbers) for v in examples.features}
        features = _variables(examples, chosen, self.bins)
        counts = Variables(v for v in features.continuous if chosen[v.name] == "poisson")
        normal = Variables(v for v in features.continuous if v.name not in counts)
        parts: list[Density] = []
        if len(features.discrete):
            parts.append(naive_tables(examples.recoded(features.discrete), self.alpha))
        if len(normal):
            parts.append(fit_gaussians(examples.recoded(normal), "diagonal", "auto" if self.alpha else 0))
        if len(counts):
            parts.append(
                fit_poissons(examples.recoded(counts), 1.0 if self.alpha == "auto" else float(self.alpha))
            )
        return product(features, parts)

    def _distribution(self, variable: Variable, examples: Examples, numbers: str) -> str:
        if isinstance(self.distributions, Mapping):
            asked = self.distributions.get(variable.name, "auto")
        else:
            asked = (
                self.distributions
                if is_numeric(variable) and variable.name not in examples.declared
                else "auto"
            )
        if asked == "auto" or (
            asked == "bernoulli" and not is_numeric(variable) and len(variable.states) <= 2
        ):
            return "categorical" if variable.discrete else numbers
        return asked


def _variables(examples: Examples, chosen: Mapping[str, str], bins: Any) -> Variables:
    """The variable that stands for each feature, given its distribution."""
    numbers = Variables(v if chosen[v.name] == "categorical" else Variable(v.name) for v in examples.features)
    variables = dict(zip(numbers.names, numbers, strict=True))
    names = [name for name, distribution in chosen.items() if distribution in ("auto", "binned")]
    for name, histogram in zip(names, class_histograms(examples.recoded(numbers), names), strict=True):
        edges = edges_for(histogram, bins)
        if chosen[name] == "binned" or _bins_predict_better(histogram, edges):
            variables[name] = binned_variable(name, edges)
    for name in (name for name, distribution in chosen.items() if distribution == "bernoulli"):
        variables[name] = Variable(name, ("absent", "present"), (-math.inf, math.ulp(0), math.inf))
    return Variables(variables.values())


def _bins_predict_better(histogram: Histogram, edges: Edges) -> bool:
    """Compare the log-likelihoods of the classes given this feature alone, by Akaike's criterion."""
    weights = histogram.weights.T[histogram.weights.any(axis=0)]
    if len(weights) < 2 or weights.shape[1] < 2:
        return False
    totals, values = weights.sum(axis=1, keepdims=True), histogram.lows / 2 + histogram.highs / 2
    values = (values - values[0]) / (values[-1] - values[0])
    squares = (values - weights @ values[:, None] / totals) ** 2
    scatter = (weights * squares).sum(axis=1, keepdims=True)
    variances = (scatter + scatter.sum() / totals.sum()) / (totals + 1) + 1e-18
    normal = (weights * log_posteriors(np.log(totals) - (squares / variances + np.log(variances)) / 2)).sum()
    counts = np.add.reduceat(weights, np.unique(np.searchsorted(histogram.highs, edges[:-1])), axis=1)
    binned = (counts * np.log(np.where(counts > 0, counts / counts.sum(axis=0), 1))).sum()
    parameters = np.count_nonzero(counts) - 1 - 3 * (len(weights) - 1)
    return bool(binned - normal > PRICE[0] * max(parameters, 0) + PRICE[1])


PRICE = [1, 2]


def naive_tables(examples: Examples, alpha: float | str) -> Tables:
    return fit_tables(examples, dict.fromkeys(examples.features.names, (examples.target.name,)), alpha)


@dataclass(frozen=True, eq=False)
class Poissons(Density):
    """Counts. `statistics` are (classes, features, 1), and each rate has `prior` more rows at the overall rate."""

    variables: Variables
    prior: float
    statistics: Moments

    def __post_init__(self) -> None:
        check_shape(self.statistics.mean, (len(self.statistics.weight), len(self.variables.continuous), 1))

    @cached_property
    def rates(self) -> Floats:
        weight, overall = self.statistics.weight, self.statistics.pooled([0]).mean[..., 0]
        prior = np.where(weight > 0, self.prior, 1.0)
        rates = (weight * self.statistics.mean[..., 0] + prior * overall) / (weight + prior)
        return np.maximum(rates, np.finfo(float).tiny)

    def log_likelihoods(self, data: Dataset) -> Floats:
        check_counts(data, self.variables.names)
        observed = ~np.isnan(data.values)
        return np.log(self.rates) @ np.where(observed, data.values, 0) - self.rates @ observed

    def updated(self, examples: Examples) -> "Poissons":
        return replace(self, statistics=self.statistics + fit_poissons(examples, self.prior).statistics)

    def nodes(self, target: Variable) -> Sequence[Node]:
        return [
            Poisson(name, rate, target.name)
            for name, rate in zip(self.variables.names, self.rates.T, strict=True)
        ]


def fit_poissons(examples: Examples, prior: float) -> Poissons:
    check_counts(examples.source, examples.features.names)
    return Poissons(examples.features, prior, column_moments(examples))
