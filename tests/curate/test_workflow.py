"""Curation under Snakemake, and through damage."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import yaml
from support.building import plan, run_as_workers
from support.corpus import REPOSITORY
from support.curating import curated_project
from support.damaging import DAMAGES
from support.exporting import contents
from support.requirements import require

from shardsmith.commands.clean import clean
from shardsmith.commands.verify import verify
from shardsmith.store.files import files_under


def test_the_fineweb_example(project):
    require(find_spec("eldc"), "needs the `language` extra")
    project.configure(**yaml.safe_load((REPOSITORY / "examples/fineweb.yaml").read_text()))
    assert {"curate", "match"} <= project.run().jobs.keys()
    assert project.meta["total"]["dropped"]["contaminated"] == 1 and project.meta["total"]["kept"] > 30
    verify(project.output)
    project.configure(**yaml.safe_load((project.output / "rebuild.yaml").read_text()))
    assert not {"curate", "match", "tokenize"} & project.run().jobs.keys()


def test_each_kind_of_damaged_file_is_made_again(tmp_path, monkeypatch, local_bert):
    def data_set():
        return {name: data for name, data in contents(Path("results")).items() if not name.startswith(".")}

    monkeypatch.chdir(tmp_path)
    config = curated_project(tmp_path, 60) | {"tokenizer": local_bert}
    store, fresh = run_as_workers(plan(**config)).cache.store, data_set()
    shutil.copytree(store, "sound")
    ours = [file for file in files_under(store) if re.match("curate|match|partition/.*/matches", file)]
    kinds = {re.sub(r"[0-9a-f]{24}|\d+", "#", file): file for file in ours}
    assert len(kinds) == 8
    for file in kinds.values():
        for folder in ("results", store):
            shutil.rmtree(folder)
        shutil.copytree("sound", store)
        DAMAGES["flipped"](store / file)
        for later in {"match", "partition", "tokenize"} - {file.partition("/")[0]}:
            shutil.rmtree(store / later)
        run_as_workers(plan(**config))
        assert data_set() == fresh, file


def test_clean_frees_old_signatures_and_keeps_what_a_rerun_needs(bench, tmp_path):
    config = curated_project(tmp_path, 60) | {"tokenizer": bench.tokenizer}
    store = bench.run(**config).build.cache.store
    assert list(store.glob("curate/*/*sheet*"))
    config["dedup"] = False
    bench.run(**config)
    Path("config.yaml").write_text(yaml.safe_dump(config))
    clean(None, dry_run=False)
    assert not list(store.glob("curate/*/*sheet*")) and not bench.run(**config).ran
