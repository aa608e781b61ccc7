"""`upload`: when `output` is a URL, `meta` and `export` publish to a mirror in the cache, and this sends it there."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.urls import is_url
from shardsmith.pipeline.stage import Resources, Stage, Task, minutes
from shardsmith.pipeline.stages.export import Export
from shardsmith.pipeline.stages.meta import REBUILD_FILE, Publish
from shardsmith.report import REPORT_FILE
from shardsmith.report.card import CARD_FILE
from shardsmith.store.cache import key_of
from shardsmith.store.manifests import find_manifest, write_manifest
from shardsmith.store.meta import META_FILE

if TYPE_CHECKING:
    from shardsmith.config.model import Config


class UploadSettings(msgspec.Struct, frozen=True):
    url: str


class Upload(Stage[UploadSettings, Task]):
    name, version = "upload", 1
    settings_type = UploadSettings

    @classmethod
    def freeze(cls, config: Config) -> UploadSettings | None:
        return UploadSettings(config.output) if is_url(config.output) else None

    def needs(self) -> Sequence[str]:
        return Publish.name, Export.name

    def tasks(self) -> list[Task]:
        return [Task(f"upload/{key_of(self.settings.url, self.build[Publish].key)}", self.build.text_bytes)]

    @property
    def _receipt(self) -> Path:
        """Names the data set that was last sent. It lies beside the mirror, where `clean` leaves it."""
        return self.build.output.with_suffix(".json")

    def has_run(self) -> bool:
        """`is_done` also asks whether the data set is still there."""
        return find_manifest(self._receipt, str) == self.build[Publish].key

    def is_done(self, task: Task) -> bool:
        from shardsmith.store.remote.uploader import Uploader

        return self.has_run() and Uploader(self.build.output, self.settings.url).is_current()

    def check(self) -> None:
        """A wrong bucket or key, or a folder that holds something else, should not cost a whole run."""
        from shardsmith.store.remote.uploader import Destination

        files = [META_FILE, CARD_FILE, REPORT_FILE, REBUILD_FILE, "tokenizer/tokenizer.json"]
        there = Destination(self.settings.url, files)
        there.refuse_to_lose(file for file in files if file not in there.record.objects)

    def run(self, task: Task, threads: int) -> None:
        from shardsmith.store.remote.uploader import Uploader

        with self.build[Publish].lock():
            Uploader(self.build.output, self.settings.url).upload()
        write_manifest(self._receipt, self.build[Publish].key)

    def resources(self, text_bytes: int) -> Resources:
        return Resources(500, minutes(text_bytes, 100))

    def runs_on_login_node(self) -> bool:
        """Sending is light work, and the planner has shown that this node reaches the URL."""
        return True
