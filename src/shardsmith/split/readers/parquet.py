"""Parquet."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import Batch, InputFile

BUFFER_BYTES = 2**20  # with no buffer, Arrow loads a row group's whole column at once


def read(file: InputFile) -> Iterator[Batch]:
    with Path(file.path).open("rb") as stream:
        if not stream.peek(1):
            return
        parquet = pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)
        cells = ArrowCells(file, parquet.schema_arrow)
        columns = list({".".join(path): None for path in cells.paths})
        for records in parquet.iter_batches(cells.next_rows, columns=columns, use_threads=False):
            yield from cells.batches(records)
            # The metadata cannot say how long rows are: it counts a repeated text once.
            parquet.reader.set_batch_size(cells.next_rows)
