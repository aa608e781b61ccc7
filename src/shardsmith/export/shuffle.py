"""A uniform shuffle of more rows than fit in memory.

Rows are dealt at random into piles on disk, and each pile is shuffled in turn: in memory if it fits, or else in the
same way. Every file is read and written from start to end. Each round of dealing serves 128 times as much data.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core.ragged import Rows
from shardsmith.export.blocks import by_bytes, divide, join, runs, take
from shardsmith.store.shards import read_shard, to_record_batch

MEMORY_BYTES = 2**26  # the most that is shuffled in memory; doing so takes a few times as much
MOST_PILES = 128  # each is an open file, and some systems allow 256
BLOCK_BYTES = 2**20  # keeps the temporaries of whoever takes the blocks in the processor's cache


def shuffle(shards: list[Path], rows: int, scratch: Path, rng: np.random.Generator) -> Iterator[Rows]:
    """The `rows` rows of these shards in a random order. Piles are named after `scratch`, and removed once read."""
    size = sum(path.stat().st_size for path in shards)
    blocks = (block for path in shards for block in read_shard(path))
    if size <= MEMORY_BYTES or rows == 1:
        mixed = take(join(blocks), rng.permutation(rows))
        yield from (block for _, block in runs(mixed, np.cumsum(by_bytes(mixed)) // BLOCK_BYTES))
        return
    # Piles aim at half of what fits, so that chance seldom takes one over.
    piles = [Path(f"{scratch}-{number}") for number in range(min(2 * size // MEMORY_BYTES + 1, MOST_PILES))]
    for number, pile_rows in sorted(_deal(blocks, piles, rng).items()):
        yield from shuffle([piles[number]], pile_rows, piles[number], rng)
        piles[number].unlink()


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
