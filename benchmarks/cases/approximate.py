"""Belief propagation, sampling and the method "auto"."""

import gzip
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyagrum

import bayesloom as bl
from bayesloom.formats.uai_queries import load_evidence
from benchmarks.cases.exact import NETWORKS, both, evidence_sets, path_of
from benchmarks.harness import (
    CORPUS,
    case,
    duration,
    peak_memory,
    peer_python,
    ratio,
    rscript,
    run_json,
    timed,
    versus,
)

SWEEPS = {"method": "loopy", "schedule": "parallel", "max_iterations": 50, "tolerance": 0}
PROBLEMS = {f"{path.stem} ({path.parent.name})": path for path in sorted(CORPUS.glob("uai/*/*.uai"))}


def random_grid(item):
    """Random unary weights, and one shared table that favours agreement, for an item like "64x64x16"."""
    shape, random = tuple(map(int, item.split()[0].split("x"))), np.random.default_rng(0)
    pairwise = np.exp(0.5 * np.eye(shape[2]) + 0.1 * random.normal(size=(shape[2], shape[2])))
    return np.exp(random.normal(size=shape)), pairwise


def with_threads(count, work):
    before, bl.settings.threads = bl.settings.threads, count
    try:
        return timed(work, budget=1)[0]
    finally:
        bl.settings.threads = before


def for_pyagrum(net, evidence):
    return {name: net[name].variable.code(state) for name, state in evidence.items()}


def posteriors(engine, net):
    return np.concatenate([engine.posterior(name).toarray() for name in net])


@case(
    "Belief propagation on grids",
    [f"{grid} {kind}" for grid in ("200x200x2", "64x64x16") for kind in ("sum", "max")],
)
def grids(item):
    """Fifty undamped parallel sweeps on a grid of rows × columns × states, against PGMax compiled by `jax.jit`.

    Our time is a whole `query` or `most_probable`; PGMax's leaves out building, compiling and decoding. The beliefs or
    max-marginals agree to 0.0001. Building is `grid_field` and the preparation that a first query adds.
    """
    unary, pairwise = random_grid(item)
    maximise, grid = item.endswith("max"), bl.grid_field(unary, pairwise)
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "grid.npz"), Path(folder, "beliefs.npy")
        np.savez(given, unary=unary, pairwise=pairwise)
        script = Path(__file__).with_name("_pgmax.py")
        peer = run_json([peer_python("pgmax"), str(script), str(given), str(answer), str(1 - maximise)])
        theirs = np.load(answer)
    ask = bl.most_probable if maximise else bl.query
    seconds, result = timed(lambda: ask(grid, **SWEEPS), budget=1.5)
    if maximise:
        logs = np.array([list(row.values()) for row in bl.max_marginals(grid, **SWEEPS).values()])
        ours = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
    else:
        ours = result.probabilities
    assert np.abs(ours.ravel() - theirs.ravel()).max() < 1e-4
    building = timed(lambda: bl.query(bl.grid_field(unary, pairwise), **SWEEPS | {"max_iterations": 1}))[0]
    return versus(seconds, {"PGMax": peer["sweeps"]}) | {
        "building": duration(building),
        "PGMax building": duration(peer["building"]),
        "building ratio": ratio(peer["building"], building),
    }


@case("Belief propagation: threads and scale", ["64x64x16", "200x200x2", "500x500x2", "1000x1000x2"])
def scale(item):
    """Fifty parallel sum-product sweeps, as a whole `query`. The peak is that of a fresh process."""
    grid = bl.grid_field(*random_grid(item))
    one, two = (with_threads(count, lambda: bl.query(grid, **SWEEPS)) for count in (1, 2))
    rows, columns, states = shape = tuple(map(int, item.split("x")))
    field = f"bl.grid_field(np.random.default_rng(0).random({shape}), 1 + np.eye({states}))"
    _, peak = peak_memory(f"import numpy as np\nbl.query({field}, **{SWEEPS})")
    return {
        "one thread": duration(one),
        "two threads": duration(two),
        "gain": ratio(one, two),
        "for each edge and sweep": f"{two / 50 / (2 * rows * columns - rows - columns) * 1e9:.1f} ns",
        "peak memory": f"{peak / 1e6:.0f} MB",
    }


