import re
from pathlib import Path

import pytest

import bayesloom as bl


@pytest.mark.parametrize("name", bl.__all__)
def test_every_public_name_imports_and_is_documented(name):
    assert getattr(bl, name).__doc__
    assert name in re.findall(r"`(\w+)`", (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8"))
