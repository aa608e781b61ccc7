import pytest

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.tokenizer import fetching


@pytest.fixture
def fetch(tmp_path_factory):
    """Fetch a tokenizer into a new folder, and return that."""

    def run(name, refresh=False, **settings):
        folder = tmp_path_factory.mktemp("fetched")
        fetching.fetch(Tokenizer(name=str(name), **settings), folder, refresh)
        return folder

    return run
