"""Continuous nodes as free vectors in standard units, in which parameters can be extrapolated or perturbed."""

import numpy as np

from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.runtime.arrays import Floats
from bayesloom.stats.moments import Moments


class Coordinates:
    """For each combination of discrete parents: a log rate; or standardised slopes, level and log variance."""

    def __init__(self, node: Gaussian | Poisson, scale: Moments) -> None:
        overall = scale.pooled()
        self.node = node
        self.centre = overall.mean
        self.unit = np.sqrt(np.where(overall.variance > 0, overall.variance, 1))
        self.shape = (*scale.weight.shape, 1 if isinstance(node, Poisson) else len(self.unit) + 1)
        self.size = int(np.prod(self.shape))

    def vector(self, node: Gaussian | Poisson) -> Floats:
        tiny = np.finfo(float).tiny
        if isinstance(node, Poisson):
            return np.log(np.maximum(node.rate, tiny)).ravel()
        line = np.stack([*node.weights.values(), node.intercept - self.centre[-1]], -1)
        line[..., -1] += line[..., :-1] @ self.centre[:-1]
        line *= np.append(self.unit[:-1], 1) / self.unit[-1]
        spread = np.log(np.maximum(node.variance / self.unit[-1] ** 2, tiny))
        return np.append(line, spread[..., None], -1).ravel()

    def node_at(self, vector: Floats) -> Gaussian | Poisson:
        node, free = self.node, vector.reshape(self.shape)
        positive = np.exp(np.clip(free[..., -1], -200, 200))
        if isinstance(node, Poisson):
            return Poisson(node.name, positive, node.parents)
        slopes = free[..., :-2] * self.unit[-1] / self.unit[:-1]
        intercept = self.centre[-1] + free[..., -2] * self.unit[-1] - slopes @ self.centre[:-1]
        weights = dict(zip(node.weights, np.moveaxis(slopes, -1, 0), strict=True))
        return Gaussian(node.name, intercept, positive * self.unit[-1] ** 2, weights, node.parents)

    def gradient(self, vector: Floats, rows: Moments, size: Floats) -> Floats:
        """The derivative of the log-likelihood of `rows`, which count as `size` rows in the variance."""
        free = vector.reshape(self.shape)
        if isinstance(self.node, Poisson):
            return (rows.weight * (rows.mean[..., 0] - np.exp(free[..., 0]))).ravel()
        mean, scatter = (rows.mean - self.centre) / self.unit, rows.scatter / np.outer(self.unit, self.unit)
        line = np.append(-free[..., :-2], np.ones((*self.shape[:-1], 1)), -1)
        miss = (line * mean).sum(-1) - free[..., -2]
        spread = np.einsum("...ij,...j->...i", scatter, line)
        squares = (spread * line).sum(-1) + rows.weight * miss**2
        pull = (rows.weight * miss)[..., None]
        slopes = np.concatenate([(spread + pull * mean)[..., :-1], pull, squares[..., None] / 2], -1)
        slopes *= np.exp(-free[..., -1:])
        slopes[..., -1] -= size / 2
        return slopes.ravel()


class Frame:
    """The coordinates of several nodes, end to end."""

    def __init__(self, nodes: list[Gaussian | Poisson], scales: list[Moments]) -> None:
        self.parts = list(map(Coordinates, nodes, scales))
        self.stops = np.cumsum([part.size for part in self.parts], dtype=np.int64)

    def vector(self, nodes: list[Gaussian | Poisson]) -> Floats:
        return np.concatenate([np.empty(0), *map(Coordinates.vector, self.parts, nodes)])

    def nodes_at(self, vector: Floats) -> list[Gaussian | Poisson]:
        return list(map(Coordinates.node_at, self.parts, np.split(vector, self.stops)))

    def gradient(self, vector: Floats, rows: list[Moments], sizes: list[Floats]) -> Floats:
        pieces = map(Coordinates.gradient, self.parts, np.split(vector, self.stops), rows, sizes)
        return np.concatenate([np.empty(0), *pieces])
