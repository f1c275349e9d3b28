"""Exact inference in Gaussian and mixed networks, and which columns to cut into bins."""

import functools
import json
import math
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import bayesloom as bl
from bayesloom.inference.rows import row_beliefs
from benchmarks.harness import CORPUS, case, duration, peak_memory, timed, versus

NETWORKS = ["ecoli70", "magic-niab", "magic-irri", "arth150"]


def with_peers(name):
    """A corpus network, and for each peer a function from evidence to the others' means and variances."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork
    from pyagrum import clg

    net = bl.load(CORPUS / "networks" / "gaussian" / f"{name}.json")
    pgm, gum = LinearGaussianBayesianNetwork(), clg.CLG()
    pgm.add_nodes_from(net)
    pgm.add_edges_from(net.dag.arcs)
    for node in net.nodes:
        slopes, deviation = [float(weight) for weight in node.weights.values()], math.sqrt(node.variance)
        pgm.add_cpds(
            LinearGaussianCPD(node.name, [float(node.intercept), *slopes], deviation, list(node.weights))
        )
        gum.add(clg.GaussianVariable(node.name, float(node.intercept), deviation))
    for parent, child in net.dag.arcs:
        if weight := float(net[child].weights[parent]):
            gum.addArc(parent, child, weight)
    engine = clg.CLGVariableElimination(gum)

    def pgmpy(evidence):
        names, means, covariance = pgm.predict_probability(pd.DataFrame([evidence]))
        return dict(zip(names, zip(means[0], covariance.diagonal(), strict=True), strict=True))

    def pyagrum(evidence):
        """One joint posterior is far quicker than an elimination for each variable."""
        engine.eraseAllEvidence()
        engine.updateEvidence(evidence)
        form = engine.canonicalPosterior([x for x in net if x not in evidence], normalized=False)
        ids, means, covariance = form.toGaussian()
        return dict(
            zip(map(gum.name, ids), zip(means[:, 0], covariance.diagonal(), strict=True), strict=True)
        )

    return net, {"pgmpy": pgmpy, "pyAgrum": pyagrum}


def gappy(net, rows, share):
    frame = bl.sample(net, rows).to_pandas()
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def agree(ours, theirs):
    np.testing.assert_allclose([ours[name] for name in theirs], list(theirs.values()), rtol=1e-4, atol=1e-4)


@case("Gaussian networks: all marginals", NETWORKS)
def marginals(name):
    """The time for one query, over 20 sets of evidence on about a fifth of the nodes.

    It includes reading every unobserved node's mean and variance from the answer.
    """
    net, peers = with_peers(name)
    cases = [row.dropna().to_dict() for _, row in gappy(net, 20, 0.8).iterrows()]

    def ours(evidence):
        return {x: (m.mean, m.variance) for x, m in bl.query(net, evidence).items() if x not in evidence}

    seconds, answers = timed(lambda: [ours(evidence) for evidence in cases], 0.2)
    times = {}
    for peer, ask in peers.items():
        times[peer], theirs = timed(lambda ask=ask: [ask(evidence) for evidence in cases], 0.2)
        for pair in zip(answers, theirs, strict=True):
            agree(*pair)
    return versus(seconds / len(cases), {peer: time / len(cases) for peer, time in times.items()})


@case("Gaussian networks: 10,000 rows with varied gaps", NETWORKS)
def rows(name):
    """`query_rows` on a frame with 30% of its cells empty at random.

    The peers take one pattern of gaps at a time, and every row has its own. They are timed on the first 50
    rows, and that time is multiplied by 200.
    """
    net, peers = with_peers(name)
    frame = gappy(net, 10_000, 0.3)
    seconds, answer = timed(lambda: bl.query_rows(net, frame), 0.3)
    cases, times = [row.dropna().to_dict() for _, row in frame.head(50).iterrows()], {}
    for peer, ask in peers.items():
        time, theirs = timed(lambda ask=ask: [ask(evidence) for evidence in cases], 0, warm=False)
        times[peer] = time * len(frame) / len(cases)
        for row, moments in enumerate(theirs):
            agree({x: (answer[f"{x}.mean"][row], answer[f"{x}.variance"][row]) for x in moments}, moments)
    return versus(seconds, times)


SHAPES = {
    "chain": "range(max(i - 1, 0), i)",
    "three of the last 30": "random.sample(range(max(i - 30, 0), i), min(i, 3))",
    "100 × 100 grid": "[i - 1] * (i % 100 > 0) + [i - 100] * (i >= 100)",
    "two of all earlier": "random.sample(range(i), min(i, 2))",
}


@case("Gaussian networks of 10,000 nodes", SHAPES)
def large(shape):
    """A fresh process builds a network whose nodes have these parents, and finds all marginals.

    A tenth of the nodes are observed. The check is that the last node's mean follows from its parents'.
    """
    seconds, peak = peak_memory(f"""
