"""What every classifier shares: from each class's log likelihood to probabilities, actions and reasons."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesloom.data.columns import Labels
from bayesloom.data.frames import Answers
from bayesloom.data.variable import State, Variable
from bayesloom.decisions.gaussians import checked_priors
from bayesloom.decisions.loss import Loss
from bayesloom.errors import BayesloomError, ImpossibleEvidence, OptionError
from bayesloom.runtime.arrays import Array, Floats


class NotFitted(BayesloomError, NotFittedError):
    """A classifier is used before it has been fitted."""


class Reasons(NamedTuple):
    """A class, its probability, and each observed feature's weight of evidence for it, strongest first.

    A weight is how many nats the class's log-odds fall when that feature is summed out.
    """

    label: State
    probability: float
    weights: dict[str, float]


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass fits by calling `_set_classes`, and gives `_scored` and `_each_left_out`."""

    priors: Any
    classes_: Array
    class_count_: Floats
    target_: str

    @abstractmethod
    def _scored(self, X: Any, finish: Any) -> Floats:
        """(rows, classes): `finish` of the logs of prior × likelihood, which it gets as (classes, rows)."""

    @abstractmethod
    def _each_left_out(self, case: Any) -> tuple[Sequence[str], Floats]:
        """A case's observed features; and (classes, features + 1) log joints: without each, then with all."""

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes): the probability of each of `classes_`."""
        return self._fitted()._scored(X, posteriors)

    def predict_log_proba(self, X: Any) -> Floats:
        return self._fitted()._scored(X, log_posteriors)

    def predict(self, X: Any, loss: Any = None) -> Array:
        """Each row's most probable class or, given a loss table as for `decide`, its action of least risk."""
        probabilities = self.predict_proba(X)
        if loss is None:
            return self.classes_[probabilities.argmax(axis=1)]
        table = Loss.of(loss, self.classes_.tolist())
        return label_array(table.actions)[table.choose(probabilities)[0]]

    def explain(self, case: Any, label: State | None = None) -> Reasons:
        """Why one case gets its class, or how its features bear on the class `label`."""
        names, joints = self._fitted()._each_left_out(case)
        logs = log_posteriors(joints)
        code = int(logs[:, -1].argmax()) if label is None else self._target.code(label)
        odds = logs[code] - np.logaddexp.reduce(np.delete(logs, code, axis=0), initial=-np.inf)
        changes = np.subtract(odds[-1], odds[:-1], out=np.zeros(len(names)), where=odds[:-1] != odds[-1])
        weights = sorted(zip(names, changes.tolist(), strict=True), key=lambda pair: -abs(pair[1]))
        return Reasons(self._target.states[code], float(np.exp(logs[code, -1])), dict(weights))

    @property
    def class_prior_(self) -> Floats:
        """The probabilities of `classes_` before any feature is seen: `priors`, or else their shares."""
        if (priors := self._fitted().priors) is None:
            return self._learned_priors()
        states = self.classes_.tolist()
        if not isinstance(priors, Mapping):
            if np.shape(priors) != (len(states),):
                raise OptionError(f"There are {len(states)} classes, so the priors cannot be {priors!r}.")
            priors = dict(zip(states, priors, strict=True))
        return checked_priors(priors, states)

    def with_priors(self, priors: Mapping[State, float] | Sequence[float] | None) -> Self:
        """This fitted classifier for a population in which the classes have other probabilities."""
        other = copy.copy(self).set_params(priors=priors)
        other._log_priors()
        return other

    def _learned_priors(self) -> Floats:
        return self.class_count_ / self.class_count_.sum()

    def _log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)[:, None]

    def _set_classes(self, target: Variable, counts: Floats, y: Any) -> None:
        """`classes_` takes the type of the labels `y` where they are numbers or objects."""
        self.target_, self.class_count_ = target.name, counts
        self.classes_ = label_array(target.states)
        if isinstance(dtype := getattr(y, "dtype", None), np.dtype) and dtype.kind in "iuf":
            self.classes_ = self.classes_.astype(dtype)
        self._log_priors()

    @property
    def _target(self) -> Variable:
        return Variable(self.target_, tuple(self.classes_.tolist()))

    def _fitted(self) -> Self:
        if "classes_" not in vars(self):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self

    def _answering(self, loss: Any) -> Any:
        """A function from (rows, classes) probabilities to the columns of `predict_rows`."""
        return partial(
            _answers, self._fitted()._target, Loss.of(loss, self.classes_.tolist()), loss is not None
        )


def _answers(target: Variable, loss: Loss, acting: bool, probabilities: Floats) -> Answers:
    chosen = Labels(loss.choose(probabilities)[0].astype(np.int16), loss.actions)
    beliefs = {f"{target.name}={state}": probabilities[:, code] for code, state in enumerate(target.states)}
    return {"action" if acting else "predicted": chosen, **beliefs}


def label_array(labels: Sequence[State]) -> Array:
    return np.array(labels, None if len(set(map(type, labels))) == 1 else object)


def _below_best(joints: Floats) -> Floats:
    best = joints.max(axis=0)
    if not np.isfinite(best).all():
        raise ImpossibleEvidence(
            "A row has probability zero under every class. Give alpha a value above 0, or look for absurd numbers."
        )
    return joints - best


def posteriors(joints: Floats) -> Floats:
    """Normalise (classes, rows) log joints."""
    weights = np.exp(_below_best(joints))
    weights /= weights.sum(axis=0)
    return weights


def log_posteriors(joints: Floats) -> Floats:
    logs = _below_best(joints)
    return logs - np.log(np.exp(logs).sum(axis=0))


def check_amount(option: str, value: Any, most: float = np.inf) -> None:
    """An option that is "auto" or a number from 0."""
    if value != "auto" and not (
        isinstance(value, int | float | np.number) and 0 <= value <= most and value < np.inf
    ):
        limit = f" to {most:g}" if most < np.inf else ""
        raise OptionError(f"{option} must be 'auto' or a number from 0{limit}, not {value!r}.")


def check_count(option: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise OptionError(f"{option} must be a whole number from {least}, not {value!r}.")
