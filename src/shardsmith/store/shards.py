"""Write and read shards: Arrow IPC streams whose columns are all lists of integers."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import xxhash

from shardsmith.core.ragged import Ragged, Rows
from shardsmith.store.files import start_syncing, writing
from shardsmith.store.memory_map import map_file


def read_shard(path: Path) -> Iterator[Rows]:
    """The shard's rows as stored, a batch at a time. They are read-only views of a memory map.

    `builder_for(objective, vocabulary)` gives the functions that `unpad` and `restore` them.
    """
    for batch in pa.ipc.open_stream(map_file(path)):
        yield {name: Ragged.from_arrow(batch[name]) for name in batch.schema.names}


def to_record_batch(rows: Rows) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([column.to_arrow() for column in rows.values()], list(rows))


def write_shard(path: Path, blocks: Iterable[Rows]) -> str | None:
    """Write a record batch for each block, and return the file's checksum. With no block there is no file."""
    batches = map(to_record_batch, blocks)
    first = next(batches, None)
    if first is None:
        return None
    with writing(path) as scratch, scratch.open("wb") as file:
        sink = _HashingSink(file)
        with pa.ipc.new_stream(sink, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
        start_syncing(file)
    return sink.hash.hexdigest()


class _HashingSink:
    """Hashes bytes on their way to a file, while they are still in the processor's cache."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.hash = xxhash.xxh3_128()

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return self.file.write(data)
