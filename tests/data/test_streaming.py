"""Files too large for memory give the same results as a frame."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bayesloom as bl
from bayesloom.data import opening
from bayesloom.data.frames import to_frame
from bayesloom.data.streaming import Chunked
from bayesloom.stats.counts import count
from tests.data.partitioned import FISH, assert_learns_alike, parts, saved, table


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(opening, "_SHARE_IN_MEMORY", 20_000 / bl.settings.memory_limit)


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_streamed_source_equals_the_dataset(tmp_path, extension):
    frame = table(gaps=0.1, numbers=True).with_columns(weight=np.arange(6000) % 7)
    source = bl.open_table(saved(frame, tmp_path, extension), weights="weight")
    data = bl.as_dataset(frame, weights="weight")
    assert isinstance(source, Chunked) and source.variables == data.variables
    assert (source.rows, source.total_weight, source.gaps) == (data.rows, data.total_weight, data.gaps)
    family = [["Drought", "Rainfall"]]
    assert np.array_equal(count(source, family), count(data, family))
    for most in (100, 10_000):
        assert_frame_equal(to_frame(source.subsample(most, 3)), to_frame(data.subsample(most, 3)))
    assert bl.as_dataset(tmp_path).rows == 6000


def test_learners_agree_with_memory(tmp_path):
    assert_learns_alike(lambda frame: saved(frame, tmp_path, "parquet"))


@pytest.mark.parametrize("name", ["NaiveBayes", "TAN", "AODE"])
def test_classifiers_agree_with_memory(tmp_path, name):
    frame = table(numbers=True)
    streamed, whole = (
        getattr(bl, name)().fit(rows, "RiverFlow") for rows in (saved(frame, tmp_path, "csv"), frame)
    )
    cases = frame.drop("RiverFlow")[:200]
    np.testing.assert_allclose(streamed.predict_proba(cases), whole.predict_proba(cases), atol=1e-9)


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_rows_are_answered_in_order(tmp_path, extension):
    frame = table(gaps=0.2)[:-1]
    bl.query_rows(
        FISH, saved(frame, tmp_path, extension), "Drought", out=(out := tmp_path / f"out.{extension}")
    )
    assert_frame_equal(bl.read_table(out), bl.query_rows(FISH, frame, "Drought"), abs_tol=1e-12)


def test_bad_files_are_named(tmp_path):
    with pytest.raises(bl.FormatError, match=r"No table file matches .*none-\*\.csv"):
        bl.fit(FISH, tmp_path / "none-*.csv")
    with pytest.raises(bl.FormatError, match=r"Cannot read .*none\.csv: No such file"):
        bl.fit(FISH, tmp_path / "none.csv")
    files, last = saved(table(), tmp_path, "parquet"), tmp_path / "part-12.parquet"
    with pytest.raises(bl.UnknownName, match=r"'Flood' in row 2000 of .*part-12"):
        bl.fit(FISH, files)
    whole = last.read_bytes()
    for damaged in (whole[:-20], whole[:4] + bytes(200) + whole[204:]):
        last.write_bytes(damaged)
        with pytest.raises(bl.FormatError, match=r"Cannot read .*part-12"):
            bl.learn(files)
    parts(table())[0].select(pl.exclude("Drought")).write_parquet(last)
    with pytest.raises(bl.DataError, match=r"part-12.* differ .*part-8.*'Drought'"):
        bl.learn(files)
