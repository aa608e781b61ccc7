"""`mask`: filter, shuffle, slice or pack, and mask each chunk's ids, and write its shards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import msgspec

from shardsmith.core.counts import ChunkAccounts
from shardsmith.core.fingerprints import name_of
from shardsmith.core.labels import PARTITIONS
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.split import Split
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.store.cache import key_of
from shardsmith.store.labels import LabelledChunk, read_labels
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest
from shardsmith.store.masked import CachedShard, MaskManifest
from shardsmith.store.provenance import PackedFile

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.rows.builder import RowBuilder
    from shardsmith.rows.maker import RowMaker


class MaskSettings(msgspec.Struct, frozen=True):
    objective: msgspec.Raw  # the keys that it reads, as JSON
    seed: int


@dataclass(frozen=True)
class ChunkToMask(Task):
    labelled: LabelledChunk
    ids: str  # a table in the cache's store


class Mask(Stage[MaskSettings, ChunkToMask]):
    name, version, unit = "mask", 1, "chunk"
    libraries = ("numpy", "pyarrow")
    settings_type = MaskSettings

    @classmethod
    def freeze(cls, config: Config) -> MaskSettings:
        objective = config.objective.model_dump_json(exclude=config.objective.unread_keys())
        return MaskSettings(msgspec.Raw(objective.encode()), config.seed)

    def needs(self) -> Sequence[str]:
        return Partition.name, Tokenize.name

    @cached_property
    def folder(self) -> str:
        return f"mask/{key_of(self.code, self.settings)}"

    def task_for(self, source: str, labelled: LabelledChunk) -> ChunkToMask:
        ids = self.build[Tokenize].task_for(source, labelled.chunk).table
        return ChunkToMask(f"{self.folder}/{key_of(ids, labelled.labels_name)}", labelled.chunk.bytes, labelled, ids)

    def tasks(self) -> list[ChunkToMask]:
        """Equal chunks share theirs."""
        sources = self.build[Partition].manifest.sources
        tasks = (self.task_for(name, chunk) for name, source in sources.items() for chunk in source.chunks)
        return list({task.place: task for task in tasks}.values())

    def manifest(self, task: ChunkToMask) -> MaskManifest:
        return read_manifest(self.cache.path(f"{task.place}.json"), MaskManifest)

    def is_done(self, task: ChunkToMask) -> bool:
        manifest = find_manifest(self.cache.path(f"{task.place}.json"), MaskManifest)
        if manifest is None or not self.cache.path(manifest.contents.path).exists():
            return False
        return all(map(self._has_its_size, manifest.shards.values()))

    def _has_its_size(self, shard: CachedShard) -> bool:
        path = self.cache.path(shard.file)
        return path.exists() and path.stat().st_size == shard.bytes

    @cached_property
    def _builder(self) -> RowBuilder:
        from shardsmith.rows.builder import builder_for
        from shardsmith.store.vocabulary import Vocabulary

        objective = msgspec.json.decode(self.settings.objective)
        return builder_for(objective, Vocabulary.load(self.build[PrepareTokenizer].folder))

    def run(self, task: ChunkToMask, threads: int) -> None:
        import numpy as np

        from shardsmith.rows.maker import RowMaker
        from shardsmith.store.ids import read_ids
        from shardsmith.store.shards import write_shard

        ids, facts = read_ids(self.cache.path(task.ids))
        labels = read_labels(self.cache, task.labelled)
        maker = RowMaker(ids, self._builder)
        shards = {}
        for code, name in enumerate(labels.names):
            members = np.flatnonzero(labels.codes == code)
            if name not in PARTITIONS:
                maker.ledger.drop_whole(name, members)
            elif len(members):
                rng = np.random.default_rng(int(name_of([self.settings.seed, task.labelled.chunk.name, name]), 16))
                file = f"{task.place}.{name}.arrow"
                if checksum := write_shard(self.cache.path(file), maker.blocks(name, members, rng)):
                    size, made = self.cache.path(file).stat().st_size, maker.sizes[name]
                    shards[name] = CachedShard(file, made["rows"], made["tokens"], size, checksum)
        counts = maker.ledger.counts | {"engines": facts.engines, "spelling_special": facts.spelling_special}
        manifest = MaskManifest(shards, cast(ChunkAccounts, counts), self._write_contents(task, maker, shards))
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def _write_contents(self, task: ChunkToMask, maker: RowMaker, partitions: Iterable[str]) -> PackedFile:
        from shardsmith.store.contents import Contents
        from shardsmith.store.packed import write_packed
        from shardsmith.store.segments import read_hashes

        hashes, ledger = read_hashes(self.cache, task.labelled.chunk), maker.ledger
        rows = {name: maker.documents_of_rows(name) for name in partitions}
        contents, path = Contents.of(hashes, ledger.fates, ledger.fate_names, rows), f"{task.place}.contents"
        return PackedFile(path, write_packed(self.cache.path(path), contents))

    def check(self) -> None:
        tokenizer = self.build[PrepareTokenizer]
        if tokenizer.is_done(tokenizer.tasks()[0]):
            tokenizer.check_fit()

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return self.build[Split].expected_chunks(only_new=only_inputs_changed)

    def resources(self, text_bytes: int) -> Resources:
        """At most this, for rows of 16 ids or more. The worst chunks are millions of tiny rows, or one huge one."""
        text_mb = self.build[Split].largest_chunk_bytes / 1e6
        # Laying rows out takes about 120 bytes a document, and a chunk of the default size holds 3 million at most.
        return Resources(150 + min(120 * text_mb, 380) + 5 * text_mb, minutes(text_bytes, 300))
