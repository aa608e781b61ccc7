"""What `clean` keeps, and whose folder the cache is."""

import shutil
from pathlib import Path

import pytest
import yaml
from support.building import build_here, plan, run_stages
from support.corpus import REPOSITORY, documents, write_csv
from support.damaging import DAMAGES

from shardsmith.commands.clean import clean
from shardsmith.core.errors import UserError
from shardsmith.store.cache import MARK, is_ours

CONFIG = {
    "sources": "corpus.csv",
    "tokenizer": {"name": str(REPOSITORY / "examples/data/domains/vocab.txt"), "engine": "tokenizers"},
    "objective": "tokens",
    "partition": {"valid": 0},
}


@pytest.fixture(autouse=True)
def project_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("corpus.csv"), documents(20))
    Path("config.yaml").write_text(yaml.safe_dump(CONFIG))


def test_clean_keeps_the_ids_of_an_output_whose_input_was_read_again_since():
    build_here(**CONFIG)
    Path("corpus.csv").touch()
    build_here(**CONFIG, until="split")
    clean(None, dry_run=False)
    assert run_stages(plan(**CONFIG))[1].keys() <= {"split", "partition", "meta"}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_mark_is_made_again(damage):
    store = build_here(**CONFIG).cache.store
    DAMAGES[damage](store / MARK)
    assert not run_stages(plan(**CONFIG))[1] and is_ours(store)


def test_a_store_that_we_did_not_make_is_refused():
    store = build_here(**CONFIG, until="split").cache.store
    shutil.rmtree(store)
    (store / "tokenizer").mkdir(parents=True)
    (store / "tokenizer" / f"{'0' * 24}.json").write_text("{}")
    with pytest.raises(UserError, match="did not make it"):
        build_here(**CONFIG)
