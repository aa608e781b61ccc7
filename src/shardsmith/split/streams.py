"""Divide a source into streams, and those into parts. This runs at every start, so it imports nothing heavy.

A stream is one large file or a batch of small ones, and no chunk spans two. A part is what one task reads: a whole
stream or, of a large file that can be entered anywhere, one span.
"""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import xxhash

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url
from shardsmith.split.formats import archive_of, compression_of, format_of
from shardsmith.split.readers.settings import CellColumn, Reading, Span
from shardsmith.split.readers.spans import plan_spans
from shardsmith.split.stamps import Stamp

if TYPE_CHECKING:
    from shardsmith.config.source import Source

COMPRESSION_RATIO = 4  # usual for text
BEST_COMPRESSION_RATIO = 30
UNKNOWN_BYTES = 10 * 10**9  # a Hub data set's size is not known before it is read
MOST_FILES = 5000  # in a batch: opening a file costs as much as reading kilobytes of it
LONG_RECORD_BYTES = 20_000  # for a guess at the size of a trial
LEAST_SPAN_BYTES = 4 * 10**6
ID_KEY = "id"  # of the config. Its column is stored with the origins, and not in segments


class Stream(msgspec.Struct, frozen=True):
    """All that determines its chunks, and nothing else."""

    reading: Reading
    join: str
    chunk_bytes: int
    grouped: bool  # whether the last of the reading's cells is `group_by`
    files: list[Stamp]
    bytes: int  # of text, about
    hub: str | None = None  # a data set's name or folder, which is read in place of the files
    spans: list[Span] = []
    limit: int | None = None  # how many records to read
    needs_network: bool = False  # it is of a data set on the Hub, which `split_hub` reads

    @property
    def paths(self) -> list[str]:
        return [self.hub] if self.hub else [file["path"] for file in self.files]

    @property
    def parts(self) -> int:
        return len(self.spans) or 1

    @property
    def window_bytes(self) -> int:
        """The memory that decompression takes. It is small, but for a large file packed with `zstd --long`."""
        from shardsmith.split.readers.opening import LONGEST_ZSTD_WINDOW, opener_for, zstd_window_bytes

        if len(self.files) != 1 or compression_of(self.files[0]["path"]) != "zstd":
            return 0
        [file] = self.files
        most = BEST_COMPRESSION_RATIO * file["size"]
        if not file.get("has_ranges", True):  # looking would download all of it
            return min(2**LONGEST_ZSTD_WINDOW, most)
        return min(zstd_window_bytes(file["path"], opener_for([file], self.reading.revision)), most)

    @property
    def id_column(self) -> int | str | None:
        """If there is one, it is the first of the reading's cells."""
        return next((cell.column for cell in self.reading.cells if cell.key == ID_KEY), None)

    @property
    def is_remote(self) -> bool:
        return bool(self.files) and is_url(self.files[0]["path"])


def plan_streams(
    source: Source,
    chunk_bytes: int,
    group_by: int | str | None,
    exclude: Sequence[str | Path],
    cells: Sequence[CellColumn] = (),
    batched: bool = True,
) -> list[Stream]:
    """`cells` are further columns to store beside the text. Unless `batched`, each file is a stream."""
    from shardsmith.split.listing import list_files

    if source.is_on_hub:
        from shardsmith.split.remote_listing import data_set_files, pinned

        source = pinned(source)
    grouped = group_by is not None
    group_cells = [] if group_by is None else [CellColumn(group_by, "group_by", is_group=True)]
    id_cells = [] if source.id is None else [CellColumn(source.id, ID_KEY, optional=True)]
    reading = Reading.of(source, [*id_cells, *cells, *group_cells])

    def stream_of(batch: list[Stamp], reading: Reading) -> Stream:
        size = sum(_text_bytes(file, reading.format) for file in batch)
        spans = _spans(batch, reading, chunk_bytes)
        return Stream(reading, source.join, chunk_bytes, grouped, batch, size, spans=spans, needs_network=on_hub)

    if on_hub := source.needs_network:
        streamed = Stream(
            reading, source.join, chunk_bytes, grouped, [], UNKNOWN_BYTES, source.path, needs_network=True
        )
        return [stream_of([file], own) for file, own in data_set_files(source.path, reading)] or [streamed]
    files = list_files(source, exclude)
    _refuse_table_as_text(source, files)
    sizes = {file["path"]: _text_bytes(file, source.format) for file in files}
    if source.format == "hub":
        folder = str(Path(source.path).expanduser())
        return [Stream(reading, source.join, chunk_bytes, grouped, files, sum(sizes.values()), hub=folder)]

    batches = _batches(files, sizes, chunk_bytes) if batched else ([file] for file in files)
    return [stream_of(batch, reading) for batch in batches]


def trial_of(streams: list[Stream], limit: int) -> Stream:
    """One stream that reads the first records of all these."""
    files = [file for stream in streams for file in stream.files]
    size = min(sum(stream.bytes for stream in streams), limit * LONG_RECORD_BYTES)
    return msgspec.structs.replace(streams[0], files=files, bytes=size, spans=[], limit=limit)


def _spans(files: list[Stamp], reading: Reading, chunk_bytes: int) -> list[Span]:
    if len(files) > 1 or not files[0].get("has_ranges", True):
        return []
    return plan_spans(files[0]["path"], files[0]["size"], reading, max(chunk_bytes // 2, LEAST_SPAN_BYTES))


def _refuse_table_as_text(source: Source, files: list[Stamp]) -> None:
    """Spreadsheets save tables as .txt. Read as plain text, the header and every other column would be trained on."""
    means_table = source.column != "text" or source.delimiter or source.header is not None
    if means_table and source.format is None and all(format_of(file["path"]) == "text" for file in files):
        raise UserError(
            f"{files[0]['path']} is plain text by its name, but the source sets `column`, `delimiter` or `header`. "
            "Set `format: csv` if it is a table, or `format: text` if it is not."
        )


def _text_bytes(file: Stamp, format: str | None) -> int:
    path = file["path"]
    packed = compression_of(path) or archive_of(path) == "zip" or (format or format_of(path)) == "parquet"
    return file["size"] * (COMPRESSION_RATIO if packed else 1)


def _batches(files: list[Stamp], sizes: dict[str, int], limit: int) -> Iterator[list[Stamp]]:
    """Runs of files that fit in a chunk; a large file is alone. They stay in order, which decides between duplicates.

    Of the files that would end a batch at over half full, the one with the lowest hash of its path does. So a new
    file seldom disturbs any batch but its own.
    """
    for is_large, run in groupby(files, lambda file: sizes[file["path"]] >= limit / 2):
        rest = list(run)
        if is_large:
            yield from ([file] for file in rest)
            continue
        ends = [0.0, *accumulate(max(sizes[file["path"]], limit / MOST_FILES) for file in rest)]
        hashes = [xxhash.xxh3_64_intdigest(os.fsencode(file["path"])) for file in rest]
        start = 0
        while ends[-1] - ends[start] > limit:
            first, last = (bisect_right(ends, ends[start] + room) for room in (limit / 2, limit))
            stop = min(range(first, last), key=lambda stop: hashes[stop - 1])
            yield rest[start:stop]
            start = stop
        yield rest[start:]
