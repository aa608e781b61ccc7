"""The `curate` stage's task: filter a chunk, then sign and scan what is left of it.

Each result is a table of its own, and one that exists is kept. So a new benchmark file runs no filter again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec
import numpy as np

from shardsmith.config.curation import Condition, Filter
from shardsmith.core.cells import Cells
from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.core.hashing import hash_each
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches
from shardsmith.curate import contamination, matching, minhash
from shardsmith.curate.characters import normalised
from shardsmith.curate.filtering import apply_filters
from shardsmith.curate.filters import where
from shardsmith.curate.sieve import Sieve
from shardsmith.curate.words import split_words
from shardsmith.store.cache import Cache, key_of
from shardsmith.store.chunks import Chunk
from shardsmith.store.curated import (
    SHEET_ROWS,
    BenchmarkCounts,
    Benchmarks,
    CuratedChunk,
    Hits,
    Verdicts,
    read_verdicts,
    write_hits,
    write_verdicts,
)
from shardsmith.store.segments import read_cells, read_origins, read_texts, write_edit
from shardsmith.store.sheets import write_sheet

BATCH_BYTES = 2**20  # a batch's words then stay in the processor's cache from one rule to the next


@dataclass
class Scanner:
    """Builds the benchmarks' index when a job first needs it."""

    cache: Cache
    benchmarks: Benchmarks

    @cached_property
    def indexed(self) -> tuple[contamination.Index, list[BenchmarkCounts]]:
        sizes, shortest, longest = self.benchmarks.sizes, self.benchmarks.min_words, self.benchmarks.words
        chunks = (read_texts(self.cache, chunk) for chunk in self.benchmarks.chunks)
        texts = (batch for chunk in chunks for batch in batches(chunk, BATCH_BYTES))
        file_of = np.repeat(np.arange(len(sizes)), sizes)
        index, too_short = contamination.build_index(texts, file_of, shortest, longest)
        unchecked = np.bincount(file_of[too_short], minlength=len(sizes)).tolist()
        return index, [BenchmarkCounts(*counts) for counts in zip(sizes, unchecked, strict=True)]


@dataclass
class Curator:
    """All that is done to the chunks of one source."""

    cache: Cache
    where: Mapping[str, Condition]
    filters: Sequence[Filter]
    band_bytes: int | None  # if near-duplicates are sought
    scanner: Scanner | None

    def curate(self, chunk: Chunk, folder: str) -> CuratedChunk:
        """`folder` must be named after the chunk's texts, `where` and `filters`."""
        names = [*self.where, *(name for entry in self.filters for name in entry.columns)]
        columns = {name: read_cells(self.cache, chunk, name) for name in names}
        stem = f"{folder}/{key_of([_name_of_cells(cells) for cells in columns.values()])}"
        edit, table, kept = None, None, np.ones(chunk.documents, bool)
        if self.where or self.filters:
            table = f"{stem}.verdicts.table"
            verdicts = self._stored_verdicts(table)
            if verdicts is None:
                verdicts = self._filter(chunk, columns, f"{stem}.text.table")
                write_verdicts(self.cache.path(table), verdicts)
            edit, kept = verdicts.edit, verdicts.codes == 0
        firsts = range(0, chunk.documents, SHEET_ROWS) if self.band_bytes else ()
        sheets = [f"{stem}.sheet-{self.band_bytes}-{first}.table" for first in firsts]
        hits = f"{stem}.hits-{self.scanner.benchmarks.key}.table" if self.scanner else None
        self._sign_and_scan(chunk.after(edit), kept, sheets, hits)
        return CuratedChunk(int(kept.sum()), edit, table, sheets, hits)

    def _stored_verdicts(self, table: str) -> Verdicts | None:
        if not self.cache.path(table).exists():
            return None
        verdicts = read_verdicts(self.cache, table)
        return None if verdicts.edit and not self.cache.path(verdicts.edit.table).exists() else verdicts

    def _filter(self, chunk: Chunk, columns: Mapping[str, Cells], text_table: str) -> Verdicts:
        dropped: dict[str, list[np.ndarray]] = defaultdict(list)
        texts, is_edited = [], False
        # Slice by slice, since joining them would copy the text.
        parts = (read_texts(self.cache, msgspec.structs.replace(chunk, slices=[rows])) for rows in chunk.slices)
        for start, batch in _numbered_batches(parts):
            cells = {name: column.slice(start, start + len(batch)) for name, column in columns.items()}
            sieve = Sieve(batch)
            where.apply(sieve, self.where, cells)
            apply_filters(sieve, self.filters, cells, partial(self._place_of, chunk, start))
            for reason, rows in sieve.dropped.items():
                dropped[reason].append(start + rows)
            texts.append(sieve.texts)
            is_edited = is_edited or not _are_equal(batch, sieve.texts)
        # Sorted, so that the codes do not depend on where the batches were cut.
        codes, reasons = np.zeros(chunk.documents, np.uint8), sorted(dropped)
        for code, reason in enumerate(reasons, 1):
            codes[np.concatenate(dropped[reason])] = code
        if not is_edited:
            return Verdicts(codes, reasons, None)
        hashes = np.concatenate([hash_each(batch) for batch in texts])
        return Verdicts(codes, reasons, write_edit(self.cache, text_table, texts, hashes))

    def _place_of(self, chunk: Chunk, start: int, row: int) -> str:
        origins = read_origins(self.cache, chunk)
        return f"{origins.files[origins.file_numbers[start + row]]}, line {origins.lines[start + row]}"

    def _sign_and_scan(self, chunk: Chunk, kept: np.ndarray, sheets: list[str], hits: str | None) -> None:
        """Write the MinHash sheets and the benchmark hits that are missing, in one pass over the words."""
        signs = not all(self.cache.path(sheet).exists() for sheet in sheets)
        scans = hits is not None and not self.cache.path(hits).exists()
        if not signs and not scans:
            return
        texts, found = read_texts(self.cache, chunk), []
        for number, first in enumerate(range(0, len(texts), SHEET_ROWS)):
            wanted = kept[first : first + SHEET_ROWS]
            signatures = np.zeros((len(wanted), minhash.SIGNATURE_BYTES), np.uint8)
            for start, batch in _numbered_batches([texts.slice(first, first + len(wanted))]):
                words = split_words(batch, normalised(), wanted[start : start + len(batch)], only_hashes=True)
                if signs:
                    rows = np.flatnonzero(wanted[start : start + len(batch)])
                    signatures[start + rows] = minhash.signatures(batch, words, rows)
                if scans and self.scanner:
                    rows, items = contamination.find_hits(words, self.scanner.indexed[0])
                    found.append((rows + first + start, items))
            if signs and self.band_bytes:
                entries = matching.sorted_entries(signatures, np.flatnonzero(wanted), self.band_bytes)
                write_sheet(self.cache.path(sheets[number]), signatures, entries)
        if scans and hits and self.scanner:
            all_hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
            write_hits(self.cache.path(hits), all_hits, self.scanner.indexed[1])


def _numbered_batches(parts: Iterable[Ragged]) -> Iterator[tuple[int, Ragged]]:
    """Each with the row of its first text."""
    start = 0
    for batch in (batch for part in parts for batch in batches(part, BATCH_BYTES)):
        yield start, batch
        start += len(batch)


def _are_equal(texts: Ragged, others: Ragged) -> bool:
    return np.array_equal(texts.offsets, others.offsets) and np.array_equal(texts.values, others.values)


def _name_of_cells(cells: Cells) -> list[str]:
    return [name_of_bytes(array.data) for array in (cells.texts.values, cells.texts.offsets, cells.is_json)]
