"""Megatron's indexed data set: a `.bin` and an `.idx` for each partition, with a sequence to a document."""

import struct
from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.export.published import PublishedRows

HEADER = struct.Struct("<9sQBQQ")
MAGIC, VERSION = b"MMIDIDX\0\0", 1
TYPE_CODES = {2: ("<u2", 8), 4: ("<i4", 4)}  # by the bytes of an id


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    width = data.vocabulary.id_type.itemsize
    id_type, code = TYPE_CODES[width]
    for partition in data.partitions:
        count, done = data.size(partition), 0
        with (folder / f"{partition}.bin").open("wb") as ids, (folder / f"{partition}.idx").open("wb") as index:
            index.write(HEADER.pack(MAGIC, VERSION, code, count, count + 1))
            for documents in data.documents(partition):
                lengths = documents.lengths.astype("<i4")
                offsets = (ids.tell() + documents.offsets[:-1] * width).astype("<i8")
                boundaries = np.arange(done, done + len(documents), dtype="<i8")
                # The index holds these three arrays one after the other, and each gets its next stretch.
                start = HEADER.size
                for array in (lengths, offsets, boundaries):
                    index.seek(start + done * array.itemsize)
                    index.write(array.data)
                    start += count * array.itemsize
                ids.write(documents.values.astype(id_type, copy=False).data)
                done += len(documents)
            index.write(struct.pack("<q", count))
