"""`split`: read the sources, and cut them into chunks."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import chain
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.conversations import ChatColumns
from shardsmith.core.errors import UserError
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.split.readers.settings import CellColumn
from shardsmith.split.stage import StoredStream
from shardsmith.split.streams import ID_KEY, Stream, plan_streams, trial_of
from shardsmith.store.cache import key_of
from shardsmith.store.chunks import Chunk, StreamManifest
from shardsmith.store.files import remove

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.config.source import Source

OBJECTS_LOOKED_AT = 3  # for the memory that their decompression takes: each look is a download


class SplitSettings(msgspec.Struct, frozen=True):
    sources: dict[str, list[Stream]]
    chunk_bytes: int
    benchmarks: list[Stream] = []  # one for each file of `decontaminate`


@dataclass(frozen=True)
class Part(Task):
    stored: StoredStream
    number: int


class Split(Stage[SplitSettings, Part]):
    name, version, unit = "split", 1, "part"
    libraries = ("pyarrow",)
    settings_type = SplitSettings

    @classmethod
    def freeze(cls, config: Config) -> SplitSettings | None:
        chunk_bytes = max(1, round(config.chunk_mb * 1e6))
        own_folders = [config.output, config.cache]
        sources = {}
        for source in config.sources:
            group_by = config.group_column(source)
            streams = plan_streams(source, chunk_bytes, group_by, own_folders, _cells_of(config, source))
            sources[source.label] = [trial_of(streams, config.limit)] if config.limit else streams
        benchmarks = [
            stream
            for source in config.benchmarks
            for stream in plan_streams(source, chunk_bytes, None, own_folders, batched=False)
        ]
        return SplitSettings(sources, chunk_bytes, benchmarks)

    @cached_property
    def sources(self) -> dict[str, list[StoredStream]]:
        return {name: list(map(self._stored, streams)) for name, streams in self.settings.sources.items()}

    @cached_property
    def benchmarks(self) -> list[StoredStream]:
        return list(map(self._stored, self.settings.benchmarks))

    def _stored(self, stream: Stream) -> StoredStream:
        keyed = stream
        if stream.is_remote:  # a file on the Hub that a new commit leaves as it was is not read again
            keyed = msgspec.structs.replace(stream, reading=msgspec.structs.replace(stream.reading, revision=None))
        # All versions of the same files share a parent folder, in which only the latest is kept.
        timeless = msgspec.structs.replace(keyed, files=[], bytes=0, spans=[])
        same_files = key_of(timeless, [(file["path"], file["target"]) for file in stream.files])
        return StoredStream(self.cache, stream, f"split/{same_files}/{key_of(self.code, keyed)}")

    @property
    def streams(self) -> list[StoredStream]:
        """Each once, though two sources may share it."""
        streams = chain(*self.sources.values(), self.benchmarks)
        return list({stored.folder: stored for stored in streams}.values())

    @property
    def key(self) -> str:
        """Stands for all that the stage gives."""
        sources = [(name, [stored.folder for stored in streams]) for name, streams in self.sources.items()]
        return key_of(sources, [stored.folder for stored in self.benchmarks])

    @cached_property
    def manifests(self) -> dict[str, list[StreamManifest]]:
        manifests = {name: [stored.manifest() for stored in streams] for name, streams in self.sources.items()}
        for name, streams in self.settings.sources.items():
            _require_columns(name, streams[0].reading.cells, manifests[name])
        return manifests

    def chunks(self) -> list[tuple[str, Chunk]]:
        """In order, each with the name of its source."""
        return [(name, chunk) for name, streams in self.manifests.items() for one in streams for chunk in one.chunks]

    def chat_columns(self, source: str) -> ChatColumns | None:
        return next((stream.reading.chat_columns for stream in self.settings.sources[source]), None)

    def require_chat_columns(self) -> None:
        """Some of them may be missing from a record. One that is missing from all is misspelt, and loses text."""
        for name in self.settings.sources:
            chat = self.chat_columns(name)
            if chat is None or not any(manifest.chunks for manifest in self.manifests[name]):
                continue
            found = {column for manifest in self.manifests[name] for column in manifest.found}
            if missing := [column for column in chat.names if column not in {*found, ChatColumns().tools}]:
                raise UserError(f"source {name}: no record has the column {missing[0]!r}. Check `chat`.")

    def expected_chunks(self, only_new: bool = False) -> Workload:
        streams = [stored.stream for stored in self.streams if not (only_new and stored.is_cut())]
        count = sum(max(1, round(stream.bytes / stream.chunk_bytes)) for stream in streams)
        return Workload(count, sum(stream.bytes for stream in streams))

    @property
    def largest_chunk_bytes(self) -> int:
        """But for one that ends in a very long document. Compressed text may be larger than it was taken for."""
        return min(self.settings.chunk_bytes * 3 // 2, 3 * self.build.text_bytes)

    def tasks(self) -> list[Part]:
        return self.parts(needing_network=False)

    def parts(self, needing_network: bool) -> list[Part]:
        return [
            Part(stored.place(number), stored.stream.bytes // stored.stream.parts, stored, number)
            for stored in self.streams
            if stored.stream.needs_network == needing_network
            for number in range(stored.stream.parts)
        ]

    def is_done(self, task: Part) -> bool:
        return task.stored.is_read(task.number) and (task.number > 0 or task.stored.is_cut())

    def run(self, task: Part, threads: int) -> None:
        # A file's ctime never goes back, so what was read from an earlier version of it can never serve again.
        folder = self.cache.path(task.stored.folder)
        if task.number == 0:
            for earlier in set(folder.parent.glob("*/")) - {folder}:
                with suppress(OSError):  # a killed run's job is still writing there
                    remove(earlier)
        task.stored.run(task.number, threads)

    def check(self) -> None:
        from shardsmith.split.check import check_streams

        for streams in (*self.build[Split].sources.values(), self.build[Split].benchmarks):
            check_streams(stored.stream for stored in streams if not stored.is_cut())

    def resources(self, text_bytes: int) -> Resources:
        """An upper estimate for records of up to 50 MB. One-letter rows cost the most for each byte of their file."""
        most = 500 * 10**6 + 3 * self.build[Split].settings.chunk_bytes
        unread = [stored.stream for stored in self.streams if text_bytes and not stored.is_cut()]
        local = [stream for stream in unread if not stream.is_remote]
        largest = nlargest(OBJECTS_LOOKED_AT, (one for one in unread if one.is_remote), key=lambda one: one.bytes)
        window = max((stream.window_bytes for stream in (*local, *largest)), default=0)
        return Resources(200 + (min(80 * text_bytes, most) + window) / 1e6, minutes(text_bytes, 200), most_threads=2)


def _require_columns(source: str, cells: Sequence[CellColumn], streams: list[StreamManifest]) -> None:
    """Some records may lack one of these. If all do, the config is wrong."""
    found = {column for one in streams for column in one.found}
    for cell in cells:
        if cell.key in (ID_KEY, "where", "filters") and cell.column not in found and any(one.read for one in streams):
            others = ", ".join(map(repr, next((one.columns for one in streams if one.columns), []))) or "none"
            raise UserError(
                f"no record of the source {source} has the column {cell.column!r}. Columns found: {others}. "
                f"Correct it under `{cell.key}`, or leave it out."
            )


class SplitHub(Split):
    """The same for data sets on the Hub, which compute nodes may have no network to reach."""

    name = "split_hub"

    @classmethod
    def freeze(cls, config: Config) -> SplitSettings | None:
        sources = (*config.sources, *config.benchmarks)
        return SplitSettings({}, 0) if any(source.needs_network for source in sources) else None

    @classmethod
    def folder_name(cls) -> str:
        return Split.name

    def tasks(self) -> list[Part]:
        return self.build[Split].parts(needing_network=True)

    def runs_on_login_node(self) -> bool:
        return True


SPLITS = (Split.name, SplitHub.name)


def _cells_of(config: Config, source: Source) -> list[CellColumn]:
    """The columns that later stages read besides the text."""
    numeric = [name for name, condition in source.where.items() if condition.needs_number]
    return [
        CellColumn(name, "where" if name in source.where else "filters", name in numeric, optional=True)
        for name in config.curated_columns(source)
    ]
