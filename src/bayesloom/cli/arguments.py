"""Arguments that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesloom as bl

ModelArgument = Annotated[str, Argument(metavar="MODEL", help="A model file, or a built-in example's name.")]
EvidenceOption = Annotated[
    list[str] | None,
    Option(
        "--evidence",
        "-e",
        metavar="NAME=STATE",
        help="An observation; repeat for more. NAME=a,b allows several states; NAME=a:0.8,b:0.2 weighs them.",
    ),
]
DoOption = Annotated[list[str] | None, Option(metavar="NAME=STATE", help="An intervention; repeat for more.")]
TargetsOption = Annotated[
    list[str] | None, Option("--target", "-t", metavar="NAME", help="A variable to report; repeat for more.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
SeedOption = Annotated[int, Option(min=0, help="The seed of any random choices.")]


def open_model(name: str) -> Any:
    """The model in a file or, for a bare name that is no file, the built-in example."""
    return bl.load(name) if Path(name).suffix or Path(name).exists() else bl.example(name)


def parse_evidence(model: Any, pairs: Iterable[str] | None) -> dict[str, Any]:
    """Read NAME=STATE pairs. Names and states may themselves hold "=", "," or ":"."""
    evidence: dict[str, Any] = {}
    for pair in pairs or ():
        splits = [(pair[:at].strip(), pair[at + 1 :]) for at, sign in enumerate(pair) if sign == "="]
        if not splits:
            raise bl.OptionError(f"Write {pair!r} as NAME=STATE.")
        name, text = next((split for split in splits if split[0] in model), splits[0])
        value = _observation(model.variables[name], text)
        if evidence.setdefault(name, value) != value:
            raise bl.OptionError(f"{name!r} is given twice. To allow several states, write {name}=a,b.")
    return evidence


def _observation(variable: Any, text: str) -> Any:
    parts = text.split(",")
    if not variable.discrete or variable.find(text) is not None:
        return text
    if variable.edges and ":" not in text and any(part not in variable.states for part in parts):
        return text  # perhaps a number with a decimal comma, which must not become two bins
    if all(":" in part and variable.find(part) is None for part in parts):
        return bl.Likelihood(dict(part.rsplit(":", 1) for part in parts))  # type: ignore[misc]
    return parts if len(parts) > 1 else text
