import pytest

import bayesloom as bl


@pytest.fixture
def load_text(tmp_path):
    """Load text or bytes as a file with the given extension."""

    def load(content, ending, read=bl.load):
        path = tmp_path / f"model.{ending}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path)

    return load


@pytest.fixture
def round_trip(tmp_path):
    """Save a model and load it again."""

    def trip(model, ending):
        bl.save(model, tmp_path / f"saved.{ending}")
        return bl.load(tmp_path / f"saved.{ending}")

    return trip
