"""A checked fitting job: the open parameters, their priors and the rows; and the options of its solvers."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from bayesloom.data.source import Source
from bayesloom.errors import DataError, OptionError, listing
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.network import BayesNet
from bayesloom.parameters.layout import Layout
from bayesloom.parameters.priors import Priors, check_prior, choose_priors
from bayesloom.parameters.regression import check_counts, family_of
from bayesloom.parameters.tally import Tally, tally
from bayesloom.runtime.random import random_key
from bayesloom.stats.moments import Moments


@dataclass(frozen=True)
class Options:
    """How long and how widely the iterative methods work. See `fit` for each."""

    max_iterations: int = 2000
    tolerance: float = 1e-8
    accelerate: bool = True
    restarts: int | None = None
    draws: int = 1000
    chains: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"max_iterations": 1, "restarts": 0, "draws": 16, "chains": 1, "seed": 0}.items():
            value = getattr(self, name)
            if not (isinstance(value, int | np.integer) and value >= least) and (name, value) != (
                "restarts",
                None,
            ):
                raise OptionError(f"{name} must be a whole number from {least}, not {value!r}.")
        if not isinstance(self.tolerance, Real) or not 0 <= self.tolerance < math.inf:
            raise OptionError(f"tolerance must be a number from 0, not {self.tolerance!r}.")

    def random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(random_key(self.seed, *stream))


@dataclass(frozen=True)
class Problem:
    """`source` has the variables of `layout.net`.

    `informed` says that the network's own numbers mean something. The `experienced` nodes have them as prior.
    """

    layout: Layout
    source: Source
    tally: Tally
    priors: Priors
    informed: bool
    experienced: Collection[str]

    @property
    def complete(self) -> bool:
        """Whether the first pass saw everything that the parameters depend on."""
        return not self.tally.gaps and not self.layout.noisy

    @property
    def hidden(self) -> list[str]:
        """The variables that no row shows."""
        return [name for name, cells in self.tally.gaps.items() if cells == self.tally.rows]


def pose(
    net: BayesNet,
    source: Source,
    prior: Any,
    *,
    informed: bool,
    fixed: Collection[str] = (),
    experience: Mapping[str, Any] | None = None,
) -> Problem:
    """Check the job, and make the first pass through the rows."""
    check_prior(prior, net)
    for name in experience or ():
        net.variables.position(name)
    layout = Layout(net, fixed)
    check_counts(source, [node.name for node in net.nodes if isinstance(node, Poisson)])
    first = tally(layout, source)
    if not first.weight > 0:
        raise DataError(
            "The table has no rows to learn from" + (": every weight is 0." if first.rows else ".")
        )
    scales = list(map(partial(usable_moments, first), layout.continuous, first.available.moments))
    priors = choose_priors(layout, prior, experience or {}, scales)
    return Problem(layout, source, first, priors, informed, set(experience or ()))


def check_columns(gaps: Mapping[str, int], rows: int, hidden: Collection[str] = ()) -> None:
    if empty := [name for name, cells in gaps.items() if cells == rows and name not in hidden]:
        raise DataError(
            f"The table has no values for {listing(empty)}. Leave out such a column, or declare it hidden."
        )


def usable_moments(first: Tally, node: Gaussian | Poisson, seen: Moments) -> Moments:
    """A family's moments or, where gaps leave too few rows, those of its columns taken as independent."""
    discrete, names = family_of(node)
    if seen.weight.sum() > len(names) or first.gaps.keys().isdisjoint([*discrete, *names]):
        return seen
    columns = [first.columns[name] for name in names]
    mean = np.concatenate([column.mean for column in columns])
    spread = np.diag([column.variance.item() if column.weight else 1.0 for column in columns])
    return Moments(np.array(1.0), mean, spread).scaled(
        np.full(seen.weight.shape, first.weight / seen.weight.size)
    )
