"""The computation tree: what loopy propagation is really solving (Weiss 2000)."""

from collections import Counter, deque

from bayesloom.data.variable import Variable
from bayesloom.errors import OptionError, TooLarge
from bayesloom.inference.evidence import Evidence, read_evidence
from bayesloom.inference.query import as_model
from bayesloom.inference.reduction import problem_of
from bayesloom.inference.walks import incidence_of
from bayesloom.model.factor import Factor
from bayesloom.model.factor_graph import FactorGraph, Model

MOST_FACTORS = 100_000


def unwrap(model: Model, name: str, depth: int, evidence: Evidence | None = None) -> FactorGraph:
    """The tree of all walks of up to `depth` factors from a variable that never turn straight back.

    The exact marginal of its root, `name`, is the belief after `depth` parallel sweeps without damping.
    Further copies of X are named "X#2", "X#3" and so on. States that the evidence rules out are left out.

    >>> ring = bl.pairwise_field([[3, 1], [1, 1], [1, 2]], [(0, 1), (1, 2), (2, 0)], [[2, 1], [1, 2]])
    >>> tree = bl.unwrap(ring, "0", 2)
    >>> list(tree)
    ['0', '1', '2', '2#2', '1#2']
    >>> bl.query(tree)["0"], bl.query(ring, method="loopy", schedule="parallel", max_iterations=2)["0"]
    ({0: 0.6905, 1: 0.3095}, {0: 0.6905, 1: 0.3095})
    """
    model = as_model(model)
    if not model.discrete:
        raise OptionError("Only a discrete model can be unwrapped.")
    if not isinstance(depth, int) or depth < 0:
        raise OptionError(f"The depth must be a whole number from 0, not {depth!r}.")
    problem = problem_of(model, read_evidence(model, evidence))
    flat, incidence = problem.flat, incidence_of(problem.flat)
    factors: list[Factor] = []
    copies: Counter[str] = Counter()

    def copy_of(variable: int) -> Variable:
        if len(factors) >= MOST_FACTORS:
            raise TooLarge(f"The tree would have over {MOST_FACTORS:,} factors. Lower the depth.")
        if variable < len(model):
            source = model.variables.at(variable)
        else:
            source = Variable("(chain)", tuple(range(model.flat.cardinalities[variable])))
        copies[source.name] += 1
        label = source.name if copies[source.name] == 1 else f"{source.name}#{copies[source.name]}"
        copy = Variable(label, tuple(source.states[code] for code in problem.live_part([variable])[0]))
        factors.append(Factor([copy], problem.prior[slice(*problem.state_starts[variable : variable + 2])]))
        return copy

    root = model.variables.position(name)
    waiting = deque([(root, copy_of(root), -1, depth)])
    while waiting:
        variable, copy, came_from, left = waiting.popleft()
        sockets = incidence.sockets[incidence.starts[variable] : incidence.starts[variable + 1]]
        for factor in incidence.factors[sockets].tolist() if left else ():
            if factor != came_from:
                scope = {v: copy if v == variable else copy_of(v) for v in flat.scope(factor).tolist()}
                factors.append(Factor(scope.values(), flat.table(factor)))
                waiting.extend((v, other, factor, left - 1) for v, other in scope.items() if v != variable)
    return FactorGraph(factors)
