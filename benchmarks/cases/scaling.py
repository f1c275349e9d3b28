"""Tables larger than memory, and tables on a cluster."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

import bayesloom as bl
from benchmarks.harness import CORPUS, case, duration, peak_memory, ratio, timed

ALARM = CORPUS / "networks/alarm.bif.gz"
ROWS_PER_FILE = 1_000_000


@contextmanager
def _files(millions: int, column_type: object = None, gaps: float = 0) -> Iterator[str]:
    """The glob of Parquet files sampled from alarm, a million rows in each."""
    net = bl.load(ALARM)
    with tempfile.TemporaryDirectory() as folder:
        for index in range(millions):
            frame = bl.sample(net, ROWS_PER_FILE, seed=index)
            if gaps:
                rng = np.random.default_rng(index)
                frame = frame.select(
                    pl.when(pl.Series(rng.random(len(frame)) >= gaps)).then(name) for name in net
                )
            (frame.cast(column_type) if column_type else frame).write_parquet(
                Path(folder, f"part-{index}.parquet")
            )
        yield f"{folder}/part-*.parquet"


def _assert_near_alarm(net: bl.BayesNet) -> None:
    found, truth = bl.query(net), bl.query(bl.load(ALARM))
    assert max(abs(found[name][state] - truth[name][state]) for name in net for state in truth[name]) < 0.005


@case(
    "Streaming from Parquet",
    [*(f"{job}, {n} million" for job in ("fit", "predict") for n in (10, 100)), "learn, 20 million"],
)
def streaming(item):
    """A fresh process on rows of alarm, start-up included; `predict` asks for HYPOVOLEMIA and writes Parquet.
    The targets are 1 GB for `fit` and `predict`, in time linear in the rows, and 2 GB for `learn`."""
    job, size = item.split(", ")
    millions = int(size.split()[0])
    with _files(millions) as files:
        model, answers = (str(Path(files).with_name(name)) for name in ("net.json", "answers.parquet"))
        seconds, peak = peak_memory(
            {
                "fit": f"bl.save(bl.fit(bl.load({str(ALARM)!r}).dag, {files!r}), {model!r})",
                "learn": f"bl.save(bl.learn({files!r}), {model!r})",
                "predict": f"bl.query_rows(bl.load({str(ALARM)!r}), {files!r}, 'HYPOVOLEMIA', out={answers!r})",
            }[job]
        )
        if job == "predict":
            rows, mean = pl.scan_parquet(answers).select(pl.len(), pl.nth(0).mean()).collect().row(0)
            assert rows == millions * ROWS_PER_FILE and abs(mean - 0.2) < 0.005
        else:
            _assert_near_alarm(bl.load(model))
    return {
        "time": duration(seconds),
        "per million rows": duration(seconds / millions),
        "peak memory": f"{peak / 1e6:.0f} MB",
    }


@case("Streaming fit against reading", ["text, 10 million", "Enum, 10 million"])
def reading(item):
    """`fit` of alarm's graph to a glob of Parquet files with text or Enum columns, against
    `polars.read_parquet` on each file in turn. The target is at most 1.5 times as long."""
    kind, size = item.split(", ")
    dag = bl.load(ALARM).dag
    with _files(int(size.split()[0]), pl.String if kind == "text" else None) as files:
        paths = sorted(Path(files).parent.iterdir())
        theirs, rows = timed(lambda: sum(len(pl.read_parquet(path)) for path in paths))
        ours, net = timed(lambda: bl.fit(dag, files))
    assert net.report["rows"] == rows
    _assert_near_alarm(net)
    return {"fit": duration(ours), "reading": duration(theirs), "times as long": f"{ours / theirs:.2f}"}


@case("Dask workers", ["EM", "query_rows"])
def workers(item):
    """Rows of alarm with a fifth of the cells missing, in eight partitions on the workers: five plain EM
    iterations on two million, or the beliefs in HYPOVOLEMIA for eight million. Workers have one thread each.
    The targets: two are at least 1.6x one, and take at most 1.5 times as long as two threads of one process."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, wait

    net = bl.load(ALARM)
    with _files(2 if item == "EM" else 8, gaps=0.2) as files:
        frame = pl.read_parquet(files).to_pandas()

    def work(table):
        if item == "EM":
            with warnings.catch_warnings(action="ignore", category=bl.BayesloomWarning):  # stopped early
                fitted = bl.fit(net, table, max_iterations=5, tolerance=0, accelerate=False)
            return np.concatenate([node.probabilities.ravel() for node in fitted.nodes])
        means = bl.query_rows(net, table, "HYPOVOLEMIA").mean()
        return np.asarray(means if table is frame else means.compute())

    threads, expected = timed(lambda: work(frame), budget=5)
    seconds, size = {}, len(frame) // 8
    for count in (1, 2):
        options = {
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": None,
            "silence_logs": 50,
        }
        with LocalCluster(n_workers=count, **options) as cluster, Client(cluster) as client:
            pieces = client.scatter([frame[start : start + size] for start in range(0, len(frame), size)])
            wait(table := dd.from_delayed(pieces, meta=frame[:0]).persist())
            seconds[count], found = timed(lambda: work(table), budget=5)
        np.testing.assert_allclose(found, expected, atol=1e-9)
    return {
        "one worker": duration(seconds[1]),
        "two workers": duration(seconds[2]),
        "two threads": duration(threads),
        "two workers against one": ratio(seconds[1], seconds[2]),
        "times as long as threads": f"{seconds[2] / threads:.2f}",
    }
