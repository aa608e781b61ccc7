"""Parquet files with the shards' own columns, types and order."""

from itertools import chain
from pathlib import Path

import pyarrow.parquet as pq

from shardsmith.config.export import Export
from shardsmith.export.blocks import by_bytes, divide, join
from shardsmith.export.data_set import DataSet
from shardsmith.store.shards import to_record_batch

ROW_GROUP_BYTES = 2**23  # a reader holds a row group in memory


def write(data: DataSet, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        for number, blocks in enumerate(data.even_files(partition, data.in_order(partition), export.tokens_per_file)):
            groups = (to_record_batch(join(group)) for group in divide(blocks, ROW_GROUP_BYTES, by_bytes))
            first = next(groups)
            path = folder / f"{partition}-{number:05}.parquet"
            with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
                for group in chain([first], groups):
                    writer.write_batch(group)
