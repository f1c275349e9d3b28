"""Every method reaches rows only through picklable statistics, so it works on tables in parts."""

import pickle

import numpy as np
import pytest

import bayesloom as bl
from bayesloom.data.frames import to_frame
from bayesloom.data.opening import open_table
from tests.parameters.support import assert_close, mixed_network, with_gaps
from tests.support import random_network


@pytest.fixture
def in_parts(tmp_path, monkeypatch):
    """Stream a table from files of uneven size, and send each statistic and its result through pickle."""

    def opened(data):
        for number, (start, length) in enumerate([(0, 1000), (1000, 0), (1000, 1), (1001, data.rows)]):
            to_frame(data).slice(start, length).write_parquet(tmp_path / f"{number}.parquet")
        with monkeypatch.context() as small:
            small.setattr(bl.settings, "memory_limit", 100_000)
            source = open_table(tmp_path / "*.parquet", data.variables)
        assert not isinstance(source, bl.Dataset)
        plain = type(source).sum
        monkeypatch.setattr(type(source), "sum", lambda self, f: travelled(plain(self, travelled(f))))
        return source

    return opened


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("truth", [random_network(4), mixed_network()])
def test_fits_agree_to_rounding(truth, share, in_parts):
    data = with_gaps(truth, 3000, share)
    assert_close(bl.fit(truth, in_parts(data)), bl.fit(truth, data), rtol=1e-9)


def test_bounds_samplers_and_structural_em_agree(in_parts):
    jars = bl.example("jars")
    source = in_parts(data := with_gaps(jars, 3000, 0.1))
    np.testing.assert_allclose(bl.fit_bounds(jars, source)["Ball"], bl.fit_bounds(jars, data)["Ball"])
    for method in ("monte-carlo-em", "gibbs", "gaussian"):
        assert_close(bl.fit(jars, source, method=method, draws=60, chains=1), bl.fit(jars, data), atol=0.01)
    assert bl.shd(bl.learn(source), jars) == 0


def test_an_impossible_row_keeps_its_number(in_parts):
    copy = bl.BayesNet([bl.Table("A", [0, 1], [0.5, 0.5]), bl.Table("B", [0, 1], np.eye(2), "A")])
    data = with_gaps(copy, 3000, 0.1)
    data.codes[:, 2500] = 0, 1
    with pytest.raises(bl.DataError, match="Row 2,501"):
        bl.fit(copy, in_parts(data), fixed="B")
