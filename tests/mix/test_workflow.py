"""The stages under real workers, and under Snakemake."""

import shutil
from pathlib import Path

import pytest
from support.building import plan, run_as_workers
from support.corpus import REPOSITORY, documents
from support.damaging import DAMAGES
from support.mixing import short_texts, source

from shardsmith.store.meta import read_meta


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_sizes_copies_and_manifest_are_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.chdir(tmp_path)
    config = {
        "sources": [source("long", documents(40), weight=1), source("short", short_texts(40), weight=1)],
        "tokenizer": {"name": str(REPOSITORY / "examples/data/domains/vocab.txt"), "engine": "tokenizers"},
        "objective": "tokens",
        "mix": {"max_repeats": 2},
    }
    store = run_as_workers(plan(**config)).cache.store
    fresh = read_meta(Path("results"))
    # Each file, and the stages whose files must go so that the run reads it.
    for pattern, later in (("measure/*/*.table", ["mix"]), ("mix/*/*.table", ["mask"]), ("mix/*.json", [])):
        file = min(store.glob(pattern))
        sound = file.read_bytes()
        DAMAGES[damage](file)
        for stage in later:
            shutil.rmtree(store / stage)
        run_as_workers(plan(**config))
        assert file.read_bytes() == sound and read_meta(Path("results")) == fresh


def test_the_example_and_a_budget_that_does_not_fit(project):
    project.config["output"] = "results-mix"
    flags = "--configfile", str(REPOSITORY / "examples/mix.yaml")
    assert "40% paragraphs, repeats: 2." in project.run(*flags).output
    assert (project.output / "export/megatron/train.bin").stat().st_size / 2 == pytest.approx(120_000, rel=0.005)
    assert project.meta["total"]["documents"]["valid"] == 5
    stopped = project.command("snakemake", "--cores", "2", *flags, "--config", "mix=10B")
    assert stopped.status and "The largest budget that fits is" in stopped.output and "Traceback" not in stopped.output
    assert not stopped.jobs
