"""A chunk's contents, which `mask` writes beside its shards: each document's fate, and the documents of each row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.store.packed import Numbers

# Among a billion documents, `diff` then takes one new text in 280,000 for an old one. Each bit is stored for each text.
HASH_BITS = 48


class ShardContents(msgspec.Struct, frozen=True):
    pieces: Numbers  # how many each row has
    documents: Numbers  # the one behind each piece, as its number in the chunk


class Contents(msgspec.Struct, frozen=True):
    hashes: Numbers  # of each document's text, as it was tokenized
    fates: Numbers  # for each document, a place in `fate_names`
    fate_names: list[str]  # partitions, and reasons for dropping
    shards: dict[str, ShardContents]  # by partition

    @classmethod
    def of(
        cls, hashes: np.ndarray, fates: np.ndarray, fate_names: Sequence[str], rows: Mapping[str, Ragged]
    ) -> Contents:
        """`hashes` are as segments hold them, and `rows` gives the documents of each row of each partition."""
        shards = {name: ShardContents(Numbers.of(own.lengths), Numbers.of(own.values)) for name, own in rows.items()}
        # Chunks end at documents whose first word is small, so only the second is evenly spread.
        return cls(Numbers.of(hashes[:, 1] >> (64 - HASH_BITS)), Numbers.of(fates), list(fate_names), shards)

    def rows(self, partition: str) -> Ragged:
        shard = self.shards[partition]
        return Ragged.from_lengths(shard.documents.array(), shard.pieces.array())
