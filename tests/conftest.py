from types import SimpleNamespace

import pytest

from bayesloom.cli.app import main


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Run `bayesloom ...` in an empty folder, and get its `.code`, `.out` and `.err`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
