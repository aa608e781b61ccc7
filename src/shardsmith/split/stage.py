"""The `split` stage's task: read one part of a stream. Whoever reads the last one puts them together as chunks.

A span of a file is read from a guess at where its first record starts. The guess was right if the span before it
stopped there. If not, or if it met a fault, it is read again from the true place and line, as one reader would have.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.errors import RemoteError, UserError
from shardsmith.split.checksums import whole_files
from shardsmith.split.readers.settings import Report, Span
from shardsmith.split.readers.spans import joined
from shardsmith.split.streams import Stream
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import BadRowList, PartManifest, Slice, StreamManifest
from shardsmith.store.manifests import find_manifest, read_manifest, write_manifest
from shardsmith.store.meta import InputFacts

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class StoredStream:
    cache: Cache
    stream: Stream
    folder: str  # in the cache's store

    def place(self, part: int) -> str:
        """How the names of that part's files start. The stream's manifest counts among those of the first."""
        return f"{self.folder}/{part}"

    def manifest(self) -> StreamManifest:
        return read_manifest(self.cache.path(f"{self.place(0)}.stream.json"), StreamManifest)

    def is_cut(self) -> bool:
        return find_manifest(self.cache.path(f"{self.place(0)}.stream.json"), StreamManifest) is not None

    def is_read(self, part: int) -> bool:
        found = find_manifest(self.cache.path(f"{self.place(part)}.json"), PartManifest)
        return found is not None and all(self.cache.path(file).exists() for file in found.files)

    def inputs(self) -> dict[str, InputFacts]:
        """The size and checksum of each file. They are many, so the stream's manifest does not hold them."""
        return whole_files(blocks for number in range(self.stream.parts) for blocks in self._part(number).inputs)

    def _part(self, number: int) -> PartManifest:
        return read_manifest(self.cache.path(f"{self.place(number)}.json"), PartManifest)

    def run(self, part: int, threads: int) -> None:
        if not self.is_read(part):
            self._read(part, self.stream.spans[part] if self.stream.spans else None, threads)
        # From the end, which is seldom read before the rest.
        if all(map(self.is_read, reversed(range(self.stream.parts)))):
            self._cut(threads)

    def _read(self, part: int, span: Span | None, threads: int) -> PartManifest:
        from shardsmith.split.parts import read_part

        is_guess = span is not None and span.line is None
        # What a wrong guess gave must never pass for the segments that chunks refer to.
        place = f"{self.place(part)}.{'guessed' if is_guess else 'known'}"
        try:
            manifest = read_part(self.cache, self.stream, part, span, place, threads)
        except UserError as error:
            if not is_guess or isinstance(error, RemoteError):
                raise
            manifest = PartManifest(start=None)
        write_manifest(self.cache.path(f"{self.place(part)}.json"), manifest)
        return manifest

    def _cut(self, threads: int) -> None:
        from shardsmith.split.chunking import cut_chunks

        parts = list(self._joined_parts(threads))
        whole = joined([msgspec.convert(part, Report, from_attributes=True) for part, _ in parts])
        manifest = StreamManifest(
            chunks=list(cut_chunks(self._segments(parts), self.stream.chunk_bytes)),
            read=sum(part.read for part, _ in parts),
            dropped=dict(sum((Counter(part.dropped) for part, _ in parts), Counter())),
            empty_files=whole.empty_files,
            bad_rows=[BadRowList(file, lines_above) for part, lines_above in parts for file in part.bad_rows],
            found=whole.found,
            columns=whole.columns,
            origins=[
                msgspec.structs.replace(file, lines_above=lines_above)
                for part, lines_above in parts
                for file in part.origins
            ],
        )
        write_manifest(self.cache.path(f"{self.place(0)}.stream.json"), manifest)

    def _joined_parts(self, threads: int) -> Iterator[tuple[PartManifest, int]]:
        """Each part, read from its true start, and what must be added to its line numbers."""
        position, line = 0, 1
        for number in range(self.stream.parts):
            part = self._part(number)
            if number and part.start != position:
                part = self._read(number, Span(position, self.stream.spans[number].stop, line), threads)
            yield part, line - 1 if part.is_guess else 0
            position, line = part.stop, line + part.lines

    def _segments(self, parts: list[tuple[PartManifest, int]]) -> Iterator[tuple[Slice, "np.ndarray", "np.ndarray"]]:
        from shardsmith.store.tables import Table

        for part, lines_above in parts:
            for segment in part.segments:
                table = Table(self.cache.path(segment))
                lengths = table.lengths("text")
                # Conversations of equal text may differ in their roles or tools, and must then not share their ids.
                hashes = table.array("conversation_hashes" if "conversation_hashes" in table else "hashes")
                yield Slice(segment, 0, len(lengths), lines_above), lengths, hashes
