"""Classes that are each one Gaussian: their discriminant functions, and how much two of them overlap."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.variable import State, Variable, as_number
from bayesloom.errors import ModelError, OptionError, listing
from bayesloom.runtime.arrays import Floats

_STEP, _STEPS, _FARTHEST = 0.1, 2_000, 1e5  # of the integral in `Pair.overlap`


class Discriminants(NamedTuple):
    """For each class, log(prior × density) at x is `x @ quadratic @ x + linear @ x + constant`."""

    quadratic: Floats
    linear: Floats
    constant: Floats


@dataclass(frozen=True, eq=False)
class GaussianClasses:
    """priors: (classes,). means: (classes, features). covariances: (classes, features, features)."""

    classes: Sequence[State]
    features: Sequence[str]
    priors: Floats
    means: Floats
    covariances: Floats

    def with_priors(self, priors: Mapping[State, float] | None) -> "GaussianClasses":
        return self if priors is None else replace(self, priors=checked_priors(priors, self.classes))

    def discriminants(self) -> Discriminants:
        roots = self.roots()
        whitening = np.linalg.inv(roots)
        precisions = whitening.transpose(0, 2, 1) @ whitening
        linear = np.einsum("cij,cj->ci", precisions, self.means)
        log_roots = np.log(np.einsum("cii->ci", roots)).sum(1)
        with np.errstate(divide="ignore"):
            constant = np.log(self.priors) - log_roots - len(self.features) / 2 * math.log(2 * math.pi)
        return Discriminants(-precisions / 2, linear, constant - (linear * self.means).sum(1) / 2)

    def roots(self) -> Floats:
        """Each covariance's Cholesky factor."""
        try:
            return np.asarray(np.linalg.cholesky(self.covariances), np.float64)
        except np.linalg.LinAlgError:
            raise ModelError(
                f"Within a class, some of {listing(self.features)} are constant or follow from the others."
            ) from None

    def pair(self) -> "Pair":
        """The first two classes, in the coordinates that make both covariances diagonal."""
        whitening = np.linalg.inv(self.roots()[0])
        variances, axes = np.linalg.eigh(whitening @ self.covariances[1] @ whitening.T)
        return Pair(axes.T @ whitening @ (self.means[1] - self.means[0]), variances)


class Pair(NamedTuple):
    """Two densities: p is standard normal, and q has these independent `means` and `variances`."""

    means: Floats
    variances: Floats

    @property
    def shared(self) -> bool:
        return bool(np.allclose(self.variances, 1, rtol=0, atol=1e-10))

    def log_chernoff(self, s: Any, p_weight: float, q_weight: float) -> Any:
        """The log of the integral of (p_weight p)^s (q_weight q)^(1−s); s may be complex."""
        column = np.asarray(s)[..., None]
        blend = column * self.variances + 1 - column
        terms = (
            column * np.log(self.variances) - np.log(blend) - column * (1 - column) * self.means**2 / blend
        )
        return terms.sum(-1) / 2 + s * math.log(p_weight) + (1 - s) * math.log(q_weight)

    def overlap(self, p_weight: float, q_weight: float) -> tuple[float, float]:
        """The integral of min(p_weight p, q_weight q), and a bound on its numerical error.

        The Mellin transform of min(1, x) is 1 / (s (1 − s)), so in any number of dimensions the overlap
        is one integral of the Chernoff function along s = 1/2 + it.
        """
        if min(p_weight, q_weight) <= 0:
            return 0.0, 0.0
        if self.shared:
            distance, log_odds = math.hypot(*self.means), math.log(p_weight / q_weight)
            if distance == 0:
                return min(p_weight, q_weight), 0.0
            tails = (
                math.erfc((distance / 2 + sign * log_odds / distance) / math.sqrt(2)) / 2 for sign in (1, -1)
            )
            return p_weight * next(tails) + q_weight * next(tails), 0.0
        total, tail, reached = 0.0, math.inf, 0.0
        while tail > 1e-10 and reached < _FARTHEST:  # the midpoint rule converges geometrically here
            t = reached + _STEP * (np.arange(_STEPS) + 0.5)
            chernoff = np.exp(self.log_chernoff(0.5 + 1j * t, p_weight, q_weight))
            total += float((chernoff.real / (0.25 + t**2)).sum()) * _STEP / math.pi
            reached += _STEP * _STEPS
            tail = float(abs(chernoff[-1])) / (math.pi * reached)
        return max(total, 0.0), tail


def checked_priors(priors: Mapping[State, float], classes: Sequence[Any]) -> Floats:
    """A probability for each class, in order."""
    target = Variable("the target", tuple(classes))
    if not hasattr(priors, "items"):
        raise OptionError(
            f"Priors map each of {listing(target.states)} to its probability; they cannot be {priors!r}."
        )
    given = {target.code(state): as_number(value) for state, value in priors.items()}
    for code, state in enumerate(target.states):
        if (value := given.get(code)) is None or value < 0:
            raise OptionError(f"The priors need a probability for {state!r}.")
    ordered = np.array([given[code] for code in range(len(given))], np.float64)
    if abs(ordered.sum() - 1) > 1e-6:
        raise OptionError(f"The priors sum to {ordered.sum():.6g}, and must sum to 1.")
    return ordered / ordered.sum()
