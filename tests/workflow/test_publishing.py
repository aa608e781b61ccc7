"""Publishing, killed before each of its steps in turn, and what it never overwrites."""

import os
from functools import cache
from itertools import count
from pathlib import Path

import pytest
from support.building import build_here, plan, run_stages
from support.corpus import REPOSITORY, write_csv
from support.damaging import killed_at

from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.pipeline import build, description
from shardsmith.pipeline.scheduling import survey
from shardsmith.report import page
from shardsmith.store import publisher
from shardsmith.store.files import files_under
from shardsmith.store.meta import read_meta

OUTPUT = Path("results")


@pytest.fixture
def configs(tmp_path, monkeypatch):
    """Two that differ in their tokenizer, their shards and their export."""
    monkeypatch.chdir(tmp_path)
    write_csv(Path("corpus.csv"), [f"line {number}.com" for number in range(9)])
    pieces = (REPOSITORY / "examples/data/domains/vocab.txt").read_text().splitlines()
    Path("old.txt").write_text("\n".join(pieces))
    Path("new.txt").write_text("\n".join(reversed(pieces)))
    shared = {"sources": "corpus.csv", "objective": "tokens", "partition": {"valid": 0}, "export": "megatron"}
    shared |= {"output": str(tmp_path / OUTPUT)}
    return [shared | {"tokenizer": {"name": name, "engine": "tokenizers"}} for name in ("old.txt", "new.txt")]


def shown():
    """What readers find, but for the files that only the meta file leads to: shards and the tokenizer's copy."""
    paths = (path for pattern in ("[!.]*", "tokenizer/[!.]*", "export/*/[!.]*") for path in OUTPUT.glob(pattern))
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def everything():
    return sorted(path.relative_to(OUTPUT).as_posix() + "@" * path.is_symlink() for path in OUTPUT.rglob("*"))


def test_a_kill_at_any_step_leaves_the_old_data_set_or_the_new_and_the_next_run_finishes(configs, monkeypatch):
    # These would be most of the time, and no kill can tell.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(page, "render_report", lambda output, meta, evidence: meta["content"])
    monkeypatch.setattr(build, "_version_of", cache(build._version_of))
    (OUTPUT / "export/megatron").mkdir(parents=True)
    (OUTPUT / "export/megatron/notes.txt").write_text("mine")
    old, new = configs
    finished = []
    for config in configs:
        build_here(**config)
        finished.append((shown(), everything()))
    (old_files, _), (new_files, _) = finished
    without_export = {file: data for file, data in new_files.items() if "megatron/train" not in file}

    seen = []
    build_here(**old)
    for step in count():
        if not killed_at(step, OUTPUT.absolute(), lambda: build_here(**new)):
            break
        assert shown() in (old_files, without_export, new_files)
        seen.append((old_files, without_export, new_files).index(shown()))
        verify(OUTPUT)
        # Either config clears away all that the killed run left.
        if step % 2:
            build_here(**new)
            assert (shown(), everything()) == finished[1]
        build_here(**old)
        assert (shown(), everything()) == finished[0]
    assert seen == sorted(seen) and set(seen) == {0, 1, 2}


def test_every_file_is_synced_before_the_rename_that_shows_it(configs, monkeypatch):
    synced, turn = set(), publisher.Publisher._turn
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    before_turn = set()
    monkeypatch.setattr(publisher.Publisher, "_turn", lambda *given: (before_turn.update(synced), turn(*given)))
    build_here(**configs[0])
    assert {(OUTPUT / file).stat().st_ino for file in files_under(OUTPUT) if not file.startswith(".")} <= before_turn


def test_a_file_system_with_no_links_gets_the_same_folder(configs, monkeypatch):
    build_here(**configs[1])
    expected = shown(), everything()

    def refuse(*arguments, **options):
        raise PermissionError

    for name in ("symlink_to", "hardlink_to"):
        monkeypatch.setattr(Path, name, refuse)
    for config in configs:
        build_here(**config)
    assert (shown(), everything()) == expected


