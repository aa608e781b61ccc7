import pytest
from support.splitting import split


@pytest.fixture
def read(tmp_path):
    """Save a file and split it."""

    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return split(tmp_path / name, tmp_path / "cache", **settings)

    return read
