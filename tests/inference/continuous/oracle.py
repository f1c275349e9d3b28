"""Random mixed networks, and their posteriors by enumerating the discrete states with dense matrices."""

import math

import numpy as np
from scipy import stats

import bayesloom as bl
from tests.support import full_joint, random_network


def random_mixed(seed, discrete=3, gaussian=5, counts=1, most_parents=2):
    """A network on V0, V1, ..., X0, X1, ... and N0, ..., its nodes in shuffled order."""
    rng = np.random.default_rng(seed)
    tables = list(random_network(seed, discrete, zeros=0.15).nodes) if discrete else []
    nodes = list(tables)
    for index in range(gaussian + counts):
        keys = [tables[key] for key in rng.permutation(discrete)[: rng.integers(3)]]
        shape, names = [len(key.states) for key in keys], [key.name for key in keys]
        if index >= gaussian:
            nodes.append(bl.Poisson(f"N{index - gaussian}", rng.uniform(0.5, 6, shape), names))
            continue
        parents = rng.permutation(index)[: rng.integers(most_parents + 1)]
        weights = {f"X{parent}": rng.uniform(-1, 1, shape) for parent in parents}
        nodes.append(
            bl.Gaussian(f"X{index}", rng.normal(0, 2, shape), rng.uniform(0.3, 3, shape), weights, names)
        )
    return bl.BayesNet(nodes[index] for index in rng.permutation(len(nodes)))


def with_gaps(net, rows, seed, share=0.5):
    """Sampled rows with cells blanked at random."""
    rng, data = np.random.default_rng(seed), bl.as_dataset(bl.sample(net, rows, seed=seed), net.variables)
    codes = np.where(rng.random(data.codes.shape) < share, -1, data.codes).astype(np.int16)
    return bl.Dataset(
        net.variables, codes, np.where(rng.random(data.values.shape) < share, np.nan, data.values)
    )


def evidence_in(data, row):
    cells = {
        v.name: v.states[data.column(v.name)[row]] if v.discrete else data.column(v.name)[row]
        for v in data.variables
    }
    return {name: value for name, value in cells.items() if not data.missing(name)[row]}


class Enumeration:
    """`weights` has an axis for each discrete variable; `means` and `covariances` have those and more."""

    def __init__(self, net, evidence):
        self.discrete, self.continuous = net.variables.discrete.names, net.variables.continuous.names
        states = {name: value for name, value in evidence.items() if name in self.discrete}
        weights = np.array(full_joint(bl.BayesNet(net[name] for name in self.discrete), states), float)
        size = len(self.continuous)
        self.means, self.covariances = (
            np.zeros((*weights.shape, size)),
            np.zeros((*weights.shape, size, size)),
        )
        for codes in np.ndindex(weights.shape):
            likelihood, self.means[codes], self.covariances[codes] = self._condition(net, codes, evidence)
            weights[codes] *= likelihood
        self.log_evidence, self.weights = math.log(weights.sum()), weights / weights.sum()
        self.mean = np.tensordot(self.weights, self.means, weights.ndim)
        shifts = self.means - self.mean
        spread = self.covariances + shifts[..., :, None] * shifts[..., None, :]
        self.covariance = np.tensordot(self.weights, spread, weights.ndim)

    def marginal(self, *names):
        return np.einsum(
            self.weights, range(self.weights.ndim), [self.discrete.index(name) for name in names]
        )

    def _condition(self, net, codes, evidence):
        size, likelihood, seen = len(self.continuous), 1.0, []
        links, intercepts, noises = np.eye(size), np.zeros(size), np.zeros(size)
        for index, name in enumerate(self.continuous):
            node = net[name]
            at = tuple(codes[self.discrete.index(parent)] for parent in node.parents)
            if isinstance(node, bl.Poisson):
                intercepts[index] = evidence.get(name, node.rate[at])
                noises[index] = 0 if name in evidence else node.rate[at]
                likelihood *= stats.poisson.pmf(evidence[name], node.rate[at]) if name in evidence else 1
                continue
            intercepts[index], noises[index] = node.intercept[at], node.variance[at]
            seen += [index] * (name in evidence)
            for parent, weight in node.weights.items():
                links[index, self.continuous.index(parent)] = -weight[at]
        effects = np.linalg.inv(links)
        mean, covariance = effects @ intercepts, effects * noises @ effects.T
        miss = np.array([evidence[self.continuous[index]] for index in seen]) - mean[seen]
        among = covariance[np.ix_(seen, seen)]
        gain = np.linalg.solve(among, covariance[seen]).T
        likelihood *= math.exp(
            -0.5 * (miss @ np.linalg.solve(among, miss) + np.linalg.slogdet(2 * np.pi * among)[1])
        )
        return likelihood, mean + gain @ miss, covariance - gain @ covariance[seen]
