"""Gaussian and Poisson nodes from moments: least squares, and the modes of conjugate posteriors."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.data.source import Source
from bayesloom.errors import DataError, listing
from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.model.node import condition
from bayesloom.parameters.faults import first_fault
from bayesloom.runtime.arrays import Flags, Floats
from bayesloom.stats.moments import Family, Moments

RESOLUTION = 1e-12  # a share of a variance below this is rounding error


class Regression(NamedTuple):
    """The last column on the p others, with a leading axis for each discrete parent."""

    intercept: Floats
    slopes: Floats  # (..., p)
    residual: Floats  # the weighted sum of squared residuals
    collinear: Flags


def least_squares(moments: Moments) -> Regression:
    """Regress the last column on the others. Collinear ones share their effect; constant ones get none."""
    root = _inverse_root(moments.scatter[..., :-1, :-1])
    along = np.einsum("...ij,...i->...j", root, moments.scatter[..., :-1, -1])
    slopes = np.einsum("...ij,...j->...i", root, along)
    return Regression(
        moments.mean[..., -1] - (slopes * moments.mean[..., :-1]).sum(-1),
        slopes,
        np.maximum(moments.scatter[..., -1, -1] - (along**2).sum(-1), 0),
        np.asarray(~root.any(-2).all(-1)),
    )


def _inverse_root(scatter: Floats) -> Floats:
    """R such that R·Rᵀ inverts the scatter, with a column of zeros for each direction without spread."""
    squares = np.diagonal(scatter, axis1=-2, axis2=-1)
    scale = np.where(squares > 0, squares, np.inf) ** -0.5  # standardising makes this blind to units
    sizes, directions = np.linalg.eigh(scatter * scale[..., :, None] * scale[..., None, :])
    return (
        scale[..., :, None] * directions * np.where(sizes > RESOLUTION, sizes, np.inf)[..., None, :] ** -0.5
    )


class Prior(NamedTuple):
    """A conjugate prior for each combination of discrete parents, as imaginary rows.

    It is normal-inverse-gamma for a Gaussian node, and gamma for a Poisson one.

    rows: their moments, which are added to those of the data.
    size: how many rows they stand for in the estimate of a variance.
    floor: the least variance allowed, which keeps densities finite.
    """

    rows: Moments
    size: Floats
    floor: Floats

    def updated(self, moments: Moments) -> "Prior":
        """The posterior, which is the prior for later rows."""
        return Prior(self.rows + moments, self.size + moments.weight, self.floor)


def family_of(node: Gaussian | Poisson) -> Family:
    """The columns whose moments fit a node. Its own is last."""
    return node.parents, (*node.all_parents[len(node.parents) :], node.name)


def conjugate_prior(node: Gaussian | Poisson, moments: Moments, strength: Floats | float) -> Prior:
    """A weak prior in the data's own units, worth `strength` rows in each combination.

    A rate is drawn toward the overall mean, and a variance toward the residual variance pooled over all
    combinations. A mean and its standardised slopes are drawn toward the overall mean and zero, with the
    variable's whole variance over `strength` as their prior variance. Whatever the strength, a combination
    with too few rows is topped up with rows like the pooled ones.
    """
    overall, k = moments.pooled(), moments.mean.shape[-1]
    size = np.broadcast_to(np.asarray(strength, np.float64), moments.weight.shape)
    if isinstance(node, Poisson):
        size = np.where(moments.weight > 0, size, 1.0)
        return Prior(Moments(np.array(1.0), overall.mean, np.zeros((1, 1))).scaled(size), size, 0 * size)
    whole, enough = float(overall.variance[-1]), moments.weight > k
    within = float(moments.scatter[..., -1, -1].sum() / (overall.weight or 1))
    own = moments.variance[..., -1]
    floor = RESOLUTION * np.where(enough & (own > 0), own, within or whole or 1.0)
    residual = whole
    if enough.any():
        residual = least_squares(moments).residual[enough].sum() / moments.weight[enough].sum()
    unexplained = residual / whole if whole else 1.0
    spread = np.diag([*(unexplained * overall.variance[:-1]), residual])
    rows = Moments(np.array(unexplained), overall.mean, spread).scaled(size)
    lacking = np.maximum(k + 1 - moments.weight, 0)
    typical = overall.covariance + (0 if overall.weight > k else np.diag(overall.variance))
    return Prior(rows + Moments(np.array(1.0), overall.mean, typical).scaled(lacking), size + lacking, floor)


def estimate(node: Gaussian | Poisson, moments: Moments, prior: Prior) -> Gaussian | Poisson:
    """A node of the same family that maximises `expected_log_likelihood` plus `log_prior`."""
    rows, size, floor = prior.updated(moments)
    if isinstance(node, Poisson):
        return Poisson(node.name, rows.mean[..., 0], node.parents)
    fitted = least_squares(rows)
    variance = np.maximum(fitted.residual / np.where(size > 0, size, 1), floor)
    return _gaussian(node, fitted.intercept, fitted.slopes, variance)


def draw(
    node: Gaussian | Poisson, moments: Moments, prior: Prior, rng: np.random.Generator
) -> Gaussian | Poisson:
    """A node of the same family, drawn from the posterior."""
    rows, size, floor = prior.updated(moments)
    weight = np.where(rows.weight > 0, rows.weight, 1)
    if isinstance(node, Poisson):
        return Poisson(node.name, rng.gamma(weight * rows.mean[..., 0] + 0.5) / weight, node.parents)
    fitted, root = least_squares(rows), _inverse_root(rows.scatter[..., :-1, :-1])
    freedom = np.maximum(size - rows.mean.shape[-1], 1)
    variance = np.maximum(fitted.residual / rng.chisquare(freedom), floor)
    noise = rng.standard_normal(rows.mean.shape) * np.sqrt(variance)[..., None]
    tilt = np.einsum("...ij,...j->...i", root, noise[..., :-1])
    lift = noise[..., -1] / np.sqrt(weight) - (tilt * rows.mean[..., :-1]).sum(-1)
    return _gaussian(node, fitted.intercept + lift, fitted.slopes + tilt, variance)


def _gaussian(node: Gaussian, intercept: Floats, slopes: Floats, variance: Floats) -> Gaussian:
    weights = {parent: slopes[..., index] for index, parent in enumerate(node.weights)}
    return Gaussian(node.name, intercept, variance, weights, node.parents)


def log_prior(node: Gaussian | Poisson, prior: Prior) -> float:
    """The log density of a node's parameters, up to a constant."""
    rows = prior.rows
    if isinstance(node, Poisson):
        from scipy.special import xlogy

        return float((xlogy(rows.weight * rows.mean[..., 0], node.rate) - rows.weight * node.rate).sum())
    line = np.stack([*(-weight for weight in node.weights.values()), np.ones(node.intercept.shape)], -1)
    miss = (line * rows.mean).sum(-1) - node.intercept
    squares = np.maximum(np.einsum("...i,...ij,...j", line, rows.scatter, line), 0) + rows.weight * miss**2
    variance = np.maximum(node.variance, prior.floor)
    return -0.5 * float((prior.size * np.log(2 * np.pi * variance) + squares / variance).sum())


