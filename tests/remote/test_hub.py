"""Data sets on the Hub, and an output there, against a stand-in on loopback."""

import itertools
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from support.client import build, first_row, read
from support.corpus import documents, write_csv
from support.splitting import COMPRESSORS, file_bytes
from support.web import Hub, serving

from shardsmith.core.errors import UserError

CARD = b"""---
configs:
- config_name: en
  data_files: [{split: train, path: en/train-*}, {split: test, path: en/test-*}]
- {config_name: odd, data_files: odd.csv, doublequote: false}
---
"""
FILES = {
    "README.md": CARD,
    "en/train-0.csv": b"text\n007\n\nNA\n",
    "en/train-1.csv.gz": COMPRESSORS[".gz"](file_bytes(["two"], "csv")),
    "en/test-0.csv": b"text\ntested\n",
    "odd.csv": b"text\nodd\n",
}
TRAIN = {"path": "org/set", "format": "hub", "config": "en", "split": "train"}


@pytest.fixture
def hub(set_variables, tmp_path):
    with serving(Hub()) as server:
        server.commit(FILES)
        set_variables(HF_ENDPOINT=server.url, HF_HOME=str(tmp_path / "hf"), HF_TOKEN="hf_dummy", HF_HUB_DISABLE_XET="1")
        yield server


@pytest.fixture
def in_client(hub):
    """Calls a function in another process, because the Hub's clients read their endpoint as they are imported."""
    with ProcessPoolExecutor(1, get_context("spawn")) as client:
        yield lambda function, *args, **options: client.submit(function, *args, **options).result()


def test_a_data_set_is_read_as_its_files_at_a_commit(hub, in_client, local_bert):
    first = hub.main
    assert in_client(read, TRAIN, local_bert) == (["007", "NA", "two"], {"split_hub": 2})
    redirects, reads = (
        hub.asked.count(f"/datasets/org/set/{way}/{first}/en/train-1.csv.gz") for way in ("resolve", "blob")
    )
    assert 0 < redirects < reads
    hub.commit({"en/train-0.csv": file_bytes(documents(50), "csv")})
    assert in_client(read, TRAIN, local_bert) == ([*documents(50), "two"], {"split_hub": 1})
    meta, _ = in_client(build, sources=TRAIN, tokenizer=local_bert, objective="tokens", partition={"valid": 0})
    assert meta["config"]["sources"][0]["revision"] == hub.main
    assert list(meta["inputs"]) == ["hf://datasets/org/set/en/train-0.csv", "hf://datasets/org/set/en/train-1.csv.gz"]

    hub.faults = itertools.repeat(503)
    assert in_client(build, sources=TRAIN, tokenizer=local_bert, objective="tokens", partition={"valid": 0}) == (
        meta,
        {},
    )
    hub.faults = iter(())

    assert in_client(read, TRAIN | {"revision": first}, local_bert)[0] == ["007", "NA", "two"]
    assert in_client(read, TRAIN | {"config": "odd"}, local_bert)[0] == ["odd"]  # which `datasets` streams
    assert in_client(read, f"hf://datasets/org/set@{first}/en/train-*", local_bert) == (
        ["007", "NA", "two"],
        {"split": 1},
    )
    assert in_client(read, "hf://datasets/org/set/odd.csv", local_bert)[0] == ["odd"]
    assert in_client(read, {"path": "hf://datasets/org/set/en", "split": "test"}, local_bert)[0] == ["tested"]
    for source, message in [
        (TRAIN | {"split": None}, "has the splits train, test"),
        (TRAIN | {"revision": "v9"}, "does not exist"),
        ("hf://datasets/org/other", "does not exist"),
    ]:
        with pytest.raises(UserError, match=message):
            in_client(read, source, local_bert)


def test_a_benchmark_is_read_at_a_commit(hub, in_client, local_bert, tmp_path):
    write_csv(tmp_path / "own.csv", ["this one is tested", "this one is not"])
    meta, _ = in_client(
        build,
        sources=str(tmp_path / "own.csv"),
        decontaminate={"against": TRAIN | {"split": "test"}, "min_words": 1},
        tokenizer=local_bert,
        objective="tokens",
        partition={"valid": 0},
    )
    assert meta["config"]["decontaminate"]["against"][0]["revision"] == hub.main
    assert meta["train_size"] == 1


def test_an_output_on_the_hub(hub, in_client, local_bert):
    url = "hf://datasets/org/set/out"
    config = {"sources": "a.csv", "tokenizer": local_bert, "objective": "tokens", "partition": {"valid": 0}}
    for texts in (documents(20), documents(21)):
        write_csv(Path("a.csv"), texts)
        meta, _ = in_client(build, **config, output=url)
    hidden = [".shardsmith-ledger", ".shardsmith-uploads"]
    assert hub.commits[hub.main].keys() == {*FILES, *(f"out/{file}" for file in (*meta["files"], *hidden))}
    assert in_client(build, **config, output=url) == (meta, {})
    in_client(build, **config, output="local")
    assert in_client(first_row, url) == first_row("local")
