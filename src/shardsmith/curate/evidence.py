"""Gather examples of what was dropped, and list what each duplicate or contaminated record matched."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from shardsmith.core.fingerprints import checksum
from shardsmith.core.labels import CONTAMINATED, DUPLICATE, LABELS
from shardsmith.curate.minhash import SHINGLE_WORDS
from shardsmith.curate.overlap import marked_excerpts, plain_excerpt
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import Chunk
from shardsmith.store.curated import Benchmarks, read_benchmark_counts, read_hits
from shardsmith.store.evidence import BenchmarkFacts, Evidence, Example, Excerpt, Pair
from shardsmith.store.files import writing
from shardsmith.store.labels import LabelledChunk, read_labels
from shardsmith.store.matches import Matches, read_matches
from shardsmith.store.segments import read_origins, read_text

EXAMPLES_OF_A_RULE = 3
PAIRS_OF_A_REASON = 4
LINES_AT_A_TIME = 100_000


class Places(NamedTuple):
    files: np.ndarray  # of strings, as JSON
    lines: np.ndarray


class DocumentFinder:
    """Finds documents by their position in a sequence of chunks."""

    def __init__(self, cache: Cache, chunks: Sequence[Chunk]) -> None:
        self.cache, self.chunks = cache, chunks
        self.starts = np.cumsum([0, *(chunk.documents for chunk in chunks)])

    def locate(self, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each chunk that holds some: its number, which of the positions they are, and their rows."""
        order = np.argsort(positions, kind="stable")
        bounds = np.searchsorted(positions[order], self.starts)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            which = order[bounds[number] : bounds[number + 1]]
            yield number, which, positions[which] - self.starts[number]

    def places(self, positions: np.ndarray) -> Places:
        places = Places(np.empty(len(positions), object), np.empty(len(positions), np.int64))
        for number, which, rows in self.locate(positions):
            origins = read_origins(self.cache, self.chunks[number])
            places.files[which] = np.array(list(map(json.dumps, origins.files)), object)[origins.file_numbers[rows]]
            places.lines[which] = origins.lines[rows]
        return places

    def text(self, position: int, as_read: bool = False) -> bytes:
        [(number, _, rows)] = self.locate(np.array([position]))
        chunk = msgspec.structs.replace(self.chunks[number], edited=None) if as_read else self.chunks[number]
        return read_text(self.cache, chunk, int(rows[0]))

    def example(self, position: int, excerpt: Excerpt) -> Example:
        files, lines = self.places(np.array([position]))
        return Example(json.loads(files[0]), int(lines[0]), excerpt)


def gather_evidence(
    cache: Cache,
    chunks: Sequence[LabelledChunk],
    matches: Sequence[str],
    hits: Sequence[str | None],
    benchmarks: Benchmarks | None,
    listing: str,
) -> Evidence:
    """`matches`, and each chunk's `hits`, are tables in the cache's store. `listing` is the file to write there."""
    with writing(cache.path(listing)) as scratch, scratch.open("w", encoding="utf-8") as file:
        clerk = _Clerk(cache, chunks, file)
        for found in read_matches([cache.path(table) for table in matches]):
            clerk.list_copies(found)
        facts = clerk.list_hits(hits, benchmarks) if benchmarks else {}
    return Evidence(clerk.examples(), clerk.pairs, facts, listing, checksum(cache.path(listing)))


