"""Read one part of a stream, and store its documents in segments."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from operator import attrgetter

import numpy as np

from shardsmith.core.ahead import ahead
from shardsmith.split.checksums import Checksums
from shardsmith.split.chunking import DOCUMENT_BYTES
from shardsmith.split.documents import documents_of
from shardsmith.split.readers import read_file
from shardsmith.split.readers.input_file import Records
from shardsmith.split.readers.opening import opener_for
from shardsmith.split.readers.settings import Report, Span
from shardsmith.split.stamps import require_unchanged
from shardsmith.split.streams import Stream
from shardsmith.split.trial import first_records
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import BadRow, PartManifest
from shardsmith.store.manifests import write_manifest
from shardsmith.store.origins import OriginsBatch, OriginsWriter
from shardsmith.store.segments import ReadDocuments, write_segment

BUNDLE_BYTES = 8 * 2**20
BATCH_BYTES = 2000  # the memory of a batch's own objects, which outweighs the text of a tiny file
BAD_ROWS_AT_A_TIME = 100_000
# Reading a chunk checks the whole of each segment that it touches, so segments are a small part of a chunk.
SEGMENTS_IN_A_CHUNK = 8


def read_part(cache: Cache, stream: Stream, part: int, span: Span | None, place: str, threads: int) -> PartManifest:
    """`span` is the one planned for the part, or its correction. The names of the part's files start with `place`."""
    require_unchanged(stream.files)
    try:
        return _Part(cache, stream, part, span, place).read(threads)
    finally:  # a file that is being written also looks cut short, and this is the better message
        require_unchanged(stream.files)


class _Part:
    def __init__(self, cache: Cache, stream: Stream, part: int, span: Span | None, place: str) -> None:
        self.cache, self.stream, self.span, self.place = cache, stream, span, place
        self.reports: list[Report] = []
        self.tally: Counter[str] = Counter()
        self.bad_rows: list[BadRow] = []
        self.bad_row_lists: list[str] = []
        self.opener = opener_for(stream.files, stream.reading.revision, span.stop if span else None)
        self.checksums = Checksums(stream.spans[part] if stream.spans else None, self.opener)
        self.origins = OriginsWriter(cache, place, "empty")
        # Bad rows are met by the thread that reads ahead, so they cannot keep their order among the other records.
        self.bad_origins = OriginsWriter(cache, place, "bad_row")

    def read(self, threads: int) -> PartManifest:
        records = self._records()
        if threads > 1:  # a second thread parses while this one hashes and writes
            records = chain.from_iterable(ahead(_bundles(records), 3))
        segments: list[str] = []
        for batches in self._segments(records):
            segments.append(f"{self.place}.{len(segments)}.table")
            write_segment(self.cache.path(segments[-1]), batches)
        self._store_bad_rows()
        dropped = {"empty": self.tally["parsed"] - self.tally["documents"], "bad_row": self.tally["bad_row"]}
        return PartManifest(
            segments,
            self.bad_row_lists,
            read=self.tally["parsed"] + self.tally["bad_row"],
            dropped={reason: count for reason, count in dropped.items() if count},
            empty_files=sum(report.empty_files for report in self.reports),
            found=list(dict.fromkeys(column for report in self.reports for column in report.found)),
            columns=next((report.columns for report in self.reports if report.columns), []),
            missing=self.reports[0].missing,
            start=self.reports[0].start,
            stop=self.reports[0].stop,
            lines=self.reports[0].lines,
            is_guess=self.span is not None and self.span.line is None,
            origins=[*self.origins.finish(), *self.bad_origins.finish()],
            inputs=list(self.checksums.files.values()),
        )

    def _records(self) -> Iterator[Records]:
        if self.stream.limit:
            yield from first_records(
                self.stream.paths, self.stream.reading, self.stream.limit, self._skip, self.reports, self.opener
            )
            return
        for path in self.stream.paths:
            file = read_file(path, self.stream.reading, self._skip, self.span, self.checksums.open)
            yield from file
            self.reports.append(file.report)
        if not self.checksums.files:  # `datasets` has read them for us
            for stamp in self.stream.files:
                self.checksums.add(stamp["path"])

    def _segments(self, all_records: Iterator[Records]) -> Iterator[list[ReadDocuments]]:
        batches: list[ReadDocuments] = []
        weight = 0
        for records in all_records:
            documents, origins = documents_of(records, self.stream)
            self.origins.add(origins)
            self.tally["parsed"] += len(records)
            self.tally["documents"] += len(documents.texts)
            if len(documents.texts):
                if batches and batches[-1].file == documents.file and batches[-1].lines[-1] > documents.lines[0]:
                    yield batches  # an archive holds two files of one name, and a segment's lines never go back
                    batches, weight = [], 0
                batches.append(documents)
                weight += BATCH_BYTES + len(documents.texts.values) + DOCUMENT_BYTES * len(documents.texts)
                weight += sum(len(cells.texts.values) for cells in documents.cells.values())
                weight += len(documents.conversations.json.values) if documents.conversations else 0
            if weight > self.stream.chunk_bytes // SEGMENTS_IN_A_CHUNK:
                yield batches
                batches, weight = [], 0
        if batches:
            yield batches

    def _skip(self, file: str, line: int, cause: str) -> None:
        self.tally["bad_row"] += 1
        self.bad_rows.append(BadRow(file, line, cause))
        if len(self.bad_rows) == BAD_ROWS_AT_A_TIME:
            self._store_bad_rows()

    def _store_bad_rows(self) -> None:
        if self.bad_rows:
            self.bad_row_lists.append(f"{self.place}.{len(self.bad_row_lists)}.bad_rows.json")
            write_manifest(self.cache.path(self.bad_row_lists[-1]), self.bad_rows)
            for file, rows in groupby(self.bad_rows, attrgetter("file")):
                lines = np.array([row.line for row in rows])
                self.bad_origins.add(OriginsBatch(file, lines, np.zeros(len(lines), bool)))
            self.bad_rows = []


def _bundles(all_records: Iterator[Records]) -> Iterator[list[Records]]:
    """Batches differ widely in size, and what is read ahead must be bounded in bytes."""
    bundle, size = [], 0
    for records in all_records:
        bundle.append(records)
        size += BATCH_BYTES + sum(column.get_total_buffer_size() for column in records.texts)
        size += sum(len(cells.texts.values) for cells in records.cells)
        if size >= BUNDLE_BYTES:
            yield bundle
            bundle, size = [], 0
    yield bundle
