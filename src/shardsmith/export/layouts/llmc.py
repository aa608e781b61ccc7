"""llm.c's token files: a header, then documents that each start with the end-of-text id."""

from math import ceil
from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.export.published import PublishedRows

HEADER_INTS = 256
MAGIC_AND_VERSION = {2: (20240520, 1), 4: (20240801, 7)}  # by the bytes of an id


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    width = data.vocabulary.id_type.itemsize
    header = np.zeros(HEADER_INTS, "<i4")
    for partition in data.partitions:
        most_tokens = export.number("tokens_per_file")
        if partition == "train":  # modded-nanogpt opens a second file as it starts, and fails if there is none
            most_tokens = min(most_tokens, ceil(data.tokens(partition) / 2))
        for number, blocks in enumerate(data.document_files(partition, most_tokens, eos_first=True)):
            with (folder / f"{export.layout.name_of(partition)}_{number:06}.bin").open("wb") as file:
                file.seek(header.nbytes)
                for documents in blocks:
                    file.write(documents.values.astype(f"<u{width}", copy=False).data)
                header[:3] = *MAGIC_AND_VERSION[width], (file.tell() - header.nbytes) // width
                file.seek(0)
                file.write(header.data)
