import json

import pytest
from sklearn.naive_bayes import GaussianNB

import bayesloom as bl


def test_only_our_fitted_classifiers_are_saved(tmp_path):
    for classifier, message in ((bl.TAN(), "not fitted"), (GaussianNB(), "pickle")):
        with pytest.raises(bl.FormatError, match=message):
            bl.save(classifier, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.update(classifier="Popen"),
        lambda state: state["options"].update(colour="red"),
        lambda state: state["fitted"].pop("density_"),
        lambda state: state["fitted"].update(classes_={"$array": ["int64", [3], [0, 1, 2]]}),
        lambda state: state["fitted"]["density_"]["Gaussians"]["variables"]["variables"].pop(),
        lambda state: state["fitted"]["density_"]["Gaussians"].update(form="diagonal"),
    ],
)
def test_a_damaged_classifier_is_refused(tmp_path, damage):
    bl.save(
        bl.GaussianBayes().fit([[0.5, 1], [2, 0.1], [3, 4], [1, 5]], [0, 0, 1, 1]),
        path := tmp_path / "model.json",
    )
    document = json.loads(path.read_text())
    damage(document["state"])
    path.write_text(json.dumps(document))
    with pytest.raises(bl.FormatError, match="no valid classifier"):
        bl.load(path)
