"""Fifty sweeps by PGMax, in its own environment: python _pgmax.py INPUT.npz OUTPUT.npy TEMPERATURE."""

import json
import sys
import time

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

given, temperature = np.load(sys.argv[1]), float(sys.argv[3])
unary, pairwise = np.log(given["unary"]), np.log(given["pairwise"])
rows, columns, states = unary.shape

start = time.perf_counter()
cells = vgroup.NDVarArray(num_states=states, shape=(rows, columns))
graph = fgraph.FactorGraph(variable_groups=cells)
edges = [[cells[i, j], cells[i, j + 1]] for i in range(rows) for j in range(columns - 1)]
edges += [[cells[i, j], cells[i + 1, j]] for i in range(rows - 1) for j in range(columns)]
graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=edges, log_potential_matrix=pairwise))
passing = infer.build_inferer(graph.bp_state, backend="bp")
arrays = passing.init(evidence_updates={cells: unary})
building = time.perf_counter() - start


@jax.jit
def beliefs_of(arrays):
    arrays = passing.run(arrays, num_iters=50, damping=0.0, temperature=temperature)
    return infer.get_marginals(passing.get_beliefs(arrays))[cells]


times = []
for _ in range(3):  # the first compiles
    start = time.perf_counter()
    beliefs = beliefs_of(arrays).block_until_ready()
    times.append(time.perf_counter() - start)
np.save(sys.argv[2], beliefs)
print(json.dumps({"building": building, "sweeps": min(times)}))
