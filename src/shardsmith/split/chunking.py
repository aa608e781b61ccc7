"""Cut a stream of documents into chunks at places that the documents themselves choose.

Of the documents that would end a chunk at between half and one and a half times the mean size, the one with the
lowest hash does. An inserted row shifts that window a little, and so almost never changes which document wins.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from shardsmith.split.documents import Documents

# What a document costs beside its text (offsets, hashes, labels), so that a chunk of tiny rows stays small too.
DOCUMENT_BYTES = 32


def cut_chunks(stream: Iterable[Documents], chunk_bytes: int) -> Iterator[Documents]:
    smallest, largest = chunk_bytes // 2, chunk_bytes * 3 // 2
    waiting: list[Documents] = []
    weight = 0
    for documents in stream:
        waiting.append(documents)
        weight += int(documents.lengths.sum()) + DOCUMENT_BYTES * len(documents)
        if weight <= largest:
            continue
        held = Documents.concatenate(waiting)
        ends = np.cumsum(held.lengths + DOCUMENT_BYTES)
        start = done = 0
        while weight - done > largest:
            first, last = np.searchsorted(ends, [done + smallest, done + largest], side="right")
            # A long document may reach across the whole window, and then it ends the chunk.
            stop = first + int(held.hashes[first : max(last, first + 1), 0].argmin()) + 1
            yield held[start:stop]
            start, done = stop, int(ends[stop - 1])
        held = held[start:]  # frees the text that was handed on
        waiting, weight = [held], weight - done
    if weight:
        yield Documents.concatenate(waiting)
