"""`curate`: filter each chunk, sign it for near-duplicates, and scan it for benchmark items."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.pipeline.stage import Resources, Stage, Task, Workload, minutes
from shardsmith.pipeline.stages.split import SPLITS, Split
from shardsmith.store.cache import key_of
from shardsmith.store.chunks import Chunk
from shardsmith.store.curated import BenchmarkFile, Benchmarks, CuratedChunk
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest

if TYPE_CHECKING:
    from shardsmith.config.curation import Filter
    from shardsmith.config.model import Config
    from shardsmith.config.source import Source
    from shardsmith.curate.stage import Scanner
    from shardsmith.pipeline.build import Build


class Recipe(msgspec.Struct, frozen=True):
    """What is done to one source."""

    filters: str  # a hash of `where`, `filters`, and the files of Python filters
    columns: list[str]  # that they read
    scans: bool


class CurateSettings(msgspec.Struct, frozen=True):
    sources: dict[str, Recipe]  # only those to which something is done
    band_bytes: int | None  # of the keys by which near-duplicates are found
    benchmark_words: tuple[int, int] | None  # the fewest of an item, and those of a run


@dataclass(frozen=True)
class ChunksToCurate(Task):
    """Chunks with equal texts and filters, each with its source. Nearly always there is one."""

    chunks: list[tuple[str, Chunk]]


class Curate(Stage[CurateSettings, ChunksToCurate]):
    name, version, unit = "curate", 1, "chunk"
    settings_type = CurateSettings

    @classmethod
    def freeze(cls, config: Config) -> CurateSettings | None:
        near, against = config.near_dedup, config.decontaminate
        sources = {}
        for source in config.sources:
            scans = against is not None and source.partition in (None, "train")
            if near or scans or source.where or config.filters_of(source):
                sources[source.label] = Recipe(_key_of_filters(config, source), config.curated_columns(source), scans)
        words = (against.min_words, against.words) if against else None
        return CurateSettings(sources, near.band_bytes if near else None, words) if sources else None

    @classmethod
    def libraries_for(cls, config: Config) -> Sequence[str]:
        return ["eldc"] if any(entry.language for entry in _all_filters(config)) else []

    def needs(self) -> Sequence[str]:
        return SPLITS

    @cached_property
    def benchmarks(self) -> Benchmarks:
        assert self.settings.benchmark_words
        files: dict[str, list[Chunk]] = defaultdict(list)
        for stored in self.build[Split].benchmarks:
            files[stored.stream.paths[0]] += stored.manifest().chunks
        for name, chunks in files.items():
            if not chunks:
                raise UserError(f"{name} holds no text to decontaminate against: check its `column`, or leave it out")
        return Benchmarks([BenchmarkFile(*file) for file in files.items()], *self.settings.benchmark_words)

    @cached_property
    def _index_key(self) -> str:
        return self.benchmarks.key

    def _place(self, source: str, chunk: Chunk) -> str:
        return f"curate/{key_of(self.code, self.settings.sources[source].filters, chunk.name)}"

    def _manifest_path(self, source: str, chunk: Chunk) -> str:
        # A chunk's name does not cover its other columns. If they may have changed, `run` looks at what they hold.
        recipe = self.settings.sources[source]
        key = key_of(recipe.columns and chunk.slices, self.settings.band_bytes, recipe.scans and self._index_key)
        return f"{self._place(source, chunk)}/{key}.json"

    def manifest(self, source: str, chunk: Chunk) -> CuratedChunk:
        return read_manifest(self.cache.path(self._manifest_path(source, chunk)), CuratedChunk)

    def tasks(self) -> list[ChunksToCurate]:
        sharing = defaultdict(list)
        for source, chunk in self.build[Split].chunks():
            if source in self.settings.sources:
                sharing[self._place(source, chunk)].append((source, chunk))
        return [ChunksToCurate(place, chunks[0][1].bytes, chunks) for place, chunks in sharing.items()]

    def is_done(self, task: ChunksToCurate) -> bool:
        paths = (self.cache.path(self._manifest_path(*member)) for member in task.chunks)
        found = (find_manifest(path, CuratedChunk) for path in paths)
        return all(one is not None and all(self.cache.path(table).exists() for table in one.tables) for one in found)

    @cached_property
    def _scanner(self) -> Scanner:
        from shardsmith.curate.stage import Scanner

        return Scanner(self.cache, self.benchmarks)

    def run(self, task: ChunksToCurate, threads: int) -> None:
        from shardsmith.curate.stage import Curator

        config = self.build.config
        for name, chunk in task.chunks:
            source, recipe = next(one for one in config.sources if one.label == name), self.settings.sources[name]
            if _key_of_filters(config, source) != recipe.filters:
                raise UserError(f"a Python filter of {name} changed during the run. Run again.")
            scanner = self._scanner if recipe.scans else None
            curator = Curator(self.cache, source.where, config.filters_of(source), self.settings.band_bytes, scanner)
            write_manifest(self.cache.path(self._manifest_path(name, chunk)), curator.curate(chunk, task.place))

    def files(self) -> list[Path]:
        """A task's folder may also hold the signatures and hits of earlier settings."""
        members = (member for task in self.tasks() for member in task.chunks)
        names = (name for member in members for name in (self._manifest_path(*member), *self.manifest(*member).tables))
        return list(map(self.cache.path, names))

    def check(self) -> None:
        for entry in _all_filters(self.build.config):
            if entry.language:
                _check_languages(entry.language)

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        return self.build[Split].expected_chunks(only_new=only_inputs_changed)

    def resources(self, text_bytes: int) -> Resources:
        split, filters = self.build[Split], _all_filters(self.build.config)
        index_mb = min(600, 8 * sum(stored.stream.bytes for stored in split.benchmarks) / 1e6)
        slowest = 6 if any(entry.python for entry in filters) else 100
        return Resources(500 + index_mb + 4 * split.largest_chunk_bytes / 1e6, minutes(text_bytes, slowest))


