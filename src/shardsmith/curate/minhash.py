"""MinHash signatures: 128 bytes for each text, which agree about as often as the texts' shingles do.

A shingle is five normalised words in a row. Each byte comes from the least shingle under one of 128 orderings.
"""

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.draws import draws
from shardsmith.core.ragged import Ragged
from shardsmith.curate.words import Words, extended, phrase_hash, read_only
from shardsmith.store.curated import SIGNATURE_BYTES

SHINGLE_WORDS = 5

_NUMBERS = np.arange(SIGNATURE_BYTES, dtype=np.uint64)[:, None]
# Ordering `i` sorts shingles by `shingle * FACTORS[i]`, modulo 2**32. An odd factor gives no two the same place.
FACTORS = draws(_NUMBERS, 0, "minhash").astype(np.uint32) | np.uint32(1)


def signatures(texts: Ragged, words: Words, rows: np.ndarray) -> np.ndarray:
    """A signature for each of these rows. `words` are normalised."""
    result = np.empty((len(rows), SIGNATURE_BYTES), np.uint8)
    _sign(read_only(texts.values), read_only(texts.offsets), words, rows, FACTORS, result)
    return result


@kernel
def _sign(
    values: np.ndarray, offsets: np.ndarray, words: Words, rows: np.ndarray, factors: np.ndarray, result: np.ndarray
) -> None:
    least = np.empty(len(factors), np.uint32)
    for number, row in enumerate(rows):
        least[:] = 0xFFFFFFFF
        hashes = words.hashes[words.offsets[row] : words.offsets[row + 1]]
        if len(hashes) >= SHINGLE_WORDS:
            _lower(least, factors, hashes)
        else:
            whole = phrase_hash(hashes, 0, len(hashes))
            if len(hashes) == 0:  # a text of only symbols matches only its equals
                for at in range(offsets[row], offsets[row + 1]):
                    whole = extended(whole, np.uint64(values[at]) + np.uint64(1))
            # With one shingle, all 64 bits must count: among millions of short texts, 32 would often be equal.
            for place in range(len(least)):
                whole = extended(whole ^ whole >> np.uint64(32), np.uint64(1))
                least[place] = whole >> np.uint64(32)
        for place in range(len(least)):
            result[number, place] = extended(np.uint64(0), np.uint64(least[place])) >> np.uint64(56)


@kernel(allocates=False)
def _lower(least: np.ndarray, factors: np.ndarray, hashes: np.ndarray) -> None:
    """The compiler makes vector steps of the inner loop. With four shingles a turn, few of them load or store."""
    last = len(hashes) - SHINGLE_WORDS
    for start in range(0, last + 1, 4):
        first, second = _shingle(hashes, start), _shingle(hashes, min(start + 1, last))
        third, fourth = _shingle(hashes, min(start + 2, last)), _shingle(hashes, min(start + 3, last))
        for place in range(SIGNATURE_BYTES):
            factor = factors[place]
            lower = min(np.uint32(first * factor), np.uint32(second * factor))
            least[place] = min(least[place], lower, np.uint32(third * factor), np.uint32(fourth * factor))


@kernel(allocates=False)
def _shingle(hashes: np.ndarray, start: int) -> np.uint32:
    return np.uint32(phrase_hash(hashes, start, SHINGLE_WORDS) >> np.uint64(32))
