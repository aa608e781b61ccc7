import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pyarrow as pa
import pytest
import torch

import shardsmith
from shardsmith.core.ragged import Ragged
from shardsmith.rows.builder import builder_for
from shardsmith.store.shards import read_shard, write_shard


def as_lists(rows):
    return [{name: values.tolist() for name, values in row.items()} for row in rows]


@pytest.mark.parametrize("name", ["tokens", "causal", "padded mlm", "span"])
def test_rows_are_the_stored_ones_as_int64(built, name):
    data, stored = shardsmith.load(built(name).output), built(name).rows("train")
    assert len(data) == len(stored)
    assert as_lists(data) == stored
    assert as_lists([data[-1], data[np.int64(3)]]) == [stored[-1], stored[3]]
    assert as_lists(data.__getitems__([len(data) - 1, 0, 0])) == [stored[-1], stored[0], stored[0]]
    assert {values.dtype for values in data[0].values()} == {np.dtype(np.int64)}
    assert data.lengths(np.arange(len(data))[::-1]).tolist() == [len(row["input_ids"]) for row in stored[::-1]]


def test_a_source_gives_its_own_rows_whatever_its_weight(built, tmp_path):
    def weigh(meta):
        for source, weight in zip(meta["config"]["sources"], (1, 0), strict=True):
            source["weight"] = weight

    whole = edited_copy(built("tokens"), tmp_path / "copy", weigh)
    long, short = (shardsmith.load(whole.folder, "train", source=name) for name in ("long", "short"))
    assert as_lists(long) + as_lists(short) == as_lists(whole)
    assert len(short) == whole.sources["short"].rows
    assert as_lists(short.to_datasets()) == as_lists(short)
    assert sorted(row for rows in short.sampler(8) for row in rows) == list(range(len(short)))
    with pytest.raises(shardsmith.UserError, match="long in train"):
        short.batches(8).load_state_dict(long.batches(8).state_dict())
    with pytest.raises(shardsmith.UserError, match=r"'web' in valid.*\['long', 'short'\]"):
        shardsmith.load(whole.folder, "valid", source="web")


def test_causal_rows_stack_in_a_plain_dataloader(built):
    data = shardsmith.load(built("causal").output)
    (batch,) = torch.utils.data.DataLoader(data.to_datasets(), len(data))
    stored = built("causal").rows("train")
    assert batch["input_ids"].tolist() == [row["input_ids"] for row in stored]
    assert [row[row > 0].tolist() for row in batch["seq_lengths"]] == [row["seq_lengths"] for row in stored]
    (collated,) = torch.utils.data.DataLoader(data.to_datasets(), len(data), collate_fn=data.collator())
    assert as_lists([collated]) == as_lists([data.collator()(list(data))])


def test_causal_rows_can_be_mapped_streamed_and_saved(built, tmp_path):
    dataset = shardsmith.load(built("causal").output).to_datasets()
    stored = built("causal").rows("train")
    counted = dataset.select(range(5)).map(lambda row: {"pieces": len(row["seq_lengths"])}, keep_in_memory=True)
    assert counted[:]["pieces"].tolist() == [len(row["seq_lengths"]) for row in stored[:5]]
    assert as_lists(dataset.to_iterable_dataset().take(5)) == stored[:5]
    dataset.save_to_disk(tmp_path)
    assert as_lists(dataset.load_from_disk(tmp_path)) == stored


def edited_copy(project, folder, edit):
    shutil.copytree(project.output, folder)
    meta = project.meta
    edit(meta)
    (folder / "dataset_meta.json").write_text(json.dumps(meta))
    return shardsmith.load(folder)


