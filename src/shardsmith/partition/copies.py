"""Find the copies of each text across the corpus, and label those that must go."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from shardsmith.core.labels import DUPLICATE, LEAK, TEST
from shardsmith.store.matches import Matches

# Equal texts share the last bits of their hash, so the corpus is sorted in independent slices. With 16, the sort takes
# about 3 bytes of memory for each document of the corpus; each slice costs one more read of the hashes.
SLICES = 16
DOCUMENTS_SORTED_WHOLE = 2_000_000


def label_copies(
    labels: np.ndarray, hashes: Callable[[], Iterable[np.ndarray]], dedup: bool, leaks: bool
) -> Iterator[Matches]:
    """Leave each text in its top-ranking partition alone, and with `dedup` only its first copy there.

    The copies in other partitions count as leaks, or as duplicates if `leaks` is false. Documents that are already
    dropped take no part. `labels` covers the whole corpus, and `hashes()` reads its chunks in the same order.
    As it labels each slice, it yields the copies that go, each with the first one that stays.
    """
    slices = SLICES if len(labels) > DOCUMENTS_SORTED_WHOLE else 1
    for number in range(slices):
        positions, texts = _repeated_texts(*_slice(labels, hashes(), number, slices))
        ranks = labels[positions]
        top_rank = np.zeros(len(texts), np.uint8)
        np.maximum.at(top_rank, texts, ranks)
        outranked = ranks < top_rank[texts]
        keepers = np.full(len(texts), len(labels))
        np.minimum.at(keepers, texts[~outranked], positions[~outranked])
        going = positions != keepers[texts] if dedup else outranked
        labels[positions[going]] = DUPLICATE
        if leaks:
            labels[positions[outranked]] = LEAK
        yield Matches(positions[going], keepers[texts[going]], np.full(np.count_nonzero(going), 100, np.uint8))


def _slice(labels: np.ndarray, chunks: Iterable[np.ndarray], number: int, slices: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions in the corpus, and the hashes, of the kept documents in one slice."""
    positions, selected, start = [], [], 0
    for hashes in chunks:
        inside = np.flatnonzero(hashes[:, 1] & np.uint64(slices - 1) == number)
        inside = inside[labels[inside + start] <= TEST]
        positions.append(inside + start)
        selected.append(hashes.take(inside, axis=0))
        start += len(hashes)
    return np.concatenate(positions), np.concatenate(selected)


def _repeated_texts(positions: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The documents that may have a copy, by text and then by position, and a number for each one's text."""
    # Sorting by half of the hash is several times faster, and rules most documents out.
    order = np.argsort(hashes[:, 0])
    same_as_next = np.diff(hashes[order, 0]) == 0
    suspects = np.zeros(len(order), bool)
    suspects[order[1:][same_as_next]] = suspects[order[:-1][same_as_next]] = True
    positions, hashes = positions[suspects], hashes[suspects]
    order = np.lexsort(hashes.T)
    hashes = hashes[order]
    new_text = np.zeros(len(order), bool)
    new_text[1:] = (hashes[1:] != hashes[:-1]).any(axis=1)
    return positions[order], np.cumsum(new_text)