@case("Loopy propagation on networks", NETWORKS)
def loopy(name):
    """The time of an iteration, with some leaves observed, against pyAgrum's `LoopyBeliefPropagation`.

    Each side's whole call is divided by its iterations: up to 1,000, or as many as pyAgrum makes in 0.3 s.
    The errors are the mean absolute ones against exact inference, ours with default options.
    """
    net, peer = both(name)
    [evidence] = evidence_sets(net, "leaves", 1)
    engine = pyagrum.LoopyBeliefPropagation(peer)
    engine.setEvidence(for_pyagrum(net, evidence))
    engine.setEpsilon(0), engine.setMinEpsilonRate(0), engine.setMaxIter(1000), engine.setMaxTime(0.3)
    theirs = timed(engine.makeInference, budget=0, warm=False)[0] / engine.nbrIterations()
    options = SWEEPS | {"max_iterations": 1000}
    ours, _ = timed(lambda: bl.query(net, evidence, **options), budget=0.05)
    whole, beliefs = timed(lambda: bl.query(net, evidence, method="loopy"), budget=0.05)
    exact = bl.query(net, evidence).probabilities
    error, peer_error = (
        np.abs(found - exact).mean() for found in (beliefs.probabilities, posteriors(engine, net))
    )
    assert not beliefs.converged or error < max(0.02, 1.5 * peer_error)
    return versus(ours / 1000, {"pyAgrum": theirs}) | {
        "default query": f"{duration(whole)}, {beliefs.iterations} iterations"
        + ", unsettled" * (not beliefs.converged),
        "error": f"{error:.1e}",
        "pyAgrum error": f"{peer_error:.1e}",
    }


@case("Forward sampling", ["alarm", "hailfinder", "hepar2", "pathfinder", "andes"])
def forward(name):
    """100,000 cases into a frame, against bnlearn's `rbn`. Both sides' frequencies match the exact marginals."""
    net, rows = bl.load(path_of(name)), 100_000
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "network.bif")
        plain.write_bytes(gzip.decompress(path_of(name).read_bytes()))
        peer = rscript(
            f'net <- read.bif("{plain}"); times <- 1:4; '
            f"for (i in times) times[i] <- system.time(cases <- rbn(net, {rows}))[[3]]; "
            'cat("[", min(times), ",", paste(sapply(cases, function(x) mean(as.integer(x) == 1)), collapse=","), "]")'
        )
    seconds, cases = timed(lambda: bl.sample(net, rows))
    exact = [marginal.probabilities[0] for marginal in bl.query(net).values()]
    ours = [(cases[node.name] == node.states[0]).mean() for node in net.nodes]
    assert np.abs(np.array([ours, peer[1:]]) - exact).max() < 0.01
    return versus(seconds, {"bnlearn": peer[0]})


def peer_sampling(kind, net, peer, evidence, seconds):
    """The seconds that one of pyAgrum's samplers really took, its samples, and its marginals."""
    engine = kind(peer)
    engine.setEvidence(for_pyagrum(net, evidence))
    engine.setEpsilon(0), engine.setMinEpsilonRate(0), engine.setMaxIter(10**9), engine.setMaxTime(seconds)
    taken = timed(engine.makeInference, budget=0, warm=False)[0]
    return taken, engine.nbrIterations(), posteriors(engine, net)


@case("Likelihood weighting", ["alarm", "hailfinder", "hepar2", "win95pts", "pathfinder", "andes"])
def weighting(name):
    """The time of a sample, with some leaves observed, against pyAgrum's `WeightedSampling`.

    Our whole `query` for 100,000 samples counts, with the making of its proposal; pyAgrum runs for 0.5 s.
    """
    net, peer = both(name)
    [evidence] = evidence_sets(net, "leaves", 1)
    taken, samples, theirs = peer_sampling(pyagrum.WeightedSampling, net, peer, evidence, 0.5)
    seconds, beliefs = timed(lambda: bl.query(net, evidence, method="weighting", samples=100_000), budget=0.2)
    exact = bl.query(net, evidence).probabilities
    error, peer_error = (np.abs(found - exact).mean() for found in (beliefs.probabilities, theirs))
    assert error < min(0.005, peer_error)
    return versus(seconds / 100_000, {"pyAgrum": taken / samples})


