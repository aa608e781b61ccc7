"""What `split` leaves for the other stages: for each stream of records, its counts and its chunks.

`split` stores documents in segments, as it happens to read them. A chunk is a list of slices of those, so that how the
reading was shared out never shows in a chunk. `store/segments.py` reads a chunk's columns.
"""

from collections.abc import Iterator

import msgspec

from shardsmith.store.cache import Cache
from shardsmith.store.manifests import read_manifest
from shardsmith.store.provenance import InputBlocks, OriginsFile


class Slice(msgspec.Struct, frozen=True, array_like=True):
    segment: str  # its path in the cache's store
    start: int
    stop: int
    lines_above: int = 0  # to add to its line numbers: a part of a file that starts at a guess counts from there


class Edit(msgspec.Struct, frozen=True):
    """A chunk's texts as filters left them."""

    table: str  # its path in the cache's store
    name: str  # what a chunk that was read with these texts would be called


class Chunk(msgspec.Struct, frozen=True):
    name: str  # the hash of its documents' hashes: the same texts give the same name, from any file or format
    documents: int
    bytes: int
    slices: list[Slice]
    edited: str | None = None  # a table whose texts and hashes take the place of those in the slices

    def after(self, edit: Edit | None) -> "Chunk":
        return msgspec.structs.replace(self, name=edit.name, edited=edit.table) if edit else self


class BadRow(msgspec.Struct, frozen=True):
    file: str
    line: int
    cause: str


class BadRowList(msgspec.Struct, frozen=True, array_like=True):
    manifest: str  # the path, in the cache's store, of a list of `BadRow`
    lines_above: int = 0


class PartManifest(msgspec.Struct, frozen=True):
    """What one task read. Only `split` itself needs this, to put a stream's parts together."""

    segments: list[str] = []
    bad_rows: list[str] = []
    read: int = 0
    dropped: dict[str, int] = {}
    empty_files: int = 0
    found: list[int | str] = []  # the wanted columns that some record has
    columns: list[str] = []  # those of a record that lacks a wanted one
    missing: list[tuple[int | str, str]] = []  # a column that it lacks, and the error if every part does
    start: int | None = 0  # where its first record starts in the file; None if reading from a guess failed
    stop: int = 0
    lines: int = 0
    is_guess: bool = False  # whether it started at a guess, and so calls its first line 1
    origins: list[OriginsFile] = []
    inputs: list[InputBlocks] = []

    @property
    def files(self) -> list[str]:
        return [*self.segments, *self.bad_rows, *(file.path for file in self.origins)]


class StreamManifest(msgspec.Struct, frozen=True):
    """A stream is one large file, or a batch of small ones. No chunk spans two."""

    chunks: list[Chunk]
    read: int
    dropped: dict[str, int]  # records that gave no document, by reason
    empty_files: int
    bad_rows: list[BadRowList]
    found: list[int | str]  # the wanted columns that some record has
    columns: list[str]  # those of a record that lacks a wanted one
    origins: list[OriginsFile]


def read_bad_rows(cache: Cache, stream: StreamManifest) -> Iterator[BadRow]:
    for listed in stream.bad_rows:
        for row in read_manifest(cache.path(listed.manifest), list[BadRow]):
            yield BadRow(row.file, row.line + listed.lines_above, row.cause)
