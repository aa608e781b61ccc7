"""`export`: write the published data set in other trainers' layouts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.meta import Publish
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.store.cache import key_of
from shardsmith.store.ledger import DATA, read_ledger
from shardsmith.store.meta import Meta, read_meta
from shardsmith.store.publisher import Publisher

if TYPE_CHECKING:
    from shardsmith.config import export as config_export
    from shardsmith.config.model import Config
    from shardsmith.pipeline.build import Build


class ExportSettings(msgspec.Struct, frozen=True):
    """The stage takes its entries from the config, whose model also knows each layout."""


@dataclass(frozen=True)
class LayoutToWrite(Task):
    export: config_export.Export

    @property
    def folder(self) -> str:
        """In the output folder. It is also the name of the export's edition."""
        return self.place


class Export(Stage[ExportSettings, LayoutToWrite]):
    name, version, unit = "export", 1, "export"
    settings_type = ExportSettings

    @classmethod
    def freeze(cls, config: Config) -> ExportSettings | None:
        return ExportSettings() if config.export else None

    @classmethod
    def libraries_for(cls, config: Config) -> Sequence[str]:
        return ["numpy", *(library for export in config.export for library in export.layout.libraries)]

    def needs(self) -> Sequence[str]:
        return [Publish.name]

    def tasks(self) -> list[LayoutToWrite]:
        size = self.build.text_bytes
        return [LayoutToWrite(f"export/{export.name}", size, export) for export in self.build.config.export]

    @cached_property
    def _meta(self) -> Meta:
        return read_meta(self.build.output)

    def key(self, task: LayoutToWrite, meta: Meta) -> str:
        """A hash of all that determines the export's bytes."""
        from shardsmith.export.writing import shaping_facts

        export, (version, versions) = task.export, self.code
        own_versions = {library: versions[library] for library in ("numpy", *export.layout.libraries)}
        data = meta["content"], shaping_facts(export, self.build.output, meta), self.build.config.seed
        return key_of(version, own_versions, export.model_dump(mode="json"), data)

    def is_done(self, task: LayoutToWrite) -> bool:
        output = self.build.output
        edition = read_ledger(output).editions.get(task.folder)
        if self.name in self.build.plan.forced or edition is None or edition.key != self.key(task, self._meta):
            return False
        return all(entry.has_same_bytes(output / file) for file, entry in edition.files.items())

    def check(self) -> None:
        from shardsmith.export.check import check_can_write

        for task in self.tasks():
            check_can_write(task.export, self.build.output)
        self.build[PrepareTokenizer].check_fit_if_stored()

    def run(self, task: LayoutToWrite, threads: int) -> None:
        from shardsmith.export.check import check_can_write
        from shardsmith.export.writing import write_export

        output, meta = self.build.output, self._meta
        publisher, lock = Publisher(output, task.folder), self.build[Publish].lock
        with lock():
            self._require_our_data_set()
            draft, scratch = publisher.start_draft()
        try:
            for path, shard in meta["shards"].items():
                if checksum(output / path) != shard["checksum"]:
                    raise UserError(f"{output / path} was damaged during the run: run again")
            (draft / task.folder).mkdir(parents=True)
            write_export(task.export, output, meta, self.build.config.seed, draft / task.folder, scratch, threads)
            with lock():
                self._require_our_data_set()
                check_can_write(task.export, output)
                publisher.commit(self.key(task, meta))
        finally:
            with lock():
                publisher.discard_draft()

    def _require_our_data_set(self) -> None:
        published = read_ledger(self.build.output).editions.get(DATA)
        if published is None or published.key != self.build[Publish].key:
            raise UserError(f"another run has replaced the data set in {self.build.output}: run again")

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        count = len(self.build.config.export)
        return Workload(count, count * self.build.text_bytes)

    def resources(self, text_bytes: int) -> Resources:
        config = self.build.config
        memory_mb = max(
            export.memory_mb(self.build.text_bytes // 2, config.objective.length) for export in config.export
        )
        return Resources(memory_mb, minutes(text_bytes, 1000), most_threads=2)


def outdated_exports(build: Build, meta: Meta) -> list[str]:
    """The exports in the output folder that the build does not ask for, or that do not hold the data set of `meta`."""
    wanted = {task.folder: build[Export].key(task, meta) for task in build[Export].tasks()} if Export in build else {}
    editions = read_ledger(build.output).editions
    return [name for name, edition in editions.items() if name != DATA and edition.key != wanted.get(name)]
