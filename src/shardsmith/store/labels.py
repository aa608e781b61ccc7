"""What `partition` leaves: a label for each document of each chunk, which is its partition or why it is dropped."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.cache import Cache, key_of
from shardsmith.store.chunks import Chunk
from shardsmith.store.evidence import Evidence

if TYPE_CHECKING:
    import numpy as np


class LabelledChunk(msgspec.Struct, frozen=True):
    chunk: Chunk
    labels: str  # the path of a table in the cache's store
    copies: str | None = None  # another, if `mix` stores any of its training documents other than once

    @property
    def labels_name(self) -> str:
        """A hash of the labels alone, which an edit that moves none of the chunk's documents leaves as it is."""
        return _content_name(self.labels)

    @property
    def copies_name(self) -> str | None:
        """The same for the copies."""
        return self.copies and _content_name(self.copies)


class LabelledSource(msgspec.Struct, frozen=True):
    chunks: list[LabelledChunk]
    read: int
    dropped: dict[str, int]  # records that gave no document, by reason
    empty_files: int


class PartitionManifest(msgspec.Struct, frozen=True):
    sources: dict[str, LabelledSource]
    notes: list[str]
    matches: list[str] = []  # with `dedup`, the tables that say what each copy matched
    evidence: Evidence | None = None


class Labels(NamedTuple):
    codes: "np.ndarray"  # a byte for each document
    names: list[str]  # what each code stands for; the partitions come first


def _content_name(table: str) -> str:
    return table.rpartition("/")[2].partition(".")[0]


def write_labels(cache: Cache, folder: str, codes: "np.ndarray", names: Sequence[str]) -> str:
    import numpy as np

    from shardsmith.store.tables import write_table

    in_use = [names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]
    table = f"{folder}/{key_of(name_of_bytes(codes.data), in_use)}.table"
    write_table(cache.path(table), {"codes": codes}, names)
    return table


def read_labels(cache: Cache, chunk: LabelledChunk) -> Labels:
    from shardsmith.store.tables import Table

    table = Table(cache.path(chunk.labels))
    return Labels(table.array("codes"), table.facts(list[str]))
