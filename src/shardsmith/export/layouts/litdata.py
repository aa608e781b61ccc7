"""litdata's chunks, for the `TokensLoader` with which litgpt reads them."""

from pathlib import Path

import numpy as np
import torch
from litdata.streaming.item_loader import TokensLoader
from litdata.streaming.writer import BinaryWriter

from shardsmith.config.export import Export
from shardsmith.export.published import PublishedRows
from shardsmith.store.files import read_json, write_json


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        subfolder = folder / export.layout.name_of(partition)
        subfolder.mkdir()
        # The loader cuts a chunk into blocks without regard to its items. So each chunk is one item, which a size
        # of one token has the writer save at once.
        writer = BinaryWriter(str(subfolder), chunk_size=1, item_loader=TokensLoader())
        for number, blocks in enumerate(data.document_files(partition, export.number("tokens_per_file"))):
            ids = np.concatenate([documents.values for documents in blocks], dtype=np.int32)
            writer.add_item(number, torch.from_numpy(ids))
        writer.done()
        # `writer.merge` would add the time of day, which readers use only to name their caches. A hash serves as well.
        (own_index,) = subfolder.glob("*.index.json")
        index = read_json(own_index) | {"updated_at": f"{data.content}-{partition}-{export.tokens_per_file}"}
        write_json(subfolder / "index.json", index)
        own_index.unlink()
