"""What every classifier owes scikit-learn."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from bayesloom.classifiers.catalog import CLASSIFIERS, classifier_named


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*CLASSIFIERS, "gaussian:covariance=shared", "text:variant=bernoulli"])
def test_passes_the_estimator_checks(name):
    results = check_estimator(classifier_named(name), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
