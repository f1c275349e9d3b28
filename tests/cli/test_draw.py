from pathlib import Path


def test_draw_prints_svg_with_the_beliefs(shell):
    result = shell("draw", "fish", "-e", "FishAbundance=High")
    assert result.code == 0 and result.out.startswith("<svg") and ">30.1%<" in result.out


def test_draw_writes_the_format_of_the_extension(shell):
    assert shell("draw", "jars", "--no-bars", "-o", "jars.png").code == 0
    assert Path("jars.png").read_bytes().startswith(b"\x89PNG")


def test_draw_refuses_another_format_in_one_line(shell):
    result = shell("draw", "jars", "-o", "jars.gif")
    assert result.code == 1 and result.err.count("\n") == 1 and not list(Path().iterdir())
