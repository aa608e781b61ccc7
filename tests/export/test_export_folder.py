"""Stale exports go, and the user's files stay."""

import os
import shutil

import pytest
from support.damaging import flip_a_bit
from support.exporting import contents, listing

from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.pipeline.stages import Export
from shardsmith.store.ledger import LEDGER_FILE, Entry, Ledger, read_ledger
from shardsmith.store.manifests import write_manifest


def pending(exporter):
    stage = exporter.build[Export]
    return [task.export.name for task in stage.tasks() if not stage.is_done(task)]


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
        lambda folder: flip_a_bit(folder / "train.bin"),
    ],
)
def test_a_damaged_export_alone_is_rebuilt(exporter, damage):
    folder = exporter.run(export=["megatron", "llmc"]).folder("megatron")
    whole = contents(folder)
    damage(folder)
    with pytest.raises(UserError, match="export/megatron/"):
        verify(exporter.build.output)
    assert pending(exporter.plan()) == ["megatron"]
    assert contents(exporter.export().folder("megatron")) == whole


def test_no_stale_file_stays(exporter):
    folder = exporter.run(export=[{"name": "llmc", "tokens_per_file": 2000}, "datatrove"]).folder("llmc")
    assert len(listing(folder)) > 5
    exporter.run(export="llmc")
    assert listing(folder.parent) == [f"llmc/{name}" for name in listing(folder)]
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


def test_a_ledger_cannot_remove_what_lies_outside_its_folder(exporter, tmp_path):
    folder = exporter.run(export="megatron").folder("megatron")
    outside = put(tmp_path / "elsewhere" / "thesis.txt")
    (folder / "link").symlink_to(outside.parent)
    output = exporter.build.output
    editions = read_ledger(output).editions
    escapes = [str(outside), "../elsewhere/thesis.txt", "export/megatron/link/thesis.txt"]
    editions["export/megatron"].files.update(dict.fromkeys(escapes, Entry(4)))
    write_manifest(output / LEDGER_FILE, Ledger(editions, leftovers=escapes))
    exporter.run(export=[])
    assert outside.exists() and [path.name for path in folder.iterdir()] == ["link"]


def test_the_job_of_an_older_run_writes_nothing(exporter):
    old = exporter.plan(export="megatron").publish().build
    exporter.run(export=[])
    with pytest.raises(UserError, match="another run"):
        old[Export].run(old[Export].tasks()[0], 1)
    assert not exporter.folder("megatron").exists()
