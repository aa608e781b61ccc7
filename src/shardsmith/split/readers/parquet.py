"""Parquet."""

from collections.abc import Iterator

import pyarrow.parquet as pq

from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records

BATCH_BYTES = 2**24
BUFFER_BYTES = 2**20  # with no buffer, Arrow loads a row group's whole column at once


def read(file: InputFile) -> Iterator[Records]:
    if not file.stream.read(1):
        return
    parquet = pq.ParquetFile(file.stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)
    groups = dict(enumerate(map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups))))
    first_row = 1
    if span := file.span:
        groups = {
            number: groups[number] for number, start in enumerate(_starts(parquet)) if span.start <= start < span.stop
        }
        first_row = span.line or 1
        file.report.start, file.report.stop = span.start, span.stop
        file.report.lines = sum(group.num_rows for group in groups.values())
    cells = ArrowCells(file, parquet.schema_arrow, first_row)
    if not groups:
        return
    columns = list({".".join(path): None for path in cells.paths if path})
    row_bytes = max((group.total_byte_size // group.num_rows for group in groups.values() if group.num_rows), default=0)
    most_rows = BATCH_BYTES // (row_bytes + 1) + 1
    for batch in parquet.iter_batches(cells.next_rows, row_groups=list(groups), columns=columns, use_threads=False):
        yield from cells.batches(batch)
        # The metadata alone is no bound, because it counts a repeated text once.
        parquet.reader.set_batch_size(min(cells.next_rows, most_rows))


def _starts(parquet: pq.ParquetFile) -> Iterator[int]:
    """About the byte at which each row group starts. Unlike the offsets that writers store, these always rise."""
    start = 0
    for group in map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups)):
        yield start
        start += sum(group.column(number).total_compressed_size for number in range(group.num_columns))
