"""Publishing, stopped after each of its steps in turn."""

import itertools
import json
import shutil
from pathlib import Path

from support.corpus import GPT2, documents, write_csv

from shardsmith.config.reading import read_config
from shardsmith.core.fingerprints import checksum
from shardsmith.meta import stage
from shardsmith.pipeline.build import Build
from shardsmith.store.publisher import JOURNAL


class Killed(BaseException):
    pass


def stop_after(steps, monkeypatch):
    remaining = itertools.count(steps, -1)

    def counted(operation):
        def step(*arguments, **options):
            if next(remaining) <= 0:
                raise Killed
            return operation(*arguments, **options)

        return step

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, counted(getattr(Path, name)))


def test_a_reader_sees_the_old_data_set_or_the_new_one(project, local_bert, monkeypatch):
    write_csv(project.folder / "corpus.csv", documents(60))
    monkeypatch.chdir(project.folder)
    builds = []
    for tokenizer in (GPT2, local_bert):
        project.configure(sources=["corpus.csv"], tokenizer=tokenizer, objective="tokens").run()
        builds.append(Build.freeze(read_config()))
    new, old = builds
    shutil.copytree("results", "old")

    seen = []
    for steps in itertools.count(0, 3):
        shutil.rmtree("results")
        shutil.copytree("old", "results")
        try:
            with monkeypatch.context() as patch:
                stop_after(steps, patch)
                stage.run(new.cache, 1, new.key)
            break
        except Killed:
            meta = json.loads(Path("results/dataset_meta.json").read_text())
        seen.append(meta["build"])
        assert all(checksum(Path("results", path)) == shard["checksum"] for path, shard in meta["shards"].items())
        tokenizer = (new if meta["build"] == new.key else old).tokenizer_folder / "tokenizer.json"
        assert checksum(Path("results", meta["tokenizer"]["path"], "tokenizer.json")) == checksum(tokenizer)

        # Even another build clears all that the killed one left.
        stage.run(old.cache, 1, old.key)
        files = {str(path.relative_to("results")) for path in Path("results").rglob("*") if path.is_file()}
        assert files == {*project.meta["files"], JOURNAL}
    assert set(seen) == {old.key, new.key}
