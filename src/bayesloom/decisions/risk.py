"""The action of least expected loss."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesloom.data.adapters import is_a
from bayesloom.data.columns import Labels
from bayesloom.data.dataset import MISSING, Dataset
from bayesloom.data.frames import frame_like, map_rows
from bayesloom.data.results import Answers
from bayesloom.data.variable import State
from bayesloom.decisions.classes import discrete_target, is_classifier
from bayesloom.decisions.loss import Loss
from bayesloom.errors import OptionError, unknown_variable
from bayesloom.inference.evidence import as_evidence
from bayesloom.inference.query import as_model, query
from bayesloom.inference.rows import flagging_impossible, row_beliefs
from bayesloom.model.factor_graph import Model
from bayesloom.runtime.arrays import Floats
from bayesloom.runtime.files import PathLike


class Decision(NamedTuple):
    """The best `action`, every action's expected loss, and the `probabilities` of the target's states."""

    action: State
    risks: dict[State, float]
    probabilities: dict[State, float]


def decide(
    model: Any,
    target: str | None = None,
    evidence: Any = None,
    *,
    loss: Any = None,
    abstain: float | None = None,
    out: PathLike | None = None,
    keep: bool = False,
) -> Any:
    """Choose the action of least risk, from a network or any fitted classifier with `predict_proba`.

    `loss` maps action to state to loss (see `Loss.of`); by default the actions are the target's states,
    and each mistake costs 1. `abstain` adds an action of that cost. A mapping as `evidence` is one case,
    and gives a `Decision`. A table gives a frame with `action`, a column `risk=ACTION` for each action and,
    from a network, `log_evidence`; `out` and `keep` are as for `query_rows`.

    >>> loss = {"rest": {"yes": 1, "no": 1}, "carry on": {"yes": 5, "no": 0}}
    >>> decision = bl.decide(bl.example("back_pain"), "Back", {"Ache": "yes"}, loss=loss)
    >>> decision.action, round(decision.risks["carry on"], 2)
    ('rest', 3.0)
    """
    if is_a(evidence, "pandas", "Series"):
        evidence = as_evidence(evidence)
    one_case = evidence is None or isinstance(evidence, Mapping)
    if one_case and (out is not None or keep):
        raise OptionError("`out` and `keep` are for a table; a mapping is one case, and gives one decision.")
    if is_classifier(model):
        if out is not None or keep:
            raise OptionError(
                "`out` and `keep` are for networks; a classifier's decisions come back as a frame."
            )
        if target in list(getattr(model, "feature_names_in_", ())):
            raise OptionError(
                f"A classifier decides only its class, and {target!r} is a feature. Pass its `network_` instead."
            )
        probabilities = np.asarray(
            model.predict_proba(_row_for(model, evidence or {}) if one_case else evidence)
        )
        states = np.asarray(model.classes_).tolist()
    else:
        model = as_model(model)
        states = list(discrete_target(model, target).states)
    table = Loss.of(loss, states, abstain)
    if one_case:
        if not is_classifier(model):
            probabilities = query(model, evidence, targets=target)[str(target)].probabilities[None]
        [chosen], [risks] = table.choose(probabilities)
        beliefs = dict(zip(states, probabilities[0].tolist(), strict=True))
        return Decision(table.actions[chosen], dict(zip(table.actions, risks.tolist(), strict=True)), beliefs)
    if is_classifier(model):
        return frame_like(evidence, _columns(table, probabilities))
    answer = partial(flagging_impossible, partial(_decided, model, str(target), table))
    return map_rows(evidence, model.variables, answer, out=out, keep=keep)


def _row_for(classifier: Any, case: Mapping[str, Any]) -> Any:
    import polars

    names = list(getattr(classifier, "feature_names_in_", case))
    for name in case:
        if name not in names:
            raise unknown_variable(name, names)
    return polars.DataFrame({name: [case.get(name)] for name in names})


def _columns(loss: Loss, probabilities: Floats) -> dict[str, Any]:
    chosen, risks = loss.choose(probabilities)
    codes = chosen.astype(np.int16)
    codes[np.isnan(risks[:, 0])] = MISSING
    columns = {f"risk={action}": risks[:, index] for index, action in enumerate(loss.actions)}
    return {"action": Labels(codes, loss.actions), **columns}


def _decided(model: Model, target: str, loss: Loss, data: Dataset) -> Answers:
    *beliefs, log_evidence = row_beliefs(model, data, [target]).values()
    return _columns(loss, np.array(beliefs).T) | {"log_evidence": log_evidence}
