import numpy as np
import pytest
from pydantic import TypeAdapter

import bayesloom as bl
from bayesloom.workbench.edits import Edit
from bayesloom.workbench.grids import from_grid, grid_of

NET = bl.BayesNet(
    [
        bl.Table("A", ["x", "y", "z"], [0.2, 0.3, 0.5]),
        bl.Table("Free", ["no", "yes"], [0.6, 0.4]),
        bl.Table("T", ["no", "yes"], [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]], "A"),
        bl.NoisyMax("M", ["yes", "no"], {"A": {"y": 0.5, "z": 0.8}, "T": {"yes": 0.3}}, leak=0.1),
        bl.Deterministic("D", ["no", "yes"], {"x": "no", "y": "yes", "z": "yes"}, "A"),
        bl.Gaussian("X", 1, 2),
        bl.Gaussian("G", [0, 1, 5], [1, 2, 3], {"X": 2}, "A"),
        bl.Poisson("P", [1, 2, 6], "A"),
    ]
)


def edited(net, edit, **fields):
    return TypeAdapter(Edit).validate_python({"edit": edit, **fields}).apply(net)


def summary(net, name, evidence=None):
    belief = bl.query(net, evidence)[name]
    return list(belief.values()) if net[name].states else [belief.mean, belief.variance]


@pytest.mark.parametrize("child", "TMDGP")
def test_a_new_arc_changes_no_belief_and_can_be_deleted_again(child):
    linked = edited(NET, "add_arc", parent="Free", child=child)
    unlinked = edited(linked, "delete_arc", parent="Free", child=child)
    assert "Free" in linked.dag.parents(child) and unlinked.dag == NET.dag
    assert summary(linked, child, {"Free": "yes"}) == pytest.approx(summary(NET, child))
    assert summary(unlinked, child) == pytest.approx(summary(NET, child))


def test_an_arc_between_numbers_is_a_weight():
    assert edited(NET, "delete_arc", parent="X", child="G")["G"].weights == {}
    wider = edited(edited(NET, "add_node", name="W"), "add_arc", parent="W", child="G")
    assert list(wider["G"].weights) == ["X", "W"] and not wider["G"].weights["W"].any()


@pytest.mark.parametrize("child", "TMDGP")
def test_children_follow_their_parents_states(child):
    renamed = edited(NET, "rename_state", name="A", state="z", to="new")
    assert summary(renamed, child, {"A": "new"}) == pytest.approx(summary(NET, child, {"A": "z"}))
    assert summary(edited(NET, "add_state", name="A", state="new"), child) == pytest.approx(
        summary(NET, child)
    )
    fewer = edited(NET, "delete_state", name="A", state="y")
    assert summary(fewer, child) == pytest.approx(summary(NET, child, {"A": {"x", "z"}}))


def test_a_noisy_max_stays_one_when_its_states_change():
    more = edited(
        edited(NET, "add_state", name="M", state="mild"), "rename_state", name="M", state="no", to="calm"
    )
    assert more["M"].states == ("yes", "mild", "calm") and more["M"].off == "calm"
    assert summary(more, "M")[::2] == pytest.approx(summary(NET, "M"))


def test_a_row_that_loses_all_its_probability_becomes_uniform():
    assert edited(NET, "delete_state", name="D", state="yes")["D"].probabilities.tolist() == [[1]] * 3


def test_deleting_a_node_averages_its_children():
    net = edited(NET, "delete_node", name="A")
    assert "A" not in net and net["T"].probabilities == pytest.approx([0.5, 0.5]) and net["P"].rate == 3


@pytest.mark.parametrize("name", NET)
def test_every_kind_of_node_goes_through_its_grid_unchanged(name):
    grid = grid_of(NET[name])
    assert np.shape(grid["rows"]) == (len(grid["labels"]), len(grid["columns"]))
    again = NET.with_nodes(from_grid(NET[name], grid["rows"]))
    assert again == NET or np.array_equal(again["D"].probabilities, NET[name].probabilities)


def test_a_gaussians_grid_has_its_numbers_by_parent_state():
    grid = grid_of(NET["G"])
    assert (grid["columns"], grid["labels"][2], grid["rows"][2]) == (
        ["intercept", "× X", "variance"],
        ["z"],
        [5, 2, 3],
    )


@pytest.mark.parametrize(
    ("edit", "fields", "message"),
    [
        ("add_arc", {"parent": "M", "child": "A"}, "cycle"),
        ("add_arc", {"parent": "A", "child": "T"}, "already"),
        ("add_arc", {"parent": "X", "child": "T"}, "'X' is continuous"),
        ("delete_arc", {"parent": "T", "child": "A"}, "no arc"),
        ("add_node", {"name": "A"}, "'A'"),
        ("rename_node", {"name": "A", "to": "T"}, "already"),
        ("rename_node", {"name": "A", "to": ""}, "not empty"),
        ("rename_state", {"name": "A", "state": "x", "to": "y"}, "twice"),
        ("add_state", {"name": "X", "state": "x"}, "no states"),
        ("delete_state", {"name": "M", "state": "no"}, "no effect"),
        ("set_grid", {"name": "A", "rows": [[0.5, 0.2, 0.2]]}, "sum to 0.9"),
        ("set_grid", {"name": "T", "rows": [[0.5, 0.5]]}, "3 rows of 2"),
    ],
)
def test_mistakes_are_named(edit, fields, message):
    with pytest.raises(bl.BayesloomError, match=message):
        edited(NET, edit, **fields)
