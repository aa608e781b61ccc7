"""From a row to the records in it, and from a record to its rows or to the reason why it has none."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.wording import counted, printable
from shardsmith.provenance.file_names import find_file
from shardsmith.provenance.folder import ProvenanceFolder
from shardsmith.store.meta import Meta, partitions_of, shards_of
from shardsmith.store.provenance import IndexedChunk, IndexedSource, OriginsFile

FILES_KEPT = 4  # of each kind, unpacked


class Origin(TypedDict):
    source: str
    file: str
    line: int
    id: object
    position: NotRequired[int]  # among the records that start on that line, from 1; only if there are several


class Fate(TypedDict):
    fate: str  # a partition, or a reason for dropping
    rows: list[int]


class _Numbering:
    """Where the documents of each of a source's chunks, and of each of its files of origins, start."""

    def __init__(self, source: IndexedSource) -> None:
        self.chunks = source.chunks
        self.chunk_firsts = [0, *accumulate(chunk.documents for chunk in self.chunks)]
        self.origins = [file for stream in source.streams for file in stream.origins]
        self.origins_firsts = [0, *accumulate(file.documents for file in self.origins)]


class _Found(NamedTuple):
    """The records on one line, of those in one file of origins."""

    source: str
    file: OriginsFile
    first_document: int  # the number in the source of that file's first document
    records: np.ndarray


