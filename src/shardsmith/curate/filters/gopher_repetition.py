"""Gopher's rules against repeated paragraphs, lines and runs of words (Rae et al. 2021, table A1)."""

import numpy as np

from shardsmith.config.curation import GopherRepetition
from shardsmith.core.compiled import kernel
from shardsmith.curate.characters import BASE, character_traits, count_characters
from shardsmith.curate.scanning import enter, hash_bytes, new_set, stripped
from shardsmith.curate.sieve import Sieve
from shardsmith.curate.words import Words, extended, phrase_hash

SLOT_BITS = 10
POWERS = np.array([pow(BASE, exponent, 2**64) for exponent in range(257)], np.uint64)


def apply(sieve: Sieve, settings: GopherRepetition) -> None:
    def limit(key: str, amounts: np.ndarray, per: np.ndarray) -> None:
        sieve.limit(f"gopher_repetition.{key}", settings, amounts, per)

    values, offsets, newlines = sieve.texts.values, sieve.texts.offsets, sieve.newlines
    characters = _characters(values, offsets, sieve.rows)
    for piece, gap in (("paragraph", 2), ("line", 1)):
        counts = _repeated_pieces(
            values, offsets, newlines.values, newlines.offsets, sieve.rows, gap, character_traits()
        )
        pieces, repeats, repeated_characters = counts
        limit(f"max_{piece}s", repeats, pieces)
        limit(f"max_{piece}_characters", repeated_characters, characters)
    ceilings = _top_gram_ceilings(sieve.words, sieve.rows)
    for size in range(2, 5):
        key = f"max_top_{size}_gram"
        if (threshold := getattr(settings, key)) is not None:
            suspects = np.flatnonzero(sieve.kept & (ceilings[size - 2] / np.maximum(characters, 1) > threshold))
            limit(key, _top_gram_characters(sieve.words, suspects, size), characters)
    hashes, lengths = _running_totals(sieve.words)
    for size in range(5, 11):
        key = f"max_{size}_grams"
        if (threshold := getattr(settings, key)) is not None and sieve.kept.any():
            enough = characters * threshold + 1
            limit(
                key,
                _repeated_gram_characters(sieve.words.offsets, hashes, lengths, sieve.rows, size, enough),
                characters,
            )


@kernel
def _characters(values: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in rows:
        counts[row] = count_characters(values, offsets[row], offsets[row + 1])
    return counts


@kernel
def _repeated_pieces(
    values: np.ndarray,
    offsets: np.ndarray,
    newlines: np.ndarray,
    newline_offsets: np.ndarray,
    rows: np.ndarray,
    gap: int,
    traits: np.ndarray,
) -> np.ndarray:
    """Cut at each run of at least `gap` newlines. Gives the pieces, the repeats, and the repeats' characters."""
    result = np.zeros((3, len(offsets) - 1), np.int64)
    for row in rows:
        start, end = offsets[row], offsets[row + 1]
        if gap > 1:
            start, end = stripped(values, start, end, traits)
        at, last = newline_offsets[row], newline_offsets[row + 1]
        while at < last and newlines[at] < start:
            at += 1
        seen = new_set((last - at) // gap + 1)
        while True:
            stop, run = min(newlines[at], end) if at < last else end, 0
            while at < last and newlines[at] == stop + run:
                at, run = at + 1, run + 1
            if run >= gap or stop == end:
                result[0, row] += 1
                if enter(seen, hash_bytes(values, start, stop))[1]:
                    result[1, row] += 1
                    result[2, row] += count_characters(values, start, stop)
                start = stop + run
            if stop == end:
                break
    return result


@kernel
def _top_gram_ceilings(words: Words, rows: np.ndarray) -> np.ndarray:
    """No less than `_top_gram_characters` gives for 2, 3 and 4 words, at a tenth of its cost. Few texts come near.

    Each run is counted here together with whichever others share its slot.
    """
    result = np.zeros((3, len(words.offsets) - 1), np.int64)
    counts = np.empty(2**SLOT_BITS, np.uint32)
    for row in rows:
        hashes = words.hashes[words.offsets[row] : words.offsets[row + 1]]
        lengths = words.lengths[words.offsets[row] : words.offsets[row + 1]]
        result[0, row] = _ceiling(hashes, lengths, 2, counts)
        result[1, row] = _ceiling(hashes, lengths, 3, counts)
        result[2, row] = _ceiling(hashes, lengths, 4, counts)
    return result


@kernel(allocates=False)
def _ceiling(hashes: np.ndarray, lengths: np.ndarray, size: int, counts: np.ndarray) -> int:
    counts[:] = 0
    ceiling = 0
    for start in range(len(hashes) - size + 1):
        slot, length = phrase_hash(hashes, start, size) >> np.uint64(64 - SLOT_BITS), size - 1
        for step in range(size):
            length += lengths[np.uint64(start + step)]
        counts[slot] += 1
        ceiling = max(ceiling, counts[slot] * length)
    return ceiling


@kernel
def _top_gram_characters(words: Words, rows: np.ndarray, size: int) -> np.ndarray:
    """The characters in all copies of the commonest run of `size` words, with spaces. Of equals, the first counts."""
    result = np.zeros(len(words.offsets) - 1, np.int64)
    for row in rows:
        first, stop = words.offsets[row], words.offsets[row + 1] - size + 1
        if stop <= first:
            continue
        seen = new_set(stop - first)
        starts, copies = np.empty(len(seen), np.uint32), np.empty(len(seen), np.uint32)
        top_start, top_copies = first, 1
        for start in range(first, stop):
            slot, again = enter(seen, phrase_hash(words.hashes, start, size))
            if not again:
                starts[slot], copies[slot] = start, 1
                continue
            copies[slot] += 1
            if copies[slot] > top_copies or (copies[slot] == top_copies and starts[slot] < top_start):
                top_start, top_copies = starts[slot], copies[slot]
        result[row] = (np.int64(words.lengths[top_start : top_start + size].sum()) + size - 1) * top_copies
    return result


@kernel
def _running_totals(words: Words) -> tuple[np.ndarray, np.ndarray]:
    """The hash and the length of all the words before each word, written end to end."""
    hashes, lengths = np.zeros(len(words.hashes) + 1, np.uint64), np.zeros(len(words.hashes) + 1, np.uint32)
    for at in range(len(words.hashes)):
        hashes[at + 1] = hashes[at] * _power(np.int64(words.lengths[at])) + words.hashes[at]
        lengths[at + 1] = lengths[at] + words.lengths[at]
    return hashes, lengths


@kernel
def _repeated_gram_characters(
    offsets: np.ndarray, hashes: np.ndarray, lengths: np.ndarray, rows: np.ndarray, size: int, enough: np.ndarray
) -> np.ndarray:
    """The characters in runs of `size` words that were seen before, counted until a text has `enough` to fail.

    Runs are compared without their spaces.
    """
    result = np.zeros(len(offsets) - 1, np.int64)
    for row in rows:
        start, stop = offsets[row], offsets[row + 1] - size + 1
        seen = new_set(stop - start)
        while start < stop:
            left, right = np.uint64(start), np.uint64(start + size)
            length = np.int64(lengths[right] - lengths[left])
            if enter(seen, extended(np.uint64(0), hashes[right] - hashes[left] * _power(length)))[1]:
                result[row] += length
                start += size
                if result[row] > enough[row]:
                    break
            else:
                start += 1
    return result


@kernel(allocates=False)
def _power(exponent: np.int64) -> np.uint64:
    power = POWERS[exponent & 255]
    for _ in range(exponent >> 8):
        power *= POWERS[256]
    return power
