import sys

import pytest

import bayesloom as bl

FISH = bl.example("fish")


def test_networks_beliefs_and_marginals_show_as_pictures():
    beliefs = bl.query(FISH, {"FishAbundance": "High"})
    normal = bl.query(bl.BayesNet([bl.Gaussian("X", 1, 16)]))["X"]
    for value, shown in [
        (FISH, "57.8%"),
        (beliefs, "30.1%"),
        (beliefs["Drought"], "69.9%"),
        (normal, "1 ± 4"),
    ]:
        bundle = value._repr_mimebundle_()
        assert shown in bundle["image/svg+xml"] and bundle["text/plain"] == repr(value)


def test_tables_and_factors_show_as_html_with_their_names_as_text():
    table = bl.Table("<b>", ["<i>", "no"], {"<u>": [0.25, 0.75]}, parents="<script>")
    for value in (table, bl.Factor({"<script>": ["<i>", "no"]}, [0.25, 3])):
        html = value._repr_mimebundle_()["text/html"]
        assert "&lt;script&gt;" in html and ">0.25<" in html
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>", "<script>"))


@pytest.mark.parametrize(
    "value",
    [
        bl.BayesNet(bl.Table(f"V{number}", ["a"], [1]) for number in range(200)),
        bl.FactorGraph([bl.Factor("A", [0, 0])]),
        bl.Gaussian("X", 0, 1),
    ],
)
def test_what_has_no_good_picture_shows_its_repr(value):
    assert value._repr_mimebundle_() == {"text/plain": repr(value)}


def test_without_the_extra_the_repr_shows_and_draw_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert FISH._repr_mimebundle_() == {"text/plain": repr(FISH)}
    with pytest.raises(bl.MissingExtra, match=r"\.\[plot\]"):
        bl.draw(FISH)
