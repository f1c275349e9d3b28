"""bayesloom classify"""

from dataclasses import replace
from typing import Annotated, Any

from typer import Option

import bayesloom as bl
from bayesloom.cli.arguments import JsonOption, LossOption, SeedOption
from bayesloom.cli.tables import TableArgument, reads_table
from bayesloom.cli.terminal import print_json, print_rows, say
from bayesloom.runtime.files import extension

_MODELS = (
    "A saved classifier, or auto, naive, tan, ban, multinet, gbn, aode, kdb, gaussian, robust or text, "
    "with any options as in kdb:k=3. Repeat to compare several."
)


@reads_table
def classify(
    data: TableArgument,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="NAME", help="The column of classes.")
    ] = None,
    models: Annotated[list[str] | None, Option("--model", "-m", metavar="MODEL", help=_MODELS)] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Where to save the classifier or the predictions."),
    ] = None,
    predict: Annotated[
        str | None, Option(metavar="TABLE", help="Rows to classify after training on DATA.")
    ] = None,
    loss: LossOption = None,
    folds: Annotated[int, Option(min=2, help="The number of folds in a comparison.")] = 5,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Compare classifiers by cross-validation; train one (-o MODEL.json); or predict (-m MODEL.json, --predict)."""
    from bayesloom.classifiers.catalog import classifier_named

    reading: Any = data
    saved = [name for name in models or () if extension(name) == ".json"]
    if len(models or ()) > 1 and (saved or output or predict):
        raise bl.OptionError("Several models can only be compared, by name. To train or predict, give one.")
    if loss and not (saved or predict):
        raise bl.OptionError(
            "--loss chooses actions when predicting, so it needs --predict or a saved classifier."
        )
    if saved:
        if predict:
            raise bl.OptionError("A saved classifier predicts the rows of DATA, so it takes no --predict.")
        _opened(saved[0]).predict_rows(reading, loss=loss, out=output or "-", keep=True)
        return
    if target is None:
        raise bl.OptionError(
            "Name the column of classes with --target, or give a saved classifier with --model."
        )
    if not (output or predict):
        names = models or ["auto", "naive", "tan"]
        _compare({name: classifier_named(name) for name in names}, reading, target, folds, seed, as_json)
        return
    if not predict and extension(output or "") != ".json":
        raise bl.OptionError(
            f"A classifier is saved as .json, not as {output}. For predictions, add --predict."
        )
    classifier = classifier_named(models[0] if models else "auto").fit(reading, target)
    if predict:
        new = replace(reading, table=predict, kinds={})
        classifier.predict_rows(new, loss=loss, out=output or "-", keep=True)
    else:
        bl.save(classifier, str(output))
        say(f"Saved a {type(classifier).__name__} with {len(classifier.classes_)} classes to {output}.")


def _opened(path: str) -> Any:
    if not hasattr(model := bl.load(path), "predict_rows"):
        raise bl.OptionError(f"{path} holds no classifier. For a network, use the command predict.")
    return model


def _compare(
    classifiers: dict[str, Any], reading: Any, target: str, folds: int, seed: int, as_json: bool
) -> None:
    from bayesloom.classifiers.validation import cross_validate

    kinds = {name: kind for name, kind in reading.kinds.items() if kind != "ignore" and name != target}
    table = bl.Reading(bl.read_table(reading), kinds=kinds, case=reading.case)
    verdicts = {
        name: cross_validate(model, table, target, folds, seed) for name, model in classifiers.items()
    }
    if as_json:
        print_json({name: v._asdict() | {"confusion": v.confusion.tolist()} for name, v in verdicts.items()})
        return
    scores = ([name, f"{v.accuracy:.2%}", f"{v.log_loss:.4f}"] for name, v in verdicts.items())
    print_rows([["model", "accuracy", "log loss"], *scores])
    for name, verdict in verdicts.items():
        print()
        counts = ([label, *row] for label, row in zip(verdict.classes, verdict.confusion, strict=True))
        print_rows([[f"{name}: true \\ predicted", *verdict.classes], *counts])
