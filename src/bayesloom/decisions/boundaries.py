"""Where one Gaussian class gives way to another."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.variable import State, Variable
from bayesloom.decisions.classes import gaussian_classes
from bayesloom.decisions.gaussians import GaussianClasses
from bayesloom.errors import OptionError, listing
from bayesloom.graph.dag import as_names
from bayesloom.runtime.arrays import Floats


class Boundary(NamedTuple):
    """The surface where the log odds of the first class against the second are 0.

    With `z = x - centre` they are `z @ quadratic @ z + slope @ z + offset`. Multiplied out, they are
    `x @ quadratic @ x + linear @ x + constant`.
    """

    classes: tuple[State, State]
    features: tuple[str, ...]
    centre: Floats
    quadratic: Floats
    slope: Floats
    offset: float

    @property
    def linear(self) -> Floats:
        return self.slope - 2 * self.quadratic @ self.centre

    @property
    def constant(self) -> float:
        return float(self.log_odds(np.zeros(len(self.features))))

    @property
    def is_hyperplane(self) -> bool:
        return not self.quadratic.any()

    @property
    def thresholds(self) -> tuple[float, ...]:
        """With one feature, the values at which the decision changes, in rising order."""
        if len(self.features) != 1:
            raise OptionError(f"Thresholds need one feature, and there are {len(self.features)}.")
        a, b, c = self.quadratic.item(), self.slope.item(), self.offset
        if b * b - 4 * a * c <= 0:
            return ()
        q = -(b + math.copysign(math.sqrt(b * b - 4 * a * c), b)) / 2  # the form that cancels no digits
        return tuple(sorted(self.centre.item() + root for root in ([c / q, q / a] if a else [c / q])))

    def log_odds(self, x: Any) -> Any:
        """At a point, or at each row of points."""
        x = np.asarray(x, np.float64)
        if len(self.features) == 1 and x.ndim == 1 and len(x) > 1:
            x = x[:, None]
        if np.atleast_1d(x).shape[-1] != len(self.features):
            raise OptionError(f"A point needs a number for each of {listing(self.features)}.")
        z = x - self.centre
        return ((z @ self.quadratic + self.slope) * z).sum(-1) + self.offset


def decision_boundary(
    model: Any,
    target: str | None = None,
    features: str | Iterable[str] | None = None,
    *,
    between: Sequence[State] | None = None,
    priors: Mapping[State, float] | None = None,
) -> Boundary:
    """The hyperplane or quadric between two Gaussian classes of a network or a `GaussianBayes`.

    `between` picks two of several classes, and `priors` replaces the model's own.

    >>> net = bl.BayesNet([bl.Table("C", ["a", "b"], [0.5, 0.5]), bl.Gaussian("X", [0, 2], 1, parents="C")])
    >>> [round(x, 4) for x in bl.decision_boundary(net, "C", priors={"a": 0.1, "b": 0.9}).thresholds]
    [-0.0986]
    """
    target = getattr(model, "target_", None) if target is None else target
    found = gaussian_classes(model, target, None if features is None else as_names(features))
    if found is None:
        raise OptionError(
            "A closed-form boundary needs a target whose every class is one Gaussian over the features. "
            "Use decide for other models."
        )
    between = found.classes if between is None else between
    pair = [Variable("the target", tuple(found.classes)).code(state) for state in between]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise OptionError(f"Name two of the classes {listing(found.classes)} in `between`.")
    found = found.with_priors(priors)
    if not found.priors[pair].all():
        raise OptionError("A class of prior 0 is never chosen, so it has no boundary.")

    centre = found.means[pair].mean(axis=0)  # working from here keeps the digits of data far from 0
    centred = GaussianClasses(
        between, found.features, found.priors[pair], found.means[pair] - centre, found.covariances[pair]
    )
    quadratic, slope, offset = (first - second for first, second in centred.discriminants())
    quadratic = np.zeros_like(quadratic) if centred.pair().shared else quadratic
    classes = found.classes[pair[0]], found.classes[pair[1]]
    return Boundary(classes, tuple(found.features), centre, quadratic, slope, float(offset))
