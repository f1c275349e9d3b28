"""The options that commands share for reading a table."""

from pathlib import Path

import bayesloom as bl


def test_kinds_and_gaps_are_shown_and_can_be_set(shell):
    rows = [f"{['EU', 'NA'][row % 2]}\t{row % 3}\t{row % 4 or -9}\tx" for row in range(40)]
    Path("table.txt").write_text("\n".join(["Zone\tLevel\tCode\tJunk", *rows]))
    asked = shell("learn", "table.txt", "-o", "net.json")
    assert asked.code == 1 and "--not-gap NA" in asked.err and not Path("net.json").exists()
    options = "--not-gap NA --gap -9 --continuous Level --ignore Junk --separator tab"
    done = shell("learn", "table.txt", "-o", "net.json", *options.split())
    assert done.code == 0, done.err
    assert "Read 40 rows with 10 gaps, in 'Code'." in done.err
    assert "Discrete columns: 'Zone', 'Code'." in done.err and "Continuous columns: 'Level'." in done.err
    states = {variable.name: variable.states for variable in bl.load("net.json").variables}
    assert states == {"Zone": ("EU", "NA"), "Level": (), "Code": (1, 2, 3)}
