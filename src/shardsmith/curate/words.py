"""The word pass, which serves the filters, near-duplicates and decontamination.

A word is a run of letters, numbers and combining marks; or one letter of a script without spaces, with its marks; or a
run of one other character, such as `...`. The alphabet decides which character is which.
"""

from typing import NamedTuple

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.curate.characters import COMBINING, JOINER, RUNS_ON, SPACE, UNSPACED, Alphabet, character_at

PHRASE_BASE = np.uint64(0xD6E8FEB86659FD93)


class Words(NamedTuple):
    """Those of text `i` are `offsets[i]` to `offsets[i + 1]` in each of the other arrays."""

    offsets: np.ndarray
    hashes: np.ndarray
    starts: np.ndarray  # in bytes, from the start of the word's text
    lengths: np.ndarray  # in characters
    traits: np.ndarray  # those that any of its characters has


def split_words(
    texts: Ragged, alphabet: Alphabet, wanted: np.ndarray | None = None, only_hashes: bool = False
) -> Words:
    """A text that is not `wanted` gets no words. With `only_hashes`, a word takes less than half the memory."""
    wanted = np.ones(len(texts), bool) if wanted is None else wanted
    # There is room for a word at every byte. Pages that are never written take no memory.
    room = len(texts.values)
    details = [np.empty(0 if only_hashes else room, kind) for kind in (np.uint32, np.uint32, np.uint16)]
    columns = [np.empty(room, np.uint64), *details]
    offsets = np.zeros(len(texts) + 1, np.int64)
    _split(read_only(texts.values), read_only(texts.offsets), wanted, alphabet, Words(offsets, *columns))
    return Words(offsets, *(column[: offsets[-1]] for column in columns))


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile a kernel once for mapped arrays, which are read-only, and again for others."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel(allocates=False)
def _split(values: np.ndarray, offsets: np.ndarray, wanted: np.ndarray, alphabet: Alphabet, words: Words) -> None:
    traits, factors, terms = alphabet
    count = 0
    for row in range(len(wanted)):
        text = values[offsets[row] : offsets[row + 1]]
        at = 0 if wanted[row] else len(text)
        while at < len(text):
            start = at
            first, at = character_at(text, at)
            kind = traits[first]
            if kind & SPACE:
                continue
            word, length, seen = terms[first], 1, kind
            goes_on_with = RUNS_ON if kind & RUNS_ON else COMBINING if kind & UNSPACED else 0
            while at < len(text):
                point, after = character_at(text, at)
                trait = traits[point]
                if not trait & goes_on_with:
                    if trait & SPACE:
                        break
                    if trait & JOINER and kind & RUNS_ON:
                        if after == len(text) or not traits[character_at(text, after)[0]] & RUNS_ON:
                            break
                    elif goes_on_with or point != first:
                        break
                word = word * factors[point] + terms[point]
                length += 1
                seen |= trait
                at = after
            if word == 0:  # a run of ignored characters is no word
                continue
            slot = np.uint64(count)
            words.hashes[slot] = word
            if len(words.starts):
                words.starts[slot], words.lengths[slot], words.traits[slot] = start, length, seen
            count += 1
        words.offsets[row + 1] = count


@kernel(allocates=False)
def extended(phrase: np.uint64, word: np.uint64) -> np.uint64:
    """The hash of a phrase with one more word. Its high bits are the well-mixed ones."""
    return (phrase + word) * PHRASE_BASE


@kernel(allocates=False)
def phrase_hash(hashes: np.ndarray, start: int, count: int) -> np.uint64:
    phrase = np.uint64(0)
    for at in range(start, start + count):
        phrase = extended(phrase, hashes[np.uint64(at)])
    return phrase
