"""What `curate` leaves for each chunk: verdicts, edited texts, signatures and hits on benchmarks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from shardsmith.store.cache import Cache, key_of
from shardsmith.store.chunks import Chunk, Edit

if TYPE_CHECKING:
    import numpy as np

SHEET_ROWS = 2**18  # a chunk's signatures are stored in sheets of this many documents
SIGNATURE_BYTES = 128


class CuratedChunk(msgspec.Struct, frozen=True):
    """Its strings are the paths of tables in the cache's store."""

    kept: int  # documents that passed the filters
    edit: Edit | None
    verdicts: str | None
    sheets: list[str]
    hits: str | None

    @property
    def tables(self) -> list[str]:
        return [table for table in (self.edit and self.edit.table, self.verdicts, *self.sheets, self.hits) if table]


class BenchmarkFile(msgspec.Struct, frozen=True):
    """Items are numbered through all files, in order."""

    name: str
    chunks: list[Chunk]


class Benchmarks(msgspec.Struct, frozen=True):
    files: list[BenchmarkFile]
    min_words: int  # of an item that can be checked
    words: int  # of a run

    @property
    def key(self) -> str:
        return key_of(self.min_words, self.words, [[chunk.name for chunk in file.chunks] for file in self.files])

    @property
    def sizes(self) -> list[int]:
        return [sum(chunk.documents for chunk in file.chunks) for file in self.files]

    @property
    def chunks(self) -> list[Chunk]:
        return [chunk for file in self.files for chunk in file.chunks]


class Verdicts(NamedTuple):
    codes: np.ndarray  # for each document: 0 if it is kept, or else 1 more than its place in `reasons`
    reasons: list[str]
    edit: Edit | None


class Hits(NamedTuple):
    """For each document and benchmark file, the first item that they share a run of words with."""

    rows: np.ndarray
    items: np.ndarray


class BenchmarkCounts(msgspec.Struct, frozen=True):
    items: int
    too_short: int


def write_verdicts(path: Path, verdicts: Verdicts) -> None:
    from shardsmith.store.tables import write_table

    write_table(path, {"codes": verdicts.codes}, (verdicts.reasons, verdicts.edit))


def read_verdicts(cache: Cache, table: str) -> Verdicts:
    from shardsmith.store.tables import Table

    stored = Table(cache.path(table))
    return Verdicts(stored.array("codes"), *stored.facts(tuple[list[str], Edit | None]))


def write_hits(path: Path, hits: Hits, files: Sequence[BenchmarkCounts]) -> None:
    from shardsmith.store.tables import write_table

    write_table(path, hits._asdict(), files)


def read_hits(cache: Cache, table: str) -> Hits:
    from shardsmith.store.tables import Table

    stored = Table(cache.path(table))
    return Hits(stored.array("rows"), stored.array("items"))


def read_benchmark_counts(cache: Cache, table: str) -> list[BenchmarkCounts]:
    """Every table of hits holds the same, for each benchmark file."""
    from shardsmith.store.tables import Table

    return Table(cache.path(table)).facts(list[BenchmarkCounts])
