"""`partition`: label each document with its partition, or with why it is dropped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from shardsmith.partition.settings import PartitionSettings
from shardsmith.pipeline.stage import Resources, Stage, Task, minutes
from shardsmith.pipeline.stages.curate import Curate, curated_chunks
from shardsmith.pipeline.stages.match import Match
from shardsmith.pipeline.stages.split import SPLITS, Split
from shardsmith.store.cache import key_of
from shardsmith.store.evidence import MATCHES_FILE, Evidence
from shardsmith.store.labels import PartitionManifest
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest

if TYPE_CHECKING:
    from shardsmith.config.model import Config


class Partition(Stage[PartitionSettings, Task]):
    name, version = "partition", 1
    settings_type = PartitionSettings

    @classmethod
    def freeze(cls, config: Config) -> PartitionSettings:
        return PartitionSettings(
            assigned={source.label: source.partition for source in config.sources},
            valid=config.partition.valid,
            test=config.partition.test,
            seed=config.partition.seed,
            grouped=[source.label for source in config.sources if config.group_column(source) is not None],
            keep_leaks=config.partition.keep_leaks,
            dedup=bool(config.dedup),
            requested=config.requested_partitions,
            is_trial=config.limit is not None,
        )

    def needs(self) -> Sequence[str]:
        return *SPLITS, Curate.name, Match.name

    @cached_property
    def place(self) -> str:
        curation = [
            (self.build[kind].code, self.build[kind].settings) for kind in (Curate, Match) if kind in self.build
        ]
        return f"partition/{key_of(self.code, self.settings, self.build[Split].key, curation)}"

    @cached_property
    def manifest(self) -> PartitionManifest:
        return read_manifest(self.cache.path(f"{self.place}.json"), PartitionManifest)

    def tasks(self) -> list[Task]:
        return [Task(self.place, self.build.text_bytes)]

    def is_done(self, task: Task) -> bool:
        return find_manifest(self.cache.path(f"{task.place}.json"), PartitionManifest) is not None

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.partition.stage import label_documents

        chunks, sources = curated_chunks(self.build), self.build[Split].manifests
        near_matches = [bucket.table for bucket in self.build[Match].tasks()] if Match in self.build else []
        manifest = label_documents(self.cache, self.settings, sources, chunks, near_matches, task.place)
        if Curate in self.build or self.settings.dedup:
            hits = [curated.hits if curated else None for _, _, curated in chunks]
            manifest = msgspec.structs.replace(manifest, evidence=self._gather_evidence(manifest, hits))
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def _gather_evidence(self, manifest: PartitionManifest, hits: list[str | None]) -> Evidence:
        from shardsmith.curate.evidence import gather_evidence

        chunks = [chunk for source in manifest.sources.values() for chunk in source.chunks]
        benchmarks = self.build[Curate].benchmarks if any(hits) else None
        return gather_evidence(self.cache, chunks, manifest.matches, hits, benchmarks, f"{self.place}/{MATCHES_FILE}")

    def resources(self, text_bytes: int) -> Resources:
        # The documents may not be counted yet. Allow 6 bytes for each, and 100 bytes of text to a document.
        return Resources(500 + text_bytes * 6 / 100 / 1e6, minutes(text_bytes, 20_000), is_brief=text_bytes < 10**9)
