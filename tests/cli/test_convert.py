from pathlib import Path

import bayesloom as bl


def test_a_chain_of_conversions_changes_nothing(shell):
    names = ["fish", "a.bif", "b.xdsl", "c.dne.gz", "d.net", "e.xml", "f.dsc", "g.json"]
    assert [shell("convert", *names[at : at + 2]).code for at in range(7)] == [0] * 7
    assert bl.load("g.json") == bl.example("fish")


def test_structure_from_a_file_with_unknown_entries(shell):
    Path("a.bif").write_text("variable A { type discrete [2] { a, b }; } probability (A) { table -1 -1; }")
    failed = shell("convert", "a.bif", "a.json")
    assert (failed.code, failed.err.count("\n"), Path("a.json").exists()) == (1, 1, False)
    for model, expected in {"a.bif": "[A]\n", "jars": "[Jar][Ball|Jar]\n"}.items():
        assert shell("convert", model, "a.txt", "--structure").code == 0
        assert Path("a.txt").read_text() == expected


def test_renaming_is_reported(shell):
    bl.save(bl.example("jars").renamed({"Jar": "The jar"}), "a.json")
    result = shell("convert", "a.json", "a.bif")
    assert (result.code, result.out) == (0, "")
    assert "'The jar' as 'The_jar'" in result.err
