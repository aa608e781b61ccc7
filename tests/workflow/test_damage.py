"""Each kind of cached file, damaged in each way: the run that reads it ends with the bytes of a fresh one."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.building import plan, run_as_workers
from support.corpus import REPOSITORY, documents, write_csv
from support.damaging import DAMAGES
from support.exporting import contents

from shardsmith.commands.verify import verify
from shardsmith.core.ragged import Ragged
from shardsmith.store.damage import Damaged
from shardsmith.store.files import files_under
from shardsmith.store.tables import Table, write_table

VOCABULARY = str(REPOSITORY / "examples/data/domains/vocab.txt")
CONFIG = {
    "sources": [{"path": "corpus.csv", "bad_rows": "skip"}],
    "tokenizer": {"name": VOCABULARY, "engine": "tokenizers"},
    "objective": "mlm",
    "partition": {"valid": 0.3},
    "evaluation": {"documents": 2},
    "dedup": True,
    "chunk_mb": 0.01,
}
# For each stage's files, those of later stages to remove, so that the run has to read them.
READ_WITHOUT = {
    "split": ["partition", "tokenize", "mask", "evaluate"],
    "partition": ["mask"],
    "tokenizer": ["tokenize", "mask"],
    "tokenize": ["mask"],
}


def data_set():
    return {name: data for name, data in contents(Path("results")).items() if not name.startswith(".")}


def kind_of(file):
    return re.sub(r"[0-9a-f]{24}|\d+", "#", file)


@pytest.mark.parametrize("damage", DAMAGES)
def test_every_kind_of_cached_file(tmp_path, monkeypatch, damage):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    with write_csv(Path("corpus.csv"), documents(40) * 2).open("a") as corpus:
        corpus.write("too,many,fields,here\n")
    store = run_as_workers(plan(**CONFIG)).cache.store
    fresh = data_set()
    shutil.copytree(store, tmp_path / "sound")
    kinds = {kind_of(file): file for file in files_under(store) if "/" in file}
    assert len(kinds) >= 14

    for file in kinds.values():
        for folder in ("results", store):
            shutil.rmtree(folder)
        shutil.copytree(tmp_path / "sound", store)
        DAMAGES[damage](store / file)
        for later in READ_WITHOUT.get(file.partition("/")[0], []):
            shutil.rmtree(store / later)
        run_as_workers(plan(**CONFIG))
        assert data_set() == fresh, file
    verify(Path("results"))


def test_any_flipped_bit_of_a_table_is_found(tmp_path):
    path, rows = tmp_path / "a.table", [[1, 2, 300], [], [4]]
    write_table(
        path, {"ids": Ragged.from_lists(rows), "hashes": np.arange(6, dtype=np.uint64).reshape(3, 2)}, ["facts"]
    )
    sound, refused = path.read_bytes(), 0
    for position in range(len(sound)):
        path.write_bytes(sound[:position] + bytes([sound[position] ^ 4]) + sound[position + 1 :])
        try:
            table = Table(path)
            found = table.ragged("ids").tolist(), table.array("hashes").tolist(), table.facts(list[str])
        except Damaged:
            refused += 1
        else:  # the bit was in the padding between two columns
            assert found == (rows, [[0, 1], [2, 3], [4, 5]], ["facts"])
    assert refused > len(sound) / 2


def test_damage_met_by_a_job_is_mended_in_the_same_run_and_counted(project, local_bert):
    project.configure(sources=["examples/data/inaugural.csv"], tokenizer=local_bert, objective="mlm").run()
    before = project.shard_bytes()
    for pattern in ("split/**/*.table", "tokenize/**/*.table"):
        DAMAGES["flipped"](max(project.cache.store.glob(pattern), key=lambda path: path.stat().st_size))
    project.run("--forcerun", "mask")
    assert project.last_run["rebuilt"] == {"split": 1, "tokenize": 1, "mask": 1}
    assert project.shard_bytes() == before
