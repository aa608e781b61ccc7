"""llm.c's token files: a header, then documents that each start with the end-of-text id."""

from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.export.data_set import DataSet

HEADER_INTS = 256
MAGIC_AND_VERSION = {2: (20240520, 1), 4: (20240801, 7)}  # by the bytes of an id
NAMES = {"train": "train", "valid": "val", "test": "test"}


def write(data: DataSet, export: Export, folder: Path) -> None:
    width = data.vocabulary.id_type.itemsize
    header = np.zeros(HEADER_INTS, "<i4")
    for partition in data.partitions:
        files = data.even_files(partition, data.unpadded(data.shuffled(partition)), export.tokens_per_file)
        for number, blocks in enumerate(files):
            with (folder / f"{NAMES[partition]}_{number:06}.bin").open("wb") as file:
                file.seek(header.nbytes)
                for documents in data.documents(blocks, eos_first=True):
                    file.write(documents.values.astype(f"<u{width}", copy=False).data)
                header[:3] = *MAGIC_AND_VERSION[width], (file.tell() - header.nbytes) // width
                file.seek(0)
                file.write(header.data)