def expected_log_likelihood(node: Gaussian | Poisson, moments: Moments) -> float:
    """The log-likelihood of the rows behind `moments`; for counts, without the log factorials."""
    return log_prior(node, Prior(moments, moments.weight, np.array(np.finfo(float).tiny)))


def regularisation_notes(node: Gaussian | Poisson, moments: Moments) -> list[str]:
    """For the report: where the data alone could not settle the parameters of a node in a network."""
    if isinstance(node, Poisson):
        faults = [(moments.weight == 0, "has no rows", ", so it takes the overall rate")]
    else:
        plain, scarce = least_squares(moments), moments.weight < len(node.weights) + 2
        exact = plain.residual <= RESOLUTION * moments.scatter[..., -1, -1]
        faults = [
            (scarce, "has too few rows", ", so it borrows from all rows"),
            (
                plain.collinear & ~scarce,
                f"has collinear or constant parents among {listing(node.weights)}",
                "",
            ),
            (exact & ~scarce, "is fitted exactly", ", so its variance is kept above 0"),
        ]
    notes = []
    for where, fault, remedy in faults:
        if count := int(np.count_nonzero(where)):
            first = zip(node.parent_variables, np.argwhere(where)[0], strict=True)
            place = condition(node.parents, (parent.states[code] for parent, code in first))
            more = f" and in {count - 1:,} more combinations" if count > 1 else ""
            notes.append(f"{node.name!r} {fault}{place}{more}{remedy}.")
    return notes


def check_counts(source: Source, names: Sequence[str]) -> None:
    """Refuse a negative or fractional value in columns that are to be Poisson."""
    if names and (fault := first_fault(source, partial(_holds_no_count, names))):
        number, row = fault
        name = next(name for name in names if _holds_no_count([name], row))
        raise DataError(
            f"Column {name!r}, row {number:,} (counting from 1): {row.column(name).item():g} is no count; "
            "use whole numbers from 0."
        )


def _holds_no_count(names: Sequence[str], data: Dataset) -> Flags:
    values = data.select(names).values
    return np.logical_or.reduce((values < 0) | (values > np.floor(values)))