class Tracer:
    """Rows are numbered as `load` numbers them: within their partition and, if it is given, within `source`."""

    def __init__(self, output: Path, meta: Meta, source: str | None = None) -> None:
        self.meta, self.source, self.folder = meta, source, ProvenanceFolder(output, meta)
        if source is not None and source not in self.folder.index:
            raise UserError(f"{self.folder.name} has no source {source!r}. Its sources are {list(self.folder.index)}.")
        self._sources = {name: _Numbering(own) for name, own in self.folder.index.items() if source in (None, name)}
        self._chunk_of_shard = {
            shard: (name, number)
            for name, own in self._sources.items()
            for number, chunk in enumerate(own.chunks)
            for shard in chunk.shards.values()
        }
        self._shards, self._first_rows = {}, {}
        for partition in partitions_of(meta):
            shards = self._shards[partition] = [
                path for path in shards_of(meta, partition) if path in self._chunk_of_shard
            ]
            self._first_rows[partition] = [0, *accumulate(meta["shards"][path]["rows"] for path in shards)]
        self._origins = lru_cache(FILES_KEPT)(self.folder.origins)
        self._contents = lru_cache(FILES_KEPT)(self.folder.contents)
        self._rows = lru_cache(FILES_KEPT)(self._read_rows)

    def _read_rows(self, contents: str, partition: str) -> Ragged:
        return self._contents(contents).rows(partition)

    def row(self, row: int, partition: str) -> list[Origin]:
        """Each document in the row, in the order in which they start there."""
        firsts = self._first_rows.get(partition, [0])
        if not 0 <= row < firsts[-1]:
            rows = f"rows 0 to {firsts[-1] - 1}" if firsts[-1] else "no rows"
            of_source = "" if self.source is None else f" of {printable(self.source)}"
            raise UserError(f"there is no row {row}: {partition} has {rows}{of_source} in {self.folder.name}")
        shard = bisect_right(firsts, row) - 1
        source, chunk = self._chunk_of_shard[self._shards[partition][shard]]
        rows_of_chunk = self._rows(self._sources[source].chunks[chunk].contents, partition)
        documents = rows_of_chunk[row - firsts[shard]].tolist()
        # In reading order, so that no file of origins is unpacked twice.
        origins = {document: self.document(source, chunk, document) for document in sorted(documents)}
        return [origins[document] for document in dict.fromkeys(documents)]

    def document(self, source: str, chunk: int, number: int) -> Origin:
        """That of a document, given by its number in one of the source's chunks."""
        own = self._sources[source]
        number += own.chunk_firsts[chunk]
        place = bisect_right(own.origins_firsts, number) - 1
        origins = self._origins(own.origins[place])
        record = int(origins.documents[number - own.origins_firsts[place]])
        file, line, position = origins.place(record)
        origin = Origin(source=source, file=file, line=line, id=origins.id(record))
        if position:
            origin["position"] = position
        return origin

    def record(self, file: str, line: int, position: int | None = None) -> Fate:
        """What became of the record that starts on that line. `position` chooses among several, from 1."""
        path, file = find_file(file, self._origins_of_paths)
        found = [some for some in self._records_on(path, file, line) if len(some.records)]
        place = f"{printable(file)}:{line}"
        if not found:
            advice = self._nearest(path, file, line)
            if limit := self.meta.get("limit"):
                raise UserError(
                    f"no record that was read starts at {place}: this is a trial, on the first "
                    f"{counted(limit, 'record')} of each source. Remove `limit` to read all. {advice}"
                )
            raise UserError(f"no record starts at {place}. {advice}")
        if len(sources := list(dict.fromkeys(some.source for some in found))) > 1:
            raise UserError(f"the sources {sources} each read {place}: name one with --source, or `source=` in Python")
        count = sum(len(some.records) for some in found)
        if (count > 1) if position is None else not 1 <= position <= count:
            raise UserError(
                f"{place} holds {counted(count, 'record')}: name one by its position, from {place}:1 to {place}:{count}"
            )
        return self._fate(*self._at_position(found, position or 1))

    def _at_position(self, found: list[_Found], position: int) -> tuple[_Found, int]:
        """One of the records on a line."""
        bad = [some for some in found if some.file.reason == "bad_row"]
        if not bad:
            # Counted, since an archive may hold two files of one name, whose stored positions both start at 1.
            for some in found:
                if position <= len(some.records):
                    return some, int(some.records[position - 1])
                position -= len(some.records)
        # Bad rows are stored apart and without positions. They have those that no other record has.
        for some in found:
            if some.file.reason != "bad_row":
                records = some.records[self._origins(some.file).positions(some.records) == position]
                if len(records):
                    return some, int(records[0])
        return bad[0], int(bad[0].records[0])

    @cached_property
    def _origins_of_paths(self) -> dict[str, list[tuple[str, OriginsFile, int]]]:
        """For each path that was read, the files that may hold its records, with their source and first document."""
        files: dict[str, list[tuple[str, OriginsFile, int]]] = defaultdict(list)
        for name, own in self._sources.items():
            firsts = iter(own.origins_firsts)
            for stream in self.folder.index[name].streams:
                of_stream = [(name, file, next(firsts)) for file in stream.origins]
                for path in stream.paths:
                    files[path] += of_stream
        return dict(files)

    def _records_on(self, path: str, name: str, line: int) -> Iterator[_Found]:
        for source, file, first_document in self._origins_of_paths[path]:
            if file.least_line <= line - file.lines_above <= file.most_line:
                records, lines = self._origins(file).of_file(name)
                yield _Found(source, file, first_document, records[lines == line])

    def _nearest(self, path: str, name: str, line: int) -> str:
        """Advice for a line that is a header, is blank, or lies inside a record."""
        files = [file for _, file, _ in self._origins_of_paths[path] if file.least_line + file.lines_above < line]
        nearest = 0
        for file in sorted(files, key=lambda file: -file.most_line - file.lines_above):
            if file.most_line + file.lines_above > nearest:
                _, lines = self._origins(file).of_file(name)
                nearest = int(lines[lines < line].max(initial=nearest))
        if nearest:
            return f"The nearest above it starts on line {nearest}."
        return "None starts above it either. Lines count from 1, and a file in an archive is named ARCHIVE/FILE."

    def _fate(self, found: _Found, record: int) -> Fate:
        origins, own = self._origins(found.file), self._sources[found.source]
        rank = int(np.searchsorted(origins.documents, record))
        if record not in origins.documents[rank : rank + 1]:
            return Fate(fate=found.file.reason, rows=[])
        number = bisect_right(own.chunk_firsts, found.first_document + rank) - 1
        chunk, document = own.chunks[number], found.first_document + rank - own.chunk_firsts[number]
        contents = self._contents(chunk.contents)
        fate = contents.fate_names[contents.fates[document]]
        return Fate(fate=fate, rows=self._rows_holding(chunk, fate, document) if fate in chunk.shards else [])

    def _rows_holding(self, chunk: IndexedChunk, partition: str, document: int) -> list[int]:
        rows = self._rows(chunk.contents, partition)
        in_shard = np.searchsorted(rows.offsets, np.flatnonzero(rows.values == document), "right") - 1
        first = self._first_rows[partition][self._shards[partition].index(chunk.shards[partition])]
        return sorted(set((first + in_shard).tolist()))


def place_of(origin: Origin) -> str:
    """As `trace --record` takes it."""
    return f"{origin['file']}:{origin['line']}" + (f":{origin['position']}" if "position" in origin else "")


def describe_row(row: int, partition: str, origins: list[Origin]) -> str:
    heading = f"Row {row} of {partition} holds {counted(len(origins), 'document')}:"
    return "\n  ".join([heading, *map(_describe_origin, origins)])


def _describe_origin(origin: Origin) -> str:
    named = "" if origin["id"] is None else f"  id {origin['id']}"
    source = "" if origin["source"] == origin["file"] else f"  ({origin['source']})"
    return printable(f"{place_of(origin)}{named}{source}")
