"""Parquet."""

from collections.abc import Iterator

import pyarrow.parquet as pq

from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records

BATCH_BYTES = 2**24
BUFFER_BYTES = 2**20  # with no buffer, Arrow loads a row group's whole column at once


def read(file: InputFile) -> Iterator[Records]:
    with file.stream as stream:
        if not stream.read(1):
            return
        parquet = pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)
        cells = ArrowCells(file, parquet.schema_arrow)
        columns = list({".".join(path): None for path in cells.paths if path})
        most_rows = _most_rows(parquet.metadata)
        for records in parquet.iter_batches(cells.next_rows, columns=columns, use_threads=False):
            yield from cells.batches(records)
            # The metadata alone is no bound, because it counts a repeated text once.
            parquet.reader.set_batch_size(min(cells.next_rows, most_rows))


def _most_rows(metadata: pq.FileMetaData) -> int:
    """How many rows make a batch in the row group whose rows are longest."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes = max((group.total_byte_size // group.num_rows for group in groups if group.num_rows), default=0)
    return BATCH_BYTES // (row_bytes + 1) + 1