def curated_chunks(build: Build) -> list[tuple[str, Chunk, CuratedChunk | None]]:
    """The corpus in order, as the filters left it. Each chunk comes with its source, and with what `curate` found."""
    chunks: list[tuple[str, Chunk, CuratedChunk | None]] = []
    for source, chunk in build[Split].chunks():
        is_curated = Curate in build and source in build[Curate].settings.sources
        curated = build[Curate].manifest(source, chunk) if is_curated else None
        if curated and curated.edit and build[Split].chat_columns(source):
            raise UserError(
                f"a Python filter changed the text of a conversation in {source}. A filter can only keep or drop "
                "those: return the text as it is or None, or give that source `filters` of its own."
            )
        chunks.append((source, chunk.after(curated.edit) if curated else chunk, curated))
    return chunks


def _all_filters(config: Config) -> list[Filter]:
    return [entry for source in config.sources for entry in config.filters_of(source)]


def _key_of_filters(config: Config, source: Source) -> str:
    filters = config.filters_of(source)
    try:
        code = [name_of_bytes(entry.python_file.read_bytes()) for entry in filters if entry.python]
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}. Correct the `python` filter's path.") from None
    where = [(name, condition.model_dump(mode="json")) for name, condition in source.where.items()]
    return key_of(where, [entry.model_dump(mode="json") for entry in filters], code)


def _check_languages(languages: Sequence[str]) -> None:
    if not find_spec("eldc"):
        raise UserError("the `language` filter needs eldc, which is not installed: run `pip install eldc`")
    import eldc

    if unknown := [language for language in languages if language not in eldc.LANGUAGES]:
        raise UserError(f"the `language` filter does not know {unknown[0]!r}. Take from: {', '.join(eldc.LANGUAGES)}.")
