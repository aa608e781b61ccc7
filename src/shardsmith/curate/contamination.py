"""Find the texts that share a run of normalised words with a benchmark's items.

The index holds a hash of each such run, or of the whole item if it is shorter. A bitmap in front of it holds these and
also their first few words, so that nearly every word of the corpus is passed over with one look at the bitmap.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.curate.characters import normalised
from shardsmith.curate.words import Words, extended, phrase_hash, split_words
from shardsmith.store.curated import Hits

MOST_RUNS = 10_000_000  # about as many words of benchmarks. Building the index takes 50 bytes for each
BITS_PER_RUN = 32


class Index(NamedTuple):
    runs: np.ndarray  # their hashes, in order
    items: np.ndarray  # for each run, the first item of a file that holds it. A run in two files is there twice
    files: np.ndarray  # for each item
    bitmap: np.ndarray
    shift: np.uint64  # a hash's high bits say where it is in the bitmap
    shortest: int
    longest: int


def build_index(batches: Iterable[Ragged], files: np.ndarray, shortest: int, longest: int) -> tuple[Index, np.ndarray]:
    """`files` numbers the file of each item, and never goes down. Also gives which items are too short to check."""
    runs, openings, counts = [np.empty(0, np.uint64)], [], [np.empty(0, np.int64)]
    for texts in batches:
        words = split_words(texts, normalised(), only_hashes=True)
        lengths = np.diff(words.offsets)
        counts.append(np.where(lengths < shortest, 0, np.maximum(lengths - longest, 0) + 1))
        runs.append(_hash_runs(words, counts[-1], longest))
        openings.append(_hash_runs(words, counts[-1], shortest))
        if sum(map(len, runs)) > MOST_RUNS:
            raise UserError(
                f"the files of `decontaminate` hold over {MOST_RUNS:,} words. To keep training text apart from a large "
                "corpus, make that a source with `partition: test`, and set `dedup: near`."
            )
    hashes, of_item = np.concatenate(runs), np.concatenate(counts)
    bits = max(len(hashes) * BITS_PER_RUN, 64).bit_length()
    bitmap, shift = np.zeros(2**bits // 8, np.uint8), np.uint64(64 - bits)
    for part in (hashes, *openings):
        _mark(bitmap, shift, part)
    del runs, openings
    order = np.argsort(hashes, kind="stable")
    hashes, items = hashes[order], np.repeat(np.arange(len(of_item), dtype=np.int32), of_item)[order]
    del order
    files = files.astype(np.int32)
    is_new = np.ones(len(hashes), bool)
    is_new[1:] = (hashes[1:] != hashes[:-1]) | (files[items[1:]] != files[items[:-1]])
    return Index(hashes[is_new], items[is_new], files, bitmap, shift, shortest, longest), of_item == 0


def find_hits(words: Words, index: Index) -> Hits:
    """`words` are normalised."""
    return Hits(*_scan(words, index).reshape(-1, 2).T)


@kernel
def _hash_runs(words: Words, counts: np.ndarray, size: int) -> np.ndarray:
    hashes, done = np.empty(counts.sum(), np.uint64), 0
    for item in range(len(counts)):
        first, stop = words.offsets[item], words.offsets[item + 1]
        for start in range(first, first + counts[item]):
            hashes[done] = phrase_hash(words.hashes, start, min(size, stop - start))
            done += 1
    return hashes


@kernel(allocates=False)
def _mark(bitmap: np.ndarray, shift: np.uint64, hashes: np.ndarray) -> None:
    for phrase in hashes:
        bit = np.int64(phrase >> shift)
        bitmap[bit >> 3] |= 1 << (bit & 7)


@kernel(allocates=False)
def _is_marked(bitmap: np.ndarray, shift: np.uint64, phrase: np.uint64) -> bool:
    bit = np.int64(phrase >> shift)
    return bitmap[bit >> 3] >> (bit & 7) & 1 == 1


@kernel
def _scan(words: Words, index: Index) -> np.ndarray:
    """A row and an item for each hit, end to end."""
    hashes, bitmap, shift = words.hashes, index.bitmap, index.shift
    hits = [0 for _ in range(0)]
    last_row_hit = np.full(index.files[-1] + 1 if len(index.files) else 0, -1)
    for row in range(len(words.offsets) - 1):
        stop, files_left = words.offsets[row + 1], len(last_row_hit)
        for start in range(words.offsets[row], stop - index.shortest + 1):
            if not files_left:
                break
            if not _is_marked(bitmap, shift, phrase_hash(hashes, start, index.shortest)):
                continue
            phrase = phrase_hash(hashes, start, index.shortest - 1)
            for last in range(start + index.shortest - 1, min(start + index.longest, stop)):
                phrase = extended(phrase, hashes[last])
                if not _is_marked(bitmap, shift, phrase):
                    continue
                at = np.searchsorted(index.runs, phrase)
                while at < len(index.runs) and index.runs[at] == phrase:
                    item = index.items[at]
                    if last_row_hit[index.files[item]] != row:
                        last_row_hit[index.files[item]] = row
                        files_left -= 1
                        hits.append(row)
                        hits.append(item)
                    at += 1
    return np.array(hits)
