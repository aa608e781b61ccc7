"""The published rows, as the layouts read them."""

from collections.abc import Iterable, Iterator
from copy import copy
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.ahead import ahead
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.export.blocks import by_tokens, divide
from shardsmith.export.shuffle import shuffle
from shardsmith.rows.builder import builder_for
from shardsmith.store.meta import MOST_FILES_IN_A_FOLDER, Meta, partitions_of, shards_of
from shardsmith.store.shards import read_shard
from shardsmith.store.vocabulary import Vocabulary

INDEX_FILES = 10  # room for the entries that are not data: indices, markers and subfolders
BLOCKS_AHEAD = 4


class PublishedRows:
    def __init__(self, output: Path, meta: Meta, seed: int, scratch: Path, threads: int) -> None:
        self.output, self.meta, self.seed, self.scratch, self.threads = output, meta, seed, scratch, threads
        self.shards = {partition: shards_of(meta, partition) for partition in partitions_of(meta)}
        self.vocabulary = Vocabulary.load(output / meta["tokenizer"]["path"])
        self.builder = builder_for(Objective(**meta["config"]["objective"]), self.vocabulary)

    def of_source(self, source: str) -> Self:
        narrowed = copy(self)
        narrowed.shards = {
            partition: [path for path in paths if self.meta["shards"][path]["source"] == source]
            for partition, paths in self.shards.items()
        }
        return narrowed

    @property
    def partitions(self) -> list[str]:
        """Those that have rows."""
        return [partition for partition, paths in self.shards.items() if paths]

    @property
    def content(self) -> str:
        """A hash of the rows."""
        return name_of([self.shards, self.meta["content"], self.seed])

    @property
    def tokenizer_name(self) -> str:
        return tokenizer_name(self.output, self.meta)

    def size(self, partition: str) -> int:
        return sum(self.meta["shards"][path]["rows"] for path in self.shards.get(partition, []))

    def tokens(self, partition: str) -> int:
        return sum(self.meta["shards"][path]["tokens"] for path in self.shards.get(partition, []))

    def in_order(self, partition: str) -> Iterator[Rows]:
        """The rows as they are stored."""
        return (block for path in self.shards[partition] for block in read_shard(self.output / path))

    def shuffled(self, partition: str) -> Iterator[Rows]:
        """The rows as they are stored, in one random order over all shards."""
        rng = np.random.default_rng(int(name_of([self.seed, partition]), 16))
        shards = [self.output / path for path in self.shards[partition]]
        blocks = shuffle(shards, self.size(partition), self.scratch / f"{partition}-pile", rng)
        return ahead(blocks, BLOCKS_AHEAD) if self.threads > 1 else blocks

    def unpadded(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        return map(self.builder.unpad, blocks)

    def even_files(self, partition: str, blocks: Iterable[Rows], most_tokens: int) -> Iterator[Iterator[Rows]]:
        """Divide all of a partition's blocks evenly, since a last file that is shorter than a batch stops a trainer."""
        files = {name: ceil(self.tokens(name) / most_tokens) for name in self.partitions}
        if sum(map(self.size, self.partitions)) > MOST_FILES_IN_A_FOLDER - INDEX_FILES:  # a file holds at least one row
            refuse_too_many_files(sum(files.values()), "tokens_per_file")
        return divide(blocks, ceil(self.tokens(partition) / files[partition]), by_tokens)

    def documents(self, partition: str, eos_first: bool = False) -> Iterator[Ragged]:
        """The partition as a token stream: shuffled, unpadded, and with one end-of-text id to a document."""
        return self._separated(self.unpadded(self.shuffled(partition)), eos_first)

    def document_files(self, partition: str, most_tokens: int, eos_first: bool = False) -> Iterator[Iterator[Ragged]]:
        """The same stream, divided evenly."""
        files = self.even_files(partition, self.unpadded(self.shuffled(partition)), most_tokens)
        return (self._separated(blocks, eos_first) for blocks in files)

    def _separated(self, blocks: Iterable[Rows], eos_first: bool) -> Iterator[Ragged]:
        eos = self.vocabulary.eos
        assert eos is not None, "refused before any job runs"
        for block in blocks:
            bare = self.builder.without_eos(block["input_ids"], eos)
            yield bare.wrap([eos], []) if eos_first else bare.wrap([], [eos])


def tokenizer_name(output: Path, meta: Meta) -> str:
    """What `AutoTokenizer.from_pretrained` resolves, from any working folder, to the tokenizer that made the ids."""
    facts, settings = meta["tokenizer"], meta["config"]["tokenizer"]
    # The saved config always has a `revision`, since it pins the commit. Only the facts say whether one was asked for.
    altered = "revision" in facts or settings["special_tokens"] or settings.get("add_tokens")
    if facts["name"] and facts["commit"] and not altered:
        return facts["name"]
    return str(output.resolve() / facts["path"])


def source_weights(meta: Meta) -> dict[str, float | None]:
    return {source["name"]: source.get("weight") for source in meta["config"]["sources"]}


def refuse_too_many_files(files: int, option: str) -> None:
    if files > MOST_FILES_IN_A_FOLDER - INDEX_FILES:
        raise UserError(
            f"the export would have up to {files:,} files, and a folder holds at most {MOST_FILES_IN_A_FOLDER:,} "
            f"entries: make its `{option}` {files // (MOST_FILES_IN_A_FOLDER - 2 * INDEX_FILES) + 1:,} times as "
            "large, or more"
        )
