"""Time compiled-knowledge in its own environment: python _circuits.py JOB.json"""

import json
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from ck.circuit_compiler import NamedCircuitCompiler
from ck.pgm import PGM
from ck.pgm_circuit import marginals_program
from ck.pgm_circuit.support.compile_circuit import compile_results
from ck.pgm_compiler import NamedPGMCompiler

job = json.loads(Path(sys.argv[1]).read_text())
model = PGM()
variables = {name: model.new_rv(name, len(node["states"])) for name, node in job["nodes"].items()}
for name, node in job["nodes"].items():
    table = np.moveaxis(np.array(node["table"]), -1, 0)
    function = model.new_factor(
        variables[name], *(variables[parent] for parent in node["parents"])
    ).set_sparse()
    for key in np.argwhere(table).tolist():
        function[tuple(key)] = float(table[tuple(key)])
# The default compiler gives an empty circuit for alarm, so take the smallest sound one of several.
names = ["FE_BEST_JOINTREE", "FE_MIN_WEIGHTED_FILL", "VE_MIN_WEIGHTED_FILL"]
circuit = min(
    (NamedPGMCompiler[name](model, const_parameters=True) for name in names),
    key=lambda circuit: circuit.circuit_top.circuit.number_of_operations or np.inf,
)
cases = [
    [variables[x][job["nodes"][x]["states"].index(state)] for x, state in case.items()]
    for case in job["cases"]
]

medians = []
for compiler in job["compilers"]:
    marginals_program.compile_results = partial(compile_results, compiler=NamedCircuitCompiler[compiler])
    program = marginals_program.MarginalsProgram(circuit)
    times = []
    for case in cases * 3:
        start = time.perf_counter()
        program.compute_conditioned(*case)
        times.append(time.perf_counter() - start)
    medians.append(statistics.median(times))
print(json.dumps({"seconds": min(medians), "last": np.concatenate(program.result_marginals).tolist()}))