@pytest.mark.parametrize("file", ["README.md", "tokenizer/tokenizer_config.json"])
def test_an_edit_of_the_card_or_the_tokenizer_is_kept(configs, file):
    old, new = configs
    build_here(**old)
    edited = (OUTPUT / file).read_text().swapcase()  # of the same size
    (OUTPUT / file).write_text(edited)
    assert not any(found.stale.tasks for found in survey(plan(**old)).values())
    with pytest.raises(UserError, match=f"{file} has changed"):
        plan(**new)
    assert (OUTPUT / file).read_text() == edited
    (OUTPUT / file).unlink()
    build_here(**new)
    verify(OUTPUT)


def test_an_edit_in_mid_run_is_kept_too(configs):
    build_here(**configs[0])
    planned = plan(**configs[1])
    (OUTPUT / "README.md").write_text("mine")
    with pytest.raises(UserError, match="has changed"):
        run_stages(planned)
    assert (OUTPUT / "README.md").read_text() == "mine"
    verify(OUTPUT)


def test_a_copy_with_no_hidden_files_can_be_rebuilt(configs):
    old, new = (config | {"export": []} for config in configs)
    build_here(**old)
    for hidden in OUTPUT.glob(".*"):
        hidden.unlink()
    build_here(**new)
    assert {file for file in files_under(OUTPUT) if not file.startswith(".")} == set(read_meta(OUTPUT)["files"])


def test_no_folder_holds_more_files_than_the_limit(configs, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(description, "MOST_FILES_IN_A_FOLDER", 3)
    build_here(**configs[0] | {"chunk_mb": 0.00004, "export": []})
    meta = read_meta(OUTPUT)
    assert len(meta["train"]) > 3 and all(len(Path(path).parts) == 3 for path in meta["train"])
    verify(OUTPUT)
    assert datasets.load_dataset(str(OUTPUT), cache_dir=tmp_path / "datasets").num_rows == {"train": 9}


def test_an_export_that_outlives_its_run_cannot_publish_or_spoil_the_next_runs_draft(configs):
    build_here(**configs[0] | {"export": []})
    orphan, successor = (publisher.Publisher(OUTPUT, "export/x") for _ in range(2))
    orphans_draft, _ = orphan.start_draft()
    (orphans_draft / "first.bin").write_text("whole")
    draft, _ = successor.start_draft()
    (draft / "first.bin").write_text("who")
    orphans_draft.mkdir(parents=True, exist_ok=True)
    (orphans_draft / "second.bin").write_text("whole")
    with pytest.raises(UserError, match="another run"):
        orphan.commit("key")
    orphan.discard_draft()
    assert not list(OUTPUT.glob("*.bin")) and files_under(draft) == ["first.bin"]


@pytest.mark.parametrize("folder", ["export", "tokenizer", "train"])
def test_a_link_to_another_folder_is_refused_inside_the_output(configs, folder):
    Path("elsewhere").mkdir()
    OUTPUT.mkdir()
    (OUTPUT / folder).symlink_to("../elsewhere")
    with pytest.raises(UserError, match=f"results/{folder} is"):
        build_here(**configs[0])
    assert not list(Path("elsewhere").iterdir())


def test_the_output_itself_may_be_a_link_once_its_target_exists(configs):
    OUTPUT.symlink_to("other/disk")
    with pytest.raises(UserError, match="is a link to other/disk, which does not exist"):
        plan(**configs[0])
    Path("other/disk").mkdir(parents=True)
    for config in configs:
        build_here(**config)
        verify(Path("other/disk"))


def test_a_read_only_output_is_refused_before_any_job(configs, monkeypatch):
    build_here(**configs[0])
    # Permissions do not stop root, as whom the tests may run.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: not (mode & os.W_OK and Path(path).name == "results"))
    plan(**configs[0])
    with pytest.raises(UserError, match="may not write"):
        plan(**configs[1])
