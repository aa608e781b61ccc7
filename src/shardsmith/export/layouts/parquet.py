"""Parquet files with the shards' own columns and types."""

from itertools import chain
from pathlib import Path

import pyarrow.parquet as pq

from shardsmith.config.export import Export
from shardsmith.core.labels import SPLIT_NAMES
from shardsmith.export.blocks import by_bytes, divide, join
from shardsmith.export.published import PublishedRows
from shardsmith.store.shards import to_record_batch

ROW_GROUP_BYTES = 2**23  # a reader holds a row group in memory


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        subfolder = folder / SPLIT_NAMES[partition] if export.folders else folder
        subfolder.mkdir(exist_ok=True)
        rows = data.shuffled(partition) if export.shuffle else data.in_order(partition)
        for number, blocks in enumerate(data.even_files(partition, rows, export.number("tokens_per_file"))):
            groups = (to_record_batch(join(group)) for group in divide(blocks, ROW_GROUP_BYTES, by_bytes))
            first = next(groups)
            path = subfolder / f"{partition}-{number:05}.parquet"
            with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
                for group in chain([first], groups):
                    writer.write_batch(group)
