import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesloom as bl
from tests.support import enumerated, full_joint, random_network

COPY = bl.BayesNet([bl.Table("A", ["x", "y"], [0.3, 0.7]), bl.Table("B", ["x", "y"], [[1, 0], [0, 1]], "A")])


def cases_with_gaps(net, rows, seed):
    rng = np.random.default_rng(seed)
    return [
        {x: state if rng.random() < 0.5 else None for x, state in row.items()}
        for row in bl.sample(net, rows).to_dicts()
    ]


def known(case, without=None):
    return {name: state for name, state in case.items() if state is not None and name != without}


@pytest.mark.parametrize("seed", range(4))
def test_each_row_against_enumeration(seed):
    net = random_network(seed, zeros=0.2)
    cases = cases_with_gaps(net, 150, seed)
    answers, filled = bl.query_rows(net, pl.DataFrame(cases), "V2"), bl.impute(net, pl.DataFrame(cases))
    assert answers.columns == [*(f"V2={state}" for state in net["V2"].states), "log_evidence"]
    for case, (*beliefs, log_evidence), completed in zip(
        cases, answers.rows(), filled.to_dicts(), strict=True
    ):
        assert np.allclose(beliefs, enumerated(net, ["V2"], known(case, "V2")))
        assert math.exp(log_evidence) == pytest.approx(full_joint(net, known(case, "V2")).sum())
        assert completed | known(case) == completed
        assert net.probability(completed) == pytest.approx(full_joint(net, known(case)).max())


def test_an_impossible_row_harms_no_other():
    table = pl.DataFrame({"A": ["x", "x", None, "y"], "B": ["x", "y", "y", "x"]})
    with pytest.warns(bl.BayesloomWarning, match="2 of the 4 rows") as warnings:
        answers = bl.query_rows(COPY, table)
    assert len(warnings) == 1
    assert answers["A=x"].to_list() == [1, None, 0, None]
    assert answers["log_evidence"].to_list() == pytest.approx(
        [math.log(0.3), -math.inf, math.log(0.7), -math.inf]
    )
    with pytest.warns(bl.BayesloomWarning):
        assert bl.impute(COPY, table).rows() == [("x", "x"), ("x", "y"), ("y", "y"), ("y", "x")]


def test_a_pandas_frame_comes_back_with_its_index():
    answers = bl.query_rows(
        COPY, pd.DataFrame({"B": ["y", None], "note": [1, 2]}, index=[7, 5]), "A", keep=True
    )
    assert (answers.index.tolist(), answers["note"].tolist()) == ([7, 5], [1, 2])
    assert answers["A=x"].tolist() == pytest.approx([0, 0.3])


def test_imputing_keeps_the_raw_numbers_of_a_binned_column():
    size = bl.Table("Size", ["small", "large"], [[0.9, 0.1], [0.2, 0.8]], "A", edges=[0, 10, 30])
    filled = bl.impute(COPY.with_nodes(size), pl.DataFrame({"A": ["x", "y"], "Size": [3.25, None]}))
    assert filled["Size"].to_list() == [3.25, 20]
