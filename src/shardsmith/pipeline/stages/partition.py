"""`partition`: label each document with its partition, or with why it is dropped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from shardsmith.partition.settings import PartitionSettings
from shardsmith.pipeline.stage import Resources, Stage, Task, minutes
from shardsmith.pipeline.stages.split import SPLITS, Split
from shardsmith.store.cache import key_of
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
            grouped=config.partition.group_by is not None,
            keep_leaks=config.partition.keep_leaks,
            dedup=config.dedup,
            requested=config.requested_partitions,
        )

    def needs(self) -> Sequence[str]:
        return SPLITS

    @cached_property
    def place(self) -> str:
        return f"partition/{key_of(self.code, self.settings, self.build[Split].key)}"

    @cached_property
    def manifest(self) -> PartitionManifest:
        return read_manifest(self.cache.path(f"{self.place}.json"), PartitionManifest)

    def tasks(self) -> list[Task]:
        return [Task(self.place, self.build.text_bytes)]

    def is_done(self, task: Task) -> bool:
        return find_manifest(self.cache.path(f"{task.place}.json"), PartitionManifest) is not None

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.partition.stage import label_documents

        manifest = label_documents(self.cache, self.settings, self.build[Split].manifests, task.place)
        write_manifest(self.cache.path(f"{task.place}.json"), manifest)

    def resources(self, text_bytes: int) -> Resources:
        # The documents may not be counted yet. Allow 6 bytes for each, and 100 bytes of text to a document.
        return Resources(500 + text_bytes * 6 / 100 / 1e6, minutes(text_bytes, 20_000))
