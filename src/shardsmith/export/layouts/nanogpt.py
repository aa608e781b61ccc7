"""What nanoGPT maps: `train.bin` and `val.bin`, of bare 2-byte ids."""

import pickle
from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.export.published import PublishedRows

GPT2_SIZE = 50_257


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        with (folder / f"{export.layout.name_of(partition)}.bin").open("wb") as file:
            for documents in data.documents(partition):
                file.write(documents.values.astype("<u2", copy=False).data)
    # nanoGPT sizes its embeddings from this file. Without it, it assumes GPT-2's tokenizer, and can also sample text.
    if data.vocabulary.size != GPT2_SIZE:
        (folder / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": data.vocabulary.size}, protocol=4))