def test_thousands_of_shards_of_many_batches_take_no_file_descriptors(built, tmp_path, monkeypatch):
    def multiply(meta):
        first = tmp_path / "copy" / meta["train"][0]
        (rows,) = read_shard(first)
        cuts = [(0, 1), (1, 4), (4, 10)]
        write_shard(first, ({name: column.slice(*cut) for name, column in rows.items()} for cut in cuts))
        facts = meta["shards"][meta["train"][0]] | {"rows": 10, "bytes": first.stat().st_size}
        meta["train"] = [f"train/{number}.arrow" for number in range(2000)]
        for path in meta["train"]:
            (tmp_path / "copy" / path).hardlink_to(first)
            meta["shards"][path] = facts

    monkeypatch.setattr("shardsmith.loader.dataset.MOST_OPEN_SHARDS", 1500)
    data, stored = edited_copy(built("span"), tmp_path / "copy", multiply), built("span").rows("train")[:10]
    descriptors = psutil.Process().num_fds()
    assert as_lists(data.__getitems__(range(len(data)))) == stored * 2000
    assert data.lengths(np.arange(20)).tolist() == [len(row["input_ids"]) for row in stored] * 2
    assert psutil.Process().num_fds() <= descriptors
    assert sum(str(tmp_path) in region.path for region in psutil.Process().memory_maps(grouped=False)) == 1500
    assert as_lists([pickle.loads(pickle.dumps(data))[12]]) == [stored[2]]


def test_a_datasets_dataset_maps_the_same_files(built):
    allocated = pa.total_allocated_bytes()
    dataset = shardsmith.load(built("mlm").output).to_datasets()
    assert pa.total_allocated_bytes() - allocated < 10_000
    assert dataset[0]["input_ids"].dtype == dataset[0]["labels"].dtype == torch.int64
    assert as_lists(dataset) == built("mlm").rows("train")


@pytest.mark.parametrize("name", ["mlm", "padded mlm", "span"])
def test_fresh_masks_hide_the_same_text(built, name):
    stored, fresh = (shardsmith.load(built(name).output, remask=remask) for remask in (False, True))
    builder = builder_for(stored.objective, stored.vocabulary)
    readings = [data.__getitems__(range(len(data))).columns for data in (stored, fresh, fresh)]
    restored = [builder.restore(rows) for rows in readings]
    for rows, (ids, hidden), other in zip(readings[1:], restored[1:], restored, strict=False):
        assert rows.keys() == readings[0].keys()
        assert ids.tolist() == other.ids.tolist()
        assert hidden.mean() == pytest.approx(other.hidden.mean(), abs=0.005)
        assert (hidden & other.hidden).sum() < 0.25 * hidden.sum()
        assert Ragged(hidden, ids.offsets).sums().all()


def test_mistakes_are_named(built, tmp_path):
    output = built("causal").output
    with pytest.raises(shardsmith.UserError, match=r"holds no dataset_meta\.json"):
        shardsmith.load(tmp_path)
    with pytest.raises(shardsmith.UserError, match="It has: train, valid"):
        shardsmith.load(output, "test")
    with pytest.raises(shardsmith.UserError, match="have no masks"):
        shardsmith.load(output, remask=True)
    with pytest.raises(shardsmith.UserError, match="not both"):
        shardsmith.load(output).batches(2, shardsmith.load(output).collator(), collate_fn=list)
    with pytest.raises(shardsmith.UserError, match="in_order"):
        shardsmith.load(output).batches(2, in_order=False)
    data = edited_copy(built("causal"), tmp_path / "copy", lambda meta: None)
    (data.folder / data.meta["train"][0]).write_bytes(b"")
    with pytest.raises(shardsmith.UserError, match="wrong size"):
        data[0]


def test_batches_need_neither_torch_nor_transformers(built):
    script = """
import sys, shardsmith
sys.modules.update(torch=None, transformers=None, datasets=None)
data = shardsmith.load(sys.argv[1], remask=True)
batch = data.collator(tensors="numpy")(data.__getitems__(next(iter(data.sampler(4)))))
assert len(batch["labels"]) == 4
"""
    subprocess.run([sys.executable, "-c", script, built("mlm").output], check=True)
