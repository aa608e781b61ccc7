"""Stale exports go, the user's files stay, and a kill leaves nothing behind."""

import json
import os
import shutil
import signal
import sys
from itertools import count

import pytest
from support.corpus import write_csv
from support.exporting import contents, listing

from shardsmith.core.errors import UserError
from shardsmith.export import stage
from shardsmith.export.folder import MARKER


def pending(exporter):
    build = exporter.build
    return [name for name, key in build.export_keys.items() if not build.cache.manifest("export", key).exists()]


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def test_an_export_is_rewritten_only_when_its_bytes_would_change(exporter):
    path = exporter.run(export="megatron").folder("megatron") / "train.bin"
    written, first = path.stat().st_mtime_ns, path.read_bytes()
    assert pending(exporter.plan()) == []
    exporter.run(dedup=True, export=["megatron", "llmc"])  # another build, with the same shards
    assert path.stat().st_mtime_ns == written
    exporter.run(seed=1)
    assert path.read_bytes() != first
    exporter.run(seed=0)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda folder: (folder / "valid.idx").unlink(),
        lambda folder: os.truncate(folder / "train.bin", 8),
    ],
)
def test_a_damaged_export_alone_is_rebuilt(exporter, damage):
    folder = exporter.run(export=["megatron", "llmc"]).folder("megatron")
    whole = contents(folder)
    damage(folder)
    assert pending(exporter.plan()) == ["megatron"]
    assert contents(exporter.export().folder("megatron")) == whole


def test_no_stale_file_stays(exporter):
    folder = exporter.run(export=[{"name": "llmc", "tokens_per_file": 2000}, "datatrove"]).folder("llmc")
    assert len(listing(folder)) > 5
    exporter.run(export="llmc")
    assert listing(folder.parent) == [f"llmc/{name}" for name in (MARKER, *listing(folder))]
    assert listing(folder) == ["test_000000.bin", "train_000000.bin", "train_000001.bin", "val_000000.bin"]
    exporter.plan(partition={"valid": 0}).publish()
    assert not folder.parent.exists()  # even before the export's job runs
    assert listing(exporter.export().folder("llmc")) == ["train_000000.bin", "train_000001.bin"]
    exporter.run(export=[])
    assert not folder.parent.exists()


def test_the_users_files_outlive_the_export(exporter):
    folder = exporter.run(export="datatrove").folder("datatrove")
    ours, mine = listing(folder), ["notes.txt", "train/plot.png"]
    for name in mine:
        put(folder / name)
    put(folder.parent / "parquet" / "train-00000.parquet")
    assert listing(exporter.run(seed=1).folder("datatrove")) == sorted(ours + mine)
    exporter.run(export=[])
    assert contents(folder) == {"notes.txt": b"mine", "train": None, "train/plot.png": b"mine"}
    assert listing(folder.parent / "parquet") == ["train-00000.parquet"]
    assert listing(exporter.run(export="datatrove").folder("datatrove")) == sorted(ours + mine)


@pytest.mark.parametrize(
    "name", ["", "datatrove", "datatrove/train", "datatrove/train/train.ds", "datatrove/train/old.ds"]
)
def test_a_file_in_the_way_stops_the_run_before_any_job(exporter, tmp_path, name):
    path = put(tmp_path / "results" / "export" / name)
    with pytest.raises(UserError, match="is in the way") as error:
        exporter.plan(export="datatrove")
    assert str(error.value).startswith(f"{path} ") and path.read_text() == "mine"


def test_a_file_that_arrives_in_mid_run_is_not_overwritten(exporter):
    folder = exporter.plan(export="megatron").publish().folder("megatron")
    put(folder / "train.bin")
    with pytest.raises(UserError, match="is in the way"):
        exporter.export()
    assert contents(folder.parent) == {"megatron": None, "megatron/train.bin": b"mine"}


def test_a_marker_cannot_remove_what_lies_outside_its_folder(exporter, tmp_path):
    folder = exporter.run(export="megatron").folder("megatron")
    outside = put(tmp_path / "elsewhere" / "thesis.txt")
    (folder / "link").symlink_to(outside.parent)
    marker = json.loads((folder / MARKER).read_text())
    marker["files"] |= {str(outside): 4, "../../../elsewhere/thesis.txt": 4, "link/thesis.txt": 4}
    (folder / MARKER).write_text(json.dumps(marker))
    exporter.run(export=[])
    assert outside.exists() and [path.name for path in folder.iterdir()] == ["link"]


def test_the_job_of_an_older_run_writes_nothing(exporter):
    old = exporter.plan(export="megatron").publish().build
    exporter.run(export=[])
    with pytest.raises(UserError, match="another run"):
        stage.run(old.cache, 1, old.export_keys["megatron"])
    assert not exporter.folder("megatron").exists()


def killed_at(step, place, work):
    """Run `work` in a child that gets SIGKILL just before that change under `place`. Return whether it got so far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = count()

    def watch(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") or (
            event == "open" and arguments[1] == "w"
        )
        if changes and str(arguments[0]).startswith(str(place)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize("next_export", ["datatrove", []])
def test_a_kill_at_any_step_leaves_all_or_nothing_and_the_next_run_tidies_up(exporter, tmp_path, next_export):
    source = write_csv(tmp_path / "few.csv", [f"Line {number}." for number in range(9)])
    exporter.config |= {"sources": str(source), "partition": {"valid": 0}}
    folder = exporter.run(export="datatrove").folder("datatrove")
    put(folder / "train" / "notes.txt")
    old = contents(folder)
    new = contents(exporter.run(seed=1).folder("datatrove"))
    expected = contents(exporter.run(export=next_export).folder("datatrove").parent)
    for step in count():
        exporter.run(seed=0, export="datatrove").plan(seed=1)
        if not killed_at(step, folder.parent, lambda: exporter.publish().export()):
            break
        assert contents(folder) in (old, new, {}, {"train": None, "train/notes.txt": b"mine"})
        exporter.run(export=next_export)
        assert contents(folder.parent) == expected
    assert step > 15
