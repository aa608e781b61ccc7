"""Cut a stream of documents into chunks at places that the documents themselves choose.

Of the documents that would end a chunk at between half and one and a half times the mean size, the one with the
lowest hash does. An inserted row shifts that window a little, and so almost never changes which document wins.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.chunks import Chunk, Slice

# What a document costs beside its text (offsets, hashes, labels), so that a chunk of tiny rows stays small too.
DOCUMENT_BYTES = 32


def cut_chunks(segments: Iterable[tuple[Slice, np.ndarray, np.ndarray]], chunk_bytes: int) -> Iterator[Chunk]:
    """Each segment comes with the lengths and the hashes of its documents. No text is needed."""
    smallest, largest = chunk_bytes // 2, chunk_bytes * 3 // 2
    waiting: deque[Slice] = deque()
    held: list[tuple[np.ndarray, np.ndarray]] = []
    weight = 0
    for segment, new_lengths, new_hashes in segments:
        waiting.append(segment)
        held.append((new_lengths, new_hashes))
        weight += int(new_lengths.sum()) + DOCUMENT_BYTES * len(new_lengths)
        if weight <= largest:
            continue
        lengths, hashes = map(np.concatenate, zip(*held, strict=True))
        ends = np.cumsum(lengths + DOCUMENT_BYTES)
        start = done = 0
        while weight - done > largest:
            first, last = np.searchsorted(ends, [done + smallest, done + largest], side="right")
            # A long document may reach across the whole window, and then it ends the chunk.
            stop = first + int(hashes[first : max(last, first + 1), 0].argmin()) + 1
            yield _take_chunk(waiting, lengths[start:stop], hashes[start:stop])
            start, done = stop, int(ends[stop - 1])
        held, weight = [(lengths[start:], hashes[start:])], weight - done
    if weight:
        yield _take_chunk(waiting, *map(np.concatenate, zip(*held, strict=True)))


def _take_chunk(waiting: deque[Slice], lengths: np.ndarray, hashes: np.ndarray) -> Chunk:
    """Make a chunk of the first documents that are waiting."""
    slices, missing = [], len(lengths)
    while missing:
        first = waiting.popleft()
        stop = min(first.stop, first.start + missing)
        slices.append(Slice(first.segment, first.start, stop, first.lines_above))
        if stop < first.stop:
            waiting.appendleft(Slice(first.segment, stop, first.stop, first.lines_above))
        missing -= stop - first.start
    return Chunk(name_of_bytes(hashes.data), len(lengths), int(lengths.sum()), slices)
