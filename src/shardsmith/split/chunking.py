"""Cut a stream of documents into chunks at places that the documents themselves choose.

Of the documents that would end a chunk at between half and one and a half times the mean size, the one with the
lowest hash does. An inserted row shifts that window a little, and so almost never changes which document wins.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.chunks import Chunk, Slice

# What a document costs beside its text (offsets, hashes, labels), so that a chunk of tiny rows stays small too.
DOCUMENT_BYTES = 32


class _Run(NamedTuple):
    """Consecutive documents of one segment. They are not joined to others, because this work is not shared by cores."""

    rows: Slice
    lengths: np.ndarray
    hashes: np.ndarray
    weight: int

    @classmethod
    def of(cls, rows: Slice, lengths: np.ndarray, hashes: np.ndarray) -> "_Run":
        return cls(rows, lengths, hashes, int(lengths.sum()) + DOCUMENT_BYTES * len(lengths))

    def part(self, start: int, stop: int) -> "_Run":
        if stop - start == len(self.lengths):
            return self
        rows = msgspec.structs.replace(self.rows, start=self.rows.start + start, stop=self.rows.start + stop)
        return _Run.of(rows, self.lengths[start:stop], self.hashes[start:stop])


def cut_chunks(segments: Iterable[tuple[Slice, np.ndarray, np.ndarray]], chunk_bytes: int) -> Iterator[Chunk]:
    """Each segment comes with the lengths and the hashes of its documents. No text is needed."""
    smallest, largest = chunk_bytes // 2, chunk_bytes * 3 // 2
    waiting: list[_Run] = []
    for segment in segments:
        waiting.append(_Run.of(*segment))
        while sum(run.weight for run in waiting) > largest:
            first, last = _how_many_fit(waiting, smallest), _how_many_fit(waiting, largest)
            # A long document may reach across the whole window, and then it ends the chunk.
            window = _between(waiting, first, max(last, first + 1))
            stop = first + int(np.concatenate([run.hashes[:, 0] for run in window]).argmin()) + 1
            yield _chunk_of(_between(waiting, 0, stop))
            waiting = _between(waiting, stop, sys.maxsize)
    if any(run.weight for run in waiting):
        yield _chunk_of(_between(waiting, 0, sys.maxsize))


def _how_many_fit(runs: list[_Run], room: int) -> int:
    """Of the documents at the front, in this much weight."""
    count = 0
    for run in runs:
        if run.weight > room:
            return count + int(np.searchsorted(np.cumsum(run.lengths + DOCUMENT_BYTES), room, side="right"))
        count, room = count + len(run.lengths), room - run.weight
    return count


def _between(runs: list[_Run], start: int, stop: int) -> list[_Run]:
    """The documents from `start` up to `stop`, counted through all the runs."""
    found = []
    for run in runs:
        count = len(run.lengths)
        if max(start, 0) < min(stop, count):
            found.append(run.part(max(start, 0), min(stop, count)))
        start, stop = start - count, stop - count
    return found


def _chunk_of(runs: list[_Run]) -> Chunk:
    documents = sum(len(run.lengths) for run in runs)
    text_bytes = sum(run.weight for run in runs) - DOCUMENT_BYTES * documents
    name = name_of_bytes(*(run.hashes.data for run in runs))
    return Chunk(name, documents, text_bytes, [run.rows for run in runs])
