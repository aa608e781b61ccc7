"""Arrow IPC, as a file (Feather 2) or as a stream, which is what `datasets` saves."""

import mmap
from collections.abc import Iterator

import pyarrow as pa

from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records


def read(file: InputFile) -> Iterator[Records]:
    if not file.stream.read(1):
        return
    mapped = mmap.mmap(file.stream.fileno(), 0, access=mmap.ACCESS_READ)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if mapped[:6] == b"ARROW1":
        reader = pa.ipc.open_file(pa.py_buffer(mapped), options=options)
        stored = map(reader.get_batch, range(reader.num_record_batches))
    else:
        stored = reader = pa.ipc.open_stream(pa.py_buffer(mapped), options=options)
    cells = ArrowCells(file, reader.schema)
    for records in stored:
        records.validate()
        for batch in cells.batches(records):
            yield batch
            # One stored batch may be the whole file. Its pages come back from the disk cache if they are needed again.
            mapped.madvise(mmap.MADV_DONTNEED)
