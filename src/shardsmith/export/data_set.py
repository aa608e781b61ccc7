"""The published data set, as the layouts read it."""

from collections.abc import Iterable, Iterator
from math import ceil
from pathlib import Path

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.fingerprints import name_of
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.export.blocks import by_tokens, divide
from shardsmith.export.shuffle import shuffle
from shardsmith.rows.builder import builder_for
from shardsmith.store.meta import Meta, partitions_of, shards_of, size_of
from shardsmith.store.shards import read_shard
from shardsmith.store.vocabulary import Vocabulary


class DataSet:
    def __init__(self, output: Path, meta: Meta, seed: int, scratch: Path) -> None:
        self.output, self.meta, self.seed, self.scratch = output, meta, seed, scratch
        self.partitions = partitions_of(meta)  # those that have rows
        self.vocabulary = Vocabulary.load(output / meta["tokenizer"]["path"])
        self.builder = builder_for(Objective(**meta["config"]["objective"]), self.vocabulary)

    def size(self, partition: str) -> int:
        return size_of(self.meta, partition)

    def in_order(self, partition: str) -> Iterator[Rows]:
        """The rows as they are stored."""
        return (block for path in shards_of(self.meta, partition) for block in read_shard(self.output / path))

    def shuffled(self, partition: str) -> Iterator[Rows]:
        """The rows as they are stored, in one random order over all shards."""
        rng = np.random.default_rng(int(name_of([self.seed, partition]), 16))
        shards = [self.output / path for path in shards_of(self.meta, partition)]
        return shuffle(shards, self.size(partition), self.scratch / f"{partition}-pile", rng)

    def unpadded(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        return map(self.builder.unpad, blocks)

    def even_files(self, partition: str, blocks: Iterable[Rows], most_tokens: int | None) -> Iterator[Iterator[Rows]]:
        """Divide all of a partition's blocks evenly, since a last file that is shorter than a batch stops a trainer."""
        assert most_tokens, "the layout's line in LAYOUTS gives it a default"
        tokens = sum(self.meta["shards"][path]["tokens"] for path in shards_of(self.meta, partition))
        return divide(blocks, ceil(tokens / ceil(tokens / most_tokens)), by_tokens)

    def documents(self, blocks: Iterable[Rows], eos_first: bool = False) -> Iterator[Ragged]:
        """Unpadded rows, ready to go end to end: one end-of-text id stands between a row and the next."""
        eos = self.vocabulary.eos
        assert eos is not None, "refused by `check_end_of_text`"
        for block in blocks:
            bare = _strip(block["input_ids"], eos)
            yield bare.wrap([eos], []) if eos_first else bare.wrap([], [eos])


def _strip(ids: Ragged, eos: int) -> Ragged:
    """Take EOS off both ends of the rows that have it: GPT-2's BOS is its EOS too."""
    opens, closes = ids.values[ids.offsets[:-1]] == eos, ids.values[ids.offsets[1:] - 1] == eos
    if not (opens.any() or closes.any()):
        return ids
    return Ragged.from_ranges(ids.values, ids.offsets[:-1] + opens, np.maximum(ids.lengths - opens - closes, 0))
