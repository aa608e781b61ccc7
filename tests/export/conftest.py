import pytest
from support.corpus import GPT2, documents, write_csv
from support.exporting import Exporter


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """Holds the corpus and the cache, so that each tokenizer does its work once."""
    folder = tmp_path_factory.mktemp("exports")
    for part in range(3):
        write_csv(folder / f"part{part}.csv", documents(60, seed=part))
    return folder


@pytest.fixture
def exporter(shared_folder, tmp_path):
    return Exporter(
        sources=[str(path) for path in sorted(shared_folder.glob("*.csv"))],
        tokenizer={"name": GPT2, "engine": "tokenizers"},
        objective="tokens",
        partition={"valid": 0.2, "test": 0.1},
        cache=str(shared_folder / "cache"),
        output=str(tmp_path / "results"),
    )
