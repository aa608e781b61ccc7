"""`mask`: filter, shuffle, slice or pack, and mask each chunk's ids, and write its shards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import msgspec
from msgspec.structs import astuple

from shardsmith.core.counts import ChunkAccounts
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of
from shardsmith.core.labels import NOT_IN_MIX, PARTITIONS
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.mix import Mix, resources_for_rows
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.split import Split
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.store.cache import key_of
from shardsmith.store.chunks import BadRow
from shardsmith.store.labels import LabelledChunk, LabelledSource, read_labels
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest
from shardsmith.store.masked import CachedShard, MaskManifest
from shardsmith.store.mixture import read_copies
from shardsmith.store.provenance import PackedFile

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.rows.maker import RowMaker


class MaskSettings(msgspec.Struct, frozen=True):
    objective: msgspec.Raw  # the keys that it reads, as JSON
    seed: int
    has_chat: bool = False  # every shard then has a `labels` column
    stopping: list[str] = []  # the chat sources whose bad rows stop the run


@dataclass(frozen=True)
class ChunkToMask(Task):
    labelled: LabelledChunk
    ids: str  # a table in the cache's store
    stops_at_bad_row: bool = False


class Mask(Stage[MaskSettings, ChunkToMask]):
    name, version, unit = "mask", 1, "chunk"
    libraries = ("numpy", "pyarrow")
    settings_type = MaskSettings

    @classmethod
    def freeze(cls, config: Config) -> MaskSettings:
        objective = config.objective.model_dump_json(exclude=config.objective.unread_keys())
        chats = [source for source in config.sources if source.chat]
        stopping = [source.label for source in chats if source.bad_rows == "error"]
        return MaskSettings(msgspec.Raw(objective.encode()), config.seed, bool(chats), stopping)

    def needs(self) -> Sequence[str]:
        return Partition.name, Tokenize.name, Mix.name

    @property
    def sources(self) -> dict[str, LabelledSource]:
        return self.build[Mix].sources if Mix in self.build else self.build[Partition].manifest.sources

    @cached_property
    def folder(self) -> str:
        return f"mask/{key_of(self.code, self.settings.objective, self.settings.seed, self.settings.has_chat)}"

    def task_for(self, source: str, labelled: LabelledChunk) -> ChunkToMask:
        ids = self.build[Tokenize].task_for(source, labelled.chunk).table
        stops = source in self.settings.stopping
        place = f"{self.folder}/{key_of(ids, labelled.labels_name, labelled.copies_name, stops)}"
        return ChunkToMask(place, labelled.chunk.bytes, labelled, ids, stops)

    def tasks(self) -> list[ChunkToMask]:
        """Equal chunks share theirs."""
        tasks = (self.task_for(name, chunk) for name, source in self.sources.items() for chunk in source.chunks)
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

    def run(self, task: ChunkToMask, threads: int) -> None:
        import numpy as np

        from shardsmith.rows.documents import Documents
        from shardsmith.rows.maker import RowMaker
        from shardsmith.store.ids import read_ids
        from shardsmith.store.shards import write_shard

        encoded, facts = read_ids(self.cache.path(task.ids))
        labels = read_labels(self.cache, task.labelled)
        maker = RowMaker(Documents.of(*encoded), self.build[Tokenize].builder, labelled=self.settings.has_chat)
        shards = {}
        bad_rows = {
            row: cause for row, cause in facts.rejected.items() if labels.names[labels.codes[row]] in PARTITIONS
        }
        is_good = np.ones(len(labels.codes), bool)
        if bad_rows:
            self._stop_unless_skipping(task, bad_rows)
            is_good[list(bad_rows)] = False
            maker.ledger.drop_whole("bad_row", np.flatnonzero(~is_good))
        for code, name in enumerate(labels.names):
            members = np.flatnonzero((labels.codes == code) & is_good)
            cut = None
            if name == "train" and task.labelled.copies:
                copies, cut = read_copies(self.cache, task.labelled.copies)
                maker.ledger.drop_whole(NOT_IN_MIX, members[copies[members] == 0])
                members = np.repeat(members.astype(np.int32), copies[members])
            if name not in PARTITIONS:
                maker.ledger.drop_whole(name, members)
            elif len(members):
                rng = np.random.default_rng(int(name_of([self.settings.seed, task.labelled.chunk.name, name]), 16))
                file = f"{task.place}.{name}.arrow"
                if checksum := write_shard(self.cache.path(file), maker.blocks(name, members, rng, cut=cut)):
                    size, made = self.cache.path(file).stat().st_size, maker.sizes[name]
                    shards[name] = CachedShard(file, made["rows"], made["tokens"], size, checksum)
        counts = maker.ledger.counts | {"engines": facts.engines, "spelling_special": facts.spelling_special}
        contents = self._write_contents(task, maker, shards)
        manifest = MaskManifest(shards, cast(ChunkAccounts, counts), contents, bad_rows)
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def _write_contents(self, task: ChunkToMask, maker: RowMaker, partitions: Iterable[str]) -> PackedFile:
        from shardsmith.store.contents import Contents
        from shardsmith.store.packed import write_packed
        from shardsmith.store.segments import read_identities

        hashes, ledger = read_identities(self.cache, task.labelled.chunk), maker.ledger
        rows = {name: maker.documents_of_rows(name) for name in partitions}
        contents, path = Contents.of(hashes, ledger.fates, ledger.fate_names, rows), f"{task.place}.contents"
        return PackedFile(path, write_packed(self.cache.path(path), contents))

    def _stop_unless_skipping(self, task: ChunkToMask, bad_rows: dict[int, str]) -> None:
        """It is here that a rejected conversation is known to be wanted: one that a filter drops does no harm."""
        if task.stops_at_bad_row:
            file, line, cause = astuple(self._located(task, bad_rows)[0])
            raise UserError(
                f"{file}, line {line}: {cause}. Mend it, set tokenizer.chat_template, or set `bad_rows: skip` to list "
                "such records and go on."
            )

    def bad_rows(self) -> Iterator[BadRow]:
        """The conversations that the chat template rejected."""
        for name, source in self.sources.items():
            for task in (self.task_for(name, chunk) for chunk in source.chunks):
                if rejected := self.manifest(task).bad_rows:
                    yield from self._located(task, rejected)

    def _located(self, task: ChunkToMask, bad_rows: dict[int, str]) -> list[BadRow]:
        from shardsmith.store.segments import read_origins

        files, numbers, lines = read_origins(self.cache, task.labelled.chunk)
        return [
            BadRow(files[numbers[row]], int(lines[row]), f"the chat template rejects this conversation ({cause})")
            for row, cause in bad_rows.items()
        ]

    def check(self) -> None:
        self.build[PrepareTokenizer].check_fit_if_stored()

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        # With `mix`, new text changes the copies of the old.
        return self.build[Split].expected_chunks(only_new=only_inputs_changed and Mix not in self.build)

    def resources(self, text_bytes: int) -> Resources:
        passes = self.build[Mix].settings.max_repeats if Mix in self.build else 1
        return resources_for_rows(self.build, text_bytes, passes)
