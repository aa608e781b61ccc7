import sys

import pytest
from support.building import build_here
from support.tracing import write_vocabulary

from shardsmith.cli import main


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """The keys of a config that every build shares, so that the tokenizer is prepared once."""
    folder = tmp_path_factory.mktemp("provenance")
    return {"tokenizer": write_vocabulary(folder), "cache": str(folder / "cache")}


@pytest.fixture
def build(shared, tmp_path, monkeypatch):
    """Gives the output folder. Paths are relative to the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def build(output="results", **config):
        usual = {"objective": {"name": "tokens"}, "partition": {"valid": 0}}
        return build_here(**shared | usual | config, output=output).output

    return build


@pytest.fixture
def command(monkeypatch, capsys):
    """Gives the exit status, and all that was printed."""

    def command(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["shardsmith", *map(str, words)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        return main(), "".join(capsys.readouterr())

    return command
