"""What `mask` leaves for a chunk, beside its shards."""

import msgspec

from shardsmith.core.counts import ChunkAccounts
from shardsmith.store.provenance import PackedFile


class CachedShard(msgspec.Struct, frozen=True):
    file: str  # its path in the cache's store
    rows: int
    tokens: int
    bytes: int
    checksum: str


class MaskManifest(msgspec.Struct, frozen=True):
    shards: dict[str, CachedShard]  # for each partition that has rows
    counts: ChunkAccounts
    contents: PackedFile
    bad_rows: dict[int, str] = {}  # the documents that the chat template rejected, and why
