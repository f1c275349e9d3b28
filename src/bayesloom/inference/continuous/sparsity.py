"""Which regression coefficients can be other than zero, once unknowns are put in an order of elimination."""

import math
from collections.abc import Sequence

import numpy as np

from bayesloom.inference.continuous.equations import ragged
from bayesloom.inference.exact.ordering import elimination_order
from bayesloom.runtime.arrays import Ints, starts_of
from bayesloom.runtime.kernel import kernel
from bayesloom.runtime.settings import check_memory

FEW = 12  # so few unknowns are not worth ordering


def sparsity(count: int, families: Sequence[Sequence[int]]) -> tuple[Ints, Ints, Ints]:
    """Order `count` unknowns, where each of `families` appears together in an equation.

    Returns (order, starts, columns): the jth unknown in `order` is regressed on the later ones whose
    places are `columns[starts[j]:starts[j + 1]]`, in rising order.
    """
    if count <= FEW:
        return np.arange(count), *ragged([range(place + 1, count) for place in range(count)])
    family_starts, members = ragged(families)
    order, entries = elimination_order(np.full(count, 2), family_starts, members, uses=0)
    if math.isinf(entries):
        order = _minimum_degree(count, family_starts, members)
    places = np.argsort(order)[members]
    # An equation links its unknowns through the first of them to go: the rest follows as fill.
    firsts = np.repeat(np.minimum.reduceat(places, family_starts[:-1]), np.diff(family_starts))
    links = starts_of(np.bincount(places, minlength=count)), firsts[np.argsort(places, kind="stable")]
    sizes = np.zeros(count, np.int64)
    _fill(*links, sizes, np.empty(0, np.int64))
    check_memory(24 * int(sizes.sum()), f"Exact inference on {count:,} densely linked Gaussian variables")
    starts, columns = starts_of(sizes), np.empty(sizes.sum(), np.int64)
    _fill(*links, starts[:-1].copy(), columns)
    return order, starts, columns


def _minimum_degree(count: int, family_starts: Ints, members: Ints) -> Ints:
    """For graphs too wide for min-fill. SciPy offers SuperLU's ordering only with a factorisation."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import spilu

    incidence = csr_array((np.ones(len(members)), members, family_starts), (len(family_starts) - 1, count))
    graph = (incidence.T @ incidence + len(members) * eye_array(count)).tocsc()
    return np.argsort(spilu(graph, drop_tol=1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).perm_c)


@kernel
def _fill(link_starts: Ints, links: Ints, ends: Ints, columns: Ints) -> None:
    """Walk each column's subtree of the elimination tree (Liu 1990), advancing `ends` for every entry.

    The entries are written to `columns`, unless that is empty.
    """
    above, visited = np.full(len(ends), -1), np.full(len(ends), -1)
    for column in range(len(ends)):
        visited[column] = column
        for link in range(link_starts[column], link_starts[column + 1]):
            place = links[link]
            while visited[place] != column:
                visited[place] = column
                if len(columns):
                    columns[ends[place]] = column
                ends[place] += 1
                if above[place] < 0:
                    above[place] = column
                place = above[place]
