import pytest

import bayesloom as bl


def test_each_kind_of_difference_is_listed():
    truth = bl.DAG("ABCDE", ["AC", "BC", "CD", "DE"])
    found = bl.compare_structures(bl.DAG("ABCDE", ["AC", "BC", "DC", "AE"]), truth)
    assert found == (3, 0.5, 0.5, [("D", "E")], [("A", "E")], [("C", "D")])


def test_nodes_must_agree():
    with pytest.raises(bl.ModelError, match="only one has 'C'"):
        bl.shd(bl.DAG("AB"), bl.DAG("ABC"))
