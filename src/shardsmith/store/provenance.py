"""The index of an output's `provenance/` folder, and what the stages' manifests hold toward it.

A source's documents are numbered in the order in which they were read. Its files of origins (`origins.py`) cover them
in that order, and so do its chunks' files of contents (`contents.py`). Only the index joins the two, so that a line
number, which shifts at every insertion, never reaches what `mask` writes.
"""

import msgspec

PROVENANCE_FOLDER = "provenance"


class PackedFile(msgspec.Struct, frozen=True, array_like=True):
    path: str  # in the cache's store
    checksum: str


class OriginsFile(msgspec.Struct, frozen=True):
    path: str  # in the cache's store; in the index, in the output folder
    checksum: str
    records: int
    documents: int  # among those
    reason: str  # why the others gave no document
    least_line: int
    most_line: int
    lines_above: int = 0  # to add to those two and to the lines that it holds


class InputBlocks(msgspec.Struct, frozen=True, array_like=True):
    """The checksums of consecutive blocks of an input file."""

    path: str
    bytes: int  # of the whole file
    checksums: list[str]


class IndexedStream(msgspec.Struct, frozen=True):
    paths: list[str]  # of what was read. A record's file is one of these, or lies in one: an archive or a data set
    origins: list[OriginsFile]


class IndexedChunk(msgspec.Struct, frozen=True):
    contents: str  # a path in the output folder
    documents: int
    shards: dict[str, str]  # for each partition that has rows, a path in the output folder


class IndexedSource(msgspec.Struct, frozen=True):
    streams: list[IndexedStream]
    chunks: list[IndexedChunk]


Index = dict[str, IndexedSource]