class _Clerk:
    def __init__(self, cache: Cache, chunks: Sequence[LabelledChunk], listing: TextIO) -> None:
        self.cache, self.chunks, self.listing = cache, chunks, listing
        self.corpus = DocumentFinder(cache, [chunk.chunk for chunk in chunks])
        self.pairs: list[Pair] = []

    def examples(self) -> dict[str, list[Example]]:
        """The first few documents that each filter's rule dropped, as they were read."""
        examples: dict[str, list[Example]] = {}
        for chunk, start in zip(self.chunks, self.corpus.starts, strict=False):
            labels = read_labels(self.cache, chunk)
            for code, reason in enumerate(labels.names[len(LABELS) :], len(LABELS)):
                own = examples.setdefault(reason, [])
                for position in np.flatnonzero(labels.codes == code)[: EXAMPLES_OF_A_RULE - len(own)] + start:
                    own.append(self.corpus.example(position, plain_excerpt(self.corpus.text(position, as_read=True))))
        return examples

    def list_copies(self, found: Matches) -> None:
        codes = np.empty(len(found.copies), np.uint8)
        for number, which, rows in self.corpus.locate(found.copies):
            codes[which] = read_labels(self.cache, self.chunks[number]).codes[rows]
        endings = np.array([f', "similarity": {percent / 100}}}\n' for percent in range(101)], object)
        places = self.corpus.places(found.copies), self.corpus.places(found.originals)
        self._write(*places, np.array(LABELS, object)[codes], endings[found.percents])
        # From the least alike, by which a threshold is judged, to the most.
        ranked = np.flatnonzero(codes == DUPLICATE)
        ranked = ranked[np.argsort(found.percents[ranked], kind="stable")]
        for at in _spread(ranked, PAIRS_OF_A_REASON - len(self.pairs)):
            copy, original, percent = (int(column[at]) for column in found)
            self.pairs.append(self._pair(LABELS[DUPLICATE], copy, self.corpus, original, SHINGLE_WORDS, percent))

    def list_hits(self, tables: Sequence[str | None], benchmarks: Benchmarks) -> dict[str, BenchmarkFacts]:
        items, sizes = DocumentFinder(self.cache, benchmarks.chunks), benchmarks.sizes
        file_of, item_places = np.repeat(np.arange(len(sizes)), sizes), items.places(np.arange(sum(sizes)))
        hits, reason, wanted = np.zeros(len(sizes), np.int64), LABELS[CONTAMINATED], PAIRS_OF_A_REASON
        for chunk, start, table in zip(self.chunks, self.corpus.starts, tables, strict=False):
            if table is None:
                continue
            rows, hit = read_hits(self.cache, table)
            dropped = read_labels(self.cache, chunk).codes[rows] == CONTAMINATED
            positions, hit = rows[dropped] + start, hit[dropped]
            hits += np.bincount(file_of[hit], minlength=len(sizes))
            matched = Places(item_places.files[hit], item_places.lines[hit])
            self._write(self.corpus.places(positions), matched, np.full(len(hit), reason), np.full(len(hit), "}\n"))
            for at in _spread(np.arange(len(hit)), wanted):
                self.pairs.append(self._pair(reason, positions[at], items, hit[at], benchmarks.words, None))
                wanted -= 1
        counts = read_benchmark_counts(self.cache, next(filter(None, tables)))
        return {
            file.name: BenchmarkFacts(items=own.items, too_short=own.too_short, hits=count)
            for file, own, count in zip(benchmarks.files, counts, hits.tolist(), strict=True)
        }

    def _pair(
        self, reason: str, position: int, others: DocumentFinder, other: int, words: int, percent: int | None
    ) -> Pair:
        own, theirs = marked_excerpts(self.corpus.text(position), others.text(other), words)
        return Pair(reason, self.corpus.example(position, own), others.example(other, theirs), percent)

    def _write(self, dropped: Places, matched: Places, reasons: np.ndarray, endings: np.ndarray) -> None:
        """Spelt by hand, since there may be millions of lines and `json` would take five times as long."""
        for start in range(0, len(reasons), LINES_AT_A_TIME):
            columns = (
                column[start : start + LINES_AT_A_TIME].tolist() for column in (*dropped, reasons, *matched, endings)
            )
            self.listing.writelines(
                f'{{"file": {file}, "line": {line}, "reason": "{reason}", '
                f'"matched_file": {matched_file}, "matched_line": {matched_line}{ending}'
                for file, line, reason, matched_file, matched_line, ending in zip(*columns, strict=True)
            )


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    """Up to that many, evenly spaced."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)]
