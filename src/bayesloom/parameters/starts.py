"""Where EM starts: the network as given, the rows that happen to be complete, or a guess at hidden variables."""

import math
from dataclasses import replace

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.network import BayesNet
from bayesloom.model.table import Table
from bayesloom.parameters.em import EM
from bayesloom.parameters.expectation import Expectation
from bayesloom.parameters.layout import Parameters, Statistics
from bayesloom.parameters.priors import Priors
from bayesloom.parameters.problem import Options, Problem, usable_moments
from bayesloom.parameters.tally import observed_statistics
from bayesloom.runtime.arrays import Array, Floats
from bayesloom.runtime.progress import progress

RESTARTS = 10
_PILOT_ROWS = 10_000
_PILOT = {"max_iterations": 60, "tolerance": 1e-5}
_DOUBT = 0.1  # a guessed table is this much uniform, since EM is slow to leave a probability near 0


def choose_start(problem: Problem, options: Options, exact: bool) -> tuple[Priors, Parameters]:
    """With hidden variables, short runs from several guesses compete on a sample of the rows.

    The priors come back too, since only then is the scale of the hidden variables' families known.
    """
    layout = problem.layout
    hidden = [name for name in problem.hidden if layout.net.dag.children(name)]
    given = problem.informed and all(_tells_apart(layout.net, name) for name in hidden)
    restarts = (0 if given else RESTARTS) if options.restarts is None else options.restarts
    if not hidden or (given and not restarts):
        return problem.priors, layout.given if given else smoothed(problem, problem.tally.available)
    sample = problem.source.subsample(_PILOT_ROWS, options.seed)
    starts = [layout.given] * given
    for restart in range(max(restarts, 1)):
        guessed = _with_guesses(sample, layout.net, hidden, options.random(restart))
        probabilities, numbers = smoothed(problem, observed_statistics(layout, guessed))
        starts.append(Parameters((1 - _DOUBT) * probabilities + _DOUBT * layout.uniform, numbers))
    if not exact:  # without the likelihood there is nothing to compete on
        return problem.priors, starts[0]
    em = EM(Expectation(layout, sample).distinct(), problem.priors, sample.total_weight)
    runs = []
    with progress("Restarts", len(starts)) as advance:
        for point in map(em.at, starts):
            if math.isfinite(point.expected.log_likelihood):
                runs.append(em.run(point, replace(options, **_PILOT)))  # type: ignore[arg-type]
            advance(1)
    if not runs:
        return problem.priors, starts[-1]
    # The first of the runs that tie wins, which keeps the meaning of a given network's hidden states.
    enough = max(run.trace[-1] for run in runs) - 0.1
    best = next(run for run in runs if run.trace[-1] >= enough)
    scales = best.statistics.scaled(problem.tally.weight / sample.total_weight).moments
    return replace(problem.priors, scales=scales), best.parameters


def smoothed(problem: Problem, statistics: Statistics) -> Parameters:
    """An estimate under which only the nodes held fixed can rule out a row."""
    layout, first = problem.layout, problem.tally
    counts = statistics.counts + first.weight / first.rows * layout.uniform
    for node in layout.noisy:
        layout.part(counts, node.name)[:] += 10 * layout.part(layout.given.probabilities, node.name)
    seen = [usable_moments(first, *pair) for pair in zip(layout.continuous, statistics.moments, strict=True)]
    earlier = [known._replace(strength=known.strength + 1) for known in problem.priors.earlier]
    return replace(problem.priors, earlier=earlier, scales=seen).estimate(Statistics(counts, seen))


def _tells_apart(net: BayesNet, hidden: str) -> bool:
    """Whether a hidden variable's children respond to it. If not, EM could never break the symmetry."""
    children = [net[name] for name in net.dag.children(hidden)]
    if not net.variables[hidden].discrete:
        return any(child.weights[hidden].any() for child in children)
    responses = []
    for child in children:
        if isinstance(child, Table):
            arrays = [child.probabilities]
        elif isinstance(child, Gaussian):
            arrays = [child.intercept, child.variance, *child.weights.values()]
        elif isinstance(child, Poisson):
            arrays = [child.rate]
        else:
            return True
        axis = child.parents.index(hidden)
        responses += [np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1) for array in arrays]
    return len(np.unique(np.hstack(responses), axis=0)) == len(net[hidden].states)


def _with_guesses(sample: Dataset, net: BayesNet, hidden: list[str], rng: np.random.Generator) -> Dataset:
    """Fill each hidden column from its neighbours: by the nearest of a few rows, or as a random mix of them."""
    guessed = Dataset(sample.variables, sample.codes.copy(), sample.values.copy(), sample.weights)
    for name in reversed([name for name in net.dag.topological_order() if name in hidden]):
        features = np.array([_feature(guessed, child) for child in net.dag.children(name)])
        if states := len(net[name].states):
            categorical = np.array([net.variables[child].discrete for child in net.dag.children(name)])
            guessed.column(name)[:] = _nearest_seed(features, categorical, states, rng)
        else:
            mix = rng.standard_normal(len(features)) @ np.nan_to_num(features) / math.sqrt(len(features))
            guessed.column(name)[:] = mix + rng.standard_normal(sample.rows)
    return guessed


def _feature(data: Dataset, name: str) -> Floats:
    """A column in standard units, with NaN for gaps."""
    known = ~data.missing(name)
    column = np.where(known, data.column(name), np.nan)
    return (column - column[known].mean()) / (column[known].std() or 1) if known.any() else column


def _nearest_seed(features: Floats, categorical: Array, seeds: int, rng: np.random.Generator) -> Array:
    """Seed rows are drawn far from each other, as in k-means++ (Arthur and Vassilvitskii 2007)."""
    rows = features.shape[1]
    nearest, least = np.zeros(rows, np.int64), np.full(rows, 1e100)
    for seed in range(seeds):
        chosen = rng.choice(rows, p=least / least.sum())
        squares = (features - features[:, [chosen]]) ** 2
        squares[categorical] = 2 * np.sign(squares[categorical])
        distance = np.nan_to_num(squares, nan=1.0).sum(axis=0) + 1e-6 * rng.random(rows)
        nearest[distance < least] = seed
        least = np.minimum(least, distance)
    return nearest