@case("Likelihood weighting under unlikely evidence", ["andes", "pathfinder"])
def unlikely(name):
    """Mean absolute errors after one second each, averaged over three sets of evidence.

    Each set is the least likely of 1,000 sampled cases, cut down to 20 leaves. pyAgrum's figure is the better
    of `WeightedSampling` and `LoopyWeightedSampling`.
    """
    net, peer = both(name)
    leaves, errors, logs = [node for node in net if not net.dag.children(node)], [], []
    for seed in range(3):
        cases = bl.sample(net, 1000, seed=seed).select(np.random.default_rng(seed).choice(leaves, 20, False))
        evidence = cases.row(bl.query_rows(net, cases, targets=[])["log_evidence"].arg_min(), named=True)
        exact = bl.query(net, evidence)
        bl.query(net, evidence, method="weighting", samples=100)
        found = [bl.query(net, evidence, method="weighting", samples=10**12, time_limit=1).probabilities]
        for kind in (pyagrum.WeightedSampling, pyagrum.LoopyWeightedSampling):
            found.append(peer_sampling(kind, net, peer, evidence, 1)[2])
        errors.append(np.abs(found - exact.probabilities).mean(axis=1))
        logs.append(exact.log_evidence / math.log(10))
    ours, *theirs = np.mean(errors, axis=0)
    return {
        "log10 evidence": ", ".join(f"{log:.1f}" for log in logs),
        "Bayesloom": f"{ours:.1e}",
        "pyAgrum": f"{min(theirs):.1e}",
        "ratio": ratio(min(theirs), ours),
    }


def solve(item):
    """Answer one UAI problem, and print how it went as JSON. This runs in a process of its own."""
    path, start = PROBLEMS[item], time.perf_counter()
    model = bl.load(path)
    evidence = load_evidence(f"{path}.evid", model)
    published = {
        kind: list(map(float, file.read_text().split()[1:]))
        for kind in ("MAR", "PR", "MAP")
        if (file := Path(f"{path}.{kind}")).exists()
    }
    if "MAP" in published:
        answer = bl.most_probable(model, evidence, method="auto", time_limit=55)
        states = dict(zip(model, map(int, published["MAP"][-len(model) :]), strict=True))
        found, given = answer.log_probability, bl.query(model, states, targets=[]).log_evidence
        row = {"log10 value": found / math.log(10), "published": given / math.log(10)}
    else:
        answer = bl.query(model, evidence, method="auto", time_limit=55)
        row = {"log10 value": answer.log_evidence / math.log(10), "published": published["PR"][-1]}
    if "MAR" in published:
        counts = model.variables.state_starts[:-1] + np.arange(len(model))  # each row begins with its length
        marginals = np.delete(published["MAR"][-len(answer.probabilities) - len(model) :], counts)
        row["error"] = np.abs(answer.probabilities - marginals).mean()
    peak = [line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line]
    print(
        json.dumps(
            row | {"method": answer.method, "seconds": time.perf_counter() - start, "kB": int(peak[0])}
        )
    )


@case('The UAI 2014 problems by "auto"', PROBLEMS)
def uai(item):
    """`query` or `most_probable` with `method="auto", time_limit=55`, in a fresh process, loading included.

    The value is the partition function, or for a MAP problem the assignment's weight, where higher is better.
    The error is the mean absolute difference from the published marginals. The published answers to
    relational_3 cannot belong to its file: with every table at its largest entry, the value would be 592.3.
    """
    row = run_json([sys.executable, "-c", f"from benchmarks.cases.approximate import solve; solve({item!r})"])
    return {
        "method": row["method"],
        "time": duration(row["seconds"]),
        "peak memory": f"{row['kB'] / 1e3:.0f} MB",
        "log10 value": f"{row['log10 value']:.4f}",
        "published": f"{row['published']:.4f}",
        "marginal error": f"{row['error']:.1e}" if "error" in row else "",
    }
