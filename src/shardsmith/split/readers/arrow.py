"""Arrow IPC, as a file (Feather 2) or as a stream, which is what `datasets` saves."""

import io
import mmap
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records


def read(file: InputFile) -> Iterator[Records]:
    signature = file.stream.read(6)
    if not signature:
        return
    file.stream.seek(0)
    mapped = _mapped(file.stream)
    source = file.stream if mapped is None else pa.py_buffer(mapped)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if signature == b"ARROW1":
        reader = pa.ipc.open_file(source, options=options)
        stored = map(reader.get_batch, range(reader.num_record_batches))
    else:
        stored = reader = pa.ipc.open_stream(source, options=options)
    cells = ArrowCells(file, reader.schema)
    for batch in stored:
        batch.validate()
        for records in cells.batches(batch):
            yield records
            # One stored batch may be the whole file. Its pages come back from the disk cache if they are needed again.
            if mapped is not None:
                mapped.madvise(mmap.MADV_DONTNEED)


def _mapped(stream: IO[bytes]) -> mmap.mmap | None:
    """The file in memory without a copy, if it is one on disk."""
    stream = getattr(getattr(stream, "raw", None), "file", stream)  # that which a checksum's reader wraps
    try:
        descriptor = stream.fileno()
    except (io.UnsupportedOperation, AttributeError):  # a member of a tar archive raises the second
        return None
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
