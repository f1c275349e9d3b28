"""Drawing cases from a model."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

from bayesloom.data.dataset import Dataset
from bayesloom.errors import OptionError
from bayesloom.inference.evidence import Evidence
from bayesloom.inference.sampling.forward import forward_sample
from bayesloom.model.factor_graph import Model
from bayesloom.runtime.files import PathLike
from bayesloom.runtime.threads import spans


def sample(
    net: Model, n: int, *, evidence: Evidence | None = None, do: Evidence | None = None, seed: int = 0, out: PathLike | None = None
) -> Any:
    """Draw `n` cases."""
    from bayesloom.data.frames import to_frame

    return to_frame(forward_sample(net, n, seed))
