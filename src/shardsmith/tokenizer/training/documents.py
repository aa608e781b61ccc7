"""Choose documents by a seeded draw, and fetch their text. Memory follows what is chosen, not the corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardsmith.core.draws import draws
from shardsmith.core.texts import to_arrow
from shardsmith.store.cache import Cache
from shardsmith.store.labels import LabelledChunk, PartitionManifest, read_labels
from shardsmith.store.segments import read_hashes, read_lengths, read_texts

# All that is known of a document without reading it. `chunk` and `position` say where it is in its source.
DOCUMENT = np.dtype(
    [("draw", "u8"), ("hash", "u8"), ("bytes", "i8"), ("chunk", "u4"), ("position", "u4"), ("label", "u1")]
)


@dataclass(frozen=True)
class StoredSource:
    cache: Cache
    chunks: list[LabelledChunk]

    def documents(self, seed: int, purpose: str) -> Iterator[np.ndarray]:
        """An array of `DOCUMENT` for each chunk. A draw depends on the text alone, so not on how chunks were cut."""
        for number, chunk in enumerate(self.chunks):
            hashes = read_hashes(self.cache, chunk.chunk)
            documents = np.empty(len(hashes), DOCUMENT)
            documents["draw"] = draws(hashes, seed, purpose)
            documents["hash"] = hashes[:, 0]
            documents["bytes"] = read_lengths(self.cache, chunk.chunk)
            documents["chunk"] = number
            documents["position"] = np.arange(len(hashes))
            documents["label"] = read_labels(self.cache, chunk).codes
            yield documents

    def texts(self, documents: np.ndarray) -> Iterator[pa.LargeStringArray]:
        """The text of these documents, in the source's order and a chunk at a time."""
        documents = documents[np.argsort(documents["chunk"])]
        numbers, starts = np.unique(documents["chunk"], return_index=True)
        for number, positions in zip(numbers, np.split(documents["position"], starts[1:]), strict=False):
            texts = read_texts(self.cache, self.chunks[number].chunk)
            yield to_arrow(texts.take(np.sort(positions).astype(np.int64)))


def stored_sources(cache: Cache, partition: PartitionManifest) -> dict[str, StoredSource]:
    return {name: StoredSource(cache, source.chunks) for name, source in partition.sources.items()}


def lowest_draws(batches: Iterable[np.ndarray], max_documents: int, enough_bytes: float) -> np.ndarray:
    """Documents in the order of their draws, up to the one that reaches either limit."""

    def trim(parts: list[np.ndarray]) -> np.ndarray:
        documents = np.concatenate(parts)
        documents = documents[np.argsort(documents["draw"], kind="stable")[:max_documents]]
        return documents[: np.searchsorted(np.cumsum(documents["bytes"]), enough_bytes) + 1]

    parts = [np.empty(0, DOCUMENT)]
    waiting = 0
    for batch in batches:
        parts.append(batch)
        waiting += len(batch)
        # Sorting only once the pile has doubled keeps the time in step with the corpus.
        if waiting > len(parts[0]):
            parts, waiting = [trim(parts)], 0
    return trim(parts)
