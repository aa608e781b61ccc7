import os
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardsmith.core.ragged import Ragged
from shardsmith.export import shuffle as module
from shardsmith.export.blocks import by_tokens, divide, join
from shardsmith.store.shards import write_shard


def block_of(rows):
    return {"input_ids": Ragged.from_lists(rows), "labels": Ragged.from_lists([row[:1] for row in rows], np.int16)}


def write_shards(folder, shards):
    paths = [folder / f"{number}.arrow" for number in range(len(shards))]
    for path, rows in zip(paths, shards, strict=True):
        write_shard(path, [block_of(rows)])
    return paths


def shuffled(paths, rows, seed=0):
    block = join(module.shuffle(paths, rows, paths[0].parent / "pile", np.random.default_rng(seed)))
    assert block["labels"].tolist() == [row[:1] for row in block["input_ids"].tolist()]
    return block["input_ids"].tolist()


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.integers(1, 2000), min_size=1, max_size=10), min_size=1, max_size=5),
    st.sampled_from([1000, 5000, 10**6]),
    st.sampled_from([0, 10**9]),
)
def test_every_row_comes_out_once_even_one_larger_than_memory(tmp_path_factory, lengths, memory, long_row):
    folder = tmp_path_factory.mktemp("shards")
    shards = [[[10 * shard + row] * size for row, size in enumerate(sizes)] for shard, sizes in enumerate(lengths)]
    rows, paths = [row for shard in shards for row in shard], write_shards(folder, shards)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "MEMORY_BYTES", memory)
        patch.setattr(module, "LONG_ROW_BYTES", long_row)
        patch.setattr(module, "BLOCK_BYTES", 3000)
        patch.setattr(module, "MOST_OPEN_FILES", 3)
        result = shuffled(paths, len(rows))
        assert shuffled(paths, len(rows)) == result
    assert sorted(result) == rows
    assert sorted(folder.iterdir()) == paths


def test_long_rows_are_read_from_any_batch_with_no_pile(tmp_path, monkeypatch):
    rows = [[number] * (2000 + number) for number in range(12)]
    paths = [tmp_path / "0.arrow", tmp_path / "1.arrow"]
    write_shard(paths[0], [block_of(rows[:3]), block_of(rows[3:8])])
    write_shard(paths[1], [block_of(rows[8:9]), block_of(rows[9:])])
    monkeypatch.setattr(module, "MEMORY_BYTES", 10_000)
    monkeypatch.delattr(module, "_deal")
    assert shuffled(paths, 12) == [rows[row] for row in np.random.default_rng(0).permutation(12)]


def test_every_order_is_equally_likely(tmp_path, monkeypatch):
    paths = write_shards(tmp_path, [[[0] * 500, [1] * 500], [[2] * 500]])
    monkeypatch.setattr(module, "MEMORY_BYTES", 5500)  # two rows fit
    orders = Counter(tuple(row[0] for row in shuffled(paths, 3, seed)) for seed in range(600))
    assert len(orders) == 6 and all(70 < count < 130 for count in orders.values())


def test_a_thousand_shards_mix_with_few_open_files_and_little_in_memory(tmp_path, monkeypatch):
    paths = write_shards(tmp_path, [[[shard] * 40] * 10 for shard in range(1000)])
    monkeypatch.setattr(module, "MEMORY_BYTES", 2**15)
    monkeypatch.setattr(module, "MOST_OPEN_FILES", 16)
    held, open_files, take = [], [], module.take

    def watched_take(block, rows):
        held.append(block["input_ids"].values.nbytes)
        open_files.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
        return take(block, rows)

    monkeypatch.setattr(module, "take", watched_take)
    shards = np.array(shuffled(paths, 10_000))[:, 0]
    assert max(held) <= 2**15 and max(open_files) - min(open_files) <= 16
    assert abs(np.corrcoef(shards, np.arange(len(shards)))[0, 1]) < 0.05
    assert np.count_nonzero(np.diff(shards) == 0) < 30  # 9 are expected


@given(st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=8), max_size=6), st.integers(1, 60))
def test_parts_keep_the_rows_and_do_not_depend_on_the_blocks(lengths, size):
    blocks = [block_of([[length] * length for length in block]) for block in lengths]
    parts = [by_tokens(join(part)).tolist() for part in divide(blocks, size, by_tokens)]
    flat = [length for block in lengths for length in block]
    starts = np.cumsum([0, *flat])[:-1]
    cuts = [row for row in range(len(flat)) if row == 0 or starts[row] // size > starts[row - 1] // size]
    assert parts == [flat[start:stop] for start, stop in pairwise([*cuts, len(flat)])]
