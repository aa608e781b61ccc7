"""A uniform shuffle of more rows than fit in memory.

Rows are dealt at random into piles on disk, and each pile is shuffled in turn: in memory if it fits, or else in the
same way. Every file is read and written from start to end. Each round of dealing serves 128 times as much data.

Up to 2 GB of long rows need no piles. They are read one by one from where they lie, which saves writing them twice.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core.ragged import Ragged, Rows
from shardsmith.export.blocks import by_bytes, divide, join, runs, take
from shardsmith.store.memory_map import map_file
from shardsmith.store.shards import read_shard, to_record_batch

MEMORY_BYTES = 2**26  # the most that is shuffled in memory; doing so takes a few times as much
MOST_OPEN_FILES = 128  # some systems allow 256
BLOCK_BYTES = 2**20  # keeps the temporaries of whoever takes the blocks in the processor's cache
LONG_ROW_BYTES = 2**12  # from this mean size on, a read for each row costs less than piles
MOST_IN_PLACE_BYTES = 2**31  # more may not be in the page cache, and a disk is slow to read in random order


def shuffle(shards: list[Path], rows: int, scratch: Path, rng: np.random.Generator) -> Iterator[Rows]:
    """The `rows` rows of these shards in a random order. Piles are named after `scratch`, and removed once read."""
    size = sum(path.stat().st_size for path in shards)
    blocks = (block for path in shards for block in read_shard(path))
    if LONG_ROW_BYTES * rows <= size <= MOST_IN_PLACE_BYTES and len(shards) <= MOST_OPEN_FILES:
        yield from _read_in_place(shards, rng.permutation(rows))
    elif size <= MEMORY_BYTES or rows == 1:
        mixed = take(join(blocks), rng.permutation(rows))
        yield from (block for _, block in runs(mixed, np.cumsum(by_bytes(mixed)) // BLOCK_BYTES))
    else:
        # Piles aim at half of what fits, so that chance seldom takes one over.
        piles = [Path(f"{scratch}-{number}") for number in range(min(2 * size // MEMORY_BYTES + 1, MOST_OPEN_FILES))]
        for number, pile_rows in sorted(_deal(blocks, piles, rng).items()):
            yield from shuffle([piles[number]], pile_rows, piles[number], rng)
            piles[number].unlink()


def _read_in_place(shards: list[Path], order: np.ndarray) -> Iterator[Rows]:
    """The rows in this order. They are read and not mapped, as mapped pages count toward the process's memory."""
    places = {column: rows[order] for column, rows in _locate_rows(shards).items()}
    row_bytes = sum(rows["length"] * value_type.itemsize for (_, value_type), rows in places.items())
    cuts = np.flatnonzero(np.diff(np.cumsum(row_bytes) // BLOCK_BYTES)) + 1
    with ExitStack() as open_files:
        files = [open_files.enter_context(path.open("rb")).fileno() for path in shards]
        for start, stop in pairwise([0, *cuts.tolist(), len(order)]):
            yield {name: _read(files, rows[start:stop], value_type) for (name, value_type), rows in places.items()}


def _locate_rows(shards: list[Path]) -> dict[tuple[str, np.dtype], np.ndarray]:
    """For each column, by its name and type: the shard, the first byte and the length of each row."""
    places = defaultdict(list)
    for number, path in enumerate(shards):
        file = map_file(path)
        for batch in pa.ipc.open_stream(file):
            for name in batch.schema.names:
                column = Ragged.from_arrow(batch[name])
                first_byte = column.values.ctypes.data - file.address if len(column.values) else 0
                assert 0 <= first_byte < file.size, "a shard is not compressed, so its values are a view of the map"
                rows = np.empty(len(column), [("shard", "i8"), ("start", "i8"), ("length", "i8")])
                rows["shard"], rows["length"] = number, column.lengths
                rows["start"] = first_byte + column.offsets[:-1] * column.values.itemsize
                places[name, column.values.dtype].append(rows)
    return {column: np.concatenate(parts) for column, parts in places.items()}


def _read(files: list[int], rows: np.ndarray, value_type: np.dtype) -> Ragged:
    column = Ragged.from_lengths(np.empty(rows["length"].sum(), value_type), rows["length"])
    values, done, missing = column.values.data, 0, column.values.nbytes
    for shard, start, length in rows.tolist():
        missing -= os.preadv(files[shard], [values[done : done + length]], start)
        done += length
    if missing:
        raise OSError("a shard was cut short while it was being exported")
    return column


def _deal(blocks: Iterator[Rows], piles: list[Path], rng: np.random.Generator) -> Counter[int]:
    """Add each row to a random pile, and count the rows of each."""
    counts: Counter[int] = Counter()
    writers = {}
    with ExitStack() as open_files:
        # Many blocks at a time, so that a write to a pile is large.
        for hand in map(join, divide(blocks, MEMORY_BYTES // 2, by_bytes)):
            numbers = rng.integers(len(piles), size=len(hand["input_ids"]), dtype=np.uint8)
            order = np.argsort(numbers, kind="stable")
            for number, block in runs(take(hand, order), numbers[order]):
                batch = to_record_batch(block)
                if number not in writers:
                    file = open_files.enter_context(piles[number].open("wb"))
                    writers[number] = open_files.enter_context(pa.ipc.new_stream(file, batch.schema))
                writers[number].write_batch(batch)
                counts[number] += len(batch)
    return counts