import random
random.seed(0)
weights = [{{f"X{{j}}": random.uniform(-0.6, 0.6) for j in {SHAPES[shape]}}} for i in range(10_000)]
net = bl.BayesNet(bl.Gaussian(f"X{{i}}", 0, 1, own) for i, own in enumerate(weights))
beliefs = bl.query(net, {{f"X{{i}}": random.gauss(0, 1) for i in range(5, 10_000, 10)}})
last = sum(weight * beliefs[parent].mean for parent, weight in weights[-1].items())
assert abs(beliefs["X9999"].mean - last) < 1e-9 and beliefs["X9999"].variance > 1 - 1e-9
""")
    return {"time": duration(seconds), "peak memory": f"{peak / 1e6:.0f} MB"}


NUMERIC_TABLES = [
    *["adult-train", "australian", "cleve", "crx", "diabetes", "german", "glass", "heart", "hepatitis"],
    *["iris", "letter", "satimage", "segment", "shuttle", "vehicle", "waveform"],
]
LEARNERS = {
    "all Gaussian": lambda data: bl.learn(
        data, kinds=dict.fromkeys(data.variables.continuous.names, "continuous")
    ),
    "all binned": lambda data: bl.learn(bl.discretise(data)),
    "default": bl.learn,
}


def table_of(name):
    """A corpus table, and the name of its class."""
    [path] = (CORPUS / "tables").glob(f"{name}.csv*")
    return path, json.loads((CORPUS / "tables" / "columns.json").read_text())[path.name]["target"]


@functools.cache
def held_out(name):
    """Each learner's accuracy and log loss."""
    path, target = table_of(name)
    data = bl.as_dataset(path).subsample(8000)
    truth, scores = data.column(target), {learner: [] for learner in LEARNERS}
    with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(truth, truth))
    for train, test in folds[: 1 if data.rows > 3000 else None]:
        for learner, learn in LEARNERS.items():
            net = learn(data.take(train))
            columns = row_beliefs(net, bl.as_dataset(data.take(test), net.variables), [target])
            beliefs = np.array([columns[f"{target}={state}"] for state in net[target].states])
            loss = -np.log(np.maximum(beliefs[truth[test], range(len(test))], 1e-6))
            scores[learner].append([np.mean(beliefs.argmax(axis=0) == truth[test]), loss.mean()])
    return np.array([np.mean(rows, axis=0) for rows in scores.values()])


@case("Which numeric columns to bin", [*NUMERIC_TABLES, "mean"])
def binning(name):
    """Accuracy and log loss of `learn`'s network on held-out classes, though it is not told the class.

    Five stratified folds, or the first of them for tables past 3,000 rows; at most 8,000 rows of each
    table. Probabilities count as at least 1e-6. The default rule's thresholds were chosen on these tables,
    so its figures are a little optimistic.
    """
    scores = np.mean([held_out(table) for table in (NUMERIC_TABLES if name == "mean" else [name])], axis=0)
    return {x: f"{accuracy:.1%}, {loss:.3f}" for x, (accuracy, loss) in zip(LEARNERS, scores, strict=True)}


@case("Mixed networks learned from tables", NUMERIC_TABLES)
def learned(name):
    """Exact answers from the network that `learn` makes by default; no peer infers exactly in these.

    The rows are the table's first 2,000 or fewer, with a fifth of their cells emptied at random. The check
    is that the first row's log evidence is the same alone.
    """
    path, _ = table_of(name)
    learning, net = timed(lambda: bl.learn(path), 0, warm=False)
    data, rng = bl.as_dataset(path, net.variables).take(slice(2000)), np.random.default_rng(0)
    data.codes[rng.random(data.codes.shape) < 0.2] = -1
    data.values[rng.random(data.values.shape) < 0.2] = np.nan
    prior, _ = timed(lambda: bl.query(net), 0.05)
    seconds, answer = timed(lambda: row_beliefs(net, data, None), 0.05)
    alone = row_beliefs(net, data.take(slice(1)), None)
    np.testing.assert_allclose(answer["log_evidence"][0], alone["log_evidence"])
    kinds = f"{len(net.variables.discrete)} + {len(net.variables.continuous)}"
    times = {"learn": learning, "query, no evidence": prior, "a row with gaps": seconds / data.rows}
    return {"discrete + Gaussian nodes": kinds} | {job: duration(time) for job, time in times.items()}
