"""`measure` finds how many tokens each training document puts in the shards, and `mix` then chooses its copies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from shardsmith.core.labels import TRAIN
from shardsmith.mix.settings import MixSettings
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.split import Split
from shardsmith.store.cache import key_of
from shardsmith.store.labels import LabelledChunk, LabelledSource, read_labels
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest
from shardsmith.store.mixture import MixManifest, SizeFacts, write_sizes

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.pipeline.build import Build


class MeasureSettings(msgspec.Struct, frozen=True):
    sources: list[str]  # those that have a share
    as_stream: bool  # count each row as a token stream holds it


@dataclass(frozen=True)
class ChunkToMeasure(Task):
    labelled: LabelledChunk
    ids: str  # a table in the cache's store


class Measure(Stage[MeasureSettings, ChunkToMeasure]):
    """No weight or budget is in its keys, so trying another mixture reads only the sizes."""

    name, version, unit = "measure", 1, "chunk"
    libraries = ("numpy",)
    settings_type = MeasureSettings

    @classmethod
    def freeze(cls, config: Config) -> MeasureSettings | None:
        if not config.mix:
            return None
        sources = [source.label for source in config.trained_sources if source.weight != 0]
        return MeasureSettings(sources, config.exports_stream)

    def needs(self) -> Sequence[str]:
        return Partition.name, Tokenize.name

    @cached_property
    def folder(self) -> str:
        return f"measure/{key_of(self.code, self.build[Tokenize].settings.objective, self.settings.as_stream)}"

    def task_for(self, source: str, labelled: LabelledChunk) -> ChunkToMeasure:
        ids = self.build[Tokenize].task_for(source, labelled.chunk).table
        return ChunkToMeasure(f"{self.folder}/{key_of(ids, labelled.labels_name)}", labelled.chunk.bytes, labelled, ids)

    def tasks(self) -> list[ChunkToMeasure]:
        """Equal chunks share theirs."""
        sources = self.build[Partition].manifest.sources
        tasks = (self.task_for(name, chunk) for name in self.settings.sources for chunk in sources[name].chunks)
        return list({task.place: task for task in tasks}.values())

    def is_done(self, task: ChunkToMeasure) -> bool:
        return self.cache.path(task.table).exists()

    def run(self, task: ChunkToMeasure, threads: int) -> None:
        import numpy as np

        from shardsmith.rows.documents import Documents
        from shardsmith.rows.measuring import Measurer
        from shardsmith.store.ids import read_ids

        encoded, _ = read_ids(self.cache.path(task.ids))
        measurer = Measurer(Documents.of(*encoded), self.build[Tokenize].builder, self.settings.as_stream)
        measurer.measure(np.flatnonzero(read_labels(self.cache, task.labelled).codes == TRAIN))
        sizes = measurer.tokens.astype(np.float32)
        is_plain = encoded.trained is None and encoded.pieces is None
        facts = SizeFacts(float(sizes.sum(dtype=np.float64)), measurer.pieces, task.bytes, can_cut=is_plain)
        write_sizes(self.cache, task.table, sizes, facts)

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return self.build[Split].expected_chunks(only_new=only_inputs_changed)

    def resources(self, text_bytes: int) -> Resources:
        return resources_for_rows(self.build, text_bytes, passes=1)


class Mix(Stage[MixSettings, Task]):
    name, version = "mix", 1
    settings_type = MixSettings

    @classmethod
    def freeze(cls, config: Config) -> MixSettings | None:
        if not (mix := config.mix):
            return None
        weights = {source.label: source.weight for source in config.trained_sources}
        return MixSettings(weights, mix.tokens, mix.max_repeats, mix.seed, is_trial=config.limit is not None)

    def needs(self) -> Sequence[str]:
        return [Measure.name]

    @cached_property
    def _measured(self) -> dict[str, list[tuple[LabelledChunk, str]]]:
        sources, measure = self.build[Partition].manifest.sources, self.build[Measure]
        return {
            name: [(chunk, measure.task_for(name, chunk).table) for chunk in sources[name].chunks]
            for name in self.settings.weights
        }

    @cached_property
    def place(self) -> str:
        # A list, since a key ignores the order of a dict, and the manifest keeps that of the sources.
        tables = [(name, [table for _, table in chunks]) for name, chunks in self._measured.items()]
        return f"mix/{key_of(self.code, self.settings, tables)}"

    @cached_property
    def manifest(self) -> MixManifest:
        return read_manifest(self.cache.path(f"{self.place}.json"), MixManifest)

    @cached_property
    def sources(self) -> dict[str, LabelledSource]:
        """Those of `partition`, with the copies of each chunk."""
        sources = dict(self.build[Partition].manifest.sources)
        for name, mixed in self.manifest.sources.items():
            pairs = zip(sources[name].chunks, mixed.copies, strict=True)
            sources[name] = replace(sources[name], chunks=[replace(chunk, copies=copies) for chunk, copies in pairs])
        return sources

    def tasks(self) -> list[Task]:
        return [Task(self.place, self.build.text_bytes)]

    def is_done(self, task: Task) -> bool:
        return find_manifest(self.cache.path(f"{task.place}.json"), MixManifest) is not None

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.mix.stage import mix_sources

        manifest = mix_sources(self.cache, self.settings, self._measured, task.place)
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def resources(self, text_bytes: int) -> Resources:
        """It holds one chunk's hashes and sizes at a time."""
        return Resources(300 + 3 * self.build[Split].largest_chunk_bytes / 1e6, minutes(text_bytes, 10_000))


def resources_for_rows(build: Build, text_bytes: int, passes: int) -> Resources:
    """At most this, for rows of 16 ids or more. The worst chunks are millions of tiny rows, or one huge one."""
    text_mb = build[Split].largest_chunk_bytes / 1e6
    # Laying rows out takes about 120 bytes a document, and a chunk of the default size holds 3 million at most.
    # Repeats are laid out one at a time, but each leaves a record of its rows, up to a limit that `mix` sets.
    layout_mb = min(120 * text_mb, 380) + min(40 * text_mb * (passes - 1), 300)
    return Resources(150 + layout_mb + 5 * text_mb, minutes(text_bytes * passes, 300))
