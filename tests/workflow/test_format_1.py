"""A project that commit 2e89d9f made: its Snakefile, profiles and cache, and an output folder for each objective."""

import shutil
from pathlib import Path

import pytest
import yaml
from support.building import build_here
from support.project import Project

import shardsmith
from shardsmith.commands.inspect import inspect
from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.store.files import files_under
from shardsmith.store.ledger import LEDGER_FILE

ARCHIVE = Path(__file__).parents[1] / "data" / "project-of-format-1.tar.xz"


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path / "old", filter="data")
    monkeypatch.chdir(tmp_path / "old")
    return Project(tmp_path / "old")


def config_of(objective):
    return yaml.safe_load(Path(f"{objective}.yaml").read_text())


@pytest.mark.parametrize("objective", ["tokens", "causal", "mlm", "span"])
def test_an_old_folder_opens_verifies_and_is_rebuilt_in_place(old, objective, capsys):
    output = Path(f"results-{objective}")
    verify(output)
    inspect(output, partition="train", rows=2, seed=0, color="never")
    data = shardsmith.load(output)
    batches = list(data.batches(4))
    assert data.meta["format_version"] == 1 and sum(len(batch["input_ids"]) for batch in batches) == len(data)
    if objective == "causal":
        assert all((batch["input_ids"][:, 0] == data.vocabulary.bos).all() for batch in batches)

    build_here(**config_of(objective))
    verify(output)
    meta = shardsmith.load(output).meta
    assert meta["format_version"] == 2 and meta["total"]["documents"] == data.meta["total"]["documents"]
    assert {file for file in files_under(output) if not file.startswith("export/")} == {*meta["files"], LEDGER_FILE}


def test_an_old_project_reruns_with_the_same_ids_on_the_same_sides(old):
    old.configure(**config_of("tokens"))
    before = {name: sorted(row["input_ids"] for row in old.rows(name)) for name in ("train", "valid", "test")}
    exported = [file for file in files_under(old.output / "export") if "/." not in file]
    assert "Traceback" not in old.run().output
    assert {name: sorted(row["input_ids"] for row in old.rows(name)) for name in before} == before
    assert files_under(old.output / "export") == exported
    assert not old.run().jobs


def test_an_edit_of_an_old_card_is_not_lost(old):
    with Path("results-mlm/README.md").open("a") as card:
        card.write("Licence: ours.\n")
    with pytest.raises(UserError, match=r"README\.md has changed"):
        build_here(**config_of("mlm"))
