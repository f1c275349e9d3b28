"""Reading and encoding tables."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import bayesloom as bl
from benchmarks.harness import CORPUS, case, duration, timed


def _rows(kind: str) -> pl.DataFrame:
    if kind == "categories":
        return bl.sample(bl.load(CORPUS / "networks/alarm.bif.gz"), 100_000)
    if kind == "numbers":
        return pl.DataFrame(np.random.default_rng(0).normal(size=(100_000, 20)).round(6))
    return pl.read_csv(CORPUS / "tables/adult-train.csv.gz")


@case("From a 1 GB CSV file to a Dataset", ["categories", "numbers", "mixed"])
def csv(kind):
    """`as_dataset`, which infers kinds and states, against `polars.read_csv`. The rows repeat a sample of
    alarm, normal numbers, or the adult table. The target is at most 1.5 times as long."""
    rows = _rows(kind)
    header, _, body = rows.write_csv().encode().partition(b"\n")
    copies = round(1e9 / len(body))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with path.open("wb") as file:
            file.writelines([header, b"\n", *[body] * copies])
        theirs, length = timed(lambda: len(pl.read_csv(path)))
        ours, data = timed(lambda: bl.as_dataset(path))
    assert data.rows == length == copies * len(rows)
    for name in data.variables.continuous.names:
        assert np.array_equal(data.column(name)[-len(rows) :], rows[name])
    for variable in data.variables.discrete:
        cells = np.array([*map(str, variable.states), "?"])[data.column(variable.name)[-len(rows) :]]
        assert cells.tolist() == rows[variable.name].cast(pl.String).to_list()
    return {"Bayesloom": duration(ours), "Polars": duration(theirs), "times as long": f"{ours / theirs:.2f}"}
