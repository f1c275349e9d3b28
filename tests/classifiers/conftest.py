import numpy as np
import pandas as pd
import pytest

TABULAR = ["auto", "naive", "tan", "ban", "multinet", "gbn", "aode", "kdb", "gaussian", "robust"]


@pytest.fixture(params=TABULAR)
def name(request):
    """Each classifier of tables, by its name in the catalog."""
    return request.param


@pytest.fixture
def patients():
    """Text, numbers and gaps in 600 rows, and three classes."""
    rng = np.random.default_rng(0)
    ward = rng.integers(3, size=600)
    fever = rng.random(600) < 0.2 + 0.3 * ward
    heat = 36.5 + fever + 0.3 * ward + rng.normal(0, 0.4, 600)
    frame = pd.DataFrame(
        {
            "fever": np.where(fever, "yes", "no"),
            "cough": np.where(rng.random(600) < 0.1 + 0.5 * fever + 0.1 * ward, "dry", "none"),
            "heat": heat,
            "pulse": 10 * heat - 300 + 5 * ward + rng.normal(0, 4, 600),
            "visits": rng.binomial(4, 0.2 + 0.2 * ward),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.08), pd.Series(np.array(["a", "b", "c"])[ward], name="ward")
