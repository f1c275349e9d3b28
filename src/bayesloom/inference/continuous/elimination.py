"""Conditioning a linear Gaussian network by exchanging arcs (Shachter and Kenley 1989; Cowell 2005).

The posterior is kept as one regression for each unknown on later ones. Each node's equation passes
through them, as a row does in a sparse QR factorisation without square roots. Variances are only added,
multiplied and divided by sums, never subtracted or inverted, so zero is a variance like any other.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesloom.inference.continuous.equations import Equations
from bayesloom.runtime.arrays import Flags, Floats, Ints
from bayesloom.runtime.kernel import kernel

ROUNDING = 1e-9  # in an exact equation, a sum this small beside its terms is zero
NEGLIGIBLE = 1e-150  # a coefficient that has faded this far would soon underflow


class System(NamedTuple):
    """Some equations to solve together, for each combination of the discrete variables in `scope`.

    nodes: the equations, parents first. owned: beside them, whether this system answers for each.
    unknowns: the nodes that may be unobserved, in order of elimination; the jth is regressed on those at
        the places `columns[starts[j]:starts[j + 1]]`.
    sizes: beside `scope`, the numbers of states.
    """

    nodes: Ints
    owned: Flags
    unknowns: Ints
    starts: Ints
    columns: Ints
    scope: Ints
    sizes: Ints


class Work(NamedTuple):
    """Unknown j = offsets[j] − Σ slopes · later unknowns + noise of variance noises[j].

    places: (all nodes,), each one's place among the unknowns, or −1 while it is observed.
    combinations: beside `system.nodes`, the combination of each one's discrete parents.
    slopes, covariances: beside `system.columns`. The others are (unknowns,); `line` is kept at zero.
    """

    places: Ints
    combinations: Ints
    slopes: Floats
    offsets: Floats
    noises: Floats
    means: Floats
    variances: Floats
    covariances: Floats
    line: Floats
    sums: Floats


@kernel
def new_work(equations: Equations, system: System) -> Work:
    vectors, entries = np.zeros((6, len(system.unknowns))), np.zeros((2, len(system.columns)))
    places, combinations = np.full(len(equations.poisson), -1), np.full(len(system.nodes), -1)
    return Work(
        places, combinations, entries[0], vectors[0], vectors[1], vectors[2], vectors[3], entries[1],
        vectors[4], vectors[5],
    )  # fmt: skip


@kernel(reassociate=True)
def eliminate(
    equations: Equations, parameters: Floats, system: System, work: Work, case: Floats, stop: Flags
) -> tuple[float, int]:
    """Find the regressions, given a `case` with a value or NaN for every node.

    Returns the log density of the owned observations, each given those before it, and how many of them
    were certain and so have no density.
    """
    starts, columns, slopes, line = system.starts, system.columns, work.slopes, work.line
    places, offsets, noises = work.places, work.offsets, work.noises
    none = len(system.unknowns)
    for place in range(none):
        places[system.unknowns[place]] = place if math.isnan(case[system.unknowns[place]]) else -1
    log_density, certain = 0.0, 0
    for index in range(len(system.nodes)):
        # The equation is Σ line · unknowns = offset + noise.
        node = system.nodes[index]
        first, count = equations.parent_starts[node], equations.parent_starts[node + 1]
        count -= first
        at = equations.parameter_starts[node] + work.combinations[index] * (count + 2)
        offset, noise, own = parameters[at], parameters[at + 1], places[node]
        if own < 0 and equations.poisson[node]:
            log_density += _poisson(case[node], offset) if system.owned[index] else 0.0
            continue
        size, place = abs(offset), none
        if own >= 0:
            line[own], place = 1.0, own
        for term in range(count):
            parent, weight = equations.parents[first + term], parameters[at + 2 + term]
            if places[parent] < 0:
                offset += weight * case[parent]
                size += abs(weight * case[parent])
            else:
                line[places[parent]], place = -weight, min(place, places[parent])
        if own < 0:
            offset -= case[node]

        while place != own and place != none:
            lead, line[place] = line[place], 0.0
            begin, end = np.uint64(starts[place]), np.uint64(starts[place + 1])
            if abs(lead) > NEGLIGIBLE:
                total = noise + lead * lead * noises[place]
                keep, gain = (noise / total, lead * noises[place] / total) if total > 0 else (1.0, 0.0)
                if total == 0:
                    for entry in range(begin, end):
                        old = line[columns[entry]]
                        new = old - lead * slopes[entry]
                        line[columns[entry]] = new if abs(new) > ROUNDING * abs(old) else 0.0
                elif end > begin + 16 and columns[end - 1] - columns[begin] == end - begin - 1:
                    _exchange_dense(line[columns[begin] :], slopes[begin:end], lead, keep, gain)
                else:
                    for entry in range(begin, end):
                        column = np.uint64(columns[entry])
                        old = line[column]
                        line[column] = old - lead * slopes[entry]
                        slopes[entry] = keep * slopes[entry] + gain * old
                size += abs(lead * offsets[place])
                offsets[place], offset = keep * offsets[place] + gain * offset, offset - lead * offsets[place]
                noises[place], noise = keep * noises[place], total
            place = none
            for entry in range(begin, end):
                if line[columns[entry]] != 0:
                    place = columns[entry]
                    break

        if own >= 0:  # no earlier equation mentions this node, so its coefficient is still 1
            offsets[own], noises[own], line[own] = offset, noise, 0.0
            for entry in range(starts[own], starts[own + 1]):
                slopes[entry], line[columns[entry]] = line[columns[entry]], 0.0
        elif system.owned[index]:
            if noise > 0:
                log_density -= 0.5 * (offset * offset / noise + math.log(2 * math.pi * noise))
            elif abs(offset) <= ROUNDING * size:
                certain += 1
            else:
                log_density = -math.inf
        if stop[0]:
            break
    return log_density, certain


@kernel(reassociate=True)
def _exchange_dense(line: Floats, slopes: Floats, lead: float, keep: float, gain: float) -> None:
    for entry in range(len(slopes)):
        old, slope = line[entry], slopes[entry]
        line[entry], slopes[entry] = old - lead * slope, keep * slope + gain * old


@kernel
def _poisson(count: float, rate: float) -> float:
    if count < 0 or count != np.floor(count):
        return -math.inf
    return (count * math.log(rate) if count else 0.0) - rate - math.lgamma(count + 1)


@kernel(reassociate=True)
def substitute(system: System, work: Work, shocks: Floats) -> None:
    """Fill `work.means`: with the posterior means or, given standard normal `shocks`, with a draw."""
    for place in range(len(system.unknowns) - 1, -1, -1):
        value = 0.0
        if work.places[system.unknowns[place]] >= 0:
            value = work.offsets[place] + (
                shocks[place] * math.sqrt(work.noises[place]) if len(shocks) else 0
            )
            for entry in range(system.starts[place], system.starts[place + 1]):
                value -= work.slopes[entry] * work.means[system.columns[entry]]
        work.means[place] = value


@kernel(reassociate=True)
def invert(system: System, work: Work, stop: Flags) -> None:
    """Fill the variances, and the covariances wherever there is a slope (Takahashi et al. 1973)."""
    starts, columns, slopes, covariances = system.starts, system.columns, work.slopes, work.covariances
    line, sums, variances = work.line, work.sums, work.variances
    for place in range(len(system.unknowns) - 1, -1, -1):
        begin, end = starts[place], starts[place + 1]
        variances[place] = 0.0
        if work.places[system.unknowns[place]] < 0 or stop[0]:
            continue
        for entry in range(begin, end):
            line[columns[entry]], sums[columns[entry]] = slopes[entry], 0.0
        for entry in range(begin, end):
            other, slope = columns[entry], slopes[entry]
            if work.places[system.unknowns[other]] < 0:
                continue
            total, low, high = (
                slope * variances[other],
                np.uint64(starts[other]),
                np.uint64(starts[other + 1]),
            )
            if high > low + 16 and columns[high - 1] - columns[low] == high - low - 1:
                total += _spread_dense(
                    line[columns[low] :], sums[columns[low] :], covariances[low:high], slope
                )
            else:
                for pair in range(low, high):
                    column = np.uint64(columns[pair])
                    total += line[column] * covariances[pair]
                    sums[column] += slope * covariances[pair]
            sums[other] += total
        explained = 0.0
        for entry in range(begin, end):
            covariances[entry], line[columns[entry]] = -sums[columns[entry]], 0.0
            explained += slopes[entry] * sums[columns[entry]]
        variances[place] = work.noises[place] + max(explained, 0.0)


@kernel(reassociate=True)
def _spread_dense(line: Floats, sums: Floats, covariances: Floats, slope: float) -> float:
    total = 0.0
    for pair in range(len(covariances)):
        total += line[pair] * covariances[pair]
        sums[pair] += slope * covariances[pair]
    return total


@kernel
def covariance(system: System, work: Work, a: int, b: int) -> float:
    """Of the unknowns at two places, which some equation must hold together."""
    if a == b:
        return work.variances[a]
    low, high = system.starts[min(a, b)], system.starts[min(a, b) + 1]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if system.columns[middle] <= max(a, b) else (low, middle)
    return work.covariances[low]
